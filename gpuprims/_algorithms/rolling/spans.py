"""Windows by time, each with a start of its own.

The row is cut into small blocks, and each item keeps its block's suffix from it and its prefix up to it. The blocks'
totals are cut likewise, and so on. A window is then a suffix and a prefix from each of a few levels, around a short
stretch of one block. A block's total is its longest suffix, so the levels need no other array.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import (
    at_row,
    load,
    load_one,
    make_bisect,
    make_cast,
    make_load_group,
    make_repeat,
    shifted,
    store,
    store_group,
)
from ..._model import dtypes
from ..._model.operands import Operand, operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler, Jit
from ..._model.rounding import ceil_div, ceil_shift
from ..._model.views import View, Views
from ..tasks import Task, run_tasks
from .problem import (
    Ends,
    Grid,
    Rolling,
    RollingConfig,
    make_combine,
    make_find_place,
    make_fold_range,
    make_lift,
    make_result_of,
)


class TimesConfig(NamedTuple):
    are_floats: bool
    backwards: bool


class Levels(NamedTuple):
    """End to end in each row, and each padded to whole blocks."""

    suffixes: Operand
    prefixes: Operand


def roll(plan: Plan, rolling: Rolling, times: View, span: View, backwards: bool) -> None:
    """With `backwards`, result j combines the items whose windows hold j."""
    if backwards:
        source, target = (tuple(v.flipped([rolling.axis]) for v in views) for views in (rolling.source, rolling.target))
        rolling, times = replace(rolling, source=source, target=target), times.flipped([0])
    (starts,) = plan.temporary(("int64",), times.shape)
    task, batch = Task(make_find_starts, TimesConfig(dtypes.kind(times.type) == "f", backwards)), tuning.rolling.STARTS
    arguments = operand((times,)), operand((span,)), operand((starts,)), times.size
    run_tasks(plan, task, ceil_div(times.size, batch), 8 * batch, *arguments)
    roll_between(plan, rolling, (starts, View.positions("int64", starts.shape)))


def roll_between(plan: Plan, rolling: Rolling, bounds: Views) -> None:
    """`bounds` has each window's first item and its last."""
    block = 1 << tuning.rolling.BLOCK_BITS
    blocks = [ceil_div(rolling.length, block)]  # at each level
    while blocks[-1] > block:
        blocks.append(ceil_div(blocks[-1], block))
    suffixes, prefixes = (rolling.states(plan, sum(blocks) * block) for _ in range(2))

    def part(views: Views, first: int, size: int, step: int = 1) -> Views:
        return tuple(view.sliced(rolling.axis, first, size, step) for view in views)

    level, first = rolling, 0
    for count in blocks:
        own = Levels(*(rolling.by_row(part(views, first, count * block)) for views in (suffixes, prefixes)))
        tasks, grid = rolling.grid(count)
        arguments = level.by_row(level.source), level.length, own, rolling.ends.neutral, grid
        run_tasks(plan, Task(make_scan_block, level.config(plan, block)), tasks, 2 * block, *arguments)
        totals = part(suffixes, first, count, block)
        level = replace(rolling, statistics=replace(rolling.statistics, lifted=True), source=totals)
        first += count * block

    tasks, grid = rolling.grid(rolling.length)
    levels = Levels(rolling.by_row(suffixes), rolling.by_row(prefixes))
    arrays = rolling.by_row(rolling.source), levels, operand(bounds), rolling.by_row(rolling.target)
    run_tasks(plan, Task(make_join_window, rolling.config(plan, block)), tasks, block, *arrays, rolling.ends, grid)


def make_is_outside(config: TimesConfig, jit: Jit) -> Callable:
    """`is_outside(times, other, (own time, span))`."""
    as_double, as_integer = make_cast("float64"), make_cast("int64")

    @jit
    def floats_are_near(earlier: float, later: float, span: float) -> bool:
        return (as_double(earlier) > as_double(later) - span) | (earlier == later)  # a span may be lost in rounding

    @jit
    def integers_are_near(earlier: int, later: int, span: float) -> bool:
        return 0 <= as_integer(as_integer(later) - as_integer(earlier)) < span  # a gap of 2^63 or more wraps

    are_near = floats_are_near if config.are_floats else integers_are_near
    if config.backwards:
        return jit(lambda times, other, own: not are_near(own[0], load_one(times, other), own[1]))
    return jit(lambda times, other, own: not are_near(load_one(times, other), own[0], own[1]))


