"""Reading `window` and `on`, as the caller gives them."""

import datetime
import numbers
from typing import Any

import numpy as np

from .._model.aliases import Array
from .options import size_argument

_LONGEST = 1 << 50  # no array is as long, so a window of more items holds no more


def window_arguments(window: Any, on: Array, center: bool, min_count: int) -> dict[str, Any]:
    if min_count is None:
        raise TypeError("min_count is None; it must be an integer")
    least = size_argument("min_count", min_count)
    if on is None:
        return {"window": _number_of_items(window), "min_count": least}
    if center:
        raise ValueError("on and center are both given; a window by time ends at its item")
    times, span = _times_and_span(on, window)
    return {"on": times, "span": span, "min_count": least}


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
