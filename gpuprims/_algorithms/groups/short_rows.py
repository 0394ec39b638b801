"""Batches with few items and few groups: a thread for each result reads its whole row, and keeps its own items.

A warp's lanes read the same ids, so the row comes from memory once. Each notes its own items as bits, and then reads
only their values.
"""

from collections.abc import Callable
from typing import NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import (
    at_row,
    compile_fold,
    divide,
    i32,
    load,
    load_index,
    lowest_bit,
    make_cast,
    make_load_group,
    store,
)
from ..._model.folds import Fold
from ..._model.operands import Operand, divisor, operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..riders import run_checked_tasks
from ..segments.problem import Reduction
from ..tasks import Task
from .places import Bins


class RowConfig(NamedTuple):
    fold: Fold
    batch: int  # ids that are loaded at once


def suits(reduction: Reduction) -> bool:
    ids = reduction.ids
    return (
        ids.view.shape[-1] <= tuning.tasks.CHUNK and ids.groups * reduction.features <= tuning.groups.MOST_ROW_READERS
    )


def run(plan: Plan, reduction: Reduction) -> None:
    shape, groups = reduction.items.values[0].shape, reduction.ids.groups
    axis = len(reduction.ids.view.shape) - 1
    ids = operand((reduction.ids.view,), [axis], range(axis))
    values = operand(reduction.items.values, [axis], [*range(axis), *range(axis + 1, len(shape))])
    bins = Bins(groups, divisor(groups * reduction.features), divisor(reduction.features))
    task = Task(make_pick, RowConfig(reduction.fold, tuning.columns.GROUP))
    arguments = ids, values, shape[axis], bins, operand(reduction.outputs.target), operand(reduction.initial)
    run_checked_tasks(plan, reduction.checks, task, reduction.results, shape[axis], *arguments)


def make_pick(config: RowConfig, compiler: Compiler) -> Callable:
    _, lift, combine, finish, conclude, convert, blank = compile_fold(config.fold, compiler)
    batch, load_group, as_integer = config.batch, make_load_group(config.batch), make_cast("int64")

    @compiler.jit
    def find_own(ids: Operand, first: int, length: int, group: int) -> int:
        """A bit for each of up to 32 items from `first` on that has this id."""
        own, at = 0, first
        stop = min(first + 32, length)
        while at + batch <= stop:
            held, found = load_group(ids, at, batch), 0
            for k in range(batch):
                found |= 1 << k if as_integer(held[k][0]) == group else 0
            own |= found << (at - first)
            at += batch
        while at < stop:
            own |= 1 << (at - first) if load_index(ids, at) == group else 0
            at += 1
        return own

    @compiler.jit
    def pick(
        task: int, ids: Operand, values: Operand, length: int, bins: Bins, target: Operand, initial: Operand
    ) -> None:
        number, within = divide(task, bins.batch)
        group, feature = divide(within, bins.width)
        row = at_row(values, number * bins.width.size + feature)
        state, has_state = blank(), False
        first = 0
        while first < length:
            own = find_own(at_row(ids, number), first, length, group)
            while own:
                at = i32(first + lowest_bit(own))
                own &= (own - 1) & 0xFFFFFFFF  # the mask lets the compiler work in 32 bits
                item = lift(load(row, at), at)
                state, has_state = combine(state, item) if has_state else item, True
            first += 32
        seed = load(initial, 0)
        store(target, task, conclude(state, seed, length) if has_state else finish(convert(seed), length))

    return pick
