import numpy as np
import pytest
from oracles import check, precise, sample


def test_argmax_ties_infinities_and_nan(gp):
    assert gp.argmax(np.float32([0, 0, 5, 5, 5])) == 2
    assert gp.argmax(np.full(gp.long, -np.inf, np.float32)) == 0
    x = np.ones(gp.long, np.float32)
    x[[3, gp.long // 2, gp.long - 2]] = np.inf, np.nan, np.nan
    check(gp.argmax(x), np.int64(gp.long // 2))
    check(gp.argmin(x), np.int64(gp.long // 2))


def test_argmax_counts_in_c_order(gp):
    assert gp.argmax(np.asfortranarray(np.float32([[1, 9, 2], [3, 4, 0]]))) == 1


def test_argmin_along_axes(gp, rng):
    for shape in [(gp.long // 5, 5), (2, gp.long // 2)]:
        x = rng.integers(0, 50, shape).astype(np.float32)
        for axis in (0, 1):
            check(gp.argmin(x, axis, keepdims=True), x.argmin(axis, keepdims=True))


def test_argmax_of_nothing(gp):
    with pytest.raises(ValueError, match="at least one value"):
        gp.argmax(np.zeros((0, 3)), axis=0)
    check(gp.argmax(np.zeros((0, 3)), axis=1), np.int64([]))


def test_minmax(gp, rng):
    x = sample(rng, gp.long, "int16")
    low, high = gp.minmax(x)
    check(low, x.min())
    check(high, x.max())
    assert gp.minmax(np.float32([1, 9, 4]), where=np.array([True, False, True]), initial=2) == (1, 4)


def test_mean(gp, rng):
    x = rng.integers(0, 200, (gp.long // 3, 3)).astype(np.uint8)
    check(gp.mean(x, axis=0), x.mean(axis=0))
    check(gp.mean(np.ones(5000, np.float16)), np.float16(1))
    check(gp.mean(np.complex64([1 + 2j, 3])), np.complex64(2 + 1j))
    check(gp.mean(np.float32([])), np.float32(np.nan))
    keep = np.array([[True, False, True], [False] * 3])
    check(gp.mean(np.float32([[1, 9, 3], [4, 5, 6]]), axis=1, where=keep), np.float32([2, np.nan]))


def test_var_is_stable_far_from_zero(gp, rng):
    x = (1e6 + rng.standard_normal(gp.long)).astype(np.float32)
    check(gp.var(x), precise(x).var(), np.float32, roundings=4)


def test_var_keywords_and_types(gp, rng):
    x = sample(rng, (20, 6), "complex64")
    check(gp.var(x, axis=0, ddof=1), precise(x).var(axis=0, ddof=1), np.float32, roundings=4)
    check(gp.var(np.int8([1, 2, 100, 4]), where=np.array([True, True, False, True])), np.var([1, 2, 4]))
    for odd in ([], [np.inf], [np.nan], [1, np.inf]):
        assert np.isnan(gp.var(np.float32(odd)))


def test_logsumexp(gp, rng):
    x = 1000 * sample(rng, gp.long, "float32")
    check(gp.logsumexp(x), np.logaddexp.reduce(precise(x)), np.float32)
    assert gp.logsumexp(np.full(3, -np.inf, np.float32)) == -np.inf


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_sums_of_exponentials_at_the_extremes(gp, dtype):
    rows = [[-np.inf, -np.inf, 1], [np.inf, np.inf, 0], [np.inf, -np.inf, 0], [0, np.nan, np.inf], [0, -40, -40]]
    x = np.array(rows, dtype)
    with np.errstate(invalid="ignore"):
        expected = np.logaddexp.accumulate(precise(x), 1)
    check(gp.logcumsumexp(x, 1), expected, dtype, roundings=4)
    check(gp.logsumexp(x, 1, initial=-np.inf), expected[:, -1], dtype, roundings=4)


def test_sums_of_exponentials_of_nothing(gp):
    x, keep = np.float32([[0, 0], [5, 0]]), np.array([[False, False], [False, True]])
    check(gp.logsumexp(x, 1, where=keep), np.float32([-np.inf, 0]))
    check(gp.logcumsumexp(x[0], exclusive=True), np.float32([-np.inf, 0]))


def test_std(gp, rng):
    x, keep = sample(rng, (30, 7), "float32") + 1000, rng.random((30, 7)) < 0.8
    check(gp.std(x, 0, ddof=1, where=keep), precise(x).std(0, ddof=1, where=keep), np.float32, roundings=4)
    check(gp.std(np.array([1, 5]), correction=1), np.sqrt(8.0))
