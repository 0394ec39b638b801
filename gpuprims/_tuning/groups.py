"""The ways of reducing groups."""

from typing import NamedTuple


class GroupCosts(NamedTuple):
    """Picoseconds, which choose between summing groups in fixed point and sorting them."""

    result: int  # to clear and read its limbs
    atomic: int
    sort: int  # its further launches
    counting_sort: int  # the same, where ids are few enough for that
    sorted_row: int


SCATTER_THREADS = 512
SCATTER_BYTES = 32 << 10  # of bins in shared memory
SCATTER_BATCH = 8  # items that a thread loads at once; twice as many of two bytes or less
WIDEST_SCATTERED_SIDE_BY_SIDE = 4  # bytes of an item; wider ones fill their loads as it is
WORD_SCATTER_BLOCKS = 4  # on a multiprocessor, for items of just that size; a batch of any other would spill
SCATTER_BATCHES = 32  # for a block, to be worth clearing and adding bins of its own...
SCATTER_BLOCKS = 2  # ...or fewer, to give each multiprocessor so many blocks
HOT_BINS = 1 << 10  # that a block adds up in shared memory, when not all fit
FEWEST_NARROWED_COUNTS = 3 << 20  # that are made in 32 bits; in 64 they would outgrow the L2 cache

COSTS = GroupCosts(85, 14, 45_000_000, 5_000_000, 35)
FIXED_POINT_WINDOW = 1 << 21  # results for one pass over the items, so that their busiest limbs fit in the L2 cache
FIXED_POINT_WINDOWS = 4  # the most; beyond that, reading the items again costs more than sorting them
SPARSE_GROUPS = 8  # groups for each item, beyond which only those with items are reduced
MOST_ROW_READERS = 128  # results of one batch, if each is to read the batch's whole row

BIN_TABLE = 1 << 12  # the most bins that a block keeps in shared memory
BIN_TABLE_BYTES = 48 << 10  # of all of them
MOST_BINNED_FEATURES = 8
BIN_WARPS = 4  # that share the largest table
BIN_BLOCKS = 6  # with the largest table, on a multiprocessor
WIDE_BIN_BLOCKS = 4  # the same, where bins have up to 32 bytes
BIN_CHUNKS = 2 * 132 * BIN_BLOCKS  # with the largest table: two full waves on an H100 or H200
FEW_BIN_CHUNKS = 2 * 132  # a small array has so many, if each then has half as many items as there are results
BIN_BATCH = 8  # items that a thread loads at once...
WIDE_BIN_BATCH = 4  # ...or this, if their states have over 24 bytes

FEWEST_PARTITIONED = 1 << 22  # single values, for many groups to be partitioned rather than sorted...
PARTITIONED_FOR_A_GROUP = 4  # ...if there are so many for each group
PARTITIONED_CHUNKS = 1056  # beside one more for each partition

DIGIT_THREADS = 1024  # of the one block on each multiprocessor that adds digits, for sums in any order
DIGIT_BATCH = 4  # items that a thread loads at once
CACHED_LIMBS = 1 << 14  # in its shared memory, if that has room

MOST_COUNTED_ITEMS = 1 << 17  # for the counting sort, each of whose blocks reads them all
MOST_COUNTED_GROUPS = (1 << 15) - 1
MOST_ITEMS_TIMES_GROUPS = 3 << 28
COUNTING_THREADS = 1024
COUNTING_RANGE_BITS = 8  # a block has 2^8 ids
COUNTING_BLOCKS = 96  # the most, unless the ranges alone need more
COUNTING_BATCH_BITS = 8  # a warp loads 2^8 ids at once

WIDEST_TRAVELLING_VALUES = 16  # bytes; wider values of groups are fetched after the sort, by their places

FEWEST_SORTED_FOR_TABLES = 1 << 20  # single values, for a `Groups` to leave its order aside.
