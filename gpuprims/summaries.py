"""Reductions whose state is more than their result. Each is a recipe for the general machinery."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ._calls.call import Call
from ._calls.dispatch import dispatch
from ._calls.options import several_axes
from ._calls.recipes import inexact_type, mean_recipe, position_recipe
from ._calls.rows import plan_reduction
from ._calls.rules import Recipe
from ._core import dtypes, operators
from ._core.folds import Fold
from ._core.functions import Function
from ._dask import is_chunked, refuse
from .reductions import _Axis, reduce

__all__ = ["argmax", "argmin", "logsumexp", "mean", "minmax", "var"]


def argmin(
    x: Any, axis: _Axis = None, *, out: Any = None, keepdims: bool = False, device: Any = None, stream: Any = None
) -> Any:
    """The index of the first smallest value, or of the first NaN. Over several axes it counts in C order."""
    if is_chunked(x):
        return _lazily(out, stream).summarise(x, "argmin", axis, None, None, keepdims, device)
    return dispatch(_plan_position, {"x": x, "out": out}, (False, axis, keepdims), device, stream)


def argmax(
    x: Any, axis: _Axis = None, *, out: Any = None, keepdims: bool = False, device: Any = None, stream: Any = None
) -> Any:
    """The index of the first largest value, or of the first NaN. Over several axes it counts in C order.

    >>> int(argmax([0, 0, 5, 5, 5]))
    2
    """
    if is_chunked(x):
        return _lazily(out, stream).summarise(x, "argmax", axis, None, None, keepdims, device)
    return dispatch(_plan_position, {"x": x, "out": out}, (True, axis, keepdims), device, stream)


def minmax(
    x: Any, axis: _Axis = None, *, out: Any = None, keepdims: bool = False, initial: Any = None, where: Any = None,
    device: Any = None, stream: Any = None,
) -> tuple[Any, Any]:  # fmt: skip
    """`(min, max)` from one pass. `out` is a pair; `initial` is a pair, or one value for both.

    >>> minmax([[3, 1, 4], [1, 5, 9]], axis=1)
    (array([1, 1]), array([4, 9]))
    """
    initial = initial if initial is None or isinstance(initial, tuple) else (initial, initial)
    if is_chunked(x):
        starts = zip(("min", "max"), initial or (None, None), strict=True)
        return tuple(
            _lazily(out, stream).reduce(x, op, axis, None, start, where, None, keepdims, device) for op, start in starts
        )
    arguments = {"x": x, "where": None if where is True else where, "initial": initial, "out": out}
    return dispatch(_plan_minmax, arguments, (axis, keepdims), device, stream)


def mean(
    x: Any, axis: _Axis = None, *, dtype: Any = None, out: Any = None, keepdims: bool = False, where: Any = None,
    device: Any = None, stream: Any = None,
) -> Any:  # fmt: skip
    """The mean along `axis`: float64 for integers, and NaN of nothing."""
    if is_chunked(x):
        return _lazily(out, stream).summarise(x, "mean", axis, dtype, where, keepdims, device)
    arguments = {"x": x, "where": None if where is True else where, "out": out}
    return dispatch(_plan_mean, arguments, (axis, dtype, keepdims), device, stream)


def var(
    x: Any, axis: _Axis = None, *, dtype: Any = None, out: Any = None, ddof: float = 0, keepdims: bool = False,
    where: Any = None, correction: float | None = None, device: Any = None, stream: Any = None,
) -> Any:  # fmt: skip
    """The variance along `axis`, in one pass, accurate however far the mean is from zero.

    The divisor is the count minus `ddof`, whose other name is `correction`.

    >>> float(var(np.float32([1e6 - 1, 1e6 + 1])))
    1.0
    """
    if correction is not None and ddof:
        raise ValueError(f"ddof is {ddof!r} and correction is {correction!r}; they are one thing, so give only one")
    ddof = ddof if correction is None else correction
    if is_chunked(x):
        merge = _make_merge_moments(x.dtype.kind == "c")
        return _lazily(out, stream).variance(x, merge, axis, dtype, ddof, where, keepdims, device)
    arguments = {"x": x, "where": None if where is True else where, "out": out}
    return dispatch(_plan_var, arguments, (axis, dtype, ddof, keepdims), device, stream)


def logsumexp(
    x: Any, axis: _Axis = None, *, dtype: Any = None, out: Any = None, keepdims: bool = False, initial: Any = None,
    where: Any = None, device: Any = None, stream: Any = None,
) -> Any:  # fmt: skip
    """`log(sum(exp(x)))` along `axis`, without overflow."""
    return reduce(
        x, "logaddexp", axis=axis, dtype=dtype, initial=initial, where=where, keepdims=keepdims, out=out,
        device=device, stream=stream,
    )  # fmt: skip


def _lazily(out: Any, stream: Any) -> Any:
    from ._dask import rows

    refuse(out=out, stream=stream)
    return rows


def _plan_position(call: Call, largest: bool, axis: _Axis, keepdims: bool) -> None:
    x, (name,) = call.array("x"), call.types("x")
    if any(x.shape[one] == 0 for one in several_axes(axis, len(x.shape))):
        raise ValueError(f"x has shape {x.shape} and axis is {axis}; there must be at least one value to choose from")
    plan_reduction(call, (x,), position_recipe(call, name, largest), axis, keepdims)


def _plan_minmax(call: Call, axis: _Axis, keepdims: bool) -> None:
    x, (name,) = call.array("x"), call.types("x")
    working = dtypes.working(name)
    both = operators.function_of("min", working), operators.function_of("max", working)
    fold = Fold((working, working), both, transform=Function.of(lambda value: (value, value)), read=(working,))
    plan_reduction(call, (x,), Recipe(fold, (name, name), tupled=True, commutative=True), axis, keepdims)


def _plan_mean(call: Call, axis: _Axis, dtype: Any, keepdims: bool) -> None:
    x, (name,) = call.array("x"), call.types("x")
    plan_reduction(call, (x,), mean_recipe(call, name, dtype, counting=False), axis, keepdims)


def _make_merge_moments(is_complex: bool) -> Callable:
    square = (lambda z: z.real * z.real + z.imag * z.imag) if is_complex else (lambda v: v * v)

    def merge(a: tuple, b: tuple) -> tuple:
        """Chan's update of (count, first value, mean minus first value, sum of squared deviations).

        Measuring the mean from a value nearby keeps the digits that a large mean would round away.
        """
        count = a[0] + b[0]
        gap, share = (b[1] - a[1]) + (b[2] - a[2]), b[0] / count
        return count, a[1], a[2] + gap * share, a[3] + b[3] + square(gap) * (a[0] * share)

    return merge


def _plan_var(call: Call, axis: _Axis, dtype: Any, ddof: float, keepdims: bool) -> None:
    x, (name,) = call.array("x"), call.types("x")
    if not isinstance(ddof, int | float | np.integer | np.floating):
        raise TypeError(f"ddof is {ddof!r}; it must be a real number")
    result, lost = inexact_type(call, dtypes.real_part(dtypes.inexact(name)), dtype), float(ddof)
    real = dtypes.real_part(dtypes.working(dtypes.inexact(result)))
    value = dtypes.promoted(dtypes.working(dtypes.inexact(name)), real)  # so that no digit is lost before subtracting
    fold = Fold(
        (real, value, value, real),
        Function.of(_make_merge_moments(dtypes.kind(value) == "c")),
        tupled=True,
        transform=Function.of(lambda v: (1, v, 0, (v - v).real + (v - v).imag)),  # NaN unless v is finite
        read=(dtypes.working(name),),
        finish=Function.of(lambda state, count: (state[3] / (count - lost if count > lost else 0.0),)),
    )
    plan_reduction(call, (x,), Recipe(fold, (result,), identity=(0, 0, 0, 0), commutative=True), axis, keepdims)
