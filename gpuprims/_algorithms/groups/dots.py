"""The dot product of two rows for each item, each chosen by an id: the gradient of a gathered sum's weights."""

from collections.abc import Callable
from typing import NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import at_row, divide, load_index, make_cast, make_load_group, store_one
from ..._model import dtypes
from ..._model.operands import Divisor, Operand, divisor, operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..._model.views import View
from ..features import by_rows
from ..tasks import Task, run_tasks


class Side(NamedTuple):
    table: Operand
    rows: int
    ids: Operand


def pair_dots(plan: Plan, left: tuple[View, View], right: tuple[View, View], target: View) -> None:
    """Each side is a table of shape (rows, heads, depth), and ids. An id out of range gives zero."""
    sides = (Side(by_rows((table,), 1), table.shape[0], operand((ids,))) for table, ids in (left, right))
    _, heads, depth = left[0].shape
    task = Task(make_dot, dtypes.working(target.type))
    run_tasks(plan, task, target.size, depth, *sides, divisor(heads or 1), depth, operand((target,)))


def make_dot(name: str, compiler: Compiler) -> Callable:
    group, cast = tuning.tasks.GROUP, make_cast(name)
    load_group = make_load_group(group)

    @compiler.jit
    def dot(task: int, left: Side, right: Side, heads: Divisor, depth: int, target: Operand) -> None:
        item, head = divide(task, heads)
        one, other = load_index(left.ids, item), load_index(right.ids, item)
        total, at = cast(0), 0
        while (at < depth) & (0 <= one < left.rows) & (0 <= other < right.rows):
            ones = load_group(at_row(left.table, one * heads.size + head), at, depth - at)
            others = load_group(at_row(right.table, other * heads.size + head), at, depth - at)
            some = cast(0)
            for k in range(group):
                if k < depth - at:
                    some += cast(ones[k][0]) * cast(others[k][0])
            total += some
            at += group
        store_one(target, task, total)

    return dot
