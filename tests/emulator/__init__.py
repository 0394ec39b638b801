"""Runs the real kernels and host drivers without a GPU, with a greenlet for each CUDA thread.

`load()` imports a second copy of the package against stand-ins for the modules that touch LLVM or the driver.
The emulator does not reproduce Numba's typing or the GPU's memory model.
"""

import functools
import importlib
import importlib.util
import sys
from types import SimpleNamespace

import gpuprims

from . import driver, kernels, memory, ptx

NAME = "emulated_gpuprims"


@functools.cache
def load():
    stand_ins = {
        "_device.lanes": SimpleNamespace(make_add_chunks=None),  # which only a CPU uses
        "_device.memory": memory,
        "_device.ptx": ptx,
        "_backends.cuda.driver": driver,
        "_backends.cuda.kernels": kernels,
        "_runtime.runner.code": importlib.import_module("gpuprims._runtime.runner.code"),  # the real runner
    }
    sys.modules.update({f"{NAME}.{name}": stand_in for name, stand_in in stand_ins.items()})
    spec = importlib.util.spec_from_file_location(NAME, gpuprims.__file__)
    package = sys.modules[NAME] = importlib.util.module_from_spec(spec)
    # Kernels run as Python here, so each use of a lazy name would cost a call.
    for stand_in in (ptx, memory):
        vars(module("_device.lazy")).update({k: v for k, v in vars(stand_in).items() if not k.startswith("_")})
    spec.loader.exec_module(package)
    _shrink(module("_tuning"))
    return package


def module(name):
    return importlib.import_module(f"{NAME}.{name}")


def _set(module, **numbers):
    assert numbers.keys() <= vars(module).keys()
    vars(module).update(numbers)


