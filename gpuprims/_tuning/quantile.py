"""Narrowing by digits. Blocks and very short rows are as in `topk.py`."""

DIGIT_BITS = 8
WIDE_DIGIT_BITS = 11  # for long rows: three passes over float32...
MOST_WIDE_TARGETS = 4  # ...while the counters fit in 32 KiB

ROOMS = (1 << 10, 1 << 12, 1 << 14)  # items of a strided row that are gathered into shared memory
ROW_TO_SCRATCH = 12  # a row is split over blocks if it is so many times larger than the counts that they would share
CHUNKS = 8  # the blocks over which such rows are split, for each multiprocessor

LONGEST_HELD_ON_A_CPU = 8
CANDIDATES_ON_A_CPU = 1 << 13  # that are gathered for a quickselect
