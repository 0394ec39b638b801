"""Gathering, weighing and reducing segments of rows in one pass, in pieces counted from each segment's start.

A piece is 64 rows (more, if states outweigh values), and a thread folds one lane of it. In each stretch of 64 rows, at
most one piece begins that is not its segment's first. So those later pieces need no list: each leaves its total in its
stretch's slot. A segment's slots lie side by side, and are a segment of the next level, which is cut in the same way.
On a GPU, one launch does all levels. A last launch joins each segment's first pieces, one from each level.

Nothing outside a segment affects how its items are grouped, and so nothing outside it affects its bits. Offsets and
indices may be garbage (`check=False`), and are clamped. An index out of range reads the last row, which
gradients rely on.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import (
    State,
    at_row,
    compile_statistics,
    cuda,
    divide,
    fence_for_gpu,
    load,
    load_relaxed,
    make_bisect,
    make_blank,
    make_convert,
    make_load_rows,
    make_repeat,
    make_shared,
    pause,
    shifted,
    store,
    store_group,
    store_relaxed,
    take_ticket,
)
from ..._model.dtypes import Types, size_of
from ..._model.folds import Statistics
from ..._model.operands import Divisor, Operand, divisor, operand
from ..._model.plan import TICKET_BYTES, Plan
from ..._model.rebuild import Compiler
from ..._model.sizes import larger, smaller
from ..._model.views import View, stored_types
from ..features import by_rows, lane_width
from ..tasks import Task, run_tasks
from .problem import Items, Members, Reduction

_FIRST_COUNTER = TICKET_BYTES // 2


class PieceConfig(NamedTuple):
    statistics: Statistics
    width: int  # features in a lane
    batch: int  # rows that are loaded at once
    gathers: bool  # whether there are indices, which may be out of range
    of_states: bool = False  # whether the items are an earlier level's slots
    filled: bool = False


class LaterConfig(NamedTuple):
    piece: PieceConfig
    bounds: tuple[int, int]


class Source(NamedTuple):
    """`Items` in their order, as kernels see them."""

    values: Operand
    order: Operand
    indices: Operand
    weights: Operand
    last_row: int
    batch_length: Divisor  # an item's position counts from its batch's start


class Cuts(NamedTuple):
    offsets: Operand
    segments: int
    size: int  # items in all
    bits: int  # a piece of items has 2^bits
    lanes: Divisor


class Level(NamedTuple):
    number: int
    first: int  # where its items begin in their array
    first_slot: int


def _source(items: Items, order: View) -> Source:
    axes, length = len(items.features), items.indices.shape[-1]
    values, weights = by_rows(items.values, axes), by_rows((items.weights,), axes)
    rows = math.prod(items.values[0].shape[: len(items.values[0].shape) - axes])
    return Source(values, operand((order,)), operand((items.indices,)), weights, rows - 1, divisor(length or 1))


def _batch(types: Types, most_bytes: int) -> int:
    """It follows from the types alone, as it affects the order of combining."""
    return min(tuning.segments.PIECE_BATCH, tuning.tasks.group_of_bytes(size_of(types), most_bytes))


def _piece_bits(statistics: Statistics, items: Items) -> int:
    """Enough that the slots take under 2% of what the items do."""
    growth = -(-size_of(statistics.state) // (size_of(stored_types(items.values)) or 8))
    return tuning.segments.PIECE_BITS + (growth - 1).bit_length()


def _launch_bounds(plan: Plan, statistics: Statistics) -> tuple[int, int]:
    is_light = size_of(statistics.state) <= 4 and not (statistics.folds[0].costly or statistics.product)
    return (
        tuning.segments.PIECE_THREADS,
        tuning.segments.PIECE_BLOCKS if is_light and plan.gpu and plan.gpu.loading.bulk else 1,
    )


def reduce_members(plan: Plan, reduction: Reduction, members: Members) -> None:
    statistics, items, outputs, _ = reduction
    width = lane_width(plan, items.sharing, items.values, statistics.state)
    config = PieceConfig(
        statistics,
        width,
        _batch(stored_types(items.values), tuning.segments.PIECE_BATCH_BYTES),
        not items.indices.counting,
    )
    lanes, bits = math.prod(items.features) // width, _piece_bits(statistics, items)
    cuts = Cuts(operand((members.offsets,)), members.offsets.size - 1, members.order.size, bits, divisor(lanes))

    # One array has the slots of all levels, end to end. Two spare ones keep its layout, and so the kernels, the same.
    sizes, piece = [cuts.size], 1 << bits
    while sizes[-1] > piece:
        sizes, piece = [*sizes, -(-sizes[-1] // piece)], 1 << tuning.segments.PIECE_BITS
    states = Items.plain(plan.temporary(statistics.state, (sum(sizes[1:]) + 2, *items.features)), items.features)
    bounds = _launch_bounds(plan, statistics)
    source, slots = _source(items, members.order), _source(states, states.indices)
    if not plan.gpu:
        for number, size in enumerate(sizes[1:]):
            level = Level(number, sum(sizes[1:number]), sum(sizes[1 : number + 1]))
            task = Task(make_later_piece, _of_states(config) if number else config)
            run_tasks(plan, task, size * lanes, piece * width, slots if number else source, cuts, level, slots.values)
    elif len(sizes) > 1:
        threads = tuning.segments.LATER_PIECE_THREADS
        later = LaterConfig(config, (threads, max(bounds[0] * bounds[1] // threads, 1)))
        turns = sizes[1] * lanes // (threads * plan.chip.multiprocessors * tuning.segments.LATER_PIECE_BLOCKS)
        span = threads * larger(smaller(smaller(turns, lanes // 2), tuning.segments.LATER_PIECE_TURNS), 1)
        blocks, status = sum(-(-size * lanes // span) for size in sizes[1:]), plan.status(2 * TICKET_BYTES)
        plan.launch(make_later_levels, later, blocks, threads, source, slots, cuts, span, *status)

    task = Task(make_first_pieces, config._replace(filled=bool(outputs.fill)), bounds)
    target, initial = by_rows(outputs.target, len(items.features)), operand(outputs.initial)
    arguments = source, slots, cuts, target, initial, operand(outputs.fill) if outputs.fill else initial
    run_tasks(plan, task, cuts.segments * lanes, width * (1 + cuts.size // cuts.segments), *arguments)


def _of_states(config: PieceConfig) -> PieceConfig:
    """Slots are few, so a small batch costs little time, and spares registers."""
    return config._replace(
        batch=_batch(config.statistics.state, tuning.segments.SLOT_BATCH_BYTES), gathers=False, of_states=True
    )


def make_bounds(compiler: Compiler) -> Callable:
    widened = make_convert(("int64",))

    @compiler.jit
    def bounds(offsets: Operand, segment: int, size: int) -> tuple[int, int]:
        """A segment's first item, and how many it has."""
        start = min(max(widened(load(offsets, segment))[0], 0), size)
        return start, min(max(widened(load(offsets, segment + 1))[0], start), size) - start

    return bounds


