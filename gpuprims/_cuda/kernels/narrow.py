"""Reducing and scanning down a few long columns, such as the four of an (n, 4) array.

A tile holds a chunk of every column, as it lies in memory. Thread t works on column t % width, in the group of
items t // width, so a scan across threads steps by the width.
"""

from collections.abc import Callable
from dataclasses import replace

from ..._core.dtypes import size_of
from ..._core.levels import Level, Method
from ..._core.operands import Columns
from ..._core.plan import Plan
from ..._core.problems import Problem
from .. import tuning
from ..tiling import NO_BOARD, TileConfig, tile_config

_MAX_STATE_BYTES = 48  # a state for each thread has to fit beside the tile


def narrow_columns(plan: Plan, problem: Problem, scanning: bool) -> Method | None:
    """None if tiles do not suit the problem."""
    results = tuple(view.type for view in problem.target) if scanning else ()
    config = tile_config(plan, "narrow columns", problem, results)
    chunk = config.threads // problem.inner * config.items
    mostly_empty = problem.outer > 1 and 4 * problem.length < chunk
    too_low = chunk < min(tuning.LOWEST_NARROW_TILE * problem.growth, problem.length)
    if mostly_empty or too_low or size_of(problem.fold.state) > _MAX_STATE_BYTES:
        return None

    def up(plan: Plan, level: Level) -> None:
        up = level.problem
        arguments = level.arguments(up.flat(up.source), up.per_row(up.target))
        up_config = replace(config, fold=up.fold, results=(), exclusive=False)
        plan.launch(make_narrow, up_config, up.outer * level.chunks, config.threads, *arguments)

    def down(plan: Plan, level: Level) -> None:
        arguments = level.arguments(problem.flat(problem.source), problem.flat(problem.target))
        plan.launch(make_narrow, config, problem.outer * level.chunks, config.threads, *arguments)

    return Method(chunk, up, down)


def _make_column_scan(config: TileConfig, combine: Callable) -> Callable:
    from ..._jit.memory import load, store
    from ..hardware import cuda, device, make_shared

    shared = make_shared(config.fold.state, config.threads)

    @device
    def column_scan(state: tuple, width: int, active: int) -> Columns:
        """The inclusive scan over every `width`-th of the first `active` threads, for all to read."""
        thread, states, reach = cuda.threadIdx.x, shared(), width
        store(states, thread, state)
        cuda.syncthreads()
        while reach < active:
            if (thread >= reach) & (thread < active):
                state = combine(load(states, thread - reach), state)
            cuda.syncthreads()
            store(states, thread, state)
            cuda.syncthreads()
            reach *= 2
        return states

    return column_scan


def make_narrow(config: TileConfig) -> Callable:
    """The up-sweep, or with `config.results` the down-sweep."""
    from ..._jit.memory import divide, load, store
    from ..._jit.steps import make_steps
    from .. import staging, tiles
    from ..hardware import COMPILER, cuda, make_shared_over

    steps, scanning = make_steps(config.fold, COMPILER), bool(config.results)
    combine, conclude, blank = steps.combine, steps.conclude, steps.blank
    claim, fetch, await_fetches = staging.make_staging(config)
    share, fold_items = tiles.make_share(config.items), tiles.make_fold_items(config, steps)
    scan_items, column_scan = tiles.make_scan_items(config, steps), _make_column_scan(config, combine)
    shared_over, flush = make_shared_over(config.results, config.capacity), staging.make_flush(config)

    @cuda.jit(launch_bounds=config.bounds)
    def narrow_sweep(
        source: Columns, partials: Columns, target: Columns, opening: Columns, sizes: tuple, inner: tuple, chunks: tuple
    ) -> None:
        (length, chunk, row_count), width, thread = sizes, inner[0], cuda.threadIdx.x
        number, arrival = claim(NO_BOARD, 0)
        outer, place = divide(number, chunks)
        top = place * chunk
        height = chunk if top + chunk < length else length - top
        begin = (outer * length + top) * width
        values = fetch(source, begin, height * width, arrival, 0)
        await_fetches(arrival)

        group, column = divide(thread, inner)
        depth, mine, groups = share(group, height)
        first, row = depth * width + column, outer * width + column
        state = fold_items(mine, (values, values, first, width, 0, top + depth))
        states = column_scan(state, width, groups * width)

        if scanning:
            results = shared_over(values)
            if mine:
                before = load(states, thread - width) if group else blank()
                if place:
                    above = load(partials, (number - 1) * width + column)
                    before = combine(above, before) if group else above
                scan_items(mine, (values, results, first, width, 0 if top + depth else 1, before, opening, row))
            flush(target, begin, height * width, results)
        elif group == groups - 1:
            if chunks[0] > 1:
                store(partials, number * width + column, load(states, thread))
            else:
                store(target, row, conclude(load(states, thread), load(opening, row), row_count))

    return narrow_sweep
