"""Rolling windows along an axis, and within groups."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from .._algorithms.groups.members import ids_of_offsets
from .._algorithms.groups.within import in_order
from .._algorithms.rolling import spans, windows, within_groups
from .._algorithms.rolling.problem import Rolling
from .._algorithms.rolling.within_groups import ByTime, Reach
from .._algorithms.segments.problem import Members
from .._algorithms.tiling import counter_type
from .._algorithms.validation import Finding, Verdict, accepted, refused
from .._model import dtypes, summaries, variances
from .._model.aliases import DType
from .._model.axes import Axes, arrange, memory_order
from .._model.folds import Fold, Statistics
from .._model.functions import Function
from .._model.operators import Operator, Resolved
from .._model.plan import Plan
from .._model.ratios import per_item
from .._model.views import View, Views, constants
from .._runtime.call import Call
from .._runtime.op import ALONG, INDICES, INPUT, LENGTH, NUMBERS, OUTPUT, Batching, declare_op
from .._runtime.validation import Validation
from .checks import riding_checks
from .held_groups import HELD, held_members
from .options import one_axis
from .rules import fold_for, initial_views, single_type, skips_nan
from .statistics import items_of

STATISTICS = ("mean", "var", "std", "count")
_DECREASING, _MISSING = 1, 2
_FAULTS = {_DECREASING: "is less than the one before; times must not decrease", _MISSING: "is NaN; it must be a time"}
_WINDOWS = {"window": LENGTH, "on": INDICES, "span": NUMBERS, "min_count": LENGTH, "fill_value": NUMBERS, "out": OUTPUT}


def reach_of(window: int, center: bool, backwards: bool = False) -> Reach:
    """As in pandas, an even window that is centred has one more item before its own than after it."""
    after = (window - 1) // 2 if center else 0
    return Reach(after, window - 1 - after) if backwards else Reach(window - 1 - after, after)


@declare_op(Batching.ALONG_AXIS, x=ALONG, **_WINDOWS)
def rolling(
    call: Call, *, op: Resolved, axis: int, center: bool, skipna: bool, ddof: float, dtype: DType, backwards: bool
) -> None:
    """It has `window`, or else `on` and `span`. Gradients go `backwards`: over the items whose windows hold each."""
    source = call.values("x")
    along = one_axis(axis, len(source[0].shape), "an integer")
    times = _times(call, source[0].shape[along])
    if times:
        call.validate(Validation(_pairs(times), (), _judge_times, _reject_times))
    if not (problem := _declare(call, "x", source, arrange(source, [along]), op, skipna, ddof, dtype)):
        return
    if times:
        checks = () if backwards else riding_checks(call)
        call.then(spans.roll, problem, times, *call.views("span"), bool(backwards), checks)
    else:
        call.then(windows.roll, problem, call.sizes["window"], reach_of(call.sizes["window"], center, backwards).after)


@declare_op(values=INPUT, **_WINDOWS, **HELD)
def rolling_in_groups(
    call: Call, *, op: Resolved, center: bool, skipna: bool, ddof: float, dtype: DType, backwards: bool
) -> None:
    members = held_members(call)
    source, times = items_of(call, members.order.shape, "the number of items").values, _times(call, members.order.size)
    if times and times.size:
        numbers = members.offsets.size - 1, int(members.order.counting and times.size > 1)
        call.validate(Validation(partial(_pairs_in_groups, times, members), numbers, _judge_in_groups, _reject_times))
    axes = Axes((), (0,), tuple(range(1, len(source[0].shape))))
    if not (problem := _declare(call, "values", source, axes, op, skipna, ddof, dtype)):
        return
    if times:
        call.then(within_groups.roll, problem, members, ByTime(times, call.views("span")[0], bool(backwards)))
    else:
        call.then(within_groups.roll, problem, members, reach_of(call.sizes["window"], center, backwards))


def _declare(
    call: Call, name: str, source: Views, axes: Axes, op: Resolved, skipna: bool, ddof: float, dtype: DType
) -> Rolling | None:
    """Declares the results, and returns the work unless there are none."""
    min_count = call.sizes["min_count"]
    if call.has("window") and min_count > call.sizes["window"]:
        raise ValueError(f"min_count is {min_count}; it must not be more than the window, {call.sizes['window']}")
    if skipna or op in STATISTICS:
        call.check_count(name, 1, tupled=False)
    fold, skips = _fold(call, name, op, ddof, dtype), skips_nan(call.types(name)[0], skipna)
    is_float32 = set(fold.types) == {"float32"}
    if op == "mean" and is_float32:
        fold = replace(fold, finish=Function.of(lambda state, count: (per_item(state[0], np.float32(count)),)))
    elif op in summaries.SPREADS and is_float32:
        fold = variances.variance_for_every_item(fold, root=op == "std")
    if op == "count":
        min_count = 0
    elif skips and (op in ("min", "max") or fold.identity is None) and not min_count:  # nothing has no such result
        min_count = 1
    fill = _fill(call, fold, is_needed=min_count > (0 if skips else 1))
    target = call.targets(fold.results, source[0].shape, fold.gives_tuple, memory_order(source))
    if not target[0].size:
        return None

    # Only a named operator on real numbers has an identity that leaves every state as it is.
    lacks_identity = isinstance(op, Operator) or (op in summaries.SPREADS and not is_float32)
    is_counted = skips or lacks_identity or dtypes.kind(fold.types[0]) == "c"
    counter = counter_type(source[0].shape[axes.along[0]]) if is_counted else ""
    statistics = Statistics((fold,), skips_nan=skips, counter=counter)
    neutral = constants(statistics.state, (0,) * is_counted + (fold.identity or (0,) * len(fold.types)))
    return Rolling(statistics, axes, source, target, neutral, fill, min_count)


def _fold(call: Call, argument: str, op: Resolved, ddof: float, dtype: DType) -> Fold:
    name = call.types(argument)[0]
    if op == "count":
        return summaries.count_fold(name, single_type(call, "int64", dtype))
    if op in summaries.SPREADS:
        result = single_type(call, dtypes.real_part(dtypes.inexact(name)), dtype)
        return variances.variance_fold(name, result, float(ddof), root=op == "std")
    if op != "mean":
        return fold_for(call, argument, op, dtype)
    return summaries.mean_fold(name, single_type(call, dtypes.inexact(name), dtype), counting=False)


def _fill(call: Call, fold: Fold, is_needed: bool) -> Views:
    if call.has("fill_value"):
        call.check_count("fill_value", len(fold.results), fold.gives_tuple)
        return initial_views(call, fold.results, (), "fill_value")
    exact = [name for name in fold.results if dtypes.kind(name) not in "fc"]
    if exact and is_needed:
        raise ValueError(f"a window may have too few items, and {exact[0]} has no NaN to give for it; pass fill_value")
    types = tuple(map(dtypes.working, fold.results))
    return constants(types, tuple(0 if name in exact else math.nan for name in fold.results))


def _times(call: Call, length: int) -> View | None:
    times = call.array("on", "biuf", ndim=1) if call.has("on") else None
    if times and times.size != length:
        raise ValueError(f"on has {times.size} times; it must have one for each place along the axis, {length}")
    return times


def _pairs(view: View) -> Views:
    """Each entry but the last, and the one after it."""
    return (view.sliced(0, 0, view.size - 1), view.sliced(0, 1, view.size - 1)) if view.size > 1 else (view, view)


def _pairs_in_groups(times: View, members: Members, plan: Plan) -> Views:
    ids = ids_of_offsets(plan, members.offsets, times.size)
    return *_pairs(*in_order(plan, (times,), members)), *_pairs(ids), *_pairs(members.order)


def _judge_in_groups(item: tuple) -> Verdict:
    """An order that only counts cannot be sliced, so its later places are short by `step`."""
    _, earlier, later, earlier_group, later_group, earlier_place, later_place, groups, step = item
    if 0 <= earlier_group < groups and earlier != earlier:
        return refused(_MISSING, earlier_place + 0, 0)
    if 0 <= later_group < groups and later != later:
        return refused(_MISSING, later_place + step, 0)
    if 0 <= later_group < groups and earlier_group == later_group and later < earlier:
        return refused(_DECREASING, later_place + step, 0)
    return accepted(0)


def _judge_times(item: tuple) -> Verdict:
    place, earlier, later = item
    if earlier != earlier:
        return refused(_MISSING, place, 0)
    if later != later:
        return refused(_MISSING, place + 1, 0)
    if later < earlier:
        return refused(_DECREASING, place + 1, 0)
    return accepted(0)


def _reject_times(found: Finding, *_: int) -> None:
    if found.fault:
        raise ValueError(f"on[{found.position}] {_FAULTS[found.fault]}")
