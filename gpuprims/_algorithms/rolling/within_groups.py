"""Windows that stay inside their group. With the items in the groups' order, each has bounds of its own, as by time."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from ..._device.lazy import load_index, load_one, make_bisect, store
from ..._model import dtypes
from ..._model.operands import Operand, operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..._model.views import View, Views
from ..groups.members import ids_of_offsets
from ..groups.within import in_order, through_order
from ..segments.piece_phases import make_span_of
from ..segments.problem import Members
from ..tasks import Task, run_tasks
from .problem import Rolling
from .spans import place_type, roll_between
from .starts import TimesConfig, make_is_outside, make_reach_of


class Reach(NamedTuple):
    """How many items a window holds beside its own."""

    before: int
    after: int


class ByTime(NamedTuple):
    times: View
    span: View
    backwards: bool


class Places(NamedTuple):
    """Of the items in the groups' order."""

    ids: Operand
    offsets: Operand
    groups: int
    size: int


def roll(plan: Plan, rolling: Rolling, members: Members, window: Reach | ByTime) -> None:
    offsets, size = members.offsets, rolling.length
    places = Places(operand((ids_of_offsets(plan, offsets, size),)), operand((offsets,)), offsets.size - 1, size)
    bounds = plan.temporary((place_type(rolling),) * 2, (size,))
    if isinstance(window, Reach):
        run_tasks(plan, Task(make_bound_by_count), size, 1, places, operand(bounds), window)
    else:
        task = Task(make_bound_by_time, TimesConfig(dtypes.kind(window.times.type) == "f", window.backwards))
        times = operand(in_order(plan, (window.times,), members))
        run_tasks(plan, task, size, 16, places, operand(bounds), times, operand((window.span,)))

    def roll_in_order(source: Views, target: Views) -> None:
        roll_between(plan, replace(rolling, source=source, target=target), bounds)

    through_order(plan, rolling.source, rolling.target, members, roll_in_order)


def _make_find_group(compiler: Compiler) -> Callable:
    span_of = make_span_of(compiler)

    @compiler.jit
    def find_group(places: Places, at: int) -> tuple[int, int]:
        """The first place of an item's group, and the last. A dropped item is alone."""
        group = load_index(places.ids, at)
        if not 0 <= group < places.groups:
            return at, at
        start, count = span_of(places.offsets, group, places.size)
        return min(start, at), max(start + count - 1, at)

    return find_group


def make_bound_by_count(_: None, compiler: Compiler) -> Callable:
    find_group = _make_find_group(compiler)

    @compiler.jit
    def bound_by_count(at: int, places: Places, bounds: Operand, reach: Reach) -> None:
        first, last = find_group(places, at)
        store(bounds, at, (max(at - reach.before, first), min(at + reach.after, last)))

    return bound_by_count


def make_bound_by_time(config: TimesConfig, compiler: Compiler) -> Callable:
    jit, backwards, find_group = compiler.jit, config.backwards, _make_find_group(compiler)
    is_outside, reach_of = make_is_outside(config, jit), make_reach_of(config, jit)
    bisect = make_bisect(jit(lambda times, other, own: is_outside(times, other, own) != backwards), jit)

    @jit
    def bound_by_time(at: int, places: Places, bounds: Operand, times: Operand, span: Operand) -> None:
        first, last = find_group(places, at)
        own = load_one(times, at), reach_of(load_one(span, 0))
        if backwards:
            store(bounds, at, (at, bisect(at + 1, last + 1, times, own) - 1))
        else:
            store(bounds, at, (bisect(first, at, times, own), at))

    return bound_by_time
