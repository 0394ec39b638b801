"""Where windows by time start. A thread guesses from the window before, and searches outwards if it is wrong."""

from collections.abc import Callable
from typing import NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import cuda, load_one, make_bisect, make_cast, store_one
from ..._model import dtypes
from ..._model.operands import Operand, operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler, Jit
from ..._model.rounding import ceil_div
from ..._model.views import View
from ..riders import Rider, RiderConfigs, make_check_chunk, make_ride, riders_of_chunks
from ..tasks import Task, run_tasks
from ..validation import Checks


class TimesConfig(NamedTuple):
    are_floats: bool
    backwards: bool


class StartsConfig(NamedTuple):
    times: TimesConfig
    place: str  # the type of a place in the row
    lanes: int  # threads whose items lie side by side
    riders: RiderConfigs = ()


def find_starts(plan: Plan, times: View, span: View, backwards: bool, checks: Checks, starts: View) -> None:
    """The checks are of each time and the next."""
    batch, lanes, threads = tuning.rolling.STARTS, 32 if plan.gpu else 1, tuning.tasks.THREADS
    config = StartsConfig(TimesConfig(dtypes.kind(times.type) == "f", backwards), starts.type, lanes)
    arguments = operand((times,)), operand((span,)), operand((starts,)), times.size
    if not plan.gpu:
        return run_tasks(plan, Task(make_find_some, config), ceil_div(times.size, batch), 8 * batch, *arguments)
    blocks = ceil_div(times.size, threads * batch)
    riders = riders_of_chunks(plan, checks, threads, blocks, times.size - 1)
    config = config._replace(riders=riders.configs)
    plan.launch(make_find_and_check, config, riders.blocks + blocks, threads, riders.argument, *arguments)


def make_reach_of(config: TimesConfig, jit: Jit) -> Callable:
    """`reach_of(span)` is the span as `is_outside` wants it: between integers, the largest gap that is under it."""
    as_integer = make_cast("int64")

    @jit
    def largest_gap(span: float) -> int:
        if span >= 2.0**63:
            return 2**63 - 1
        return as_integer(span) - (as_integer(span) == span)

    return jit(lambda span: span) if config.are_floats else largest_gap


def make_is_outside(config: TimesConfig, jit: Jit) -> Callable:
    """`is_outside(times, other, (own time, reach))`."""
    as_double, as_integer, as_unsigned = make_cast("float64"), make_cast("int64"), make_cast("uint64")

    @jit
    def floats_are_near(earlier: float, later: float, span: float) -> bool:
        return (as_double(earlier) > as_double(later) - span) | (earlier == later)  # a span may be lost in rounding

    @jit
    def integers_are_near(earlier: int, later: int, reach: int) -> bool:
        return as_unsigned(as_integer(later) - as_integer(earlier)) <= as_unsigned(reach)

    are_near = floats_are_near if config.are_floats else integers_are_near
    if config.backwards:
        return jit(lambda times, other, own: not are_near(own[0], load_one(times, other), own[1]))
    return jit(lambda times, other, own: not are_near(load_one(times, other), own[0], own[1]))


def _make_start_from(config: StartsConfig, compiler: Compiler) -> Callable:
    """`start_from(guess, at, times, own)`. Even among bad times it ends, between 0 and `at`."""
    is_outside = make_is_outside(config.times, compiler.jit)
    bisect, as_place = make_bisect(is_outside, compiler.jit), make_cast(config.place)
    near_bits = tuning.rolling.NEAR_BITS

    @compiler.jit
    def better_guess(guess: int, at: int, times: Operand, own: tuple) -> int:
        """Uneven times put a start some places off. A search of fixed length finds it with the lanes in step."""
        low = as_place(max(guess - (1 << (near_bits - 1)), 0))
        for step in range(near_bits):
            further = as_place(min(as_place(low + (1 << (near_bits - 1 - step))), at))
            low = further if is_outside(times, as_place(further - 1), own) else low
        return low

    @compiler.jit
    def is_start(guess: int, times: Operand, own: tuple) -> bool:
        is_after_one_outside = is_outside(times, as_place(max(guess - 1, 0)), own) | (guess == 0)
        return is_after_one_outside & (not is_outside(times, guess, own))

    @compiler.jit
    def gallop(guess: int, at: int, times: Operand, own: tuple) -> int:
        """From the guess, down or up, until the start lies between `low` and `high`."""
        low, high, step = as_place(guess), as_place(guess), as_place(1)
        while low > 0 and not is_outside(times, low - 1, own):
            low, high, step = as_place(max(low - step, 0)), as_place(low - 1), as_place(2 * step)
        while high >= guess and high < at and is_outside(times, high, own):
            low, high, step = as_place(high + 1), as_place(min(high + step, at)), as_place(2 * step)
        return bisect(low, high, times, own)

    @compiler.jit
    def start_in_step(guess: int, at: int, times: Operand, own: tuple) -> int:
        if at == 0 or is_start(guess, times, own):
            return guess
        better = better_guess(guess, at, times, own)
        return better if is_start(better, times, own) else as_place(gallop(better, at, times, own))

    return start_in_step if config.lanes > 1 else gallop


def make_find_some(config: StartsConfig, compiler: Compiler) -> Callable:
    batch, lanes, as_place = tuning.rolling.STARTS, config.lanes, make_cast(config.place)
    reach_of, start_from = make_reach_of(config.times, compiler.jit), _make_start_from(config, compiler)

    @compiler.jit
    def find_some(task: int, times: Operand, span: Operand, starts: Operand, length: int) -> bool:
        """A thread's items are `lanes` apart. It guesses that each window holds as many as the one before.

        It says whether each time is in order with the next.
        """
        first = (task // lanes) * lanes * batch + task % lanes
        at, stop, held = as_place(min(first, length)), as_place(min(first + lanes * batch, length)), as_place(0)
        coming, reach, is_in_order = load_one(times, min(at, length - 1)), reach_of(load_one(span, 0)), True
        while at < stop:
            own = coming, reach
            coming = load_one(times, min(as_place(at + lanes), as_place(stop - 1)))  # on its way during the search
            is_in_order &= own[0] <= load_one(times, min(as_place(at + 1), as_place(length - 1)))
            start = start_from(as_place(at - held), at, times, own)
            store_one(starts, at, start)
            at, held = as_place(at + lanes), as_place(at - start)
        return is_in_order

    return find_some


def make_find_and_check(config: StartsConfig, compiler: Compiler) -> Callable:
    threads, find_some = tuning.tasks.THREADS, make_find_some(config, compiler)
    ride, check_chunk = make_ride(config.riders, threads, compiler), make_check_chunk(config.riders, threads, compiler)
    chunk = threads * tuning.rolling.STARTS

    @cuda.jit(launch_bounds=(threads, 1))
    def find_and_check(riders: Rider, times: Operand, span: Operand, starts: Operand, length: int) -> None:
        block = ride(riders)
        if block >= 0:
            is_in_order = find_some(block * threads + cuda.threadIdx.x, times, span, starts, length)
            check_chunk(riders, not is_in_order, block * chunk, min((block + 1) * chunk, length - 1))

    return find_and_check
