"""Repeating rows. Each stretch of the output finds its first row by a search, so the work is balanced on the output."""

from collections.abc import Callable
from typing import NamedTuple

from ... import _tuning as tuning
from ..._model.operands import Divisor, Operand, divisor, operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..._model.views import View
from ..scan.totals import running_total
from ..tasks import Task, run_tasks


class Repeats(NamedTuple):
    ends: Operand  # of each source row's stretch of the output
    source_rows: int
    target_rows: int
    width: Divisor


def repeat_rows(plan: Plan, source: View, counts: View, target: View) -> None:
    if not (source.size and target.size):
        return
    (ends,), features = plan.temporary(("int64",), source.shape[:1]), range(1, len(source.shape))
    running_total(plan, (counts,), ends)
    rows, width = target.shape[0], target.size // target.shape[0]
    arrays = operand((source,), [0], features), operand((target,), [0], features)
    repeats, stretch = Repeats(operand((ends,)), ends.size, rows, divisor(width)), tuning.REPEAT_STRETCH
    run_tasks(plan, Task(make_repeat_rows), -(-rows // stretch) * width, stretch, *arrays, repeats)


def make_repeat_rows(_: None, compiler: Compiler) -> Callable:
    from ..._device.memory import at_row, divide, load, move
    from ..._device.searches import make_find_owner

    find_owner, span = make_find_owner(compiler.jit), tuning.REPEAT_STRETCH

    @compiler.jit
    def repeat_stretch(task: int, source: Operand, target: Operand, repeats: Repeats) -> None:
        stretch, feature = divide(task, repeats.width)
        source, target, ends, last = (
            at_row(source, feature),
            at_row(target, feature),
            repeats.ends,
            repeats.source_rows - 1,
        )
        at, stop = stretch * span, min(stretch * span + span, repeats.target_rows)
        row = find_owner(0, last, ends, at)
        while at < stop:
            if row < last and load(ends, row)[0] <= at:
                row = row + 1 if load(ends, row + 1)[0] > at else find_owner(row + 1, last, ends, at)
            move(target, at, source, row)
            at += 1

    return repeat_stretch
