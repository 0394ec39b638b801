import numpy as np
import pytest
from oracles import check, merge_intervals, precise, same_bits, sample

import gpuprims


def added(ids, values, groups):
    """By batch, group and feature, in double precision."""
    totals = np.zeros((*ids.shape[:-1], groups, *values.shape[ids.ndim :]), precise(values).dtype)
    kept = np.nonzero(ids >= 0)
    np.add.at(totals, (*kept[:-1], ids[kept]), precise(values)[kept])
    return totals


@pytest.mark.parametrize("groups", [1, 3, 16, 100, 300, 4096, 20_000])
def test_sums(gp, rng, groups):
    groups = min(groups, 2 * gp.long)
    ids, x = rng.integers(0, groups, gp.long, np.int32), sample(rng, gp.long, "float32")
    first = gp.group_reduce(ids, x, num_groups=groups)
    check(first, added(ids, x, groups), np.float32)
    same_bits(gp.group_reduce(ids, x, num_groups=groups, check=False), first)
    whole = np.round(8 * x)  # exact in any order
    check(gp.group_reduce(ids, whole, num_groups=groups, deterministic=False), added(ids, whole, groups), np.float32)
    integers = sample(rng, gp.long, "int64")
    check(gp.group_reduce(ids, integers, num_groups=groups, initial=3), added(ids, integers, groups) + 3)
    check(gp.bincount(ids), np.bincount(ids))


@pytest.mark.parametrize("groups", [3, 100, 900, 5000])
def test_float_sums_of_crowded_empty_and_unusual_groups(gp, rng, groups):
    ids = np.minimum(rng.geometric(0.3, gp.long) - 2, groups - 3).astype(np.int16)
    x = sample(rng, gp.long, "float32")
    expected = added(ids, x, groups)
    check(gp.group_reduce(ids, x, num_groups=groups, drop_negative=True, initial=2), expected + 2, np.float32)
    for value in (-0.0, np.inf, np.nan):
        ids[::7], x[::7] = groups - 1, value
        sums = gp.group_reduce(ids, x, drop_negative=True)
        np.testing.assert_array_equal(sums[-2:], np.float32([0, value]))
        assert np.signbit(sums[-2:]).tolist() == [False, value == 0]
        check(sums[:-1], added(ids, x, groups)[:-1], np.float32)


def test_values_combine_in_their_original_order(gp, rng):
    ids = rng.integers(-1, 70, gp.long, np.int32)
    order, end = np.argsort(ids, kind="stable"), np.empty(gp.long, np.int32)
    end[order] = np.arange(1, gp.long + 1)
    end[ids < 0] = -9
    first, last = gp.group_reduce(ids, (end - 1, end), merge_intervals, drop_negative=True)
    counts = np.bincount(ids + 1).cumsum()
    check(first, counts[:-1], np.int32)
    check(last, counts[1:], np.int32)


def test_tiny_values_keep_their_accuracy_beside_huge_ones(gp, rng):
    ids = rng.integers(0, 2, gp.long, np.int32)
    x = sample(rng, gp.long, "float32") * np.float32([1e-30, 1e30])[ids]
    check(gp.group_reduce(ids, x), added(ids, x, 2), np.float32)


@pytest.mark.parametrize(("shape", "features"), [((40, 6), ()), ((90,), (5,)), ((2, 3, 20), (2, 2))], ids=str)
def test_batches_and_features(gp, rng, shape, features):
    ids = rng.integers(-1, 7, shape)
    for name in ("float32", "int64"):
        x = sample(rng, shape + features, name)
        check(gp.group_reduce(ids, x, num_groups=8, drop_negative=True), added(ids, x, 8), x.dtype)


def test_mean_positions_and_extremes(gp):
    ids, x = np.int32([[2, 0, 2, 2], [1, 1, 0, 1]]), np.float32([[5, 1, 9, 9], [3, 8, 4, 1]])
    check(gp.group_reduce(ids, x, "argmax"), np.int64([[1, -1, 2], [2, 1, -1]]))
    check(gp.group_reduce(ids[1], x[1], "mean", num_groups=3), np.float32([4, 4, np.nan]))
    check(gp.group_reduce(ids[0], x[0], "min"), np.float32([1, np.inf, 5]))
    ones = np.ones(5000 if gp.name != "emulator" else 2100, np.float16)
    check(gp.group_reduce(np.zeros(ones.size, np.uint8), ones), np.float16([ones.size]))


def test_bincount(gp):
    check(gp.bincount(np.uint8([255, 1]), np.float32([0.5, 2]))[[1, 255]], np.float64([2, 0.5]))
    check(gp.bincount(np.int32([1, 1]), minlength=4), np.int64([0, 2, 0, 0]))
    check(gp.bincount(np.int32([[1, 1], [0, 2]]), size=3), np.int64([[0, 2, 0], [1, 0, 1]]))
    check(gp.bincount(np.int32([])), np.int64([]))


