"""Segments of single values, a tile of the merge path to each block.

Segment ends become heads, and from there a tile is scanned or reduced as for runs of keys.
"""

from collections.abc import Callable
from typing import NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import (
    Share,
    State,
    Tile,
    compile_fold,
    cuda,
    device,
    i32,
    load,
    load_one,
    make_await_fetches,
    make_claim,
    make_close_runs,
    make_fetch,
    make_flush,
    make_repeat,
    make_retyped,
    make_share,
    make_shared,
    prefetch,
    shifted,
    spans,
    store,
    store_one,
)
from ..._model.operands import Operand, operand
from ..._model.plan import Plan
from ..._model.problem import Problem
from ..._model.rebuild import Compiler
from ..._model.rounding import ceil_div
from ..._model.tiles import INDEPENDENT, TileConfig, TileStatus
from ..._model.views import View
from ..scan.single_pass import make_scan_tile
from ..tiling import prefetch_distance, tile_config, tile_status
from ..validation import Checks
from . import merge_path
from .merge_path import EMPTY_LEAD, LEAD, NO_LEAD, ChunkOutputs, Path, make_offset, make_stretch_of
from .problem import Reduction

_RECIPROCAL_BITS = 18  # enough to divide any place in a tile by a thread's items
_MARK_WORDS = 9  # for each thread: a byte for each of its items, and an odd count, so that banks do not conflict


class SegmentConfig(NamedTuple):
    tile: TileConfig
    reverse: bool


class Ends(NamedTuple):
    """The segments that end in a tile."""

    first: int
    size: int
    continued: bool  # whether the first began in an earlier tile


def suits(reduction: Reduction) -> bool:
    """Single values in their order, and enough of them to be worth four launches."""
    offsets, order = reduction.members
    work = order.size + tuning.segments.VALUES_LIKE_A_SEGMENT * offsets.size
    return order.counting and reduction.features == 1 and work > tuning.segments.MOST_VALUES_IN_PIECES


def run(plan: Plan, reduction: Reduction) -> None:
    problem, offsets = reduction.as_one_row(), reduction.members.offsets
    config = tile_config(plan, "segment reduce", problem, problem.fold.state, heads="marks")
    path = merge_path.cut_path(plan, offsets, problem.length, config.capacity, False, reduction.checks)
    source = problem.flat(problem.source), prefetch_distance("segment reduce", problem.source)
    reports, outputs = merge_path.chunk_outputs(plan, problem, path)
    plan.launch(make_reduce_segments, SegmentConfig(config, False), path.chunks, config.threads, path, *source, outputs)
    merge_path.join_chunks(plan, problem, path, reports, outputs)


def scan(plan: Plan, problem: Problem, offsets: View, reverse: bool, checks: Checks) -> None:
    config = tile_config(plan, "segment scan", problem, problem.written, heads="marks")
    path = merge_path.cut_path(plan, offsets, problem.length, config.capacity, reverse, checks)
    source = problem.flat(problem.source), prefetch_distance("segment scan", problem.source)
    status = tile_status(plan, config, path.chunks, ("bool", *problem.fold.state))
    arguments = path, *source, status, problem.by_row(problem.target), operand(problem.initial)
    plan.launch(make_scan_segments, SegmentConfig(config, reverse), path.chunks, config.threads, *arguments)


def _make_marks(config: TileConfig, offset: Callable) -> tuple[Callable, Callable]:
    """Marks are bytes, so they need no atomics."""
    threads, items, batch = config.threads, config.items, tuning.segments.OFFSET_BATCH
    as_bytes, repeat = make_retyped("uint8"), make_repeat(batch)
    reciprocal, padding = ceil_div(1 << _RECIPROCAL_BITS, items), 4 * _MARK_WORDS - items
    words = ceil_div(items, 4)

    @device
    def mark_ends(marks: Operand, path: Path, first: int, ends: int, begin: int, size: int) -> None:
        """Marks the item after each of the tile's ends."""
        at = cuda.threadIdx.x
        while at < ends:
            places = repeat(i32(0))
            for step in range(batch):
                segment = i32(min(i32(at + step * threads), i32(ends - 1)))
                places = shifted(places, i32(offset(path, first + 1 + segment) - begin))
            for step in range(batch):
                if (places[step] >= 0) & (places[step] < size):
                    owner = i32(places[step] * reciprocal) >> _RECIPROCAL_BITS
                    store_one(as_bytes(marks), i32(places[step] + owner * padding), 1)
            at = i32(at + batch * threads)

    @device
    def marks_as_bits(marks: Operand) -> int:
        """This thread's. The product gathers a bit from each of four bytes."""
        heads = 0
        for word in range(words):
            gathered = load_one(marks, _MARK_WORDS * cuda.threadIdx.x + word) * 0x01020408
            heads |= ((gathered >> 24) & 15) << (4 * word)
        return heads

    return mark_ends, marks_as_bits


