"""How a kernel is told where values are.

An operand is a tuple of arrays read or written together. What specialises the kernel is in its accesses; sizes,
strides and addresses are in its words. Each array contributes its address, a walk from a row's number to the row,
and a walk from an item's number to the item. A walk of rank r is a (size, reciprocal, stride) for each of its r - 1
fastest axes, fastest first, and then the stride of the slowest.
"""

from collections.abc import Sequence
from typing import NamedTuple

from .dtypes import SIZES, Types
from .sizes import reciprocal
from .views import View, Views, Word, collapsed

COUNTING = -2  # an item rank: there is no array, and an item's value is its number
SCALAR = -1  # an item rank: there is no array, and the two words are the value
DENSE = 0  # an item rank: items lie side by side


class Access(NamedTuple):
    """How one array of an operand is reached."""

    type: str
    item_rank: int = DENSE
    row_rank: int = 0
    aligned: bool = True
    shared: bool = False  # in a block's shared memory
    generic: bool = False  # in any of a GPU's memories, as a user's array may be

    @property
    def is_scalar(self) -> bool:
        return self.item_rank == SCALAR

    @property
    def words(self) -> int:
        return 2 if self.is_scalar else 1 + walk_words(self.row_rank) + walk_words(self.item_rank)


Accesses = tuple[Access, ...]


class Operand(NamedTuple):
    """Views as a kernel argument. Compiled code reaches their items through `_device/memory/`."""

    accesses: Accesses
    words: tuple[Word | int, ...]


def walk_words(rank: int) -> int:
    return max(3 * rank - 2, 0)


class Divisor(NamedTuple):
    """A size and its 64-bit reciprocal, with which `divide` needs only to multiply."""

    size: int
    reciprocal: int


def divisor(size: int) -> Divisor:
    return Divisor(size, reciprocal(size))


def _walk(steps: list[tuple[int, int]]) -> tuple[int, list[int]]:
    # Rounding the rank up keeps the number of kernels small.
    rank = max(1, 4 if len(steps) == 3 else len(steps))
    steps = [(1, 0)] * (rank - len(steps)) + steps
    words = [word for size, stride in reversed(steps[1:]) for word in (*divisor(size or 1), stride)]
    return rank, [*words, steps[0][1]]


def operand(views: Views, item_axes: Sequence[int] | None = None, row_axes: Sequence[int] | None = None) -> Operand:
    """Items are numbered in C order over `item_axes` (by default all), and rows over `row_axes`."""
    accesses: list[Access] = []
    words: list[Word | int] = []
    for view in views:
        if view.bits is not None:
            accesses.append(Access(view.type, SCALAR))
            words += view.bits
            continue
        if view.counting:
            accesses.append(Access(view.type, COUNTING, aligned=False))
            words.append(0)
            continue
        row_rank, row_words = (0, []) if row_axes is None else _walk(collapsed(view, row_axes))
        steps = collapsed(view, range(len(view.shape)) if item_axes is None else item_axes)
        is_dense = view.aligned and [stride for _, stride in steps] in ([], [SIZES[view.type]])
        item_rank, item_words = (DENSE, []) if is_dense else _walk(steps)
        accesses.append(Access(view.type, item_rank, row_rank, view.aligned))
        words += [view.address, *row_words, *item_words]
    return Operand(tuple(accesses), tuple(words))


def unused(types: Types) -> Operand:
    """Stands for dense arrays that this launch will not touch, so that it shares a kernel with those that do."""
    return operand(tuple(View.dense(name, (), 0) for name in types))
