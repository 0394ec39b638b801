"""Every number that was chosen by measurement.

Shapes and regimes fix the order of combining, so they depend on types and sizes alone. Only what cannot change a result
depends on the GPU: how bytes travel (`Loading`), how many blocks share the tiles, and the shape of a sort.
"""

from typing import NamedTuple


class Shape(NamedTuple):
    threads: int
    max_items: int  # for each thread; odd, so that neighbouring threads use different banks of shared memory
    max_bytes: int  # of shared memory for the tile
    blocks: int = 1  # that registers must leave room for on a multiprocessor, when states are small
    window: int = 8  # groups of tiles that the look-back reads one by one, when states are small


# A kernel that tracks run heads keeps one bit for each item in a 32-bit word.
SHAPES = {
    "reduce": Shape(256, 63, 45 << 10),
    "scan": Shape(256, 63, 31 << 10, 7, 16),
    "scan rows": Shape(256, 31, 31 << 10, 7),
    "scan by key": Shape(128, 31, 31 << 10, 7),
    "reduce rows": Shape(256, 31, 31 << 10),
    "reduce by key": Shape(128, 31, 29 << 10, 7),
    "segment reduce": Shape(256, 31, 31 << 10, 5),
    "segment scan": Shape(256, 31, 31 << 10, 5),
    "select": Shape(256, 31, 39 << 10, 5),
    "narrow columns": Shape(256, 31, 31 << 10),
}
WIDE_SHAPES = {"scan": Shape(256, 31, 43 << 10, 5, 16), "scan rows": Shape(256, 31, 43 << 10, 5, 16)}  # over 4 bytes
PREFETCH_BYTES = dict.fromkeys(["scan", "scan rows", "scan by key", "segment scan"], 5 << 20)  # how far ahead, into L2

RADIX_BITS = 5  # a node of the look-back tree has 2^5 children, one for each lane
FEWEST_ITEMS_FOR_A_WINDOW = 9  # for each thread; with fewer, adding up the window outweighs the wait it saves
PAUSE_NANOSECONDS = 100  # between looks at a status word
MOST_ITEMS_FOR_32_BIT_COUNTS = 2**31 - 1  # a status word fewer makes keyed sums a tenth faster
PARKED_SHARE = 15  # a tile's results are parked if there is at most one for so many items

OFFSET_BATCH = 8  # segments' offsets that a thread loads at once

TASK_THREADS = 256
BLELLOCH_RADIX = 8  # one 32-byte sector of float32 for each thread
COLUMN_CHUNK = 128  # items of a column for each thread...
SHORT_COLUMN_CHUNK, FEW_ITEMS = 16, 1 << 23  # ...or fewer, where that would leave most of the GPU idle
COLUMN_GROUP = 16  # of those, how many it loads at once, if they are small
NARROW_COLUMNS = 32  # fewer than this cannot fill a warp's loads, so they go through shared memory
LOWEST_NARROW_TILE = 112  # rows; with fewer, the partial results would pass 1% of the input
ENOUGH_COLUMNS = 1 << 15  # this many fill the GPU with one thread each, so a scan needs only one pass...
LONGEST_COLUMN = 1 << 16  # ...as long as its rounding error stays a tree's

BITONIC_BITS = 12  # a block sorts 2^12 items; a multiple of three
DIGIT_BITS = 8
NARROWEST_DIGIT = 6  # ids with few bits use narrower digits, which scatter less
SORT_SHAPE = Shape(256, 24, 40 << 10, 4)
WIDE_SORT_SHAPE = Shape(512, 20, 80 << 10, 2)  # for items over 4 bytes: longer stretches, and a shorter chain...
ROOMY_SHARED_BYTES = 200 << 10  # ...if a multiprocessor has this much
COUNTING_CHUNK = 1 << 16  # keys whose digits one block counts

SCATTER_THREADS = 512
SCATTER_BYTES = 32 << 10  # of bins in shared memory
SCATTER_BATCHES = 32

BIN_TABLE = 1 << 12  # the most float64 bins that a block keeps in shared memory
BIN_WARPS = 4  # that share the largest table
BIN_BLOCKS = 6  # with the largest table, on a multiprocessor
BIN_CHUNKS = 2 * 132 * BIN_BLOCKS  # with the largest table: two full waves on an H100 or H200
BIN_BATCH = 8  # items that a thread loads at once


class Loading(NamedTuple):
    asynchronous: bool = False  # cp.async
    bulk: bool = False  # cp.async.bulk


def loading_for(capability: tuple[int, int]) -> Loading:
    return Loading(asynchronous=capability >= (8, 0), bulk=capability >= (9, 0))
