"""The array operations that rules need of a framework."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._model import dtypes
from .._model.aliases import Array
from .._model.views import Shape


class Arrays(NamedTuple):
    """Rules call it `xp`. Types go by our names, and a framework without 64 bits may give 32.

    Beside these, a rule uses only what PyTorch's and JAX's arrays have in common: operators, slices, `shape`, `ndim`,
    `real`, `conj()`, `flatten()`, `reshape(shape)` and `sum(axis)`.
    """

    is_array: Callable[[Any], bool]
    type_of: Callable[[Array], str]
    cast: Callable[[Array, str], Array]
    constant: Callable[[Any, str, Array], Array]  # (number, type, an array on the same device), with no axes
    arange: Callable[[int, Array], Array]  # (size, an array on the same device)
    placed: Callable[[Shape, Array, Array, int], Array]  # (shape, indices, values, axis): `put_along_axis` into zeros
    detach: Callable[[Array], Array]
    is_last: Callable[[Array], bool]  # whether what follows from this gradient is neither differentiated nor batched

    # As in NumPy, with arguments by position.
    broadcast_shapes: Callable[..., Shape]
    broadcast_to: Callable[[Array, Shape], Array]
    clip: Callable[[Array, Any, Any], Array]
    concatenate: Callable[[Sequence[Array], int], Array]
    exp: Callable[[Array], Array]
    flip: Callable[[Array, tuple[int, ...]], Array]
    moveaxis: Callable[[Array, Any, Any], Array]
    roll: Callable[[Array, int, int], Array]
    sqrt: Callable[[Array], Array]
    where: Callable[[Array, Any, Any], Array]

    def like(self, value: Any, other: Array) -> Array:
        """An array or a number, as an array of the other's type."""
        name = self.type_of(other)
        return self.cast(value, name) if self.is_array(value) else self.constant(value, name, other)

    def zeros(self, shape: Shape, like: Array) -> Array:
        return self.broadcast_to(self.like(0, like), shape)

    def ones(self, shape: Shape, beside: Array) -> Array:
        """Integers, to count with."""
        return self.broadcast_to(self.constant(1, "int64", beside), shape)

    def working(self, array: Array, other: Array = None) -> Array:
        """In the type in which it is combined, with the other if there is one."""
        given = self.type_of(array)
        name = dtypes.working(given if other is None else dtypes.promoted(given, self.type_of(other)))
        return array if name == given else self.cast(array, name)

    def fixed(self, value: Any) -> Any:
        """An array, a number or None, through which no derivative passes."""
        return self.detach(value) if self.is_array(value) else value

    def only(self, mask: Array | None, array: Array, filler: float = 0) -> Array:
        """With a filler wherever the mask is false. None stands for a mask that leaves nothing out."""
        return array if mask is None else self.where(mask, array, filler)

    def finite(self, array: Array) -> Array:
        """With the nearest finite numbers for infinities, so that subtracting it from itself gives no NaN."""
        highest = float(np.finfo(self.type_of(array)).max)
        return self.clip(array, -highest, highest)

    def positive(self, divisor: Array) -> Array:
        """Dividing by this gives zero, in every derivative, where the divisor is not positive."""
        return self.where(divisor <= 0, np.inf, divisor)


def narrow(array: Array, axis: int, start: int | None, stop: int | None) -> Array:
    return array[(slice(None),) * axis + (slice(start, stop),)]
