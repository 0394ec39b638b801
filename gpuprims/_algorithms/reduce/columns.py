"""Reducing down columns, level by level. `../columns.py` says how narrow and wide arrays are divided."""

from collections.abc import Callable

from ..._model.operands import Operand
from ..._model.plan import Plan
from ..._model.problem import Problem
from ..._model.rebuild import Compiler
from ..._model.tiles import TileConfig
from ..columns import make_fold_columns, narrow_config, narrow_height, wide_chunk, wide_config
from ..levels import Chunks, Level, RowResults, cut_level, row_results
from ..sweeps import sweep_up


def reduce(plan: Plan, problem: Problem) -> None:
    if config := narrow_config(plan, problem, ()):
        level = cut_level(plan, problem, narrow_height(config, problem))
        reduce_narrow(plan, level, config)
    else:
        level = cut_level(plan, problem, wide_chunk(problem))
        sweep_up(plan, level, wide_config(problem))
    if level.partials:
        reduce(plan, level.reduction_above())


def reduce_narrow(plan: Plan, level: Level, config: TileConfig) -> None:
    problem = level.problem
    arguments = problem.flat(problem.source), level.chunks, row_results(problem)
    plan.launch(make_reduce_narrow, config, problem.outer * level.chunks.per_row.size, config.threads, *arguments)


def make_reduce_narrow(config: TileConfig, compiler: Compiler) -> Callable:
    from ..._device.folds import compile_fold
    from ..._device.memory import load, store
    from ..._device.ptx import cuda

    fold_columns, conclude = make_fold_columns(config, compiler), compile_fold(config.fold, compiler).conclude

    @cuda.jit(launch_bounds=config.bounds)
    def reduce_narrow(source: Operand, chunks: Chunks, results: RowResults) -> None:
        _, share, place, states = fold_columns(source, chunks)

        # The threads of the last band have their columns' totals.
        if place.band == share.owners - 1:
            total = load(states, cuda.threadIdx.x)
            if chunks.per_row.size > 1:
                store(chunks.partials, place.partial, total)
            else:
                store(results.target, place.row, conclude(total, load(results.initial, place.row), results.counted))

    return reduce_narrow
