"""Rows of features, which are the last axes of an array. A thread takes a few neighbouring features: its lane."""

from .. import _tuning as tuning
from .._model.dtypes import SIZES, Types, size_of
from .._model.operands import Operand, operand
from .._model.plan import Plan
from .._model.views import Views, stored_types


def by_rows(views: Views, features: int) -> Operand:
    """With so many axes of features."""
    leading = len(views[0].shape) - features
    return operand(views, range(leading, leading + features), range(leading))


def lane_width(plan: Plan, run: int, arrays: Views, state: Types = ()) -> int:
    """It divides `run`, so that no lane is ragged. On a GPU it is a power of two, which makes a lane one load."""
    widest = max(SIZES[name] for name in ("int16", *stored_types(arrays)))
    width = tuning.tasks.group_of_bytes(widest, tuning.segments.LANE_BYTES) if plan.gpu else tuning.cpu.LANE
    width = min(width, tuning.tasks.group_of_bytes(size_of(state), tuning.segments.LANE_STATE_BYTES))
    while run % width:
        width = width // 2 if plan.gpu else width - 1
    return width
