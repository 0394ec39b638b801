"""Every number that was chosen by measurement.

Shapes and regimes fix the order of combining, so they depend on types and sizes alone. Only what cannot change a result
depends on the GPU: how bytes travel, how many blocks share the tiles, and the shape of a sort.
"""

from typing import NamedTuple


class TileShape(NamedTuple):
    threads: int
    max_items: int  # for each thread; odd, so that neighbouring threads use different banks of shared memory
    max_bytes: int  # of shared memory for the tile
    blocks: int = 1  # that registers must leave room for on a multiprocessor, when states are small
    window: int = 8  # groups of tiles that the look-back reads one by one, when states are small


class GroupCosts(NamedTuple):
    """Picoseconds, which choose between summing groups in fixed point and sorting them."""

    result: int  # to clear and read its limbs
    atomic: int
    sort: int  # its further launches
    sorted_row: int


# A kernel that tracks run heads keeps one bit for each item in a 32-bit word.
SHAPES = {
    "reduce": TileShape(256, 63, 45 << 10),
    "scan": TileShape(256, 63, 31 << 10, 7, 16),
    "reduce short rows": TileShape(256, 63, 31 << 10, 7),
    "scan short rows": TileShape(256, 63, 31 << 10, 7),
    "scan by key": TileShape(128, 31, 31 << 10, 7),
    "reduce by key": TileShape(128, 31, 29 << 10, 7),
    "segment reduce": TileShape(256, 31, 31 << 10, 5),
    "segment scan": TileShape(256, 31, 31 << 10, 5),
    "select": TileShape(256, 31, 39 << 10, 5),
    "merge": TileShape(256, 31, 31 << 10, 5),
    "reduce columns": TileShape(256, 63, 41 << 10, 5),
    "scan columns": TileShape(256, 63, 41 << 10, 5),
}
WIDE_SHAPES = {
    "scan": TileShape(256, 31, 43 << 10, 5, 16),
    "scan short rows": TileShape(256, 31, 43 << 10, 5),
}  # over 4 bytes
PREFETCH_BYTES = dict.fromkeys(["scan", "scan columns", "scan by key", "segment scan"], 5 << 20)  # ahead, into L2
MOST_PREFETCHED_ROWS = 3  # a scan of more is up to 8% quicker without
FINISHING_BLOCKS = 5  # the most, for folds that turn each state into a result

RADIX_BITS = 5  # a node of the look-back tree has 2^5 children, one for each lane
FEWEST_ITEMS_FOR_A_WINDOW = 9  # for each thread; with fewer, adding up the window outweighs the wait it saves
PAUSE_NANOSECONDS = 100  # between looks at a status word
MOST_ITEMS_FOR_32_BIT_COUNTS = 2**31 - 1  # a status word fewer makes keyed sums a tenth faster
PARKED_SHARE = 15  # a tile's results are parked if there is at most one for so many items

OFFSET_BATCH = 8  # segments' offsets that a thread loads at once
PREFETCHED_ENDS = 2  # for each thread of a tile, beyond which offsets are asked for in L2; fewer would leave it unread

TASK_THREADS = 256
VALIDATING_BLOCKS, VALIDATING_TURNS = 4, 2  # the most blocks on a multiprocessor, and the fewest groups for a thread
TAKING_THREADS = 1 << 20  # that fetch rows, when only the GPU knows how many there are
BLELLOCH_RADIX = 8  # one 32-byte sector of float32 for each thread

FEWEST_SHORT_ROWS = 7  # rows are short if a tile holds so many, which keeps nearly all its warps busy
LIGHT_PIECE, HEAVY_PIECE = 12, 28  # items of a short row that are worth one more lane, by the cost of combining
FEWEST_ROW_THREADS = 64  # in a block that has one row

SECTOR_BYTES = 32  # an axis that spans less is too short to read along
STRIP_WIDTH, STRIP_THREADS = 32, 256  # fewer columns than that cannot fill a warp's loads
COLUMN_RADIX_BITS, COLUMN_WINDOW = 3, 4  # as for rows, but one thread reads all of a group's siblings...
STATUS_WORDS_AT_ONCE = 12  # ...with at most so many loads in flight
COLUMN_GROUP = 16  # items of a column that a thread loads at once, if they are small
SHALLOW_BAND, DEEP_BAND, DEEP_BAND_ITEMS = 32, 128, 1 << 20  # rows for a thread of a reduction; from which size on
HELD_BANDS = {4: (32, 3), 8: (32, 2), 12: (16, 2), 24: (8, 2), 1024: (4, 1)}  # a scan's rows and blocks, by item bytes
ENOUGH_COLUMNS = 1 << 17  # this many fill the GPU with one thread each
GROUPS_ALONE = {"narrow": 1, "wide": 8, "plenty": 16}  # the most groups in a column that is left to one thread
WIDEST_COLUMN_STATE = 48  # bytes; one for each thread has to fit in shared memory, beside the tile

