"""Windows by time, each with a start of its own.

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
    cuda,
    i32,
    load,
    load_one,
    make_bisect,
    make_cast,
    make_convert,
    make_load_group,
    make_repeat,
    shifted,
    store,
    store_group,
    store_one,
)
from ..._model import dtypes
from ..._model.operands import Operand, operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler, Jit
from ..._model.rounding import ceil_div, ceil_shift
from ..._model.views import View, Views
from ..riders import Rider, RiderConfigs, make_check_chunk, make_ride, riders_of_chunks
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


class TimesConfig(NamedTuple):
    are_floats: bool
    backwards: bool


class StartsConfig(NamedTuple):
    times: TimesConfig
    place: str  # the type of a place in the row
    lanes: int  # threads whose items lie side by side


class CheckedStarts(NamedTuple):
    starts: StartsConfig
    riders: RiderConfigs


class JoinConfig(NamedTuple):
    rolling: RollingConfig
    place: str


class Levels(NamedTuple):
    """End to end in each row, and each padded to whole blocks."""

    suffixes: Operand
    prefixes: Operand


class Outer(NamedTuple):
    """A window's ends, and its parts in their blocks."""

    first: int
    last: int
    suffix: State
    prefix: State


def place_type(rolling: Rolling) -> str:
    """Steps and levels reach past the row's end, but never twice as far."""
    return counter_type(2 * rolling.length)


def roll(plan: Plan, rolling: Rolling, times: View, span: View, backwards: bool, checks: Checks) -> None:
    """With `backwards`, result j combines the items whose windows hold j. The checks are of neighbouring times."""
    if backwards:
        source, target = (tuple(v.flipped([rolling.axis]) for v in views) for views in (rolling.source, rolling.target))
        rolling, times = replace(rolling, source=source, target=target), times.flipped([0])
    (starts,) = plan.temporary((place_type(rolling),), times.shape)
    batch, lanes = tuning.rolling.STARTS, 32 if plan.gpu else 1
    config = StartsConfig(TimesConfig(dtypes.kind(times.type) == "f", backwards), starts.type, lanes)
    arguments = operand((times,)), operand((span,)), operand((starts,)), times.size
    if checks:
        threads, blocks = tuning.tasks.THREADS, ceil_div(times.size, tuning.tasks.THREADS * batch)
        riders = riders_of_chunks(plan, checks, threads, blocks, times.size - 1)
        checked = CheckedStarts(config, riders.configs)
        plan.launch(make_find_and_check, checked, riders.blocks + blocks, threads, riders.argument, *arguments)
    else:
        tasks = ceil_div(times.size, lanes * batch) * lanes
        run_tasks(plan, Task(make_find_starts, config), tasks, 8 * batch, *arguments)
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


def make_find_starts(config: StartsConfig, compiler: Compiler) -> Callable:
    batch, lanes, is_outside = tuning.rolling.STARTS, config.lanes, make_is_outside(config.times, compiler.jit)
    bisect, as_place = make_bisect(is_outside, compiler.jit), make_cast(config.place)

    @compiler.jit
    def start_near(guess: int, at: int, times: Operand, own: tuple) -> int:
        """Gallops from the guess, down or up, until the start lies between `low` and `high`."""
        low, high, step = as_place(guess), as_place(guess), as_place(1)
        while low > 0 and not is_outside(times, low - 1, own):
            low, high, step = as_place(max(low - step, 0)), as_place(low - 1), as_place(2 * step)
        while high >= guess and high < at and is_outside(times, high, own):
            low, high, step = as_place(high + 1), as_place(min(high + step, at)), as_place(2 * step)
        return bisect(low, high, times, own)

    @compiler.jit
    def find_starts(task: int, times: Operand, span: Operand, starts: Operand, length: int) -> bool:
        """A thread's items are `lanes` apart. It guesses that each window holds as many as the one before.

        It says whether each time is in order with the next.
        """
        at = (task // lanes) * lanes * batch + task % lanes
        stop, held, coming = min(at + lanes * batch, length), 0, load_one(times, min(at, length - 1))
        is_in_order = True
        while at < stop:
            own, coming = coming, load_one(times, min(at + lanes, stop - 1))  # on its way during the search
            is_in_order &= own <= load_one(times, min(at + 1, length - 1))
            start = start_near(at - held, at, times, (own, load_one(span, 0)))
            store_one(starts, at, start)
            at, held = at + lanes, at - start
        return is_in_order

    return find_starts


def make_find_and_check(config: CheckedStarts, compiler: Compiler) -> Callable:
    threads, find_starts = tuning.tasks.THREADS, make_find_starts(config.starts, compiler)
    ride, check_chunk = make_ride(config.riders, threads, compiler), make_check_chunk(config.riders, threads, compiler)
    chunk = threads * tuning.rolling.STARTS

    @cuda.jit(launch_bounds=(threads, 1))
    def find_and_check(riders: Rider, times: Operand, span: Operand, starts: Operand, length: int) -> None:
        block = ride(riders)
        if block >= 0:
            is_in_order = find_starts(block * threads + cuda.threadIdx.x, times, span, starts, length)
            check_chunk(riders, not is_in_order, block * chunk, min((block + 1) * chunk, length - 1))

    return find_and_check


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
    climb, load_group, repeat = _make_climb(join, compiler), make_load_group(joined), make_repeat(joined)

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
        place, neutral = number * joined, load(ends.neutral, 0)
        count = i32(min(length - place, joined))

        # All their ends first, so that the loads are in flight together.
        given, outer = load_group(bounds, place, count), repeat(Outer(as_place(0), as_place(0), neutral, neutral))
        for k in range(joined):
            first, last = as_window(given[k] if k < count else given[0])
            outer = shifted(outer, Outer(first, last, load(suffixes, first), load(prefixes, last)))

        results, done = repeat(result_of(neutral, 1, ends)), i32(0)
        while done < joined:
            own = outer[0]
            blocks = own.first >> bits, own.last >> bits
            middle = climb(suffixes, prefixes, length, own.first, own.last, neutral)
            while (done < joined) & (own.first >> bits == blocks[0]) & (own.last >> bits == blocks[1]):
                if blocks[0] == blocks[1]:
                    state = neutral
                    for at in range(own.first, own.last + 1):
                        state = combine(state, lift(load(items, at)))
                else:
                    state = combine(combine(own.suffix, middle), own.prefix)
                results = shifted(results, result_of(state, as_place(own.last + 1 - own.first), ends))
                outer, done = shifted(outer, own), i32(done + 1)
                own = outer[0]
        store_group(at_row(target, row), place, count, results)

    return join_windows