def _make_fold_piece(config: PieceConfig, compiler: Compiler) -> tuple[Callable, Callable]:
    (statistics, width, batch, gathers, of_states, _), jit = config, compiler.jit
    (lift, combine, _), _ = compile_statistics(statistics, compiler)
    lift = jit(lambda state, weight, position: state) if of_states else lift
    load_rows, widened, blank = make_load_rows(width), make_convert(("int64",)), make_blank(statistics.state)
    narrowed = make_convert(("int32",))
    for_each_row, for_each_feature = make_repeat(batch), make_repeat(width)

    @jit
    def fold_batch(source: Source, at: int, last: int, feature: int) -> tuple:
        # Three rounds of loads, each in flight together. Rows past the last repeat it, which spares branches.
        places, rows, weights = for_each_row(at), for_each_row(at), for_each_row(load(source.weights, 0))
        for k in range(batch):
            places = shifted(places, widened(load(source.order, at + min(narrowed((k,))[0], last)))[0])
        for k in range(batch):
            (row,) = widened(load(source.indices, places[k]))
            is_astray = gathers & ((row < 0) | (row > source.last_row))
            rows = shifted(rows, source.last_row if is_astray else row)
            weights = shifted(weights, load(at_row(source.weights, places[k]), feature))
        values = load_rows(source.values, rows, feature)

        totals = for_each_feature(blank())
        for lane in range(width):
            total = blank()
            for k in range(batch):
                if k == 0 or k <= last:
                    state = lift(values[k][lane], weights[k], divide(places[k], source.batch_length)[1])
                    total = combine(total, state) if k else state
            totals = shifted(totals, total)
        return totals

    @jit
    def combine_each(earlier: tuple, later: tuple) -> tuple:
        totals = earlier
        for lane in range(width):
            totals = shifted(totals, combine(earlier[lane], later[lane]))
        return totals

    @jit
    def fold_piece(source: Source, first: int, count: int, feature: int) -> tuple[State, ...]:
        """The totals of a lane's features."""
        totals, done = for_each_feature(blank()), 0
        while done < count:
            more = fold_batch(source, first + done, narrowed((count - done - 1,))[0], feature)
            totals, done = combine_each(totals, more) if done else more, done + batch
        return totals

    return fold_piece, combine_each


