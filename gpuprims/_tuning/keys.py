"""Packing keys, numbering them, and looking values up in a set. None of these has been tuned on a GPU yet."""

MOST_KEYS = 8  # that are packed together; more go by turns
GROUP = 4  # items that a thread takes at once
CPU_STRETCH = 256  # items that a CPU packs for each look at the layout

MOST_TABLE_BITS = 22  # packed keys of so many bits are numbered through a table, which then fits a GPU's L2 cache...
TABLE_SHARE = 4  # ...if it has at most so many entries for each item
FEWEST_FOR_UNIQUE = 1 << 16  # integers for which `unique` waits for their range, in the hope of a table...
FEWEST_FOR_UNIQUE_ON_GPU = 1 << 22  # ...which a GPU's sort of fewer would outrun

FEWEST_BUCKETS = 1 << 15  # of a set, so that a narrow range has a bucket for each value...
LOOKUPS_FOR_A_BUCKET = 2  # ...but no more than the lookups pay for