BITONIC_BITS, BITONIC_HELD_BITS = 12, 4  # a block sorts 2^12 items, and a thread holds 2^4; 4 must divide 12
BITONIC_BLOCKS = 3  # on a multiprocessor; one fewer with 64-bit keys, or with less shared memory
MOST_MERGE_SEARCHES = 1 << 21  # items times a row's tiles, for which merging beats the radix sort's launches...
FEW_PASSES_ADVANTAGE = 4  # ...which is so many times less if that would take one or two passes
MERGE_BATCH = 4  # tiles that a thread searches at once
FEWEST_FOR_NARROW_POSITIONS = 1 << 21
DIGIT_BITS = 8
NARROWEST_DIGIT = 6  # ids with few bits use narrower digits, which scatter less
SKIPPING_KEYS = ("int32", "int64", "uint64", "float64")  # whose digits are often the same in all keys
SORT_SHAPE = TileShape(256, 24, 40 << 10, 4)
WIDE_SORT_SHAPE = TileShape(512, 20, 80 << 10, 2)  # for items over 4 bytes: longer stretches, and a shorter chain...
ROOMY_SHARED_BYTES = 200 << 10  # ...if a multiprocessor has this much
COUNTING_CHUNK, COUNTING_BLOCKS = (
    1 << 16,
    4,
)  # keys whose digits a block counts; fewer, to give a multiprocessor so many

SORTED_PIECE_BITS = 10  # segments are sorted in shared memory in pieces of 2^10
SORTING_BLOCKS = 5  # that registers must leave room for on a multiprocessor, since a block mostly waits for offsets
LONGEST_COUNTED = 48  # a block whose segments are all so short places each item by counting
SHORTEST_FOR_RADIX = 1 << 12  # the mean length from which two radix sorts beat merging
MERGED_BITS = 3  # a thread merges 2^3 results, or in shared memory one more
MERGING_BLOCKS = 8  # on a multiprocessor, in the rounds that merge pieces

TOP_GROUP_BITS = 5  # top-k prunes a row in groups of 2^5...
LONGEST_UNPRUNED = 4096  # ...if it is longer than this
FEWEST_PRUNED = 1 << 22  # items in all, from which shorter rows are pruned too
TOP_SHARE_TO_SORT = 2  # a k of half the row, or more, is served by sorting it
TOP_THREADS, TOP_BATCH = 256, 8  # a thread loads so many candidates at once, which must divide a group
MOST_FOR_A_WARP, MOST_FOR_A_BLOCK = 1024, 1 << 14  # candidates in a row...
ROWS_FOR_LONGER_BLOCKS = 16  # ...and as many again for a block, with each so many rows
TOP_CHUNKS = 1024  # the blocks over which longer rows are split, in all

FEWEST_FOR_A_TREE = 1 << 17  # values that search one array
SEARCH_TREE_BITS, SAMPLE_BITS = 13, 3  # probes that shared memory serves, and that each level of samples does
SEARCH_THREADS, SEARCH_BLOCKS = 512, 2  # blocks on a multiprocessor
SEARCH_BATCH = 8  # values that a thread takes at once. Keys of 8 bytes halve this, and the tree

SCATTER_THREADS = 512
SCATTER_BYTES = 32 << 10  # of bins in shared memory
SCATTER_BATCH = 8  # items that a thread loads at once; twice as many of two bytes or less
WIDEST_SCATTERED_SIDE_BY_SIDE = 4  # bytes of an item; wider ones fill their loads as it is
WORD_SCATTER_BLOCKS = 4  # on a multiprocessor, for items of just that size; a batch of any other would spill
SCATTER_BATCHES = 32  # for a block, to be worth clearing and adding bins of its own...
SCATTER_BLOCKS = 2  # ...or fewer, to give each multiprocessor so many blocks
HOT_BINS = 1 << 10  # that a block adds up in shared memory, when not all fit

