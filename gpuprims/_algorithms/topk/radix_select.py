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
    make_block_scan,
    make_convert,
    make_load_group,
    make_shared,
    store,
)
from ..._model.dtypes import SIZES
from ..._model.operands import Divisor, Operand, divisor, operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..._model.sizes import larger
from ..copy.items import clear
from ..sort.problem import make_rank
from .problem import SIGN, Candidates, Picking, Threshold, make_position_of

_WIDTH = 8  # of a digit
_DIGITS = 1 << _WIDTH


class SelectConfig(NamedTuple):
    key: str
    threads: int


class Chunk(NamedTuple):
    """A block's candidates."""

    row: int
    begin: int
    stop: int


class Split(NamedTuple):
    """Of rows that several blocks share."""

    chunks: Divisor  # in a row
    span: int
    counts: Operand  # for each row, pass and digit
    tallies: Operand  # for each chunk: its candidates that are better than the threshold, and equal to it


def pick(plan: Plan, picking: Picking, rows: int, key: str) -> None:
    size, threads = picking.candidates.size, tuning.topk.THREADS
    if size <= tuning.topk.MOST_FOR_A_BLOCK * larger(rows // tuning.topk.ROWS_FOR_LONGER_BLOCKS, 1):
        threads = 32 if size <= tuning.topk.MOST_FOR_A_WARP else threads
        return plan.launch(make_pick_row, SelectConfig(key, threads), rows, threads, picking)

    passes, round_size = 8 * SIZES[key] // _WIDTH, threads * tuning.topk.BATCH
    span = -(-rows * size // (tuning.topk.CHUNKS * round_size)) * round_size
    chunks = -(-size // span)
    (counts,) = plan.temporary(("int64",), (rows * passes * _DIGITS,))
    split = Split(divisor(chunks), span, operand((counts,)), operand(plan.temporary(("int64",) * 2, (rows * chunks,))))
    clear(plan, counts)
    for phase in range(passes + 2):
        plan.launch(make_pick_chunk, SelectConfig(key, threads), rows * chunks, threads, picking, split, phase)


def _make_load_batch(compiler: Compiler) -> Callable:
    position_of, load_group = make_position_of(compiler.jit), make_load_group(tuning.topk.BATCH)

    @compiler.jit
    def load_batch(candidates: Candidates, chunk: Chunk, at: int) -> tuple[int, tuple]:
        """The first one's position, and the keys of a few candidates, which lie side by side in one group."""
        position = position_of(candidates, chunk.row, at)
        return position, load_group(at_row(candidates.keys, chunk.row), position, chunk.stop - at)

    return load_batch


def _make_count_digits(config: SelectConfig, compiler: Compiler) -> Callable:
    (key, threads), batch = config, tuning.topk.BATCH
    rank, load_batch, shared = device(make_rank(key)), _make_load_batch(compiler), make_shared(("int32",), _DIGITS)

    @device
    def count_digits(candidates: Candidates, chunk: Chunk, threshold: Threshold, shift: int) -> Operand:
        counts, at = shared(), chunk.begin + cuda.threadIdx.x * batch
        for k in range(_DIGITS // threads):
            store(counts, k * threads + cuda.threadIdx.x, (0,))
        cuda.syncthreads()
        while at < chunk.stop:
            (_, keys), left = load_batch(candidates, chunk, at), i32(min(chunk.stop - at, batch))
            for k in range(batch):
                if k < left:
                    ranked = rank(keys[k][0], candidates.order)
                    if ranked & threshold.known == threshold.prefix:
                        add_atomically(counts, ranked >> shift & _DIGITS - 1, (1,))
            at += threads * batch
        cuda.syncthreads()
        return counts

    return count_digits


def _make_settle_digit(threads: int, count_type: str) -> Callable:
    each, as_count, shared = _DIGITS // threads, make_convert((count_type,)), make_shared(("int64",) * 3, 1)
    as_words = make_convert(("int64", "int64"))
    sum_before = make_block_scan(device(lambda a, b: as_count((a[0] + b[0],))), (count_type,), threads)

    @device
    def settle_digit(counts: Operand, first: int, threshold: Threshold, shift: int) -> Threshold:
        """Finds the digit at which the running count, of those from `first` on, reaches what is wanted."""
        digit, own, settled = cuda.threadIdx.x * each, 0, shared()
        for k in range(each):
            own += load(counts, first + digit + k)[0]
        before = sum_before(as_count((own,)), threads)[0][0] * (cuda.threadIdx.x > 0)
        if before < threshold.wanted <= before + own:
            while before + load(counts, first + digit)[0] < threshold.wanted:
                before, digit = before + load(counts, first + digit)[0], digit + 1
            store(settled, 0, (digit, threshold.wanted - before, load(counts, first + digit)[0]))
        cuda.syncthreads()
        digit, wanted, found = load(settled, 0)
        prefix, known = as_words((threshold.prefix | digit << shift, threshold.known | _DIGITS - 1 << shift))
        return Threshold(prefix, known, wanted, found)

    return settle_digit


def _make_keep_best(config: SelectConfig, compiler: Compiler) -> Callable:
    (key, threads), batch, half = config, tuning.topk.BATCH, 16
    rank, load_batch = device(make_rank(key)), _make_load_batch(compiler)
    sum_before = make_block_scan(device(lambda a, b: (i32(a[0] + b[0]),)), ("int32",), threads)

    @device
    def keep_best(picking: Picking, chunk: Chunk, threshold: Threshold, earlier: tuple, writes: bool) -> tuple:
        """Given how many earlier candidates are better and equal, returns the same with this chunk's."""
        candidates, begin, (all_better, all_equal) = picking.candidates, chunk.begin, earlier
        while begin < chunk.stop:
            # A bit for each of this thread's candidates that is better, and that is equal.
            at, better, equal = begin + cuda.threadIdx.x * batch, 0, 0
            position, keys = load_batch(candidates, chunk, at if at < chunk.stop else begin)
            left = i32(max(min(chunk.stop - at, batch), 0))
            for k in range(batch):
                if k < left:
                    start = rank(keys[k][0], candidates.order) & threshold.known
                    better |= 1 << k if start ^ SIGN < threshold.prefix ^ SIGN else 0
                    equal |= 1 << k if start == threshold.prefix else 0

            # One scan counts both, each in half of a word.
            (before,), (total,) = sum_before((i32(count_bits(better) | count_bits(equal) << half),), threads)
            if writes and better | equal:
                before = before if cuda.threadIdx.x else i32(0)
                spare = threshold.wanted - all_equal - (before >> half)  # places left for equal ones
                place = all_better + (before & (1 << half) - 1) + threshold.wanted - max(spare, 0)
                for k in range(batch):
                    if (better >> k & 1 or (equal >> k & 1 and spare > 0)) and place < picking.k:
                        store(at_row(picking.best, chunk.row), place, (keys[k][0], position + k))
                        place, spare = place + 1, spare - (equal >> k & 1)
            all_better, all_equal = all_better + (total & (1 << half) - 1), all_equal + (total >> half)
            begin += threads * batch
            cuda.syncthreads()
        return all_better, all_equal

    return keep_best


def make_pick_row(config: SelectConfig, compiler: Compiler) -> Callable:
    count_digits, keep_best = _make_count_digits(config, compiler), _make_keep_best(config, compiler)
    settle_digit, key_bits = _make_settle_digit(config.threads, "int32"), 8 * SIZES[config.key]

    @cuda.jit(launch_bounds=(config.threads, 1))
    def pick_row(picking: Picking) -> None:
        chunk, shift = Chunk(cuda.blockIdx.x + 0, 0, picking.candidates.size), key_bits - _WIDTH
        threshold = Threshold(0, 0, picking.k, chunk.stop)
        while shift >= 0 and threshold.wanted < threshold.found:  # if all that are left are wanted, that settles it
            threshold = settle_digit(count_digits(picking.candidates, chunk, threshold, shift), 0, threshold, shift)
            shift -= _WIDTH
        keep_best(picking, chunk, threshold, (0, 0), True)

    return pick_row


def make_pick_chunk(config: SelectConfig, compiler: Compiler) -> Callable:
    count_digits, keep_best = _make_count_digits(config, compiler), _make_keep_best(config, compiler)
    threads, passes = config.threads, 8 * SIZES[config.key] // _WIDTH
    settle_digit = _make_settle_digit(threads, "int64")
    add_up = make_block_scan(device(lambda a, b: (a[0] + b[0], a[1] + b[1])), ("int64",) * 2, threads)

    @cuda.jit(launch_bounds=(threads, 1))
    def pick_chunk(picking: Picking, split: Split, phase: int) -> None:
        """Phase p counts digit p. After the last digit, one phase tallies each chunk, and another writes."""
        thread, block, (row, number) = cuda.threadIdx.x, cuda.blockIdx.x, divide(cuda.blockIdx.x, split.chunks)
        chunk = Chunk(row, number * split.span, min((number + 1) * split.span, picking.candidates.size))

        # Every block works out for itself what the earlier phases have settled.
        threshold, done = Threshold(0, 0, picking.k, picking.candidates.size), 0
        while done < min(phase, passes) and threshold.wanted < threshold.found:
            threshold = settle_digit(
                split.counts, (row * passes + done) * _DIGITS, threshold, (passes - 1 - done) * _WIDTH
            )
            done += 1
        if phase < passes:
            if threshold.wanted < threshold.found:
                counts = count_digits(picking.candidates, chunk, threshold, (passes - 1 - phase) * _WIDTH)
                for digit in range(thread, _DIGITS, threads):
                    if load(counts, digit)[0]:
                        add_atomically(split.counts, (row * passes + phase) * _DIGITS + digit, load(counts, digit))
            return

        better, equal, writes = 0, 0, phase > passes
        for other in range(block - number + thread, block if writes else 0, threads):
            better, equal = better + load(split.tallies, other)[0], equal + load(split.tallies, other)[1]
        tally = keep_best(picking, chunk, threshold, add_up((better, equal), threads)[1], writes)
        if thread == 0 and not writes:
            store(split.tallies, block, tally)

    return pick_chunk
