"""What `make sanitize` runs under compute-sanitizer: every example call, by each load path."""

import sys
from unittest import mock

import cupy
import numpy as np
from targets import Gpu
from workload import EXAMPLES, inputs, moved

import gpuprims as gp
from gpuprims import _tuning as tuning
from gpuprims._device.ptx import cuda

block_scan, update = gp.block.make_scan("add", np.int32, 100), gp.atomic.make_update("add", np.int32)
copy_bytes, reserve = gp.block.copy_bytes, gp.atomic.reserve


@cuda.jit(cache=True)
def building_blocks(ids, text, target, counters):
    prefix, total = block_scan(block_scan(ids[cuda.grid(1)])[0])
    update(counters, 0, prefix + total + reserve(counters, 1, 50))
    copy_bytes(target, 900 * cuda.blockIdx.x + 1, text, 3, 899)


if __name__ == "__main__":
    cupy.cuda.set_allocator(None)  # a pool would hide overruns and stale contents
    tuning.runtime.KEPT_WORKSPACE = 0  # and so would this
    data = moved(inputs(rows=7001), cupy.asarray)
    for bulk in (
        [False]
        if "--without-bulk" in sys.argv
        else {False, Gpu().module("_backends.cuda.backend").gpu(0).chip.loading.bulk}
    ):
        # With one multiprocessor, blocks take several tiles each.
        with Gpu().loading(asynchronous=bulk, bulk=bulk), Gpu().pretending(multiprocessors=1):
            for example in EXAMPLES:
                example.call(data)

    # The ways of large segments and groups, at these small sizes.
    as_if_large = dict.fromkeys(["MOST_VALUES_IN_PIECES", "MOST_LANES_IN_ONE_LAUNCH", "FEW_LANES"], 0)
    with (
        mock.patch.multiple(tuning.segments, **as_if_large),
        mock.patch.object(tuning.validation, "FEWEST_WOVEN", 0),
        mock.patch.object(tuning.groups, "FEWEST_PARTITIONED", 0),
        Gpu().pretending(),
    ):
        for example in EXAMPLES:
            if example.function in ("segment_reduce", "group_reduce", "bincount"):
                example.call(data)
    building_blocks[140, 100](data.ids, data.text, data.target, cupy.asarray(np.zeros(2, np.int32)))
    cupy.cuda.Device().synchronize()
