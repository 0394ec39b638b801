"""What we need from an array library."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

# (an array of the call, the stream) -> (a new array, its address)
Allocator = Callable[[Any, int], tuple[Any, int]]


class Library:
    name = ""  # of one of its arrays, for messages
    strides_in_bytes = True
    uint8_widens_to = "uint64"
    arrays_carry_streams = False  # whether each array says on which stream it is ready

    def view(self, value: Any, argument: str) -> tuple[Any, Any, tuple]:
        """The array to use (`value`, unless it needs converting), its address and its layout.

        The layout is all that a plan may depend on, as a plain tuple, which is quickest to make: the argument's name,
        this library, the device, the library's own dtype, shape and strides, and whether the address is aligned.
        """
        raise NotImplementedError

    def allocator(self, shape: tuple[int, ...], name: str, order: Sequence[int] | None, device: int) -> Allocator:
        """Makes uninitialised arrays whose axes lie in `order`, ordered on the current stream."""
        raise NotImplementedError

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

    def in_use(self, array: Any, stream: int) -> None:
        """Called for an array that carries its own stream, once our work on it is queued on `stream`."""

    def current_stream(self, array: Any) -> int:
        return 0

    def using(self, stream: int, device: int) -> Any:
        """A context in which allocations are ordered on `stream`."""
        return contextlib.nullcontext()


def inverse(order: Sequence[int]) -> tuple[int, ...]:
    return tuple(sorted(range(len(order)), key=order.__getitem__))
