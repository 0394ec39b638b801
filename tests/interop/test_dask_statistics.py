"""`skipna`, quantiles and windows of Dask arrays, against the same calls on the whole array."""

import numpy as np
import pytest
from oracles import awkward, check

import gpuprims as gp

da = pytest.importorskip("dask.array")


@pytest.fixture
def x(rng):
    values = np.where(rng.random((4, 50)) < 0.3, np.nan, rng.random((4, 50)) + 0.5)
    values[1], values[2, :20] = np.nan, np.nan
    return values


def agree(function, x, *arguments, chunks=(3, 11), **keywords):
    lazy = function(da.from_array(x, chunks), *arguments, **keywords)
    expected = function(x, *arguments, **keywords)
    assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
    check(lazy.compute(scheduler="sync"), expected)


@pytest.mark.parametrize("name", ["sum", "max", "argmin", "mean", "std", "cumsum", "cummax"])
def test_skipna(x, name):
    agree(getattr(gp, name), x, 1, skipna=True)


def test_skipna_with_the_rest(x):
    agree(lambda x: gp.minmax(x, 1, skipna=True)[0], x)
    agree(gp.cumsum, x, 1, monotone=True, skipna=True)
    agree(gp.reduce, x, lambda _, later: later, axis=1, initial=7, skipna=True)
    x[0, :2] = np.inf, -np.inf  # the NaN that these make is not skipped when chunks are joined
    agree(gp.sum, x, 1, skipna=True)


def test_quantiles(x, rng):
    agree(gp.median, x, 1, skipna=True)
    agree(gp.median, x)
    agree(gp.median, x - 1, skipna=True, keepdims=True)
    agree(gp.quantile, x - 1, np.linspace(0, 1, 10), skipna=True)
    agree(gp.quantile, awkward(rng, (4, 50), "float32"), [0, 0.4, 1], method="lower", skipna=True)
    agree(gp.median, rng.integers(-100, 100, (4, 50), np.int8))


def test_a_whole_arrays_median_never_holds_the_array(rng):
    lazy = gp.median(da.from_array(rng.random(1 << 20, np.float32), 1 << 15))
    largest = []
    with pytest.importorskip("dask.callbacks").Callback(posttask=lambda _, result, *__: largest.append(result)):
        lazy.compute(scheduler="sync")
    assert max(getattr(result, "size", 0) for result in largest) <= 1 << 15


@pytest.mark.parametrize(("window", "center"), [(8, False), (30, True), (200, False)])
def test_rolling(x, window, center):
    agree(gp.rolling, x, window, center=center, min_count=2, skipna=True)


def test_windows_by_time_are_refused(x):
    with pytest.raises(TypeError, match="on is not supported"):
        gp.rolling(da.from_array(x), 3, on=np.arange(50))