def _make_find_piece(compiler: Compiler) -> Callable:
    jit, slot_bits, widened, bounds = (
        compiler.jit,
        tuning.segments.PIECE_BITS,
        make_convert(("int64",)),
        make_bounds(compiler),
    )
    bits_at = jit(lambda cuts, number: slot_bits if number else cuts.bits)
    starting_before = make_bisect(jit(lambda offsets, segment, item: widened(load(offsets, segment))[0] <= item), jit)

    @jit
    def find_piece(slot: int, cuts: Cuts, level: Level) -> tuple[int, int]:
        """The first of its items in their array, and their number, which is zero if the stretch has no piece."""
        bits = bits_at(cuts, level.number)

        # The last segment that starts no later than this stretch: down the levels to its items, and up again.
        stretch = item = slot << bits
        for number in range(level.number - 1, -1, -1):
            item = (item << bits_at(cuts, number)) - 1
        start, count = bounds(cuts.offsets, starting_before(1, cuts.segments, cuts.offsets, item) - 1, cuts.size)
        for number in range(level.number):
            start, count = (start >> bits_at(cuts, number)) + 1, max(count - 1, 0) >> bits_at(cuts, number)

        done = -((start - stretch) >> bits) << bits  # its items before the piece that begins in this stretch
        count = max(min(count - done, 1 << bits), 0) if done > 0 else 0
        return level.first + start + done, count

    return find_piece


def _make_fill_slot(config: PieceConfig, compiler: Compiler) -> Callable:
    (fold_piece, _), width = _make_fold_piece(config, compiler), config.width

    @compiler.jit
    def fill_slot(slots: Operand, slot: int, lane: int, source: Source, piece: tuple[int, int]) -> None:
        """One with no piece is written too, so that even garbage offsets read nothing stale."""
        store_group(at_row(slots, slot), lane * width, width, fold_piece(source, piece[0], piece[1], lane * width))

    return fill_slot


def make_later_piece(config: PieceConfig, compiler: Compiler) -> Callable:
    find_piece, fill_slot = _make_find_piece(compiler), _make_fill_slot(config, compiler)

    @compiler.jit
    def later_piece(task: int, source: Source, cuts: Cuts, level: Level, slots: Operand) -> None:
        slot, lane = divide(task, cuts.lanes)
        fill_slot(slots, level.first_slot + slot, lane, source, find_piece(slot, cuts, level))

    return later_piece


