"""Gathering, weighing and reducing segments of rows in one pass, in pieces counted from each segment's start.

A piece is 64 rows (more, if states outweigh values), and a thread folds one lane of it. In each stretch of 64 rows, at
most one piece begins that is not its segment's first. So those later pieces need no list: each leaves its total in its
stretch's slot. A segment's slots lie side by side, and are a segment of the next level, which is cut in the same way.
Last, each segment joins its first pieces, one from each level. `piece_phases.py` has each of these steps.

On a GPU, one launch does all levels, and finishes the segments too unless there are very many wide rows.

Nothing outside a segment affects how its items are grouped, and so nothing outside it affects its bits. Offsets and
indices may be garbage (`check=False`), and are clamped. An index out of range reads the last row, which
gradients rely on.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import (
    cuda,
    device,
    divide,
    fence_for_gpu,
    load,
    load_one,
    load_relaxed,
    make_shared,
    pause,
    store,
    store_one,
    store_relaxed,
    take_ticket,
)
from ..._model.dtypes import size_of
from ..._model.folds import Statistics
from ..._model.operands import Operand, divisor, operand
from ..._model.plan import TICKET_BYTES, Plan
from ..._model.rebuild import Compiler
from ..._model.rounding import ceil_div, ceil_shift
from ..._model.sizes import larger, smaller
from ..._model.views import View, stored_types
from ..features import by_rows, lane_width
from ..riders import Rider, RiderConfigs, make_ride, riders_of
from ..tasks import Task, run_tasks
from .piece_phases import (
    Cuts,
    Ending,
    PieceConfig,
    PieceLevel,
    Rows,
    Span,
    batch_for,
    make_fill_slot,
    make_find_piece,
    make_finish_segment,
    make_level_above,
)
from .problem import Items, Reduction

_FIRST_COUNTER = TICKET_BYTES // 2  # each level counts its finished blocks, in the line of the tickets


class LevelsConfig(NamedTuple):
    piece: PieceConfig
    bounds: tuple[int, int]
    finishes: bool  # whether further blocks finish the segments
    strides: bool  # whether each of those may have to go on to further segments
    riders: RiderConfigs


class Flags(NamedTuple):
    """The status memory, in which each level raises a flag once its slots are filled."""

    address: Any
    epoch: Any


class Schedule(NamedTuple):
    """Blocks take tickets: the lowest level's first, and those that finish segments last."""

    tasks: int  # of a level's block, which are lanes of no more slots than it has threads
    level_blocks: int
    last_ticket: int


class Arguments(NamedTuple):
    source: Rows
    slots: Rows
    cuts: Cuts
    ending: Ending


