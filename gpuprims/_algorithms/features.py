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


def lane_width(plan: Plan, features: int, arrays: Views, state: Types = (), run: int | None = None) -> int:
    """No lane crosses from one `run` of features into the next.

    Where the width does not divide the features, the last lane starts early, and writes a few results a second time.
    """
    run = features if run is None else run
    widest = max(SIZES[name] for name in ("int16", *stored_types(arrays)))
    width = tuning.tasks.group_of_bytes(widest, tuning.segments.LANE_BYTES) if plan.gpu else tuning.cpu.LANE
    width = min(width, tuning.tasks.group_of_bytes(size_of(state), tuning.segments.LANE_STATE_BYTES))

    # On a GPU it is a power of two that divides the run, which makes a lane one aligned load.
    if plan.gpu or run != features:
        while run % width:
            width = width // 2 if plan.gpu else width - 1
        return width

    # On the CPU one width serves all long rows, and so one plan and one loop do.
    while features < width:
        width = width // 2 if width > 4 else width - 1
    return width