def test_nothing_to_group(gp):
    check(gp.group_reduce(np.int32([]), np.float32([]), "argmin", num_groups=2), np.int64([-1, -1]))
    check(gp.group_reduce(np.int32([-1]), np.float32([4]), drop_negative=True), np.float32([]))


def test_bad_ids(gp):
    memory, x = np.full(3, 7, np.float32), np.ones(2, np.float32)
    for bad in (2, -1):
        with pytest.raises(IndexError, match=f"ids has {bad} at flat position 1"):
            gp.group_reduce(np.int32([0, bad]), x, num_groups=2, out=memory[:2])
    assert (memory == 7).all()
    for deterministic in (True, False):
        gp.group_reduce(
            np.int32([2, -(2**31)]), x, num_groups=2, out=memory[:2], check=False, deterministic=deterministic
        )
        assert memory[2] == 7
    with pytest.raises(ValueError, match="empty group 1"):
        gp.group_reduce(np.int32([0, 2]), x, lambda a, b: a + b)
    with pytest.raises(MemoryError):
        gp.bincount(np.int64([2**60]))


@pytest.mark.parametrize("make", [gpuprims.bincount, gpuprims.Groups, lambda ids: gpuprims.group_reduce(ids, 1.0)])
@pytest.mark.parametrize(
    "ids", [np.int64([0, 2**63 - 1]), np.uint64([0, 2**64 - 1]), np.int64([0, 2**63 - 2])], ids=str
)
def test_the_largest_ids_are_too_many_groups(make, ids):
    with pytest.raises(MemoryError, match=r"too (many|large) to allocate.*gp\.group_by"):
        make(ids)


def test_a_huge_unsigned_entry_is_named_as_it_was_given():
    huge, x = np.uint64([0, 2**64 - 1]), np.ones(2)
    with pytest.raises(IndexError, match=f"ids has {2**64 - 1} at"):
        gpuprims.group_reduce(huge, x, num_groups=2, drop_negative=True)
    with pytest.raises(IndexError, match=f"index has {2**64 - 1} at"):
        gpuprims.segment_reduce(x, [0, 2], index=huge)
    with pytest.raises(ValueError, match=rf"offsets\[1\] is {2**64 - 1};"):
        gpuprims.segment_reduce(x, huge)


def test_host_ids_beside_gpu_values(kernels):
    x = kernels.upload(np.uint8([1, 2, 4]))
    assert kernels.download(kernels.package.group_reduce([1, 0, 1], x)).tolist() == [2, 5]
    assert kernels.download(kernels.package.segment_reduce(x, np.int64([3, 1, 0])[::-1])).tolist() == [1, 6]
    assert kernels.package.bincount([1, 1], device="cuda").tolist() == [0, 2]


def test_counts_of_many_bins_with_a_few_hot_ones(gp, rng):
    ids = np.where(
        rng.random(gp.long) < 0.9, rng.choice([7, 7 + 1024, 20_000], gp.long), rng.integers(0, 30_000, gp.long)
    )
    check(gp.bincount(ids), np.bincount(ids))