def run(plan: Plan, reduction: Reduction) -> None:
    statistics, items, outputs = reduction.statistics, reduction.items, reduction.outputs
    offsets, order = reduction.members
    width = lane_width(plan, reduction.features, items.values, statistics.state, run=items.sharing)
    batch = batch_for(stored_types(items.values), tuning.segments.PIECE_BATCH_BYTES)
    config = PieceConfig(statistics, width, batch, gathers=not items.indices.counting, fills=bool(outputs.fill))
    lanes, bits = ceil_div(reduction.features, width), _piece_bits(statistics, items)
    cuts = Cuts(operand((offsets,)), offsets.size - 1, order.size, bits, divisor(lanes), reduction.features - width)

    # One array has the slots of all levels, end to end. Two spare ones keep its layout, and so the kernels, the same.
    levels = _levels(cuts)
    slot_count = sum(level.slots for level in levels) + 2
    slots = Items.plain(plan.temporary(statistics.state, (slot_count, *items.features)), items.features)
    target = by_rows(outputs.target, len(items.features))
    wanted = operand((reduction.wanted or View.number(cuts.segments),))
    ending = Ending(target, operand(outputs.initial), operand(outputs.fill or outputs.initial), wanted)
    arguments = Arguments(_rows(items, order), _rows(slots, slots.indices), cuts, ending)

    bounds, finishes = _launch_bounds(plan, statistics), bool(plan.gpu) and _suits_one_launch(reduction, lanes)
    if plan.gpu:
        _launch_levels(plan, reduction, config, finishes, levels, arguments)
    else:
        _run_each_level(plan, config, levels, arguments)
    if not finishes:
        average = width * (1 + cuts.size // cuts.segments)
        run_tasks(plan, Task(make_first_pieces, config, bounds), cuts.segments * lanes, average, *arguments)


def _suits_one_launch(reduction: Reduction, lanes: int) -> bool:
    """It hides the searches behind the rows, but costs each block a ticket and more registers."""
    is_small = reduction.members.order.size * lanes <= tuning.segments.MOST_LANES_IN_ONE_LAUNCH
    return is_small or lanes <= tuning.segments.FEW_LANES or bool(reduction.wanted)


def _piece_bits(statistics: Statistics, items: Items) -> int:
    """Enough that the slots take under 2% of what the items do."""
    growth = ceil_div(size_of(statistics.state), size_of(stored_types(items.values)) or 8)
    return tuning.segments.PIECE_BITS + (growth - 1).bit_length()


def _levels(cuts: Cuts) -> list[PieceLevel]:
    if cuts.size <= 1 << cuts.bits:
        return []
    levels, level_above = [PieceLevel(0, 0, 0, ceil_shift(cuts.size, cuts.bits))], make_level_above()
    while levels[-1].slots > 1 << tuning.segments.PIECE_BITS:
        levels.append(level_above(levels[-1]))
    return levels


def _rows(items: Items, order: View) -> Rows:
    axes, shape = len(items.features), items.values[0].shape
    return Rows(
        values=by_rows(items.values, axes),
        order=operand((order,)),
        indices=operand((items.indices,)),
        weights=by_rows((items.weights,), axes),
        last_row=math.prod(shape[: len(shape) - axes]) - 1,
        batch_length=divisor(items.indices.shape[-1] or 1),
    )


def _launch_bounds(plan: Plan, statistics: Statistics) -> tuple[int, int]:
    is_light = size_of(statistics.state) <= 4 and not (statistics.folds[0].costly or statistics.product)
    is_capped = is_light and plan.gpu and plan.gpu.loading.bulk
    return tuning.segments.PIECE_THREADS, tuning.segments.PIECE_BLOCKS if is_capped else 1


def _run_each_level(plan: Plan, config: PieceConfig, levels: list[PieceLevel], arguments: Arguments) -> None:
    source, slots, cuts, _ = arguments
    average = config.width << tuning.segments.PIECE_BITS
    for level in levels:
        task = Task(make_later_piece, config.of_slots() if level.number else config._replace(fills=False))
        rows = slots if level.number else source
        run_tasks(plan, task, level.slots * cuts.lanes.size, average, rows, cuts, level, slots.values)


def _launch_levels(
    plan: Plan, reduction: Reduction, piece: PieceConfig, finishes: bool, levels: list[PieceLevel], arguments: Arguments
) -> None:
    threads, cuts = tuning.segments.LATER_PIECE_THREADS, arguments.cuts
    lanes = cuts.lanes.size

    # Where there are blocks to spare, each thread takes several turns, which share their searches.
    enough = threads * plan.chip.multiprocessors * tuning.segments.LATER_PIECE_BLOCKS
    most_turns = smaller(lanes // 2, tuning.segments.LATER_PIECE_TURNS)
    tasks = threads * larger(smaller(ceil_shift(cuts.size, cuts.bits) * lanes // enough, most_turns), 1)
    level_blocks = sum(ceil_div(level.slots * lanes, tasks) for level in levels)
    finishing_blocks = ceil_div(cuts.segments * lanes, threads) if finishes else 0
    if reduction.wanted:  # most might have nothing to do
        finishing_blocks = smaller(finishing_blocks, plan.chip.multiprocessors * tuning.segments.STRIDING_BLOCKS)
    blocks = level_blocks + finishing_blocks

    riders = riders_of(plan, reduction.checks, threads)
    resident = math.prod(_launch_bounds(plan, piece.statistics)) // threads
    config = LevelsConfig(piece, (threads, max(resident, 1)), finishes, bool(reduction.wanted), riders.configs)
    schedule, flags = Schedule(tasks, level_blocks, blocks - 1), Flags(*plan.status(2 * TICKET_BYTES))
    if riders.blocks + blocks:
        plan.launch(make_levels, config, riders.blocks + blocks, threads, riders.argument, *arguments, schedule, flags)


def make_later_piece(config: PieceConfig, compiler: Compiler) -> Callable:
    find_piece, fill_slot = make_find_piece(compiler), make_fill_slot(config, compiler)

    @compiler.jit
    def later_piece(task: int, source: Rows, cuts: Cuts, level: PieceLevel, slots: Operand) -> None:
        slot, lane = divide(task, cuts.lanes)
        fill_slot(slots, level.first_slot + slot, lane, cuts, source, find_piece(slot, cuts, level))

    return later_piece


def make_first_pieces(config: PieceConfig, compiler: Compiler) -> Callable:
    """For after the launches that fill the slots, when there is nothing to wait for."""
    finish_segment = make_finish_segment(config, compiler.jit(lambda flags, number: None), compiler)

    @compiler.jit
    def first_pieces(task: int, source: Rows, slots: Rows, cuts: Cuts, ending: Ending) -> None:
        if task < load_one(ending.wanted, 0) * cuts.lanes.size:
            finish_segment(task, source, slots, cuts, ending, 0)

    return first_pieces


def _make_flags() -> tuple[Callable, Callable]:
    nanoseconds = tuning.lookback.PAUSE_NANOSECONDS

    @device
    def report_done(flags: Flags, number: int, blocks: int) -> None:
        """Each of a level's blocks calls it, and the last raises the flag."""
        cuda.syncthreads()
        if cuda.threadIdx.x == 0:
            fence_for_gpu()
            if take_ticket(flags.address + _FIRST_COUNTER + 4 * number, blocks - 1) == blocks - 1:
                fence_for_gpu()
                store_relaxed(flags.address + TICKET_BYTES + 8 * number, flags.epoch << 32)

    @device
    def await_level(flags: Flags, number: int) -> None:
        while load_relaxed(flags.address + TICKET_BYTES + 8 * number) != flags.epoch << 32:
            pause(nanoseconds)
        fence_for_gpu()

    return report_done, await_level


def _make_fill_slots(config: LevelsConfig, await_level: Callable, compiler: Compiler) -> Callable:
    threads, find_piece = config.bounds[0], make_find_piece(compiler)
    shared_pieces = make_shared(("int64", "int64"), threads)
    fill_from_items = make_fill_slot(config.piece, compiler)
    fill_from_slots = make_fill_slot(config.piece.of_slots(), compiler)

    @device
    def fill_slots(tasks: Span, level: PieceLevel, source: Rows, slots: Rows, cuts: Cuts, flags: Flags) -> None:
        thread, pieces = cuda.threadIdx.x, shared_pieces()
        stop = min(tasks.first + tasks.size, level.slots * cuts.lanes.size)

        # Where segments are short, finding that a slot has no piece is all the work. So its lanes share one search.
        lowest, _ = divide(tasks.first, cuts.lanes)
        if (lowest + thread) * cuts.lanes.size < stop:
            found = find_piece(lowest + thread, cuts, level)
            store(pieces, thread, (found.first, found.size))
        cuda.syncthreads()

        # Only a thread that has slots to fold waits for the level below, and few have.
        task = tasks.first + thread
        while task < stop:
            slot, lane = divide(task, cuts.lanes)
            first, size = load(pieces, slot - lowest)
            if level.number:
                if size:
                    await_level(flags, level.number - 1)
                fill_from_slots(slots.values, level.first_slot + slot, lane, cuts, slots, Span(first, size))
            else:
                fill_from_items(slots.values, slot, lane, cuts, source, Span(first, size))
            task += threads

    return fill_slots


def make_levels(config: LevelsConfig, compiler: Compiler) -> Callable:
    threads, finishes, strides = config.bounds[0], config.finishes, config.strides
    ride, shared_ticket = make_ride(config.riders, threads, compiler), make_shared(("int64",), 1)
    report_done, await_level = _make_flags()
    fill_slots, level_above = _make_fill_slots(config, await_level, compiler), device(make_level_above())
    finish_segment = make_finish_segment(config.piece, await_level, compiler)

    @cuda.jit(launch_bounds=config.bounds)
    def levels(
        riders: Rider, source: Rows, slots: Rows, cuts: Cuts, ending: Ending, schedule: Schedule, flags: Flags
    ) -> None:
        if ride(riders) < 0:
            return

        # Tickets go level by level, so every block that this one may wait for is running.
        ticket, lanes = shared_ticket(), cuts.lanes.size
        if cuda.threadIdx.x == 0:
            store_one(ticket, 0, take_ticket(flags.address, schedule.last_ticket))
        cuda.syncthreads()
        block = load_one(ticket, 0)

        if finishes:
            if block >= schedule.level_blocks:
                task = (block - schedule.level_blocks) * threads + cuda.threadIdx.x
                while task < load_one(ending.wanted, 0) * lanes:
                    finish_segment(task, source, slots, cuts, ending, flags)
                    if not strides:
                        break
                    task += (schedule.last_ticket + 1 - schedule.level_blocks) * threads
                return

        # Find this block's level, and its number there.
        level = PieceLevel(0, 0, 0, ceil_shift(cuts.size, cuts.bits))
        while block * schedule.tasks >= level.slots * lanes:
            block -= ceil_div(level.slots * lanes, schedule.tasks)
            level = level_above(level)

        fill_slots(Span(block * schedule.tasks, schedule.tasks), level, source, slots, cuts, flags)
        report_done(flags, level.number, ceil_div(level.slots * lanes, schedule.tasks))

    return levels
