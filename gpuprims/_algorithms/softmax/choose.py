"""A row that fits a block's registers is read once, and any other twice. The number of rows never chooses."""

from ..._model.axes import arrange
from ..._model.plan import Plan
from ..._model.views import View
from . import held_rows, two_passes


def softmax(plan: Plan, scores: View, axis: int, log: bool, target: View) -> None:
    is_held = plan.gpu and not arrange((scores,), (axis,)).inner and held_rows.fits(scores, axis, target)
    (held_rows if is_held else two_passes).softmax(plan, scores, axis, log, target)
