"""Reductions: `reduce`, and its named forms."""

from collections.abc import Callable
from typing import Any

from ._model.aliases import Array, Arrays, Axes, Device, DType, Initial, OperatorLike, Stream
from ._model.operators import resolve
from ._ops import reductions as ops
from ._ops import times
from ._ops.options import plain_axis
from ._ops.transforms import bind
from ._runtime.dispatch import dispatch
from ._runtime.public import public

__all__ = ["all", "any", "max", "min", "prod", "reduce", "sum"]


@public
def reduce(
    x: Arrays,
    op: OperatorLike = "add",
    *,
    axis: Axes = None,
    dtype: DType = None,
    initial: Initial = None,
    where: Array = None,
    transform: Callable | None = None,
    skipna: bool = False,
    any_order: bool = False,
    keepdims: bool = False,
    out: Arrays = None,
    method: str = "auto",
    device: Device = None,
    stream: Stream = None,
) -> Arrays:
    """Combine the values of `x` (an array, or a tuple of arrays) along `axis` with the associative operator `op`.

    `initial` is combined first. `where` masks values out, and `transform` is applied to each value as it is read.
    `skipna` leaves out each value that is then NaN.
    With `any_order`, a sum's bits depend only on its terms: not on their order, the layout or the device.
    `method="recursive"` leaves one partial result per block and calls itself on those until one block is left.

    >>> int(reduce([3, 1, 4], "max"))
    4
    >>> reduce([[1, 2], [3, 4]], axis=1, transform=lambda v: v * v)
    array([ 5, 25])
    """
    arguments = {"x": x, "where": None if where is True else where, "initial": initial, "out": out}
    function = bind(arguments, transform)
    options = resolve(op), plain_axis(axis, several=True), dtype, function, keepdims, method, skipna, any_order
    return dispatch(ops.reduce, arguments, options, device, stream)


def _named(name: str, op: str, doc: str) -> Callable[..., Any]:
    takes_times = op in ("min", "max")

    def named(
        x: Arrays,
        axis: Axes = None,
        *,
        dtype: DType = None,
        initial: Initial = None,
        where: Array = None,
        transform: Callable | None = None,
        skipna: bool = False,
        any_order: bool = False,
        keepdims: bool = False,
        out: Arrays = None,
        method: str = "auto",
        device: Device = None,
        stream: Stream = None,
    ) -> Arrays:
        if takes_times and times.has_times(x):
            if dtype is not None or transform is not None:
                raise TypeError("x holds dates or durations, which take neither dtype nor transform")

            def of_numbers(numbers: Array, start: Initial) -> Array:
                return reduce(
                    numbers, op, axis=axis, initial=start, where=where, keepdims=keepdims, method=method,
                    device=device, stream=stream,
                )  # fmt: skip

            return times.extreme(of_numbers, x, op == "max", skipna, initial, out)
        if initial is where is transform is out is device is stream is None:  # the short way
            axis = axis if axis is None or type(axis) is int else plain_axis(axis, several=True)
            options = op, axis, dtype, None, keepdims, method, skipna, any_order
            return dispatch(ops.reduce, {"x": x}, options, None, None)
        return reduce(
            x, op, axis=axis, dtype=dtype, initial=initial, where=where, transform=transform, skipna=skipna,
            any_order=any_order, keepdims=keepdims, out=out, method=method, device=device, stream=stream,
        )  # fmt: skip

    named.__name__ = named.__qualname__ = name
    named.__doc__ = f"{doc} See `reduce` for the keywords."
    return public(named)


sum = _named("sum", "add", "The sum along `axis`. Bool and small integers widen to 64 bits.")
prod = _named("prod", "mul", "The product along `axis`. Bool and small integers widen to 64 bits.")
min = _named("min", "min", "The smallest value along `axis`, or NaN if there is one.")
max = _named("max", "max", "The largest value along `axis`, or NaN if there is one.")


@public
def any(
    x: Array, axis: Axes = None, *, out: Arrays = None, keepdims: bool = False, where: Array = None,
    device: Device = None, stream: Stream = None,
) -> Arrays:  # fmt: skip
    """Whether any value along `axis` is not zero."""
    return reduce(x, "or", axis=axis, dtype=bool, where=where, keepdims=keepdims, out=out, device=device, stream=stream)


@public
def all(
    x: Array, axis: Axes = None, *, out: Arrays = None, keepdims: bool = False, where: Array = None,
    device: Device = None, stream: Stream = None,
) -> Arrays:  # fmt: skip
    """Whether no value along `axis` is zero."""
    return reduce(
        x, "and", axis=axis, dtype=bool, where=where, keepdims=keepdims, out=out, device=device, stream=stream
    )
