"""Sorting each segment."""

PIECE_BITS = 10  # segments are sorted in shared memory in pieces of 2^10
SORTING_BLOCKS = 5  # that registers must leave room for on a multiprocessor, since a block mostly waits for offsets
LONGEST_COUNTED = 48  # a block whose segments are all so short places each item by counting
SHORTEST_FOR_RADIX = 1 << 12  # the length from which a radix sort beats merging...
FEWEST_FOR_RADIX = 1 << 18  # ...and the items in all from which its launches are fewer than the rounds that it spares
MERGED_FOR_A_PASS_ON_A_CPU = 32  # a segment goes by radix if it has more items than this for each pass
MERGED_BITS = 3  # a thread merges 2^3 results, or in shared memory one more
MERGING_BLOCKS = 8  # on a multiprocessor, in the rounds that merge pieces
