"""Quantiles: very short rows, tiles of short ones, and narrowing by digits. Blocks are as in `topk.py`."""

LONGEST_HELD = 32  # a row that one thread holds
LONGEST_HELD_ON_A_CPU = 8

TILE_BITS = 10  # rows of up to 2^10 items are sorted in tiles of that size...
LEAST_ROW_BITS = 2  # ...in which each takes 2^2 places or more
WINDOW = 1024  # the most segments that a block deals out to tiles...
STRIPE_BITS = 4  # ...of which 2^4 are neighbours
TILE_BLOCKS = 12  # that registers must leave room for on a multiprocessor...
CRAMPED_TILE_BLOCKS = 4  # ...or on one with less shared memory
LARGE_TILE_BITS = 12  # longer rows go in tiles too...
FEWEST_FOR_LARGE_TILES = 7  # ...for so many quantiles

SHORTEST_FOR_A_WARP, LONGEST_FOR_A_WARP = 513, 2048  # a row in which it narrows down one quantile of narrow keys
DIGIT_BITS = 8
WIDE_DIGIT_BITS = 11  # for long rows: three passes over float32...
MOST_WIDE_TARGETS = 4  # ...while the counters fit in 32 KiB
SPARE_HASH_BITS = 5  # there are 64 hashes for each target, so that two seldom share one

ROOMS = (1 << 10, 1 << 11, 1 << 12, 1 << 14)  # items of a strided row that are gathered into shared memory
ROW_TO_SCRATCH = 12  # a row is split over blocks if it is so many times larger than the counts that they would share
CHUNKS = 8  # the blocks over which such rows are split, for each multiprocessor
SHORTEST_CHUNK = 1 << 14  # of a segment
LISTED_BLOCKS = 32  # for each multiprocessor, that take turns at the segments which have a block each

MOST_SELECTED_IN_GROUPS = 48  # for more quantiles than this, sorting the groups costs less
CANDIDATES_ON_A_CPU = 1 << 13  # that are gathered for a quickselect
