"""Quantiles on the CPU, a row to each task: by digits until the candidates fit on the stack, then by quickselect."""

from collections.abc import Callable
from typing import NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import load_one, make_cast, make_local, store_one
from ..._model.operands import Operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler, Jit
from ..sort.problem import SIGN
from .digits import (
    NOTHING,
    Digit,
    Lookup,
    Narrowing,
    Tables,
    make_counter_for,
    make_next_factor,
    make_note_suspect,
    make_read_target,
    make_settle_target,
    make_settled_mask,
    make_write_settled,
)
from .problem import Cuts, QuantileRows, Row, Source, make_is_nan, make_rising_rank, make_row_of, rank_type

_STRETCH = 128  # items whose ranks are found together
_UNWANTED = 16  # counters that nothing reads


class RowConfig(NamedTuple):
    source: Source
    narrowing: Narrowing


def find(plan: Plan, batches: list[QuantileRows], source: Source) -> None:
    first = batches[0]
    config = RowConfig(source, Narrowing.of(source.key, first.batch.number, is_long=True))
    mean_length = first.length // first.cuts.segments.size if isinstance(first.cuts, Cuts) else first.length
    for rows in batches:
        plan.launch(make_row_quantiles, config, rows.rows, 4 * mean_length + 16, rows)


def _make_quickselect(jit: Jit) -> Callable:
    @jit
    def partition(items: Operand, first: int, stop: int, limit: int) -> int:
        """Moves the items up to `limit` to the front, and says where they end. No branch depends on them."""
        end = first
        for at in range(first, stop):
            item = load_one(items, at)
            store_one(items, at, load_one(items, end))
            store_one(items, end, item)
            end += item <= limit
        return end

    @jit
    def quickselect(items: Operand, first: int, stop: int, wanted: int) -> None:
        """Puts the item that belongs at `wanted` there, with none larger before it and none smaller after it."""
        while first < wanted:
            quarter = (stop - first) >> 2
            a, b, c = load_one(items, first + quarter), load_one(items, wanted), load_one(items, stop - 1 - quarter)
            pivot = max(min(a, b), min(max(a, b), c))
            end = partition(items, first, stop, pivot)
            if end == stop:  # the pivot is the largest, so its equals are set apart
                end = partition(items, first, stop, pivot - 1) if pivot != SIGN else first
                if end <= wanted:
                    return
            first, stop = (first, end) if wanted < end else (end, stop)

        least, place = load_one(items, first), first
        for at in range(first + 1, stop):
            if load_one(items, at) < least:
                least, place = load_one(items, at), at
        store_one(items, place, load_one(items, first))
        store_one(items, first, least)

    return quickselect


def _make_fill_lookup(narrowing: Narrowing, jit: Jit) -> Callable:
    hashes, settled_mask = 1 << narrowing.hash_bits, make_settled_mask(narrowing, jit)
    next_factor, note_suspect = make_next_factor(narrowing, jit), make_note_suspect(narrowing, jit)

    @jit
    def fill_lookup(tables: Tables, targets: int, digit: Digit, starts: Operand, suspects: Operand) -> Lookup:
        for hashed in range(hashes):
            store_one(suspects, hashed, 0)
        for target in range(targets):
            store_one(starts, target, load_one(tables.ranks, target) & settled_mask(digit))
        factor, noted = next_factor(1), 0
        while noted < targets:
            collides = note_suspect(starts, targets, factor, suspects, noted)
            factor, noted = (next_factor(factor), 0) if collides else (factor, noted + 1)
        return Lookup(digit.shift, settled_mask(digit), starts, factor, suspects)

    return fill_lookup


def _make_load_ranks(key: str, jit: Jit) -> Callable:
    rank, as_rank = make_rising_rank(key, jit), make_cast(rank_type(key))

    @jit
    def load_ranks(row: Row, first: int, ranks: Operand) -> tuple[int, int, int]:
        """Of a stretch, in vectors. Returns how many, the bits that are set in all of them, and those set in any."""
        count, in_all, in_any = min(row.length - first, _STRETCH), as_rank(-1), as_rank(0)
        for k in range(count):
            own = as_rank(rank(load_one(row.keys, first + k)))
            store_one(ranks, k, own)
            in_all, in_any = as_rank(in_all & own), as_rank(in_any | own)
        return count, in_all, in_any

    return load_ranks


