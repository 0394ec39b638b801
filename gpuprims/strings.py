"""Copying ranges of bytes, and gathering strings."""

from typing import Any

import numpy as np

from ._calls.call import Call, broadcast_together
from ._calls.dispatch import Steps, dispatch_steps
from ._calls.surveys import Finding, survey
from ._core.views import View, Views
from ._tasks import ranges
from ._tasks.copies import clear
from ._tasks.offsets import running_total
from ._tasks.ranges import BAD_INDEX

__all__ = ["copy_ranges", "take_strings"]

_NEGATIVE, _OUTSIDE_SOURCE, _OUTSIDE_TARGET = 1, 2, 3


def copy_ranges(
    source: Any, source_starts: Any, target: Any, target_starts: Any, lengths: Any, *, check: bool = True,
    device: Any = None, stream: Any = None,
) -> Any:  # fmt: skip
    """Copy `lengths[i]` bytes from `source_starts[i]` in `source` to `target_starts[i]` in `target`, which is returned.

    Both are 1-D uint8 arrays that share no memory. Target ranges must not overlap each other; that is not detected.

    >>> copy_ranges(np.frombuffer(b"abcdef", np.uint8), [4, 0], np.full(5, 46, np.uint8), [0, 3], [2, 1]).tobytes()
    b'ef.a.'
    """

    def work(steps: Steps) -> Any:
        if check and (found := steps.survey(_plan_check_ranges)).fault:
            if found.fault == _NEGATIVE:
                raise ValueError(f"lengths[{found.position}] is {found.value}; it must not be negative")
            array = "source" if found.fault == _OUTSIDE_SOURCE else "target"
            raise IndexError(f"{array}_starts[{found.position}] is {found.value}; that range must lie within {array}")
        return steps.run(_plan_copy)

    arrays = {"source": source, "target": target}
    arguments = arrays | {"source_starts": source_starts, "target_starts": target_starts, "lengths": lengths}
    return dispatch_steps(work, arguments, device, stream)


def take_strings(
    data: Any, offsets: Any, indices: Any, *, size: int | None = None, check: bool = True,
    device: Any = None, stream: Any = None,
) -> tuple[Any, Any]:  # fmt: skip
    """Rows `indices` of an Arrow string column, as `(data, offsets)` with int64 offsets that start at 0.

    `size` is the result's length in bytes. With it and `check=False`, the call does not wait for the GPU.

    >>> data, offsets = take_strings(np.frombuffer(b"onetwothree", np.uint8), [0, 3, 6, 11], [-1, 0])
    >>> data.tobytes(), offsets
    (b'threeone', array([0, 5, 8]))
    """

    def work(steps: Steps) -> Any:
        total = steps.total(_plan_check_strings, size, check, _reject_string, "the chosen strings' total length")
        return steps.run(_plan_take, total)

    return dispatch_steps(work, {"data": data, "offsets": offsets, "indices": indices}, device, stream)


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


def _judge_range(item: tuple) -> tuple:
    start, place, length = np.int64(item[1]), np.int64(item[2]), np.int64(item[3])
    if item[3] < 0:
        return _NEGATIVE, item[0], length, 0
    if length < 0 or start < 0 or start > item[4] - length:
        return _OUTSIDE_SOURCE, item[0], start, 0
    return _OUTSIDE_TARGET if place < 0 or place > item[5] - length else 0, item[0], place, 0


def _plan_check_ranges(call: Call) -> None:
    source, target, given = _ranges(call)
    survey(call, _judge_range, given, source.size, target.size)


def _plan_copy(call: Call) -> None:
    if set(call.slots("source")) & call.copied:
        raise ValueError("source and target share memory; they must not")
    source, target, given = _ranges(call)
    if target.size > 1 and not target.strides[0]:
        raise ValueError("target has stride 0; its elements must not share memory")
    call.returns(target)
    ranges.copy_ranges(call.plan, source, target, given)


def _strings(call: Call) -> tuple[View, View, Views]:
    data, offsets, indices = _bytes(call, "data"), call.array("offsets", "iu", 1), call.array("indices", "iu", 1)
    if not offsets.size:
        raise ValueError("offsets is empty; it must have one entry more than there are strings")
    return data, indices, ranges.string_ranges(call.plan, data, offsets, indices)


def _reject_string(found: Finding) -> None:
    named = f"indices[{found.position}] is {found.value}"
    if found.fault == BAD_INDEX:
        raise IndexError(f"{named}; it must name one of the len(offsets) - 1 strings")
    raise ValueError(f"{named}, whose offsets decrease or lie outside 0..len(data)")


def _plan_check_strings(call: Call) -> None:
    _, indices, (_, lengths) = _strings(call)
    survey(call, lambda item: (min(item[2], 0), item[0], np.int64(item[1]), item[2]), (indices, lengths))


def _plan_take(call: Call, size: int) -> None:
    plan, (data, indices, (starts, lengths)) = call.plan, _strings(call)
    taken, offsets = plan.result("uint8", (size,)), plan.result("int64", (indices.size + 1,))
    call.returns((taken, offsets))
    clear(plan, offsets.sliced(0, 0, 1))
    running_total(plan, (lengths,), offsets.sliced(0, 1, indices.size))
    ranges.copy_ranges(plan, data, taken, (starts, offsets.sliced(0, 0, indices.size), lengths))
