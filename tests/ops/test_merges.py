"""`segment_sort` and `merge`."""

import itertools

import numpy as np
import pytest
from oracles import REALS, awkward, check, precise, same_bits, stable_order

from gpuprims._model import dtypes


def check_segments(gp, values, offsets, descending=False):
    pairs = itertools.pairwise(offsets)
    order = np.concatenate([start + stable_order(values[start:stop], 0, descending) for start, stop in pairs])
    found, indices = gp.segment_sort(values, offsets, descending=descending, return_indices=True)
    check(indices, order)
    same_bits(found, values[order])


def mixed_offsets(gp, rng):
    """Empty, short, and around the sizes of one piece and of several, in a random order."""
    piece = 32 if gp.name == "emulator" else 1024
    lengths = [0, 0, 1, 2, 3, 5, 17, piece - 1, piece, piece + 1, 2 * piece, 2 * piece + 1, 5 * piece - 3]
    return np.r_[0, np.cumsum(rng.permutation(lengths if gp.name == "emulator" else lengths * 3))]


@pytest.mark.parametrize("name", REALS)
def test_segments_of_each_type(gp, rng, name):
    offsets = mixed_offsets(gp, rng)
    check_segments(gp, awkward(rng, offsets[-1], name), offsets, descending=REALS.index(name) % 2)


def test_any_mix_of_lengths(gp, rng):
    for size in (1, 2, 33, 64, gp.long // 2):
        x = rng.standard_normal(size).astype(np.float32)
        for segments in (1, 3, size // 20 + 1, min(2 * size, 3000)):
            check_segments(gp, x, np.r_[0, np.sort((size * rng.random(segments - 1) ** 3).astype(int)), size])


def enough_for_radix(gp):
    return gp.module("_tuning").segment_sort.FEWEST_FOR_RADIX + 3


@pytest.mark.parametrize("name", ["float32", "int16", "int32"])
def test_long_segments_among_short_ones(gp, rng, name):
    """On either side of the length from which they go by radix. Small integers skip passes."""
    edge = gp.module("_tuning").segment_sort.SHORTEST_FOR_RADIX
    lengths = [edge - 1, edge, edge, edge + 1, enough_for_radix(gp), 0, *rng.integers(0, 30, 8)]
    offsets = np.r_[0, np.cumsum(rng.permutation(lengths))]
    x = rng.integers(-100, 100, offsets[-1], name) if name == "int32" else awkward(rng, offsets[-1], name)
    check_segments(gp, x, offsets, descending=name == "int16")


def test_only_short_segments_or_one_long_one(gp, rng):
    size = enough_for_radix(gp)
    x = rng.integers(0, 1000, size).astype(np.float32)
    for offsets in (np.r_[0:size:100, size], np.r_[0, 0, size, size]):
        check_segments(gp, x, offsets)


def test_values_alone_strided_and_empty(gp, rng):
    x = rng.standard_normal(200).astype(np.float32)[::2]
    check(gp.segment_sort(x, np.int32([0, 70, 100])), np.r_[np.sort(x[:70]), np.sort(x[70:])])
    check(gp.segment_sort(x[:0], [0, 0]), x[:0])


def test_offsets_must_cover_the_values(gp):
    with pytest.raises(ValueError, match="start at 0 and end at"):
        gp.segment_sort(np.ones(4), [0, 3])
    with pytest.raises(ValueError, match="must be 1-D"):
        gp.segment_sort(np.ones((4, 2)), [0, 4])


@pytest.mark.parametrize("is_long", [False, True])
def test_garbage_offsets_move_only_the_values_given(gp, rng, is_long, monkeypatch):
    """The emulator fails on any stray access. Long segments' results may stay unwritten, which it is told to allow."""
    size = 2 * enough_for_radix(gp) if is_long else 32 if gp.name == "emulator" else 50_000
    if is_long and gp.name == "emulator":
        monkeypatch.setattr("emulator.heap.CHECKS_WRITTEN", False)
    x = rng.standard_normal(size).astype(np.float32)
    for _ in range(3):
        assert gp.segment_sort(x, rng.integers(-size // 4, size + size // 4, 9), check=False).shape == (size,)


def check_merge(gp, a, b):
    both = np.concatenate([a, b])
    found, indices = gp.merge(a, b, return_indices=True)
    check(indices, stable_order(both))
    assert found.dtype == both.dtype
    same_bits(found, both[indices])


def ordered(x):
    return x[stable_order(x)]


@pytest.mark.parametrize("name", REALS)
def test_merges_of_each_type_are_stable(gp, rng, name):
    check_merge(gp, ordered(awkward(rng, gp.long // 5, name)), ordered(awkward(rng, gp.long // 7, name)))


def test_merges_of_any_lengths(gp, rng):
    for length in gp.lengths[:-1]:
        a, b = (np.sort(rng.standard_normal(n).astype(np.float32)) for n in (length, rng.integers(2 * length)))
        for pair in ((a, b), (a[1:], a + 100), (a + 100, b[::2]), (a[:0], a), (a, a[:0])):
            same_bits(gp.merge(*pair), np.sort(np.concatenate(pair)))
    check(gp.merge(a[:0], a[:0]), a[:0])


def test_mixed_types_merge_in_their_common_one(gp):
    check_merge(gp, np.int8([-3, 1, 2]), np.float32([0.5, 1, np.nan]))
    found = gp.merge(np.array([1, 3], dtypes.numpy_dtype("bfloat16")), np.float32([2.001]))
    check(precise(found), precise(np.float32([1, 2.001, 3])))


def test_signed_integers_join_uint64_exactly_or_not_at_all(gp):
    unsigned, signed = np.uint64([2**62, 2**62 + 2, 2**64 - 1]), np.int64([0, 2**62 + 1])
    for pair in ((unsigned, signed), (signed, unsigned)):
        check(gp.merge(*pair), np.uint64([0, 2**62, 2**62 + 1, 2**62 + 2, 2**64 - 1]))
    check(gp.merge(signed[:0], unsigned), unsigned)
    with pytest.raises(TypeError, match="holds -1, and no integer type has both"):
        gp.merge(unsigned, signed - 1)


def test_merging_unsorted_arrays_reads_only_them(gp, rng):
    a, b = rng.integers(0, 1000, (2, gp.long // 2), np.int32)
    assert np.isin(gp.merge(a, b), np.r_[a, b]).all()