def make_find_starts(config: TimesConfig, compiler: Compiler) -> Callable:
    batch, is_outside = tuning.rolling.STARTS, make_is_outside(config, compiler.jit)
    bisect, repeat = make_bisect(is_outside, compiler.jit), make_repeat(batch)

    @compiler.jit
    def find_starts(task: int, times: Operand, span: Operand, starts: Operand, length: int) -> None:
        """Each search gallops on from the start before."""
        found, start = repeat((0,)), 0
        for k in range(batch):
            at = min(task * batch + k, length - 1)
            own, step = (load_one(times, at), load_one(span, 0)), 1
            while start + step <= at and is_outside(times, start + step - 1, own):
                start += step
                step *= 2
            start = bisect(start, min(start + step - 1, at), times, own)
            found = shifted(found, (start,))
        store_group(starts, task * batch, length - task * batch, found)

    return find_starts


def make_scan_block(config: RollingConfig, compiler: Compiler) -> Callable:
    block, find_place = config.chunk, make_find_place(config, compiler.jit)
    lift, combine = make_lift(config, compiler), make_combine(config, compiler)
    load_group, repeat = make_load_group(block), make_repeat(block)

    @compiler.jit
    def scan_block(task: int, source: Operand, length: int, level: Levels, neutral: Operand, grid: Grid) -> None:
        row, number = find_place(task, grid)
        if row < 0:
            return
        first = number * block
        items = load_group(at_row(source, row), first, length - first)
        prefix = suffix = load(neutral, 0)
        prefixes = shortest_first = suffixes = repeat(prefix)
        for k in range(block):
            if first + k < length:
                prefix = combine(prefix, lift(items[k]))
            if first + block - 1 - k < length:
                suffix = combine(lift(items[block - 1 - k]), suffix)
            prefixes, shortest_first = shifted(prefixes, prefix), shifted(shortest_first, suffix)
        for k in range(block):
            suffixes = shifted(suffixes, shortest_first[block - 1 - k])
        store_group(at_row(level.prefixes, row), first, block, prefixes)
        store_group(at_row(level.suffixes, row), first, block, suffixes)

    return scan_block


def make_join_window(config: RollingConfig, compiler: Compiler) -> Callable:
    bits, find_place = tuning.rolling.BLOCK_BITS, make_find_place(config, compiler.jit)
    combine = make_combine(config, compiler)
    fold_range, result_of = make_fold_range(config, compiler), make_result_of(config, compiler)

    @compiler.jit
    def climb(suffixes: Operand, prefixes: Operand, length: int, low: int, high: int) -> tuple:
        """The state of the items from `low` to `high`, which lie in different blocks."""
        left, right = load(suffixes, low), load(prefixes, high)
        level, blocks = 0, ceil_shift(length, bits)  # where the last level that was read starts, and its size
        low, high = (low >> bits) + 1, (high >> bits) - 1
        while low < high and (low >> bits) != (high >> bits):
            level, blocks = level + (blocks << bits), ceil_shift(blocks, bits)
            left, right = combine(left, load(suffixes, level + low)), combine(load(prefixes, level + high), right)
            low, high = (low >> bits) + 1, (high >> bits) - 1
        for block in range(low, high + 1):
            left = combine(left, load(suffixes, level + (block << bits)))
        return combine(left, right)

    @compiler.jit
    def join_window(
        task: int, source: Operand, levels: Levels, bounds: Operand, target: Operand, ends: Ends, grid: Grid
    ) -> None:
        row, place = find_place(task, grid)
        if row < 0:
            return
        (first, last), length = load(bounds, place), grid.places.size
        if (first >> bits) == (last >> bits):
            state = fold_range(at_row(source, row), length, first, last + 1, load(ends.neutral, 0))
        else:
            state = climb(at_row(levels.suffixes, row), at_row(levels.prefixes, row), length, first, last)
        store(at_row(target, row), place, result_of(state, last + 1 - first, ends))

    return join_window