def _make_count_digits(narrowing: Narrowing, jit: Jit) -> Callable:
    digits, unwanted, is_nan = narrowing.digits, narrowing.counters, make_is_nan(narrowing.key, jit)
    counter_for, load_ranks = make_counter_for(narrowing, jit), _make_load_ranks(narrowing.key, jit)
    local = make_local(_STRETCH, (rank_type(narrowing.key),))

    @jit
    def add(counts: Operand, counter: int, amount: int) -> None:
        store_one(counts, counter, load_one(counts, counter) + amount)

    @jit
    def count_digits(counts: Operand, row: Row, digit: Digit, lookup: Lookup) -> None:
        """Unwanted items take turns at some counters past the others, which spares a branch that cannot be foreseen."""
        ranks = local()
        for first in range(0, row.length, _STRETCH):
            count, in_all, in_any = load_ranks(row, first, ranks)

            # Adding to one counter again and again is slow, so a stretch with one digit, as if sorted, adds once.
            is_alike = ((in_all ^ in_any) >> digit.shift) == 0 and not is_nan(in_any)
            amount, steps = (count, 1) if is_alike else (1, count)
            if digit.settled == NOTHING:
                for k in range(steps):
                    own = load_one(ranks, k)
                    add(counts, digits if is_nan(own) else (own >> digit.shift) & (digits - 1), amount)
            else:
                for k in range(steps):
                    counter = counter_for(lookup, load_one(ranks, k))
                    is_unwanted = counter >> 63  # all bits, for NOTHING
                    add(counts, counter + (is_unwanted & (unwanted + 1 + (k & (_UNWANTED - 1)))), amount)

    return count_digits


def _make_narrow(narrowing: Narrowing, jit: Jit) -> Callable:
    digits, bits = narrowing.digits, narrowing.bits
    count_digits, fill_lookup = _make_count_digits(narrowing, jit), _make_fill_lookup(narrowing, jit)
    read_target, settle_target = make_read_target(narrowing, jit), make_settle_target(narrowing, jit)

    @jit
    def narrow(tables: Tables, row: Row, digit: Digit, lookup: Lookup) -> tuple[Digit, Lookup, int]:
        """One pass. Returns what the next needs, and at least the number of items that still start like a target."""
        targets = 2 * row.batch.number
        for counter in range(targets * digits):
            store_one(tables.counts, counter, 0)
        count_digits(tables.counts, row, digit, lookup)

        candidates = 0
        for target in range(targets):
            start, wanted, first = read_target(tables, row, target, digit)
            count = settle_target(tables, target, start, wanted, first, digit)
            if target == 0 or load_one(tables.ranks, target) != load_one(tables.ranks, target - 1):
                candidates += count

        following = Digit(max(digit.shift - bits, 0), digit.shift)
        return following, fill_lookup(tables, targets, following, lookup.starts, lookup.suspects), candidates

    return narrow


def _make_settle_if_alike(narrowing: Narrowing, jit: Jit) -> Callable:
    rank = make_rising_rank(narrowing.key, jit)
    is_nan = make_is_nan(narrowing.key, jit)

    @jit
    def settle_if_alike(tables: Tables, row: Row, settled: int) -> bool:
        """Whether each target's candidates are all one value. This loop runs in vectors, where counting cannot."""
        alike = prefix = 0
        for target in range(2 * row.batch.number):
            if target == 0 or (load_one(tables.ranks, target) >> settled) != prefix:
                prefix = load_one(tables.ranks, target) >> settled
                alike, in_any = -1, 0  # the bits that are set in all of them, and in any
                for at in range(row.length):
                    own = rank(load_one(row.keys, at))
                    is_candidate = ((own >> settled) == prefix) & (not is_nan(own))
                    alike &= own if is_candidate else -1
                    in_any |= own if is_candidate else 0
                if alike != in_any:
                    return False
            store_one(tables.ranks, target, alike)  # it is right, whatever the other targets turn out to need
        return True

    return settle_if_alike


