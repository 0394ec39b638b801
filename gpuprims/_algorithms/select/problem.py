"""A selection, as the planner and as the kernels see it."""

from typing import NamedTuple

from ..._model.functions import Function
from ..._model.operands import Operand, operand, unused
from ..._model.views import View, Views

IS_NONZERO = Function.of(lambda value: value != 0)


class Selected(NamedTuple):
    tested: Operand
    source: Operand
    target: Operand
    total: Operand
    size: int
    room: int  # in the target


class Selection(NamedTuple):
    """Where `keep` holds of an item of `tested`, the same item of `source` goes to `target`."""

    tested: View
    source: View
    target: View
    total: Views  # two places for how many are kept, or none if the target has just that length
    keep: Function = IS_NONZERO

    def arguments(self) -> Selected:
        tested, source, target = (operand((view,)) for view in (self.tested, self.source, self.target))
        total = operand(self.total) if self.total else unused(("int64", "int64"))
        return Selected(tested, source, target, total, self.tested.size, self.target.size)
