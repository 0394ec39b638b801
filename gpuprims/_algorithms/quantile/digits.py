"""Finding several of a row's items by their places in its order, a digit of their ranks at a time.

It is `topk`'s radix selection with several targets, two for each quantile. A pass counts the next digit of the items
that start like some target, and that settles each target's next digit. Targets that start alike share their counters.
An item looks up its last settled digit to find the targets that it may start like, so more of them cost little more.
The first pass also counts the NaN. No pass's cost depends on the order of the values.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import load_one, make_cast, store_one
from ..._model.dtypes import SIZES
from ..._model.operands import Operand
from ..._model.rebuild import Jit
from .problem import QuantileRows, make_is_nan, make_locate_quantile, make_write_quantile

NOTHING = -1  # as `Digit.settled` in the first pass, and as the counter of an item that starts like no target
_STOP_SHIFT = 8  # in an entry of `Tables.suspects`


class Narrowing(NamedTuple):
    key: str
    targets: int  # the most
    bits: int  # of a digit

    @classmethod
    def of(cls, key: str, quantiles: int, is_long: bool) -> "Narrowing":
        """Wide digits spare passes, but only a long row repays their counters."""
        targets = 2 << (quantiles - 1).bit_length()
        is_wide = is_long and targets <= tuning.quantile.MOST_WIDE_TARGETS and SIZES[key] > 2
        return cls(key, targets, tuning.quantile.WIDE_DIGIT_BITS if is_wide else tuning.quantile.DIGIT_BITS)

    @property
    def digits(self) -> int:
        return 1 << self.bits

    @property
    def counters(self) -> int:
        return self.targets * self.digits

    @property
    def first_shift(self) -> int:
        return 8 * SIZES[self.key] - self.bits


class Digit(NamedTuple):
    """The one that a pass counts. The last may overlap the one before."""

    shift: int
    settled: int  # the shift of the one before


class Tables(NamedTuple):
    """Of one row."""

    ranks: Operand  # for each target, the digits that are settled
    wanted: Operand  # its place among the items that start so; and in one more entry, how many items are not NaN
    suspects: Any  # for each value of the last settled digit, the range of targets in which those with it lie
    counts: Operand  # for each target and digit. In the first pass the second target's first counts the NaN


def make_note_suspects(narrowing: Narrowing, jit: Jit) -> Callable:
    last_digit = narrowing.digits - 1

    @jit
    def note_suspects(tables: Tables, targets: int, digit: Digit, value: int) -> None:
        """Fills one entry."""
        first = stop = 0
        for target in range(0 if digit.settled == NOTHING else targets):
            if ((load_one(tables.ranks, target) >> digit.settled) & last_digit) == value:
                first, stop = first if stop else target, target + 1
        store_one(tables.suspects, value, first | (stop << _STOP_SHIFT))

    return note_suspects


def make_counter_for(narrowing: Narrowing, jit: Jit) -> Callable:
    digits, is_nan = narrowing.digits, make_is_nan(narrowing.key, jit)

    @jit
    def counter_for(tables: Tables, rank: int, digit: Digit) -> int:
        """Among those of the first target that the rank starts like."""
        value = (rank >> digit.shift) & (digits - 1)
        if digit.settled == NOTHING:
            return digits if is_nan(rank) else value
        suspects = load_one(tables.suspects, (rank >> digit.settled) & (digits - 1))
        if suspects:
            for target in range(suspects & ((1 << _STOP_SHIFT) - 1), suspects >> _STOP_SHIFT):
                if ((rank ^ load_one(tables.ranks, target)) >> digit.settled) == 0:
                    return target * digits + value
        return NOTHING

    return counter_for


def make_read_target(narrowing: Narrowing, jit: Jit) -> Callable:
    digits, most = narrowing.digits, narrowing.targets
    locate = make_locate_quantile(jit)

    @jit
    def read_target(tables: Tables, rows: QuantileRows, target: int, digit: Digit) -> tuple[int, int, int]:
        """After a pass: its rank so far, its place among the items that were counted for it, and its first counter."""
        if digit.settled != NOTHING:
            rank, first_alike = load_one(tables.ranks, target), 0
            while (rank ^ load_one(tables.ranks, first_alike)) >> digit.settled:
                first_alike += 1
            return rank, load_one(tables.wanted, target), first_alike * digits
        numbers = rows.length - load_one(tables.counts, digits)
        store_one(tables.wanted, most, numbers)
        below, above, _ = locate(rows, target >> 1, numbers)
        return 0, above if target & 1 else below, 0

    return read_target


def make_settle_target(narrowing: Narrowing, jit: Jit) -> Callable:
    last_digit, wrapped = narrowing.digits - 1, make_cast("int64")

    @jit
    def settle_target(tables: Tables, target: int, rank: int, wanted: int, counter: int, digit: Digit) -> int:
        """Goes on from `counter` to the one in which the wanted place falls, and returns its count."""
        count = load_one(tables.counts, counter)
        while count <= wanted and (counter & last_digit) != last_digit:
            wanted -= count
            counter += 1
            count = load_one(tables.counts, counter)
        store_one(tables.ranks, target, wrapped(rank | ((counter & last_digit) << digit.shift)))
        store_one(tables.wanted, target, wanted)
        return count

    return settle_target


def make_write_settled(narrowing: Narrowing, jit: Jit) -> Callable:
    write_quantile, most = make_write_quantile(narrowing.key, jit), narrowing.targets

    @jit
    def write_settled(tables: Tables, rows: QuantileRows, row: int, which: int) -> None:
        low, high = load_one(tables.ranks, 2 * which), load_one(tables.ranks, 2 * which + 1)
        write_quantile(rows, row, which, load_one(tables.wanted, most), low, high)

    return write_settled
