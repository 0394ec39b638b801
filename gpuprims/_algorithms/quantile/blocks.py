"""Narrowing by digits on a GPU.

A row has a warp or a block, which makes all its passes in one launch. A row whose items lie apart, as a column's do, is
first gathered into shared memory if it fits. A very long row is split over blocks that add their counts up in memory,
with two launches for each digit: float32 is then read three times, and nothing is written but counts.
"""

from collections.abc import Callable
from typing import NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import (
    add_atomically,
    at_row,
    cuda,
    device,
    divide,
    i32,
    load,
    load_one,
    make_cast,
    make_large_shared,
    make_load_group,
    make_repeat,
    make_shared,
    make_warp_scan,
    shifted,
    store_group,
    store_one,
    thread_in_line,
)
from ..._model.dtypes import SIZES
from ..._model.operands import DENSE, Divisor, Operand, divisor, operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..._model.rounding import ceil_div, round_up
from ..._model.sizes import smaller
from ..copy.items import clear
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

_LONGEST_CHUNK = 1 << 30  # a block counts in 32 bits


class BlockConfig(NamedTuple):
    narrowing: Narrowing
    threads: int
    room: int = 0  # for ranks in shared memory, if the row is gathered there

    @property
    def rank_type(self) -> str:
        return "int64" if SIZES[self.narrowing.key] > 4 else "uint32"


class SplitRows(NamedTuple):
    """The `Tables` that a long row's blocks share, with a row for each."""

    ranks: Operand
    wanted: Operand
    counts: Operand


def find(plan: Plan, batches: list[QuantileRows], key: str) -> None:
    first = batches[0]
    split = Narrowing.of(key, first.number, is_long=True)
    if first.length * SIZES[key] >= tuning.quantile.ROW_TO_SCRATCH * split.counters * SIZES["int64"]:
        return _find_in_split_rows(plan, batches, BlockConfig(split, tuning.topk.THREADS))

    threads = 32 if first.length <= tuning.topk.MOST_FOR_A_WARP else tuning.topk.THREADS
    config = BlockConfig(Narrowing.of(key, first.number, is_long=False), threads)
    rank_bytes = SIZES[config.rank_type]
    if first.keys.accesses[0].item_rank != DENSE:
        rooms = (room for room in tuning.quantile.ROOMS if 2 * room * rank_bytes <= plan.chip.shared_bytes)
        config = config._replace(room=next((room for room in rooms if first.length <= room), 0))
    for rows in batches:
        plan.launch(make_narrow_row, config, rows.rows, threads, rows, shared=config.room * rank_bytes)


def _find_in_split_rows(plan: Plan, batches: list[QuantileRows], config: BlockConfig) -> None:
    narrowing, threads, first = config.narrowing, config.threads, batches[0]
    widths = narrowing.targets, narrowing.targets + 1, narrowing.counters
    ranks, wanted, counts = (plan.temporary(("int64",), (first.rows, width))[0] for width in widths)
    shared = SplitRows(*(operand((view,), [1], [0]) for view in (ranks, wanted, counts)))
    clear(plan, counts)

    per_row = ceil_div(plan.chip.multiprocessors * tuning.quantile.CHUNKS, first.rows)
    span = round_up(smaller(ceil_div(first.length, per_row), _LONGEST_CHUNK), threads * tuning.topk.BATCH)
    blocks = first.rows * ceil_div(first.length, span)
    shifts = [*range(narrowing.first_shift, 0, -narrowing.bits), 0]
    for rows in batches:
        for digit in map(Digit, shifts, [NOTHING, *shifts]):
            plan.launch(make_count_chunk, config, blocks, threads, rows, shared, digit, divisor(rows.rows), span)
            plan.launch(make_settle_row, config, rows.rows, threads, rows, shared, digit)


def _make_note_all_suspects(config: BlockConfig) -> Callable:
    digits, threads = config.narrowing.digits, config.threads
    note_suspects = make_note_suspects(config.narrowing, device)

    @device
    def note_all_suspects(tables: Tables, targets: int, digit: Digit) -> Digit:
        value = cuda.threadIdx.x + 0
        while value < digits:
            note_suspects(tables, targets, digit, value)
            value += threads
        cuda.syncthreads()
        return digit

    return note_all_suspects


