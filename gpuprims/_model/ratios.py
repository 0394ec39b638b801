"""Dividing by counts, and square roots, for folds that do so for every item.

A GPU's own versions branch for rare operands, which keeps their neighbours from overlapping. So compiled code has
others, in `_device/memory/numbers.py`, and a fold that calls one of these names it rather than copying it.
"""

import math
from typing import Any


def share_of(part: Any, whole: Any) -> Any:
    """Of two counts, as floats of one type, where the last bit does not matter."""
    return part / whole


def per_item(total: Any, count: Any) -> Any:
    """Of floats of one type. The count is not negative; if it stays the same, its reciprocal is found once."""
    return total / count


def root_of(variance: Any) -> Any:
    return math.sqrt(variance)
