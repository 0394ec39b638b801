"""Selection on the CPU: count what each chunk keeps, scan the counts, and copy."""

from collections.abc import Callable
from typing import NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import checked_predicate, load_one, move, store_one
from ..._model.functions import Function
from ..._model.operands import Operand, operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..._model.rounding import ceil_div
from ..copy.items import copy
from ..scan.totals import running_total
from .problem import Selected, Selection


class Predicate(NamedTuple):
    keep: Function
    type: str


def select(plan: Plan, selection: Selection) -> None:
    chunks = ceil_div(selection.tested.size, tuning.cpu.SELECT_CHUNK)
    (ends,) = plan.temporary(("int64",), (chunks,))
    launch = Predicate(selection.keep, selection.tested.type), chunks, tuning.cpu.SELECT_CHUNK
    plan.launch(make_count_kept, *launch, selection.arguments(), operand((ends,)))
    if chunks > 1:
        running_total(plan, (ends,), ends)
    plan.launch(make_copy_kept, *launch, selection.arguments(), operand((ends,)))
    copy(plan, (ends.sliced(0, chunks - 1, 1).transposed([]),) * 2, selection.total)


def make_count_kept(predicate: Predicate, compiler: Compiler) -> Callable:
    keep = checked_predicate(compiler, *predicate)
    span = tuning.cpu.SELECT_CHUNK

    @compiler.jit
    def count_kept(chunk: int, arrays: Selected, counts: Operand) -> None:
        count = 0
        for at in range(chunk * span, min(chunk * span + span, arrays.size)):
            count += 1 if keep(load_one(arrays.tested, at)) else 0
        store_one(counts, chunk, count)

    return count_kept


def make_copy_kept(predicate: Predicate, compiler: Compiler) -> Callable:
    keep = checked_predicate(compiler, *predicate)
    span = tuning.cpu.SELECT_CHUNK

    @compiler.jit
    def copy_kept(chunk: int, arrays: Selected, ends: Operand) -> None:
        at = chunk * span
        stop = min(chunk * span + span, arrays.size)
        place = load_one(ends, chunk - 1) if chunk else 0
        end = load_one(ends, chunk)
        # Copying every item, and moving on only past those kept, leaves no branch to mispredict.
        while place < end and at < stop:
            move(arrays.target, place, arrays.source, at)
            place += 1 if keep(load_one(arrays.tested, at)) else 0
            at += 1

    return copy_kept
