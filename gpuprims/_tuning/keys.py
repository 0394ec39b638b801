"""Packing keys, numbering them, and looking values up in a set."""

MOST_KEYS = 8  # that are packed together; more go by turns
GROUP = 4  # items that a thread takes at once
BYTES_PACKED = 16  # the same on a GPU, where it packs one key into bytes
LOOKED_UP = 8  # codes that a thread turns into ids
CPU_STRETCH = 256  # items that a CPU packs for each look at the layout

MOST_TABLE_BITS = 22  # packed keys of so many bits are numbered through a table, which then fits a GPU's L2 cache...
TABLE_SHARE = 4  # ...if it has at most so many entries for each item
FEWEST_FOR_UNIQUE = 1 << 16  # integers for which `unique` waits for their range, in the hope of a table...
FEWEST_FOR_UNIQUE_ON_GPU = 1 << 22  # ...which a GPU's sort of fewer would outrun

FEWEST_HASHED = 1 << 12  # items for which the CPU tries a hash table before it sorts wide keys...
ITEMS_FOR_A_HASHED_KEY = 8  # ...and gives up if the distinct ones are more than one in so many...
MOST_HASHED_KEYS = 1 << 20  # ...or more than this...
MOST_PROBES = 128  # ...or one is not found in so many probes

FEWEST_BUCKETS = 1 << 15  # of a set, so that a narrow range has a bucket for each value...
LOOKUPS_FOR_A_BUCKET = 2  # ...but no more than the lookups pay for
