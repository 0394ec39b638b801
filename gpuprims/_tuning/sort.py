"""The bitonic network, the sort of a few tiles, and the radix sort."""

from .tiles import TileShape

BITONIC_BITS = 12  # a block sorts 2^12 items...
BITONIC_HELD_BITS = 4  # ...and a thread holds 2^4
BITONIC_BLOCKS = 3  # on a multiprocessor; one fewer with 64-bit keys, or with less shared memory

MOST_MERGE_SEARCHES = 1 << 21  # items times a row's tiles, for which merging beats the radix sort's launches...
FEW_PASSES_ADVANTAGE = 4  # ...which is so many times less if that would take one or two passes
MERGE_BATCH = 4  # tiles that a thread searches at once

FEWEST_FOR_NARROW_POSITIONS = 1 << 21

DIGIT_BITS = 8
NARROWEST_DIGIT = 6  # ids with few bits use narrower digits, which scatter less
SKIPPING_KEYS = ("int32", "int64", "uint64", "float64")  # whose digits are often the same in all keys
RADIX_SHAPE = TileShape(256, 24, 40 << 10, 4)
WIDE_RADIX_SHAPE = TileShape(512, 20, 80 << 10, 2)  # for items over 4 bytes: longer stretches, and a shorter chain...
ROOMY_SHARED_BYTES = 200 << 10  # ...if a multiprocessor has this much
COUNTING_CHUNK = 1 << 16  # keys whose digits a block counts...
COUNTING_BLOCKS = 4  # ...or fewer, to give each multiprocessor so many blocks

WIDEST_VALUES = 32  # bytes that one sort carries beside each key
