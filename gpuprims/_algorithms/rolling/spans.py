"""Windows by time, each with a start of its own (`starts.py`).

The row is cut into small blocks, and each item keeps its block's suffix from it and its prefix up to it. The blocks'
totals are cut likewise, and so on. A window is then a suffix and a prefix from each of a few levels, around a short
stretch of one block.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import (
    State,
    at_row,
    i32,
    load,
    make_cast,
    make_convert,
    make_load_group,
    make_repeat,
    shifted,
    store,
    store_group,
)
from ..._model.operands import Operand, operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..._model.rounding import ceil_div, ceil_shift
from ..._model.views import View, Views
from ..tasks import Task, run_tasks
from ..tiling import counter_type
from ..validation import Checks
from .problem import (
    Ends,
    Grid,
    Rolling,
    RollingConfig,
    make_combine,
    make_find_place,
    make_lift,
    make_result_of,
)
from .starts import find_starts


class JoinConfig(NamedTuple):
    rolling: RollingConfig
    place: str


class Levels(NamedTuple):
    """End to end in each row, and each padded to whole blocks."""

    suffixes: Operand
    prefixes: Operand


def place_type(rolling: Rolling) -> str:
    """Steps and levels reach past the row's end, but never twice as far."""
    return counter_type(2 * rolling.length)


def roll(plan: Plan, rolling: Rolling, times: View, span: View, backwards: bool, checks: Checks) -> None:
    """With `backwards`, result j combines the items whose windows hold j."""
    if backwards:
        source, target = (tuple(v.flipped([rolling.axis]) for v in views) for views in (rolling.source, rolling.target))
        rolling, times = replace(rolling, source=source, target=target), times.flipped([0])
    (starts,) = plan.temporary((place_type(rolling),), times.shape)
    find_starts(plan, times, span, backwards, checks, starts)
    roll_between(plan, rolling, (starts, View.positions("int64", starts.shape)))


def roll_between(plan: Plan, rolling: Rolling, bounds: Views) -> None:
    """`bounds` has each window's first item and its last."""
    block = 1 << tuning.rolling.BLOCK_BITS
    blocks = [ceil_div(rolling.length, block)]  # at each level
    while blocks[-1] > block:
        blocks.append(ceil_div(blocks[-1], block))
    suffixes, prefixes = (rolling.states(plan, sum(blocks) * block) for _ in range(2))

    def part(views: Views, first: int, size: int) -> Views:
        return tuple(view.sliced(rolling.axis, first, size) for view in views)

    level, first = rolling, 0
    for count in blocks:
        own = Levels(*(rolling.by_row(part(views, first, count * block)) for views in (suffixes, prefixes)))
        (tasks, grid), totals = rolling.grid(count), rolling.states(plan, count)
        arguments = level.by_row(level.source), level.length, own, rolling.by_row(totals), rolling.ends.neutral, grid
        run_tasks(plan, Task(make_scan_block, level.config(plan, block)), tasks, 2 * block, *arguments)
        level = replace(rolling, statistics=replace(rolling.statistics, lifted=True), source=totals)
        first += count * block

    tasks, grid = rolling.grid(ceil_div(rolling.length, tuning.rolling.JOINED))
    levels = Levels(rolling.by_row(suffixes), rolling.by_row(prefixes))
    arrays = rolling.by_row(rolling.source), levels, operand(bounds), rolling.by_row(rolling.target)
    config = JoinConfig(rolling.config(plan, block), place_type(rolling))
    run_tasks(plan, Task(make_join_windows, config), tasks, block, *arrays, rolling.length, rolling.ends, grid)


