import bisect
import itertools
from fractions import Fraction

import numpy as np
import pytest
from oracles import REALS, awkward, check, precise, same_bits, sample, stable_order

from gpuprims._model import dtypes

SIDES = ("left", "right")


def many(gp):
    """Enough values for the tree."""
    return 150 if gp.name == "emulator" else 140_001


@pytest.mark.parametrize("name", REALS)
def test_each_type(gp, rng, name):
    pool = awkward(rng, 300 + many(gp), name)
    a, v = pool[:300][stable_order(pool[:300])], pool[300:]
    side = SIDES[REALS.index(name) % 2]
    check(gp.searchsorted(a, v, side), np.searchsorted(precise(a), precise(v), side))


@pytest.mark.parametrize("side", SIDES)
def test_every_length(gp, rng, side):
    for length in (0, 1, 2, 7, 8, 63, 64, 65, 399, *([4095, 4096, 40_000, 1 << 19] if gp.name != "emulator" else [])):
        a = np.sort(np.r_[rng.integers(0, length + 1, length), np.nan][-length:][:length].astype(np.float32))
        for count in (5, many(gp)):
            v = np.r_[rng.integers(-1, length + 2, count), np.nan, -np.inf, np.inf, -0.0].astype(np.float32)
            check(gp.searchsorted(a, v, side), np.searchsorted(a, v, side))


@pytest.mark.parametrize(
    ("a", "v"),
    [
        (np.float32([0.1, 0.2]), np.float64([0.1, np.float32(0.1), 0.2])),
        (np.int64([2**53, 2**53 + 1, 2**53 + 2]), np.float64([2**53])),
        (np.uint8([1, 200]), np.int8([-1, 100])),
        (np.int32([2**24, 2**24 + 1]), np.float32([2**24])),
        (np.float32([0.1, 0.2]), 0.1),
        (np.int8([1, 5]), 1000),
    ],
)
def test_mixed_types_compare_as_in_numpy(gp, a, v):
    for side in SIDES:
        check(gp.searchsorted(a, v, side), np.searchsorted(a, v, side))


BIG = 17 * 10**17  # as nanoseconds since 1970 are, where float64 counts in steps of 256


def near_limits(rng, count, name):
    low, high = dtypes.limits(name)
    centres = [-(2**63), -BIG, 0, BIG, 2**63, 2**64 - BIG, 2**64]
    pool = sorted({min(max(centre + step, low), high) for centre in centres for step in range(-3, 4)})
    return rng.choice(np.array(pool, name), count)


@pytest.mark.parametrize(("keys", "wanted"), [("uint64", "int64"), ("int64", "uint64"), ("int8", "uint64")])
def test_signed_and_unsigned_integers_compare_exactly(gp, rng, keys, wanted):
    a = np.sort(near_limits(rng, 399, keys))
    listed, side = a.tolist(), SIDES[keys == "int64"]
    for count in (60, many(gp)):
        v = near_limits(rng, count, wanted)
        places = [getattr(bisect, f"bisect_{side}")(listed, value) for value in v.tolist()]
        check(gp.searchsorted(a, v, side), np.array(places))


def test_python_integers_are_found_exactly(gp):
    a = np.uint64(BIG) + np.arange(8, dtype=np.uint64)
    assert [gp.searchsorted(a, value) for value in (BIG + 5, -1, 2**64 - 1)] == [5, 0, 8]
    assert gp.searchsorted(a.astype(np.int64), 2**63) == 8


def test_a_row_each_and_any_shape(gp, rng):
    a, v = np.sort(rng.integers(0, 9, (2, 3, 11))), rng.integers(0, 9, (2, 3, 5))
    wanted = [[np.searchsorted(*pair) for pair in zip(*rows, strict=True)] for rows in zip(a, v, strict=True)]
    check(gp.searchsorted(a, v), np.array(wanted))
    check(gp.searchsorted(a[0, 0, ::2], v.T), np.searchsorted(a[0, 0, ::2], v.T))
    check(gp.searchsorted(a[:0], v[:0]), np.zeros((0, 3, 5), np.int64))


