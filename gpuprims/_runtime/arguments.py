"""A call's arguments, and what follows from their layouts alone: where the call runs, and what may be written."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._backends.protocol import HOST
from .._model import dtypes
from .._model.sizes import traced
from .._model.traces import Trace
from .._model.views import Shape, View, Word
from .arrays import library_of
from .arrays.host import LENGTHS, NUMPY
from .arrays.library import Kind, Library, Viewed
from .op import INDICES, INPUT, NUMBERS, OUTPUT, Op, Role, parameter_of

_USUAL = 2**31 - 1


class Argument(NamedTuple):
    name: str  # "x", or for a member of a tuple "x[0]"
    library: Library
    device: int | None  # None for a number
    view: View
    role: Role

    @classmethod
    def of(cls, slot: int, kind: Kind, shape: Shape, strides: Shape | None, role: Role = INPUT) -> "Argument":
        element = dtypes.name_of(kind.dtype, kind.name)
        view, size = View.dense(element, shape, Word(slot)), dtypes.SIZES[element]
        if strides is not None:
            view = view._replace(
                strides=tuple(step * (1 if kind.library.strides_in_bytes else size) for step in strides)
            )
        is_even = not any(step % size for step, count in zip(view.strides, shape, strict=True) if count > 1)
        return cls(kind.name, kind.library, kind.device, view._replace(aligned=kind.is_aligned and is_even), role)

    @property
    def parameter(self) -> str:
        return parameter_of(self.name)

    def check_writable(self, value: Any) -> None:
        if not self.library.is_writable(value):
            kind = ValueError if hasattr(value, "flags") and self.device is not None else TypeError
            raise kind(f"{self.name} is a {type(value).__name__} that cannot be written; it must be a writable array")


class Read(NamedTuple):
    arguments: list[Argument]  # by slot
    sizes: dict[str, int]
    places: list[int]  # of those arguments among the viewed ones
    inputs: list[str]  # the names of what `inputs_of` gives
    viewed: int  # how many there are, lengths included


def address_name(slot: int) -> str:
    return f"address {slot}"


def inputs_of(viewed: Sequence[Viewed]) -> list[int]:
    """What changes between the calls of a family: each argument's address, sizes, and strides unless it is dense."""
    inputs: list[int] = []
    for _, _, address, shape, strides in viewed:
        inputs += (address, *shape, *(strides or ()))
    return inputs


def view_arguments(op: Op, arguments: dict[str, Any]) -> list[Viewed]:
    """Of arguments that have been spread."""
    return [
        (LENGTHS if name in op.lengths else library_of(value, name)).view(value, name)
        for name, value in arguments.items()
    ]


def read_one(value: Any, name: str) -> tuple[Viewed, Argument]:
    """An array or a number, apart from any op."""
    seen = library_of(value, name).view(value, name)
    return seen, Argument.of(0, seen.kind, tuple(seen.shape), seen.strides)


def read_arguments(op: Op, viewed: Sequence[Viewed], trace: Trace | None = None) -> Read:
    """With a trace, every size and stride is one of its inputs. Sizes of 0 and 1 are cases of their own."""
    read = Read([], {}, [], [], len(viewed))
    for place, (kind, _, _, shape, strides) in enumerate(viewed):
        slot = len(read.arguments)
        lengths = [f"n{place}_{axis}" for axis in range(len(shape))]
        steps = [f"t{place}_{axis}" for axis in range(len(strides or ()))]
        if trace:
            sizes = (traced(trace, *pair, least=0) for pair in zip(lengths, shape, strict=True))
            shape = tuple(size if size > 1 else int(size) for size in sizes)
            bool(math.prod(shape) < _USUAL)  # one guard, in place of many against overflow later
            strides = strides and tuple(traced(trace, *pair) for pair in zip(steps, strides, strict=True))
        if kind.library is LENGTHS:
            (read.sizes[kind.name],) = shape
        else:
            read.arguments.append(Argument.of(slot, kind, tuple(shape), strides, op.role_of(kind.name)))
            read.places.append(place)
        read.inputs.extend([f"unused {place}" if kind.library is LENGTHS else address_name(slot), *lengths, *steps])
    return read


def spread(op: Op, arguments: dict[str, Any]) -> dict[str, Any]:
    """One entry for each member of a tuple. Nested tuples, and values that are only numbers, are read as NumPy does."""
    members: dict[str, Any] = {}
    for name, value in arguments.items():
        if not isinstance(value, tuple):
            members[name] = value
        elif not value or (op.role_of(name) not in (NUMBERS, OUTPUT) and all(map(_is_plain, value))):
            members[name] = list(value)
        else:
            for place, member in enumerate(value):
                if member is None:
                    raise TypeError(f"{name}[{place}] is None; it must be an array or a number")
                members[f"{name}[{place}]"] = list(member) if isinstance(member, tuple) else member
    return {name: value for name, value in members.items() if value is not None}


def _is_plain(member: Any) -> bool:
    return np.isscalar(member) or type(member) is tuple


def lead_of(arguments: Sequence[Argument]) -> int:
    """The argument whose library and device the call follows: the first array."""
    arrays = [slot for slot, argument in enumerate(arguments) if argument.device is not None]
    if any(arguments[slot].device != HOST for slot in arrays):
        arrays = [slot for slot in arrays if arguments[slot].device != HOST or arguments[slot].role is not INDICES]
    for slot in arrays[1:]:
        first, other = arguments[arrays[0]], arguments[slot]
        if first.device == other.device:
            continue
        places = f"{first.name} is {_place(first)} and {other.name} is {_place(other)}"
        kind = TypeError if HOST in (first.device, other.device) else ValueError
        raise kind(f"{places}; copy one of them to the other's device")
    return arrays[0] if arrays else 0


def home_of(arguments: Sequence[Argument]) -> tuple[int, Library, int]:
    """That argument's slot, and the library and the device."""
    slot = lead_of(arguments)
    lead = arguments[slot] if arguments else None
    return (slot, lead.library, lead.device) if lead and lead.device is not None else (slot, NUMPY, HOST)


def _place(argument: Argument) -> str:
    return "on the host" if argument.device == HOST else f"{argument.library.name} on GPU {argument.device}"
