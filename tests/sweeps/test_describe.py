"""An op says what a call would return, without planning it."""

import numpy as np
import pytest
from workload import CALLS, WAITING, inputs, moved

import gpuprims as gp
from gpuprims._runtime import dispatch
from gpuprims._runtime.call import mapped

MODULES = (
    gp.grouped,
    gp.reductions,
    gp.summaries,
    gp.scans,
    gp.keyed,
    gp.segments,
    gp.groups,
    gp.selection,
    gp.sorting,
    gp.searching,
    gp.strings,
)


@pytest.mark.parametrize("name", CALLS | WAITING)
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

    for module in MODULES:
        monkeypatch.setattr(module, "dispatch", dispatch_and_describe)
    (CALLS | WAITING)[name](moved(inputs(rows=60), np.asarray))
    assert pairs
    for described, result in pairs:
        assert described.type == result.dtype.name
        assert all(size in (None, actual) for size, actual in zip(described.shape, result.shape, strict=True))


def test_lengths_that_the_data_decides_are_unknown():
    ids, x = np.zeros(5, np.int32), np.zeros((5, 3), np.float16)
    options = "add", None, False, 0, False, True, True
    assert dispatch.describe(gp._ops.groups.group_reduce, {"ids": ids, "values": x}, options)[:2] == (
        (None, 3),
        "float16",
    )
    assert dispatch.describe(
        gp._ops.groups.group_reduce, {"ids": ids, "values": x, "num_groups": 7}, options
    ).shape == (
        7,
        3,
    )
    assert dispatch.describe(gp._ops.selection.flatnonzero, {"x": x}, (True,)).shape == (None,)
