"""`lexsort`, `isin`, `unique` and `group_by`, which pack keys or look them up, against NumPy and pandas."""

import numpy as np
import pytest

import gpuprims
from gpuprims._algorithms.keys import by_hashing

EXTRAS = {"return_index": True, "return_inverse": True, "return_counts": True}
LOW, HIGH = -(2**63), 2**63 - 1


def same(found, expected):
    """Of arrays, or of tuples of them."""
    if isinstance(expected, tuple):
        assert len(found) == len(expected)
        return [same(*pair) for pair in zip(found, expected, strict=True)]
    np.testing.assert_array_equal(found, expected, strict=True)


def drawn(rng, size, dtype, *values):
    return np.array(values, dtype)[rng.integers(len(values), size=size)]


def ranks(key):
    return np.unique(key, return_inverse=True)[1]


def mixed_keys(rng, size):
    """Sets of keys of the same three types, so that they share their kernels."""
    few, flags = rng.integers(-3, 4, size), drawn(rng, size, "uint8", 0, 128, 255)
    odd = drawn(rng, size, "float32", np.nan, -np.nan, 0.0, -0.0, np.inf, -np.inf, 1e-45, -2.5)
    whole = rng.integers(1, 4, size).astype("float32")
    yield few, whole, flags  # a table
    yield few * 0, whole * 0, flags * 0  # no bits at all
    yield few << 40, whole, flags  # trailing zeros
    yield few, odd, flags  # one word
    yield drawn(rng, size, "int64", LOW, LOW + 1, -1, 0, HIGH), odd, flags  # a field across two words
    yield drawn(rng, size, "int64", LOW, 0, 2**62), whole, flags  # distances that overflow, of two bits
    yield drawn(rng, size, "int64", 0, 1, HIGH), whole * 0, flags >> 7  # just 64 bits