class Pair(NamedTuple):
    """One quantile's two targets, in registers."""

    shift: int
    settled: int  # a mask of their bits that are
    low: int
    high: int


def _make_counter_of_pair(config: BlockConfig) -> tuple[Callable, Callable]:
    """`counter_for` with no branch and no load, and what prepares its pass."""
    digits, is_nan, as_rank = (
        config.narrowing.digits,
        make_is_nan(config.narrowing.key, device),
        make_cast(config.rank_type),
    )

    @device
    def read_pair(tables: Tables, _: int, digit: Digit) -> Pair:
        cuda.syncthreads()
        if digit.settled == NOTHING:
            return Pair(i32(digit.shift), as_rank(0), as_rank(0), as_rank(0))
        low, high = as_rank(load_one(tables.ranks, 0)), as_rank(load_one(tables.ranks, 1))
        return Pair(i32(digit.shift), as_rank(-1 << digit.settled), low, high)

    @device
    def counter_of(_: Tables, rank: int, pair: Pair) -> int:
        start, value = as_rank(rank & pair.settled), as_rank(as_rank(rank) >> (pair.shift & 63)) & (digits - 1)
        counter = value if start == pair.low else digits + value if start == pair.high else NOTHING
        return digits if is_nan(rank) & (pair.settled == 0) else counter

    return read_pair, counter_of


def _make_count_digits(config: BlockConfig) -> Callable:
    narrowing, threads, batch = config.narrowing, config.threads, tuning.topk.BATCH
    rounds = narrowing.counters // threads
    rank = device(lambda rank: rank) if config.room else make_rising_rank(narrowing.key, device)
    load_group = make_load_group(batch)
    if narrowing.targets == 2:
        begin_pass, counter_for = _make_counter_of_pair(config)
    else:
        begin_pass, counter_for = _make_note_all_suspects(config), make_counter_for(narrowing, device)

    @device
    def count_items(count: int, tables: Tables, this_pass: Digit | Pair, keys: Operand, at: int) -> None:
        items = load_group(keys, at, count)
        for k in range(batch):
            if k < count:
                counter = i32(counter_for(tables, rank(items[k][0]), this_pass))
                if counter != NOTHING:
                    add_atomically(tables.counts, counter, (1,))

    @device
    def count_digits(tables: Tables, targets: int, digit: Digit, keys: Operand, begin: int, stop: int) -> None:
        """Into counters in shared memory."""
        for k in range(rounds):
            store_one(tables.counts, k * threads + cuda.threadIdx.x, 0)
        this_pass, at = begin_pass(tables, targets, digit), begin + cuda.threadIdx.x * batch
        while at + batch <= stop:
            count_items(batch, tables, this_pass, keys, at)
            at += threads * batch
        if at < stop:
            count_items(i32(stop - at), tables, this_pass, keys, at)
        cuda.syncthreads()

    return count_digits


def _make_settle_digits(config: BlockConfig) -> Callable:
    each, warps = config.narrowing.digits // 32, config.threads // 32
    read_target, settle_target = (make(config.narrowing, device) for make in (make_read_target, make_settle_target))
    warp_scan = make_warp_scan(device(lambda a, b: (a[0] + b[0],)), thread_in_line)

    @device
    def settle_digits(tables: Tables, rows: QuantileRows, digit: Digit) -> None:
        """A warp for each target. Its lanes add up a stretch of counters each, and one then searches its own."""
        lane, warp = cuda.threadIdx.x & 31, cuda.threadIdx.x >> 5
        for first_target in range(0, 2 * rows.number, warps):
            target = first_target + warp
            has_target = target < 2 * rows.number
            rank, wanted, first = read_target(tables, rows, target, digit) if has_target else (0, 0, 0)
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


