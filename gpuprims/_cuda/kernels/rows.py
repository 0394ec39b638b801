"""Reducing short rows: a tile holds as many whole rows as fit."""

from collections.abc import Callable

from ..._core.levels import Level, Method
from ..._core.operands import Columns
from ..._core.plan import Plan
from ..._core.problems import Problem
from ..tiling import NO_BOARD, TileConfig, flat_arguments, tile_config


def short_rows(plan: Plan, problem: Problem) -> Method:
    """It applies if `problem.length` is no more than the method's chunk."""
    config = tile_config(plan, "reduce rows", problem, problem.fold.state, heads="rows")

    def up(plan: Plan, _: Level) -> None:
        rows = config.capacity // problem.length
        arguments = flat_arguments("reduce rows", problem, rows * problem.length)
        targets = problem.per_row(problem.target), problem.per_row(problem.opening), (rows, problem.count)
        plan.launch(make_reduce_rows, config, -(-problem.rows // rows), config.threads, *arguments, *targets)

    return Method(config.capacity, up)


def make_reduce_rows(config: TileConfig) -> Callable:
    from ..._jit.memory import load, store
    from ..._jit.steps import make_steps
    from .. import tiles
    from ..hardware import COMPILER, cuda

    steps, threads = make_steps(config.fold, COMPILER), config.threads
    open_tile, close_runs, conclude = tiles.make_open_tile(config), tiles.make_close_runs(config, steps), steps.conclude

    @cuda.jit(launch_bounds=config.bounds)
    def reduce_rows(
        source: Columns,
        keys: Columns,
        extent: tuple,
        row_length: tuple,
        target: Columns,
        opening: Columns,
        sizes: tuple,
    ) -> None:
        rows_per_tile, row_count = sizes
        number, begin, count, values, _, heads = open_tile(source, keys, extent, row_length, NO_BOARD, 0)
        states, _, total = close_runs(values, begin, count, heads)
        cuda.syncthreads()

        local = cuda.threadIdx.x + 0
        while local < total[0]:
            row, state = number * rows_per_tile + local, load(states, (local + 1) * row_length[0] - 1)
            store(target, row, conclude(state, load(opening, row), row_count))
            local += threads

    return reduce_rows
