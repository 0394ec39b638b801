"""Reductions and scans along rows."""

MOST_PREFETCHED = 3  # a scan of more is up to 8% quicker without
FEWEST_SHORT = 7  # rows are short if a tile holds so many, which keeps nearly all its warps busy
LIGHT_PIECE = 12  # items of a short row that are worth one more lane...
HEAVY_PIECE = 28  # ...and where combining costs more
FEWEST_THREADS = 64  # in a block that has one row
