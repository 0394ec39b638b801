"""Groups become segments: sort the items by id, stably, and find where each id starts."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import at_row, divide, load_index, move
from ..._model.dtypes import size_of
from ..._model.operands import Divisor, Operand, divisor, operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..._model.views import View, Views, stored_types
from ..features import by_rows
from ..segments.problem import Ids, Items, Members, Reduction
from ..sort.lower_bounds import lower_bounds
from ..sort.problem import IDS, Order
from ..tasks import Task, run_tasks
from ..validation import Checks
from . import counting_sort, empty
from .members import find_offsets, members_of, narrowest_type, sort_by_id, sortable_ids


class Sorted(NamedTuple):
    ids: View
    items: Items
    order: View


class Destinations(NamedTuple):
    """Where the results of the groups that have items belong."""

    ids: Operand
    offsets: Operand
    features: Divisor


def run(plan: Plan, reduction: Reduction) -> Reduction:
    ids = reduction.ids
    if not _values_travel(reduction) or (plan.gpu and not sorts_by_radix(plan, ids)):
        return reduction.sorted_into(members_of(plan, ids, reduction.checks))
    offsets, values = sort_into_segments(plan, ids, reduction.items.values, reduction.checks)
    return replace(reduction, items=Items.plain(values, ())).sorted_into(Members.in_order(offsets, ids.view.size))


def sorts_by_radix(plan: Plan, ids: Ids) -> bool:
    return bool(plan.gpu) and not counting_sort.suits(ids.view.size, ids.all_groups)


def sort_into_segments(plan: Plan, ids: Ids, values: Views, checks: Checks = ()) -> tuple[View, Views]:
    """The groups' offsets, and the values in their order."""
    sorted_ids, moved = sort_values(plan, sortable_ids(plan, ids), ids.all_groups, values, checks)
    (offsets,) = plan.temporary((narrowest_type(ids.view.size),), (ids.all_groups + 1,))
    find_offsets(plan, sorted_ids, offsets)
    return offsets, moved


def _values_travel(reduction: Reduction) -> bool:
    """Small values are sorted with their ids. Others stay, and are read by their places."""
    items = reduction.items
    is_small = not items.features and size_of(stored_types(items.values)) <= tuning.groups.WIDEST_TRAVELLING_VALUES
    return is_small and reduction.is_plain and not reduction.fold.indexed


def _sort_items(plan: Plan, reduction: Reduction) -> Sorted:
    ids, groups = sortable_ids(plan, reduction.ids), reduction.ids.all_groups
    if _values_travel(reduction):
        sorted_ids, values = sort_values(plan, ids, groups, reduction.items.values, ())
        return Sorted(sorted_ids, Items.plain(values, ()), View.positions("int64", (ids.size,)))
    (order,) = plan.temporary((narrowest_type(ids.size),), (ids.size,))
    sorted_ids = sort_by_id(plan, ids, groups, (View.positions(order.type, ids.shape),), (order,))
    return Sorted(sorted_ids, reduction.items, order)


def sort_values(
    plan: Plan, ids: View, groups: int, values: Views, checks: Checks, low_bit: int = 0
) -> tuple[View, Views]:
    """Those that are one number for all items need no sorting."""
    arrays = tuple(view for view in values if view.bits is None)
    moved = plan.temporary(stored_types(arrays), (ids.size,))
    sorted_ids, each = sort_by_id(plan, ids, groups, arrays, moved, checks, low_bit), iter(moved)
    numbers = (View.scalar(view.type, view.bits).broadcast((ids.size,), "values") for view in values if view.bits)
    return sorted_ids, tuple(next(numbers if view.bits else each) for view in values)


def suits_sparse(reduction: Reduction) -> bool:
    return reduction.ids.all_groups > tuning.groups.SPARSE_GROUPS * reduction.ids.view.size


def run_sparse(plan: Plan, reduction: Reduction, reduce: Callable[[Plan, Reduction], None]) -> None:
    """With far more groups than items, the result is filled as if all were empty, and the others are put in."""
    empty.run(plan, reduction)
    ids, items, order = _sort_items(plan, reduction)

    # A segment for each item, which starts where its id does. So a group is its last item's, and the others are empty.
    size, groups = order.size, reduction.ids.all_groups
    (offsets,) = plan.temporary((narrowest_type(size),), (size + 1,))
    lower_bounds(plan, ids, ids, offsets.sliced(0, 0, size), IDS, Order(0, groups))
    lower_bounds(plan, ids, View.number(groups), offsets.sliced(0, size, 1), IDS, Order(0, groups))
    results = plan.temporary(stored_types(reduction.outputs.target), (size, *items.features))
    apart = replace(reduction, items=items, outputs=reduction.outputs._replace(target=results, fill=()))
    reduce(plan, apart.sorted_into(Members(offsets, order)))

    destinations = Destinations(operand((ids,)), operand((offsets,)), divisor(reduction.features))
    target = by_rows(reduction.outputs.target, len(items.features))
    run_tasks(plan, Task(make_put), results[0].size, 1, operand(results), destinations, target)


def make_put(_: None, compiler: Compiler) -> Callable:
    @compiler.jit
    def put(task: int, results: Operand, destinations: Destinations, target: Operand) -> None:
        segment, feature = divide(task, destinations.features)
        if load_index(destinations.offsets, segment) < load_index(destinations.offsets, segment + 1):
            move(at_row(target, load_index(destinations.ids, segment)), feature, results, task)

    return put
