"""Keys that only the host has: strings, categories, nullable bools, dates and durations."""

import datetime
import importlib
import pickle

import numpy as np
import pytest

import gpuprims as gp

WORDS = ["pear", None, "apple", "fig", "apple", None, "", "pear"]
DAYS = np.array(["2024-03-01", "NaT", "1960-01-05", "2024-03-01", "NaT", "1999-12-31"], "M8[D]")
TIMES = [DAYS, DAYS.astype(">M8[ns]"), DAYS - DAYS[0]]


@pytest.fixture
def pd():
    return pytest.importorskip("pandas")


@pytest.fixture
def pa():
    return pytest.importorskip("pyarrow")


def check_groups(keys, labels, ids):
    groups = gp.group_by(keys)
    assert (groups.keys.tolist(), groups.ids.tolist()) == (labels, ids)


def check_words(keys):
    check_groups(keys, ["", "apple", "fig", "pear", None], [3, 4, 1, 2, 1, 4, 0, 3])


def test_strings():
    check_words(WORDS)
    check_words(tuple(WORDS))
    check_words(np.array([np.nan if word is None else word for word in WORDS], object))
    for dtype in ("U", "S"):
        words = np.array([word or "" for word in WORDS], dtype)
        np.testing.assert_array_equal(gp.group_by(words).keys, np.unique(words), strict=True)
        assert gp.group_by(words[:0]).num_groups == 0
    check_groups([None, None], [None], [0, 0])


def test_many_labels_and_a_missing_one():
    words = [f"{number:03}" for number in range(256)]
    check_groups([None, *words[::-1]], [*words, None], [*range(256, -1, -1)])


def test_pandas(pd):
    for dtype in (object, "string", "category", None):
        check_words(pd.Series(WORDS, dtype=dtype))
        check_words(pd.Index(WORDS, dtype=dtype))
    check_groups(pd.array([True, None, False, True]), [False, True, None], [1, 2, 0, 1])
    assert gp.group_by(pd.array([True, False])).keys.dtype == bool
    sizes = pd.Categorical(["large", None, "small", "large"], ["small", "medium", "large"])
    check_groups(sizes, ["small", "large", None], [1, 2, 0, 1])
    check_groups(pd.Categorical([2**60 + 1, None, 5]), [5, 2**60 + 1, None], [1, 2, 0])
    bins = pd.cut([7, 1, 8], [0, 5, 10])
    check_groups(bins, list(bins.categories), [1, 0, 1])
    np.testing.assert_array_equal(gp.group_by(pd.Categorical(DAYS)).keys, np.unique(DAYS))


def test_several_keys_as_pandas_groups_them(pd, rng):
    size = 2000
    table = pd.DataFrame(
        {
            "word": rng.choice(np.array(WORDS, object), size),
            "size": pd.Categorical.from_codes(rng.integers(-1, 3, size), ["small", "medium", "large"]),
            "day": rng.choice(DAYS, size),
        }
    )
    amounts = pd.Series(rng.integers(100, size=size))
    keys = tuple(table[name] for name in table)
    expected, groups = amounts.groupby(list(keys), dropna=False, observed=True).sum(), gp.group_by(keys)
    assert groups.reduce(amounts).tolist() == expected.tolist()
    for level, key in enumerate(groups.keys):
        theirs = expected.index.get_level_values(level)
        assert pd.isna(key).tolist() == theirs.isna().tolist()
        assert (key[~pd.isna(key)] == theirs.dropna().to_numpy()).all()


def test_arrow(pa, pd):
    words = pa.array(WORDS)
    chunks = pa.chunked_array([words[:3].dictionary_encode(), words[3:].dictionary_encode()])
    for keys in (words, words.dictionary_encode(), words.dictionary_encode("encode"), chunks):
        check_words(keys)
        check_words(pd.Series(pd.arrays.ArrowExtensionArray(keys)))
    check_groups(pa.DictionaryArray.from_arrays([1, None, 0], ["z", "a"], ordered=True), ["z", "a", None], [1, 2, 0])
    check_groups(pa.array([True, None, False]), [False, True, None], [1, 2, 0])
    noon, dawn = datetime.time(12), datetime.time(5)
    check_groups(pa.array([noon, None, dawn]), [dawn, noon, None], [1, 2, 0])
    seconds = DAYS.astype("M8[s]")
    for keys in (pa.array(DAYS), pa.array(seconds), pa.array(seconds).cast(pa.timestamp("s", "Asia/Tokyo"))):
        for given in (keys, pa.chunked_array([keys]), pd.Series(pd.arrays.ArrowExtensionArray(keys))):
            np.testing.assert_array_equal(gp.group_by(given).keys, np.unique(DAYS))


