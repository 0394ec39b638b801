"""Selecting from very short rows. A thread holds a whole row's ranks in registers, and takes the best that is left.

That is four instructions for each item and each one taken, with no shared memory or barrier. Quantiles use it too.
"""

from collections.abc import Callable
from typing import NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import at_row, load_one, make_cast, make_convert, make_load_group, make_repeat, shifted, store
from ..._model import dtypes
from ..._model.operands import Operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler, Jit
from ..._model.sizes import larger
from ..sort.problem import Order, SortedRows, Sorting, make_rank
from ..tasks import Task, run_tasks


class HeldRow(NamedTuple):
    key: str
    width: int  # a power of two, at least the row's length

    @classmethod
    def of(cls, key: str, length: int) -> "HeldRow":
        return cls(key, 1 << int((larger(length, 4) - 1).bit_length()))

    @property
    def type(self) -> str:
        return "int64" if dtypes.SIZES[self.key] > 4 else "int32"

    @property
    def sign(self) -> int:
        """Inverting it makes a rank compare as a signed integer of that type."""
        return -(1 << (8 * dtypes.SIZES[self.type] - 1))


def suits(length: int, k: int) -> bool:
    return length <= tuning.topk.LONGEST_IN_REGISTERS and k <= tuning.topk.MOST_TAKEN


def top(plan: Plan, sorting: Sorting, k: int) -> None:
    """The targets have room for k keys and their positions."""
    task = Task(make_take_best, HeldRow.of(sorting.key, sorting.length))
    run_tasks(plan, task, sorting.row_count, sorting.length * k, sorting.arguments(), k)


def make_hold_row(held: HeldRow, jit: Jit) -> Callable:
    width, sign = held.width, held.sign
    rank = jit(make_rank(held.key))
    as_held = make_convert((held.type,))
    load_group, repeat = make_load_group(width), make_repeat(width)

    @jit
    def hold_row(keys: Operand, length: int, order: Order) -> tuple[tuple, int]:
        """The signed ranks, and a mask of the places that are taken, which at first are those past the row's end."""
        items = load_group(keys, 0, length)
        ranks = repeat(as_held((0,)))
        for k in range(width):
            ranks = shifted(ranks, as_held((rank(items[k][0], order) ^ sign if k < length else 0,)))
        return ranks, -2 << (length - 1)

    return hold_row


def make_find_best(held: HeldRow, jit: Jit) -> Callable:
    width, worst = held.width, ~held.sign
    as_held, as_place = make_cast(held.type), make_cast("int32")

    @jit
    def find_best(ranks: tuple, taken: int) -> tuple[int, int]:
        """The least rank that is not taken, and its place. Going backwards leaves ties to the earliest."""
        best, place = as_held(worst), as_place(0)
        for step in range(width):
            k = width - 1 - step
            if (((taken >> k) & 1) == 0) & (ranks[k][0] <= best):
                best, place = ranks[k][0], as_place(k)
        return best, place

    return find_best


def make_take_best(held: HeldRow, compiler: Compiler) -> Callable:
    hold_row, find_best = make_hold_row(held, compiler.jit), make_find_best(held, compiler.jit)
    as_bits = make_cast("int64")

    @compiler.jit
    def take_best(row: int, rows: SortedRows, k: int) -> None:
        keys, target = at_row(rows.keys, row), at_row(rows.target, row)
        ranks, taken = hold_row(keys, rows.length, rows.order)
        for number in range(k):
            _, place = find_best(ranks, taken)
            taken |= as_bits(1 << place)
            store(target, number, (load_one(keys, place), place))

    return take_best
