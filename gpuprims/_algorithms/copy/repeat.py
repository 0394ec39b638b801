"""Repeating rows. Each stretch of the output finds its first row by a search, so the work is balanced on the output."""

from collections.abc import Callable
from typing import NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import at_row, divide, load, load_one, make_find_owner, make_repeat, shifted, store_group
from ..._model.operands import Divisor, Operand, divisor, operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..._model.rounding import ceil_div
from ..._model.views import View
from ..scan.totals import running_total
from ..tasks import Task, run_tasks
from .items import copy


class Repeats(NamedTuple):
    ends: Operand  # of each source row's stretch of the output
    source_rows: int
    target_rows: int
    width: Divisor


def repeat_evenly(plan: Plan, source: View, times: int, target: View) -> None:
    """With one count for all, it is a copy that broadcasts along a new axis."""
    spread = View.dense(target.type, (source.shape[0], times, *source.shape[1:]), target.address)
    copy(plan, (source.with_axes([1]).as_bits(),), (spread.as_bits(),))


def repeat_rows(plan: Plan, source: View, counts: View, target: View) -> None:
    if not (source.size and target.size):
        return
    (ends,) = plan.temporary(("int64",), source.shape[:1])
    features = range(1, len(source.shape))
    running_total(plan, (counts,), ends)
    rows, width = target.shape[0], target.size // target.shape[0]
    arrays = (operand((view.as_bits(),), [0], features) for view in (source, target))
    repeats = Repeats(operand((ends,)), ends.size, rows, divisor(width))
    stretch = tuning.copy.REPEAT_STRETCH
    run_tasks(plan, Task(make_repeat_rows), ceil_div(rows, stretch) * width, stretch, *arrays, repeats)


def make_repeat_rows(_: None, compiler: Compiler) -> Callable:
    find_owner = make_find_owner(compiler.jit)
    span = tuning.copy.REPEAT_STRETCH
    repeat = make_repeat(span)

    @compiler.jit
    def gallop(low: int, last: int, ends: Operand, position: int) -> int:
        """The owner of `position`, which is seldom more than a row or two from `low`."""
        high, step = low, 1
        while high < last and load_one(ends, high) <= position:
            low = high + 1
            high = min(high + step, last)
            step *= 2
        return find_owner(low, high, ends, position)

    @compiler.jit
    def repeat_stretch(task: int, source: Operand, target: Operand, repeats: Repeats) -> None:
        stretch, feature = divide(task, repeats.width)
        source = at_row(source, feature)
        ends = repeats.ends
        last = repeats.source_rows - 1
        first = stretch * span
        row = find_owner(0, last, ends, first)
        items = repeat(load(source, row))
        end = load_one(ends, row)
        for k in range(span):
            if (end <= first + k) & (row < last):
                row = gallop(row + 1, last, ends, first + k)
                end = load_one(ends, row)
            items = shifted(items, load(source, row))
        store_group(at_row(target, feature), first, repeats.target_rows - first, items)

    return repeat_stretch
