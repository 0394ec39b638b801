"""Copying bytes inside a user's kernel, by the words that `copy_ranges` uses."""

from typing import Any

from .bytes import make_copy_word
from .memory import make_at, make_convert
from .ptx import device, make_locate

_locate = make_locate(("uint8",), "copy_bytes")
_bytes_at = make_at("uint8", generic=True)
_signed = make_convert(("int64",) * 3)
_copy_word = make_copy_word(device, generic=True)


@device
def copy_share(target: Any, source: Any, place: int, start: int, length: int, own: int, sharers: int) -> None:
    """Of the target's 16-byte words, copies every `sharers`-th from number `own`."""
    place, start, length = _signed((place, start, length))
    if target.strides[0] != 1 or source.strides[0] != 1:
        for at in range(own, length, sharers):
            target[place + at] = source[start + at]
        return
    to, _, _ = _locate(target, 0)
    begin, _, _ = _locate(source, 0)
    low = 16 * own - ((to + place) & 15)
    while low < length:
        first, stop = max(low, 0), min(low + 16, length)
        if first < stop:
            _copy_word(_bytes_at(to), place + first, _bytes_at(begin), start + first, stop - first, source.size)
        low += 16 * sharers