def _make_load_tile(config: TileConfig, reverse: bool) -> Callable:
    claim, fetch, await_fetches = make_claim(config), make_fetch(config), make_await_fetches(config)
    offset, stretch_of, share_of = make_offset(reverse, device), make_stretch_of(device), make_share(config.items)
    mark_ends, marks_as_bits = _make_marks(config, offset)
    threads, bulk = config.threads, config.loading.bulk
    shared, many_ends = make_shared(("int32",), _MARK_WORDS * threads), tuning.segments.PREFETCHED_ENDS * threads

    @device
    def load_tile(path: Path, source: Operand, ahead: int, status: TileStatus) -> tuple[Tile, Share, Ends]:
        thread, marks = cuda.threadIdx.x, shared()
        for word in range(_MARK_WORDS):
            store_one(marks, word * threads + thread, 0)

        # Ask for the values.
        number, arrival = claim(status, 0)
        first, stop, begin, end = stretch_of(path, number)
        size, ends = i32(end - begin), i32(stop - first)
        values = fetch(source, begin, size, arrival, ahead if begin + ahead + size <= path.length else 0)
        if bulk:
            # Where segments are short, a tile's longest wait is for their offsets, so those too are asked for ahead.
            if (thread == 32) & (ahead > 0) & (ends > many_ends) & (stop + (ahead >> 2) <= path.segments):
                ((_, address, item_size),) = spans(marks, path.offsets, first + (ahead >> 2))
                if item_size:
                    prefetch(address & ~15, (ends * item_size) & ~15)
        cuda.syncthreads()

        # While they are on their way, find the heads.
        mark_ends(marks, path, first, ends, begin, size)
        start = offset(path, first)  # by now in the cache, as a rule
        await_fetches(arrival)
        continued = (start < begin) & (number > 0)
        heads = marks_as_bits(marks) | (1 if (thread == 0) & (size > 0) & (not continued) else 0)
        return Tile(number, begin, size, values, heads), share_of(thread, begin, size), Ends(first, ends, continued)

    return load_tile


def make_scan_segments(config: SegmentConfig, compiler: Compiler) -> Callable:
    load_tile, scan_tile = _make_load_tile(*config), make_scan_tile(config.tile, compiler)
    flush = make_flush(config.tile)

    @cuda.jit(launch_bounds=config.tile.bounds)
    def scan_segments(
        path: Path, source: Operand, ahead: int, status: TileStatus, target: Operand, initial: Operand
    ) -> None:
        tile, share, _ = load_tile(path, source, ahead, status)
        flush(target, tile.begin, tile.size, scan_tile(tile, share, status, initial, 0))

    return scan_segments


def make_reduce_segments(config: SegmentConfig, compiler: Compiler) -> Callable:
    threads, batch = config.tile.threads, tuning.segments.OFFSET_BATCH
    fold = compile_fold(config.tile.fold, compiler)
    conclude, finish, convert, blank = fold.conclude, fold.finish, fold.convert, fold.blank
    load_tile, close_runs = _make_load_tile(*config), make_close_runs(config.tile)
    offset, repeat = make_offset(config.reverse, device), make_repeat(batch)

    @device
    def bounds_of(at: int, path: Path, ends: Ends, begin: int) -> tuple[int, int]:
        """Where the tile's segment number `at` starts and stops, counted from the tile's first item."""
        segment = ends.first + i32(min(i32(at), i32(ends.size - 1)))
        return i32(offset(path, segment) - begin), i32(offset(path, segment + 1) - begin)

    @device
    def result_of(bounds: tuple[int, int], states: Operand, size: int, initial: State, counted: int) -> State:
        start, stop = bounds
        if (start < stop) & (stop > 0) & (stop <= size):
            return conclude(load(states, stop - 1), initial, counted)
        return finish(convert(initial), counted)

    @cuda.jit(launch_bounds=config.tile.bounds)
    def reduce_segments(path: Path, source: Operand, ahead: int, outputs: ChunkOutputs) -> None:
        thread = cuda.threadIdx.x
        initial, counted = load(outputs.initial, 0), outputs.counted
        tile, share, ends = load_tile(path, source, ahead, INDEPENDENT)
        # Unless segments are short, one for each thread is all there are, and this hides the wait for their offsets.
        own = bounds_of(thread, path, ends, tile.begin) if thread < ends.size else (i32(0), i32(-1))
        states, _, total = close_runs(tile, share)
        cuda.syncthreads()

        # Report the segment left open, and the lead.
        if thread == 0:
            _, stop = own
            store(outputs.reports, tile.number, (total[0] if tile.size else 1,) + total[1:])
            if ends.continued & (stop > 0) & (stop <= tile.size):
                store(outputs.leads, tile.number, (LEAD,) + load(states, stop - 1))
            else:
                store(outputs.leads, tile.number, (EMPTY_LEAD if ends.continued & (stop == 0) else NO_LEAD,) + blank())

        # Write the segments that lie wholly in the tile: one for each thread, and then any others in batches.
        if (thread >= ends.continued) & (thread < ends.size):
            store(outputs.target, ends.first + thread, result_of(own, states, tile.size, initial, counted))
        at = i32(thread + threads)
        while at < ends.size:
            bounds = repeat(own)
            for step in range(batch):
                bounds = shifted(bounds, bounds_of(at + step * threads, path, ends, tile.begin))
            for step in range(batch):
                if i32(at + step * threads) < ends.size:
                    result = result_of(bounds[step], states, tile.size, initial, counted)
                    store(outputs.target, ends.first + at + step * threads, result)
            at = i32(at + batch * threads)

    return reduce_segments
