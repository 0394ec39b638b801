"""`Groups` and `group_by`, and the keywords that `segment_reduce` and `group_reduce` share with them."""

import pickle

import numpy as np
import pytest
from oracles import check, intervals, layouts, merge_intervals, packed_field, precise, same_bits, sample

import gpuprims

STATISTICS = ["add", "mean", "var", "std", "count", "first", "last", "min", "argmax", "median"]


def skewed(rng, size, groups):
    """A few long groups, many short ones, and some empty."""
    return (groups * rng.random(size) ** 6).astype(np.int64)


def by_loop(function, ids, values, groups):
    return np.array([function(precise(values)[ids == group]) for group in range(groups)])


def test_attributes(gp):
    groups = gp.Groups(np.int16([2, -5, 0, 2, 0]), 4, drop_negative=True)
    assert (groups.num_groups, groups.keys) == (4, None)
    check(groups.ids, np.int64([2, -1, 0, 2, 0]))
    check(groups.counts, np.int64([2, 0, 2, 0]))
    check(groups.offsets, np.int64([0, 2, 2, 4, 4]))
    check(groups.order, np.int64([2, 4, 0, 3, 1]))
    groups = gp.Groups.from_offsets(np.uint8([0, 0, 2, 3]))
    check(groups.ids, np.int64([1, 1, 2]))
    check(groups.order, np.int64([0, 1, 2]))
    check(groups.counts, np.int64([0, 2, 1]))


def test_nothing_reaches_a_groups():
    ids, offsets = np.int32([1, 0, 1]), np.int32([0, 1, 3])
    for groups in (gpuprims.Groups(ids), gpuprims.Groups.from_offsets(offsets), gpuprims.group_by(ids)):
        before = groups.reduce([1, 2, 4]), groups.gather([5, 6])
        for array in (groups.ids, groups.order, groups.offsets, groups.counts):
            array[:] = 0
        with pytest.raises(AttributeError):
            groups.num_groups = 1
        for same in (groups, pickle.loads(pickle.dumps(groups))):
            check(same.reduce([1, 2, 4]), before[0])
            check(same.gather([5, 6]), before[1])
    by_ids, by_offsets, by_keys = gpuprims.Groups(ids), gpuprims.Groups.from_offsets(offsets), gpuprims.group_by(ids)
    ids[:] = offsets[:] = by_keys.keys[:] = 0
    assert by_ids.ids.tolist() == [1, 0, 1]
    assert by_offsets.offsets.tolist() == [0, 1, 3]
    assert by_keys.keys.tolist() == [0, 1]


@pytest.mark.parametrize(("name", "width"), [("float32", 8), ("bfloat16", 12), ("float64", 3), ("int8", 2)])
def test_sums_of_rows_by_every_entry(gp, rng, name, width):
    size, count = gp.long // 3, 50
    ids, x = skewed(rng, size, count), sample(rng, (size, width), name)
    expected = by_loop(lambda rows: rows.sum(0), ids, x, count)
    groups = gp.Groups(ids, count)
    check(sums := groups.reduce(x), expected, np.int64 if name == "int8" else x.dtype)
    same_bits(gp.segment_reduce(x[groups.order], groups.offsets), sums)
    same_bits(gp.segment_reduce(x, groups.offsets, index=groups.order), sums)


def test_items_combine_in_order_at_every_level(gp, rng):
    size = gp.long
    start, end = intervals((size, 2), [0])
    for offsets in ([0, size], [0, 1, size - 1, size], np.r_[0, np.sort(rng.integers(1, size, 9)), size]):
        offsets = np.unique(offsets)
        first, last = gp.Groups.from_offsets(offsets).reduce((start, end), merge_intervals)
        assert (offsets[:-1] + 1 == first.T).all()
        assert (offsets[1:] + 1 == last.T).all()


def test_threads_that_take_several_later_pieces_give_the_same_bits(kernels, rng, monkeypatch):
    x = sample(rng, (kernels.long, 21), "float32")
    offsets = np.int64([0, 3, 200, 200, len(x)])
    with kernels.pretending(multiprocessors=10**6):
        expected = kernels.segment_reduce(x, offsets)
    monkeypatch.setattr(kernels.module("_tuning.segments"), "LATER_PIECE_BLOCKS", 1)
    with kernels.pretending(multiprocessors=1):
        same_bits(kernels.segment_reduce(x, offsets), expected)


