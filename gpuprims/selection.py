"""Keeping and repeating rows."""

from typing import Any

import numpy as np

from ._calls.call import Call
from ._calls.dispatch import Steps, dispatch, dispatch_steps
from ._calls.surveys import TOO_MANY, Finding, survey
from ._core.functions import Function
from ._core.problems import Selection
from ._core.views import View
from ._dask import is_chunked, refuse
from ._tasks.copies import clear, take_rows
from ._tasks.lookups import repeat_rows

__all__ = ["flatnonzero", "repeat", "select"]

_IS_NONZERO = Function("is nonzero", lambda value: value != 0)


def select(x: Any, keep: Any, *, trim: bool = True, device: Any = None, stream: Any = None) -> Any:
    """The rows of `x` where the mask `keep` is true, or the values of a 1-D `x` for which the function `keep` is.

    `trim=False` gives `(full-length array, count)`, and does not wait for the GPU.

    >>> select([3, -1, 4], lambda v: v > 0)
    array([3, 4])
    """
    if is_chunked(x, keep):
        from ._dask import scattered

        refuse(stream=stream, trim=None if trim else trim)
        return scattered.select(x, keep, device)
    if callable(keep):
        return dispatch(_plan_select, {"x": x}, (Function.of(keep), trim), device, stream)
    return dispatch(_plan_select, {"x": x, "keep": keep}, (None, trim), device, stream)


def flatnonzero(x: Any, *, trim: bool = True, device: Any = None, stream: Any = None) -> Any:
    """The int64 positions, in the flattened array, of the values that are not zero. See `select` for `trim`.

    >>> flatnonzero([[0, 7], [1, 0]])
    array([1, 2])
    """
    return dispatch(_plan_flatnonzero, {"x": x}, (trim,), device, stream)


def repeat(
    x: Any, counts: Any, *, size: int | None = None, check: bool = True, device: Any = None, stream: Any = None
) -> Any:
    """Each row of `x` as many times as `counts` says, which undoes `run_length_encode`.

    `size` is the counts' total. With it and `check=False`, the call does not wait for the GPU.

    >>> repeat([5, 8, 9], [3, 0, 1])
    array([5, 5, 5, 9])
    """

    def work(steps: Steps) -> Any:
        return steps.run(_plan_repeat, steps.total(_plan_check, size, check, _reject_count, "the total of counts"))

    return dispatch_steps(work, {"x": x, "counts": counts}, device, stream)


def _rows(call: Call) -> View:
    x = call.array("x")
    if not x.shape:
        raise ValueError("x is a scalar; it must have at least one axis")
    return x


def _results(call: Call, name: str, shape: tuple[int, ...], trim: bool) -> tuple[View, View]:
    target, total = call.plan.result(name, shape), call.plan.result("int64", ())
    call.returns(target if trim else (target, total))
    if trim:
        call.trim((target,), total)
    return target, total


def _select(call: Call, selection: Selection) -> None:
    if selection.tested.size:
        call.backend.select(call.plan, selection)
    else:
        clear(call.plan, selection.total)


def _plan_select(call: Call, keep: Function | None, trim: bool) -> None:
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
        return _select(call, Selection(tested, x.as_bits(), target.as_bits(), total, keep or _IS_NONZERO))
    (rows,) = call.plan.temporary(("int64",), tested.shape)
    _select(call, Selection(tested, View.positions("int64", tested.shape), rows, total, _IS_NONZERO))
    take_rows(call.plan, (x,), 1, rows, (target,), total)


def _plan_flatnonzero(call: Call, trim: bool) -> None:
    x = call.array("x")
    target, total = _results(call, "int64", (x.size,), trim)
    _select(call, Selection(x, View.positions("int64", x.shape), target, total, _IS_NONZERO))


def _counts(call: Call) -> tuple[View, View]:
    x = _rows(call)
    return x, call.array("counts", "biu").broadcast(x.shape[:1], "counts")


def _judge_count(item: tuple) -> tuple:
    count = np.int64(item[1])
    return 1 if item[1] < 0 else 0, item[0], count, count if count >= 0 or item[1] < 0 else TOO_MANY


def _reject_count(found: Finding) -> None:
    raise ValueError(f"counts[{found.position}] is {found.value}; it must not be negative")


def _plan_check(call: Call) -> None:
    survey(call, _judge_count, _counts(call)[1:])


def _plan_repeat(call: Call, size: int) -> None:
    x, counts = _counts(call)
    (target,) = call.targets((x.type,), (size, *x.shape[1:]))
    repeat_rows(call.plan, x, counts, target)
