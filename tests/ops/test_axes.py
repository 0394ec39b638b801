import itertools

import numpy as np
import pytest
from oracles import check, intervals, layouts, merge_intervals, sample


def shapes(gp):
    """Short and long rows, wide and narrow columns, and batches of each."""
    n = gp.long
    wide = 9 if gp.name == "emulator" else 130
    yield from [(n // 4, 4), (n // 3, 3), (n // wide, wide), (3, n // 3), (2, n // 6, 3), (n // 30, 5, 6), (1, 50, 1)]
    yield {"emulator": (300, 17), "cpu": (600, 70), "gpu": (300, 33_000)}[gp.name]


@pytest.mark.parametrize("method", ["auto", "recursive"])
def test_reduce_along_each_axis_in_order(gp, method):
    for shape in shapes(gp):
        for axis in range(len(shape)):
            first, last = gp.reduce(intervals(shape, [axis]), merge_intervals, axis=axis - len(shape), method=method)
            assert first.shape == shape[:axis] + shape[axis + 1 :]
            assert (first == 1).all(), (shape, axis)
            assert (last == shape[axis] + 1).all(), (shape, axis)


@pytest.mark.parametrize("method", ["auto", "blelloch"])
def test_scan_along_each_axis_in_order(gp, method):
    for shape in shapes(gp):
        for axis in range(len(shape)):
            start, end = intervals(shape, [axis])
            first, last = gp.scan((start, end), merge_intervals, axis=axis, method=method)
            assert (first == 1).all(), (shape, axis)
            check(last, end)


def test_each_row_has_its_own_initial_in_a_reduction(gp, rng):
    for shape in shapes(gp):
        x = sample(rng, shape, "int64")
        for axis in range(len(shape)):
            initial = sample(rng, x.sum(axis).shape, "int64")
            check(gp.sum(x, axis, initial=initial), x.sum(axis) + initial)


def test_each_row_has_its_own_initial_in_a_scan(gp, rng):
    for shape in shapes(gp):
        x = sample(rng, shape, "int64")
        for axis in range(len(shape)):
            initial = sample(rng, x.sum(axis).shape, "int64")
            expected, out = x.cumsum(axis) - x + np.expand_dims(initial, axis), x.copy()
            check(gp.cumsum(out, axis, initial=initial, exclusive=True, out=out), expected)


@pytest.mark.parametrize("layout", ["C", "Fortran", "reversed", "sliced"])
def test_every_set_of_axes(gp, rng, layout):
    x = dict(layouts(sample(rng, (3, 5, 2, 4), "int64")))[layout]
    for count in range(1, 5):
        for axis in itertools.combinations(range(4), count):
            keepdims = bool(rng.integers(2))
            check(gp.sum(x, axis, keepdims=keepdims), x.sum(axis, keepdims=keepdims))


@pytest.mark.parametrize("seed", range(4))
def test_random_views_against_numpy(gp, seed):
    rng = np.random.default_rng(seed)
    for _ in range(6):
        x = sample(rng, rng.integers(1, 12, rng.integers(1, 4)), "int64")
        x = x[tuple(slice(None, None, rng.choice([1, 1, 2, -1])) for _ in x.shape)].transpose(rng.permutation(x.ndim))
        axis, step = int(rng.integers(-x.ndim, x.ndim)), rng.choice([1, -1])
        check(gp.sum(x, axis), x.sum(axis))
        forward = np.flip(np.flip(x, axis).cumsum(axis), axis) if step < 0 else x.cumsum(axis)
        check(gp.cumsum(x, axis, reverse=bool(step < 0)), forward)


def test_axes_that_are_apart_combine_in_c_order(gp):
    first, last = gp.reduce(intervals((7, 3, 40), [0, 2]), merge_intervals, axis=(2, 0))
    check(first, np.int32([1, 1, 1]))
    check(last, np.int32([281, 281, 281]))


def test_many_axes_that_do_not_collapse(gp, rng):
    x = sample(rng, (3,) * 6, "int64")[(slice(2),) * 6]
    check(gp.cumsum(x), x.cumsum())


def test_zero_stride(gp):
    check(gp.sum(np.broadcast_to(np.int64([1, 2, 3]), (4, 3)), axis=0), np.int64([4, 8, 12]))


def test_include_initial_along_an_axis(gp):
    x = np.int64([[1, 2, 3], [4, 5, 6]])
    check(gp.cumsum(x, 1, include_initial=True), np.int64([[0, 1, 3, 6], [0, 4, 9, 15]]))
    expected = np.int64([[15, 27, 39], [14, 25, 36], [10, 20, 30]])
    check(gp.cumsum(x, 0, include_initial=True, reverse=True, initial=np.int64([10, 20, 30])), expected)


def test_out_may_be_part_of_the_input(gp, rng):
    x = sample(rng, (40, 40), "int64")
    expected = x.sum(1)
    check(gp.sum(x, 1, out=x[0]), expected)
