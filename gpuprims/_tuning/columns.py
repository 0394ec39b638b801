"""Reductions and scans down columns."""

SECTOR_BYTES = 32  # an axis that spans less is too short to read along
STRIP_WIDTH = 32  # fewer columns than this cannot fill a warp's loads
STRIP_THREADS = 256
GROUP = 16  # items of a column that a thread loads at once, if they are small
SHALLOW_BAND = 32  # rows for a thread of a reduction...
DEEP_BAND = 128  # ...or so many...
DEEP_BAND_ITEMS = 1 << 20  # ...from this size on
HELD_BANDS = {4: (32, 3), 8: (32, 2), 12: (16, 2), 24: (8, 2), 1024: (4, 1)}  # a scan's rows and blocks, by item bytes
ENOUGH = 1 << 17  # this many fill the GPU with one thread each
GROUPS_ALONE = {"narrow": 1, "wide": 8, "plenty": 16}  # the most groups in a column that is left to one thread
WIDEST_STATE = 48  # bytes; one for each thread has to fit in shared memory, beside the tile