def make_later_levels(config: LaterConfig, compiler: Compiler) -> Callable:
    threads, slot_bits, nanoseconds = config.bounds[0], tuning.segments.PIECE_BITS, tuning.lookback.PAUSE_NANOSECONDS
    shared_ticket, shared_pieces = make_shared(("int64",), 1), make_shared(("int64", "int64"), threads)
    find_piece = _make_find_piece(compiler)
    fill_from_items, fill_from_slots = (
        _make_fill_slot(one, compiler) for one in (config.piece, _of_states(config.piece))
    )

    @cuda.jit(launch_bounds=config.bounds)
    def later_levels(source: Source, slots: Source, cuts: Cuts, span: int, status: int, epoch: int) -> None:
        """A block does `span` tasks, which are lanes of no more slots than it has threads."""
        # Tickets go level by level, so every block that this one may wait for is running.
        thread, ticket, pieces, flags = cuda.threadIdx.x, shared_ticket(), shared_pieces(), status + TICKET_BYTES
        if thread == 0:
            store(ticket, 0, (take_ticket(status, cuda.gridDim.x - 1),))
        cuda.syncthreads()
        (block,), level, size = load(ticket, 0), Level(0, 0, 0), -(-cuts.size >> cuts.bits)
        while block * span >= size * cuts.lanes.size:
            block += -size * cuts.lanes.size // span
            level, size = Level(level.number + 1, level.first_slot, level.first_slot + size), -(-size >> slot_bits)

        # Where segments are short, finding that a slot has no piece is all the work. So its lanes share one search.
        task, stop = block * span + thread, min((block + 1) * span, size * cuts.lanes.size)
        lowest, _ = divide(block * span, cuts.lanes)
        if (lowest + thread) * cuts.lanes.size < stop:
            store(pieces, thread, find_piece(lowest + thread, cuts, level))
        cuda.syncthreads()

        # Only a thread that has slots to fold waits for the level below, and few have.
        while task < stop:
            slot, lane = divide(task, cuts.lanes)
            piece = load(pieces, slot - lowest)
            if level.number:
                if piece[1]:
                    while load_relaxed(flags + 8 * (level.number - 1)) != epoch << 32:
                        pause(nanoseconds)
                    fence_for_gpu()
                fill_from_slots(slots.values, level.first_slot + slot, lane, slots, piece)
            else:
                fill_from_items(slots.values, slot, lane, source, piece)
            task += threads

        # Each level counts its finished blocks beside the tickets, and the last of them raises its flag.
        cuda.syncthreads()
        if thread == 0:
            last_block = (size * cuts.lanes.size - 1) // span
            fence_for_gpu()
            if take_ticket(status + _FIRST_COUNTER + 4 * level.number, last_block) == last_block:
                fence_for_gpu()
                store_relaxed(flags + 8 * level.number, epoch << 32)

    return later_levels


def make_first_pieces(config: PieceConfig, compiler: Compiler) -> Callable:
    width, slot_bits, bounds, filled = config.width, tuning.segments.PIECE_BITS, make_bounds(compiler), config.filled
    fold_items, combine_each = _make_fold_piece(config, compiler)
    fold_slots, _ = _make_fold_piece(_of_states(config), compiler)
    (_, _, conclude), count_of = compile_statistics(config.statistics, compiler)
    for_each_feature = make_repeat(width)

    @compiler.jit
    def first_pieces(
        task: int, source: Source, slots: Source, cuts: Cuts, target: Operand, initial: Operand, fill: Operand
    ) -> None:
        segment, lane = divide(task, cuts.lanes)
        (start, items), feature = bounds(cuts.offsets, segment, cuts.size), lane * width

        # The first piece of each level at which the segment has one.
        count, size, first_slot, bits = items, cuts.size, 0, cuts.bits
        totals = fold_items(source, start, min(count, 1 << bits), feature)
        while count > 1 << bits:
            start, count, size, bits = (start >> bits) + 1, (count - 1) >> bits, -(-size >> bits), slot_bits
            totals = combine_each(totals, fold_slots(slots, first_slot + start, min(count, 1 << bits), feature))
            first_slot += size

        seed, row = load(initial, 0), at_row(target, segment)
        results = for_each_feature(conclude(totals[0], seed, 0))
        for k in range(width):
            results = shifted(results, conclude(totals[k], seed, count_of(totals[k], items)))
        store_group(row, feature, width, results)
        if filled:
            for k in range(width):
                if not count_of(totals[k], items):
                    store(row, feature + k, load(fill, 0))

    return first_pieces
