"""A selection, as the planner and as the kernels see it."""

from typing import NamedTuple

from ..._model.functions import Function
from ..._model.operands import Operand, operand
from ..._model.views import View

IS_NONZERO = Function.of(lambda value: value != 0)


class Selected(NamedTuple):
    tested: Operand
    source: Operand
    target: Operand
    total: Operand
    size: int


class Selection(NamedTuple):
    """Where `keep` holds of an item of `tested`, the same item of `source` goes to `target`."""

    tested: View
    source: View
    target: View
    total: View
    keep: Function = IS_NONZERO

    def arguments(self) -> Selected:
        tested, source, target, total = (
            operand((view,)) for view in (self.tested, self.source, self.target, self.total)
        )
        return Selected(tested, source, target, total, self.tested.size)
