"""The benchmarks of `skipna`, quantiles and rolling windows."""

import functools
import importlib.util
from typing import Any

import numpy as np
from cases import HOST, cupy
from irregular_cases import offsets_for
from trials import Trial, case, matches, power, spell, uniform, with_torch

import gpuprims as gp

SECTION = "Missing values, quantiles and windows"
LONG, SQUARE, CUBE = (1 << 26,), (4096, 4096), (3650, 180, 360)


def with_gaps(shape: tuple[int, ...], share: float = 0.1) -> Any:
    return cupy.where(uniform(shape, seed=1) < share, cupy.float32("nan"), uniform(shape))


def skipping(name: str) -> Trial:
    x, peer = with_gaps(LONG), getattr(cupy, f"nan{name}")
    check = matches(lambda: peer(x.astype("float64")))
    return Trial(lambda: getattr(gp, name)(x, skipna=True), check, x.nbytes, {"CuPy": lambda: peer(x)})


def median(shape: tuple[int, ...], axis: int, data: str = "random") -> Trial:
    x = with_gaps(shape, 0.99) if data == "mostly NaN" else uniform(shape)
    x = {"all equal": cupy.ones_like, "sorted": cupy.sort, "two values": cupy.rint}.get(data, cupy.asarray)(x)
    peers = {"CuPy": lambda: cupy.median(x, axis)} if data != "mostly NaN" else {}
    peers |= with_torch(lambda _, tensor: tensor.nanmedian(axis), x)
    check = matches(lambda: cupy.asarray(np.nanmedian(x.get().astype("float64"), axis)))
    return Trial(lambda: gp.median(x, axis, skipna=True), check, x.nbytes, peers)


def quantiles(shape: tuple[int, ...], q: Any) -> Trial:
    x = with_gaps(shape)
    some = (..., *[slice(4)] * (len(shape) - 1))
    check = matches(lambda: cupy.asarray(np.nanquantile(x[some].get().astype("float64"), q, 0)))
    return Trial(lambda: gp.quantile(x, q, 0, skipna=True), lambda found: check(found[some]), x.nbytes)


def segment_medians(kind: Any) -> Trial:
    """Beside sorting the segments, which the check does too."""
    x, offsets = uniform(LONG), offsets_for(kind, LONG[0])
    starts, lengths = offsets[:-1], cupy.diff(offsets)
    sort = functools.partial(gp.segment_sort, x, offsets, check=False)
    middles = [cupy.minimum(starts + place, x.size - 1) for place in ((lengths - 1) // 2, lengths // 2)]
    check = matches(lambda: cupy.where(lengths > 0, sum(sort()[middle].astype("float64") for middle in middles) / 2, 0))
    medians = functools.partial(gp.segment_reduce, x, offsets, "median", fill_value=0, check=False)
    return Trial(medians, check, x.nbytes + 2 * offsets.nbytes, {"gpuprims, sorting": sort})


def short_topk(length: int, k: int) -> Trial:
    x = uniform((LONG[0] // length, length))
    check = matches(lambda: gp.sort(x, descending=True)[:, :k])
    moved, peers = x.nbytes + 12 * k * len(x), {"gpuprims, sorting": lambda: gp.sort(x)}
    return Trial(lambda: gp.topk(x, k), lambda best: check(best[0]), moved, peers)


def rolling(op: str, shape: tuple[int, ...], window: int, ticks: str = "") -> Trial:
    """Down the first axis, and by time if `ticks` are "even" or "uneven". The last window is checked."""
    x, times, last = uniform(shape), None, window
    if ticks:
        times = (
            cupy.arange(shape[0]) if ticks == "even" else cupy.cumsum((3 * uniform(shape[0], seed=1)).astype("int64"))
        )
        last = int((times > times[-1] - window).sum())
    check = matches(lambda: getattr(cupy, op)(x[-last:].astype("float64"), 0), 1e-5)
    return Trial(lambda: gp.rolling(x, window, op, axis=0, on=times), lambda found: check(found[-1]), 2 * x.nbytes)


def median_on_host(shape: tuple[int, ...]) -> Trial:
    x = np.random.default_rng(0).random(shape, "float32")
    peers = {"NumPy": lambda: np.median(x, -1)}
    return Trial(lambda: gp.median(x, -1), lambda found: np.testing.assert_equal(found, np.median(x, -1)), peers=peers)


def rolling_on_host(window: int) -> Trial:
    x, peers = np.random.default_rng(0).random(1 << 24, "float32"), {}
    if importlib.util.find_spec("bottleneck"):
        peers["bottleneck"] = lambda: importlib.import_module("bottleneck").move_mean(x, window, 1)
    check = matches(lambda: x[-window:].mean(dtype="float64"))
    return Trial(lambda: gp.rolling(x, window), lambda found: check(found[-1]), peers=peers)


for _name in ("sum", "mean", "var"):
    case(SECTION, f"{_name} of 2^26 with skipna", skipping, _name)
for _data in ("random", "all equal", "sorted", "two values", "mostly NaN"):
    case(SECTION, f"median of 2^26, {_data}", median, LONG, 0, _data)
for _axis in (1, 0):
    case(SECTION, f"median of {spell(SQUARE)}, axis {_axis}", median, SQUARE, _axis)
for _shape, _axis in (((1 << 18, 250), 1), ((30, 1 << 21), 0)):
    case(SECTION, f"median of {spell(_shape)}, axis {_axis}", median, _shape, _axis)
for _kind in (4, 100, 1024, 1 << 14, 1 << 20, "a power law"):
    _lengths = _kind if isinstance(_kind, str) else f"lengths of {power(_kind)}"
    case(SECTION, f"medians of 2^26 in segments, {_lengths}", segment_medians, _kind)
case(SECTION, "five quantiles of 2^26 with skipna", quantiles, LONG, [0.05, 0.25, 0.5, 0.75, 0.95])
case(SECTION, f"quantile of {spell(CUBE)} with skipna, axis 0", quantiles, CUBE, 0.9)
for _length, _k in ((4, 1), (8, 2), (64, 6)):
    case(SECTION, f"top {_k} of rows of {_length}", short_topk, _length, _k)
for _shape in (LONG, (8192, 8192)):
    for _op, _window in (("mean", 16), ("mean", 1024), ("max", 16), ("max", 1024), ("std", 100)):
        case(SECTION, f"rolling {_op} of {_window} down {spell(_shape)}", rolling, _op, _shape, _window)
case(SECTION, f"rolling mean of 30 down {spell(CUBE)}", rolling, "mean", CUBE, 30)
case(SECTION, "rolling mean of 1,000,000 down (2^26)", rolling, "mean", LONG, 10**6)
case(SECTION, "rolling mean of 1000 down (2^26), by time", rolling, "mean", LONG, 1000, "even")
case(SECTION, "rolling mean of 1000 down (2^26), by uneven times", rolling, "mean", LONG, 1000, "uneven")
for _shape in ((1 << 24,), SQUARE):
    case(HOST, f"median of {spell(_shape)}", median_on_host, _shape)
for _window in (16, 1024):
    case(HOST, f"rolling mean of {_window} in {power(1 << 24)}", rolling_on_host, _window)
