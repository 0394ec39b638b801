"""Copying items, and rows chosen by index. A GPU's thread moves a group of 16 bytes at once."""

from collections.abc import Callable
from typing import NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import (
    at_row,
    compile_fold,
    compile_transform,
    divide,
    load_one,
    make_load_group,
    make_repeat,
    shifted,
    store_group,
)
from ..._model.dtypes import SIZES
from ..._model.folds import Fold, Transform
from ..._model.operands import DENSE, Divisor, Operand, divisor, operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..._model.rounding import ceil_div
from ..._model.sizes import smaller
from ..._model.views import View, Views, collapsed
from ..tasks import Task, run_tasks


class CopyConfig(NamedTuple):
    change: Fold | Transform | None  # a fold only finishes
    group: int


class Taken(NamedTuple):
    indices: Operand
    limit: Operand  # how many of them count
    width: int  # items in a row
    lanes: Divisor  # tasks that share a row
    at_once: int  # rows; each task goes on to the row so many further on


def _group(plan: Plan, target: Operand) -> int:
    is_wide = plan.gpu and all(access.item_rank == DENSE for access in target.accesses)
    return tuning.tasks.group_of_bytes(max(SIZES[access.type] for access in target.accesses), 16) if is_wide else 1


def copy(plan: Plan, source: Views, target: Views, fold: Fold | None = None) -> None:
    """Broadcasts and casts. With a fold, the source holds initial values, and the target gets an empty row's result."""
    source = tuple(view.broadcast(target[0].shape, "initial") for view in source)
    _each_item(plan, fold if fold and fold.finish else None, source, target)


def transform_items(plan: Plan, transform: Transform, source: Views, target: Views) -> None:
    """Of arrays of one shape."""
    _each_item(plan, transform, source, target)


def transform_rows(plan: Plan, transform: Transform, source: Views, target: Views) -> None:
    """The same, for broadcast arrays: a task finds its row once, where each item would need a division.

    It goes backwards, since what a pass before has read last is still in the cache.
    """
    *others, last = range(len(target[0].shape))
    length, written = target[0].shape[last], operand(target, [last], others)
    if length < tuning.copy.SHORTEST_TRANSFORMED_ROW or not plan.gpu:
        return transform_items(plan, transform, source, target)
    config = CopyConfig(transform, _group(plan, written) * tuning.copy.TRANSFORMED_GROUPS)
    lanes = ceil_div(length, config.group)
    tasks, read = target[0].size // length * lanes, operand(source, [last], others)
    bounds = tuning.tasks.THREADS, tuning.copy.TRANSFORMING_BLOCKS
    run_tasks(plan, Task(make_copy_in_rows, config, bounds), tasks, 1, read, written, length, divisor(lanes), tasks - 1)


def _each_item(plan: Plan, change: Fold | Transform | None, source: Views, target: Views) -> None:
    size, config = target[0].size, CopyConfig(change, _group(plan, operand(target)))
    run_tasks(plan, Task(make_copy, config), ceil_div(size, config.group), 1, operand(source), operand(target), size)


def clear(plan: Plan, *targets: View) -> None:
    copy(plan, tuple(View.scalar(view.type) for view in targets), targets)


def flattened(plan: Plan, view: View) -> View:
    """In C order. It is copied only if one stride cannot walk it."""
    (size, stride), *others = collapsed(view, range(len(view.shape))) or [(1, 0)]
    if not others:
        return view._replace(shape=(size,), strides=(stride,))
    (flat,) = plan.temporary((view.type,), (view.size,))
    copy(plan, (view.as_bits(),), (flat.as_bits().split(view.shape),))
    return flat


def take_rows(plan: Plan, source: Views, indices: View, target: Views, count: View | None = None) -> None:
    """`target[j] = source[indices[j]]`. `count` limits j."""
    if not target[0].size:
        return
    source, target = (tuple(view.as_bits() for view in views) for views in (source, target))
    read = operand(source, range(1, len(source[0].shape)), [0])
    written = operand(target, range(1, len(target[0].shape)), [0])
    width = target[0].size // indices.size
    group = _group(plan, written) if width > 1 else 1
    lanes = ceil_div(width, group) if plan.gpu else 1
    # With a count, most rows may be left out, and would each have cost idle threads.
    at_once = smaller(indices.size, ceil_div(tuning.copy.TAKING_THREADS, lanes)) if plan.gpu and count else indices.size
    taken = Taken(operand((indices,)), operand((count or View.number(indices.size),)), width, divisor(lanes), at_once)
    run_tasks(plan, Task(make_take, group), at_once * lanes, width, read, written, taken)


def make_copy(config: CopyConfig, compiler: Compiler) -> Callable:
    change, group = config
    load_group, repeat = make_load_group(group), make_repeat(group)

    @compiler.jit
    def copy_group(task: int, source: Operand, target: Operand, size: int) -> None:
        first = task * group
        store_group(target, first, size - first, load_group(source, first, size - first))

    if not change:
        return copy_group
    if isinstance(change, Fold):
        finish = compile_fold(change, compiler).finish
    else:
        transform = compile_transform(change, compiler)
        finish = compiler.jit(lambda item, _: transform(item))

    @compiler.jit
    def finish_group(task: int, source: Operand, target: Operand, size: int) -> None:
        first = task * group
        items = load_group(source, first, size - first)
        results = repeat(finish(items[0], 0))
        for k in range(group):
            results = shifted(results, finish(items[k], 0) if first + k < size else results[0])
        store_group(target, first, size - first, results)

    return finish_group


def make_copy_in_rows(config: CopyConfig, compiler: Compiler) -> Callable:
    copy_group = make_copy(config, compiler)

    @compiler.jit
    def copy_in_row(task: int, source: Operand, target: Operand, length: int, lanes: Divisor, last_task: int) -> None:
        row, lane = divide(last_task - task, lanes)
        copy_group(lane, at_row(source, row), at_row(target, row), length)

    return copy_in_row


def make_take(group: int, compiler: Compiler) -> Callable:
    load_group = make_load_group(group)

    @compiler.jit
    def take(task: int, source: Operand, target: Operand, taken: Taken) -> None:
        place, lane = divide(task, taken.lanes)
        limit = load_one(taken.limit, 0)
        while place < limit:
            read = at_row(source, load_one(taken.indices, place))
            written = at_row(target, place)
            first = lane * group
            while first < taken.width:
                store_group(written, first, taken.width - first, load_group(read, first, taken.width - first))
                first += taken.lanes.size * group
            place += taken.at_once

    return take
