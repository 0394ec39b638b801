"""Keeping and repeating rows."""

from collections.abc import Callable

import numpy as np

from ._algorithms.copy.repeat import repeat_rows
from ._algorithms.select import choose
from ._algorithms.select.problem import IS_NONZERO, Selection
from ._call.call import Call
from ._call.dispatch import dispatch
from ._call.options import size_argument
from ._call.validation import TOO_MANY, Finding, Validation, settled_total
from ._model.aliases import Array, Arrays, Device, Stream
from ._model.functions import Function
from ._model.views import Shape, View

__all__ = ["flatnonzero", "repeat", "select"]


def select(
    x: Array, keep: Array | Callable, *, trim: bool = True, device: Device = None, stream: Stream = None
) -> Arrays:
    """The rows of `x` where the mask `keep` is true, or the values of a 1-D `x` for which the function `keep` is.

    `trim=False` gives `(full-length array, count)`, and does not wait for the GPU.

    >>> select([3, -1, 4], lambda v: v > 0)
    array([3, 4])
    """
    if callable(keep):
        return dispatch(_select, {"x": x}, (Function.of(keep, "keep"), trim), device, stream)
    return dispatch(_select, {"x": x, "keep": keep}, (None, trim), device, stream)


def flatnonzero(x: Array, *, trim: bool = True, device: Device = None, stream: Stream = None) -> Arrays:
    """The int64 positions, in the flattened array, of the values that are not zero. See `select` for `trim`.

    >>> flatnonzero([[0, 7], [1, 0]])
    array([1, 2])
    """
    return dispatch(_flatnonzero, {"x": x}, (trim,), device, stream)


def repeat(
    x: Array,
    counts: Array,
    *,
    size: int | None = None,
    check: bool = True,
    device: Device = None,
    stream: Stream = None,
) -> Arrays:
    """Each row of `x` as many times as `counts` says, which undoes `run_length_encode`.

    `size` is the counts' total. With it and `check=False`, the call does not wait for the GPU.

    >>> repeat([5, 8, 9], [3, 0, 1])
    array([5, 5, 5, 9])
    """
    return dispatch(_repeat, {"x": x, "counts": counts, "size": size_argument("size", size)}, (check,), device, stream)


def _rows(call: Call) -> View:
    x = call.array("x")
    if not x.shape:
        raise ValueError("x is a scalar; it must have at least one axis")
    return x


def _results(call: Call, name: str, shape: Shape, trim: bool) -> tuple[View, View]:
    target, total = call.result(name, shape), call.result("int64", ())
    call.returns(target if trim else (target, total))
    if trim:
        call.trim((target,), total)
    return target, total


def _select(call: Call, keep: Function | None, trim: bool) -> None:
    x = _rows(call)
    tested = x if keep else call.array("keep", "b")
    if tested.shape != x.shape[:1]:
        wanted = (
            "x must be 1-D when keep is a function"
            if keep
            else f"keep has shape {tested.shape} and must match its first axis"
        )
        raise ValueError(f"x has shape {x.shape}; {wanted}")
    target, total = _results(call, x.type, x.shape, trim)
    if len(x.shape) == 1:
        call.then(choose.select, Selection(tested, x.as_bits(), target.as_bits(), total, keep or IS_NONZERO))
    else:
        call.then(choose.select_rows, Selection(tested, x, target, total))


def _flatnonzero(call: Call, trim: bool) -> None:
    x = call.array("x")
    target, total = _results(call, "int64", (x.size,), trim)
    call.then(choose.select, Selection(x, View.positions("int64", x.shape), target, total))


def _judge_count(item: tuple) -> tuple:
    position, given, _ = item
    count = np.int64(given)
    return 1 if given < 0 else 0, position, count, count if count >= 0 or given < 0 else TOO_MANY


def _repeat(call: Call, check: bool) -> None:
    x = _rows(call)
    counts = call.array("counts", "biu").broadcast(x.shape[:1], "counts")

    def settle(found: Finding, size: int) -> int:
        if found.fault and check:
            raise ValueError(f"counts[{found.position}] is {found.value}; it must not be negative")
        return settled_total(found, size, "the total of counts")

    size = call.sizes.get("size", -1)
    if check or "size" not in call.sizes:
        size = call.measure(Validation(lambda _: (counts,), (size,), _judge_count, settle))
    call.then(repeat_rows, x, counts, *call.targets((x.type,), (size, *x.shape[1:])))
