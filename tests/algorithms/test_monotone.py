"""`cumsum(monotone=True)` never falls, and never rises at a zero."""

import ml_dtypes
import numpy as np
import pytest
from oracles import check, precise, same_bits


def masked_softmax(rng, rows, length, kept):
    p = np.zeros((rows, length), np.float32)
    for row in p:
        row[rng.choice(length, kept, replace=False)] = np.exp(4 * rng.standard_normal(kept))
    return p / p.sum(1, keepdims=True)


def check_monotone(sums, p, axis=-1):
    steps = np.diff(precise(sums), axis=axis, prepend=0)
    assert (steps >= 0).all()
    assert (steps[p == 0] == 0).all()
    check(sums, precise(p).cumsum(axis), p.dtype)


def test_a_masked_token_is_never_sampled(gp, rng):
    rows, length = (2, 700) if gp.name == "emulator" else (16, 128_256)
    for kept in (50, length // 2):
        p = masked_softmax(rng, rows, length, kept)
        check_monotone(gp.cumsum(p, 1, monotone=True), p)


@pytest.mark.parametrize("dtype", [np.float64, ml_dtypes.bfloat16])
def test_other_types(gp, rng, dtype):
    p = masked_softmax(rng, 1, gp.long, gp.long // 2)[0].astype(dtype)
    check_monotone(gp.cumsum(p, monotone=True), p)


def test_short_rows_columns_and_blelloch(gp, rng):
    p = masked_softmax(rng, gp.long // 120, 60, 30)
    check_monotone(gp.cumsum(p, 1, monotone=True), p)
    check_monotone(gp.cumsum(p, 0, monotone=True), p, axis=0)
    check_monotone(gp.cumsum(p, monotone=True, method="blelloch"), p.ravel())


def test_with_the_other_keywords(gp, rng):
    (p,) = masked_softmax(rng, 1, gp.long // 2, gp.long // 4)
    check_monotone(gp.cumsum(p, monotone=True, reverse=True)[::-1], p[::-1])
    before = gp.cumsum(p, monotone=True, exclusive=True)
    check_monotone(before, np.r_[np.float32(0), p[:-1]])
    out = p.copy()
    check_monotone(gp.cumsum(out, monotone=True, out=out), p)
    sums = gp.cumsum(np.float32([0, 1, 0, 2]), monotone=True, initial=5, include_initial=True)
    same_bits(sums, np.float32([5, 5, 6, 6, 8]))


def test_nan_infinity_and_types_that_need_no_help(gp):
    check(
        gp.cumsum(np.float32([1, np.inf, 0, np.nan, 0]), monotone=True), np.float32([1, np.inf, np.inf, np.nan, np.nan])
    )
    check(gp.cumsum(np.int64([1, 0, 2]), monotone=True), np.int64([1, 1, 3]))
    with pytest.raises(TypeError, match="must be real"):
        gp.cumsum(np.complex64([1]), monotone=True)


def test_across_dask_chunks(rng):
    import gpuprims

    da = pytest.importorskip("dask.array")
    p = masked_softmax(rng, 3, 20_000, 5000)
    check_monotone(gpuprims.cumsum(da.from_array(p, (2, 777)), 1, monotone=True).compute(), p)
    before = gpuprims.cumsum(da.from_array(p[0], 777), monotone=True, exclusive=True).compute()
    check_monotone(before, np.r_[np.float32(0), p[0, :-1]])
