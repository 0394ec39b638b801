"""Binary search, which ends and stays in its range even if the array is not sorted."""

from collections.abc import Callable

from .._core.functions import Jit
from .._core.operands import Columns
from .memory import load


def make_bisect(is_before: Callable, jit: Jit) -> Callable:
    @jit
    def bisect(low: int, high: int, context: tuple) -> int:
        """The first number from `low` for which `is_before(number, context)` fails, or else `high`."""
        while low < high:
            middle = (low + high) >> 1
            low, high = (middle + 1, high) if is_before(middle, context) else (low, middle)
        return low

    return bisect


def make_find_owner(jit: Jit) -> Callable:
    bisect = make_bisect(jit(lambda owner, context: load(context[0], owner)[0] <= context[1]), jit)

    @jit
    def find_owner(ends: Columns, position: int, low: int, high: int) -> int:
        """Among owners `low` to `high` of consecutive stretches with these ends, the one that has `position`."""
        return bisect(low, high, (ends, position))

    return find_owner
