"""Holding a kept sort to its index, which may have changed unnoticed.

The host cannot learn of a change without waiting. So one launch compares, and another sorts again if it must. That one
costs nothing unless it is needed, and is then slow.
"""

from collections.abc import Callable
from typing import NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import load_index, store_one
from ..._model.operands import Operand, operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..._model.rounding import ceil_div
from ..._model.views import View
from ..segments.problem import Members
from ..tasks import Task, run_tasks
from .index import Index, IndexOperands, make_id_of


class SortOperands(NamedTuple):
    ids: Operand
    offsets: Operand
    order: Operand  # what follows the last offset is not read, and not mended
    items: int
    groups: int


def mend_sort(plan: Plan, index: Index, ids: View, members: Members, changed: View, turn: int) -> None:
    """If the index no longer gives `ids`, they and their members are rewritten, and `changed` takes `turn`."""
    sort = SortOperands(operand((ids,)), operand((members.offsets,)), operand((members.order,)), ids.size, index.size)
    flag = operand((changed,)), turn
    run_tasks(plan, Task(make_compare, index.asserts), ids.size, 1, index.operands, sort.ids, *flag)
    share = ceil_div(index.size, tuning.interop.MENDING_TASKS)
    run_tasks(plan, Task(make_mend), ceil_div(index.size, share), ids.size, sort, share, *flag)


def make_compare(asserts: bool, compiler: Compiler) -> Callable:
    id_of = make_id_of(asserts, compiler)

    @compiler.jit
    def compare(item: int, index: IndexOperands, ids: Operand, changed: Operand, turn: int) -> None:
        row = id_of(index, item)
        if row != load_index(ids, item):
            store_one(ids, item, row)
            store_one(changed, 0, turn)

    return compare


def make_mend(_: None, compiler: Compiler) -> Callable:
    @compiler.jit
    def mend(task: int, sort: SortOperands, share: int, changed: Operand, turn: int) -> None:
        """A counting sort of this task's share of the groups. It owns the offset after each of them."""
        if load_index(changed, 0) != turn:
            return
        first = task * share
        stop = min(first + share, sort.groups)

        # Count its own groups' items, and all those before them.
        for group in range(first, stop):
            store_one(sort.offsets, group + 1, 0)
        start = 0
        for item in range(sort.items):
            group = load_index(sort.ids, item)
            if (group >= first) & (group < stop):
                store_one(sort.offsets, group + 1, load_index(sort.offsets, group + 1) + 1)
            elif (group >= 0) & (group < first):
                start += 1

        # Each count becomes its group's start, and moves on to the group's end as items are placed.
        for group in range(first, stop):
            members = load_index(sort.offsets, group + 1)
            store_one(sort.offsets, group + 1, start)
            start += members
        for item in range(sort.items):
            group = load_index(sort.ids, item)
            if (group >= first) & (group < stop):
                place = load_index(sort.offsets, group + 1)
                store_one(sort.order, place, item)
                store_one(sort.offsets, group + 1, place + 1)

    return mend
