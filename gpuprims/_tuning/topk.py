"""Pruning rows, and the radix selection."""

GROUP_BITS = 5  # top-k prunes a row in groups of 2^5...
LONGEST_UNPRUNED = 4096  # ...if it is longer than this
FEWEST_PRUNED = 1 << 22  # items in all, from which shorter rows are pruned too
SHARE_TO_SORT = 2  # a k of half the row, or more, is served by sorting it

LONGEST_IN_REGISTERS = 64  # a thread holds a row of up to so many items, one for each bit of a word...
MOST_TAKEN = 32  # ...unless k is over this

THREADS = 256
BATCH = 8  # candidates that a thread loads at once, which must divide a group
MOST_FOR_A_WARP = 1024  # candidates in a row
MOST_FOR_A_BLOCK = 1 << 14  # likewise...
ROWS_FOR_LONGER_BLOCKS = 16  # ...and as many again for a block, with each so many rows
CHUNKS = 1024  # the blocks over which longer rows are split, in all
