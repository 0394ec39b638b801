"""Finding several of a row's items by their places in its order, a digit of their ranks at a time.

It is `topk`'s radix selection with several targets, two for each quantile. A pass counts the next digit of the items
that start like some target, and that settles each target's next digit. Targets that start alike share their counters.
An item hashes its settled digits to find the target that it may start like, so more of them cost little more.
The first pass also counts the NaN. No pass's cost depends on the order of the values.
"""

from collections.abc import Callable
from typing import NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import load_one, make_cast, store_one
from ..._model.dtypes import SIZES
from ..._model.operands import Operand
from ..._model.rebuild import Jit
from .problem import Row, make_is_nan, make_locate_quantile, make_write_quantile, rank_type

NOTHING = -1  # as `Digit.settled` in the first pass, and as the counter of an item that starts like no target
_GOLDEN = 0x9E3779B97F4A7C15 - 2**64  # 2^64 over the golden ratio, whose multiples keep neighbours far apart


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
    def hash_bits(self) -> int:
        return self.targets.bit_length() + tuning.quantile.SPARE_HASH_BITS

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
    counts: Operand  # for each target and digit. In the first pass the second target's first counts the NaN


class Lookup(NamedTuple):
    """How a pass finds an item's counter."""

    shift: int
    settled: int  # a mask of a rank's bits that are
    starts: Operand  # those bits, of each target
    factor: int  # of a hash under which no two different starts collide, so that a lookup needs no loop
    suspects: Operand  # for each hash, the first target that has it, or else any


def make_settled_mask(narrowing: Narrowing, jit: Jit) -> Callable:
    as_rank = make_cast(rank_type(narrowing.key))
    return jit(lambda digit: as_rank(0 if digit.settled == NOTHING else -1 << digit.settled))


def _make_hash(narrowing: Narrowing, jit: Jit) -> Callable:
    width, bits = 8 * SIZES[rank_type(narrowing.key)], narrowing.hash_bits
    as_rank = make_cast(rank_type(narrowing.key))
    return jit(lambda start, factor: (as_rank(start * factor) >> (width - bits)) & ((1 << bits) - 1))


def make_next_factor(narrowing: Narrowing, jit: Jit) -> Callable:
    """`next_factor(factor)`, from 1 on. Most serve, so the first seldom needs a second."""
    as_rank, golden = make_cast(rank_type(narrowing.key)), _GOLDEN >> (64 - 8 * SIZES[rank_type(narrowing.key)])
    return jit(lambda factor: as_rank(factor * golden))


def make_note_suspect(narrowing: Narrowing, jit: Jit) -> Callable:
    hash_of = _make_hash(narrowing, jit)

    @jit
    def note_suspect(starts: Operand, targets: int, factor: int, suspects: Operand, target: int) -> bool:
        """Says whether its start collides with another."""
        start = load_one(starts, target)
        is_first, collides = True, False
        for other in range(targets):
            theirs = load_one(starts, other)
            is_first &= (theirs != start) | (other >= target)
            collides |= (theirs != start) & (hash_of(theirs, factor) == hash_of(start, factor))
        if is_first and not collides:
            store_one(suspects, hash_of(start, factor), target)
        return collides

    return note_suspect


def make_counter_for(narrowing: Narrowing, jit: Jit) -> Callable:
    digits, is_nan = narrowing.digits, make_is_nan(narrowing.key, jit)
    hash_of, as_rank = _make_hash(narrowing, jit), make_cast(rank_type(narrowing.key))

    @jit
    def counter_for(lookup: Lookup, rank: int) -> int:
        """Among those of the first target that the rank starts like."""
        start, value = as_rank(rank & lookup.settled), as_rank(as_rank(rank) >> (lookup.shift & 63)) & (digits - 1)
        target = load_one(lookup.suspects, hash_of(start, lookup.factor))
        counter = target * digits + value if load_one(lookup.starts, target) == start else NOTHING
        return digits if is_nan(rank) & (lookup.settled == 0) else counter

    return counter_for


def make_read_target(narrowing: Narrowing, jit: Jit) -> Callable:
    digits, most = narrowing.digits, narrowing.targets
    locate = make_locate_quantile(jit)

    @jit
    def read_target(tables: Tables, row: Row, target: int, digit: Digit) -> tuple[int, int, int]:
        """After a pass: its rank so far, its place among the items that were counted for it, and its first counter."""
        if digit.settled != NOTHING:
            rank, first_alike = load_one(tables.ranks, target), 0
            while (rank ^ load_one(tables.ranks, first_alike)) >> digit.settled:
                first_alike += 1
            return rank, load_one(tables.wanted, target), first_alike * digits
        numbers = row.length - load_one(tables.counts, digits)
        store_one(tables.wanted, most, numbers)
        below, above, _ = locate(row.batch, target >> 1, numbers)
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
    locate = make_locate_quantile(jit)

    @jit
    def write_settled(tables: Tables, row: Row, which: int) -> None:
        low, high = load_one(tables.ranks, 2 * which), load_one(tables.ranks, 2 * which + 1)
        numbers = load_one(tables.wanted, most)
        write_quantile(row, which, numbers, low, high, locate(row.batch, which, numbers)[2])

    return write_settled
