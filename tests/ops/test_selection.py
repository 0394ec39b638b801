import numpy as np
import pytest
from oracles import check, patchy_flags, same_bits, sample


def test_masks_at_every_length(gp, rng):
    for length, share in zip(gp.lengths * 2, [0.5, 0, 0.01, 1, 0.99] * 10, strict=False):
        x, keep = sample(rng, length, "float32"), rng.random(length) < share
        same_bits(gp.select(x, keep), x[keep])


def test_tiles_that_keep_little_among_tiles_that_keep_much(gp, rng):
    for _ in range(3):
        x, keep = sample(rng, gp.lengths[-1], "float32"), patchy_flags(rng, gp.lengths[-1])
        same_bits(gp.select(x, keep), x[keep])


@pytest.mark.parametrize("name", ["uint8", "float16", "float32", "complex128"])
def test_predicate(gp, rng, name):
    x = sample(rng, gp.long, name)[::-1] if name == "uint8" else sample(rng, gp.long, name)
    same_bits(gp.select(x, lambda value: value.real > 1), x[x.real > 1])


def test_rows_and_untrimmed(gp, rng):
    x, keep = sample(rng, (gp.long // 6, 3, 2), "int16"), rng.random(gp.long // 6) < 0.4
    check(gp.select(x, keep), x[keep])
    full, count = gp.select(x, keep, trim=False)
    assert full.shape == x.shape
    check(full[:count], x[keep])
    check(gp.select(x[:0], keep[:0]), x[:0])


def test_flatnonzero(gp, rng):
    x = rng.choice(np.float32([0, -0.0, np.nan, 2]), (gp.long // 7, 7)).T
    check(gp.flatnonzero(x), np.flatnonzero(x))
    assert gp.flatnonzero(np.zeros(5, bool), trim=False)[1] == 0


def test_repeat_for_any_counts(gp, rng):
    x = sample(rng, gp.long // 4, "float32")
    lopsided = np.zeros(x.size, np.int32)
    lopsided[[3, -2]] = gp.long
    for counts in (rng.integers(0, 4, x.size, np.int32), lopsided, np.zeros(x.size, np.int32), 3):
        same_bits(gp.repeat(x, counts), x.repeat(counts))
    rows = sample(rng, (5, 3), "int8")
    check(gp.repeat(rows, np.uint8([2, 0, 0, 9, 1]), size=12, check=False), rows.repeat([2, 0, 0, 9, 1], 0))


def test_refusals(gp):
    x = np.ones(3, np.float32)
    with pytest.raises(ValueError, match=r"counts\[1\] is -1"):
        gp.repeat(x, np.int32([1, -1, 1]))
    with pytest.raises(ValueError, match="size is 2; it must be the total of counts, 3"):
        gp.repeat(x, np.int32([1, 1, 1]), size=2)
    with pytest.raises(MemoryError):
        gp.repeat(x, np.int64([2**62] * 3))
    assert gp.repeat(x, np.int32([-5, 2**31 - 1, -9]), size=20, check=False).shape == (20,)
    with pytest.raises(TypeError, match="keep has type float32"):
        gp.select(x, x)
    with pytest.raises(ValueError, match=r"keep has shape \(2,\)"):
        gp.select(x, np.ones(2, bool))
    with pytest.raises(TypeError, match=r"keep .*cannot be compiled"):
        gp.select(x, lambda value: value.nonsense)


@pytest.mark.parametrize("times", [0, 1, 3, np.int8(2)])
def test_repeat_by_one_count(gp, rng, times):
    for x in (rng.random(101).astype(np.float16), rng.integers(0, 9, (7, 2, 3))[::-1], np.zeros((0, 2))):
        check(gp.repeat(x, times), np.repeat(x, times, axis=0))
    with pytest.raises(ValueError, match="size is 99; it must be the total"):
        gp.repeat(np.ones(2), times, size=99)


@pytest.mark.parametrize("width", [1, 3, 4, 9, 40])
def test_rows_of_every_width_and_alignment(gp, rng, width):
    x, keep = rng.integers(0, 99, 200 * width + 1, np.int32)[1:].reshape(200, width), rng.random(200) < 0.4
    for rows in (x, x.copy(), x[:, ::-1]):
        check(gp.select(rows, keep), rows[keep])
        whole, count = gp.select(rows, keep, trim=False)
        check(whole[:count], rows[keep])
