"""Tables on the CPU: each task folds a chunk of items, in their order, into a table of its own. See `bins.py`.

That reads the values once and straight through, where going group by group would fetch each cache line many times.
"""

from collections.abc import Callable
from typing import NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import compile_statistics, load, make_blank, store, store_one
from ..._model.folds import Statistics
from ..._model.operands import Operand, operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..._model.rounding import ceil_div
from ..._model.sizes import larger
from ..segments.problem import Reduction
from . import bins
from .bin_kernel import Partials
from .places import Scatter, is_flat, make_bin_of


class TableConfig(NamedTuple):
    statistics: Statistics
    flat: bool


def suits(reduction: Reduction) -> bool:
    return reduction.ids.view.size >= tuning.cpu.FEWEST_FOR_TABLES and bins.suits(reduction)


def run(plan: Plan, reduction: Reduction) -> None:
    target, counted = reduction.outputs.target[0], bins.counted_statistics(reduction)
    scatter, weights = Scatter.of(reduction.ids, reduction.items.values, target), operand((reduction.items.weights,))
    chunk = larger(tuning.cpu.ITEMS_FOR_A_BIN * target.size, tuning.cpu.SHORTEST_TABLE_CHUNK)
    chunks = ceil_div(scatter.size, chunk)
    states, (offsets,) = plan.temporary(counted.state, (chunks, *target.shape)), plan.temporary(("int64",), (2,))
    partials = Partials(operand(states), target.size, chunks, operand((offsets,)))
    config = TableConfig(counted, is_flat(reduction.ids, target))
    plan.launch(make_fold_chunk, config, chunks, chunk, scatter, weights, chunk, partials)
    bins.join_tables(plan, reduction, states, offsets)


def make_fold_chunk(config: TableConfig, compiler: Compiler) -> Callable:
    statistics, blank = compile_statistics(config.statistics, compiler), make_blank(config.statistics.state)
    lift, combine, bin_of = statistics.lift, statistics.combine, make_bin_of(config.flat, compiler.jit)

    @compiler.jit
    def fold_chunk(task: int, scatter: Scatter, weights: Operand, chunk: int, partials: Partials) -> None:
        table = task * partials.results
        for result in range(partials.results):
            store(partials.states, table + result, blank())
        for at in range(task * chunk, min((task + 1) * chunk, scatter.size)):
            result = bin_of(load(scatter.ids, at), at, scatter.bins)
            if result >= 0:
                state = lift(load(scatter.values, at), load(weights, at), 0)
                store(partials.states, table + result, combine(load(partials.states, table + result), state))
        if task == 0:
            store_one(partials.offsets, 0, 0)
            store_one(partials.offsets, 1, partials.chunks)

    return fold_chunk
