"""Sorting each segment."""

PIECE_BITS = 10  # segments are sorted in shared memory in pieces of 2^10
SORTING_BLOCKS = 5  # that registers must leave room for on a multiprocessor, since a block mostly waits for offsets
LONGEST_COUNTED = 48  # a block whose segments are all so short places each item by counting
SHORTEST_FOR_RADIX = 1 << 12  # the mean length from which two radix sorts beat merging
FEWEST_SURVEYED = 1 << 22  # items for which a call that checks its offsets first looks for long segments...
LONG = 1 << 18  # ...of this length: with half the items in those, merging would take 4 rounds of all
MERGED_BITS = 3  # a thread merges 2^3 results, or in shared memory one more
MERGING_BLOCKS = 8  # on a multiprocessor, in the rounds that merge pieces
