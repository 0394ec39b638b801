"""Rolling windows."""

import datetime
import numbers
from typing import Any

import numpy as np

from ._model.aliases import Array, Arrays, Device, DType, Initial, OperatorLike, Stream
from ._model.operators import resolve
from ._ops import windows as ops
from ._ops.options import plain_axis, real_number, size_argument
from ._runtime.dispatch import dispatch
from ._runtime.public import public

__all__ = ["rolling"]

_LONGEST = 1 << 50  # no array is as long, so a window of more items holds no more


@public
def rolling(
    x: Arrays, window: Any, op: OperatorLike = "mean", *, axis: int = -1, on: Array = None, center: bool = False,
    min_count: int = 1, skipna: bool = False, ddof: float = 0, fill_value: Initial = None, dtype: DType = None,
    out: Arrays = None, device: Device = None, stream: Stream = None,
) -> Arrays:  # fmt: skip
    """For each place along `axis`, `op` of the `window` items that end there, or with `center` lie around it.

    `op` is an operator, "mean", "var", "std" or "count". A window in which fewer than `min_count` items count gives
    `fill_value`, or NaN. With `on`, times that do not decrease, `window` is a span of time, open at its start.

    >>> rolling([1.0, 2.0, 6.0, 4.0], 2)
    array([1. , 1.5, 4. , 5. ])
    >>> rolling([1, 2, 6, 4], 10, "sum", on=[0, 5, 10, 30])
    array([1, 3, 8, 4])
    """
    if axis is None or min_count is None:
        raise TypeError(f"{'axis' if axis is None else 'min_count'} is None; it must be an integer")
    arguments = {"x": x, "min_count": size_argument("min_count", min_count), "fill_value": fill_value, "out": out}
    if on is None:
        arguments["window"] = _number_of_items(window)
    elif center:
        raise ValueError("on and center are both given; a window by time ends at its item")
    else:
        arguments["on"], arguments["span"] = _times_and_span(on, window)
    ddof = ddof if type(ddof) is int else real_number("ddof", ddof)
    options = resolve(op, ops.STATISTICS), plain_axis(axis), center, skipna, ddof, dtype, False
    return dispatch(ops.rolling, arguments, options, device, stream)


def _number_of_items(window: Any) -> int:
    if isinstance(window, bool | np.timedelta64) or not hasattr(window, "__index__"):
        raise TypeError(f"window is {window!r}; it must be an integer, or with on= a span of time")
    if window < 1:
        raise ValueError(f"window is {window}; it must be positive")
    return _LONGEST if window > _LONGEST else size_argument("window", window) or 1


def _times_and_span(on: Any, window: Any) -> tuple[Array, float]:
    """Dates become whole numbers of their own unit."""
    dtype = np.asarray(on[:1]).dtype if isinstance(on, list | tuple) else getattr(on, "dtype", None)
    are_dates, span = getattr(dtype, "kind", None) in ("m", "M"), window
    is_duration = isinstance(window, datetime.timedelta | np.timedelta64)
    if are_dates != is_duration or not (is_duration or isinstance(window, numbers.Real)):
        wanted = "dates, it must be a timedelta" if are_dates else "numbers, it must be a number"
        raise TypeError(f"window is {window!r}; since on has {wanted}")
    if are_dates:
        dates = np.asarray(on, getattr(dtype, "base", None) if hasattr(dtype, "tz") else None)  # pandas' zones: as UTC
        if np.isnat(dates).any():
            raise ValueError(f"on[{np.isnat(dates).argmax()}] is NaT; it must be a time")
        duration = window.to_numpy() if hasattr(window, "to_numpy") else np.timedelta64(window)
        tick = np.ones((), dates.dtype.str.replace("M8", "m8"))
        on, span = dates.astype(np.int64), 0 if np.isnat(duration) else -int(-duration // tick)
    if not span > 0:
        raise ValueError(f"window is {window!r}; it must be positive")
    return on, int(span) if isinstance(span, numbers.Integral) and span < 2**63 else float(span)
