"""Batches with few items and few groups: a thread for each result reads its whole row, and keeps its own items.

A warp's lanes read the same ids, so the row comes from memory once. Each notes its own items as bits, and then reads
only their values.
"""

from collections.abc import Callable
from typing import NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import at_row, compile_fold, divide, i32, load, lowest_bit, make_convert, make_load_group, store
from ..._model.folds import Fold
from ..._model.operands import Operand, divisor, operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..tasks import Task, run_tasks
from .problem import Bins, Grouping


class RowConfig(NamedTuple):
    fold: Fold
    batch: int  # ids that are loaded at once


def suits(grouping: Grouping) -> bool:
    return (
        grouping.ids.shape[-1] <= tuning.tasks.CHUNK
        and grouping.groups * grouping.features <= tuning.groups.MOST_ROW_READERS
    )


def reduce_groups(plan: Plan, grouping: Grouping) -> None:
    shape, axis = grouping.source[0].shape, len(grouping.ids.shape) - 1
    features = range(axis + 1, len(shape))
    ids = operand((grouping.ids,), [axis], range(axis))
    values = operand(grouping.source, [axis], [*range(axis), *features])
    bins = Bins(grouping.groups, divisor(grouping.groups * grouping.features), divisor(grouping.features))
    task = Task(make_pick, RowConfig(grouping.fold, tuning.columns.GROUP))
    arguments = ids, values, shape[axis], bins, operand(grouping.target), operand(grouping.initial)
    run_tasks(plan, task, grouping.target[0].size, shape[axis], *arguments)


def make_pick(config: RowConfig, compiler: Compiler) -> Callable:
    _, lift, combine, finish, conclude, convert, blank = compile_fold(config.fold, compiler)
    batch, load_group, widened = config.batch, make_load_group(config.batch), make_convert(("int64",))

    @compiler.jit
    def find_own(ids: Operand, first: int, length: int, group: int) -> int:
        """A bit for each of up to 32 items from `first` on that has this id."""
        own, at, stop = 0, first, min(first + 32, length)
        while at + batch <= stop:
            held, found = load_group(ids, at, batch), 0
            for k in range(batch):
                found |= 1 << k if widened(held[k])[0] == group else 0
            own, at = own | found << at - first, at + batch
        while at < stop:
            own, at = own | (1 << at - first if widened(load(ids, at))[0] == group else 0), at + 1
        return own

    @compiler.jit
    def pick(
        task: int, ids: Operand, values: Operand, length: int, bins: Bins, target: Operand, initial: Operand
    ) -> None:
        number, within = divide(task, bins.batch)
        group, feature = divide(within, bins.width)
        row, state, has_state, first = at_row(values, number * bins.width.size + feature), blank(), False, 0
        while first < length:
            own = find_own(at_row(ids, number), first, length, group)
            while own:
                at = i32(first + lowest_bit(own))
                item, own = lift(load(row, at), at), own & own - 1 & 0xFFFFFFFF
                state, has_state = combine(state, item) if has_state else item, True
            first += 32
        seed = load(initial, 0)
        store(target, task, conclude(state, seed, length) if has_state else finish(convert(seed), length))

    return pick
