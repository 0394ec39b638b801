"""Scans: `scan`, its named forms, and the linear recurrence."""

from collections.abc import Callable
from typing import Any

from ._model.aliases import Array, Arrays, Axis, Device, DType, Initial, OperatorLike, Stream
from ._model.operators import resolve
from ._ops import scans as ops
from ._ops.options import plain_axis
from ._ops.recurrences import recurrence
from ._ops.transforms import bind
from ._runtime.dispatch import dispatch
from ._runtime.public import public

__all__ = ["cummax", "cummin", "cumprod", "cumsum", "linear_recurrence", "logcumsumexp", "scan"]


@public
def scan(
    x: Arrays,
    op: OperatorLike = "add",
    *,
    axis: Axis = None,
    exclusive: bool = False,
    reverse: bool = False,
    initial: Initial = None,
    include_initial: bool = False,
    transform: Callable | None = None,
    skipna: bool = False,
    dtype: DType = None,
    out: Arrays = None,
    method: str = "auto",
    device: Device = None,
    stream: Stream = None,
) -> Arrays:
    """The running results of the associative operator `op` along `axis`; with `axis=None`, of the flattened array.

    `exclusive` leaves each place's own value out. `include_initial` gives one more value, so counts become offsets.
    `transform` is applied to each value as it is read.
    With `skipna`, a named operator passes over NaN, where the result repeats the one before.
    `method="blelloch"` is the up-sweep and down-sweep through global memory; `"auto"` reads the array once.

    >>> scan([3, 1, 4], include_initial=True)
    array([0, 3, 4, 8])
    >>> scan([0, 7, 0, 0, 2], lambda a, b: b if b else a)
    array([0, 7, 7, 7, 2])
    """
    arguments = {"x": x, "initial": initial, "out": out}
    function = bind(arguments, transform)
    options = resolve(op), plain_axis(axis), exclusive, reverse, include_initial, dtype, method, skipna, function
    return dispatch(ops.scan, arguments, (*options, False), device, stream)


@public
def cumsum(
    x: Arrays,
    axis: Axis = None,
    *,
    exclusive: bool = False,
    reverse: bool = False,
    initial: Initial = None,
    include_initial: bool = False,
    monotone: bool = False,
    any_order: bool = False,
    skipna: bool = False,
    dtype: DType = None,
    out: Arrays = None,
    method: str = "auto",
    device: Device = None,
    stream: Stream = None,
) -> Arrays:
    """The running sum along `axis`. Bool and small integers widen to 64 bits. See `scan` for the other keywords.

    `monotone` is for non-negative floats, such as probabilities: the result never falls, and at a zero it repeats the
    one before exactly. With `any_order`, each result is `sum(prefix, any_order=True)`, and so is monotone too.

    >>> cumsum([0.5, 0.0, 0.25], monotone=True)
    array([0.5 , 0.5 , 0.75])
    """
    arguments = {"x": x} if initial is out is None else {"x": x, "initial": initial, "out": out}
    axis = axis if axis is None or type(axis) is int else plain_axis(axis)  # this spares a call
    if monotone and not any_order:
        options = axis, exclusive, reverse, include_initial, dtype, method, skipna
        return dispatch(ops.monotone_cumsum, arguments, options, device, stream)
    of_scan = "add", axis, exclusive, reverse, include_initial, dtype, method, skipna, None, any_order
    return dispatch(ops.scan, arguments, of_scan, device, stream)


def _named(name: str, op: str, doc: str) -> Callable[..., Any]:
    def named(
        x: Arrays,
        axis: Axis = None,
        *,
        exclusive: bool = False,
        reverse: bool = False,
        initial: Initial = None,
        include_initial: bool = False,
        skipna: bool = False,
        dtype: DType = None,
        out: Arrays = None,
        method: str = "auto",
        device: Device = None,
        stream: Stream = None,
    ) -> Arrays:
        if initial is out is device is stream is None and (axis is None or type(axis) is int):  # the short way
            options = op, axis, exclusive, reverse, include_initial, dtype, method, skipna, None, False
            return dispatch(ops.scan, {"x": x}, options, None, None)
        return scan(
            x, op, axis=axis, exclusive=exclusive, reverse=reverse, initial=initial, include_initial=include_initial,
            skipna=skipna, dtype=dtype, out=out, method=method, device=device, stream=stream,
        )  # fmt: skip

    named.__name__ = named.__qualname__ = name
    named.__doc__ = f"{doc} See `scan` for the keywords."
    return public(named)


cumprod = _named("cumprod", "mul", "The running product along `axis`. Bool and small integers widen to 64 bits.")
cummin = _named("cummin", "min", "The running minimum along `axis`, NaN from the first NaN on.")
cummax = _named("cummax", "max", "The running maximum along `axis`, NaN from the first NaN on.")
logcumsumexp = _named("logcumsumexp", "logaddexp", "`log(cumsum(exp(x)))` along `axis`, without overflow.")


@public
def linear_recurrence(
    a: Array,
    b: Array,
    *,
    axis: int = -1,
    initial: Initial = 0,
    reverse: bool = False,
    offsets: Array = None,
    check: bool = True,
    dtype: DType = None,
    out: Array = None,
    device: Device = None,
    stream: Stream = None,
) -> Arrays:
    """`h[i] = a[i] * h[i - 1] + b[i]` along `axis`, from `h[-1] = initial`. With `reverse`, it uses `h[i + 1]`.

    `a` and `b` broadcast together, and either may be a scalar. `offsets` cuts the axis into packed sequences, each of
    which starts from `initial`; `check=False` trusts them, and does not wait for the GPU.

    >>> linear_recurrence(0.5, [4.0, 0.0, 1.0])
    array([4., 2., 2.])
    >>> linear_recurrence(0.5, [4.0, 0.0, 1.0], offsets=[0, 2, 3])
    array([4., 2., 1.])
    """
    # Leaving a zero out spares multiplying it by a product of `a` that may have overflowed.
    initial = None if type(initial) is int and initial == 0 else initial
    arguments = {"a": a, "b": b, "initial": initial, "offsets": offsets, "out": out}
    return dispatch(recurrence, arguments, (plain_axis(axis), reverse, check, dtype), device, stream)
