"""Giving each item a row of a table, chosen by its id: for gathers, gradients and the last step of a softmax."""

import math
from collections.abc import Callable
from typing import NamedTuple

from ..._device.lazy import (
    at_row,
    divide,
    load,
    load_index,
    make_convert,
    make_load_group,
    make_repeat,
    shifted,
    store_group,
)
from ..._model import dtypes
from ..._model.dtypes import Types
from ..._model.functions import Function
from ..._model.operands import Divisor, Operand, divisor, operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..._model.rounding import ceil_div
from ..._model.summaries import make_divide
from ..._model.views import View, Views
from ..features import by_rows, lane_width
from ..tasks import Task, run_tasks


class Mixing(NamedTuple):
    """How an item's own values change what it is given."""

    function: Function  # (own, given) -> result, all tuples
    own: Views
    dropped: View  # the result of an item whose id is out of range


class SpreadConfig(NamedTuple):
    function: Function
    results: Types
    width: int


class Table(NamedTuple):
    values: Operand
    rows: int
    dropped: Operand


def spread(plan: Plan, ids: View, table: Views, target: Views, mixing: Mixing | None = None) -> None:
    """`target[e] = table[ids[e]]`, or zeros. The table's axes before the features count as one."""
    if not target[0].size:
        return
    dropped: Views
    if mixing:
        function, own, dropped = mixing.function, mixing.own, (mixing.dropped,)
    else:
        table, target = (tuple(view.as_bits() for view in views) for views in (table, target))
        function, own = Function.of(lambda _, given: given), (View.number(0, target[0].shape),)
        dropped = tuple(View.scalar(view.type) for view in target)
    axes = len(target[0].shape) - len(ids.shape)
    features = math.prod(target[0].shape[len(ids.shape) :])
    width = lane_width(plan, features, (*table, *own, *target))
    config = SpreadConfig(function, tuple(dtypes.working(view.type) for view in target), width)
    rows = Table(by_rows(table, axes), table[0].size // features, operand(dropped))
    lanes = ceil_div(features, width)
    arrays = operand((ids,)), rows, by_rows(own, axes), by_rows(target, axes)
    run_tasks(plan, Task(make_spread, config), ids.size * lanes, width, *arrays, divisor(lanes), features - width)


def share_out(plan: Plan, table: View, bounds: tuple[View, View], target: View) -> None:
    """Divides each group's row by its number of items, which is the gap between its bounds. Further rows are zeros."""
    divide, features = make_divide(table.type), range(1, len(table.shape))
    share = Function.of(lambda own, given: (divide(given[0], max(own[1] - own[0], 1)),))
    own = tuple(view.with_axes(features).broadcast(table.shape, "counts") for view in bounds)
    rows = View.positions("int64", target.shape[:1])
    spread(plan, rows, (table,), (target,), Mixing(share, own, View.scalar(dtypes.working(table.type))))


def make_spread(config: SpreadConfig, compiler: Compiler) -> Callable:
    mix, width, convert = config.function.compiled(compiler, 2), config.width, make_convert(config.results)
    load_group, repeat = make_load_group(width), make_repeat(width)

    @compiler.jit
    def spread_lane(
        task: int, ids: Operand, table: Table, own: Operand, target: Operand, lanes: Divisor, last_feature: int
    ) -> None:
        item, lane = divide(task, lanes)
        row, feature = load_index(ids, item), min(lane * width, last_feature)
        results = repeat(convert(load(table.dropped, 0)))
        if (row >= 0) & (row < table.rows):
            owned = load_group(at_row(own, item), feature, width)
            given = load_group(at_row(table.values, row), feature, width)
            for k in range(width):
                results = shifted(results, convert(mix(owned[k], given[k])))
        store_group(at_row(target, item), feature, width, results)

    return spread_lane
