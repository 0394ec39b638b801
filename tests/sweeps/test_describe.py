"""An op says what a call would return, without planning it."""

import sys

import numpy as np
import pytest
from workload import BY_NAME, inputs, moved

from gpuprims._ops import numbering
from gpuprims._ops.groups import group_reduce
from gpuprims._ops.selection import flatnonzero
from gpuprims._runtime import dispatch
from gpuprims._runtime.call import mapped
from gpuprims._runtime.public import FUNCTIONS

PUBLIC_MODULES = {sys.modules[function.__module__] for function in FUNCTIONS.values()} | {numbering}


@pytest.mark.parametrize("name", BY_NAME)
def test_results_are_as_described(name, monkeypatch):
    pairs = []

    def dispatch_and_describe(op, arguments, options, device, stream):
        with monkeypatch.context() as patch:
            patch.delattr("gpuprims._model.plan.Plan.launch")
            described = dispatch.describe(op, arguments, options)
        results, wanted, got = dispatch.dispatch(op, arguments, options, device, stream), [], []
        mapped(wanted.append, described)
        mapped(got.append, results)
        pairs.extend(zip(wanted, got, strict=True))
        return results

    for module in PUBLIC_MODULES:
        monkeypatch.setattr(module, "dispatch", dispatch_and_describe, raising=False)
    BY_NAME[name].call(moved(inputs(rows=60), np.asarray))
    assert pairs
    for described, result in pairs:
        assert described.type == result.dtype.name
        assert all(size in (None, actual) for size, actual in zip(described.shape, result.shape, strict=True))


def test_lengths_that_the_data_decides_are_unknown():
    ids, x = np.zeros(5, np.int32), np.zeros((5, 3), np.float16)
    chosen = {"op": "add", "dtype": None, "deterministic": True, "check": True}
    options = tuple(chosen.get(name, False) for name in group_reduce.Options._fields)
    assert dispatch.describe(group_reduce, {"ids": ids, "values": x}, options)[:2] == ((None, 3), "float16")
    assert dispatch.describe(group_reduce, {"ids": ids, "values": x, "num_groups": 7}, options).shape == (7, 3)
    assert dispatch.describe(flatnonzero, {"x": x}, (True,)).shape == (None,)