@pytest.mark.parametrize(
    ("op", "name"),
    [
        ("add", "float64"),
        ("add", "int16"),
        ("mean", "bfloat16"),
        ("mean", "int32"),
        ("max", "float32"),
        ("xor", "uint8"),
    ],
)
@pytest.mark.parametrize(("groups", "features"), [(3, ()), (100, ()), (30, (3,))], ids=str)
def test_small_tables(gp, rng, op, name, groups, features):
    ids, x = rng.integers(-1, groups - 1, gp.long // 2), sample(rng, (gp.long // 2, *features), name)
    x = np.abs(x // 2) if op == "mean" and name == "int32" else x
    found = gp.group_reduce(ids, x, op, num_groups=groups, drop_negative=True)
    wanted = {"add": np.sum, "mean": np.mean, "max": np.max, "xor": np.bitwise_xor.reduce}[op]
    for group in np.unique(ids[ids >= 0]):
        check(found[group], wanted(precise(x)[ids == group], 0), found.dtype)
    np.testing.assert_array_equal(precise(found[-1]), {"mean": np.nan, "max": -np.inf}.get(op, 0))


def test_a_float64_sum_keeps_zeros_and_tiny_values(gp):
    sums = gp.group_reduce(np.int32([0, 0, 2, 2]), np.float64([-0.0, -0.0, 1e-300, 1e-300]))
    same_bits(sums, np.float64([-0.0, 0.0, 2e-300]))
    same_bits(gp.group_reduce(np.int32([1]), np.float64([2]), initial=-0.0), np.float64([-0.0, 2]))


def test_many_short_batches(gp, rng):
    ids = rng.integers(-1, 5, (gp.long // 20, 19))
    x = sample(rng, (*ids.shape, 2), "float32")
    check(gp.group_reduce(ids, x, num_groups=6, drop_negative=True, initial=1), added(ids, x, 6) + 1, np.float32)
    found = gp.group_reduce(ids, x[..., 0], "argmax", num_groups=6, drop_negative=True)
    own = np.where(ids[:, None] == np.arange(6)[:, None], x[:, None, :, 0], -1)
    check(found, np.where(own.max(-1) < 0, -1, own.argmax(-1)))


@pytest.mark.parametrize("features", [(), (2,)], ids=str)
def test_far_more_groups_than_items(gp, rng, features):
    ids = rng.choice([-1, 0, 5, 4999, *rng.integers(0, 5000, 20)], 300)
    x = sample(rng, (300, *features), "float64")
    check(gp.group_reduce(ids, x, num_groups=5000, drop_negative=True, initial=2), added(ids, x, 5000) + 2)


def test_integer_sums_with_a_hot_group(gp, rng):
    ids, x = np.where(rng.random(gp.long) < 0.9, 77, rng.integers(0, 9000, gp.long)), sample(rng, gp.long, "int64")
    check(gp.group_reduce(ids, x, num_groups=9000), added(ids, x, 9000))


@pytest.mark.parametrize("name", ["float32", "bfloat16", "float16"])
def test_sums_into_many_groups_are_exact(kernels, rng, name):
    """Of every exponent, subnormal numbers too. Each but a group's last cancels with another."""
    groups, dtype = 300 if kernels.name == "emulator" else 5000, sample(rng, 1, name).dtype
    pool = rng.integers(0, 256, 4 * groups * dtype.itemsize, np.uint8).view(dtype)
    with np.errstate(invalid="ignore"):
        pool = np.where(np.isfinite(pool), pool, dtype.type(1))
    ids, order = np.r_[np.arange(6 * groups) % groups, np.arange(groups)], rng.permutation(7 * groups)
    x = np.concatenate([pool[groups:], -pool[groups:], pool[:groups]])
    np.testing.assert_array_equal(kernels.group_reduce(ids[order], x[order]), pool[:groups])


def test_a_limb_holds_the_carries_of_every_item(kernels):
    groups, size = (300, 1 << 10) if kernels.name == "emulator" else (5000, 1 << 22)
    for sign in (1, -1):
        x = np.full(size, sign * np.nextafter(np.float32(16), np.float32(0)))
        assert kernels.group_reduce(np.ones(size, np.int32), x, num_groups=groups)[1] == x[0] * size


def test_sums_of_what_has_no_significand(gp):
    nan, inf, groups = np.nan, np.inf, 300 if gp.name == "emulator" else 5000
    x = np.float32([[-0.0, -0.0], [-0.0, 0], [1, -1], [inf, 1], [-inf, -inf], [inf, -inf], [1, nan]]).ravel()
    ids = np.arange(14) // 2
    sums = gp.group_reduce(ids, x, num_groups=groups)[:8]
    np.testing.assert_array_equal(sums, [0, 0, 0, inf, -inf, nan, nan, 0])
    assert np.signbit(sums[[0, 1, 2, 7]]).tolist() == [True, False, False, False]


@pytest.mark.parametrize("name", ["float32", "bfloat16", "float16"])
def test_a_power_of_two_cancels_with_its_halves_in_the_limb_below(kernels, rng, name):
    dtype, groups = sample(rng, 1, name).dtype, 300 if kernels.name == "emulator" else 20_000
    lowest, highest = (-24, 15) if name == "float16" else (-126, 127)
    powers = 2.0 ** np.arange(lowest + 1, highest + 1) * rng.choice([-1, 1], highest - lowest)
    left = np.full(powers.size, 2.0**lowest)
    x = np.stack([powers, -powers / 2, -powers / 2, left], 1).astype(dtype)
    sums = kernels.group_reduce(np.arange(x.size) // 4, x.ravel(), num_groups=groups)
    same_bits(sums[: powers.size], left.astype(dtype))


@pytest.mark.parametrize("initial", [2.0**100, -np.inf])
def test_an_exact_sum_includes_its_initial_value(kernels, initial):
    x, groups = np.float32([-(2.0**99), -(2.0**99), 1]), 300 if kernels.name == "emulator" else 20_000
    sums = kernels.group_reduce(np.int32([0, 0, 0]), x, num_groups=groups, initial=initial)
    same_bits(sums[:2], np.float32([1 if initial > 0 else initial, initial]))
