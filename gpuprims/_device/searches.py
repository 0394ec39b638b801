"""Binary search, which ends and stays in its range even if the array is not sorted."""

from collections.abc import Callable
from typing import Any

from .._model.rebuild import Jit
from .memory import load_one


def make_bisect(is_before: Callable, jit: Jit) -> Callable:
    @jit
    def bisect(low: int, high: int, array: Any, wanted: Any) -> int:
        """The first number from `low` for which `is_before(array, number, wanted)` fails, or else `high`."""
        while low < high:
            middle = (low + high) >> 1
            low, high = (middle + 1, high) if is_before(array, middle, wanted) else (low, middle)
        return low

    return bisect


def make_find_owner(jit: Jit) -> Callable:
    """`find_owner(low, high, ends, position)`: among adjacent stretches with these ends, the one with `position`."""
    return make_bisect(jit(lambda ends, owner, position: load_one(ends, owner) <= position), jit)