def _make_gather_row(config: BlockConfig) -> Callable:
    if not config.room:
        return device(lambda keys, length: keys)
    threads, batch = config.threads, tuning.topk.BATCH
    rank = make_rising_rank(config.narrowing.key, device)
    shared = make_large_shared((config.rank_type,), config.room)
    load_group, repeat = make_load_group(batch), make_repeat(batch)

    @device
    def gather_row(keys: Operand, length: int) -> Operand:
        """Its ranks. A thread reads back only those that it wrote, so no barrier is needed."""
        gathered = shared()
        at = cuda.threadIdx.x * batch
        while at < length:
            items = load_group(keys, at, length - at)
            ranks = repeat((0,))
            for k in range(batch):
                ranks = shifted(ranks, (rank(items[k][0]) if at + k < length else 0,))
            store_group(gathered, at, length - at, ranks)
            at += threads * batch
        return gathered

    return gather_row


def make_narrow_row(config: BlockConfig, compiler: Compiler) -> Callable:
    narrowing = config.narrowing
    bits, first_shift = narrowing.bits, narrowing.first_shift
    gather_row, count_digits = _make_gather_row(config), _make_count_digits(config)
    settle_digits, write_settled = _make_settle_digits(config), make_write_settled(narrowing, device)
    ranks, wanted = make_shared(("int64",), narrowing.targets), make_shared(("int64",), narrowing.targets + 1)
    suspects, counts = make_shared(("int16",), narrowing.digits), make_shared(("int32",), narrowing.counters)

    @cuda.jit(launch_bounds=(config.threads, 1))
    def narrow_row(rows: QuantileRows) -> None:
        row = cuda.blockIdx.x
        tables = Tables(ranks(), wanted(), suspects(), counts())
        keys = gather_row(at_row(rows.keys, row), rows.length)
        digit = Digit(first_shift, NOTHING)
        while digit.settled:
            count_digits(tables, 2 * rows.number, digit, keys, 0, rows.length)
            settle_digits(tables, rows, digit)
            digit = Digit(max(digit.shift - bits, 0), digit.shift)
        if cuda.threadIdx.x < rows.number:
            write_settled(tables, rows, row, cuda.threadIdx.x)

    return narrow_row


def make_count_chunk(config: BlockConfig, compiler: Compiler) -> Callable:
    narrowing, threads = config.narrowing, config.threads
    digits, count_digits = narrowing.digits, _make_count_digits(config)
    suspects, counts = make_shared(("int16",), digits), make_shared(("int32",), narrowing.counters)

    @cuda.jit(launch_bounds=(threads, 1))
    def count_chunk(rows: QuantileRows, split: SplitRows, digit: Digit, row_count: Divisor, span: int) -> None:
        # Neighbouring blocks take neighbouring rows, which share cache lines if they are columns.
        chunk, row = divide(cuda.blockIdx.x, row_count)
        tables = Tables(at_row(split.ranks, row), at_row(split.wanted, row), suspects(), counts())
        stop = min((chunk + 1) * span, rows.length)
        count_digits(tables, 2 * rows.number, digit, at_row(rows.keys, row), chunk * span, stop)
        for counter in range(cuda.threadIdx.x, 2 * rows.number * digits, threads):
            if load_one(tables.counts, counter):
                add_atomically(at_row(split.counts, row), counter, load(tables.counts, counter))

    return count_chunk


def make_settle_row(config: BlockConfig, compiler: Compiler) -> Callable:
    narrowing, threads = config.narrowing, config.threads
    rounds = narrowing.counters // threads
    settle_digits, write_settled = _make_settle_digits(config), make_write_settled(narrowing, device)

    @cuda.jit(launch_bounds=(threads, 1))
    def settle_row(rows: QuantileRows, split: SplitRows, digit: Digit) -> None:
        """It leaves the counts at zero, for the next pass."""
        row = cuda.blockIdx.x
        tables = Tables(at_row(split.ranks, row), at_row(split.wanted, row), None, at_row(split.counts, row))
        settle_digits(tables, rows, digit)
        for k in range(rounds):
            store_one(tables.counts, k * threads + cuda.threadIdx.x, 0)
        if digit.shift == 0 and cuda.threadIdx.x < rows.number:
            write_settled(tables, rows, row, cuda.threadIdx.x)

    return settle_row
