"""Which sort suits which rows. The result is the same by any."""

from typing import NamedTuple

from ... import _tuning as tuning
from ..._model.axes import Axes
from ..._model.dtypes import size_of
from ..._model.folds import Fold
from ..._model.operators import fold_of, function_of
from ..._model.plan import Plan
from ..._model.problem import Problem
from ..._model.views import View, Views
from ..by_key.choose import reduce_runs
from ..by_key.problem import RunTargets
from ..copy.items import copy
from ..search.sorted import search
from . import bitonic, cpu, merge, radix, segments
from .problem import Sorting
from .search import lower_bounds


def sort(plan: Plan, sorting: Sorting) -> None:
    if not sorting.source[0].size:
        return
    if not plan.gpu:
        cpu.sort(plan, sorting)
    elif sorting.length <= bitonic.longest_row():
        bitonic.sort(plan, sorting)
    else:
        (merge if merge.suits(sorting) else radix).sort(plan, sorting)


def sort_keys(plan: Plan, keys: View, target: View, axis: int | None, descending: bool) -> None:
    """`target` may have another type."""
    (uncast,) = (target,) if target.type == keys.type else plan.temporary((keys.type,), target.shape)
    sort(plan, Sorting.of((keys,), (uncast,), axis, descending))
    if uncast is not target:
        copy(plan, (uncast,), (target,))


def sort_positions(
    plan: Plan, keys: View, target: View, axis: int | None, descending: bool, ordered: View | None = None
) -> None:
    """`ordered` takes the sorted keys, if they are wanted."""
    # Over several passes of many items, it pays to carry narrow positions, and to widen them at the end.
    length = keys.size if axis is None else keys.shape[axis]
    is_large = keys.size >= tuning.sort.FEWEST_FOR_NARROW_POSITIONS and bitonic.longest_row() < length < 2**31
    narrows = plan.gpu and is_large and size_of([keys.type]) >= 4
    (places,) = plan.temporary(("int32",), target.shape) if narrows else (target,)
    (uncast,) = (ordered,) if ordered and ordered.type == keys.type else plan.temporary((keys.type,), target.shape)
    sort(plan, Sorting.of((keys, View.positions(places.type, keys.shape)), (uncast, places), axis, descending))
    if narrows:
        copy(plan, (places,), (target,))
    if ordered and uncast is not ordered:
        copy(plan, (uncast,), (ordered,))


def sort_pairs(plan: Plan, source: Views, target: Views, axis: int | None, descending: bool) -> None:
    """The first arrays are the keys. Many values go a few at a time, since a stable sort repeats itself exactly."""
    fits = size_of(view.type for view in source[1:]) <= tuning.sort.WIDEST_VALUES
    step = len(source) if fits else 2
    for first in range(1, len(source), step):
        some = slice(first, first + step)
        sort(plan, Sorting.of((source[0], *source[some]), (target[0], *target[some]), axis, descending))


def sort_segments(plan: Plan, source: Views, offsets: View, target: Views, descending: bool) -> None:
    """Of 1-D arrays. Where segments are long, all the items are sorted by key, and then stably by segment."""
    (length,), positions = source[0].shape, View.positions("int64", source[0].shape)
    if not (plan.gpu and offsets.size < 1 << 16 and offsets.size * tuning.segment_sort.SHORTEST_FOR_RADIX <= length):
        return segments.sort_segments(plan, Sorting.of(source, target, 0, descending), offsets, positions)
    narrow = "uint8" if offsets.size < 1 << 8 else "uint16"
    owners, moved_owners, *by_key = plan.temporary((narrow, narrow, *(view.type for view in target)), (length,))
    search(plan, offsets, positions, owners, right=True)
    sort(plan, Sorting.of((*source, owners), (*by_key, moved_owners), 0, descending))
    sort(plan, Sorting.of((moved_owners, *by_key), (owners, *target), 0, False))


class Extras(NamedTuple):
    """What `unique` may give beside the distinct values."""

    firsts: View | None
    inverse: View | None
    counts: View | None


def unique(plan: Plan, x: View, found: RunTargets, extras: Extras) -> None:
    """Sorts, and then measures the runs of equal values. The least position in a run is its value's first."""
    ordered, *places = plan.temporary((x.type, "int64")[: 1 + bool(extras.firsts)], (x.size,))
    sorting = Sorting.of((x, *(View.positions("int64", x.shape) for _ in places)), (ordered, *places), None, False)
    sort(plan, sorting)
    source: Views = (View.number(1, ordered.shape),)
    fold, target = (
        fold_of("add", ("int64",)),
        (extras.counts,) if extras.counts else plan.temporary(("int64",), (x.size,)),
    )
    if extras.firsts:
        fold = Fold(("int64", "int64"), (function_of("add", "int64"), function_of("min", "int64")))
        source, target = (*source, *places), (*target, extras.firsts)
    reduce_runs(plan, Problem(fold, Axes((), (0,)), source, target, (), keys=(ordered,)), found)
    if extras.inverse:
        lower_bounds(plan, found.keys.as_bits(), x.as_bits(), extras.inverse, x.type, sorting.order, found.total[0])
