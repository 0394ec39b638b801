import numpy as np
import pytest
from oracles import REALS, awkward, check, same_bits, sample, stable_order


def long_row(gp):
    return {"emulator": 450, "cpu": 3001, "gpu": 40_003}[gp.name]


def test_every_length(gp, rng):
    for length in (*gp.lengths[:-1], 47, 48, 49, 64, 65, *([4096, 4097] if gp.name == "gpu" else [])):
        x = sample(rng, length, "uint32")
        check(gp.sort(x), np.sort(x))


@pytest.mark.parametrize("name", REALS)
def test_each_type_is_stable_in_both_directions(gp, rng, name):
    for length, descending in [(30, False), (30, True), (long_row(gp), False), (long_row(gp), True)]:
        keys = awkward(rng, length, name)
        found, places = gp.sort_by_key(keys, np.arange(length, dtype=np.int32), descending=descending)
        check(places, stable_order(keys, descending=descending), np.int32)
        same_bits(found, keys[places])


def test_rows_of_any_length(gp, rng):
    for length in (1, 2, 3, 4, 9, 32, 50, 130, *([1024, 3000, 4500, 20_000] if gp.name != "emulator" else [])):
        x = rng.standard_normal((gp.long // (2 * length), length)).astype(np.float32)
        check(gp.sort(x), np.sort(x))


@pytest.mark.parametrize("name", ["float32", "float64"])
def test_rows_keep_their_bits_whether_or_not_a_tile_has_zeros_and_nan(kernels, rng, name):
    x = rng.standard_normal((20 if kernels.name == "emulator" else 400, 30)).astype(name)
    x[0, :2], x[-1] = (np.inf, -np.inf), awkward(rng, 30, name)
    for descending in (False, True):
        same_bits(kernels.sort(x, descending=descending), np.take_along_axis(x, stable_order(x, 1, descending), 1))


@pytest.mark.parametrize("axis", [0, 1, None])
def test_argsort_along_any_axis(gp, rng, axis):
    x = awkward(rng, (long_row(gp) // 4, 3, 2), "int16")
    check(gp.argsort(x, axis), np.argsort(x, axis, kind="stable"))


def test_nan_order(gp):
    same_bits(gp.sort(np.float32([1, -np.nan, -np.inf, 0])), np.float32([-np.inf, 0, 1, -np.nan]))


def test_out(gp, rng):
    x = sample(rng, long_row(gp), "uint32")
    expected, wide = np.sort(x), np.zeros(x.size, np.float64)
    check(gp.sort(x, out=wide), expected, np.float64)
    assert gp.sort(x, out=x) is x
    check(x, expected)


def test_tuples_of_values_and_empty_rows(gp, rng):
    keys, values = awkward(rng, 20, "int8"), (sample(rng, 20, "complex128"), sample(rng, 20, "bool"))
    for found, given in zip(gp.sort_by_key(keys, values)[1], values, strict=True):
        same_bits(found, given[stable_order(keys)])
    check(gp.sort(np.zeros((3, 0), np.float32)), np.zeros((3, 0), np.float32))
    with pytest.raises(TypeError, match="x has type complex128"):
        gp.sort(values[0])


def test_unique(gp, rng):
    x = awkward(rng, (long_row(gp), 2), "float32")
    found = gp.unique(x, return_inverse=True, return_counts=True)
    values, inverse, counts = np.unique(x, return_inverse=True, return_counts=True)
    for actual, expected in zip(found, (values, inverse.reshape(x.shape), counts), strict=True):  # flat in NumPy 1
        check(actual, expected)
    check(gp.unique(np.float32([])), np.float32([]))


@pytest.mark.parametrize("dtype", ["int32", "int64", "uint64", "float64"])
def test_keys_that_leave_digits_unused(kernels, rng, dtype):
    """The number of passes, odd or even, and a sign that lies in a low digit, at each side of a digit's edge."""
    size = 520 if kernels.name == "emulator" else 150_000
    spans = [
        (0, 1),
        (0, 30),
        (-32, 32),
        (-33, 32),
        (-128, 128),
        (-128, 129),
        (0, 256),
        (-2048, 2048),
        (-(2**23), 2**23),
    ]
    spans = spans[:3] if kernels.name == "emulator" and dtype in ("uint64", "float64") else spans
    for turn, (low, high) in enumerate([*spans, (2**30, 2**30 + 99), (-(2**30), 5 - 2**30)]):
        x = (rng.integers(low, high, (2, size)) << (8 if turn == 1 else 0)).astype(dtype)
        x[1, :2] = np.array([low, high - 1]).astype(dtype)
        if turn % 2:
            check(kernels.argsort(x), np.argsort(x, kind="stable"))
        else:
            check(kernels.sort(x, descending=True), np.sort(x)[:, ::-1])
    check(kernels.sort(x.T.copy(), axis=0), np.sort(x.T, axis=0))


@pytest.mark.parametrize("dtype", ["float16", "float32", "int64"])
def test_rows_of_a_few_tiles(kernels, rng, dtype):
    tile = 256 if kernels.name == "emulator" else 4096
    for shape in [(tile + 1,), (2, 2 * tile), (3 * tile - 1,), (5 * tile + 7,)]:
        x = rng.integers(-40, 40, shape).astype(dtype)
        x[..., ::50] = np.iinfo(dtype).max if dtype == "int64" else np.nan
        check(kernels.argsort(x), np.argsort(x, kind="stable"))


@pytest.mark.parametrize("dtype", ["int64", "uint64"])
def test_short_rows_of_wide_keys_near_and_far(kernels, rng, dtype):
    """Keys that lie close together take a narrower network, but not if they are close only by wrapping round."""
    for centre in (0, 2**63, 2**40, 2**64 - 2**39):
        for reach in (100, 2**38, 2**39, 2**51):
            x = (rng.integers(-reach, reach, (2, 100)).astype("uint64") + np.uint64(centre)).astype(dtype)
            check(kernels.argsort(x), np.argsort(x, kind="stable"))


@pytest.mark.parametrize("axis", [0, None])
def test_values_and_indices_from_one_sort(gp, rng, axis):
    x = awkward(rng, (long_row(gp) // 3, 3), "float32")
    values, indices = gp.sort(x, axis, descending=True, return_indices=True)
    flat = x.ravel() if axis is None else x
    check(indices, stable_order(flat, 0, descending=True))
    same_bits(values, np.take_along_axis(flat, indices, 0))


def test_unique_gives_its_extras_in_numpys_order(gp, rng):
    x = awkward(rng, (long_row(gp) // 5, 5), "float32")
    wanted = np.unique(x.ravel(), return_index=True, return_inverse=True, return_counts=True)
    found = gp.unique(x, return_index=True, return_inverse=True, return_counts=True)
    for got, expected in zip(found, wanted, strict=True):
        check(got.ravel(), expected)
    check(gp.unique(x[:0], return_index=True)[1], np.zeros(0, np.int64))
