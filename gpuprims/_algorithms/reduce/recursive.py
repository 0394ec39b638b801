"""The recursive reduction.

Each block reduces one tile of a row to a partial result. Those results are a row thousands of times shorter, which is
reduced in the same way, until one block is left. So 2^28 values take three launches, and no block waits for another.
"""

from collections.abc import Callable

from ..._device.lazy import at_row, compile_fold, cuda, divide, i32, load, make_claim, make_reduce_tile, store
from ..._model.operands import Operand
from ..._model.plan import Plan
from ..._model.problem import Problem
from ..._model.rebuild import Compiler
from ..._model.rounding import ceil_div, round_up
from ..._model.sizes import smaller
from ..._model.tiles import INDEPENDENT, TileConfig
from ..levels import Chunks, RowResults, cut_level, row_results
from ..tiling import tile_config


def reduce(plan: Plan, problem: Problem) -> None:
    config = tile_config(plan, "reduce", problem)
    level = cut_level(plan, problem, _even_chunk(problem.length, config.capacity))
    arguments = problem.by_row(problem.source), level.chunks, row_results(problem)
    plan.launch(make_reduce_level, config, level.tasks, config.threads, *arguments)
    if level.partials:
        reduce(plan, level.reduction_above())


def _even_chunk(length: int, capacity: int) -> int:
    """Chunks of equal size, in whole 128-byte lines, so that no row ends in a nearly empty block."""
    chunks = ceil_div(length, capacity)
    return smaller(round_up(ceil_div(length, chunks), 128), capacity)


def make_reduce_level(config: TileConfig, compiler: Compiler) -> Callable:
    claim = make_claim(config)
    reduce_tile = make_reduce_tile(config)
    conclude = compile_fold(config.fold, compiler).conclude

    @cuda.jit(launch_bounds=config.bounds)
    def reduce_level(source: Operand, chunks: Chunks, results: RowResults) -> None:
        # Find this block's chunk.
        number, arrival = claim(INDEPENDENT, 0)
        row, chunk = divide(number, chunks.per_row)
        begin = chunk * chunks.size
        size = i32(min(chunks.size, chunks.length - begin))

        # Global memory to shared; then each thread folds its share, and the block joins them.
        total = reduce_tile(at_row(source, row), begin, size, arrival)

        # Leave a partial result for the next level, or at the top, the row's result.
        if cuda.threadIdx.x == 0:
            if chunks.per_row.size > 1:
                store(chunks.partials, number, total)
            else:
                store(results.target, row, conclude(total, load(results.initial, row), results.counted))

    return reduce_level
