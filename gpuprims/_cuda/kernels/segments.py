"""Segments of single values, a tile of the merge path to each block.

Segment ends become heads, and from there a tile is scanned or reduced as for runs of keys.
"""

from collections.abc import Callable
from typing import Any

from ..._core.operands import operand
from ..._core.plan import Plan
from ..._core.problems import Segments
from ..._tasks.segments import cut, make_offset, make_share_of
from ..tiling import TileConfig, board_for, tile_config

Columns = Any
_BATCH = 4  # offsets that a thread loads at once


def plan_segments(plan: Plan, segments: Segments) -> None:
    problem = segments.problem
    results = tuple(view.type for view in problem.target) if segments.scanning else problem.fold.state
    config = tile_config(plan, "segments", problem, results, heads="marks")
    tiles, path = cut(plan, segments, config.capacity)
    board = board_for(plan, config, tiles, ("bool", *problem.fold.state))
    arguments = *path, problem.flat(problem.source), board, segments.target, operand(problem.opening), problem.count
    make = make_scan_segments if segments.scanning else make_reduce_segments
    plan.launch(make, (config, segments.reverse), tiles, config.threads, *arguments)


def _make_open_tile(config: TileConfig, reverse: bool) -> Callable:
    from ..._jit.memory import load, make_repeat, shifted, store
    from .. import staging
    from ..hardware import cuda, device, make_retyped, make_shared, small

    claim, fetch, await_fetches = (
        staging.make_claim(config),
        staging.make_fetch(config),
        staging.make_await_fetches(config),
    )
    offset, share_of, repeat = make_offset(reverse, device), make_share_of(device), make_repeat(_BATCH)
    threads, items, reciprocal = config.threads, config.items, -(-(1 << 18) // config.items)
    # A byte for each item, so that marking needs no atomics; 36 for each thread, so that banks do not conflict.
    shared, as_bytes = make_shared(("int32",), 9 * threads), make_retyped("uint8")

    @device
    def open_tile(offsets: Columns, cuts: Columns, sizes: tuple, source: Columns, board: tuple) -> tuple:
        thread, marks = cuda.threadIdx.x, shared()
        for word in range(9):
            store(marks, word * threads + thread, (0,))
        number, arrival = claim(board)
        first, stop, begin, end = share_of(cuts, number, sizes[2])
        count, ends = small(end - begin), small(stop - first)
        values = fetch(source, begin, count, arrival, 0)
        continues = (offset(offsets, first, sizes[1]) < begin) & (number > 0)
        cuda.syncthreads()

        at = thread
        while at < ends:
            places = repeat(small(0))
            for step in range(_BATCH):
                segment = small(min(small(at + step * threads), small(ends - 1)))
                places = shifted(places, small(offset(offsets, first + 1 + segment, sizes[1]) - begin))
            for step in range(_BATCH):
                if (places[step] >= 0) & (places[step] < count):
                    owner = small(places[step] * reciprocal) >> 18
                    store(as_bytes(marks), small(places[step] + owner * (36 - items)), (1,))
            at = small(at + _BATCH * threads)
        await_fetches(arrival)

        heads = 1 if (thread == 0) & (count > 0) & (not continues) else 0
        for word in range(-(-items // 4)):  # the product gathers a bit from each of four bytes
            heads |= (load(marks, 9 * thread + word)[0] * 0x01020408 >> 24 & 15) << 4 * word
        return number, first, ends, begin, count, values, heads, continues

    return open_tile


def make_scan_segments(specialisation: tuple[TileConfig, bool]) -> Callable:
    from ..hardware import cuda
    from .scan import make_scan_tile

    config, reverse = specialisation
    open_tile, scan_tile = _make_open_tile(config, reverse), make_scan_tile(config)

    @cuda.jit(launch_bounds=config.bounds)
    def scan_segments(
        offsets: Columns, cuts: Columns, sizes: tuple, source: Columns, board: tuple,
        target: Columns, opening: Columns, row_count: int,
    ) -> None:  # fmt: skip
        number, _, _, begin, count, values, heads, _ = open_tile(offsets, cuts, sizes, source, board)
        scan_tile(board, number, begin, count, values, heads, target, opening, 0)

    return scan_segments


def make_reduce_segments(specialisation: tuple[TileConfig, bool]) -> Callable:
    from ..._jit.memory import load, make_repeat, shifted, store
    from ..._jit.steps import make_steps
    from .. import tiles
    from ..hardware import COMPILER, cuda, device, small
    from ..lookback import make_look_back

    config, reverse = specialisation
    steps, threads, repeat = make_steps(config.fold, COMPILER), config.threads, make_repeat(_BATCH)
    types, combine_tagged, warp_scan, tag, _ = tiles.make_algebra(config, steps)
    open_tile, close_runs = _make_open_tile(config, reverse), tiles.make_close_runs(config, steps)
    publish, _, look_back_to_head = make_look_back(config, combine_tagged, warp_scan, types)
    combine, conclude, finish, convert = steps.combine, steps.conclude, steps.finish, steps.convert
    offset = make_offset(reverse, device)

    @cuda.jit(launch_bounds=config.bounds)
    def reduce_segments(
        offsets: Columns, cuts: Columns, sizes: tuple, source: Columns, board: tuple,
        target: Columns, opening: Columns, row_count: int,
    ) -> None:  # fmt: skip
        thread, length, start = cuda.threadIdx.x, sizes[1], load(opening, 0)
        number, first, ends, begin, count, values, heads, continues = open_tile(offsets, cuts, sizes, source, board)
        states, _, total = close_runs(values, begin, count, heads)
        publish(board, number, tag(total[0] if count else 1, total[1:]))
        if ends == 0:
            return
        cuda.syncthreads()

        # Segments that lie wholly in this tile.
        at = small(thread + continues)
        while at < ends:
            bounds = repeat((small(0), small(0)))
            for step in range(_BATCH):
                segment = first + small(min(small(at + step * threads), small(ends - 1)))
                low, high = offset(offsets, segment, length), offset(offsets, segment + 1, length)
                bounds = shifted(bounds, (small(low - begin), small(high - begin)))
            for step in range(_BATCH):
                since, until = bounds[step]
                if small(at + step * threads) < ends:
                    if (since < until) & (until > 0) & (until <= count):
                        result = conclude(load(states, until - 1), start, row_count)
                    else:
                        result = finish(convert(start), row_count)
                    store(target, first + at + step * threads, result)
            at = small(at + _BATCH * threads)

        # The one that began earlier comes last, by when there is seldom anything to wait for.
        if continues:
            state = look_back_to_head(board, number)[1:]
            if thread == 0:
                rest = offset(offsets, first + 1, length) - begin
                state = combine(state, load(states, rest - 1)) if (rest > 0) & (rest <= count) else state
                store(target, first, conclude(state, start, row_count))

    return reduce_segments
