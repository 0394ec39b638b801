"""Host dates and durations, which kernels see as int64.

NaT is the least int64. Where it must be the greatest, as NaN is, subtracting one from every value wraps it round.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._runtime.arrays.host import check_convertible
from .._runtime.overrides import override_for
from . import keys

_ARROW_TIMES = ("date32", "date64", "timestamp", "duration")


def has_times(value: Any) -> bool:
    """Every call that may take them asks this, so it is quick to say no."""
    dtype = getattr(value, "dtype", None)
    if dtype is not None:
        return getattr(dtype, "kind", None) in ("m", "M")
    if isinstance(value, list | tuple):
        return bool(value) and has_times(value[0])
    return str(getattr(value, "type", "")).startswith(_ARROW_TIMES)


def as_times(value: Any, argument: str) -> np.ndarray:
    """Dates with a time zone are taken in UTC."""
    override_for(keys.lay_out, {argument: value})  # it refuses lazy arrays
    check_convertible(value, argument)
    dtype = getattr(value, "dtype", None)
    if hasattr(dtype, "pyarrow_dtype"):
        value = getattr(value, "array", value).__arrow_array__()
    times = np.asarray(value, getattr(dtype, "base", None) if hasattr(dtype, "tz") else None)
    if times.dtype.kind not in "mM":
        raise TypeError(f"{argument} has type {times.dtype}; it must hold only dates, or only durations")
    return times.astype(times.dtype.newbyteorder("="), copy=False)


def in_one_unit(**arguments: Any) -> list[np.ndarray]:
    """The finer of their two."""
    (first, a), (second, b) = ((name, _times_beside(value, name)) for name, value in arguments.items())
    if a.dtype.kind != b.dtype.kind:
        raise TypeError(f"{first} has type {a.dtype} and {second} has {b.dtype}; both must be dates, or durations")
    common = np.promote_types(a.dtype, b.dtype)
    return [_in_unit(a, common, first), _in_unit(b, common, second)]


def _times_beside(value: Any, argument: str) -> np.ndarray:
    value = value.to_numpy() if not hasattr(value, "shape") and hasattr(value, "asm8") else value  # pandas' scalars
    if not has_times(value):
        raise TypeError(f"{argument} is not datetime64 or timedelta64, and the other array is; convert one of them")
    return as_times(value, argument)


def _in_unit(times: np.ndarray, dtype: np.dtype, argument: str) -> np.ndarray:
    """NumPy may let a finer unit overflow in silence."""
    if times.dtype == dtype:
        return times
    finer = times.astype(dtype)
    if (
        np.datetime_data(times.dtype)[0] != "generic"
        and (finer.astype(times.dtype).view("i8") != times.view("i8")).any()
    ):
        raise OverflowError(f"{argument} has a value that does not fit {dtype}; convert both to a coarser unit")
    return finer


def to_numbers(times: np.ndarray, nat_last: bool = True) -> np.ndarray:
    numbers = times.view(np.int64)
    return np.asarray(np.subtract(numbers, 1)) if nat_last else numbers


def from_numbers(numbers: Any, dtype: np.dtype, nat_last: bool = True) -> Any:
    return np.asarray(np.add(numbers, 1) if nat_last else numbers).view(dtype)[()]


def through_numbers(work: Callable, x: Any, out: Any = None, nat_last: bool = True) -> Any:
    """`work(numbers)` gives some of those numbers, or a tuple that starts with some."""
    times = as_times(x, "x")
    results = work(to_numbers(times, nat_last))
    values = from_numbers(results[0] if isinstance(results, tuple) else results, times.dtype, nat_last)
    if out is not None:
        if not isinstance(out, np.ndarray) or out.dtype != times.dtype:
            raise TypeError(f"out must be a NumPy array of the type of x, {times.dtype}")
        if out.shape != values.shape:
            raise ValueError(f"out has shape {out.shape}; the result has shape {values.shape}")
        out[...], values = values, out
    return (values, *results[1:]) if isinstance(results, tuple) else values


def extreme(reduce: Callable, x: Any, largest: bool, skipna: bool, initial: Any, out: Any) -> Any:
    """`reduce(numbers, initial)` gives their least or greatest. NaT is put where it wins, or with `skipna` loses."""
    nat_last = largest != bool(skipna)
    if initial is not None:
        x, initial = in_one_unit(x=x, initial=initial)
        initial = to_numbers(initial, nat_last)[()]
    return through_numbers(lambda numbers: reduce(numbers, initial), x, out, nat_last)
