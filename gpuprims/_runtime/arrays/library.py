"""What we need from an array library."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ..._backends.protocol import Allocator
from ..._model.views import Shape
from .exchange import Exchange


class NeedsOverride(TypeError):
    """An array that must go through its framework's override, such as a tensor that needs a gradient."""


class Kind(NamedTuple):
    """All that is known of an argument without its sizes."""

    name: str
    library: "Library"
    device: int | None  # None for a number
    dtype: Any  # the library's own
    ndim: int
    is_dense: bool
    is_aligned: bool  # its address, to its items' size


class Viewed(NamedTuple):
    """An argument, as its library sees it at one call."""

    kind: Kind
    array: Any  # to use: the argument itself, unless that needed converting
    address: int
    shape: Shape
    strides: Shape | None  # None if it is dense and in C order


class BareAllocator(NamedTuple):
    """Builtins that the runner calls with no Python between. If the first fails, the usual allocator says why."""

    empty: Callable[[Shape, Shape, Any], Any]  # (shape, strides in items, dtype)
    dtype: Any
    address_of: Callable[[Any], int]


class Library:
    name = ""  # of one of its arrays, for messages
    strides_in_bytes = True
    uint8_widens_to = "uint64"
    arrays_carry_streams = False  # whether each array says on which stream it is ready
    can_wait = True  # whether the host can hear from a kernel. If not, data is not checked
    is_foreign = False  # whether the arrays' true owner uses streams that we cannot see

    def view(self, value: Any, argument: str) -> Viewed:
        raise NotImplementedError

    def reader(self, array_type: type) -> Exchange | Callable | None:
        """How the runner views this type of argument, or None if the runner could not go on anyway."""
        return None if self.arrays_carry_streams else self.view

    def allocator(self, name: str, order: Sequence[int] | None, device: int) -> Allocator:
        """Makes uninitialised arrays whose axes lie in `order`, ordered on the current stream."""
        raise NotImplementedError

    def bare_allocator(self, name: str, device: int) -> BareAllocator | None:
        return None

    def graph_memory(self, device: int, size: int, zeros: int, stream: int) -> tuple[Any, int] | None:
        """Scratch that stays reserved for the graph being captured, if this library is the one capturing."""
        return None

    def is_writable(self, value: Any) -> bool:
        return True

    def written(self, value: Any, array: Any) -> None:
        """Called once the result is in `array`, which `view` gave for the `out` argument `value`."""

    def assign(self, target: Any, source: Any) -> None:
        """Copies between two host arrays."""
        target[...] = source

    def present(self, array: Any) -> Any:
        """What the caller gets for a new 0-d array."""
        return array

    def current_stream(self, array: Any) -> int:
        return 0

    def make_current_stream(self, device: int) -> Callable[[], int | None]:
        """The same with no time lost, unless arrays carry their streams. It gives None if `on_device` is needed."""
        return int

    def on_device(self, device: int) -> Any:
        """A context in which it allocates there, for a library that has its own idea of the current device."""
        return contextlib.nullcontext()

    def streams_of(self, array: Any) -> tuple[int, ...]:
        """Those on which it becomes ready, and may next be written."""
        return (self.current_stream(array),)

    def using(self, stream: int, device: int) -> Any:
        """A context in which this is the current stream."""
        return contextlib.nullcontext()

    def memory_of(self, array: Any) -> Any:
        """What keeps the array's memory from being reused, or None if freeing it waits for the GPU anyway."""
        return None


def inverse(order: Sequence[int]) -> tuple[int, ...]:
    return tuple(sorted(range(len(order)), key=order.__getitem__))
