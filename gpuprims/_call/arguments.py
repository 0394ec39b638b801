"""A call's arguments, and what follows from their layouts alone: where the call runs, and what may be written."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._backends.protocol import HOST
from .._model import dtypes
from .._model.views import View, Word
from .arrays.library import Library

OUTPUTS = ("out", "target")  # arguments that are written
SIZES = ("size", "num_groups", "minlength", "measured")  # arguments that are lengths of results
_UPLOADED = ("offsets", "ids", "indices", "counts", "source_starts", "target_starts", "lengths")  # if on the host


class Argument(NamedTuple):
    name: str  # "x", or for a member of a tuple "x[0]"
    library: Library
    device: int | None  # None for a number
    view: View

    @classmethod
    def of(cls, slot: int, layout: tuple) -> "Argument":
        """From what `Library.view` says of it."""
        name, library, device, dtype, shape, strides, aligned = layout
        element = dtypes.name_of(dtype, name)
        size = dtypes.SIZES[element]
        strides = tuple(stride * (1 if library.strides_in_bytes else size) for stride in strides)
        aligned = aligned and not any(stride % size for stride, count in zip(strides, shape, strict=True) if count > 1)
        return cls(name, library, device, View(element, tuple(shape), strides, Word(slot), aligned))

    @property
    def parameter(self) -> str:
        return self.name.partition("[")[0]

    def check_writable(self, value: Any) -> None:
        if not self.library.is_writable(value):
            kind = ValueError if hasattr(value, "flags") and self.device is not None else TypeError
            raise kind(f"{self.name} is a {type(value).__name__} that cannot be written; it must be a writable array")


def spread(arguments: dict[str, Any]) -> dict[str, Any]:
    """One entry for each member of a tuple. Nested tuples, and values that are only numbers, are read as NumPy does."""
    members: dict[str, Any] = {}
    for name, value in arguments.items():
        if not isinstance(value, tuple):
            members[name] = value
        elif not value or (name not in ("initial", "out") and all(np.isscalar(v) or type(v) is tuple for v in value)):
            members[name] = list(value)
        else:
            for place, member in enumerate(value):
                if member is None:
                    raise TypeError(f"{name}[{place}] is None; it must be an array or a number")
                members[f"{name}[{place}]"] = list(member) if isinstance(member, tuple) else member
    return {name: value for name, value in members.items() if value is not None}


def lead_of(arguments: Sequence[Argument]) -> int:
    """The argument whose library and device the call follows: the first array."""
    arrays = [slot for slot, argument in enumerate(arguments) if argument.device is not None]
    if any(arguments[slot].device != HOST for slot in arrays):
        arrays = [slot for slot in arrays if arguments[slot].device != HOST or arguments[slot].name not in _UPLOADED]
    for slot in arrays[1:]:
        first, other = arguments[arrays[0]], arguments[slot]
        if first.device == other.device:
            continue
        places = f"{first.name} is {_place(first)} and {other.name} is {_place(other)}"
        kind = TypeError if HOST in (first.device, other.device) else ValueError
        raise kind(f"{places}; copy one of them to the other's device")
    return arrays[0] if arrays else 0


def _place(argument: Argument) -> str:
    return "on the host" if argument.device == HOST else f"{argument.library.name} on GPU {argument.device}"
