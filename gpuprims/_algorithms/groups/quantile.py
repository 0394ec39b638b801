"""Quantiles of groups. Each feature's values are gathered into a column, group by group, and the groups selected from.

Selection finds a batch of quantiles at a time. For very many it costs less to sort the groups, and read them off.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ... import _tuning as tuning
from ..._device.lazy import divide, load_index, load_one, make_bisect, make_cast, store_one
from ..._model import dtypes
from ..._model.folds import Transform
from ..._model.functions import Function
from ..._model.operands import Divisor, Operand, divisor, operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..._model.views import View
from ..copy.items import copy, transform_items
from ..quantile import choose as selection
from ..quantile import problem
from ..segment_sort.choose import sort_segments
from ..segments.problem import Ids, Items, Members
from ..tasks import Task, run_tasks
from .by_sorting import sort_into_segments, sorts_by_radix
from .members import members_of
from .spread import Mixing, spread


class Quantiles(NamedTuple):
    fractions: View
    item_type: str
    skips_nan: bool
    fill: View  # the result for no items
    target: View  # of shape (fractions..., groups..., features...)
    method: str = "linear"
    transform: Transform | None = None


class SortedColumns(NamedTuple):
    """Each feature's values, in order within each group. The columns lie end to end, and so do their offsets."""

    values: Operand
    offsets: Operand
    groups: Divisor
    features: Divisor


def find_quantiles(plan: Plan, items: Items, grouping: Members | Ids, wanted: Quantiles) -> None:
    if not items.indices.size:
        return copy(plan, (wanted.fill,), (wanted.target,))
    columns, offsets = _in_columns(plan, _values_of(plan, items, wanted), items.features, grouping)
    if wanted.fractions.size > tuning.quantile.MOST_SELECTED_IN_GROUPS:
        return _read_off_sorted(plan, columns, offsets, wanted)

    given = wanted.fractions
    fractions = tuple(given.sliced(0, which, 1) for which in range(given.size)) if given.shape else (given,)
    target = wanted.target if given.shape else wanted.target.with_axes([0])
    features, axes = len(items.features), len(target.shape)
    target = target.transposed([0, *range(axes - features, axes), *range(1, axes - features)])
    options = wanted.method, wanted.skips_nan, wanted.fill
    along, kept = (features,), tuple(range(features))
    selection.find_quantiles(plan, problem.Quantiles(columns, along, kept, fractions, *options, target, offsets))


def _values_of(plan: Plan, items: Items, wanted: Quantiles) -> View:
    """The items themselves, as one array."""
    values, name = items.values, dtypes.working(wanted.item_type)
    if wanted.transform:
        values = plan.temporary((name,), values[0].shape)
        transform_items(plan, wanted.transform, items.values, values)
    if items.indices.counting and items.weights.bits:
        return values[0]

    # Integers wrap, as they do in every other statistic.
    cast, products = np.dtype(name).type, plan.temporary((name,), items.indices.shape + items.features)
    product = Function.of(lambda weight, value: (cast(cast(weight[0]) * cast(value[0])),))
    spread(plan, items.indices, values, products, Mixing(product, (items.weights,), View.scalar(name)))
    return products[0]


def _in_columns(plan: Plan, values: View, features: tuple[int, ...], grouping: Members | Ids) -> tuple[View, View]:
    """An array of shape (features..., items), in the groups' order; and their offsets."""
    if isinstance(grouping, Ids):
        if not features and not values.bits and sorts_by_radix(plan, grouping):
            offsets, (moved,) = sort_into_segments(plan, grouping, (values,))
            return moved, offsets
        grouping = members_of(plan, grouping)
    if grouping.order.counting and not features:
        return values, grouping.offsets
    axes = [*range(1, len(features) + 1), 0]
    (gathered,) = plan.temporary((values.type,), (grouping.order.size, *features), axes)
    spread(plan, grouping.order, (values,), (gathered,))
    return gathered.transposed(axes), grouping.offsets


def _read_off_sorted(plan: Plan, columns: View, offsets: View, wanted: Quantiles) -> None:
    features, length = math.prod(columns.shape[:-1]), columns.shape[-1]
    (ends,) = plan.temporary(("int64",), (features * offsets.size,))
    arguments = operand((offsets,)), divisor(offsets.size), length, operand((ends,))
    run_tasks(plan, Task(make_repeat_offsets), ends.size, 1, *arguments)
    values = plan.temporary((columns.type,), (columns.size,))
    sort_segments(plan, (columns._replace(shape=(columns.size,), strides=columns.strides[-1:]),), ends, values, False)

    ordered = SortedColumns(operand(values), operand((ends,)), divisor(offsets.size - 1), divisor(features))
    arrays = (operand((view,)) for view in (wanted.fractions, wanted.fill, wanted.target))
    method = problem.METHODS.index(wanted.method)
    run_tasks(plan, Task(make_read_off, wanted.skips_nan), wanted.target.size, 32, ordered, *arrays, method)


def make_repeat_offsets(_: None, compiler: Compiler) -> Callable:
    @compiler.jit
    def repeat_offset(task: int, offsets: Operand, entries: Divisor, length: int, ends: Operand) -> None:
        column, entry = divide(task, entries)
        store_one(ends, task, column * length + min(max(load_index(offsets, entry), 0), length))

    return repeat_offset


def make_read_off(skips_nan: bool, compiler: Compiler) -> Callable:
    jit, as_double = compiler.jit, make_cast("float64")
    neighbours, between = jit(problem.neighbours), jit(problem.between)
    first_nan = make_bisect(jit(lambda values, at, _: load_one(values, at) == load_one(values, at)), jit)

    @jit
    def read_off(
        task: int, columns: SortedColumns, fractions: Operand, fill: Operand, target: Operand, method: int
    ) -> None:
        rest, feature = divide(task, columns.features)
        which, group = divide(rest, columns.groups)
        entry = feature * (columns.groups.size + 1) + group
        start, stop = load_one(columns.offsets, entry), load_one(columns.offsets, entry + 1)
        numbers = first_nan(start, stop, columns.values, 0) - start  # NaN sorts last
        if start + numbers < stop and not skips_nan:
            store_one(target, task, math.nan)
        elif not numbers:
            store_one(target, task, load_one(fill, 0))
        else:
            below, above, part = neighbours(as_double(load_one(fractions, which)), numbers, method)
            # Adding zero takes a zero's sign away, as selection by rank does.
            low = as_double(load_one(columns.values, start + below)) + 0.0
            high = as_double(load_one(columns.values, start + above)) + 0.0
            store_one(target, task, between(low, high, part))

    return read_off
