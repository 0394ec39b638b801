"""A sort as the planner and as the kernels see it, and the integers by which keys are ordered."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from ..._model import dtypes
from ..._model.operands import Operand, operand
from ..._model.plan import Plan
from ..._model.views import Views
from ..validation import Checks

IDS = "ids"  # in place of a key type: group ids, of which those outside 0..limit - 1 sort last, together
SIGN = -(1 << 63)  # inverting it turns the unsigned order of ranks into a signed one


class Order(NamedTuple):
    flip: int  # the bits to invert in a key: its sign, or for a descending sort the others
    limit: int  # of ids


class SortedRows(NamedTuple):
    keys: Operand  # the first array of `source`, alone
    source: Operand
    target: Operand
    rows: int
    length: int
    order: Order


@dataclass(frozen=True)
class Sorting:
    """Each row of the first array is sorted, stably, and the other arrays follow it. All are seen as integers."""

    source: Views
    target: Views
    rows: tuple[int, ...]  # axes
    along: tuple[int, ...]
    key: str  # the keys' true type, or IDS
    descending: bool = False
    limit: int = 0
    varying_bits: int | None = None  # if it is known that keys differ only in so many low bits
    low_bit: int = 0  # a radix sort leaves the bits below this unsorted
    checks: Checks = ()  # of ids, that the first launch is to carry

    @classmethod
    def of(cls, source: Views, target: Views, axis: int | None, descending: bool) -> "Sorting":
        """With no axis, of the flattened arrays into 1-D ones."""
        shape = source[0].shape
        along = tuple(range(len(shape))) if axis is None else (axis,)
        target = tuple(view.split(shape) for view in target) if axis is None else target
        rows = tuple(other for other in range(len(shape)) if other not in along)
        read, written = (tuple(view.as_bits() for view in views) for views in (source, target))
        return cls(read, written, rows, along, source[0].type, descending)

    @property
    def length(self) -> int:
        return self.source[0].transposed(self.along).size

    @property
    def row_count(self) -> int:
        return self.source[0].transposed(self.rows).size

    @property
    def bits(self) -> int:
        return self.limit.bit_length() if self.key == IDS else 8 * dtypes.SIZES[self.key]

    @property
    def order(self) -> Order:
        sign = 0 if self.key == IDS else -(1 << (self.bits - 1))
        return Order(~sign if self.descending else sign, self.limit)

    def arguments(self) -> SortedRows:
        keys, source, target = (
            operand(one, self.along, self.rows) for one in (self.source[:1], self.source, self.target)
        )
        return SortedRows(keys, source, target, self.row_count, self.length, self.order)

    def spare(self, plan: Plan, passes: int) -> Views:
        """The arrays with which the target takes turns, in a sort of so many passes."""
        if passes == 1:
            return self.target
        return plan.temporary(tuple(view.type for view in self.target), self.source[0].shape, [*self.rows, *self.along])

    def passes(self, count: int, spare: Views, last: Views) -> list["Sorting"]:
        """The arrays between which each pass moves the items."""
        targets = [spare if (count - number) % 2 == 0 else last for number in range(count)]
        return [replace(self, source=a, target=b) for a, b in itertools.pairwise([self.source, *targets])]


def make_carried(key: str, jit: Callable) -> Callable:
    """`carried(item, order)` is what a sort stores for an item. An id travels as its rank, which may be narrower."""
    rank = jit(make_rank(key))
    return jit((lambda item, order: (rank(item[0], order),) + item[1:]) if key == IDS else (lambda item, order: item))


def infinity_of(key: str) -> int:
    """Its bits, in this type of float."""
    fraction_bits = {"float16": 10, "bfloat16": 7, "float32": 23, "float64": 52}[key]
    return (1 << (8 * dtypes.SIZES[key] - 1)) - (1 << fraction_bits)


def make_unrank(key: str) -> Callable[[int, Order], int]:
    """`unrank(entry, order)`: the bits of a key whose rank, less half their range, is this. Of equal floats, one."""
    sign, is_float, is_unsigned = -(1 << (8 * dtypes.SIZES[key] - 1)), dtypes.kind(key) == "f", dtypes.kind(key) == "u"

    def unrank(entry: int, order: Order) -> int:
        signed = entry ^ sign ^ order.flip
        return signed ^ sign if is_unsigned else -signed | sign if is_float and signed < 0 else signed

    return unrank


def make_rank(key: str) -> Callable[[int, Order], int]:
    """`rank(bits, order)`: an integer that, read as unsigned, is in the keys' order. Equal keys have equal ranks."""
    if key == IDS:
        return lambda bits, order: bits if (bits >= 0) & (bits < order.limit) else order.limit
    width = 8 * dtypes.SIZES[key]
    sign = -(1 << (width - 1))
    mask = (1 << width) - 1 if width < 64 else -1
    if dtypes.kind(key) in "bu":
        return lambda bits, order: (bits ^ sign ^ order.flip) & mask
    if dtypes.kind(key) == "i":
        return lambda bits, order: (bits ^ order.flip) & mask
    largest = ~sign
    infinity = infinity_of(key)

    def rank(bits: int, order: Order) -> int:
        magnitude = bits & largest
        return ((largest if magnitude > infinity else -magnitude if bits < 0 else magnitude) ^ order.flip) & mask

    return rank
