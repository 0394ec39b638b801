"""Tiles that are staged in shared memory, by the kind of kernel."""

from typing import NamedTuple


class TileShape(NamedTuple):
    threads: int
    max_items: int  # for each thread; odd, so that neighbouring threads use different banks of shared memory
    max_bytes: int  # of shared memory for the tile
    blocks: int = 1  # that registers must leave room for on a multiprocessor, when states are small
    window: int = 8  # groups of tiles that the look-back reads one by one, when states are small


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
# For items of over 4 bytes.
WIDE_SHAPES = {
    "scan": TileShape(256, 31, 43 << 10, 5, 16),
    "scan short rows": TileShape(256, 31, 43 << 10, 5),
}

# How far ahead of its tile a block asks for items in L2.
PREFETCH_BYTES = dict.fromkeys(["scan", "scan columns", "scan by key", "segment scan", "rolling"], 5 << 20)
FINISHING_BLOCKS = 5  # the most, for folds that turn each state into a result
AT_ONCE_BLOCKS = 4  # for folds that take many terms at once
AT_ONCE_ITEMS = 128  # for each thread of their reductions, which are not staged...
FEWEST_FOR_TWICE_AS_MANY = 1 << 25  # ...in a row that has fewer items than this
MOST_ITEMS_FOR_32_BIT_COUNTS = 2**31 - 1  # a status word fewer makes keyed sums a tenth faster
PARKED_SHARE = 15  # a tile's results are parked if there is at most one for so many items
FULL_ENOUGH = 3  # quarters of a tile that whole rows must fill, for a keyed scan to leave the rest empty
