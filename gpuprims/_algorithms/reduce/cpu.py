"""Reducing on the CPU, recursively. Chunks have a fixed size, so the number of threads changes no result."""

from collections.abc import Callable
from dataclasses import replace

from ... import _tuning as tuning
from ..._device.lazy import at_row, divide, make_add_chunks, store_one
from ..._model.folds import Fold
from ..._model.operands import DENSE, Divisor, Operand, divisor
from ..._model.operators import fold_of
from ..._model.plan import Plan
from ..._model.problem import Problem
from ..._model.rebuild import Compiler
from ..._model.rounding import ceil_div
from ..._model.tiles import StretchConfig
from ..._tuning.cpu import LANES
from ..levels import Chunks, Level, RowResults, cut_level, row_results
from ..sweeps import make_up, sweep_up


def reduce(plan: Plan, problem: Problem) -> None:
    level = cut_level(plan, problem, tuning.tasks.CHUNK * problem.growth)
    config = StretchConfig.of(problem)
    in_lanes = problem.inner == 1 and suits_lanes(problem.fold, problem.by_row(problem.source))
    if in_lanes and problem.rows * problem.length <= tuning.cpu.CACHED_ITEMS:
        _add_in_lanes(plan, level, config)
    else:  # eight chunks at once would come from memory at half the speed, so lanes take the groups of one
        sweep_up(plan, level, replace(config, in_lanes=in_lanes))
    if level.partials:
        reduce(plan, level.reduction_above())


def suits_lanes(fold: Fold, source: Operand) -> bool:
    """Whether it is a sum of dense floats, in their own type."""
    name, item_rank = source.accesses[0].type, source.accesses[0].item_rank
    is_sum = name in ("float32", "float64") and fold.unfinished() == fold_of("add", (name,)).unfinished()
    return is_sum and item_rank == DENSE


def _add_in_lanes(plan: Plan, level: Level, config: StretchConfig) -> None:
    problem = level.problem
    batches = ceil_div(level.chunks.per_row.size, LANES)
    arguments = problem.by_row(problem.source), level.chunks, row_results(problem), divisor(batches)
    plan.launch(make_add_batch, config, problem.rows * batches, ceil_div(problem.length, batches), *arguments)


def make_add_batch(config: StretchConfig, compiler: Compiler) -> Callable:
    up = make_up(config, compiler)
    add_chunks = make_add_chunks(config.fold.types[0], tuning.tasks.CHUNK)

    @compiler.jit
    def add_batch(task: int, source: Operand, chunks: Chunks, results: RowResults, batches: Divisor) -> None:
        row, batch = divide(task, batches)
        first, of_row = batch * LANES, row * chunks.per_row.size
        if (first + LANES) * chunks.size <= chunks.length:
            sums = add_chunks(at_row(source, row), first * chunks.size)
            for k in range(LANES):
                store_one(chunks.partials, of_row + first + k, sums[k])
        else:
            for chunk in range(first, min(first + LANES, chunks.per_row.size)):
                up(of_row + chunk, source, chunks, results)

    return add_batch
