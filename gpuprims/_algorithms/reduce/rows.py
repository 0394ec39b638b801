"""Reducing short rows: a tile holds as many whole rows as fit, and each is a run."""

from collections.abc import Callable

from ..._model.plan import Plan
from ..._model.problem import Problem
from ..._model.rebuild import Compiler
from ..._model.tiles import INDEPENDENT, FlatInput, TileConfig
from ..levels import RowResults, row_results
from ..tiling import flat_input, tile_config


def _config(plan: Plan, problem: Problem) -> TileConfig:
    return tile_config(plan, "reduce rows", problem, problem.fold.state, heads="rows")


def are_short(plan: Plan, problem: Problem) -> bool:
    return problem.rows > 1 and problem.length <= _config(plan, problem).capacity


def reduce(plan: Plan, problem: Problem) -> None:
    config = _config(plan, problem)
    per_tile = config.capacity // problem.length
    arguments = flat_input(problem, per_tile * problem.length), per_tile, row_results(problem)
    plan.launch(make_reduce_rows, config, -(-problem.rows // per_tile), config.threads, *arguments)


def make_reduce_rows(config: TileConfig, compiler: Compiler) -> Callable:
    from ..._device.folds import compile_fold
    from ..._device.memory import load, store
    from ..._device.ptx import cuda
    from ..._device.tile import make_close_runs, make_load_tile, make_share

    load_tile, close_runs = make_load_tile(config, make_share(config.items)), make_close_runs(config)
    conclude, threads = compile_fold(config.fold, compiler).conclude, config.threads

    @cuda.jit(launch_bounds=config.bounds)
    def reduce_rows(source: FlatInput, per_tile: int, results: RowResults) -> None:
        tile, share, _ = load_tile(source, INDEPENDENT, 0)
        states, _, total = close_runs(tile, share)
        cuda.syncthreads()

        # Each row's state now lies at its last item.
        rows, local = total[0], cuda.threadIdx.x + 0  # adding makes it an int64, as it is after a turn of the loop
        while local < rows:
            row, state = tile.number * per_tile + local, load(states, (local + 1) * source.row_length.size - 1)
            store(results.target, row, conclude(state, load(results.initial, row), results.counted))
            local += threads

    return reduce_rows
