import numpy as np
import pytest
from oracles import TYPES, UFUNCS, check, intervals, layouts, merge_intervals, packed_field, precise, same_bits, sample

import gpuprims
from gpuprims._model import dtypes

METHODS = pytest.mark.parametrize("method", ["auto", "recursive"])


@METHODS
def test_sum_at_every_length(gp, rng, method):
    for length in gp.lengths:
        x = sample(rng, length, "float32")
        check(gp.sum(x, method=method), x.sum(dtype=np.float64), np.float32)


@METHODS
def test_order_coverage_and_padding(gp, method):
    for length in gp.lengths:
        assert gp.reduce(intervals(length), merge_intervals, method=method) == (1, length + 1)


@pytest.mark.parametrize("name", TYPES)
def test_sum_of_each_type(gp, rng, name):
    x = sample(rng, min(gp.long, 40_001), name)
    check(gp.sum(x), precise(x).sum(), x.dtype if dtypes.kind(name) in "fc" else None)


@pytest.mark.parametrize("op", [op for op in UFUNCS if op != "add"])
def test_each_operator_on_every_type_it_takes(gp, rng, op):
    kinds = {"and": "biu", "or": "biu", "xor": "biu", "logaddexp": "f"}.get(op, "biufc")
    length = 9 if op == "mul" else 70
    values = tuple(sample(rng, length, name) for name in TYPES if dtypes.kind(name) in kinds)
    for x, result in zip(values, gp.reduce(values, op), strict=True):
        inexact = dtypes.kind(x.dtype.name) in "fc"
        check(result, UFUNCS[op].reduce(precise(x)), x.dtype if inexact else None)


def test_nan_is_propagated_or_skipped(gp, rng):
    for place in (0, gp.long // 2, gp.long - 1):
        x = sample(rng, gp.long, "float32")
        x[place] = np.nan
        assert np.isnan(gp.min(x))
        assert np.isnan(gp.max(x))
        assert gp.reduce(x, "fmin") == np.nanmin(x)
        assert gp.reduce(x, np.fmax) == np.nanmax(x)
    assert np.isnan(gp.reduce(np.full(5, np.nan, np.float32), "fmin"))


def test_infinity_and_signed_zero_survive(gp):
    assert gp.min(np.full(7, np.inf, np.float32)) == np.inf
    assert gp.max(np.float32([-3, -1])) == -1
    same_bits(gp.sum(np.full(gp.long, -0.0, np.float32)), np.float32(-0.0))


def test_empty(gp):
    empty = np.zeros(0, np.float32)
    check(gp.sum(empty), np.float32(0))
    check(gp.prod(empty), np.float32(1))
    check(gp.min(empty, initial=4), np.float32(4))
    check(gp.reduce(empty, "fmax"), np.float32(np.nan))
    check(gp.reduce(empty, "logaddexp"), np.float32(-np.inf))
    check(gp.reduce(np.zeros(0, np.uint8), "and"), np.uint8(255))
    check(gp.min(np.zeros((0, 4), np.float32), axis=1), empty)
    check(gp.sum(np.zeros((0, 4), np.float32), axis=0), np.zeros(4, np.float32))
    with pytest.raises(ValueError, match="initial"):
        gp.min(np.zeros((0, 4), np.float32), axis=0)


@METHODS
def test_initial_comes_first_and_once(gp, method):
    assert gp.reduce(intervals(gp.long), merge_intervals, initial=(-5, 1), method=method) == (-5, gp.long + 1)


@pytest.mark.parametrize("name", ["uint8", "int32", "uint64", "float32", "float64"])
def test_a_python_number_counts_as_numpys_does(name):
    x = np.empty(0, name)
    for number in (0, 255, 7.0, *([-0.0, 0.1, 1e-45, 1e300, 2**62 + 1, np.nan] if x.dtype.kind == "f" else [])):
        with np.errstate(over="ignore"):
            same_bits(gpuprims.max(x, initial=number), np.array(number, name)[()])


def test_result_types(gp):
    x = np.int8([90, 90, 90])
    check(gp.sum(x), np.int64(270))
    check(gp.sum(x, dtype=np.int8), np.int8(14))
    check(gp.sum(np.float32([0.75, 1.75]), dtype="int32"), np.int32(1))
    check(gp.reduce(x, "logaddexp"), 90 + np.log(3), np.float16)
    out = np.zeros((), np.float32)
    assert gp.sum(x, out=out) is out
    assert out == 270


def test_scalars_and_zero_dimensions(gp):
    check(gp.sum(np.array(2.5, np.float32)), np.float32(2.5))
    check(gp.sum(np.float32([1, 2]), axis=()), np.float32([1, 2]))


def test_any_layout(gp, rng):
    x = sample(rng, (gp.long // 37, 37), "float32")
    for _, laid_out in layouts(x):
        check(gp.sum(laid_out), x.sum(dtype=np.float64), np.float32)
    check(gp.sum(packed_field(x)), x.sum(dtype=np.float64), np.float32)
    assert gp.sum(np.broadcast_to(np.float32(2), gp.long)) == 2 * gp.long


def test_several_axes_combine_in_c_order(gp):
    start, end = intervals((gp.long // 37, 37))
    assert gp.reduce((np.asfortranarray(start), end), merge_intervals) == (1, start.size + 1)


def test_where(gp, rng):
    x, keep = sample(rng, (gp.long // 5, 5), "float32"), rng.random((gp.long // 5, 5)) < 0.3
    x[~keep] = np.nan
    check(gp.sum(x, where=keep), x.sum(where=keep, dtype=np.float64), np.float32)
    check(gp.sum(x, where=np.zeros_like(keep)), np.float32(0))
    check(gp.max(x, axis=1, where=keep, initial=1), x.max(axis=1, where=keep, initial=1))
    with pytest.raises(ValueError, match="initial"):
        gp.max(x, where=keep)


def test_masked_values_never_reach_the_operator(gp, rng):
    keep = rng.random(gp.long) < 0.2
    end = np.where(keep, np.cumsum(keep), -7).astype(np.int32)
    assert gp.reduce((end - 1, end), merge_intervals, where=keep, initial=(-1, 0)) == (-1, keep.sum())


def test_transform(gp, rng):
    x, y = sample(rng, gp.long, "float32"), sample(rng, gp.long, "float32")
    check(gp.reduce((x, y), transform=lambda pair: pair[0] * pair[1]), precise(x) @ y, np.float32)
    check(gp.sum(x, transform=lambda v: v > 1), np.sum(x > 1))
    count, squares = gp.reduce(x, transform=lambda v: (1, v * v))
    check(count, np.int64(x.size))
    check(squares, precise(x) @ x, np.float32)


def test_any_and_all(gp):
    x = np.zeros(gp.long, np.complex64)
    assert not gp.any(x)
    x[-1] = 1j
    check(gp.any(x), np.True_)
    check(gp.all(np.float32([np.nan, 0.5])), np.True_)
    check(gp.all(np.float32([np.nan, -0.0])), np.False_)
    check(gp.all(np.float32([])), np.True_)
