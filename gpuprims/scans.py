"""Scans: `scan`, its named forms, and the linear recurrence."""

from collections.abc import Callable
from typing import Any

from ._algorithms.copy.items import copy
from ._call.along_axes import declare_scan, scan_axes, scan_targets
from ._call.arrays.host import PYTHON_SCALARS
from ._call.call import Call, broadcast_together
from ._call.dispatch import dispatch
from ._call.options import check_choice, one_axis, plain_axis
from ._call.public import public
from ._call.rules import (
    constants,
    fold_for,
    initial_views,
    with_initial,
)
from ._model import dtypes
from ._model.aliases import Array, Arrays, Axis, Device, DType, Initial, OperatorLike, Stream
from ._model.axes import arrange
from ._model.folds import Fold
from ._model.functions import Function
from ._model.operators import Resolved, resolve
from ._model.problem import Problem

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
    dtype: DType = None,
    out: Arrays = None,
    method: str = "auto",
    device: Device = None,
    stream: Stream = None,
) -> Arrays:
    """The running results of the associative operator `op` along `axis`; with `axis=None`, of the flattened array.

    `exclusive` leaves each place's own value out. `include_initial` gives one more value, so counts become offsets.
    `method="blelloch"` is the up-sweep and down-sweep through global memory; `"auto"` reads the array once.

    >>> scan([3, 1, 4], include_initial=True)
    array([0, 3, 4, 8])
    >>> scan([0, 7, 0, 0, 2], lambda a, b: b if b else a)
    array([0, 7, 7, 7, 2])
    """
    options = resolve(op), plain_axis(axis), exclusive, reverse, include_initial, dtype, method
    return dispatch(_scan, {"x": x, "initial": initial, "out": out}, options, device, stream)


def _scan(
    call: Call, op: Resolved, axis: Axis, exclusive: bool, reverse: bool, include_initial: bool,
    dtype: DType, method: str,
) -> None:  # fmt: skip
    check_choice("method", method, ("auto", "blelloch"))
    if exclusive and include_initial:
        raise ValueError("exclusive and include_initial are both set; include_initial alone gives both ends")
    source, along = scan_axes(call.values("x"), axis)
    fold = fold_for(call, "x", op, dtype)
    rows = tuple(size for other, size in enumerate(source[0].shape) if other not in along)
    fold, initial = with_initial(call, fold, rows, "the first place" if exclusive or include_initial else None)
    initial = tuple(view.with_axes(along) for view in initial)
    target, spare = scan_targets(call, source, fold, axis, (-1 if reverse else 0) if include_initial else None)

    if include_initial:
        call.then(copy, initial, spare)
    else:
        call.allow_in_place("x", source, target)
    declare_scan(call, Problem(fold, arrange(source, along), source, target, initial, bool(exclusive)), reverse, method)


def _named(name: str, op: str, doc: str) -> Callable[..., Any]:
    def named(
        x: Arrays,
        axis: Axis = None,
        *,
        exclusive: bool = False,
        reverse: bool = False,
        initial: Initial = None,
        include_initial: bool = False,
        dtype: DType = None,
        out: Arrays = None,
        method: str = "auto",
        device: Device = None,
        stream: Stream = None,
    ) -> Arrays:
        if initial is out is device is stream is None and (axis is None or type(axis) is int):  # the short way
            return dispatch(_scan, {"x": x}, (op, axis, exclusive, reverse, include_initial, dtype, method), None, None)
        return scan(
            x, op, axis=axis, exclusive=exclusive, reverse=reverse, initial=initial, include_initial=include_initial,
            dtype=dtype, out=out, method=method, device=device, stream=stream,
        )  # fmt: skip

    named.__name__ = named.__qualname__ = name
    named.__doc__ = f"{doc} See `scan` for the keywords."
    return public(named)


cumsum = _named("cumsum", "add", "The running sum along `axis`. Bool and small integers widen to 64 bits.")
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
    device: Device = None,
    stream: Stream = None,
) -> Arrays:
    """`h[i] = a[i] * h[i - 1] + b[i]` along `axis`, from `h[-1] = initial`. With `reverse`, it uses `h[i + 1]`.

    `a` and `b` broadcast together, and either may be a scalar.

    >>> linear_recurrence(0.5, [4.0, 0.0, 1.0])
    array([4., 2., 2.])
    """
    # Leaving a zero out spares multiplying it by a product of `a` that may have overflowed.
    initial = None if type(initial) is int and initial == 0 else initial
    return dispatch(_recurrence, {"a": a, "b": b, "initial": initial}, (plain_axis(axis), reverse), device, stream)


def _compose(first: tuple, then: tuple) -> tuple:
    """Two steps `h -> a * h + b` as one."""
    return first[0] * then[0], then[0] * first[1] + then[1]


def _recurrence(call: Call, axis: int, reverse: bool) -> None:
    for argument in ("a", "b", "initial"):
        if call.has(argument):
            call.check_count(argument, 1, tupled=False)
    result = _common_type(call)
    types = (dtypes.working(result),) * 2
    source, _ = scan_axes(broadcast_together(call.views("a", types) + call.views("b", types), "a and b"), None)
    along = (one_axis(axis, len(source[0].shape), "an integer"),)
    rows = tuple(size for other, size in enumerate(source[0].shape) if other not in along)

    one, zero = (view.broadcast(rows, "initial") for view in constants(types, (1, 0)))
    (start,) = initial_views(call, types[:1], rows) if call.has("initial") else (zero,)
    offset = Function.of(lambda step, count: (step[1],))
    fold = Fold(types, Function.of(_compose), tupled=True, seeded=call.has("initial"), finish=offset, results=(result,))
    target, _ = scan_targets(call, source, fold, axis, None)
    initial = one.with_axes(along), start.with_axes(along)
    declare_scan(call, Problem(fold, arrange(source, along), source, target, initial), reverse)


def _common_type(call: Call) -> str:
    """NumPy's promotion of all the arguments: a Python number raises the kind, never the width."""
    result = "bool"
    for argument in sorted(call.arguments, key=lambda argument: argument.library is PYTHON_SCALARS):
        name = argument.view.type
        if argument.library is PYTHON_SCALARS:
            if dtypes.is_same_kind(name, result) or {dtypes.kind(name), dtypes.kind(result)} == {"i", "u"}:
                continue
            name = "complex64" if dtypes.kind(result) == "f" else name
        result = dtypes.promoted(result, name)
    return "int64" if result == "bool" else result
