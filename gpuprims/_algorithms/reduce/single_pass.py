"""Reducing one row in one launch: each block publishes its tile's total, and the last looks back over all of them."""

from collections.abc import Callable

from ..._model.operands import Operand
from ..._model.plan import Plan
from ..._model.problem import Problem
from ..._model.rebuild import Compiler
from ..._model.tiles import TileConfig, TileStatus
from ..levels import RowResults, row_results
from ..tiling import tile_config, tile_status


def reduce(plan: Plan, problem: Problem) -> None:
    config = tile_config(plan, "reduce", problem)
    tiles = -(-problem.length // config.capacity)
    status = tile_status(plan, config, tiles, problem.fold.state)
    arguments = problem.flat(problem.source), problem.length, status, row_results(problem)
    plan.launch(make_reduce_whole, config, tiles, config.threads, *arguments)


def make_reduce_whole(config: TileConfig, compiler: Compiler) -> Callable:
    from ..._device.folds import compile_fold
    from ..._device.lookback import make_look_back
    from ..._device.memory import load, store
    from ..._device.ptx import cuda, i32
    from ..._device.staging import make_claim
    from ..._device.tile import make_reduce_tile

    fold = compile_fold(config.fold, compiler)
    combine, conclude, capacity, window = fold.combine, fold.conclude, config.capacity, config.window
    claim, reduce_tile = make_claim(config), make_reduce_tile(config)
    publish, look_back, _ = make_look_back(config, combine, fold.state)

    @cuda.jit(launch_bounds=config.bounds)
    def reduce_whole(source: Operand, length: int, status: TileStatus, results: RowResults) -> None:
        number, arrival = claim(status, 0)
        begin = number * capacity
        total = reduce_tile(source, begin, i32(min(capacity, length - begin)), arrival)

        # Only the last tile goes on, and gathers the totals of the others.
        if status.address:
            publish(status, number, total)
            if number < status.tiles - 1:
                return
            total = combine(look_back(status, number, window), total)
        if cuda.threadIdx.x == 0:
            store(results.target, 0, conclude(total, load(results.initial, 0), results.counted))

    return reduce_whole
