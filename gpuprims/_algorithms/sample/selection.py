"""Which of a row's items lies at a given running total, of counts or of masses, from the best on.

A tally sorts the items into bins by their gap below the best, which spreads them far more evenly than their leading
bits do. The few in the wanted bin are gathered, and narrowing by digits, as for a quantile, then finds the one.
"""

from collections.abc import Callable
from typing import NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import load_one, make_cast, store, store_one, truncated
from ..._model.operands import Operand
from ..._model.rebuild import Jit
from .rows import NOT_GATHERED, DrawConfig, Ranking, Row, Team, make_sweep, make_sweep_logits

BY_COUNT, BY_MASS, BY_POSITION = range(3)


class Found(NamedTuple):
    key: int  # a bin, a rank or a position
    rest: int  # of the wanted total, beyond all the items with lower keys


class Selection(NamedTuple):
    tally_counts: Callable  # row -> the total, with each bin's in its table
    tally_bests: Callable  # the same, of only each thread's best item
    tally_masses: Callable
    find_digit: Callable  # (row, counters, wanted) -> Found
    focus: Callable  # (row, first bin, last bin) -> the row with only those in play
    select: Callable  # (row, by, rank, key bits, wanted) -> Found


class _Pass(NamedTuple):
    """Over the items that start like the one that is wanted."""

    by: int
    rank: int  # the only one that counts, by position
    shift: int  # of the digit
    settled: int  # a mask of the bits before it...
    prefix: int  # ...and what they are


def _make_counter_steps(config: DrawConfig, team: Team, jit: Jit) -> tuple[Callable, Callable, Callable]:
    threads, each = config.threads, config.digits // config.threads
    member, sync, scan = team.member, team.sync, team.scan

    @jit
    def clear(counters: Operand) -> None:
        for k in range(each):
            store_one(counters, k * threads + member(), 0)
        sync()

    @jit
    def own_total(counters: Operand) -> int:
        """Of this thread's stretch of counters, once all have been added to."""
        sync()
        total = 0
        for k in range(each):
            total += load_one(counters, member() * each + ((k + member()) & (each - 1)))  # rotated, for the banks
        return total

    @jit
    def find_digit(row: Row, counters: Operand, wanted: int) -> Found:
        """One thread finds that the wanted total is in its stretch, and searches that."""
        own, shared = own_total(counters), row.tables.shared
        before, _ = scan(own)
        if (before <= wanted) & (wanted < before + own):
            digit, rest = member() * each, wanted - before
            while load_one(counters, digit) <= rest:
                rest -= load_one(counters, digit)
                digit += 1
            store_one(shared, 0, digit)
            store_one(shared, 1, rest)
        sync()
        return Found(load_one(shared, 0), load_one(shared, 1))

    return clear, own_total, find_digit


def _make_focus(config: DrawConfig, team: Team, bin_of: Callable, jit: Jit) -> Callable:
    room, member, sync, add_one, as_single = config.room, team.member, team.sync, team.add_one, make_cast("float32")

    @jit
    def gather_item(row: Row, nothing: int, bins: tuple, bits: int, position: int) -> int:
        place = bin_of(row, bits)
        if (bins[0] <= place) & (place < bins[1]):
            slot = add_one(row.tables.shared, 0)
            if slot < room:
                store(row.tables.candidates, slot, (bits, position))
        return nothing

    gather = make_sweep_logits(config, team, gather_item, jit)

    @jit
    def focus(row: Row, first: int, last: int) -> Row:
        """If they are too many to gather, later sweeps read the whole row."""
        first_bin, stop_bin, gathered = as_single(first), as_single(last + 1), row.gathered
        if gathered == NOT_GATHERED:
            sync()
            if member() == 0:
                store_one(row.tables.shared, 0, 0)
            sync()
            gather(row, 0, (first_bin, stop_bin))
            sync()
            gathered = load_one(row.tables.shared, 0) if load_one(row.tables.shared, 0) <= room else NOT_GATHERED
        return Row(
            row.logits,
            row.length,
            row.tables,
            row.best,
            row.own_best,
            row.scale,
            row.mass_bits,
            first_bin,
            stop_bin,
            gathered,
        )

    return focus


def make_selection(config: DrawConfig, team: Team, ranking: Ranking, jit: Jit) -> Selection:
    digits, bits_of_a_digit, wrapped = config.digits, config.bits, make_cast("int64")
    (rank_of, bin_of, own_best_bin, mass_of, _), add, add_one, scan = ranking, team.add, team.add_one, team.scan
    clear, own_total, find_digit = _make_counter_steps(config, team, jit)

    def make_tally(by: int) -> Callable:
        @jit
        def tally_item(row: Row, nothing: int, _: int, bits: int, position: int) -> int:
            if by == BY_MASS:
                add(row.tables.bins, truncated(bin_of(row, bits)), mass_of(row, bits))
            else:
                add_one(row.tables.bins, truncated(bin_of(row, bits)))
            return nothing

        tally_items = make_sweep(config, team, bin_of, tally_item, jit)

        @jit
        def tally(row: Row) -> int:
            clear(row.tables.bins)
            tally_items(row, 0, 0)
            return scan(own_total(row.tables.bins))[1]

        return tally

    @jit
    def tally_bests(row: Row) -> int:
        clear(row.tables.bins)
        if own_best_bin(row) < row.stop_bin:
            add_one(row.tables.bins, truncated(own_best_bin(row)))
        return scan(own_total(row.tables.bins))[1]

    @jit
    def count_item(row: Row, nothing: int, this: _Pass, bits: int, position: int) -> int:
        key = position if this.by == BY_POSITION else rank_of(bits)
        if ((key & this.settled) == this.prefix) & ((this.by != BY_POSITION) | (rank_of(bits) == this.rank)):
            amount = mass_of(row, bits) if this.by == BY_MASS else 1
            add(row.tables.counters, (key >> this.shift) & (digits - 1), amount)
        return nothing

    count_digits = make_sweep(seldom(config), team, bin_of, count_item, jit)

    @jit
    def select(row: Row, by: int, rank: int, key_bits: int, wanted: int) -> Found:
        """The key at which the running total passes `wanted`. The last digit may overlap the one before."""
        shift, settled, prefix = key_bits, 0, 0
        while shift:
            shift = max(shift - bits_of_a_digit, 0)
            clear(row.tables.counters)
            count_digits(row, 0, _Pass(by, rank, shift, settled, prefix))
            digit, wanted = find_digit(row, row.tables.counters, wanted)
            settled, prefix = wrapped(-1 << shift), wrapped(prefix | (digit << shift))
        return Found(prefix, wanted)

    return Selection(
        make_tally(BY_COUNT),
        tally_bests,
        make_tally(BY_MASS),
        find_digit,
        _make_focus(config, team, bin_of, jit),
        select,
    )


def seldom(config: DrawConfig) -> DrawConfig:
    """For a sweep that seldom reads the whole row, and is not worth much code."""
    return config._replace(batch=min(config.batch, tuning.logits.SELDOM_BATCH))
