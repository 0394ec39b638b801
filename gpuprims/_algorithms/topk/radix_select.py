"""Picking the best k candidates by radix selection.

Counting the candidates' top digits tells which digit the k-th best has; counting the next digit of those that share
it tells the next, and so on. A last pass keeps, in order, the candidates that are better and the first of the equal.

A row of few candidates has a warp, and one of more has a block. A row of very many is split over blocks, which add
their counts up in memory, with a launch for each digit.
"""

from collections.abc import Callable
from typing import NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import (
    add_atomically,
    at_row,
    count_bits,
    cuda,
    device,
    divide,
    i32,
    load,
    load_one,
    make_block_scan,
    make_block_sum,
    make_cast,
    make_load_group,
    make_shared,
    store,
    store_one,
)
from ..._model.dtypes import SIZES
from ..._model.operands import Divisor, Operand, divisor, operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..._model.rounding import ceil_div, round_up
from ..._model.sizes import larger
from ..copy.items import clear
from ..sort.problem import SIGN, make_rank
from .problem import Candidates, Picking, Threshold, make_position_of

_WIDTH = 8  # of a digit
_DIGITS = 1 << _WIDTH
_HALF_BITS = 16  # of a word
_LOW_HALF = (1 << _HALF_BITS) - 1


class PickConfig(NamedTuple):
    key: str
    threads: int


class CandidateChunk(NamedTuple):
    """A block's candidates."""

    row: int
    begin: int
    stop: int


class Tally(NamedTuple):
    """How many candidates are better than the threshold, and equal to it."""

    better: int
    equal: int


class Split(NamedTuple):
    """Of rows that several blocks share."""

    chunks: Divisor  # in a row
    span: int
    counts: Operand  # for each row, pass and digit
    tallies: Operand  # a `Tally` for each chunk


