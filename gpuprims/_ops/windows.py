"""Rolling windows along an axis."""

import math
from dataclasses import replace

import numpy as np

from .._algorithms.rolling import spans, windows
from .._algorithms.rolling.problem import Rolling
from .._algorithms.tiling import counter_type
from .._algorithms.validation import Finding, Verdict, accepted, refused
from .._model import dtypes, summaries
from .._model.aliases import DType
from .._model.axes import arrange, memory_order
from .._model.folds import Fold, Statistics
from .._model.functions import Function
from .._model.operators import Operator, Resolved
from .._model.views import View, Views, constants
from .._runtime.call import Call
from .._runtime.op import ALONG, INDICES, LENGTH, NUMBERS, OUTPUT, Batching, declare_op
from .._runtime.validation import Validation
from .options import one_axis
from .rules import fold_for, initial_views, single_type, skips_nan

STATISTICS = ("mean", "var", "std", "count")
_DECREASING, _MISSING = 1, 2
_FAULTS = {_DECREASING: "is less than the one before; times must not decrease", _MISSING: "is NaN; it must be a time"}


def reach_of(window: int, center: bool) -> tuple[int, int]:
    """How many items a window holds before its own, and after it. As in pandas, an even one has more before."""
    after = (window - 1) // 2 if center else 0
    return window - 1 - after, after


@declare_op(
    Batching.ALONG_AXIS, x=ALONG, window=LENGTH, on=INDICES, span=NUMBERS, min_count=LENGTH, fill_value=NUMBERS,
    out=OUTPUT,
)  # fmt: skip
def rolling(
    call: Call, *, op: Resolved, axis: int, center: bool, skipna: bool, ddof: float, dtype: DType, backwards: bool
) -> None:
    """It has `window`, or else `on` and `span`. Gradients go `backwards`: over the items whose windows hold each."""
    source = call.values("x")
    along = one_axis(axis, len(source[0].shape), "an integer")
    length, min_count = source[0].shape[along], call.sizes["min_count"]
    if call.has("window") and min_count > call.sizes["window"]:
        raise ValueError(f"min_count is {min_count}; it must not be more than the window, {call.sizes['window']}")
    times = _checked_times(call, length) if call.has("on") else None

    if skipna or op in STATISTICS:
        call.check_count("x", 1, tupled=False)
    fold, skips = _fold(call, op, ddof, dtype), skips_nan(call.types("x")[0], skipna)
    if op == "count":
        min_count = 0
    elif skips and (op in ("min", "max") or fold.identity is None) and not min_count:  # nothing has no such result
        min_count = 1
    fill = _fill(call, fold, is_needed=min_count > (0 if skips else 1))
    target = call.targets(fold.results, source[0].shape, fold.gives_tuple, memory_order(source))
    if not target[0].size:
        return

    # Only a named operator on real numbers has an identity that leaves every state as it is.
    is_counted = skips or isinstance(op, Operator) or op in summaries.SPREADS or dtypes.kind(fold.types[0]) == "c"
    statistics = Statistics((fold,), skips_nan=skips, counter=counter_type(length) if is_counted else "")
    neutral = constants(statistics.state, (0,) * is_counted + (fold.identity or (0,) * len(fold.types)))
    problem = Rolling(statistics, arrange(source, [along]), source, target, neutral, fill, min_count)
    if times:
        call.then(spans.roll, problem, times, *call.views("span"), bool(backwards))
    else:
        before, after = reach_of(call.sizes["window"], center)
        call.then(windows.roll, problem, call.sizes["window"], before if backwards else after)


def _fold(call: Call, op: Resolved, ddof: float, dtype: DType) -> Fold:
    name = call.types("x")[0]
    if op == "count":
        return summaries.count_fold(name, single_type(call, "int64", dtype))
    if op in summaries.SPREADS:
        result = single_type(call, dtypes.real_part(dtypes.inexact(name)), dtype)
        return summaries.variance_fold(name, result, float(ddof), root=op == "std")
    if op != "mean":
        return fold_for(call, "x", op, dtype)
    fold = summaries.mean_fold(name, single_type(call, dtypes.inexact(name), dtype), counting=False)
    if fold.types != ("float32",):
        return fold
    # There is a division for each item, and a GPU's is slow in float64.
    return replace(fold, finish=Function.of(lambda state, count: (state[0] / np.float32(count),)))


def _fill(call: Call, fold: Fold, is_needed: bool) -> Views:
    if call.has("fill_value"):
        call.check_count("fill_value", len(fold.results), fold.gives_tuple)
        return initial_views(call, fold.results, (), "fill_value")
    exact = [name for name in fold.results if dtypes.kind(name) not in "fc"]
    if exact and is_needed:
        raise ValueError(f"a window may have too few items, and {exact[0]} has no NaN to give for it; pass fill_value")
    types = tuple(map(dtypes.working, fold.results))
    return constants(types, tuple(0 if name in exact else math.nan for name in fold.results))


def _checked_times(call: Call, length: int) -> View:
    times = call.array("on", "biuf", ndim=1)
    if times.size != length:
        raise ValueError(f"on has {times.size} times; it must have one for each place along the axis, {length}")
    pairs = (times.sliced(0, 0, length - 1), times.sliced(0, 1, length - 1)) if length > 1 else (times, times)
    call.validate(Validation(pairs, (), _judge_times, _reject_times))
    return times


def _judge_times(item: tuple) -> Verdict:
    place, earlier, later = item
    if earlier != earlier:
        return refused(_MISSING, place, 0)
    if later != later:
        return refused(_MISSING, place + 1, 0)
    if later < earlier:
        return refused(_DECREASING, place + 1, 0)
    return accepted(0)


def _reject_times(found: Finding) -> None:
    if found.fault:
        raise ValueError(f"on[{found.position}] {_FAULTS[found.fault]}")