def test_unsorted_keys_give_places_in_range(gp, rng):
    found = gp.searchsorted(sample(rng, 399, "float32"), sample(rng, many(gp), "float32"))
    assert 0 <= found.min() <= found.max() <= 399


def test_bad_searches(gp):
    with pytest.raises(ValueError, match="side is 'middle'"):
        gp.searchsorted(np.ones(2), np.ones(2), "middle")
    with pytest.raises(ValueError, match="leading axes"):
        gp.searchsorted(np.ones((2, 2)), np.ones((3, 2)))
    with pytest.raises(TypeError, match="complex"):
        gp.searchsorted(np.ones(2, complex), np.ones(2))


def check_histogram(gp, x, *arguments, **keywords):
    counts, edges = gp.histogram(x, *arguments, **keywords)
    wanted, wanted_edges = np.histogram(x, *arguments, **keywords)
    check(counts, wanted)
    assert edges.dtype == wanted_edges.dtype
    same_bits(edges, wanted_edges)


def around_edges(rng, name, bins, ends):
    """Every edge, its neighbours, and values between and beyond them."""
    edges = np.histogram_bin_edges(np.empty(0, name), bins, ends).astype(name)
    edges = edges[rng.integers(0, bins + 1, 40)] if bins > 40 else edges
    near = [np.nextafter(edges, edges.dtype.type(way * np.inf)) for way in (-1, 1)]
    others = np.r_[rng.uniform(2 * ends[0] - ends[1], ends[1], 50), ends, np.nan, np.inf, -np.inf].astype(name)
    return np.concatenate([edges, *near, others])


@pytest.mark.parametrize("name", ["float32", "float64"])
def test_values_on_and_beside_every_edge(gp, rng, name):
    for bins, ends in [
        (1, (0, 1)),
        (10, (0, 1)),
        (7, (-0.3, 1e-3)),
        (256, (-4, 4)),
        (30, (1e6, 1e6 + 3)),
        (20_000, (0, 0.7)),
    ]:
        if gp.name != "emulator" or bins < 1000:
            check_histogram(gp, around_edges(rng, name, bins, ends), bins, ends)


