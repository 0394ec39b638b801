"""Keeping and repeating rows."""

import numpy as np

from .._algorithms.copy.repeat import repeat_evenly, repeat_rows
from .._algorithms.select import choose
from .._algorithms.select.problem import IS_NONZERO, Selection
from .._algorithms.validation import TOO_MANY, Finding, Verdict, accepted, refused
from .._backends.protocol import HOST
from .._model.functions import Function
from .._model.views import Shape, View, Views
from .._runtime.call import Call
from .._runtime.op import INDICES, INPUT, LENGTH, declare_op
from .._runtime.validation import Validation, settled_total


def _rows(call: Call) -> View:
    x = call.array("x")
    if not x.shape:
        raise ValueError("x is a scalar; it must have at least one axis")
    return x


def _judge_kept(item: tuple) -> Verdict:
    _, is_kept = item
    return accepted(1 if is_kept else 0)


def _results(call: Call, tested: View, is_mask: bool, name: str, features: Shape, trim: bool) -> tuple[View, Views]:
    """The target, and the places for its length, unless that is known."""
    if trim and is_mask and call.device != HOST:  # reading a mask twice costs less than copying the result
        length = call.measure(Validation((tested,), (), _judge_kept, lambda found: found.total))
        return call.targets((name,), (length, *features))[0], ()
    target = call.result(name, (tested.size, *features))
    total = call.count((target,) if trim else ())
    call.returns(target if trim else (target, total[0]))
    return target, total


@declare_op(x=INPUT, keep=INPUT)
def select(call: Call, *, keep: Function | None, trim: bool) -> None:
    x = _rows(call)
    tested = x if keep else call.array("keep", "b")
    if tested.shape != x.shape[:1]:
        wanted = (
            "x must be 1-D when keep is a function"
            if keep
            else f"keep has shape {tested.shape} and must match its first axis"
        )
        raise ValueError(f"x has shape {x.shape}; {wanted}")
    target, total = _results(call, tested, not keep, x.type, x.shape[1:], trim)
    if len(x.shape) == 1:
        call.then(choose.select, Selection(tested, x.as_bits(), target.as_bits(), total, keep or IS_NONZERO))
    else:
        call.then(choose.select_rows, Selection(tested, x, target, total))


@declare_op(x=INPUT)
def flatnonzero(call: Call, *, trim: bool) -> None:
    x = call.array("x")
    target, total = _results(call, x, x.type == "bool", "int64", (), trim)
    call.then(choose.select, Selection(x, View.positions("int64", x.shape), target, total))


def _judge_count(item: tuple) -> Verdict:
    position, given, _ = item
    count = np.int64(given)
    if given < 0:
        return refused(1, position, count)
    return accepted(count if count >= 0 else TOO_MANY)  # a uint64 may have wrapped


@declare_op(x=INPUT, counts=INDICES, times=LENGTH, size=LENGTH)
def repeat(call: Call, *, check: bool) -> None:
    x = _rows(call)
    if call.has("times"):  # one count for all, which the host knows
        rows = x.shape[0] * call.sizes["times"]
        if call.length("size", rows) == rows:
            return call.then(repeat_evenly, x, call.sizes["times"], *call.targets((x.type,), (rows, *x.shape[1:])))
    counts = call.array("counts", "biu").broadcast(x.shape[:1], "counts")

    def settle(found: Finding, size: int) -> int:
        if found.fault and check:
            raise ValueError(f"counts[{found.position}] is {found.value}; it must not be negative")
        return settled_total(found, size, "the total of counts")

    size = call.length("size", -1)
    if check or not call.has("size"):
        size = call.measure(Validation((counts,), (size,), _judge_count, settle))
    call.then(repeat_rows, x, counts, *call.targets((x.type,), (size, *x.shape[1:])))