@pytest.mark.parametrize("x", TIMES, ids=lambda x: str(x.dtype))
def test_times_are_ordered_as_in_numpy(x):
    def same(found, expected):
        np.testing.assert_array_equal(found, expected)
        assert found.dtype == expected.dtype.newbyteorder("=")

    same(gp.sort(x), np.sort(x))
    same(gp.sort(x, descending=True, return_indices=True)[0], np.sort(x)[::-1])
    same(gp.argsort(x), np.argsort(x, kind="stable"))
    same(gp.lexsort([np.arange(6)[::-1].copy(), x]), np.lexsort([np.arange(6)[::-1], x]))
    for found, expected in zip(gp.unique(x, return_counts=True), np.unique(x, return_counts=True), strict=True):
        same(found, expected)
    same(gp.isin(x, x[:2]), np.isin(x, x[:2]))
    for side in ("left", "right"):
        same(gp.searchsorted(np.sort(x), x, side), np.searchsorted(np.sort(x), x, side))


@pytest.mark.parametrize("name", ["min", "max"])
def test_extremes_of_times(name):
    ours, theirs = getattr(gp, name), getattr(np, name)
    for x in (DAYS, DAYS - DAYS[0]):
        np.testing.assert_array_equal(ours(x), theirs(x), strict=True)
        np.testing.assert_array_equal(ours(x.reshape(2, 3), 0), theirs(x.reshape(2, 3), 0), strict=True)
        assert ours(x, skipna=True) == theirs(x[~np.isnat(x)])
        assert np.isnat(ours(x[1:2], skipna=True))
        assert ours(x[:0], initial=x[5]) == x[5]
    with pytest.raises(ValueError, match="initial"):
        ours(DAYS[:0])
    with pytest.raises(TypeError, match="neither dtype"):
        ours(DAYS, dtype="int64")


def test_times_in_place_and_in_other_units():
    days = DAYS.copy()
    assert gp.sort(days, out=days) is days
    np.testing.assert_array_equal(days, np.sort(DAYS))
    assert gp.isin(days, [np.datetime64("1999-12-31T00:00")]).tolist() == [False, True, False, False, False, False]
    assert gp.searchsorted(days, np.datetime64("1999-12-31T00:01")) == 2
    assert not gp.isin(days, []).any()


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (TypeError, "cannot be put in order", lambda: gp.group_by(["a", 1])),
        (TypeError, "cannot be a key", lambda: gp.group_by([{}, {}])),
        (ValueError, "1-D", lambda: gp.group_by(np.array([["a"]]))),
        (TypeError, "masked", lambda: gp.group_by(np.ma.array(["a"], mask=[1]))),
        (TypeError, "values is not datetime64", lambda: gp.isin(DAYS, [1])),
        (TypeError, "both must be dates, or durations", lambda: gp.isin(DAYS, TIMES[2])),
        (OverflowError, "coarser", lambda: gp.isin(TIMES[1], np.array(["9999-01-01"], "M8[D]"))),
        (TypeError, "out must be", lambda: gp.sort(DAYS, out=np.zeros(6, "int64"))),
        (ValueError, "out has shape", lambda: gp.sort(DAYS, out=np.zeros((2, 6), DAYS.dtype))),
        (TypeError, "datetime64", lambda: gp.sum(DAYS)),
    ],
)
def test_bad_input(error, message, call):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize("call", [gp.sort, gp.unique, gp.group_by])
def test_lazy_dates_are_not_loaded(call):
    with pytest.raises(TypeError, match="compute it first"):
        call(pytest.importorskip("dask.array").from_array(DAYS))


def test_groups_of_strings_pickle_and_pass_through_jit():
    groups = pickle.loads(pickle.dumps(gp.group_by(["b", "a", "b"])))
    assert groups.keys.tolist() == ["a", "b"]
    jax = pytest.importorskip("jax")
    importlib.import_module("gpuprims.jax")
    sums = jax.jit(lambda groups, x: groups.reduce(x))
    assert sums(groups, np.float32([1, 2, 4])).tolist() == [2, 5]
    assert sums(gp.group_by(["x", "y", "y"]), np.float32([1, 2, 4])).tolist() == [1, 6]
