"""Groups become segments: sort the items by id, stably, and find where each id starts."""

import math
from collections.abc import Callable
from typing import NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import at_row, divide, load, move
from ..._model.dtypes import size_of
from ..._model.operands import Divisor, Operand, divisor, operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..._model.views import View, Views, stored_types
from ..copy.items import copy
from ..features import by_rows
from ..segments.choose import reduce_members
from ..segments.problem import Items, Members, Reduction
from ..sort.lower_bounds import lower_bounds
from ..sort.problem import IDS, Order
from ..tasks import Task, run_tasks
from .members import find_offsets, flat_ids, narrowest_type, sort_by_id


class Places(NamedTuple):
    """Where the results of the groups that have items belong."""

    ids: Operand
    offsets: Operand
    features: Divisor


def sort_and_reduce(plan: Plan, reduction: Reduction, ids: View, groups: int) -> None:
    _, items, _, lone = reduction
    size, bins = ids.size, groups * math.prod(ids.shape[:-1])
    if bins > groups:
        ids = flat_ids(plan, ids, groups)
    elif ids.type in ("bool", "uint64"):  # Numba would mix the latter with signed numbers as floats
        ids = ids.as_bits()

    # Small values travel with their ids. Others stay, and are read by their places.
    is_small = not items.features and size_of(stored_types(items.values)) <= tuning.groups.WIDEST_TRAVELLING_VALUES
    if lone and is_small and not lone.fold.indexed:
        sorted_ids, values = _sort_values(plan, ids, bins, items.values)
        reduction, order = reduction._replace(items=Items.plain(values, ())), View.positions("int64", (size,))
    else:
        (order,) = plan.temporary((narrowest_type(size),), (size,))
        sorted_ids = sort_by_id(plan, ids, bins, (View.positions(order.type, ids.shape),), (order,))

    if lone and bins > tuning.groups.SPARSE_GROUPS * size:
        return _reduce_sparse(plan, reduction, sorted_ids, order, bins)
    (offsets,) = plan.temporary((narrowest_type(size),), (bins + 1,))
    find_offsets(plan, sorted_ids, offsets)
    reduce_members(plan, reduction, Members(offsets, order))


def _sort_values(plan: Plan, ids: View, bins: int, values: Views) -> tuple[View, Views]:
    arrays = tuple(view for view in values if view.bits is None)
    moved = plan.temporary(stored_types(arrays), (ids.size,))
    sorted_ids, each = sort_by_id(plan, ids, bins, arrays, moved), iter(moved)
    numbers = (View.scalar(view.type, view.bits).broadcast((ids.size,), "values") for view in values if view.bits)
    return sorted_ids, tuple(next(numbers if view.bits else each) for view in values)


def _reduce_sparse(plan: Plan, reduction: Reduction, sorted_ids: View, order: View, bins: int) -> None:
    """With far more groups than items, the result is filled as if all were empty, and the others are put in."""
    _, items, outputs, lone = reduction
    assert lone
    copy(plan, lone.initial, outputs.target, lone.fold)

    # A segment for each item, which starts where its id does. So a group is its last item's, and the others are empty.
    size, ranking = order.size, Order(0, bins)
    (offsets,) = plan.temporary((narrowest_type(size),), (size + 1,))
    lower_bounds(plan, sorted_ids, sorted_ids, offsets.sliced(0, 0, size), IDS, ranking)
    lower_bounds(plan, sorted_ids, View.number(bins), offsets.sliced(0, size, 1), IDS, ranking)
    results = plan.temporary(stored_types(outputs.target), (size, *items.features))
    reduce_members(plan, reduction._replace(outputs=outputs._replace(target=results)), Members(offsets, order))

    places = Places(operand((sorted_ids,)), operand((offsets,)), divisor(math.prod(items.features)))
    target = by_rows(outputs.target, len(items.features))
    run_tasks(plan, Task(make_put), results[0].size, 1, operand(results), places, target)


def make_put(_: None, compiler: Compiler) -> Callable:
    @compiler.jit
    def put(task: int, results: Operand, places: Places, target: Operand) -> None:
        segment, feature = divide(task, places.features)
        if load(places.offsets, segment)[0] < load(places.offsets, segment + 1)[0]:
            move(at_row(target, load(places.ids, segment)[0]), feature, results, task)

    return put
