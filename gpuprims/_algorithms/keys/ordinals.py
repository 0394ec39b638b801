"""A key's ordinal: an int64 that is in the keys' order, and is the same for equal keys."""

from collections.abc import Callable

from ..._model import dtypes
from ..._model.views import View
from ..sort.problem import SIGN, infinity_of

LARGEST = ~SIGN


def as_read(keys: View) -> View:
    """The integers from which ordinals are made."""
    return keys.as_bits() if keys.type in ("bool", "uint64") or dtypes.kind(keys.type) == "f" else keys


def make_ordinal(key: str) -> Callable[[int], int]:
    """`ordinal(bits)`, of what `as_read` gives. Floats that are whole numbers keep their trailing zeros."""
    if key == "uint64":
        return lambda bits: bits ^ SIGN
    if dtypes.kind(key) != "f":
        return lambda bits: bits + 0  # adding makes it an int64
    largest = (1 << (8 * dtypes.SIZES[key] - 1)) - 1
    infinity = infinity_of(key)
    quiet_nan = infinity | (infinity >> 1)

    def ordinal(bits: int) -> int:
        magnitude = bits & largest
        return quiet_nan if magnitude > infinity else -magnitude if bits < 0 else magnitude

    return ordinal
