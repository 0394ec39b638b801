"""What follows from the arguments' layouts alone: their views, where the call runs, and what may be written."""

from collections.abc import Sequence
from typing import Any

from .._arrays.library import HOST, Layout
from .._core import dtypes
from .._core.views import View, Word

OUTPUTS = ("out", "target")  # arguments that are written
_UPLOADED = ("offsets", "ids", "indices", "counts", "source_starts", "target_starts", "lengths")  # if on the host


def view_of(layout: Layout, address: Word | int) -> View:
    name = dtypes.name_of(layout.dtype, layout.argument)
    size, shape = dtypes.SIZES[name], tuple(layout.shape)
    strides = tuple(stride * (1 if layout.library.strides_in_bytes else size) for stride in layout.strides)
    aligned = layout.aligned and not any(
        stride % size for stride, count in zip(strides, shape, strict=True) if count > 1
    )
    return View(name, shape, strides, address, aligned)


def lead_of(layouts: Sequence[Layout]) -> int:
    """The argument whose library and device the call follows: the first array."""
    arrays = [slot for slot, layout in enumerate(layouts) if layout.device is not None]
    if any(layouts[slot].device != HOST for slot in arrays):
        arrays = [slot for slot in arrays if layouts[slot].device != HOST or layouts[slot].argument not in _UPLOADED]
    for slot in arrays[1:]:
        first, other = layouts[arrays[0]], layouts[slot]
        if first.device == other.device:
            continue
        places = f"{first.argument} is {_place(first)} and {other.argument} is {_place(other)}"
        kind = TypeError if HOST in (first.device, other.device) else ValueError
        raise kind(f"{places}; copy one of them to the other's device")
    return arrays[0] if arrays else 0


def _place(layout: Layout) -> str:
    return "on the host" if layout.device == HOST else f"{layout.library.name} on GPU {layout.device}"


def writable(value: Any, layout: Layout) -> Any:
    if not layout.library.is_writable(value):
        kind = ValueError if hasattr(value, "flags") and layout.device is not None else TypeError
        raise kind(f"{layout.argument} is a {type(value).__name__} that cannot be written; it must be a writable array")
    return value
