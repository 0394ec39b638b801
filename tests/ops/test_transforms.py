"""`transform=` in each function that takes it, and the floats that a transform captures."""

import logging
import math

import numpy as np
import pytest
from oracles import check

import gpuprims

RATE = 0.5
X = np.float32([1, 2, 4])


def scaled_product(scale):
    return lambda pair: pair[0] * pair[1] * scale


def calls(rng, size, groups=7):
    """Each takes the backend, the values and keywords."""
    ids, offsets = rng.integers(0, groups, size), np.r_[0, np.sort(rng.integers(0, size, groups)), size]
    return {
        "scan": lambda gp, v, **k: gp.scan(v, axis=0, reverse=True, initial=1, **k),
        "reduce_by_key": lambda gp, v, **k: gp.reduce_by_key(np.sort(ids), v, **k).values,
        "reduce_by_key: argmax": lambda gp, v, **k: gp.reduce_by_key(np.sort(ids), v, "argmax", **k).values,
        "segment_reduce": lambda gp, v, **k: gp.segment_reduce(v, offsets, **k),
        "segment_scan": lambda gp, v, **k: gp.segment_scan(v, offsets, "max", **k),
        "group_reduce": lambda gp, v, **k: gp.group_reduce(ids, v, **k),
        "Groups.reduce": lambda gp, v, **k: np.stack(gp.Groups(ids).reduce(v, ["std", "median"], **k)),
        "Groups.scan": lambda gp, v, **k: gp.Groups(ids).scan(v, exclusive=True, **k),
    }


NAMES = list(calls(np.random.default_rng(0), 9))


@pytest.mark.parametrize("features", [(), (3,)], ids=["single", "features"])
@pytest.mark.parametrize("name", NAMES)
def test_it_is_the_call_on_transformed_values(gp, rng, name, features):
    """Small whole numbers, so that the order of adding cannot show."""
    size = min(gp.long, 5000)
    call, (a, b) = calls(rng, size)[name], rng.integers(-9, 9, (2, size, *features)).astype(np.float32)
    for scale in np.float32([2, -3]):
        found, expected = call(gp, (a, b), transform=scaled_product(scale)), call(gpuprims, a * b * scale)
        assert found.dtype == expected.dtype
        np.testing.assert_allclose(found, expected, rtol=1e-5 * (name == "Groups.reduce"))


def test_it_comes_after_the_index_and_before_weights_and_skipna(gp):
    values, index, weights = np.float32([4, -1, 9]), [2, 1, 0, 0], np.float32([1, 5, 10, 100])
    keywords = {"index": index, "weights": weights, "transform": lambda v: np.sqrt(v), "skipna": True}
    check(gp.group_reduce([0, 0, 1, 1], values, "mean", **keywords), [3, 110], np.float32)


def test_it_may_give_a_tuple_where_the_operator_takes_one(gp):
    counts, squares = gp.group_reduce([1, 0, 1], X, transform=lambda v: (1, v * v))
    assert (counts.tolist(), squares.tolist()) == ([1, 2], [4, 17])
    with pytest.raises(TypeError, match="what transform returns is a tuple of 2"):
        gp.group_reduce([1, 0, 1], X, "mean", transform=lambda v: (1, v * v))


def test_a_scan_in_place(gp):
    x, scale = np.ones(gp.long, np.float32), np.float32(2)
    gp.scan(x, transform=lambda v: v * scale, out=x)
    assert (x == 2 * np.arange(1, gp.long + 1)).all()


@pytest.mark.parametrize("name", ["scan", "reduce_by_key", "group_reduce"])
def test_dask_arrays(rng, name):
    da = pytest.importorskip("dask.array")
    call, (a, b) = calls(rng, 100)[name], rng.integers(-9, 9, (2, 100)).astype(np.float32)
    lazy = da.from_array(a, 30), da.from_array(b, 30)
    results = [call(gpuprims, lazy, transform=scaled_product(scale)) for scale in np.float32([2, 3])]
    for scale, found in zip((2, 3), da.compute(*results), strict=True):
        assert found.tolist() == call(gpuprims, a * b * scale).tolist()


def test_lazy_sums_that_differ_only_in_a_float_share_no_task():
    da = pytest.importorskip("dask.array")
    sums = [gpuprims.sum(da.from_array(X, 2), transform=lambda v, k=k: v * k) for k in (1.0, 2.0)]
    assert da.compute(*sums) == (7, 14)


def _with_locals_and_a_loop(rate, steps=3):
    def decayed(value, floor=0.25, power=2):
        total = 0.0
        for step in range(steps):
            if value > floor:
                part = value * rate**step
                total += math.fabs(part) ** power - RATE
        return total

    return decayed


SHAPES = {
    "closure": lambda rate: lambda v: v * rate,
    "default": lambda rate: lambda v, k=2, rate=rate, j=3: v * rate + k - j,
    "global": lambda rate: eval("lambda v: abs(v) * rate + other", {"rate": rate, "other": 1 / rate}),
    "locals and a loop": _with_locals_and_a_loop,
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_new_float_compiles_nothing(gp, shape, caplog):
    gp.sum(X, transform=SHAPES[shape](0.125))
    with caplog.at_level(logging.INFO, "gpuprims"):
        for rate in (0.5, -3.0, 2.0**-20):
            function = SHAPES[shape](rate)
            assert gp.sum(X, transform=function) == pytest.approx(sum(function(float(v)) for v in X), rel=1e-6)
    assert not caplog.records


def test_a_new_ddof_compiles_nothing(gp, caplog):
    x, ids = np.float32([1, 2, 4, 8]), np.zeros(4, np.int64)
    calls = (
        lambda ddof: gp.var(x, ddof=ddof),
        lambda ddof: gp.var(x, ddof=ddof, skipna=True),
        lambda ddof: gp.group_reduce(ids, x, "var", num_groups=1, ddof=ddof)[0],
        lambda ddof: gp.rolling(x, 4, "var", ddof=ddof)[-1],
    )
    for call in calls:
        call(0)
        with caplog.at_level(logging.INFO, "gpuprims"):
            for ddof in (1, 0.5, -2):
                assert call(ddof) == pytest.approx(28.75 / (4 - ddof), rel=1e-6)
    assert not caplog.records


def test_lazy_variances_that_differ_only_in_ddof_share_no_task():
    da = pytest.importorskip("dask.array")
    assert da.compute(*(gpuprims.var(da.arange(4.0, chunks=2), ddof=ddof) for ddof in (0, 2, 3))) == (1.25, 2.5, 5)


def test_floats_keep_their_types_and_their_bits():
    for scale, name in [(0.1, "float64"), (np.float32(0.1), "float32"), (np.float64(0.1), "float64"), (1, "float64")]:
        found = gpuprims.sum(X[:1], transform=lambda v: v * scale)  # noqa: B023
        assert (found.dtype, found) == (name, scale)
    for scale in (0.0, -0.0, math.inf, math.nan):
        assert repr(float(gpuprims.sum(X[:1], transform=lambda v: v * scale))) == repr(scale)  # noqa: B023


def test_floats_that_stay_constants_are_never_stale():
    def inside(rate):
        def outer(v):
            def inner(w):
                return w * rate

            return inner(v) + rate

        return outer

    for rate in (2.0, 3.0):
        helper, pair = (lambda v, rate=rate: v * rate), (rate, 0)
        assert gpuprims.sum(X, transform=lambda v: helper(v) + pair[0] + rate) == 13 * rate  # noqa: B023
        assert gpuprims.sum(X, transform=inside(rate)) == 10 * rate
