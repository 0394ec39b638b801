"""Checking the arguments that are not arrays: axes, sizes and choices."""

import numbers
import operator
from typing import Any

from numpy.exceptions import AxisError

_INT = frozenset([int])


def _whole_axis(axis: Any, accepted: str) -> int:
    if isinstance(axis, bool) or not hasattr(axis, "__index__"):
        raise TypeError(f"axis is {axis!r}; it must be {accepted}")
    return operator.index(axis)


def required_axis(axis: Any) -> int:
    return axis if type(axis) is int else _whole_axis(axis, "an integer")


def one_axis(axis: Any, ndim: int, accepted: str = "None or an integer") -> int:
    if not -ndim <= (axis := _whole_axis(axis, accepted)) < ndim:
        raise AxisError(axis, ndim)
    return axis % ndim


def several_axes(axis: Any, ndim: int) -> tuple[int, ...]:
    if axis is None:
        return tuple(range(ndim))
    if not ndim and axis in (0, -1):  # as in NumPy, a scalar counts as one item here
        return ()
    accepted = "None, an integer or a tuple of integers"
    axes = sorted(one_axis(one, ndim, accepted) for one in (axis if isinstance(axis, tuple) else (axis,)))
    if len(set(axes)) < len(axes):
        raise ValueError(f"axis is {axis!r}; it must not name an axis twice")
    return tuple(axes)


def check_choice(argument: str, value: Any, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise ValueError(f"{argument} is {value!r}; it must be {' or '.join(map(repr, choices))}")


def plain_axis(axis: Any, several: bool = False) -> Any:
    """Equal options share a plan, and 1.0 and True equal 1. So an axis of any other type is checked at each call."""
    if axis is None or type(axis) is int:
        return axis
    accepted = "None, an integer or a tuple of integers" if several else "None or an integer"
    if several and isinstance(axis, tuple):
        return axis if _INT.issuperset(map(type, axis)) else tuple(_whole_axis(one, accepted) for one in axis)
    return _whole_axis(axis, accepted)


def real_number(argument: str, value: Any) -> float:
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{argument} is {value!r}; it must be a real number")
    return float(value)


def size_argument(argument: str, value: Any) -> int | None:
    if value is None or type(value).__name__ == "SymInt":  # one of `torch.compile`'s, which is checked when it runs
        return value
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{argument} is {value!r}; it must be an integer")
    if (size := operator.index(value)) < 0:
        raise ValueError(f"{argument} is {size}; it must not be negative")
    return size