def test_lexsort(gp, rng):
    for keys in mixed_keys(rng, gp.long // 3):
        same(gp.lexsort(keys[::-1]), np.lexsort(keys[::-1]))
        flips = rng.permutation([True, False, True]).tolist()
        expected = np.lexsort(
            [-ranks(key) if flip else ranks(key) for key, flip in zip(keys[::-1], flips, strict=True)]
        )
        same(gp.lexsort(keys[::-1], descending=tuple(flips)), expected)


def test_group_by(gp, rng):
    for keys in mixed_keys(rng, gp.long // 3):
        groups = gp.group_by(keys)
        _, firsts, ids, counts = np.unique(np.stack([*map(ranks, keys)], 1), axis=0, **EXTRAS)
        same((groups.ids, groups.counts, groups.order), (ids.ravel(), counts, np.argsort(ids.ravel(), kind="stable")))
        assert [key.tobytes() for key in groups.keys] == [key[firsts].tobytes() for key in keys]


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint32", "uint64", "float16", "float64"])
def test_each_type_of_key(dtype, rng):
    key = rng.integers(0, 256, 8 * 300, "uint8").view(dtype)[:300] if dtype != "bool" else rng.random(300) < 0.5
    key = key[rng.integers(300, size=1000)]
    same(gpuprims.lexsort([key]), np.argsort(key, kind="stable"))
    same(gpuprims.lexsort([key], descending=True), np.argsort(-ranks(key), kind="stable"))
    same(gpuprims.isin(key, key[:90]), np.isin(key, key[:90]))


def test_more_keys_than_are_packed_at_once(rng):
    keys = rng.integers(0, 2, (17, 60))[:, rng.integers(60, size=3000)]
    keys[-1] = rng.integers(0, 2, 3000)
    flips = rng.random(17) < 0.5
    same(gpuprims.lexsort(keys, descending=flips), np.lexsort(np.where(flips[:, None], -keys, keys)))
    same(np.stack(gpuprims.group_by(tuple(keys)).keys), np.unique(keys, axis=1))
    same(gpuprims.unique(keys, axis=1, **EXTRAS), np.unique(keys, axis=1, **EXTRAS))


def test_distinct_rows(gp, rng):
    for size, spread in [(gp.long // 3, 1), (gp.long // 3, 1001), (1, 1), (0, 1)]:
        x = rng.integers(-2, 2, (size, 3)).astype("int32") * spread
        same(gp.unique(x, axis=0, **EXTRAS), np.unique(x, axis=0, **EXTRAS))
        same(gp.unique(x, axis=0, return_counts=True), np.unique(x, axis=0, return_counts=True))


def test_distinct_rows_of_any_shape(rng):
    cube = rng.integers(0, 2, (2, 50, 2))
    same(gpuprims.unique(cube, axis=-2, **EXTRAS), np.unique(cube, axis=1, **EXTRAS))
    same(gpuprims.unique(cube[:, :, 0], axis=1), np.unique(cube[:, :, 0], axis=1))
    same(gpuprims.unique(np.ones((5, 0)), axis=0), np.ones((1, 0)))
    same(gpuprims.unique([3, 1, 3], axis=0), np.array([1, 3]))
    rows = gpuprims.unique([[np.nan, -0.0], [1, 2], [np.nan, 0.0]], axis=0)
    assert rows.tobytes() == np.array([[1, 2], [np.nan, -0.0]]).tobytes()


def test_unique_of_many_integers(gp, rng):
    size = gp.lengths[-1] // 2
    for x in (rng.integers(-70, 70, size) * 3 + 2**40, rng.integers(-70, 70, size) * 3**30):
        same(gp.unique(x), np.unique(x))
        same(gp.unique(x, return_counts=True), np.unique(x, return_counts=True))
        same(gp.unique(x, **EXTRAS), np.unique(x, **EXTRAS))


@pytest.mark.parametrize("distinct", [1000, 1001], ids=["a full hash table", "too many for it"])
def test_wide_keys_that_repeat(distinct, rng):
    pool = rng.integers(LOW, HIGH, distinct)
    key = rng.permutation(np.resize(pool, 8000))
    groups = gpuprims.group_by(key)
    same((groups.keys, groups.ids, groups.counts), np.unique(key, return_inverse=True, return_counts=True))


def test_keys_that_all_hash_to_one_slot(rng):
    inverse = np.uint64(pow(by_hashing._GOLDEN, -1, 2**64))
    key = rng.choice(np.arange(400, dtype="uint64") * inverse, 8000)
    key[:2] = 0, 2**64 - 1  # so that packing leaves them as they are
    same(gpuprims.group_by(key).ids, ranks(key))


def test_isin(gp, rng):
    size = gp.long // 3
    pools = np.arange(-20, 60), rng.integers(LOW, HIGH, 500), np.r_[LOW, HIGH, 0:99], HIGH - np.arange(40)
    floats = np.r_[np.nan, np.inf, -np.inf, 0.0, -0.0, rng.normal(size=20)].astype("float32")
    for pool in (*pools, floats, floats[:1]):
        x = rng.choice(pool, size)
        for count in (0, 1, len(pool), size):
            values = rng.choice(pool[: len(pool) // 2 + 1], count)
            same(gp.isin(x, values), np.isin(x, values, kind="sort"))
        same(gp.isin(x[:3], pool[::-1].copy(), invert=True), np.isin(x[:3], pool, invert=True, kind="sort"))


def test_isin_between_types():
    unsigned, signed = np.uint64([0, 5, 2**63, 2**64 - 1, 2**60 + 1]), np.int64([-1, 5, LOW, 2**60])
    assert gpuprims.isin(unsigned, signed).tolist() == [False, True, False, False, False]
    assert gpuprims.isin(signed, unsigned).tolist() == [False, True, False, False]
    assert gpuprims.isin(unsigned, np.int64([-1])).tolist() == [False] * 5
    assert gpuprims.isin(np.uint8([[255, 1]]), [-1, 257, 1]).tolist() == [[False, True]]
    assert gpuprims.isin([1, 2], [1.5, 2.0]).tolist() == [False, True]
    assert (gpuprims.isin(2, [2]), gpuprims.isin([2, 3], 3).tolist()) == (True, [False, True])
    assert gpuprims.isin([1], [], invert=True).tolist() == [True]


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (ValueError, "keys is empty", lambda: gpuprims.lexsort([])),
        (ValueError, "sequence of 1-D arrays", lambda: gpuprims.lexsort(np.arange(3))),
        (ValueError, r"keys\[0\] has shape \(\)", lambda: gpuprims.lexsort([1, 2])),
        (ValueError, r"keys\[9\] has shape \(1,\)", lambda: gpuprims.lexsort([[1, 2]] * 9 + [[1]])),
        (ValueError, r"keys\[9\] has shape \(1,\)", lambda: gpuprims.group_by(([1, 2],) * 9 + ([1],))),
        (ValueError, "one for each of the 2", lambda: gpuprims.lexsort([[1], [2]], descending=[True])),
        (TypeError, r"keys\[1\] has type complex", lambda: gpuprims.lexsort([[1], [2j]])),
        (TypeError, r"keys\[1\]", lambda: gpuprims.group_by(([1], None))),
        (TypeError, "x has type complex", lambda: gpuprims.unique([[1j]], axis=0)),
        (ValueError, "axis", lambda: gpuprims.unique([[1]], axis=2)),
        (TypeError, "axis", lambda: gpuprims.unique([[1]], axis=0.5)),
        (TypeError, "values has type complex", lambda: gpuprims.isin([1], [1j])),
        (TypeError, "values is of type set", lambda: gpuprims.isin([1], {1})),
    ],
)
def test_bad_input(error, message, call):
    with pytest.raises(error, match=message):
        call()


def test_topk_names_its_results(gp):
    best = gp.topk(np.float32([5, 9, 1]), 2)
    values, indices = best
    assert best.values is values is best[0]
    assert best.indices is indices is best[1]
    assert (values.tolist(), indices.tolist()) == ([9, 5], [1, 0])


def test_under_torch_compile(torch):
    def ranked(x, ids):
        best = gpuprims.topk(x, 2)
        return (
            best.values * 2,
            best.indices,
            gpuprims.lexsort([x, ids], descending=[True, False]),
            gpuprims.isin(ids, ids[:1]),
        )

    x, ids = torch.tensor([5.0, 9, 1], requires_grad=True), torch.tensor([7, 7, 2])
    found = torch.compile(ranked, backend="aot_eager", fullgraph=True)(x, ids)
    assert [one.tolist() for one in found] == [[18, 10], [1, 0], [2, 1, 0], [True, True, False]]
    found[0].sum().backward()
    assert x.grad.tolist() == [2, 2, 0]
