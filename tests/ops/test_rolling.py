"""`rolling`, against loops in float64 and pandas."""

import itertools

import numpy as np
import pytest
from oracles import awkward, check, intervals, layouts, merge_intervals, precise, same_bits, sample

import gpuprims

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, about windows of only NaN


def bounds(length, window, center=False):
    """Each window's first item, and the one after its last."""
    stops = np.arange(length) + 1 + (window - 1) // 2 * center
    return np.maximum(stops - window, 0), np.minimum(stops, length)


def looped(function, x, window, center=False):
    """Along the last axis."""
    spans = zip(*bounds(x.shape[-1], window, center), strict=True)
    return np.stack([function(precise(x[..., first:stop]), axis=-1) for first, stop in spans], -1)


def windows(gp):
    """Shorter than a chunk, folded on the spot, within a block, by levels, and longer than the data."""
    return (3, 8, 21, 70, 2000) if gp.name == "emulator" else (3, 8, 21, 32, 33, 65, 300, 1039, 1040, 20_011, 10**7)


@pytest.mark.parametrize("axis", [1, 0])
def test_each_window_joins_just_its_items_in_order(gp, axis):
    length = 150 if gp.name == "emulator" else 50_003
    shape = (2, length) if axis else (length, 3 if gp.name == "emulator" else 259)
    for number, window in enumerate(windows(gp)):
        for center in (number % 2,) if gp.name == "emulator" or not axis else (False, True):
            found = gp.rolling(intervals(shape, [axis]), window, merge_intervals, axis=axis, center=center)
            for actual, expected in zip(found, bounds(length, window, center), strict=True):
                assert (np.moveaxis(actual, axis, -1) == expected + 1).all()


@pytest.mark.parametrize("op", ["mean", "max"])
def test_nothing_leaves_a_trace_once_it_has_passed(gp, rng, op):
    x = sample(rng, (1, 140 if gp.name == "emulator" else 4100), "float32")
    x[0, [3, 50, 51]] = np.nan, 1e20, np.inf
    for window in (19, 70):
        check(gp.rolling(x, window, op), looped(getattr(np, op), x, window), np.float32)


def test_a_deviation_far_from_zero(gp, rng):
    x = 1e9 + rng.standard_normal((1, 100 if gp.name == "emulator" else 2500))
    x[rng.random(x.shape) < 0.2] = np.nan
    expected = looped(lambda some, axis: np.nanstd(some - 1e9, axis, ddof=1), x, 40, center=True)
    check(gp.rolling(x, 40, "std", center=True, skipna=True, ddof=1), expected)


def test_a_rows_bits_do_not_depend_on_its_batch(gp, rng):
    x = sample(rng, (3, 101 if gp.name == "emulator" else 4101), "float32")
    same_bits(gp.rolling(x, 35)[2:], gp.rolling(x[2:], 35))


@pytest.mark.parametrize("op", ["sum", "mean", "min", "var", "count"])
def test_as_pandas(rng, op):
    series = pytest.importorskip("pandas").Series(np.where(rng.random(200) < 0.4, np.nan, rng.random(200)))
    series[50:80] = np.nan
    for window, center, min_count in [(8, False, 8), (12, True, 3), (13, True, 0)]:
        expected = getattr(series.rolling(window, 0 if op == "count" else min_count, center), op)()
        actual = gpuprims.rolling(series.values, window, op, center=center, min_count=min_count, skipna=True, ddof=1)
        np.testing.assert_allclose(actual, expected, rtol=1e-9)


def test_types_layouts_and_fill_value(rng):
    x = rng.integers(-100, 100, (3, 9, 2), np.int8)
    expected = np.moveaxis(looped(np.sum, np.moveaxis(x, 1, -1), 2), -1, 1)
    expected[:, 0] = -1
    for _, laid_out in layouts(x):
        check(gpuprims.rolling(laid_out, 2, "sum", axis=1, min_count=2, fill_value=-1), expected)
    x = awkward(rng, 50, "float32")
    check(gpuprims.rolling(x, 1, "max"), x)
    expected = looped(np.max, x, 9)
    check(gpuprims.rolling(x, 9, "max", out=x), expected, np.float32)
    assert gpuprims.rolling(np.ones((2, 0)), 3).shape == (2, 0)


