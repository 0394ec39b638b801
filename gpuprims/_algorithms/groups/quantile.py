"""Quantiles of groups: sort each feature by value and then, stably, by group, and interpolate."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._model import dtypes
from ..._model.functions import Function
from ..._model.operands import Divisor, Operand, divisor, operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..._model.views import View
from ..segments.pieces import make_bounds
from ..segments.problem import Items
from ..sort.choose import sort
from ..sort.problem import IDS, Sorting
from ..tasks import Task, run_tasks
from .members import find_offsets, flat_ids, ids_of_offsets, narrowest_type, sort_by_id
from .spread import Mixing, spread


class Quantiles(NamedTuple):
    fractions: View
    item_type: str
    skips_nan: bool
    fill: View  # the result for no items
    target: View  # of shape (fractions..., groups..., features...)


class Columns(NamedTuple):
    """Each feature's values, in order within each group."""

    values: Operand
    offsets: Operand
    size: int
    groups: Divisor
    features: Divisor


def of_segments(plan: Plan, items: Items, offsets: View, wanted: Quantiles) -> None:
    find_quantiles(plan, ids_of_offsets(plan, offsets, items.indices.size), items, offsets, wanted)


def of_groups(plan: Plan, items: Items, ids: View, groups: int, wanted: Quantiles) -> None:
    flat, bins = flat_ids(plan, ids, groups), groups * math.prod(ids.shape[:-1])
    (offsets,) = plan.temporary((narrowest_type(ids.size),), (bins + 1,))
    find_offsets(plan, sort_by_id(plan, flat, bins, (), ()), offsets)
    find_quantiles(plan, flat, items, offsets, wanted)


def find_quantiles(plan: Plan, ids: View, items: Items, offsets: View, wanted: Quantiles) -> None:
    """`ids` are flat ones, which tell batches apart."""
    along, shape = tuple(range(len(ids.shape))), ids.shape + items.features
    across = tuple(range(len(along), len(shape)))
    name, groups = dtypes.working(dtypes.inexact(wanted.item_type)), offsets.size - 1
    values, by_value, ids_by_value, ordered_ids = plan.temporary(
        (name, name, ids.type, ids.type), shape, across + along
    )

    product = Function.of(lambda weight, value: (np.float64(weight[0]) * np.float64(value[0]),))
    spread(plan, items.indices, items.values, (values,), Mixing(product, items.weights, View.scalar(name)))
    values_bits, by_value_bits, each_id = (
        values.as_bits(),
        by_value.as_bits(),
        ids.with_axes(across).broadcast(shape, "ids"),
    )
    sort(plan, Sorting((values_bits, each_id), (by_value_bits, ids_by_value), across, along, name))
    sort(plan, Sorting((ids_by_value, by_value_bits), (ordered_ids, values_bits), across, along, IDS, limit=groups))

    sizes = ids.size, divisor(groups), divisor(math.prod(items.features))
    columns = Columns(operand((values,), along, across), operand((offsets,)), *sizes)
    arrays = (operand((view,)) for view in (wanted.fractions, wanted.fill, wanted.target))
    run_tasks(plan, Task(make_interpolate, wanted.skips_nan), wanted.target.size, 32, columns, *arrays)


def make_interpolate(skips_nan: bool, compiler: Compiler) -> Callable:
    from ..._device.memory import at_row, divide, load, make_convert, store
    from ..._device.searches import make_bisect

    jit, bounds = compiler.jit, make_bounds(compiler)
    as_double, as_integer = make_convert(("float64",)), make_convert(("int64",))
    first_nan = make_bisect(jit(lambda column, at, _: load(column, at)[0] == load(column, at)[0]), jit)

    @jit
    def interpolate(task: int, columns: Columns, fractions: Operand, fill: Operand, target: Operand) -> None:
        rest, feature = divide(task, columns.features)
        which, group = divide(rest, columns.groups)
        (start, count), column = bounds(columns.offsets, group, columns.size), at_row(columns.values, feature)
        start = max(start - bounds(columns.offsets, 0, columns.size)[0], 0)  # items of no group have gone to the end
        numbers = first_nan(start, start + count, column, 0) - start  # NaN sorts last
        if numbers < count and not skips_nan:
            store(target, task, load(column, start + numbers))
        elif not numbers:
            store(target, task, load(fill, 0))
        else:
            place = as_double(load(fractions, which))[0] * (numbers - 1)
            (below,) = as_integer((place,))
            (low,), part = as_double(load(column, start + below)), place - below
            (high,) = as_double(load(column, start + min(below + 1, numbers - 1)))
            # From the nearer end, as NumPy does, so that both ends are exact.
            between = low + (high - low) * part if part < 0.5 else high - (high - low) * (1 - part)
            if math.isinf(high - low):
                between = low * (1 - part) + high * part
            store(target, task, (between if part and low != high else low,))

    return interpolate