def pick(plan: Plan, picking: Picking, rows: int, key: str) -> None:
    size, threads = picking.candidates.size, tuning.topk.THREADS
    if size <= tuning.topk.MOST_FOR_A_BLOCK * larger(rows // tuning.topk.ROWS_FOR_LONGER_BLOCKS, 1):
        threads = 32 if size <= tuning.topk.MOST_FOR_A_WARP else threads
        return plan.launch(make_pick_row, PickConfig(key, threads), rows, threads, picking)

    passes = 8 * SIZES[key] // _WIDTH
    round_size = threads * tuning.topk.BATCH
    span = round_up(ceil_div(rows * size, tuning.topk.CHUNKS), round_size)
    chunks = ceil_div(size, span)
    (counts,) = plan.temporary(("int64",), (rows * passes * _DIGITS,))
    split = Split(divisor(chunks), span, operand((counts,)), operand(plan.temporary(("int64",) * 2, (rows * chunks,))))
    clear(plan, counts)
    for phase in range(passes + 2):
        plan.launch(make_pick_chunk, PickConfig(key, threads), rows * chunks, threads, picking, split, phase)


def _make_load_batch(compiler: Compiler) -> Callable:
    position_of = make_position_of(compiler.jit)
    load_group = make_load_group(tuning.topk.BATCH)

    @compiler.jit
    def load_batch(candidates: Candidates, chunk: CandidateChunk, at: int) -> tuple[int, tuple]:
        """The first one's position, and the keys of a few candidates, which lie side by side in one group."""
        position = position_of(candidates, chunk.row, at)
        return position, load_group(at_row(candidates.keys, chunk.row), position, chunk.stop - at)

    return load_batch


def _make_count_digits(config: PickConfig, compiler: Compiler) -> Callable:
    key, threads = config
    batch = tuning.topk.BATCH
    rank = device(make_rank(key))
    load_batch = _make_load_batch(compiler)
    shared = make_shared(("int32",), _DIGITS)

    @device
    def count_digits(candidates: Candidates, chunk: CandidateChunk, threshold: Threshold, shift: int) -> Operand:
        counts = shared()
        at = chunk.begin + cuda.threadIdx.x * batch
        for k in range(_DIGITS // threads):
            store_one(counts, k * threads + cuda.threadIdx.x, 0)
        cuda.syncthreads()
        while at < chunk.stop:
            _, keys = load_batch(candidates, chunk, at)
            left = i32(min(chunk.stop - at, batch))
            for k in range(batch):
                if k < left:
                    ranked = rank(keys[k][0], candidates.order)
                    if (ranked & threshold.known) == threshold.prefix:
                        add_atomically(counts, (ranked >> shift) & (_DIGITS - 1), (1,))
            at += threads * batch
        cuda.syncthreads()
        return counts

    return count_digits


def _make_settle_digit(threads: int, count_type: str) -> Callable:
    each = _DIGITS // threads
    shared = make_shared(("int64",) * 3, 1)
    wrapped = make_cast("int64")
    block_sum = make_block_sum(count_type, threads)

    @device
    def settle_digit(counts: Operand, first: int, threshold: Threshold, shift: int) -> Threshold:
        """Finds the digit at which the running count, of those from `first` on, reaches what is wanted."""
        digit = cuda.threadIdx.x * each
        own = 0
        settled = shared()
        for k in range(each):
            own += load_one(counts, first + digit + k)
        before, _ = block_sum(own, threads)
        if before < threshold.wanted <= before + own:
            while before + load_one(counts, first + digit) < threshold.wanted:
                before += load_one(counts, first + digit)
                digit += 1
            store(settled, 0, (digit, threshold.wanted - before, load_one(counts, first + digit)))
        cuda.syncthreads()
        digit, wanted, found = load(settled, 0)
        prefix = wrapped(threshold.prefix | (digit << shift))
        known = wrapped(threshold.known | ((_DIGITS - 1) << shift))
        return Threshold(prefix, known, wanted, found)

    return settle_digit


def _make_keep_best(config: PickConfig, compiler: Compiler) -> Callable:
    key, threads = config
    batch = tuning.topk.BATCH
    rank = device(make_rank(key))
    load_batch = _make_load_batch(compiler)
    block_sum = make_block_sum("int32", threads)

    @device
    def keep_best(picking: Picking, chunk: CandidateChunk, threshold: Threshold, earlier: Tally, writes: bool) -> Tally:
        """Returns the tally of the earlier candidates together with this chunk's."""
        candidates = picking.candidates
        begin = chunk.begin
        all_better, all_equal = earlier
        while begin < chunk.stop:
            # A bit for each of this thread's candidates that is better, and that is equal.
            at = begin + cuda.threadIdx.x * batch
            better = equal = 0
            position, keys = load_batch(candidates, chunk, at if at < chunk.stop else begin)
            left = i32(max(min(chunk.stop - at, batch), 0))
            for k in range(batch):
                if k < left:
                    start = rank(keys[k][0], candidates.order) & threshold.known
                    better |= 1 << k if (start ^ SIGN) < (threshold.prefix ^ SIGN) else 0
                    equal |= 1 << k if start == threshold.prefix else 0

            # One scan counts both, each in half of a word.
            before, total = block_sum(count_bits(better) | (count_bits(equal) << _HALF_BITS), threads)
            if writes and better | equal:
                spare = threshold.wanted - all_equal - (before >> _HALF_BITS)  # places left for equal ones
                place = all_better + (before & _LOW_HALF) + threshold.wanted - max(spare, 0)
                for k in range(batch):
                    if ((better >> k) & 1 or ((equal >> k) & 1 and spare > 0)) and place < picking.k:
                        store(at_row(picking.best, chunk.row), place, (keys[k][0], position + k))
                        place += 1
                        spare -= (equal >> k) & 1
            all_better += total & _LOW_HALF
            all_equal += total >> _HALF_BITS
            begin += threads * batch
            cuda.syncthreads()
        return Tally(all_better, all_equal)

    return keep_best


def make_pick_row(config: PickConfig, compiler: Compiler) -> Callable:
    count_digits = _make_count_digits(config, compiler)
    keep_best = _make_keep_best(config, compiler)
    settle_digit = _make_settle_digit(config.threads, "int32")
    key_bits = 8 * SIZES[config.key]

    @cuda.jit(launch_bounds=(config.threads, 1))
    def pick_row(picking: Picking) -> None:
        chunk = CandidateChunk(cuda.blockIdx.x + 0, 0, picking.candidates.size)
        shift = key_bits - _WIDTH
        threshold = Threshold(0, 0, picking.k, chunk.stop)
        while shift >= 0 and threshold.wanted < threshold.found:  # if all that are left are wanted, that settles it
            threshold = settle_digit(count_digits(picking.candidates, chunk, threshold, shift), 0, threshold, shift)
            shift -= _WIDTH
        keep_best(picking, chunk, threshold, Tally(0, 0), True)

    return pick_row


def make_pick_chunk(config: PickConfig, compiler: Compiler) -> Callable:
    count_digits = _make_count_digits(config, compiler)
    keep_best = _make_keep_best(config, compiler)
    threads, passes = config.threads, 8 * SIZES[config.key] // _WIDTH
    settle_digit = _make_settle_digit(threads, "int64")
    add_up = make_block_scan(device(lambda a, b: (a[0] + b[0], a[1] + b[1])), ("int64",) * 2, threads)

    @cuda.jit(launch_bounds=(threads, 1))
    def pick_chunk(picking: Picking, split: Split, phase: int) -> None:
        """Phase p counts digit p. After the last digit, one phase tallies each chunk, and another writes."""
        thread = cuda.threadIdx.x
        block = cuda.blockIdx.x
        row, number = divide(cuda.blockIdx.x, split.chunks)
        chunk = CandidateChunk(row, number * split.span, min((number + 1) * split.span, picking.candidates.size))

        # Every block works out for itself what the earlier phases have settled.
        threshold = Threshold(0, 0, picking.k, picking.candidates.size)
        done = 0
        while done < min(phase, passes) and threshold.wanted < threshold.found:
            shift = (passes - 1 - done) * _WIDTH
            threshold = settle_digit(split.counts, (row * passes + done) * _DIGITS, threshold, shift)
            done += 1
        if phase < passes:
            if threshold.wanted < threshold.found:
                counts = count_digits(picking.candidates, chunk, threshold, (passes - 1 - phase) * _WIDTH)
                for digit in range(thread, _DIGITS, threads):
                    if load_one(counts, digit):
                        add_atomically(split.counts, (row * passes + phase) * _DIGITS + digit, load(counts, digit))
            return

        # To write, it needs the tallies of the row's earlier chunks.
        writes = phase > passes
        better = equal = 0
        for other in range(block - number + thread, block if writes else 0, threads):
            theirs = Tally(*load(split.tallies, other))
            better += theirs.better
            equal += theirs.equal
        _, earlier = add_up((better, equal), threads)
        tally = keep_best(picking, chunk, threshold, Tally(*earlier), writes)
        if thread == 0 and not writes:
            store(split.tallies, block, tally)

    return pick_chunk
