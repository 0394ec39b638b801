"""Adding rows to the places that an index names, or writing them there.

`rows` has the index's axes and then features. The target ends with the same features, and its other axes count as one.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import (
    at_row,
    divide,
    load_index,
    load_one,
    make_convert,
    make_load_group,
    move,
    shifted,
    store_group,
    store_one,
)
from ..._model import dtypes
from ..._model.folds import Statistics
from ..._model.operands import Divisor, Operand, divisor, operand
from ..._model.operators import fold_of
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..._model.rounding import ceil_div
from ..._model.views import Shape, View
from ..features import by_rows
from ..groups.choose import reduce_groups
from ..groups.members import narrowest_type, sort_by_id
from ..segments.problem import Ids, Items, Members, Outputs, Reduction
from ..sort.lower_bounds import lower_bounds
from ..sort.problem import IDS, Order
from ..tasks import Task, run_tasks
from .index import Index, flat_ids_of, ids_of


@dataclass(frozen=True)
class Scatter:
    index: Index
    rows: View
    target: View
    members: Members | None = None  # the index's sort, if it has been kept

    @property
    def features(self) -> Shape:
        return self.rows.shape[len(self.index.entries.shape) :]

    @property
    def places(self) -> int:
        return math.prod(self.index.entries.shape[:-1]) * self.index.size


class Writers(NamedTuple):
    """Item e writes row `order[e]` to place `ids[e]`, unless one of the next `reach` items has the same id."""

    ids: View
    order: View
    reach: int


class WriterOperands(NamedTuple):
    ids: Operand
    order: Operand
    reach: int
    items: int
    places: int
    features: Divisor


def sum_rows(plan: Plan, scatter: Scatter) -> None:
    """The sums replace what the target holds."""
    _sum(plan, scatter, scatter.members or ids_of(plan, scatter.index), scatter.target)


def add_rows(plan: Plan, scatter: Scatter) -> None:
    """A result is rounded to the target's type once. All of `rows` is read before anything is written."""
    entries, target, limits = scatter.index.entries, scatter.target, tuning.interop
    wide = dtypes.working(target.type)
    if target.size < limits.SMALLEST_SPARSE_TARGET or scatter.places < limits.SPARSE_ROWS * entries.size:
        (sums,) = plan.temporary((wide,), (*entries.shape[:-1], scatter.index.size, *scatter.features))
        sum_rows(plan, replace(scatter, target=sums))
        group = tuning.tasks.group_of_bytes(dtypes.SIZES[wide], 16)
        arrays = operand((sums,)), operand((target,)), target.size
        return run_tasks(plan, Task(make_add, (wide, group)), ceil_div(target.size, group), group, *arrays)

    # Few places are named. Each item has a segment, which starts where its id does: so an id's sum is its last item's.
    ids, order, _ = _sorted(plan, scatter)
    (offsets,) = plan.temporary((order.type,), (ids.size + 1,))
    lower_bounds(plan, ids, ids, offsets.sliced(0, 0, ids.size), IDS, Order(0, scatter.places))
    lower_bounds(plan, ids, View.number(scatter.places), offsets.sliced(0, ids.size, 1), IDS, Order(0, scatter.places))
    (sums,) = plan.temporary((wide,), (ids.size, *scatter.features))
    _sum(plan, scatter, Members(offsets, order), sums)
    _put(plan, scatter, sums, Writers(ids, View.positions("int64", ids.shape), 1), adds=True)


def write_rows(plan: Plan, scatter: Scatter) -> None:
    """Of the rows that go to one place, the last stays. In a short batch, each item looks through the later ones."""
    length = scatter.index.entries.shape[-1]
    if length <= tuning.interop.LONGEST_UNSORTED_BATCH:
        ids = flat_ids_of(plan, scatter.index, scatter.places)
        writers = Writers(ids, View.positions("int64", ids.shape), length - 1)
    else:
        writers = _sorted(plan, scatter)
    _put(plan, replace(scatter, target=scatter.target.as_bits()), scatter.rows.as_bits(), writers, adds=False)


def _sorted(plan: Plan, scatter: Scatter) -> Writers:
    ids = flat_ids_of(plan, scatter.index, scatter.places)
    (order,) = plan.temporary((narrowest_type(ids.size),), (ids.size,))
    return Writers(sort_by_id(plan, ids, scatter.places, (View.positions(order.type, ids.shape),), (order,)), order, 1)


def _sum(plan: Plan, scatter: Scatter, grouping: Members | Ids, sums: View) -> None:
    fold = fold_of("add", (sums.type,))
    items, outputs = Items.plain((scatter.rows,), scatter.features), Outputs((sums,), (View.scalar(fold.types[0]),))
    reduce_groups(plan, Reduction(Statistics((fold,)), items, grouping, outputs, ("add",)))


def _put(plan: Plan, scatter: Scatter, rows: View, writers: Writers, adds: bool) -> None:
    (ids, order, reach), width = writers, math.prod(scatter.features)
    operands = WriterOperands(operand((ids,)), operand((order,)), reach, ids.size, scatter.places, divisor(width))
    arrays = (by_rows((view,), len(scatter.features)) for view in (rows, scatter.target))
    run_tasks(plan, Task(make_put, adds), ids.size * width, 1, operands, *arrays)


def make_add(config: tuple[str, int], compiler: Compiler) -> Callable:
    wide, group = config
    load_group, convert = make_load_group(group), make_convert((wide,))

    @compiler.jit
    def add(task: int, sums: Operand, target: Operand, size: int) -> None:
        start = task * group
        count = min(size - start, group)
        old = load_group(target, start, count)
        new = load_group(sums, start, count)
        results = new
        for k in range(group):
            results = shifted(results, convert((old[k][0] + new[k][0],)))
        store_group(target, start, count, results)

    return add


def make_put(adds: bool, compiler: Compiler) -> Callable:
    @compiler.jit
    def put(task: int, writers: WriterOperands, rows: Operand, target: Operand) -> None:
        item, feature = divide(task, writers.features)
        place = load_index(writers.ids, item)
        if (place < 0) | (place >= writers.places):
            return
        for later in range(item + 1, min(item + 1 + writers.reach, writers.items)):
            if load_index(writers.ids, later) == place:
                return
        given, written = at_row(rows, load_index(writers.order, item)), at_row(target, place)
        if adds:
            store_one(written, feature, load_one(written, feature) + load_one(given, feature))
        else:
            move(written, feature, given, feature)

    return put
