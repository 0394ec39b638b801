import itertools

import numpy as np
import pytest
from oracles import check, precise, same_bits, sample


def recurrence(a, b, h):
    result = np.empty(b.shape)
    for place in range(len(b)):
        h = result[place] = a[place] * h + b[place]
    return result


def test_linear_recurrence(gp, rng):
    a, b = sample(rng, min(gp.long, 20_001), "float32") / 2, sample(rng, min(gp.long, 20_001), "float32")
    check(gp.linear_recurrence(a, b), recurrence(precise(a), b, 0), np.float32)
    expected = recurrence(np.full(b.size, 0.5), b[::-1], 3)[::-1]
    check(gp.linear_recurrence(0.5, b, initial=3, reverse=True), expected, np.float32)
    check(gp.linear_recurrence(np.int32([2, 2, 2]), 1), np.int32([1, 3, 7]))


def test_linear_recurrence_broadcasts_along_any_axis(gp, rng):
    a, b, start = sample(rng, 40, "float32") / 2, sample(rng, (30, 40), "float32"), sample(rng, 40, "float32")
    expected = recurrence(np.broadcast_to(precise(a), b.shape), b, start)
    check(gp.linear_recurrence(a, b, axis=0, initial=start), expected, np.float32)


def packed(a, b, offsets, start, reverse=False):
    step = -1 if reverse else 1
    pieces = (slice(*pair) for pair in itertools.pairwise(offsets))
    return np.concatenate([recurrence(a[cut][::step], b[cut][::step], start)[::step] for cut in pieces])


def cuts(rng, length):
    """Empty sequences, single items and long ones."""
    return np.sort(np.r_[0, 0, 1, 2, rng.integers(0, length, 5), length, length]).astype(np.int32)


@pytest.mark.parametrize("features", [(), (3,), (33,)], ids=str)
def test_packed_sequences_with_features_after(gp, rng, features):
    length = min(gp.long, 20_001) // (2 * np.prod(features, dtype=int) if gp.name == "emulator" else 1)
    a, b = sample(rng, (2, length, *features), "float32")
    a, offsets, start = a / 2, cuts(rng, length), sample(rng, features, "float32")
    check(gp.linear_recurrence(a, b, axis=0, offsets=offsets), packed(precise(a), b, offsets, 0), np.float32)
    backwards = gp.linear_recurrence(a, b, axis=0, offsets=offsets, initial=start, reverse=True)
    check(backwards, packed(precise(a), b, offsets, start, reverse=True), np.float32)


@pytest.mark.parametrize("short", [True, False])
def test_packed_sequences_with_features_before(gp, rng, short):
    length = 20 if short else min(gp.long // 4, 20_001)
    a, b = sample(rng, (2, 3, length), "float32")
    offsets = cuts(rng, length).astype(np.int64)
    check(gp.linear_recurrence(a / 2, b, offsets=offsets), packed(precise(a.T) / 2, b.T, offsets, 0).T, np.float32)


@pytest.mark.parametrize("poison", [np.nan, np.inf])
def test_nothing_crosses_a_cut(gp, poison):
    third = gp.long // 3
    a, b = np.ones((2, 3 * third), np.float32)
    a[third : 2 * third] = b[third : 2 * third] = poison
    h = gp.linear_recurrence(a, b, offsets=third * np.arange(4, dtype=np.int32))
    same_bits(h[:third], np.arange(1, third + 1, dtype=np.float32))
    same_bits(h[2 * third :], h[:third])


def test_dtype_and_out(gp):
    a, b = np.float16([1, 1, 1]), np.float16([2048, 1, 1])
    check(gp.linear_recurrence(a, b, dtype=np.float32), np.float32([2048, 2049, 2050]))
    b = np.float32([4, 0, 1])
    assert gp.linear_recurrence(0.5, b, out=b) is b
    check(b, np.float32([4, 2, 2]))


@pytest.mark.parametrize(
    ("offsets", "message"),
    [
        ([1, 3], "must start at 0"),
        ([0, 2], "end at the length of the axis"),
        ([0, 2, 1, 3], "less than"),
        ([0, 9], "within"),
    ],
)
def test_bad_offsets_leave_out_alone(gp, offsets, message):
    b, out = np.float32([4, 0, 1]), np.float32([7, 7, 7])
    with pytest.raises(ValueError, match=message):
        gp.linear_recurrence(0.5, b, offsets=np.int32(offsets), out=out)
    check(out, np.float32([7, 7, 7]))
    assert gp.linear_recurrence(0.5, b, offsets=np.int32(offsets), check=False).shape == (3,)
