"""Reading and checking `offsets`, which cut an axis into segments."""

import numpy as np

from .._algorithms.validation import Finding, Verdict, accepted, refused
from .._model.views import View
from .._runtime.call import Call
from .._runtime.validation import Validation
from .checks import as_given

_OUTSIDE, _DECREASING, _UNCOVERED, _EMPTY = 1, 2, 3, 4
_FAULTS = {
    _OUTSIDE: "it must lie within 0..{length}",
    _DECREASING: "it must not be less than the one before",
    _UNCOVERED: "these offsets must start at 0 and end at {length}",
    _EMPTY: "it ends an empty segment, and the operator has no identity to give for that; pass initial or fill_value",
}


def offsets_of(call: Call) -> View:
    offsets = call.array("offsets", "iu", ndim=1)
    if not offsets.size:
        raise ValueError("offsets is empty; it must have one entry more than there are segments")
    return offsets


def check_offsets(
    call: Call, offsets: View, length: int, must_cover: bool, must_fill: bool = False, named: str = "len(values)"
) -> None:
    """Errors call the length `named`."""

    def reject(found: Finding, *_: int) -> None:
        if found.fault:
            value, rule = as_given(found.value, offsets), _FAULTS[found.fault].format(length=named)
            raise ValueError(f"offsets[{found.position}] is {value}; {rule}")

    count = offsets.size - 1
    pairs = (offsets.sliced(0, 0, count), offsets.sliced(0, 1, count)) if count else (offsets, offsets)
    numbers = length, count - 1, int(must_cover), int(must_fill)
    call.validate(Validation(pairs, numbers, _judge_offsets, reject))


def _judge_offsets(item: tuple) -> Verdict:
    segment, given_start, given_stop, length, last, must_cover, must_fill = item
    start, stop = np.int64(given_start), np.int64(given_stop)
    if start < 0 or start > length:
        return refused(_OUTSIDE, segment, start)
    if must_cover and segment == 0 and start != 0:
        return refused(_UNCOVERED, segment, start)
    if stop < 0 or stop > length:
        return refused(_OUTSIDE, segment + 1, stop)
    if stop < start:
        return refused(_DECREASING, segment + 1, stop)
    if must_cover and segment >= last and stop != length:
        return refused(_UNCOVERED, last + 1, stop)
    if must_fill and start == stop and last >= 0:
        return refused(_EMPTY, segment + 1, stop)
    return accepted(0)
