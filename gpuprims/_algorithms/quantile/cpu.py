"""Quantiles on the CPU, a row to each task: by digits until the candidates fit on the stack, then by quickselect."""

from collections.abc import Callable

from ... import _tuning as tuning
from ..._device.lazy import at_row, load_one, make_local, store_one
from ..._model.operands import Operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler, Jit
from ..sort.problem import SIGN
from .digits import (
    NOTHING,
    Digit,
    Narrowing,
    Tables,
    make_counter_for,
    make_note_suspects,
    make_read_target,
    make_settle_target,
    make_write_settled,
)
from .problem import QuantileRows, make_is_nan, make_rising_rank


def find(plan: Plan, batches: list[QuantileRows], key: str) -> None:
    narrowing = Narrowing.of(key, batches[0].number, is_long=True)
    for rows in batches:
        plan.launch(make_row_quantiles, narrowing, rows.rows, 4 * rows.length, rows)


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


def _make_narrow(narrowing: Narrowing, jit: Jit) -> Callable:
    digits, rank = narrowing.digits, make_rising_rank(narrowing.key, jit)
    note_suspects, counter_for = make_note_suspects(narrowing, jit), make_counter_for(narrowing, jit)
    read_target, settle_target = make_read_target(narrowing, jit), make_settle_target(narrowing, jit)
    bits = narrowing.bits

    @jit
    def narrow(tables: Tables, rows: QuantileRows, keys: Operand, digit: Digit) -> tuple[Digit, int]:
        """One pass. Returns the next one's digit, and at least the number of items that still start like a target."""
        targets = 2 * rows.number
        for counter in range(targets * digits):
            store_one(tables.counts, counter, 0)
        for at in range(rows.length):
            counter = counter_for(tables, rank(load_one(keys, at)), digit)
            if counter != NOTHING:
                store_one(tables.counts, counter, load_one(tables.counts, counter) + 1)

        candidates = 0
        for target in range(targets):
            start, wanted, first = read_target(tables, rows, target, digit)
            count = settle_target(tables, target, start, wanted, first, digit)
            if target == 0 or load_one(tables.ranks, target) != load_one(tables.ranks, target - 1):
                candidates += count
        following = Digit(max(digit.shift - bits, 0), digit.shift)
        for value in range(digits):
            note_suspects(tables, targets, following, value)
        return following, candidates

    return narrow


def _make_settle_if_alike(narrowing: Narrowing, jit: Jit) -> Callable:
    rank = make_rising_rank(narrowing.key, jit)
    is_nan = make_is_nan(narrowing.key, jit)

    @jit
    def settle_if_alike(tables: Tables, rows: QuantileRows, keys: Operand, settled: int) -> bool:
        """Whether each target's candidates are all one value. This loop runs in vectors, where counting cannot."""
        alike = prefix = 0
        for target in range(2 * rows.number):
            if target == 0 or (load_one(tables.ranks, target) >> settled) != prefix:
                prefix = load_one(tables.ranks, target) >> settled
                alike, in_any = -1, 0  # the bits that are set in all of them, and in any
                for at in range(rows.length):
                    own = rank(load_one(keys, at))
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
    rank, is_nan = make_rising_rank(narrowing.key, jit), make_is_nan(narrowing.key, jit)
    counter_for, read_target = make_counter_for(narrowing, jit), make_read_target(narrowing, jit)
    local, quickselect = make_local(room + 1), _make_quickselect(jit)

    @jit
    def select_among_few(tables: Tables, rows: QuantileRows, keys: Operand, digit: Digit) -> None:
        """Settles the rest of each target's rank."""
        candidates, size = local(), 0
        for at in range(rows.length):
            own = rank(load_one(keys, at))
            if counter_for(tables, own, digit) != NOTHING:
                store_one(candidates, size, own ^ SIGN)
                size += (size < room) & (not is_nan(own))
        if digit.settled == NOTHING:  # no pass has counted the NaN
            store_one(tables.counts, digits, rows.length - size)

        placed = -1  # the candidate that was last put in its place
        for target in range(2 * rows.number):
            start, wanted, _ = read_target(tables, rows, target, digit)
            for at in range(0 if digit.settled == NOTHING else size):  # the candidates of lower targets come first
                wanted += load_one(candidates, at) < (((start >> digit.settled) << digit.settled) ^ SIGN)
            if wanted < size:
                if wanted != placed:
                    quickselect(candidates, placed + 1 if wanted > placed else 0, size, wanted)
                store_one(tables.ranks, target, load_one(candidates, wanted) ^ SIGN)
                placed = wanted

    return select_among_few


def make_row_quantiles(narrowing: Narrowing, compiler: Compiler) -> Callable:
    jit, room, first_shift = compiler.jit, tuning.quantile.CANDIDATES_ON_A_CPU, narrowing.first_shift
    narrow, select_among_few = _make_narrow(narrowing, jit), _make_select_among_few(narrowing, jit)
    settle_if_alike = _make_settle_if_alike(narrowing, jit)
    write_settled = make_write_settled(narrowing, jit)
    ranks, wanted = make_local(narrowing.targets), make_local(narrowing.targets + 1)
    suspects, counts = make_local(narrowing.digits), make_local(narrowing.counters)

    @jit
    def row_quantiles(row: int, rows: QuantileRows) -> None:
        tables, keys = Tables(ranks(), wanted(), suspects(), counts()), at_row(rows.keys, row)
        digit, candidates = Digit(first_shift, NOTHING), rows.length
        while digit.settled and candidates > room:
            earlier = candidates
            digit, candidates = narrow(tables, rows, keys, digit)
            if digit.settled and 3 * candidates > earlier and settle_if_alike(tables, rows, keys, digit.settled):
                digit = Digit(0, 0)
        if digit.settled:
            select_among_few(tables, rows, keys, digit)
        for which in range(rows.number):
            write_settled(tables, rows, row, which)

    return row_quantiles
