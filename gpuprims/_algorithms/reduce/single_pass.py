"""Reducing long rows in one launch: each block publishes its tile's total, and a row's last looks back over them."""

from collections.abc import Callable

from ..._device.lazy import at_row, compile_fold, cuda, load, make_look_back, make_reduce_tile, store
from ..._model.plan import Plan
from ..._model.problem import Problem
from ..._model.rebuild import Compiler
from ..._model.tiles import TileConfig, TileStatus
from ..levels import RowResults, row_results
from ..long_rows import LongRows, cut_rows, make_claim_chunk
from ..tiling import tile_status


def reduce(plan: Plan, problem: Problem) -> None:
    config, tiles, rows = cut_rows(plan, "reduce", problem)
    status = tile_status(plan, config, tiles, problem.fold.state, trees=problem.rows)
    plan.launch(make_reduce_long_rows, config, problem.rows * tiles, config.threads, rows, status, row_results(problem))


def make_reduce_long_rows(config: TileConfig, compiler: Compiler) -> Callable:
    fold = compile_fold(config.fold, compiler)
    combine = fold.combine
    conclude = fold.conclude
    window = config.window
    claim_chunk = make_claim_chunk(config)
    reduce_tile = make_reduce_tile(config)
    publish, look_back, _ = make_look_back(config, combine, fold.state)

    @cuda.jit(launch_bounds=config.bounds)
    def reduce_long_rows(rows: LongRows, status: TileStatus, results: RowResults) -> None:
        chunk, arrival = claim_chunk(rows, status)
        total = reduce_tile(at_row(rows.values, chunk.row), chunk.begin, chunk.size, arrival)

        # Only a row's last tile goes on, and gathers the totals of the others.
        if status.address:
            publish(chunk.status, chunk.number, total)
            if chunk.number < status.tiles - 1:
                return
            total = combine(look_back(chunk.status, chunk.number, window), total)
        if cuda.threadIdx.x == 0:
            store(results.target, chunk.row, conclude(total, load(results.initial, chunk.row), results.counted))

    return reduce_long_rows
