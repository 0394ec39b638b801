"""Searching a sorted array."""

FEWEST_FOR_A_TREE = 1 << 17  # values that search one array
TREE_BITS = 13  # probes that shared memory serves
SAMPLE_BITS = 3  # probes that each level of samples serves
THREADS = 512
BLOCKS = 2  # on a multiprocessor
BATCH = 8  # values that a thread takes at once. Keys of 8 bytes halve this, and the tree
