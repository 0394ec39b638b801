"""A sort as the backends see it, and what their radix sorts share."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from . import dtypes
from .operands import Operand, operand
from .plan import Plan
from .views import Views

IDS = "ids"  # in place of a key type: group ids, of which those outside 0..limit - 1 sort last, together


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
    def order(self) -> tuple[int, int]:
        """The run-time argument of `rank`: the bits to flip, and the limit."""
        sign = 0 if self.key == IDS else -(1 << self.bits - 1)
        return ~sign if self.descending else sign, self.limit

    def by_row(self, views: Views) -> Operand:
        return operand(views, self.along, self.rows)

    def passes(self, plan: Plan, digit_bits: int) -> Iterator[tuple[int, "Sorting"]]:
        """For each digit from the lowest, its shift and the arrays between which that pass moves the items."""
        shifts, source = range(0, max(self.bits, 1), digit_bits), self.source
        types = tuple(view.type for view in self.target)
        spare = plan.temporary(types, source[0].shape, [*self.rows, *self.along]) if len(shifts) > 1 else ()
        for shift in shifts:
            target = spare if (shifts[-1] - shift) // digit_bits % 2 else self.target
            yield shift, replace(self, source=source, target=target)
            source = target


def make_carried(key: str, jit: Callable) -> Callable:
    """`carried(item, order)` is what a sort stores for an item. An id travels as its rank, which may be narrower."""
    rank = jit(make_rank(key))
    return jit((lambda item, order: (rank(item[0], order),) + item[1:]) if key == IDS else (lambda item, order: item))


def make_rank(key: str) -> Callable[[int, tuple], int]:
    """`rank(bits, order)`: an integer that, read as unsigned, is in the keys' order. Equal keys have equal ranks."""
    if key == IDS:
        return lambda bits, order: bits if (bits >= 0) & (bits < order[1]) else order[1]
    width = 8 * dtypes.SIZES[key]
    sign, mask = -(1 << width - 1), (1 << width) - 1 if width < 64 else -1
    if dtypes.kind(key) in "bu":
        return lambda bits, order: (bits ^ sign ^ order[0]) & mask
    if dtypes.kind(key) == "i":
        return lambda bits, order: (bits ^ order[0]) & mask
    largest = ~sign
    infinity = largest & -(1 << {"float16": 10, "bfloat16": 7, "float32": 23, "float64": 52}[key])

    def rank(bits: int, order: tuple) -> int:
        magnitude = bits & largest
        return ((largest if magnitude > infinity else -magnitude if bits < 0 else magnitude) ^ order[0]) & mask

    return rank
