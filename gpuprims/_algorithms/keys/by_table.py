"""Numbering packed keys of few bits with no sort: mark each code that occurs in a table, and scan the marks."""

from collections.abc import Callable
from typing import NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import load_index, load_one, make_load_group, make_repeat, shifted, store_group, store_one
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
from .packing import Packed, pack


class Table(NamedTuple):
    codes: View  # each item's packed keys
    numbers: View  # for each code, how many lower ones occur; and last, how many in all
    witnesses: View  # for each code that occurs, an item that has it. Which one may change from run to run


def suits(bits: int, size: int) -> bool:
    return bits <= tuning.keys.MOST_TABLE_BITS and (1 << bits) <= tuning.keys.TABLE_SHARE * size


def _run_over_codes(plan: Plan, make: Callable, group: int, codes: View, *arrays: View) -> None:
    operands = (operand((view,)) for view in (codes, *arrays))
    run_tasks(plan, Task(make, group), ceil_div(codes.size, group), group, *operands, codes.size)


def fill_table(plan: Plan, packed: Packed, table: Table) -> None:
    marks = table.numbers
    pack(plan, packed, 0, table.codes)
    clear(plan, marks)
    _run_over_codes(
        plan, make_mark, tuning.keys.MARKED if plan.gpu else tuning.keys.GROUP, table.codes, marks, table.witnesses
    )
    zero = (View.scalar(marks.type),)
    scan(plan, Problem(fold_of("add", (marks.type,)), Axes((), (0,)), (marks,), (marks,), zero, exclusive=True))


def number_items(plan: Plan, codes: View, numbers: View, ids: View) -> None:
    _run_over_codes(plan, make_look_up, tuning.keys.GROUP, codes, numbers, ids)


def find_samples(plan: Plan, numbers: View, witnesses: View, samples: View) -> None:
    """An item of each group."""
    arrays = (operand((view,)) for view in (numbers, witnesses, samples))
    run_tasks(plan, Task(make_keep_witness), witnesses.size, 1, *arrays)


def make_mark(group: int, compiler: Compiler) -> Callable:
    load_group = make_load_group(group)

    @compiler.jit
    def mark(task: int, codes: Operand, marks: Operand, witnesses: Operand, size: int) -> None:
        """Threads may race, and any may win. Looking first keeps a common code's line shared between the caches."""
        first = task * group
        given = load_group(codes, first, size - first)
        are_marked = 1  # with no store between them, these looks are in flight together
        for k in range(group):
            if first + k < size:
                are_marked &= load_one(marks, given[k][0])
        for at in range(first, first if are_marked else min(first + group, size)):
            if not load_one(marks, load_one(codes, at)):
                store_one(marks, load_one(codes, at), 1)
                store_one(witnesses, load_one(codes, at), at)

    return mark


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