def test_a_groups_bits_depend_on_its_own_items_alone(gp, rng):
    for length in (1, 7, 64, 65, gp.long // 4):
        own = sample(rng, (length, 2), "float32")
        alone = gp.segment_reduce(own, np.int64([0, length]))[0]
        for before in (1, 63, gp.long // 3):
            x = np.concatenate([sample(rng, (before, 2), "float32"), own, own[:5]])
            same_bits(gp.segment_reduce(x, np.int64([0, 1, before, before + length, len(x)]))[2], alone)
        ids = rng.permutation(np.r_[np.ones(length, int), np.zeros(99, int)])
        x = sample(rng, (len(ids), 2), "float32")
        x[ids == 1] = own
        same_bits(gp.Groups(ids).reduce(x)[1], alone)


@pytest.mark.parametrize("features", [(), (4,)], ids=str)
def test_sparse_times_dense(gp, rng, features):
    matrix = pytest.importorskip("scipy.sparse").random(90, 70, 0.1, "csr", np.float32, rng)
    x, entries = sample(rng, (70, *features), "float32"), matrix.tocoo()
    expected, given = matrix.astype(float) @ precise(x), {"index": matrix.indices, "weights": matrix.data}
    check(gp.Groups.from_offsets(matrix.indptr).reduce(x, **given), expected, np.float32)
    check(gp.segment_reduce(x, matrix.indptr, **given), expected, np.float32)
    mixed = rng.permutation(matrix.nnz)
    rows, columns, data = entries.row[mixed], entries.col[mixed], entries.data[mixed]
    check(gp.group_reduce(rows, x, num_groups=90, index=columns, weights=data), expected, np.float32)
    check(gp.Groups(rows, 90).reduce(x, index=gp.Groups(columns, 70), weights=data), expected, np.float32)


def test_a_weight_for_each_head(gp, rng):
    ids, index = rng.integers(0, 9, (2, 200))
    x, weights = sample(rng, (9, 3, 4), "float16"), sample(rng, (200, 3), "float32")
    items = precise(weights)[..., None] * precise(x)[index]
    found = gp.Groups(ids).reduce(x, index=index, weights=weights)
    check(found, by_loop(lambda rows: rows.sum(0), ids, items, 9), np.float32)


def test_any_layout(gp, rng):
    ids, x = rng.integers(0, 5, 40), sample(rng, (40, 4), "float32")
    groups = gp.Groups(packed_field(ids))
    expected = groups.reduce(x)
    for _, same in [
        *layouts(x),
        ("packed", packed_field(x)),
        ("shifted", np.r_[x.flat[:1], x.ravel()][1:].reshape(40, 4)),
    ]:
        same_bits(groups.reduce(same), expected)
    out = np.zeros((4, 5), np.float32).T
    assert groups.reduce(x, out=out) is out
    check(out, expected)


@pytest.mark.parametrize("skipna", [False, True])
def test_statistics_as_pandas_has_them(gp, rng, skipna):
    pandas = pytest.importorskip("pandas")
    size = gp.long // 3
    keys, x = skewed(rng, size, 30) * 10.0**11, sample(rng, size, "float64")
    keys[::17] = np.nan
    x[rng.random(size) < 0.2 * skipna] = np.nan
    x[[1, 2]], keys[[1, 2]] = 1, -1
    groups, theirs = gp.group_by(keys), pandas.Series(x).groupby(keys, dropna=False)
    check(groups.keys, theirs.size().index.to_numpy())
    found = dict(zip(STATISTICS, groups.reduce(x, STATISTICS, skipna=skipna, ddof=1), strict=True))
    for name in STATISTICS:
        ours = x[found[name]] if name == "argmax" else found[name]
        expected = theirs.agg({"add": "sum", "argmax": "max"}.get(name, name)).to_numpy()
        some = found["count"] > 0 if name in ("min", "argmax") else ...  # pandas has NaN in place of an identity
        check(ours[some], expected[some], roundings=100)
    check(groups.quantile(x, q=[0, 0.3, 1], skipna=skipna), [theirs.quantile(q) for q in (0, 0.3, 1)])


def test_several_keys_and_sparse_ones(gp, rng):
    pandas = pytest.importorskip("pandas")
    size = gp.long // 3
    keys = (
        rng.choice([-(2**63), -7, 2**62 + 1, 2**62], size),
        rng.choice(np.float32([np.nan, -1, 2]), size),
        rng.random(size) < 0.5,
    )
    groups, theirs = gp.group_by(keys), pandas.Series(np.arange(size)).groupby(list(keys), dropna=False)
    for level, key in enumerate(groups.keys):
        check(key, theirs.size().index.get_level_values(level).to_numpy(), keys[level].dtype)
    check(groups.ids, theirs.ngroup().to_numpy())
    check(groups.counts, theirs.size().to_numpy())
    check(groups.order, np.argsort(groups.ids, kind="stable"))


def test_dates_and_durations():
    pandas = pytest.importorskip("pandas")
    days = np.array(["2024-03-01", "NaT", "1960-01-01", "2024-03-01", "NaT"], "datetime64[D]")
    for keys in (days, days - days[0], pandas.Series(days), list(days), pandas.Series(days).dt.tz_localize("UTC")):
        groups = gpuprims.group_by(keys)
        assert groups.ids.tolist() == [1, 2, 0, 1, 2]
    check(gpuprims.group_by(days).keys, days[[2, 0, 1]])
    check(gpuprims.group_by((np.int8([0, 0, 0, 0, 1]), days)).keys[1], days[[2, 0, 1, 1]])


def test_empty_groups_and_nan(gp):
    ids, x, nan = np.int32([0, 2, 0, 3]), np.float32([np.nan, np.nan, 3, 5]), np.nan
    groups, names = gp.Groups(ids), ["add", "first", "count", "argmin", "median", "max"]
    plain = [
        [nan, 0, nan, 5],
        [nan, nan, nan, 5],
        [2, 0, 1, 1],
        [0, -1, 1, 3],
        [nan, nan, nan, 5],
        [nan, -np.inf, nan, 5],
    ]
    np.testing.assert_array_equal(groups.reduce(x, names), plain)
    filled = [[3, 9, 9, 5], [3, 9, 9, 5], [1, 9, 9, 1], [2, 9, 9, 3], [3, 9, 9, 5], [3, 9, 9, 5]]
    np.testing.assert_array_equal(groups.reduce(x, names, skipna=True, fill_value=9), filled)
    np.testing.assert_array_equal(gp.group_reduce(ids, x, names, skipna=True, fill_value=9), filled)
    check(groups.reduce(x, "max", initial=4, fill_value=0, skipna=True), np.float32([4, 0, 0, 5]))


@pytest.mark.parametrize(
    ("weights", "values"),
    [
        (np.float32([np.nan, 1, 2, 0, np.inf, 1]), np.float32([9, 1, 3, np.inf, 0, np.nan])),
        (np.float32([np.nan, 1, 2, 1, np.nan, np.nan]), np.int16([9, 1, 3, 4, 5, 6])),
        (np.int8([100, 1, 2, 1, 3, 3]), np.int8([2, 1, 3, 4, 100, 6])),
    ],
    ids=["floats", "whole values", "wrapping"],
)
def test_every_statistic_sees_the_same_weighted_items(gp, weights, values):
    offsets, names = np.int32([0, 4, 6]), ["add", "count", "mean", "min", "first", "argmax", "median"]
    with np.errstate(all="ignore"):
        products = weights * values
    found = gp.segment_reduce(values, offsets, names, weights=weights, skipna=True, fill_value=-1)
    for segment, items in enumerate(np.split(products, [4])):
        kept = items[items == items]
        wanted = [-1] * len(names)
        if kept.size:
            largest = offsets[segment] + np.nanargmax(items)
            wanted = [kept.sum(), kept.size, kept.mean(), kept.min(), kept[0], largest, np.median(kept)]
        np.testing.assert_allclose([result[segment] for result in found], wanted, 1e-6)


def test_an_empty_group_with_no_result_is_refused(gp):
    x = np.int32([1, 2])
    for call in (gp.Groups(np.int32([0, 2])).reduce, lambda *a, **k: gp.group_reduce(np.int32([0, 2]), *a, **k)):
        for _ in range(2):
            with pytest.raises(ValueError, match="no identity to give for the empty group 1"):
                call(x, "last")
        check(call(x, "last", fill_value=-1), np.int32([1, -1, 2]))


def test_only_a_raw_index_and_the_first_doubt_wait(monkeypatch):
    groups, waits = gpuprims.Groups([0, 1, 0]), []
    gpuprims._runtime.families.FAMILIES.clear()
    backend = type(gpuprims._backends.backend_for(-1))
    opened = backend.open_mailbox
    monkeypatch.setattr(backend, "open_mailbox", lambda *arguments: waits.append(1) or opened(*arguments))
    for _ in range(3):
        groups.reduce([1, 2], "first", index=groups)
    assert len(waits) == 1
    groups.reduce([1, 2], index=[0, 1, 1])
    assert len(waits) == 2


def test_batches_and_uncovered_items_have_medians(gp):
    ids, x = np.int32([[0, 1, 0], [1, 1, -1]]), np.int32([[1, 5, 2], [8, 4, 0]])
    median, last = gp.group_reduce(ids, x, ["median", "argmax"], drop_negative=True)
    check(median, np.float64([[1.5, 5], [np.nan, 6]]))
    check(last, np.int64([[2, 1], [-1, 0]]))
    check(gp.segment_reduce(np.float32([[9], [3], [1], [2], [7]]), np.int32([1, 4]), "median"), np.float32([[2]]))


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("features", [(), (2,)], ids=str)
def test_scans_leave_items_in_place(gp, rng, features, reverse):
    ids, x = skewed(rng, gp.long // 2, 20) - 1, sample(rng, (gp.long // 2, *features), "int64")
    expected = np.zeros_like(x)
    for group in range(20):
        places = np.flatnonzero(ids == group)[:: -1 if reverse else 1]
        expected[places] = x[places].cumsum(0) - x[places] + 3
    groups = gp.Groups(ids, drop_negative=True)
    check(groups.scan(x, exclusive=True, reverse=reverse, initial=3, out=x), expected)


def test_a_number_stands_for_every_item(gp):
    groups = gp.Groups(np.int32([1, 0, 1]))
    check(groups.scan(1, exclusive=True), np.int64([0, 0, 1]))
    check(groups.reduce(2), np.int64([2, 4]))


def test_softmax_and_gather(gp, rng):
    ids, x = skewed(rng, gp.long // 3, 40), 30 * rng.standard_normal((gp.long // 3, 2), np.float32)
    shifted = precise(x) - by_loop(lambda rows: rows.max(0, initial=-np.inf), ids, x, 40)[ids]
    expected = shifted - np.log(by_loop(lambda rows: np.exp(rows).sum(0), ids, shifted, 40)[ids])
    groups = gp.Groups(ids, 40)
    np.testing.assert_allclose(groups.softmax(x), np.exp(expected), 2e-5, 1e-37)
    np.testing.assert_allclose(groups.softmax(x, log=True), expected, 1e-6, 1e-6)
    table = sample(rng, (40, 3), "bfloat16")
    same_bits(groups.gather(table), table[ids])


@pytest.mark.parametrize("name", ["bfloat16", "float32", "float64"])
def test_softmax_of_extremes(gp, rng, name):
    groups = gp.Groups(np.int32([0, 0, 0, 0, 1, 2, 2, -1]), drop_negative=True)
    x = np.array([-1e9] * 4 + [-np.inf, -np.inf, 5, 1], sample(rng, 1, name).dtype)
    check(groups.softmax(x), [0.25] * 4 + [np.nan, 0, 1, 0], x.dtype)
    check(groups.gather(x[4:7]), [-np.inf] * 5 + [5, 5, 0], x.dtype)


def test_a_median_beside_an_infinity(gp):
    x = np.float64([1, np.inf, -np.inf, 1, -1e308, 1e308, np.inf, np.inf])
    check(gp.Groups(np.arange(8) // 2).reduce(x, "median"), [np.inf, -np.inf, 0, np.inf])


def test_groups_from_offsets_do_the_same(gp):
    groups, x = gp.Groups.from_offsets(np.int64([0, 2, 2, 3]), size=3), np.float32([1, 1, 4])
    check(groups.scan(x), np.float32([1, 2, 4]))
    check(groups.softmax(x), np.float32([0.5, 0.5, 1]))
    check(groups.gather(x), np.float32([1, 1, 4]))
    check(groups.quantile(x, 0.5), np.float32([1, np.nan, 4]))
    check(groups.reduce(x, index=groups), np.float32([2, 0, 4]))


def test_nothing(gp):
    nothing = np.zeros((0, 2), np.float32)
    for groups in (gp.Groups(np.int32([])), gp.group_by(np.float32([])), gp.Groups.from_offsets(np.int32([0]))):
        assert groups.num_groups == 0
        for method in (groups.reduce, groups.scan, groups.softmax, groups.gather):
            check(method(nothing), nothing)
    check(gp.Groups(np.int32([]), 1).reduce(nothing), np.float32([[0, 0]]))
    check(gp.Groups(np.int32([]), 1).quantile(nothing, 1), np.float32([[np.nan, np.nan]]))
    check(gp.segment_reduce(nothing, np.int32([])), nothing)


def test_unchecked_garbage_stays_inside_the_arrays(gp, rng):
    x, garbage = np.ones((300, 2), np.float32), rng.integers(-(2**40), 2**40, 300) >> rng.integers(0, 40, 300)
    for groups in (gp.Groups(garbage, 299, check=False), gp.Groups.from_offsets(garbage, size=300, check=False)):
        assert groups.reduce(x, index=garbage, check=False).max() <= 300
        assert groups.softmax(x).shape == groups.scan(x).shape == x.shape
        assert groups.quantile(x, 0.5).shape == (299, 2)


def test_refusals():
    groups, x = gpuprims.Groups([0, 1, 0]), np.ones((3, 2))
    for error, message, call in [
        (IndexError, "ids has 2", lambda: gpuprims.Groups([2], 2)),
        (ValueError, "must be 1-D", lambda: gpuprims.Groups([[2]])),
        (ValueError, "start at 0 and end at size", lambda: gpuprims.Groups.from_offsets([1, 2])),
        (ValueError, r"offsets\[1\] is 2", lambda: gpuprims.Groups.from_offsets([0, 2], size=3)),
        (ValueError, r"offsets\[1\] is -1", lambda: gpuprims.Groups.from_offsets([0, -1])),
        (ValueError, "of one length", lambda: gpuprims.group_by(([1], [1, 2]))),
        (TypeError, "real floats", lambda: gpuprims.group_by([1j])),
        (IndexError, "index has 3 at flat position 1", lambda: groups.reduce(x, index=[0, 3, 0])),
        (IndexError, "index has -1", lambda: groups.reduce(x, index=gpuprims.Groups([0, -1, 0], drop_negative=True))),
        (IndexError, "index has 2 groups; values has 1", lambda: groups.reduce(x[:1], index=groups)),
        (IndexError, "0 rows", lambda: groups.reduce(x[:0], index=[0, 0, 0], check=False)),
        (ValueError, "index has shape", lambda: groups.reduce(x, index=[0])),
        (ValueError, "must begin with", lambda: groups.reduce(x[:2])),
        (ValueError, "prefix", lambda: groups.reduce(x, weights=[1, 2])),
        (ValueError, "prefix", lambda: groups.reduce(x, weights=2)),
        (ValueError, "op is 'mode'", lambda: groups.reduce(x, ["add", "mode"])),
        (TypeError, "one or more names", lambda: groups.reduce(x, [])),
        (ValueError, "takes none", lambda: groups.reduce(x, ["add", "var"], initial=1)),
        (ValueError, "whole number", lambda: groups.reduce(x, "count", fill_value=0.5)),
        (ValueError, "skipna may leave", lambda: groups.reduce(x, lambda a, b: a + b, skipna=True)),
        (TypeError, "real numbers", lambda: groups.reduce(1j * x, "median")),
        (TypeError, "ddof", lambda: groups.reduce(x, "var", ddof="1")),
        (TypeError, "softmax gives", lambda: groups.softmax(x, dtype=int)),
        (ValueError, "a row for each", lambda: groups.gather(x)),
        (ValueError, "from 0 to 1", lambda: groups.quantile(x, [0.5, np.nan])),
        (MemoryError, "group_by", lambda: gpuprims.Groups([2**60])),
        (MemoryError, "group_by", lambda: gpuprims.group_reduce([2**60], [1.0])),
    ]:
        with pytest.raises(error, match=message):
            call()
