"""Numbering packed keys of few bits with no sort: mark each code that occurs in a table, and scan the marks."""

from collections.abc import Callable
from typing import NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import load_index, make_load_group, make_repeat, shifted, store_group, store_one
from ..._model.axes import Axes
from ..._model.operands import Operand, operand
from ..._model.operators import fold_of
from ..._model.plan import Plan
from ..._model.problem import Problem
from ..._model.rebuild import Compiler
from ..._model.rounding import ceil_div
from ..._model.views import View
from ..copy.items import clear
from ..scan.choose import scan
from ..tasks import Task, run_tasks
from .packing import Marks, Packed, pack


class Table(NamedTuple):
    codes: View  # each item's packed keys
    numbers: View  # for each code, how many lower ones occur; and last, how many in all
    witnesses: View  # for each code that occurs, an item that has it. Which one may change from run to run


def suits(bits: int, size: int) -> bool:
    return bits <= tuning.keys.MOST_TABLE_BITS and (1 << bits) <= tuning.keys.TABLE_SHARE * size


def fill_table(plan: Plan, packed: Packed, table: Table) -> None:
    marks = table.numbers
    clear(plan, marks)
    pack(plan, packed, 0, table.codes, Marks(operand((marks,)), operand((table.witnesses,))))
    zero = (View.scalar(marks.type),)
    scan(plan, Problem(fold_of("add", (marks.type,)), Axes((), (0,)), (marks,), (marks,), zero, exclusive=True))


def number_items(plan: Plan, codes: View, numbers: View, ids: View) -> None:
    group, arrays = tuning.keys.LOOKED_UP, (operand((view,)) for view in (codes, numbers, ids))
    run_tasks(plan, Task(make_look_up, group), ceil_div(codes.size, group), group, *arrays, codes.size)


def find_samples(plan: Plan, numbers: View, witnesses: View, samples: View) -> None:
    """An item of each group."""
    arrays = (operand((view,)) for view in (numbers, witnesses, samples))
    run_tasks(plan, Task(make_keep_witness), witnesses.size, 1, *arrays)


def make_look_up(group: int, compiler: Compiler) -> Callable:
    load_group, repeat = make_load_group(group), make_repeat(group)

    @compiler.jit
    def look_up(task: int, codes: Operand, numbers: Operand, ids: Operand, size: int) -> None:
        first = task * group
        given = load_group(codes, first, size - first)
        found = repeat((0,))
        for k in range(group):
            found = shifted(found, (load_index(numbers, given[k][0]) if first + k < size else 0,))
        store_group(ids, first, size - first, found)

    return look_up


def make_keep_witness(_: None, compiler: Compiler) -> Callable:
    @compiler.jit
    def keep_witness(code: int, numbers: Operand, witnesses: Operand, samples: Operand) -> None:
        number = load_index(numbers, code)
        if number < load_index(numbers, code + 1):
            store_one(samples, number, load_index(witnesses, code))

    return keep_witness