def _shrink(tuning):
    """Small tiles and a tree of radix 2, so that a few thousand items reach every level."""
    _set(
        tuning.tiles,
        SHAPES={
            kind: shape._replace(threads=64, max_items=3, blocks=3, window=3)
            for kind, shape in tuning.tiles.SHAPES.items()
        },
        WIDE_SHAPES={},
        PREFETCH_BYTES=dict.fromkeys(tuning.tiles.SHAPES, 1024),
        MOST_ITEMS_FOR_32_BIT_COUNTS=1000,
        PARKED_SHARE=4,
        AT_ONCE_ITEMS=5,
    )
    _set(tuning.lookback, RADIX_BITS=1, FEWEST_ITEMS_FOR_A_WINDOW=1, COLUMN_RADIX_BITS=2, STATUS_WORDS_AT_ONCE=4)
    _set(
        tuning.segments,
        OFFSET_BATCH=2,
        PREFETCHED_ENDS=1,
        PIECE_BITS=2,
        PIECE_BATCH=2,
        PIECE_THREADS=32,
        LATER_PIECE_THREADS=32,
        MOST_VALUES_IN_PIECES=400,
        MOST_LANES_IN_ONE_LAUNCH=1500,
        FEW_LANES=1,
        STRIDING_BLOCKS=2,
    )
    _set(tuning.runtime, KEPT_WORKSPACE=0)  # which would hide reads of what a call has not written
    _set(tuning.tasks, THREADS=32, AT_ONCE_BYTES=16, AT_ONCE_DIGIT_BYTES=16)
    _set(
        tuning.groups,
        FIXED_POINT_WINDOW=250,
        SCATTER_THREADS=32,
        SCATTER_BYTES=512,
        SCATTER_BATCHES=2,
        HOT_BINS=32,
        FEWEST_NARROWED_COUNTS=250,
        FEWEST_SORTED_FOR_TABLES=800,
        FEWEST_PARTITIONED=1200,
        PARTITIONED_CHUNKS=4,
        DIGIT_THREADS=32,
        DIGIT_BATCH=2,
        CACHED_LIMBS=16,
        BIN_TABLE=128,
        BIN_WARPS=2,
        BIN_BATCH=2,
        BIN_CHUNKS=5,
        FEW_BIN_CHUNKS=3,
        WIDE_BIN_BATCH=2,
        MOST_COUNTED_ITEMS=600,
        MOST_COUNTED_GROUPS=320,
        COUNTING_THREADS=64,
        COUNTING_RANGE_BITS=5,
        COUNTING_BLOCKS=8,
        COUNTING_BATCH_BITS=6,
    )
    _set(
        tuning.sort,
        BITONIC_BITS=8,
        BITONIC_HELD_BITS=2,
        DIGIT_BITS=6,
        COUNTING_CHUNK=700,
        MOST_MERGE_SEARCHES=2400,
        MERGE_BATCH=2,
        FEWEST_FOR_NARROW_POSITIONS=900,
        RADIX_SHAPE=tuning.tiles.TileShape(64, 3, 1 << 15),
        WIDE_RADIX_SHAPE=tuning.tiles.TileShape(96, 2, 1 << 15),
    )
    _set(tuning.copy, TAKING_THREADS=64)
    _set(tuning.keys, FEWEST_FOR_UNIQUE=500, FEWEST_FOR_UNIQUE_ON_GPU=500, FEWEST_BUCKETS=100)
    _set(tuning.validation, BLOCKS=3, RIDING_THREADS=96, FEWEST_WOVEN=650)
    _set(tuning.rows, FEWEST_SHORT=3, LIGHT_PIECE=3, HEAVY_PIECE=5, FEWEST_THREADS=32)
    _set(
        tuning.columns,
        STRIP_WIDTH=8,
        STRIP_THREADS=32,
        GROUP=2,
        SHALLOW_BAND=4,
        DEEP_BAND=8,
        DEEP_BAND_ITEMS=300,
        HELD_BANDS={1024: (3, 1)},
        ENOUGH=24,
        GROUPS_ALONE={"narrow": 1, "wide": 1, "plenty": 2},
    )
    _set(tuning.segment_sort, PIECE_BITS=5, MERGED_BITS=1, MERGING_BLOCKS=2, LONGEST_COUNTED=6, SHORTEST_FOR_RADIX=150)
    _set(tuning.segment_sort, FEWEST_FOR_RADIX=500)
    _set(
        tuning.topk,
        GROUP_BITS=2,
        LONGEST_UNPRUNED=40,
        THREADS=64,
        BATCH=2,
        MOST_FOR_A_WARP=70,
        MOST_FOR_A_BLOCK=200,
        CHUNKS=3,
        LONGEST_IN_REGISTERS=8,
    )
    _set(tuning.rolling, CHUNK=4, LONG_CHUNK=4, STRIP=2, THREADS=32, ODD_CHUNKS={10: 5}, BLOCK_BITS=2, STARTS=2)
    _set(tuning.rolling, NEAR_BITS=3)
    _set(tuning.quantile, DIGIT_BITS=5, WIDE_DIGIT_BITS=6, ROOMS=(200,), ROW_TO_SCRATCH=1, CHUNKS=1)
    _set(tuning.quantile, LONGEST_HELD=8, TILE_BITS=7, WINDOW=32, TILE_BLOCKS=1, SPARE_HASH_BITS=2, SHORTEST_CHUNK=128)
    _set(tuning.quantile, LARGE_TILE_BITS=8, SHORTEST_FOR_A_WARP=65, LONGEST_FOR_A_WARP=100)
    _set(tuning.quantile, STRIPE_BITS=1, LISTED_BLOCKS=1, MOST_SELECTED_IN_GROUPS=17)
    _set(tuning.logits, HELD_BYTES=16, THREADS=32, LARGEST_TEAM=64, SAMPLING_THREADS=64, SAMPLING_BATCH_BYTES=8)
    _set(tuning.search, FEWEST_FOR_A_TREE=100, TREE_BITS=3, SAMPLE_BITS=2, THREADS=32, BATCH=2)