def test_windows_by_time(gp, rng):
    length = 150 if gp.name == "emulator" else 50_003
    times = np.cumsum(rng.integers(0, 3, length) * np.where(rng.random(length) < 0.01, 50, 1))
    for span in (1, 9, length // 3, 10 * length):
        starts, stops = gp.rolling(intervals(length), span, merge_intervals, on=times)
        check(starts, np.searchsorted(times, times - span, "right") + 1, np.int32)
        check(stops, np.arange(length) + 2, np.int32)


def test_the_first_bad_time_is_found_wherever_it_lies(gp):
    """In a long row the check is woven into the search for starts."""
    for length in (1, 50, gp.module("_tuning").validation.FEWEST_WOVEN + 65 if gp.name != "cpu" else 700):
        ones, rising = np.ones(length, np.float32), np.arange(length, dtype=np.float64)
        for place, bad in {(0, np.nan), (length - 1, np.nan), (length - 1, -1), (min(length - 1, 64), -1)} - {(0, -1)}:
            with pytest.raises(ValueError, match=rf"on\[{place}\] is {'less' if bad < 0 else ''}"):
                gp.rolling(ones, 3, "sum", on=np.where(rising == place, bad, rising))
        check(gp.rolling(ones, 3, "sum", on=rising), np.minimum(rising + 1, 3), np.float32)


def test_dates_as_in_pandas(rng):
    pandas = pytest.importorskip("pandas")
    dates = pandas.to_datetime(np.cumsum(rng.integers(0, 40, 300)), unit="s", utc=True)
    frame = pandas.DataFrame(np.where(rng.random((300, 2)) < 0.3, np.nan, rng.random((300, 2))), dates)
    for span in (pandas.Timedelta("5min"), pandas.Timedelta("1min")):
        actual = gpuprims.rolling(frame.values, span, axis=0, on=dates, min_count=2, skipna=True)
        check(actual, frame.rolling(span, min_periods=2).mean().values)


def test_times_at_the_limits_of_their_types():
    ones = np.ones(3)
    assert gpuprims.rolling(ones, 1.5, "sum", on=np.array([-(2**63), 2**63 - 2, 2**63 - 1])).tolist() == [1, 1, 2]
    assert gpuprims.rolling(ones, 1.0, "sum", on=np.array([0, 1e300, 1e300])).tolist() == [1, 1, 2]


def test_a_span_between_whole_times():
    ones, times = np.ones(4), np.array([0, 2, 4, 5])
    for span, sums in {0.5: [1, 1, 1, 1], 2.0: [1, 1, 1, 2], 2.5: [1, 2, 2, 2], 1e30: [1, 2, 3, 4]}.items():
        assert gpuprims.rolling(ones, span, "sum", on=times).tolist() == sums


def test_within_groups(gp, rng):
    pandas, size = pytest.importorskip("pandas"), 90 if gp.name == "emulator" else 5000
    ids, x = rng.integers(-1, 4, size), rng.random(size)
    ticks = pandas.Series(rng.integers(0, 3, size)).groupby(ids).cumsum().values  # they rise only within a group
    groups, frame = gp.Groups(ids, drop_negative=True), pandas.Series(x).groupby(ids)
    expected = frame.rolling(20, 1, center=True).mean().droplevel(0).sort_index()
    check(groups.rolling(x, 20, center=True), np.where(ids < 0, 0, expected))
    spanned = [(ids[: i + 1] == ids[i]) & (ticks[: i + 1] > ticks[i] - 15) for i in range(size)]
    check(groups.rolling(x, 15, on=ticks), np.where(ids < 0, 0, [x[: one.size][one].mean() for one in spanned]))


def test_times_must_not_decrease_within_a_group():
    with pytest.raises(ValueError, match=r"on\[3\] is less"):
        gpuprims.Groups([0, 1, 1, 0]).rolling(np.ones(4), 2, on=[5, 1, 2, 4])
    packed = gpuprims.Groups.from_offsets([0, 2, 4])
    assert packed.rolling(np.ones((4, 1)), 2, "sum", on=[5, 6, 1, 3]).tolist() == [[1], [2], [1], [1]]
    with pytest.raises(ValueError, match=r"on\[3\] is less"):
        packed.rolling(np.ones(4), 2, on=[5, 6, 1, 0])


@pytest.mark.parametrize(
    ("window", "keywords", "error", "message"),
    [
        (0, {}, ValueError, "must be positive"),
        (-1.0, {"on": [1, 2, 3]}, ValueError, "must be positive"),
        (2.0, {}, TypeError, "must be an integer"),
        (2, {"on": [1, 3, 2]}, ValueError, r"on\[2\] is less"),
        (2, {"on": [1, np.nan, 2]}, ValueError, r"on\[1\] is NaN"),
        (2, {"on": [1, 2]}, ValueError, "one for each"),
        (2, {"on": [1, 2, 3], "center": True}, ValueError, "both given"),
        (2, {"on": np.arange(3).astype("M8[D]")}, TypeError, "timedelta"),
        (np.timedelta64(1, "D"), {"on": np.array(["NaT", "2020", "2021"], "M8[D]")}, ValueError, "NaT"),
        (2, {"min_count": 3}, ValueError, "more than the window"),
        (2, {"min_count": 2, "op": "sum"}, ValueError, "pass fill_value"),
        (2, {"op": "median"}, ValueError, "must be one of"),
    ],
)
def test_what_is_refused(window, keywords, error, message):
    with pytest.raises(error, match=message):
        gpuprims.rolling(np.arange(3), window, **keywords)


@pytest.mark.parametrize("op", ["sum", "mean"])
def test_gradients(torch, rng, op):
    x = torch.tensor(rng.random(12), requires_grad=True)
    gaps, times = torch.tensor(rng.random(12) < 0.3), torch.tensor(np.cumsum(rng.integers(0, 3, 12)))
    groups = gpuprims.Groups(torch.tensor(rng.integers(-1, 2, 12)), drop_negative=True)
    for roll, keywords in itertools.product((gpuprims.rolling, groups.rolling), ({"center": True}, {"on": times})):

        def rolled(x, roll=roll, keywords=keywords):
            with_gaps = torch.where(gaps, np.nan, 0) + x
            return roll(with_gaps, 4, op, min_count=2, skipna=True, fill_value=0, **keywords)

        assert torch.autograd.gradcheck(rolled, x)
        assert torch.autograd.gradgradcheck(rolled, x)
