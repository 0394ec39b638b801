"""Runs the real kernels and host drivers without a GPU, with a greenlet for each CUDA thread.

`load()` imports a second copy of the package against stand-ins for the four modules that touch LLVM or the driver.
The emulator does not reproduce Numba's typing or the GPU's memory model.
"""

import functools
import importlib
import importlib.util
import sys

import gpuprims

from . import driver, kernels, memory, ptx

NAME = "emulated_gpuprims"


@functools.cache
def load():
    stand_ins = {
        "_device.memory": memory,
        "_device.ptx": ptx,
        "_backends.cuda.driver": driver,
        "_backends.cuda.kernels": kernels,
    }
    sys.modules.update({f"{NAME}.{name}": stand_in for name, stand_in in stand_ins.items()})
    spec = importlib.util.spec_from_file_location(NAME, gpuprims.__file__)
    package = sys.modules[NAME] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)
    _shrink(module("_tuning"))
    return package


def module(name):
    return importlib.import_module(f"{NAME}.{name}")


def _shrink(tuning):
    """Small tiles and a tree of radix 2, so that a few thousand items reach every level."""
    tuning.SHAPES = {
        kind: shape._replace(threads=64, max_items=3, blocks=3, window=3) for kind, shape in tuning.SHAPES.items()
    }
    tuning.WIDE_SHAPES = {}
    tuning.PREFETCH_BYTES = dict.fromkeys(tuning.SHAPES, 1024)
    tuning.RADIX_BITS, tuning.FEWEST_ITEMS_FOR_A_WINDOW = 1, 1
    tuning.MOST_ITEMS_FOR_32_BIT_COUNTS = 1000
    tuning.PARKED_SHARE, tuning.OFFSET_BATCH, tuning.PREFETCHED_ENDS = 4, 2, 1
    tuning.TASK_THREADS, tuning.SEGMENT_PIECE_BITS, tuning.PIECE_BATCH = 32, 2, 2
    tuning.PIECE_THREADS, tuning.LATER_PIECE_THREADS, tuning.FIXED_POINT_WINDOW = 32, 32, 250
    tuning.BITONIC_BITS, tuning.BITONIC_HELD_BITS, tuning.DIGIT_BITS, tuning.COUNTING_CHUNK = 8, 2, 6, 700
    tuning.MOST_MERGE_SEARCHES, tuning.MERGE_BATCH, tuning.FEWEST_FOR_NARROW_POSITIONS = 2400, 2, 900
    tuning.SORT_SHAPE, tuning.WIDE_SORT_SHAPE = tuning.TileShape(64, 3, 1 << 15), tuning.TileShape(96, 2, 1 << 15)
    tuning.SCATTER_THREADS, tuning.SCATTER_BYTES, tuning.SCATTER_BATCHES = 32, 512, 2
    tuning.HOT_BINS, tuning.TAKING_THREADS, tuning.VALIDATING_BLOCKS = 32, 64, 3
    tuning.BIN_TABLE, tuning.BIN_WARPS, tuning.BIN_BATCH, tuning.BIN_CHUNKS = 128, 2, 2, 5
    tuning.FEWEST_SHORT_ROWS, tuning.LIGHT_PIECE, tuning.HEAVY_PIECE, tuning.FEWEST_ROW_THREADS = 3, 3, 5, 32
    tuning.STRIP_WIDTH, tuning.STRIP_THREADS, tuning.COLUMN_RADIX_BITS, tuning.STATUS_WORDS_AT_ONCE = 8, 32, 2, 4
    tuning.COLUMN_GROUP, tuning.SHALLOW_BAND, tuning.DEEP_BAND, tuning.DEEP_BAND_ITEMS = 2, 4, 8, 300
    tuning.HELD_BANDS = {1024: (3, 1)}
    tuning.ENOUGH_COLUMNS, tuning.GROUPS_ALONE = 24, {"narrow": 1, "wide": 1, "plenty": 2}
    tuning.SORTED_PIECE_BITS, tuning.MERGED_BITS, tuning.MERGING_BLOCKS = 5, 1, 2
    tuning.LONGEST_COUNTED, tuning.SHORTEST_FOR_RADIX = 6, 150
    tuning.TOP_GROUP_BITS, tuning.LONGEST_UNPRUNED, tuning.TOP_THREADS, tuning.TOP_BATCH = 2, 40, 64, 2
    tuning.MOST_FOR_A_WARP, tuning.MOST_FOR_A_BLOCK, tuning.TOP_CHUNKS = 70, 200, 3
    tuning.FEWEST_FOR_A_TREE, tuning.SEARCH_TREE_BITS, tuning.SAMPLE_BITS = 100, 3, 2
    tuning.SEARCH_THREADS, tuning.SEARCH_BATCH = 32, 2
