"""Offsets as a mark at each segment's first item, for scans that take the marks as one more array."""

from collections.abc import Callable

from ..._device.lazy import load_index, store_one
from ..._model.operands import Operand, operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..._model.views import View
from ..copy.items import clear
from ..tasks import Task, run_tasks


def mark_heads(plan: Plan, offsets: View, heads: View, reverse: bool) -> None:
    """With `reverse`, it marks each segment's last item. Offsets out of range mark nothing."""
    clear(plan, heads)
    run_tasks(plan, Task(make_mark), offsets.size, 1, operand((offsets,)), operand((heads,)), heads.size, int(reverse))


def make_mark(_: None, compiler: Compiler) -> Callable:
    @compiler.jit
    def mark(task: int, offsets: Operand, heads: Operand, length: int, back: int) -> None:
        offset = load_index(offsets, task)
        if (offset >= back) & (offset < length + back):
            store_one(heads, offset - back, 1)

    return mark
