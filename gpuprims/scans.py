"""Scans: `scan`, its named forms, and the linear recurrence."""

from collections.abc import Callable
from typing import Any

from ._arrays import BY_TYPE
from ._arrays.host import PYTHON_SCALARS
from ._calls.call import Call, broadcast_together
from ._calls.dispatch import dispatch, dispatch_plain
from ._calls.options import check_choice, one_axis
from ._calls.rows import plan_scan, scan_axes, scan_targets
from ._calls.rules import Recipe, constants, initial_views, opening_for, recipe_for
from ._core import dtypes
from ._core.axes import arrange
from ._core.folds import Fold
from ._core.functions import Function
from ._core.operators import Custom, resolve
from ._core.problems import Problem
from ._dask import is_chunked, refuse
from ._tasks.copies import copy

__all__ = ["cummax", "cummin", "cumprod", "cumsum", "linear_recurrence", "logcumsumexp", "scan"]


def scan(
    x: Any,
    op: Any = "add",
    *,
    axis: int | None = None,
    exclusive: bool = False,
    reverse: bool = False,
    initial: Any = None,
    include_initial: bool = False,
    dtype: Any = None,
    out: Any = None,
    method: str = "auto",
    device: Any = None,
    stream: Any = None,
) -> Any:
    """The running results of the associative operator `op` along `axis`; with `axis=None`, of the flattened array.

    `exclusive` leaves each place's own value out. `include_initial` gives one more value, so counts become offsets.
    `method="blelloch"` is the up-sweep and down-sweep through global memory; `"auto"` reads the array once.

    >>> scan([3, 1, 4], include_initial=True)
    array([0, 3, 4, 8])
    >>> scan([0, 7, 0, 0, 2], lambda a, b: b if b else a)
    array([0, 7, 7, 7, 2])
    """
    if is_chunked(x):
        from ._dask import rows

        refuse(out=out, stream=stream)
        return rows.scan(x, op, axis, exclusive, reverse, initial, include_initial, dtype, method, device)
    options = resolve(op), axis, exclusive, reverse, include_initial, dtype, method
    return dispatch(_plan_scan, {"x": x, "initial": initial, "out": out}, options, device, stream)


def _plan_scan(
    call: Call, op: str | Custom, axis: int | None, exclusive: bool, reverse: bool, include_initial: bool,
    dtype: Any, method: str,
) -> None:  # fmt: skip
    check_choice("method", method, ("auto", "blelloch"))
    if exclusive and include_initial:
        raise ValueError("exclusive and include_initial are both set; include_initial alone gives both ends")
    source, along = scan_axes(call.values("x"), axis)
    recipe = recipe_for(call, call.types("x"), call.is_tuple("x"), op, dtype)
    rows = tuple(size for other, size in enumerate(source[0].shape) if other not in along)
    fold, opening = opening_for(call, recipe, rows, "the first place" if exclusive or include_initial else None)
    opening = tuple(view.with_axes(along) for view in opening)
    target, spare = scan_targets(call, source, recipe, axis, (-1 if reverse else 0) if include_initial else None)

    if include_initial:
        copy(call.plan, opening, spare)
    else:
        call.allow_in_place("x", source, target)
    plan_scan(call, Problem(fold, arrange(source, along), source, target, opening, bool(exclusive)), reverse, method)


def _named(name: str, op: str, doc: str) -> Callable[..., Any]:
    def named(
        x: Any,
        axis: int | None = None,
        *,
        exclusive: bool = False,
        reverse: bool = False,
        initial: Any = None,
        include_initial: bool = False,
        dtype: Any = None,
        out: Any = None,
        method: str = "auto",
        device: Any = None,
        stream: Any = None,
    ) -> Any:
        if initial is out is device is stream is None and type(x) in BY_TYPE:
            return dispatch_plain(_plan_scan, x, op, axis, exclusive, reverse, include_initial, dtype, method)
        return scan(
            x, op, axis=axis, exclusive=exclusive, reverse=reverse, initial=initial, include_initial=include_initial,
            dtype=dtype, out=out, method=method, device=device, stream=stream,
        )  # fmt: skip

    named.__name__ = named.__qualname__ = name
    named.__doc__ = f"{doc} See `scan` for the keywords."
    return named


cumsum = _named("cumsum", "add", "The running sum along `axis`. Bool and small integers widen to 64 bits.")
cumprod = _named("cumprod", "mul", "The running product along `axis`. Bool and small integers widen to 64 bits.")
cummin = _named("cummin", "min", "The running minimum along `axis`, NaN from the first NaN on.")
cummax = _named("cummax", "max", "The running maximum along `axis`, NaN from the first NaN on.")
logcumsumexp = _named("logcumsumexp", "logaddexp", "`log(cumsum(exp(x)))` along `axis`, without overflow.")


def linear_recurrence(
    a: Any, b: Any, *, axis: int = -1, initial: Any = 0, reverse: bool = False, device: Any = None, stream: Any = None
) -> Any:
    """`h[i] = a[i] * h[i - 1] + b[i]` along `axis`, from `h[-1] = initial`. With `reverse`, it uses `h[i + 1]`.

    `a` and `b` broadcast together, and either may be a scalar.

    >>> linear_recurrence(0.5, [4.0, 0.0, 1.0])
    array([4., 2., 2.])
    """
    # Leaving a zero out spares multiplying it by a product of `a` that may have overflowed.
    initial = None if type(initial) is int and initial == 0 else initial
    return dispatch(_plan_recurrence, {"a": a, "b": b, "initial": initial}, (axis, reverse), device, stream)


def _compose(first: tuple, then: tuple) -> tuple:
    """Two steps `h -> a * h + b` as one."""
    return first[0] * then[0], then[0] * first[1] + then[1]


def _plan_recurrence(call: Call, axis: int, reverse: bool) -> None:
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
    fold = Fold(types, Function.of(_compose), tupled=True, seeded=call.has("initial"), finish=offset)
    target, _ = scan_targets(call, source, Recipe(fold, (result,)), axis, None)
    opening = one.with_axes(along), start.with_axes(along)
    plan_scan(call, Problem(fold, arrange(source, along), source, target, opening), reverse)


def _common_type(call: Call) -> str:
    """NumPy's promotion of all the arguments: a Python number raises the kind, never the width."""
    result = "bool"
    for layout in sorted(call.layouts, key=lambda layout: layout.library is PYTHON_SCALARS):
        name = dtypes.name_of(layout.dtype, layout.argument)
        if layout.library is PYTHON_SCALARS:
            if dtypes.is_same_kind(name, result) or {dtypes.kind(name), dtypes.kind(result)} == {"i", "u"}:
                continue
            name = "complex64" if dtypes.kind(result) == "f" else name
        result = dtypes.promoted(result, name)
    return "int64" if result == "bool" else result
