"""Segments of single values, a tile of the merge path to each block.

Segment ends become heads, and from there a tile is scanned or reduced as for runs of keys.
"""

import functools
from collections.abc import Callable

from ..._core.operands import Columns, operand
from ..._core.plan import Argument, Plan
from ..._core.problems import Segments
from ..._tasks.merge_path import EMPTY_LEAD, LEAD, NO_LEAD, cut, make_offset, make_share_of, reduce_and_join
from .. import tuning
from ..tiling import NO_BOARD, TileConfig, board_for, prefetch_distance, tile_config


def plan_segments(plan: Plan, segments: Segments) -> None:
    problem = segments.problem
    kind = "segment scan" if segments.scanning else "segment reduce"
    results = tuple(view.type for view in problem.target) if segments.scanning else problem.fold.state
    config = tile_config(plan, kind, problem, results, heads="marks")
    tiles, path = cut(plan, segments, config.capacity)
    extent = problem.flat(problem.source), prefetch_distance(kind, problem.source)

    def launch(make: Callable, *arguments: Argument) -> None:
        plan.launch(make, (config, segments.reverse), tiles, config.threads, *path, *extent, *arguments)

    if segments.scanning:
        board = board_for(plan, config, tiles, ("bool", *problem.fold.state))
        launch(make_scan_segments, board, segments.target, operand(problem.opening))
    else:
        reduce_and_join(plan, segments, path, tiles, functools.partial(launch, make_reduce_segments))


def _make_open_tile(config: TileConfig, reverse: bool) -> Callable:
    from ..._jit.memory import load, make_repeat, shifted, store
    from .. import staging
    from ..hardware import cuda, device, make_retyped, make_shared, small

    claim, fetch, await_fetches = staging.make_staging(config)
    batch = tuning.OFFSET_BATCH
    offset, share_of, repeat = make_offset(reverse, device), make_share_of(device), make_repeat(batch)
    threads, items, reciprocal = config.threads, config.items, -(-(1 << 18) // config.items)
    # A byte for each item, so that marking needs no atomics; 36 for each thread, so that banks do not conflict.
    shared, as_bytes = make_shared(("int32",), 9 * threads), make_retyped("uint8")

    @device
    def open_tile(offsets: Columns, cuts: Columns, sizes: tuple, source: Columns, ahead: int, board: tuple) -> tuple:
        thread, marks = cuda.threadIdx.x, shared()
        for word in range(9):
            store(marks, word * threads + thread, (0,))
        number, arrival = claim(board, 0)
        first, stop, begin, end = share_of(cuts, number, sizes[2])
        count, ends = small(end - begin), small(stop - first)
        values = fetch(source, begin, count, arrival, ahead if begin + ahead + count <= sizes[1] else 0)
        cuda.syncthreads()

        at = thread
        while at < ends:
            places = repeat(small(0))
            for step in range(batch):
                segment = small(min(small(at + step * threads), small(ends - 1)))
                places = shifted(places, small(offset(offsets, first + 1 + segment, sizes[1]) - begin))
            for step in range(batch):
                if (places[step] >= 0) & (places[step] < count):
                    owner = small(places[step] * reciprocal) >> 18
                    store(as_bytes(marks), small(places[step] + owner * (36 - items)), (1,))
            at = small(at + batch * threads)
        start = offset(offsets, first, sizes[1])  # by now in the cache, as a rule
        await_fetches(arrival)

        continues = (start < begin) & (number > 0)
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
        offsets: Columns, cuts: Columns, sizes: tuple, source: Columns, ahead: int, board: tuple,
        target: Columns, opening: Columns,
    ) -> None:  # fmt: skip
        number, _, _, begin, count, values, heads, _ = open_tile(offsets, cuts, sizes, source, ahead, board)
        scan_tile(board, number, begin, count, values, heads, target, opening, 0)

    return scan_segments


def make_reduce_segments(specialisation: tuple[TileConfig, bool]) -> Callable:
    from ..._jit.memory import load, make_repeat, shifted, store
    from ..._jit.steps import make_steps
    from .. import tiles
    from ..hardware import COMPILER, cuda, device, small

    (config, reverse), batch = specialisation, tuning.OFFSET_BATCH
    steps, threads, repeat = make_steps(config.fold, COMPILER), config.threads, make_repeat(batch)
    open_tile, close_runs = _make_open_tile(config, reverse), tiles.make_close_runs(config, steps)
    conclude, finish, convert, blank = steps.conclude, steps.finish, steps.convert, steps.blank
    offset = make_offset(reverse, device)

    @device
    def bounds_of(at: int, offsets: Columns, length: int, first: int, ends: int, begin: int) -> tuple[int, int]:
        """Where the tile's segment number `at` starts and stops, counted from the tile's first item."""
        segment = first + small(min(small(at), small(ends - 1)))
        low, high = offset(offsets, segment, length), offset(offsets, segment + 1, length)
        return small(low - begin), small(high - begin)

    @device
    def result_of(bounds: tuple, states: Columns, count: int, start: tuple, row_count: int) -> tuple:
        since, until = bounds
        if (since < until) & (until > 0) & (until <= count):
            return conclude(load(states, until - 1), start, row_count)
        return finish(convert(start), row_count)

    @cuda.jit(launch_bounds=config.bounds)
    def reduce_segments(
        offsets: Columns, cuts: Columns, sizes: tuple, source: Columns, ahead: int,
        reports: Columns, leads: Columns, target: Columns, opening: Columns, row_count: int,
    ) -> None:  # fmt: skip
        thread, start = cuda.threadIdx.x, load(opening, 0)
        tile = open_tile(offsets, cuts, sizes, source, ahead, NO_BOARD)
        number, first, ends, begin, count, values, heads, continues = tile
        # Unless segments are short, one for each thread is all there are, and this hides the wait for their offsets.
        own = bounds_of(thread, offsets, sizes[1], first, ends, begin) if thread < ends else (small(0), small(-1))
        states, _, total = close_runs(values, begin, count, heads)
        cuda.syncthreads()

        if thread == 0:
            store(reports, number, (total[0] if count else 1,) + total[1:])
            if continues & (own[1] > 0) & (own[1] <= count):
                store(leads, number, (LEAD,) + load(states, own[1] - 1))
            else:
                store(leads, number, (EMPTY_LEAD if continues & (own[1] == 0) else NO_LEAD,) + blank())
        if (thread >= continues) & (thread < ends):
            store(target, first + thread, result_of(own, states, count, start, row_count))

        at = small(thread + threads)
        while at < ends:
            bounds = repeat(own)
            for step in range(batch):
                bounds = shifted(bounds, bounds_of(at + step * threads, offsets, sizes[1], first, ends, begin))
            for step in range(batch):
                if small(at + step * threads) < ends:
                    store(target, first + at + step * threads, result_of(bounds[step], states, count, start, row_count))
            at = small(at + batch * threads)

    return reduce_segments
