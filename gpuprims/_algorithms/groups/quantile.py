"""Quantiles of groups: sort each feature's values within each group, and interpolate."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._device.lazy import at_row, divide, load_one, make_bisect, make_cast, store_one
from ..._model import dtypes
from ..._model.folds import Transform
from ..._model.functions import Function
from ..._model.operands import Divisor, Operand, divisor, operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..._model.views import View
from ..copy.items import transform_items
from ..quantile.problem import METHODS, between, neighbours
from ..segment_sort import choose as segment_sorts
from ..segment_sort import merge_sort
from ..segments.piece_phases import make_span_of
from ..segments.problem import Ids, Items, Members
from ..sort.problem import Sorting
from ..tasks import Task, run_tasks
from .members import members_of
from .spread import Mixing, spread
from .within import in_order


class Quantiles(NamedTuple):
    fractions: View
    item_type: str
    skips_nan: bool
    fill: View  # the result for no items
    target: View  # of shape (fractions..., groups..., features...)
    method: str = "linear"
    transform: Transform | None = None
    lengths: int = int(segment_sorts.Lengths.ANY)


class Columns(NamedTuple):
    """Each feature's values, in order within each group."""

    values: Operand
    offsets: Operand
    size: int
    groups: Divisor
    features: Divisor


def _product_as(name: str) -> Function:
    """Of a weight and a value. Integers wrap, as they do in every other statistic."""
    cast = np.dtype(name).type
    return Function.of(lambda weight, value: (cast(cast(weight[0]) * cast(value[0])),))


def find_quantiles(plan: Plan, items: Items, grouping: Members | Ids, wanted: Quantiles) -> None:
    members = grouping if isinstance(grouping, Members) else members_of(plan, grouping)
    if wanted.transform:
        transformed = plan.temporary((dtypes.working(wanted.item_type),), items.values[0].shape)
        transform_items(plan, wanted.transform, items.values, transformed)
        items = items._replace(values=transformed)
    along, shape = tuple(range(len(items.indices.shape))), items.indices.shape + items.features
    across = tuple(range(len(along), len(shape)))
    name, offsets = dtypes.working(dtypes.inexact(wanted.item_type)), members.offsets
    unsorted, values = plan.temporary((name, name), shape, across + along)
    product = _product_as(dtypes.working(wanted.item_type))
    spread(plan, items.indices, items.values, (unsorted,), Mixing(product, (items.weights,), View.scalar(name)))
    if len(shape) == 1 and segment_sorts.goes_by_radix(plan, shape[0], offsets.size, wanted.lengths):
        segment_sorts.sort_segments(
            plan, in_order(plan, (unsorted,), members), offsets, (values,), False, wanted.lengths
        )
    else:
        merge_sort.sort_segments(
            plan, Sorting((unsorted.as_bits(),), (values.as_bits(),), across, along, name), *members
        )

    sizes = items.indices.size, divisor(offsets.size - 1), divisor(math.prod(items.features))
    columns = Columns(operand((values,), along, across), operand((offsets,)), *sizes)
    arrays = (operand((view,)) for view in (wanted.fractions, wanted.fill, wanted.target))
    method = METHODS.index(wanted.method)
    run_tasks(plan, Task(make_interpolate, wanted.skips_nan), wanted.target.size, 32, columns, *arrays, method)


def make_interpolate(skips_nan: bool, compiler: Compiler) -> Callable:
    jit, span_of = compiler.jit, make_span_of(compiler)
    as_double, find_neighbours, value_between = make_cast("float64"), jit(neighbours), jit(between)
    first_nan = make_bisect(jit(lambda column, at, _: load_one(column, at) == load_one(column, at)), jit)

    @jit
    def interpolate(
        task: int, columns: Columns, fractions: Operand, fill: Operand, target: Operand, method: int
    ) -> None:
        rest, feature = divide(task, columns.features)
        which, group = divide(rest, columns.groups)
        start, count = span_of(columns.offsets, group, columns.size)
        column = at_row(columns.values, feature)
        numbers = first_nan(start, start + count, column, 0) - start  # NaN sorts last
        if numbers < count and not skips_nan:
            store_one(target, task, load_one(column, start + numbers))
        elif not numbers:
            store_one(target, task, load_one(fill, 0))
        else:
            below, above, part = find_neighbours(as_double(load_one(fractions, which)), numbers, method)
            low = as_double(load_one(column, start + below))
            high = as_double(load_one(column, start + above))
            store_one(target, task, value_between(low, high, part))

    return interpolate
