"""Batches with few items and few groups: a thread for each result reads its whole row, and keeps its own items.

A warp's lanes read the same addresses, so the row comes from memory once.
"""

from collections.abc import Callable
from typing import NamedTuple

from ... import _tuning as tuning
from ..._model.dtypes import size_of
from ..._model.folds import Fold
from ..._model.operands import Operand, divisor, operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..._model.views import stored_types
from ..tasks import Task, run_tasks
from .problem import Bins, Grouping


class RowConfig(NamedTuple):
    fold: Fold
    batch: int  # items that are loaded at once


def suits(grouping: Grouping) -> bool:
    return grouping.ids.shape[-1] <= tuning.CHUNK and grouping.groups * grouping.features <= tuning.MOST_ROW_READERS


def reduce_groups(plan: Plan, grouping: Grouping) -> None:
    shape, axis = grouping.source[0].shape, len(grouping.ids.shape) - 1
    features = range(axis + 1, len(shape))
    arrays = grouping.ids.with_axes(features).broadcast(shape, "ids"), *grouping.source
    source = operand(arrays, [axis], [*range(axis), *features])
    bins = Bins(grouping.groups, divisor(grouping.groups * grouping.features), divisor(grouping.features))
    task = Task(make_pick, RowConfig(grouping.fold, tuning.group_for(size_of(stored_types(arrays)), tuning.GROUP)))
    arguments = source, shape[axis], bins, operand(grouping.target), operand(grouping.initial)
    run_tasks(plan, task, grouping.target[0].size, shape[axis], *arguments)


def make_pick(config: RowConfig, compiler: Compiler) -> Callable:
    from ..._device.folds import compile_fold
    from ..._device.memory import at_row, divide, load, make_convert, make_load_group, store

    _, lift, combine, finish, conclude, convert, blank = compile_fold(config.fold, compiler)
    batch, load_group, widened = config.batch, make_load_group(config.batch), make_convert(("int64",))

    @compiler.jit
    def pick(task: int, source: Operand, length: int, bins: Bins, target: Operand, initial: Operand) -> None:
        number, within = divide(task, bins.batch)
        group, feature = divide(within, bins.width)
        row, state, has_state, at = at_row(source, number * bins.width.size + feature), blank(), False, 0
        while at < length:
            items = load_group(row, at, length - at)
            for k in range(batch):
                if (k < length - at) and widened(items[k][:1])[0] == group:
                    own = lift(items[k][1:], at + k)
                    state, has_state = combine(state, own) if has_state else own, True
            at += batch
        seed = load(initial, 0)
        store(target, task, conclude(state, seed, length) if has_state else finish(convert(seed), length))

    return pick
