"""Dividing by counts, for folds that do so for every item.

A GPU's own division branches for rare operands, which keeps its neighbours from overlapping. So compiled code has other
versions of these functions, in `_device/memory/numbers.py`, and a fold that calls one names it rather than copying it.
"""

from typing import Any


def share_of(part: Any, whole: Any) -> Any:
    """Of two counts, as floats of one type, where the last bit does not matter."""
    return part / whole


def per_item(total: Any, count: Any) -> Any:
    """Of floats of one type. The count is not negative; if it stays the same, its reciprocal is found once."""
    return total / count
