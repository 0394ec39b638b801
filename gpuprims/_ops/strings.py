"""Copies of ranges of bytes."""

import numpy as np

from .._algorithms.copy import ranges
from .._algorithms.validation import Finding, Verdict, accepted, refused
from .._model.plan import Plan
from .._model.views import View, Views
from .._runtime.call import Call, broadcast_together
from .._runtime.op import INDICES, INPUT, LENGTH, OUTPUT, declare_op
from .._runtime.validation import Validation, settled_total

_NEGATIVE, _OUTSIDE_SOURCE, _OUTSIDE_TARGET = 1, 2, 3


def _bytes(call: Call, argument: str) -> View:
    view = call.array(argument, ndim=1)
    if view.type != "uint8":
        raise TypeError(f"{argument} has type {view.type}; it must be uint8")
    return view


def _ranges(call: Call) -> tuple[View, View, Views]:
    source, target = _bytes(call, "source"), _bytes(call, "target")
    given = tuple(call.array(argument, "iu") for argument in ("source_starts", "target_starts", "lengths"))
    given = broadcast_together(given, "source_starts, target_starts and lengths")
    if len(given[0].shape) > 1:
        raise ValueError(f"source_starts, target_starts and lengths have shape {given[0].shape}; they must be 1-D")
    return source, target, tuple(view.broadcast((view.size,), "lengths") for view in given)


def _judge_range(item: tuple) -> Verdict:
    position, given_start, given_place, given_length, source_size, target_size = item
    start, place, length = np.int64(given_start), np.int64(given_place), np.int64(given_length)
    if given_length < 0:
        return refused(_NEGATIVE, position, length)
    if length < 0 or start < 0 or start > source_size - length:
        return refused(_OUTSIDE_SOURCE, position, start)
    if place < 0 or place > target_size - length:
        return refused(_OUTSIDE_TARGET, position, place)
    return accepted(0)


def _reject_range(found: Finding, *_: int) -> None:
    if found.fault == _NEGATIVE:
        raise ValueError(f"lengths[{found.position}] is {found.value}; it must not be negative")
    if found.fault:
        array = "source" if found.fault == _OUTSIDE_SOURCE else "target"
        raise IndexError(f"{array}_starts[{found.position}] is {found.value}; that range must lie within {array}")


@declare_op(source=INPUT, target=OUTPUT, source_starts=INDICES, target_starts=INDICES, lengths=INDICES)
def copy_ranges(call: Call, *, check: bool) -> None:
    if set(call.slots("source")) & call.copied:
        raise ValueError("source and target share memory; they must not")
    source, target, given = _ranges(call)
    if target.size > 1 and not target.strides[0]:
        raise ValueError("target has stride 0; its elements must not share memory")
    if check:
        call.validate(Validation(given, (source.size, target.size), _judge_range, _reject_range))
    call.returns(target)
    call.then(ranges.copy_ranges, source, target, given)


def _judge_string(item: tuple) -> Verdict:
    position, index, length, _ = item
    return refused(length, position, index) if length < 0 else accepted(length)  # a negative one names the fault


@declare_op(data=INPUT, offsets=INDICES, indices=INDICES, size=LENGTH)
def take_strings(call: Call, *, check: bool) -> None:
    data, offsets, indices = _bytes(call, "data"), call.array("offsets", "iu", 1), call.array("indices", "iu", 1)
    if not offsets.size:
        raise ValueError("offsets is empty; it must have one entry more than there are strings")

    def with_lengths(plan: Plan) -> Views:
        _, lengths = ranges.string_ranges(plan, data, offsets, indices)
        return indices, lengths

    def settle(found: Finding, size: int) -> int:
        named = f"indices[{found.position}] is {found.value}"
        if check and found.fault == ranges.BAD_INDEX:
            raise IndexError(f"{named}; it must name one of the len(offsets) - 1 strings")
        if check and found.fault:
            raise ValueError(f"{named}, whose offsets decrease or lie outside 0..len(data)")
        return settled_total(found, size, "the chosen strings' total length")

    size = call.length("size", -1)
    if check or not call.has("size"):
        size = call.measure(Validation(with_lengths, (size,), _judge_string, settle))
    taken = call.result("uint8", (size,)), call.result("int64", (indices.size + 1,))
    call.returns(taken)
    call.then(ranges.take_strings, data, offsets, indices, *taken)