def make_scan_block(config: RollingConfig, compiler: Compiler) -> Callable:
    block, find_place = config.chunk, make_find_place(config, compiler.jit)
    lift, combine = make_lift(config, compiler), make_combine(config, compiler)
    load_group, repeat = make_load_group(block), make_repeat(block)

    @compiler.jit
    def scan_block(
        task: int, source: Operand, length: int, level: Levels, totals: Operand, neutral: Operand, grid: Grid
    ) -> None:
        row, number = find_place(task, grid)
        if row < 0:
            return
        first = number * block
        count = i32(min(length - first, block))
        items = load_group(at_row(source, row), first, count)
        prefix = suffix = load(neutral, 0)
        prefixes = shortest_first = suffixes = repeat(prefix)
        for k in range(block):
            if k < count:
                prefix = combine(prefix, lift(items[k]))
            if block - 1 - k < count:
                suffix = combine(lift(items[block - 1 - k]), suffix)
            prefixes, shortest_first = shifted(prefixes, prefix), shifted(shortest_first, suffix)
        for k in range(block):
            suffixes = shifted(suffixes, shortest_first[block - 1 - k])
        store_group(at_row(level.prefixes, row), first, block, prefixes)
        store_group(at_row(level.suffixes, row), first, block, suffixes)
        store(at_row(totals, row), number, prefix)

    return scan_block


def _make_climb(join: JoinConfig, compiler: Compiler) -> Callable:
    bits, as_place, combine = tuning.rolling.BLOCK_BITS, make_cast(join.place), make_combine(join.rolling, compiler)
    blocks_between = compiler.jit(lambda low, high: (as_place((low >> bits) + 1), as_place((high >> bits) - 1)))

    @compiler.jit
    def climb(suffixes: Operand, prefixes: Operand, length: int, first: int, last: int, neutral: State) -> State:
        """The state of the whole blocks between these two items."""
        left = right = neutral
        level, blocks = as_place(0), as_place(ceil_shift(length, bits))  # where the last level read starts; its size
        low, high = blocks_between(first, last)
        while (low >> bits) < (high >> bits):
            level, blocks = as_place(level + (blocks << bits)), as_place(ceil_shift(blocks, bits))
            left = combine(left, load(suffixes, as_place(level + low)))
            right = combine(load(prefixes, as_place(level + high)), right)
            low, high = blocks_between(low, high)
        while low <= high:  # a block's total is its longest suffix
            left, low = combine(left, load(suffixes, as_place(level + (low << bits)))), as_place(low + 1)
        return combine(left, right)

    return climb


def make_join_windows(join: JoinConfig, compiler: Compiler) -> Callable:
    config, as_place, as_window = join.rolling, make_cast(join.place), make_convert((join.place,) * 2)
    bits, joined, find_place = tuning.rolling.BLOCK_BITS, tuning.rolling.JOINED, make_find_place(config, compiler.jit)
    lift, combine, result_of = (make(config, compiler) for make in (make_lift, make_combine, make_result_of))
    climb = _make_climb(join, compiler)

    @compiler.jit
    def blocks_around(first: int, last: int) -> tuple[int, int]:
        """Those of a window's ends. All windows with no whole block between their ends are alike."""
        return as_window(
            (first >> bits, last >> bits) if as_place(last >> bits) > as_place((first >> bits) + 1) else (0, 0)
        )

    @compiler.jit
    def join_windows(
        task: int,
        source: Operand,
        levels: Levels,
        bounds: Operand,
        target: Operand,
        length: int,
        ends: Ends,
        grid: Grid,
    ) -> None:
        """A few neighbours. Those that start in one block and end in one block share all that lies between."""
        row, number = find_place(task, grid)
        if row < 0:
            return
        items, suffixes, prefixes = at_row(source, row), at_row(levels.suffixes, row), at_row(levels.prefixes, row)
        place, stop = as_place(number * joined), as_place(min((number + 1) * joined, length))
        (first, last), neutral = as_window(load(bounds, place)), load(ends.neutral, 0)
        while place < stop:
            middle, between = climb(suffixes, prefixes, length, first, last, neutral), blocks_around(first, last)
            while (place < stop) & (blocks_around(first, last) == between):
                if first >> bits == last >> bits:
                    state, at = neutral, first
                    while at <= last:
                        state, at = combine(state, lift(load(items, at))), as_place(at + 1)
                else:
                    state = combine(combine(load(suffixes, first), middle), load(prefixes, last))
                store(at_row(target, row), place, result_of(state, as_place(last + 1 - first), ends))
                place = as_place(place + 1)
                first, last = as_window(load(bounds, min(place, stop - 1)))

    return join_windows