def _make_select_among_few(narrowing: Narrowing, jit: Jit) -> Callable:
    room, digits = tuning.quantile.CANDIDATES_ON_A_CPU, narrowing.digits
    load_ranks, is_nan = _make_load_ranks(narrowing.key, jit), make_is_nan(narrowing.key, jit)
    local_ranks = make_local(_STRETCH, (rank_type(narrowing.key),))
    counter_for, read_target = make_counter_for(narrowing, jit), make_read_target(narrowing, jit)
    local, quickselect = make_local(room + 1), _make_quickselect(jit)

    @jit
    def select_among_few(tables: Tables, row: Row, digit: Digit, lookup: Lookup) -> None:
        """Settles the rest of each target's rank."""
        candidates, ranks, size = local(), local_ranks(), 0
        for first in range(0, row.length, _STRETCH):
            count, in_all, in_any = load_ranks(row, first, ranks)
            if digit.settled != NOTHING and (in_all ^ in_any) >> digit.settled == 0 and counter_for(lookup, in_all) < 0:
                continue
            for k in range(count):
                own = load_one(ranks, k)
                if digit.settled == NOTHING or counter_for(lookup, own) != NOTHING:
                    store_one(candidates, size, own ^ SIGN)
                    size += (size < room) & (not is_nan(own))
        if digit.settled == NOTHING:  # no pass has counted the NaN
            store_one(tables.counts, digits, row.length - size)

        placed = -1  # the candidate that was last put in its place
        for target in range(2 * row.batch.number):
            start, wanted, _ = read_target(tables, row, target, digit)
            for at in range(0 if digit.settled == NOTHING else size):  # the candidates of lower targets come first
                wanted += load_one(candidates, at) < (((start >> digit.settled) << digit.settled) ^ SIGN)
            if wanted < size:
                if wanted != placed:
                    quickselect(candidates, placed + 1 if wanted > placed else 0, size, wanted)
                store_one(tables.ranks, target, load_one(candidates, wanted) ^ SIGN)
                placed = wanted

    return select_among_few


def make_row_quantiles(config: RowConfig, compiler: Compiler) -> Callable:
    jit, narrowing = compiler.jit, config.narrowing
    room, first_shift = tuning.quantile.CANDIDATES_ON_A_CPU, narrowing.first_shift
    narrow, select_among_few = _make_narrow(narrowing, jit), _make_select_among_few(narrowing, jit)
    settle_if_alike, settled_mask = _make_settle_if_alike(narrowing, jit), make_settled_mask(narrowing, jit)
    row_of, write_settled = make_row_of(config.source, jit), make_write_settled(narrowing, jit)
    ranks, wanted, counts = map(make_local, (narrowing.targets, narrowing.targets + 1, narrowing.counters + _UNWANTED))
    starts = make_local(narrowing.targets, (rank_type(narrowing.key),))
    suspects = make_local(1 << narrowing.hash_bits, ("uint8",))

    @jit
    def row_quantiles(number: int, rows: QuantileRows) -> None:
        tables, row = Tables(ranks(), wanted(), counts()), row_of(rows, number)
        digit, candidates = Digit(first_shift, NOTHING), row.length
        nothing = settled_mask(digit)
        lookup = Lookup(digit.shift, nothing, starts(), nothing, suspects())  # the first pass fills it
        while digit.settled and candidates > room:
            earlier = candidates
            digit, lookup, candidates = narrow(tables, row, digit, lookup)
            if digit.settled and 3 * candidates > earlier and settle_if_alike(tables, row, digit.settled):
                digit = Digit(0, 0)
        if digit.settled:
            select_among_few(tables, row, digit, lookup)
        for which in range(row.batch.number):
            write_settled(tables, row, which)

    return row_quantiles
