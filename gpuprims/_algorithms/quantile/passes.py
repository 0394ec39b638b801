"""One pass of the narrowing, as a block makes it: counting digits in shared memory, and settling the targets'."""

from collections.abc import Callable
from typing import NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import (
    add_atomically,
    address_of,
    cuda,
    device,
    i32,
    load_one,
    make_cast,
    make_load_group,
    make_repeat,
    make_shared,
    make_warp_scan,
    shifted,
    store_one,
    thread_in_line,
)
from ..._model.dtypes import SIZES
from ..._model.operands import Operand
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
)
from .problem import Row, make_is_nan, make_rising_rank, rank_type


def _make_fill_lookup(narrowing: Narrowing, threads: int) -> Callable:
    hashes = 1 << narrowing.hash_bits
    shared_starts = make_shared((rank_type(narrowing.key),), narrowing.targets)
    shared_suspects = make_shared(("uint8",), hashes)
    note_suspect, settled_mask = make_note_suspect(narrowing, device), make_settled_mask(narrowing, device)
    next_factor = make_next_factor(narrowing, device)

    @device
    def fill_lookup(tables: Tables, targets: int, digit: Digit) -> Lookup:
        thread, starts, suspects = cuda.threadIdx.x, shared_starts(), shared_suspects()
        for hashed in range(thread, hashes, threads):
            store_one(suspects, hashed, 0)
        if thread < targets:
            store_one(starts, thread, 0 if digit.settled == NOTHING else load_one(tables.ranks, thread))
        cuda.syncthreads()
        factor = next_factor(1)
        while True:
            collides = thread < targets and note_suspect(starts, targets, factor, suspects, thread)
            if not cuda.syncthreads_or(i32(1 if collides else 0)):
                return Lookup(i32(digit.shift), settled_mask(digit), starts, factor, suspects)
            factor = next_factor(factor)

    return fill_lookup


class Pair(NamedTuple):
    """In place of a `Lookup`: one quantile's two targets, in registers."""

    shift: int
    settled: int
    low: int
    high: int


def _make_counter_of_pair(narrowing: Narrowing) -> tuple[Callable, Callable]:
    """`counter_for` with no branch and no load, and what prepares its pass."""
    digits, is_nan = narrowing.digits, make_is_nan(narrowing.key, device)
    as_rank, settled_mask = make_cast(rank_type(narrowing.key)), make_settled_mask(narrowing, device)

    @device
    def read_pair(tables: Tables, _: int, digit: Digit) -> Pair:
        cuda.syncthreads()
        if digit.settled == NOTHING:
            return Pair(i32(digit.shift), as_rank(0), as_rank(0), as_rank(0))
        low, high = as_rank(load_one(tables.ranks, 0)), as_rank(load_one(tables.ranks, 1))
        return Pair(i32(digit.shift), settled_mask(digit), low, high)

    @device
    def counter_of(pair: Pair, rank: int) -> int:
        start, value = as_rank(rank & pair.settled), as_rank(as_rank(rank) >> (pair.shift & 63)) & (digits - 1)
        counter = value if start == pair.low else digits + value if start == pair.high else NOTHING
        return digits if is_nan(rank) & (pair.settled == 0) else counter

    return read_pair, counter_of


def make_count_digits(narrowing: Narrowing, threads: int, are_ranks: bool = False) -> Callable:
    batch = tuning.topk.BATCH
    rounds, size = narrowing.counters // threads, SIZES[rank_type(narrowing.key) if are_ranks else narrowing.key]
    rank = device(lambda rank: rank) if are_ranks else make_rising_rank(narrowing.key, device)
    load_group, repeat = make_load_group(batch), make_repeat(batch)
    if narrowing.targets == 2:
        begin_pass, counter_for = _make_counter_of_pair(narrowing)
    else:
        begin_pass, counter_for = _make_fill_lookup(narrowing, threads), make_counter_for(narrowing, device)

    @device
    def count(counts: Operand, counter: int) -> None:
        if i32(counter) != NOTHING:
            add_atomically(counts, i32(counter), (1,))

    @device
    def count_digits(tables: Tables, targets: int, digit: Digit, keys: Operand, begin: int, stop: int) -> None:
        """Into counters in shared memory."""
        thread = cuda.threadIdx.x
        for k in range(rounds):
            store_one(tables.counts, k * threads + thread, 0)
        lookup = begin_pass(tables, targets, digit)

        # Whole groups start where their loads are aligned. The few items before and after those get a thread each.
        head = min(-(address_of(keys) // size + begin) & (batch - 1), stop - begin)
        tail = (stop - begin - head) & (batch - 1)
        if thread < head + tail:
            single = begin + thread if thread < head else stop - 1 - (thread - head)
            count(tables.counts, counter_for(lookup, rank(load_one(keys, single))))
        at = begin + head + thread * batch
        while at < stop - tail:
            items, counters = load_group(keys, at, batch), repeat(0)
            for k in range(batch):  # all lookups first, so that they are in flight together
                counters = shifted(counters, counter_for(lookup, rank(items[k][0])))
            for k in range(batch):
                count(tables.counts, counters[k])
            at += threads * batch
        cuda.syncthreads()

    return count_digits


def make_settle_digits(narrowing: Narrowing, threads: int) -> Callable:
    each, warps = narrowing.digits // 32, threads // 32
    read_target, settle_target = make_read_target(narrowing, device), make_settle_target(narrowing, device)
    warp_scan = make_warp_scan(device(lambda a, b: (a[0] + b[0],)), thread_in_line)

    @device
    def settle_digits(tables: Tables, row: Row, digit: Digit) -> None:
        """A warp for each target. Its lanes add up a stretch of counters each, and one then searches its own."""
        lane, warp = cuda.threadIdx.x & 31, cuda.threadIdx.x >> 5
        for first_target in range(0, 2 * row.batch.number, warps):
            target = first_target + warp
            has_target = target < 2 * row.batch.number
            rank, wanted, first = read_target(tables, row, target, digit) if has_target else (0, 0, 0)
            cuda.syncthreads()  # a target's rank is read by other warps too
            if has_target:
                first += lane * each
                own = 0
                for k in range(each):
                    own += load_one(tables.counts, first + ((k + lane) & (each - 1)))  # rotated, for the banks
                (through,) = warp_scan((own,), 32)
                if (through - own <= wanted) & ((wanted < through) | (lane == 31)):
                    settle_target(tables, target, rank, wanted - (through - own), first, digit)
            cuda.syncthreads()

    return settle_digits
