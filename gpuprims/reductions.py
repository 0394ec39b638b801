"""Reductions: `reduce`, and its named forms."""

from collections.abc import Callable
from typing import Any

from ._arrays import BY_TYPE
from ._calls.call import Call
from ._calls.dispatch import dispatch, dispatch_plain
from ._calls.options import check_choice
from ._calls.rows import plan_reduction
from ._calls.rules import recipe_for
from ._core.functions import Function
from ._core.operators import Custom, resolve
from ._dask import is_chunked, refuse

__all__ = ["all", "any", "max", "min", "prod", "reduce", "sum"]

_METHODS = ("auto", "recursive")
_Axis = int | tuple[int, ...] | None


def reduce(
    x: Any,
    op: Any = "add",
    *,
    axis: _Axis = None,
    dtype: Any = None,
    initial: Any = None,
    where: Any = None,
    transform: Callable | None = None,
    keepdims: bool = False,
    out: Any = None,
    method: str = "auto",
    device: Any = None,
    stream: Any = None,
) -> Any:
    """Combine the values of `x` (an array, or a tuple of arrays) along `axis` with the associative operator `op`.

    `initial` is combined first. `where` masks values out, and `transform` is applied to each value as it is read.
    `method="recursive"` leaves one partial result per block and calls itself on those until one block is left.

    >>> int(reduce([3, 1, 4], "max"))
    4
    >>> reduce([[1, 2], [3, 4]], axis=1, transform=lambda v: v * v)
    array([ 5, 25])
    """
    if transform is not None and not callable(transform):
        raise TypeError(f"transform is {transform!r}; it must be a function of one value")
    if is_chunked(x, where):
        from ._dask import rows

        refuse(out=out, stream=stream)
        check_choice("method", method, _METHODS)
        return rows.reduce(x, op, axis, dtype, initial, where, transform, keepdims, device)
    arguments = {"x": x, "where": None if where is True else where, "initial": initial, "out": out}
    options = resolve(op), axis, dtype, transform and Function.of(transform), keepdims, method
    return dispatch(_plan_reduce, arguments, options, device, stream)


def _plan_reduce(
    call: Call, op: str | Custom, axis: _Axis, dtype: Any, transform: Function | None, keepdims: bool, method: str
) -> None:
    check_choice("method", method, _METHODS)
    source = call.values("x")
    recipe = recipe_for(call, call.types("x"), call.is_tuple("x"), op, dtype, transform)
    if op in ("min", "max"):  # NumPy's rule: the type's limit is no one's minimum
        recipe = recipe._replace(identity=None)
    plan_reduction(call, source, recipe, axis, keepdims, method)


def _named(name: str, op: str, doc: str) -> Callable[..., Any]:
    def named(
        x: Any,
        axis: _Axis = None,
        *,
        dtype: Any = None,
        initial: Any = None,
        where: Any = None,
        transform: Callable | None = None,
        keepdims: bool = False,
        out: Any = None,
        method: str = "auto",
        device: Any = None,
        stream: Any = None,
    ) -> Any:
        if initial is where is transform is out is device is stream is None and type(x) in BY_TYPE:
            return dispatch_plain(_plan_reduce, x, op, axis, dtype, None, keepdims, method)
        return reduce(
            x, op, axis=axis, dtype=dtype, initial=initial, where=where, transform=transform, keepdims=keepdims,
            out=out, method=method, device=device, stream=stream,
        )  # fmt: skip

    named.__name__ = named.__qualname__ = name
    named.__doc__ = f"{doc} See `reduce` for the keywords."
    return named


sum = _named("sum", "add", "The sum along `axis`. Bool and small integers widen to 64 bits.")
prod = _named("prod", "mul", "The product along `axis`. Bool and small integers widen to 64 bits.")
min = _named("min", "min", "The smallest value along `axis`, or NaN if there is one.")
max = _named("max", "max", "The largest value along `axis`, or NaN if there is one.")


def any(
    x: Any, axis: _Axis = None, *, out: Any = None, keepdims: bool = False, where: Any = None,
    device: Any = None, stream: Any = None,
) -> Any:  # fmt: skip
    """Whether any value along `axis` is not zero."""
    return reduce(x, "or", axis=axis, dtype=bool, where=where, keepdims=keepdims, out=out, device=device, stream=stream)


def all(
    x: Any, axis: _Axis = None, *, out: Any = None, keepdims: bool = False, where: Any = None,
    device: Any = None, stream: Any = None,
) -> Any:  # fmt: skip
    """Whether no value along `axis` is zero."""
    return reduce(
        x, "and", axis=axis, dtype=bool, where=where, keepdims=keepdims, out=out, device=device, stream=stream
    )
