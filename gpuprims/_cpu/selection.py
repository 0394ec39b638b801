"""Selection on the CPU: count what each chunk keeps, scan the counts, and copy."""

from collections.abc import Callable
from typing import Any

from .._core.functions import Function
from .._core.operands import Columns, operand
from .._core.plan import Plan, Task
from .._core.problems import Selection
from .._tasks.copies import copy
from .._tasks.offsets import running_total

_CHUNK = 1 << 12


def select(plan: Plan, selection: Selection) -> None:
    tested, source, target, total, keep = selection
    chunks = -(-tested.size // _CHUNK)
    (ends,) = plan.temporary(("int64",), (chunks,))
    arguments: tuple = *(operand((view,)) for view in (tested, source, target, ends)), tested.size
    plan.each(Task(make_select_chunk, (keep, tested.type, False)), chunks, _CHUNK, *arguments)
    if chunks > 1:
        running_total(plan, (ends,), ends)
    plan.each(Task(make_select_chunk, (keep, tested.type, True)), chunks, _CHUNK, *arguments)
    copy(plan, (ends.sliced(0, chunks - 1, 1).transposed([]),), (total,))


def make_select_chunk(config: tuple[Function, str, bool], compiler: Any) -> Callable:
    from .._jit.checks import checked_predicate
    from .._jit.memory import load, move, store

    predicate, name, copying = config
    keep = checked_predicate(compiler, predicate, name)

    @compiler.jit
    def select_chunk(chunk: int, tested: Columns, source: Columns, target: Columns, ends: Columns, size: int) -> None:
        first, stop = chunk * _CHUNK, min(chunk * _CHUNK + _CHUNK, size)
        if not copying:
            count = 0
            for at in range(first, stop):
                count += 1 if keep(load(tested, at)[0]) else 0
            store(ends, chunk, (count,))
            return
        # Copying every item, and moving on only past those kept, leaves no branch to mispredict.
        place, end, at = load(ends, chunk - 1)[0] if chunk else 0, load(ends, chunk)[0], first
        while place < end and at < stop:
            move(target, place, source, at)
            place, at = place + (1 if keep(load(tested, at)[0]) else 0), at + 1

    return select_chunk
