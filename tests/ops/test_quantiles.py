"""`median` and `quantile`, against NumPy."""

import numpy as np
import pytest
from offline import plan_of
from oracles import awkward, check, layouts, precise, same_bits, sample

import gpuprims
from gpuprims._runtime.arrays.described import Described

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, about rows of only NaN
METHODS = ("linear", "lower", "higher", "nearest", "midpoint")


def lengths(gp):
    """For a thread, a tile, a warp, a block, and several blocks; on the CPU, without and with digits."""
    return (7, 30, 90, 150, 700) if gp.name == "emulator" else (7, 101, 999, 4000, 300_001)


def check_quantiles(gp, x, q, axis=None, method="linear", skipna=False):
    expected = (np.nanquantile if skipna else np.quantile)(precise(x), q, axis, method=method)
    dtype = x.dtype if x.dtype.kind not in "biu" or method in METHODS[1:4] else np.float64
    actual = gp.quantile(x, q, axis, method=method, skipna=skipna)
    assert actual.dtype == dtype
    np.testing.assert_array_equal(precise(actual), precise(np.asarray(expected).astype(dtype)), strict=True)


def test_every_regime_and_method(gp, rng):
    for length in lengths(gp):
        x = rng.standard_normal((2, length)).astype(np.float32)
        for method in METHODS if gp.name != "emulator" or length < 10 else METHODS[:1]:
            check_quantiles(gp, x, rng.random(), 1, method)
        same_bits(gp.median(x[:, 1:], 1), np.median(x[:, 1:], 1))


def test_many_fractions_in_any_order(gp, rng):
    for length in lengths(gp) if gp.name == "emulator" else (*lengths(gp), 5000):
        x = rng.standard_normal((1, length)).astype(np.float32)
        check_quantiles(gp, x, (0.9, 0, 1, 0.5, 0.5, *rng.random(13).tolist()), 1)


def test_hostile_values(gp, rng):
    for length in (7, 30, 700) if gp.name == "emulator" else lengths(gp):
        rising = np.arange(length, dtype=np.float32)
        gaps = np.where(rng.random(length) < 0.9, np.nan, rising)
        rows = [rising * 0 + 1, rising[::-1], rising % 2 * 3e38, gaps, rising * np.nan, awkward(rng, length, "float32")]
        x = np.array(rows, np.float32)
        check_quantiles(gp, x[:5], 0.5, 1, skipna=True)
        check_quantiles(gp, x[3:], rng.random(), 1, "higher", skipna=True)
        check_quantiles(gp, x[2:4], 0.5, 1)


@pytest.mark.parametrize("name", ["bool", "int8", "uint64", "bfloat16", "float64"])
def test_types(gp, rng, name):
    if gp.name == "gpu" and name in ("bool", "int8"):
        pytest.skip("its kernels differ from bfloat16's only in a rank")
    for length in [lengths(gp)[k] for k in (0, 1, -1)]:
        x = sample(rng, length, name) if name in ("int8", "uint64") else awkward(rng, length, name)
        for q in (0.3, 1) if length > 10 and gp.name == "emulator" else (0, 0.3, 0.8, 1):
            check_quantiles(gp, x, q, method="nearest", skipna=True)


def test_columns(gp, rng):
    for length in lengths(gp):
        check_quantiles(gp, rng.standard_normal((length, 2)).astype(np.float32), 0.3, 0)


def test_axes_layouts_and_out(rng):
    x = rng.integers(-50, 50, (5, 6, 7))
    for _, laid_out in layouts(x):
        check_quantiles(gpuprims, laid_out, (0.1, 0.7), (0, 2))
    out = np.empty((5, 1, 1))
    assert gpuprims.median(x, (1, 2), keepdims=True, out=out) is out
    check(out, np.median(x, (1, 2), keepdims=True))


def test_a_new_fraction_needs_no_new_plan(rng, monkeypatch):
    x = rng.random(50)
    check_quantiles(gpuprims, x, 0.5)
    monkeypatch.delattr("gpuprims._runtime.families.trace_program")
    for q in (0, 0.123, 1.0):
        check_quantiles(gpuprims, x, q)


def test_methods_within_groups(rng):
    ids, x = rng.integers(0, 3, 50), rng.random(50)
    for method in METHODS:
        expected = [np.quantile(x[ids == group], 0.3, method=method) for group in range(3)]
        check(gpuprims.Groups(ids).quantile(x, 0.3, method=method), expected)


def test_a_common_value_beside_distinct_ones(rng):
    """On the CPU, one quantile is settled early and the other goes on."""
    x = rng.permutation(np.r_[np.full(30_000, 0.3), 1 + rng.random(20_000) / 100].astype(np.float32))
    for q in ((0.2, 0.9), (0.9, 0.2), (0.1, 0.2)):
        check_quantiles(gpuprims, x, q)


def test_infinities_and_huge_values():
    x = np.array([[1, np.inf], [np.inf, np.inf], [-np.inf, np.inf], [1.5e308, 1.7e308], [-1.7e308, 1.7e308]])
    check(gpuprims.median(x, 1), [np.inf, np.inf, np.nan, 1.6e308, 0])


def test_nothing():
    check(gpuprims.median(np.ones((2, 0)), 1), [np.nan, np.nan])
    assert gpuprims.quantile(np.ones((2, 3)), [], 1).shape == (0, 2)
    assert gpuprims.median(3) == 3


@pytest.mark.parametrize(
    ("x", "q", "method", "error", "message"),
    [
        ([1.0], 50, "linear", ValueError, "from 0 to 1"),
        ([1.0], [0.5, np.nan], "linear", ValueError, "from 0 to 1"),
        ([1.0], [[0.5]], "linear", TypeError, "real number"),
        ([1.0], 0.5, "hazen", ValueError, "'midpoint'"),
        ([1j], 0.5, "linear", TypeError, "real floats"),
        (np.ones(0, int), 0.5, "lower", ValueError, "at least one value"),
    ],
)
def test_what_is_refused(x, q, method, error, message):
    with pytest.raises(error, match=message):
        gpuprims.quantile(x, q, method=method)


@pytest.mark.parametrize("shape", [(1 << 26,), (100, 100_000), (4096, 4096)])
def test_scratch_is_under_a_tenth_of_the_input(shape):
    x = Described(shape, "float32")
    for q in (0.5, np.linspace(0, 1, 101)):
        assert plan_of(lambda q=q: gpuprims.quantile(x, q, -1)).workspace < 0.4 * np.prod(shape)


@pytest.mark.parametrize("method", ["linear", "nearest", "midpoint"])
def test_gradients_are_pytorchs(torch, rng, method):
    values = rng.standard_normal((3, 20))
    values[0, ::3] = np.nan
    x, q = torch.tensor(values, requires_grad=True), torch.tensor([0.3, 0.52], dtype=torch.float64)
    weights = torch.tensor(rng.random((2, 3)))
    (ours,) = torch.autograd.grad(gpuprims.quantile(x, q, 1, method=method, skipna=True), x, weights)
    (theirs,) = torch.autograd.grad(torch.nanquantile(x, q, 1, interpolation=method), x, weights)
    check(ours.numpy(), theirs.numpy())


def test_xarray_reduces_by_it(rng):
    cube = pytest.importorskip("xarray").DataArray(rng.random((20, 3, 2)), dims=("time", "y", "x"))
    assert cube.reduce(gpuprims.median, "time").equals(cube.median("time"))