GROUP_COSTS = GroupCosts(85, 14, 45_000_000, 35)
FIXED_POINT_WINDOW = 1 << 21  # results for one pass over the items, so that their busiest limbs fit in the L2 cache
FIXED_POINT_WINDOWS = 4  # the most; beyond that, reading the items again costs more than sorting them
SPARSE_GROUPS = 8  # groups for each item, beyond which only those with items are reduced
MOST_ROW_READERS = 128  # results of one batch, if each is to read the batch's whole row

BIN_TABLE, MOST_BINNED_FEATURES = 1 << 12, 8  # the most bins that a block keeps in shared memory
BIN_WARPS = 4  # that share the largest table
BIN_BLOCKS = 6  # with the largest table, on a multiprocessor
BIN_CHUNKS = 2 * 132 * BIN_BLOCKS  # with the largest table: two full waves on an H100 or H200
BIN_BATCH = 8  # items that a thread loads at once

SEGMENT_PIECE_BITS = 6  # a thread folds 2^6 rows of a segment...
PIECE_BATCH, PIECE_BATCH_BYTES = 8, 128  # ...loading so many at once, or fewer if they would hold more bytes
SLOT_BATCH_BYTES = 16  # likewise, of one feature's partial results
PIECE_BLOCKS = 12  # on a multiprocessor, for one light fold; left alone, the compiler spends registers on rare branches
LATER_PIECE_THREADS = 128  # larger blocks take fewer tickets
LATER_PIECE_TURNS = 8  # the most pieces for each of those threads...
LATER_PIECE_BLOCKS = 24  # ...so long as a multiprocessor still gets this many blocks
PIECE_THREADS = 64  # a block stays until its longest piece is done, so small ones waste less
LANE_BYTES, LANE_STATE_BYTES = 16, 64  # the most that a thread takes of a row of features, and holds of their states

CHUNK = 256  # the most items that a thread adds up before their total goes a level higher
GROUP = 8  # items that such a thread loads at once; `lanes.py` is written for this number
SEGMENT_SPAN = 2 * CHUNK  # steps of the merge path for a thread, so that cuts and reports stay under 2% of the input
FULL_ENOUGH = 3  # quarters of a tile that whole rows must fill, for a keyed scan to leave the rest empty
WIDEST_SORTED_VALUES = 32  # bytes that one sort carries beside each key
WIDEST_TRAVELLING_VALUES = 16  # bytes; wider values of groups are fetched after the sort, by their places
REPEAT_STRETCH = 8  # outputs of `repeat` for each search
PIECE_BITS, HINT_BITS = 4, 6  # ranges are copied 16 bytes at a time, with a hint for every 64 such pieces
UNCOPIED_EIGHTHS = 7  # a trimmed result that fills this much of its room is a slice of it, and a smaller one a copy
FEWEST_GATHERED_ROWS, GATHERED_ROW_BYTES = 1 << 19, range(16, 513)  # for which our gather stands in for PyTorch's

CPU_ITEMS_PER_THREAD = 1 << 18  # below this, handing work over costs more than it saves
CPU_CACHED_ITEMS = 1 << 18  # the most that are likely to be in a core's own cache
CPU_LANE = 8  # the most features that a task takes of a row
CPU_RUN_CHUNK = 2 * CHUNK
CPU_RUN_STRIDE = 16  # keys that are stepped over at once inside a run
CPU_SELECT_CHUNK = CPU_MERGED = 1 << 12
CPU_LONGEST_COUNTED = 48  # rows up to this long are sorted by counting smaller keys
CPU_DIGIT_BITS = 8
CPU_PIECE_BITS = 12  # ranges are copied a page at a time

JOBS_IN_A_FAMILY = 64
FAMILIES_WEIGHT = 2048  # of those that are kept. Each weighs one...
FUNCTION_WEIGHT, WEIGHT_BITS = 15, 17  # ...and a user's function in it this, and one for each 128 KiB that it captured

DASK_MERGES = 16  # partial results that one task joins
DASK_CARRIES = 8  # that one task finds; more would keep more chunks in memory while they wait


def group_for(item_bytes: int, narrow_group: int) -> int:
    """How many items a thread loads at once, given the figure for those of up to 4 bytes."""
    return narrow_group if item_bytes <= 4 else 8 if item_bytes <= 16 else 2


def group_of_bytes(item_bytes: int, group_bytes: int) -> int:
    """How many items make up so many bytes: a power of two, and at most 16."""
    return min(1 << max(group_bytes // max(item_bytes, 1), 1).bit_length() - 1, 16)
