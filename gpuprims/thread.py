"""What one thread of your own `@cuda.jit` kernel can call alone."""

from typing import Any

from ._cuda.hardware import device
from ._cuda.user_copies import copy_share
from ._jit.memory import make_convert

__all__ = ["copy_bytes"]

_signed = make_convert(("int64",) * 3)


@device
def copy_bytes(target: Any, target_start: int, source: Any, source_start: int, length: int) -> None:
    """Copy `length` bytes between 1-D uint8 arrays, at any alignment. The two ranges must not overlap."""
    place, start, count = _signed((target_start, source_start, length))
    copy_share(target, place, source, start, count, 0, 1)