@pytest.mark.parametrize("name", ["int8", "uint16", "int32", "int64", "float16", "float32", "float64"])
def test_the_range_of_the_data(gp, rng, name):
    x = (rng.standard_normal((gp.long // 9, 3)) * 20 + 60).clip(0, 120).astype(name)
    check_histogram(gp, x, 13)
    check_histogram(gp, x[:1, :1])
    check_histogram(gp, x[:0])


def test_types_that_numpy_converts_or_lacks(gp, rng):
    check(gp.histogram(np.array([True, False, True]), 2)[0], np.array([1, 2]))
    x = rng.random(500).astype(dtypes.numpy_dtype("bfloat16"))
    for ends in (None, (0, 1)):
        for found, wanted in zip(
            gp.histogram(x, 256, ends), np.histogram(x.astype(np.float32), 256, ends), strict=True
        ):
            check(found, wanted)


def test_given_edges(gp, rng):
    x = np.r_[rng.integers(-2, 9, 300), np.nan, np.inf].astype(np.float32)
    for edges in (np.array([0, 1, 1, 2.5, 7]), np.array([-np.inf, 0, np.inf]), np.array([3, 4])):
        check_histogram(gp, x, edges)


@pytest.mark.parametrize("name", ["float32", "float64", "int32"])
def test_weights(gp, rng, name):
    x, weights = rng.random((gp.long // 6, 2)).T, (sample(rng, (gp.long // 6, 2), "float64").T * 9).astype(name)
    for bins in (5, np.array([0.1, 0.2, 0.9])):
        sums, _ = gp.histogram(x, bins, (0.1, 0.9), weights)
        wanted, _ = np.histogram(x, bins, (0.1, 0.9), weights=precise(weights))
        check(sums, wanted, weights.sum().dtype, roundings=100 if name == "float64" else 1)
        same_bits(gp.histogram(x, bins, (0.1, 0.9), weights)[0], sums)


@pytest.mark.parametrize(
    ("weights", "total"),
    [(np.uint8([200, 100, 1]), 301), (np.int32([-(2**31)] * 3), -3 * 2**31), (np.ones(3, bool), 3)],
    ids=["uint8", "int32", "bool"],
)
def test_narrow_weights_widen(gp, weights, total):
    zeros = np.zeros(3, np.int64)
    check(gp.histogram(zeros, 1, weights=weights)[0], np.array([total], weights.sum().dtype))
    check(gp.bincount(zeros, weights), np.float64([total]))


@pytest.mark.parametrize(("values", "edges"), [("uint64", "int64"), ("int64", "uint64")])
def test_integer_edges_of_the_other_sign_are_exact(gp, rng, values, edges):
    x, bins = near_limits(rng, 200, values), np.unique(near_limits(rng, 20, edges))
    listed = bins.tolist()
    found = [bisect.bisect_right(listed[:-1], value) - 1 for value in x.tolist() if listed[0] <= value <= listed[-1]]
    check(gp.histogram(x, bins)[0], np.bincount(found, minlength=bins.size - 1))


@pytest.mark.parametrize("name", ["int64", "uint64"])
def test_integers_that_round_into_the_range_stay_out(gp, name):
    x = np.array([BIG + step for step in (0, 4, 5, 6, 40_000, 40_001)], name)
    check(gp.histogram(x, 2, (BIG + 5, BIG + 40_000))[0], np.array([2, 1]))
    top = dtypes.limits(name)[1]
    check(gp.histogram(np.array([top], name), 2, (top + 1, 4 * top))[0], np.array([0, 0]))


@pytest.mark.parametrize("name", ["float16", "float32", "float64", "int8", "int64", "uint64"])
def test_a_range_as_wide_as_the_type(gp, name):
    limits = (np.finfo if dtypes.kind(name) == "f" else np.iinfo)(name)
    low, high = (Fraction(np.array(end, name).item()) for end in (limits.min, limits.max))
    x = np.array([int(low + (high - low) * Fraction(step, 8)) for step in (0, 1, 3, 5, 7, 7, 8)], object).astype(name)
    for ends in (None, (x[0], x[-1]), (x[0].item(), x[-1].item())):
        counts, edges = gp.histogram(x, 4, ends)
        check(counts, np.array([2, 1, 1, 3]))
        wanted = [float(low) * (1 - step / 4) + float(high) * (step / 4) for step in range(5)]
        numpys = np.result_type(*(ends or x[:1]), x)  # before NumPy 2, Python's floats near the limits widen it
        check(edges, np.array(wanted), numpys if dtypes.kind(name) == "f" else "float64")


def test_edges_widen_to_hold_a_range_beyond_the_type(gp):
    for name, end, wider in [("float16", 1e5, "float32"), ("float32", 1e39, "float64")]:
        counts, edges = gp.histogram(np.array([-np.inf, -1, 0, 1, np.inf], name), 2, (-end, end))
        check(counts, np.array([1, 2]))
        check(edges, np.array([-end, 0, end], wider))


def test_bad_histograms(gp):
    x = np.float32([1, 2, 3])
    for ends in itertools.chain(((0, end) for end in (np.inf, np.nan, -1)), [(-np.inf, 0), (0, 10**400)]):
        with pytest.raises(ValueError, match="must be finite, and must not fall"):
            gp.histogram(x, range=ends)
    for arguments, error, message in [
        ((np.float32([1, np.nan]),), ValueError, "not a finite range"),
        ((x, 0), ValueError, "from 1 to"),
        ((x, 2**40), ValueError, "from 1 to"),
        ((x, "auto"), TypeError, "integer, or an array of edges"),
        ((x, 1000, (1, 1.00001)), ValueError, "many"),
        ((x, 3, 5), TypeError, "pair of real numbers"),
        ((x, np.array([1, 3, 2])), ValueError, r"bins\[2\]"),
        ((x, np.array([1.0])), ValueError, "two edges"),
        ((x, 3, None, x[:2]), ValueError, "shape of x"),
        ((x.astype(complex),), TypeError, "real floats"),
    ]:
        with pytest.raises(error, match=message):
            gp.histogram(*arguments)
