"""Reductions whose state is more than their result. Each is a fold for the general machinery."""

from ._model.aliases import Array, Arrays, Axes, Device, DType, Initial, Stream
from ._ops import reductions as ops
from ._ops.options import plain_axis, real_number
from ._runtime.dispatch import dispatch
from ._runtime.public import public
from .reductions import reduce

__all__ = ["argmax", "argmin", "logsumexp", "mean", "minmax", "std", "var"]


@public
def argmin(
    x: Array,
    axis: Axes = None,
    *,
    out: Arrays = None,
    keepdims: bool = False,
    skipna: bool = False,
    device: Device = None,
    stream: Stream = None,
) -> Array:
    """The index of the first smallest value, or of the first NaN. Over several axes it counts in C order.

    With `skipna` no NaN is chosen, and the index among only NaN is -1.
    """
    return dispatch(
        ops.position, {"x": x, "out": out}, (False, plain_axis(axis, several=True), keepdims, skipna), device, stream
    )


@public
def argmax(
    x: Array,
    axis: Axes = None,
    *,
    out: Arrays = None,
    keepdims: bool = False,
    skipna: bool = False,
    device: Device = None,
    stream: Stream = None,
) -> Array:
    """The index of the first largest value, or of the first NaN. Over several axes it counts in C order.

    With `skipna` no NaN is chosen, and the index among only NaN is -1.

    >>> int(argmax([0, 0, 5, 5, 5]))
    2
    """
    return dispatch(
        ops.position, {"x": x, "out": out}, (True, plain_axis(axis, several=True), keepdims, skipna), device, stream
    )


@public
def minmax(
    x: Array, axis: Axes = None, *, out: Arrays = None, keepdims: bool = False, initial: Initial = None,
    where: Array = None, skipna: bool = False, device: Device = None, stream: Stream = None,
) -> tuple[Array, Array]:  # fmt: skip
    """`(min, max)` from one pass. `out` is a pair; `initial` is a pair, or one value for both.

    >>> minmax([[3, 1, 4], [1, 5, 9]], axis=1)
    (array([1, 1]), array([4, 9]))
    """
    initial = initial if initial is None or isinstance(initial, tuple) else (initial, initial)
    arguments = {"x": x, "where": None if where is True else where, "initial": initial, "out": out}
    return dispatch(ops.minmax, arguments, (plain_axis(axis, several=True), keepdims, skipna), device, stream)


@public
def mean(
    x: Array, axis: Axes = None, *, dtype: DType = None, out: Arrays = None, keepdims: bool = False,
    where: Array = None, skipna: bool = False, any_order: bool = False, device: Device = None, stream: Stream = None,
) -> Array:  # fmt: skip
    """The mean along `axis`: float64 for integers, and NaN of nothing. `any_order` is as in `reduce`."""
    arguments = {"x": x, "where": None if where is True else where, "out": out}
    options = plain_axis(axis, several=True), dtype, keepdims, skipna, any_order
    return dispatch(ops.mean, arguments, options, device, stream)


@public
def var(
    x: Array, axis: Axes = None, *, dtype: DType = None, out: Arrays = None, ddof: float = 0, keepdims: bool = False,
    where: Array = None, correction: float | None = None, skipna: bool = False, device: Device = None,
    stream: Stream = None,
) -> Array:  # fmt: skip
    """The variance along `axis`, in one pass, accurate however far the mean is from zero.

    The divisor is the count minus `ddof`, whose other name is `correction`.

    >>> import numpy as np
    >>> float(var(np.float32([1e6 - 1, 1e6 + 1])))
    1.0
    """
    arguments = {"x": x, "where": None if where is True else where, "out": out}
    options = plain_axis(axis, several=True), dtype, _ddof(ddof, correction), keepdims, False, skipna
    return dispatch(ops.variance, arguments, options, device, stream)


@public
def std(
    x: Array, axis: Axes = None, *, dtype: DType = None, out: Arrays = None, ddof: float = 0, keepdims: bool = False,
    where: Array = None, correction: float | None = None, skipna: bool = False, device: Device = None,
    stream: Stream = None,
) -> Array:  # fmt: skip
    """The standard deviation along `axis`: the square root of `var`, rounded once.

    >>> float(std([1.0, 5.0]))
    2.0
    """
    arguments = {"x": x, "where": None if where is True else where, "out": out}
    options = plain_axis(axis, several=True), dtype, _ddof(ddof, correction), keepdims, True, skipna
    return dispatch(ops.variance, arguments, options, device, stream)


def _ddof(ddof: float, correction: float | None) -> float:
    if correction is not None and ddof:
        raise ValueError(f"ddof is {ddof!r} and correction is {correction!r}; they are one thing, so give only one")
    ddof = ddof if correction is None else correction
    return ddof if type(ddof) is int else real_number("ddof", ddof)


@public
def logsumexp(
    x: Array, axis: Axes = None, *, dtype: DType = None, out: Arrays = None, keepdims: bool = False,
    initial: Initial = None, where: Array = None, device: Device = None, stream: Stream = None,
) -> Array:  # fmt: skip
    """`log(sum(exp(x)))` along `axis`, without overflow."""
    return reduce(
        x, "logaddexp", axis=axis, dtype=dtype, initial=initial, where=where, keepdims=keepdims, out=out,
        device=device, stream=stream,
    )  # fmt: skip
