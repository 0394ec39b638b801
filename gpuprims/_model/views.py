"""Arrays as planning sees them: shapes and strides, with an address that is only known at each call."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from .dtypes import SIZES, Types, encode
from .sizes import larger

Shape = tuple[int, ...]


class Word(NamedTuple):
    """A kernel argument filled in at each call: the value in `slot`, plus `offset`."""

    slot: int
    offset: int = 0


class View(NamedTuple):
    type: str
    shape: Shape
    strides: Shape  # in bytes
    address: Word | int
    aligned: bool = True  # whether every element lies at a multiple of its size
    bits: tuple[Word | int, Word | int] | None = None  # a scalar's value, which travels as arguments
    counting: bool = False  # there is no array: each item is its own number

    @classmethod
    def positions(cls, name: str, shape: Shape) -> "View":
        return cls(name, shape, (0,) * len(shape), 0, counting=True)

    @classmethod
    def dense(cls, name: str, shape: Shape, address: Word | int, order: Sequence[int] | None = None) -> "View":
        """Contiguous, with the axes in `order` from slowest to fastest (C order by default)."""
        strides, step = [0] * len(shape), SIZES[name]
        for axis in reversed(order or range(len(shape))):
            strides[axis] = step
            step *= shape[axis]
        return cls(name, shape, tuple(strides), address)

    @classmethod
    def scalar(cls, name: str, bits: tuple[Word | int, Word | int] = (0, 0)) -> "View":
        return cls(name, (), (), 0, True, bits)

    @classmethod
    def number(cls, value: Word | int, shape: Shape = ()) -> "View":
        """An int64 scalar, broadcast to `shape`."""
        return cls("int64", shape, (0,) * len(shape), 0, True, (value, 0))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def extent(self) -> tuple[int, int]:
        """The range of bytes it spans, counted from its address."""
        if not self.size:
            return 0, 0
        reaches = [(size - 1) * stride for size, stride in zip(self.shape, self.strides, strict=True)]
        return sum(min(reach, 0) for reach in reaches), sum(max(reach, 0) for reach in reaches) + SIZES[self.type]

    def as_bits(self) -> "View":
        """The same memory as signed integers, which every load and store leaves unaltered."""
        return self if SIZES[self.type] == 16 else self._replace(type=f"int{8 * SIZES[self.type]}")

    def broadcast(self, shape: Shape, argument: str) -> "View":
        if shape == self.shape:
            return self
        added = len(shape) - len(self.shape)
        if added < 0 or any(own not in (1, size) for own, size in zip(self.shape, shape[added:], strict=True)):
            raise ValueError(f"{argument} has shape {self.shape}; it must broadcast to {shape}")
        strides = (0 if size == 1 else stride for size, stride in zip(self.shape, self.strides, strict=True))
        return self._replace(shape=shape, strides=(0,) * added + tuple(strides))

    def transposed(self, axes: Sequence[int]) -> "View":
        """The axes in a new order. Leaving one out keeps its first place only."""
        return self._replace(shape=tuple(self.shape[a] for a in axes), strides=tuple(self.strides[a] for a in axes))

    def with_axes(self, axes: Sequence[int]) -> "View":
        """Axes of length one inserted, so that they stand at `axes`."""
        shape, strides = list(self.shape), list(self.strides)
        for axis in sorted(axes):
            shape.insert(axis, 1)
            strides.insert(axis, 0)
        return self._replace(shape=tuple(shape), strides=tuple(strides))

    def split(self, shape: Shape) -> "View":
        """A 1-D view seen in C order as `shape`."""
        steps = View.dense("uint8", shape, 0).strides
        return self._replace(shape=shape, strides=tuple(step * self.strides[0] for step in steps))

    def sliced(self, axis: int, start: int, size: int, step: int = 1) -> "View":
        shape, strides, address = list(self.shape), list(self.strides), self.address
        if isinstance(address, Word):
            address = Word(address.slot, address.offset + start * strides[axis])
        shape[axis], strides[axis] = size, strides[axis] * step
        return self._replace(shape=tuple(shape), strides=tuple(strides), address=address)

    def flipped(self, axes: Sequence[int]) -> "View":
        view = self
        for axis in axes:
            view = view.sliced(axis, max(view.shape[axis] - 1, 0), view.shape[axis], -1)
        return view


Views = tuple[View, ...]


def constants(types: Types, values: tuple, name: str = "the operator's identity") -> Views:
    return tuple(View.scalar(kind, encode(value, kind, name)) for kind, value in zip(types, values, strict=True))


def element_strides(shape: Shape, order: Sequence[int] | None = None) -> Shape:
    """Of a new array, as its library would choose them: an empty axis counts as one."""
    return View.dense("uint8", tuple(larger(size, 1) for size in shape), 0, order).strides


def stored_types(views: Views) -> tuple[str, ...]:
    """The types of the views that are in memory."""
    return tuple(view.type for view in views if view.bits is None)


def collapsed(view: View, axes: Sequence[int]) -> list[tuple[int, int]]:
    """The fewest (size, stride) pairs that walk `axes` in C order."""
    walk: list[tuple[int, int]] = []
    for axis in axes:
        size, stride = view.shape[axis], view.strides[axis]
        if size == 1:
            continue
        if walk and walk[-1][1] == size * stride:
            size *= walk.pop()[0]
        walk.append((size, stride))
    return walk
