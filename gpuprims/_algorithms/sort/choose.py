"""Which sort suits which rows. The result is the same by any."""

from ... import _tuning as tuning
from ..._model.dtypes import size_of
from ..._model.plan import Plan
from ..._model.views import View, Views
from ..copy.items import copy
from ..validation import validate
from . import bitonic, cpu, few_tiles, radix
from .problem import Sorting


def sort(plan: Plan, sorting: Sorting) -> None:
    is_short = sorting.length <= bitonic.longest_row() if plan.gpu else False
    if plan.gpu and sorting.source[0].size and not (is_short or few_tiles.suits(sorting)):
        return radix.sort(plan, sorting)
    validate(plan, *sorting.checks)
    if sorting.source[0].size:
        (cpu if not plan.gpu else bitonic if is_short else few_tiles).sort(plan, sorting)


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
