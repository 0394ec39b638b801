"""What one thread of your own `@cuda.jit` kernel can call alone."""

from typing import Any

from ._device.ptx import device
from ._device.user_copies import copy_share

__all__ = ["copy_bytes"]


@device
def copy_bytes(target: Any, target_start: int, source: Any, source_start: int, length: int) -> None:
    """Copy `length` bytes between 1-D uint8 arrays, at any alignment. The two ranges must not overlap."""
    copy_share(target, source, target_start, source_start, length, 0, 1)
