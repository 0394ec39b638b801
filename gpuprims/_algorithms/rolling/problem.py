"""Rolling windows as the planner and the kernels see them.

Every fold here has a neutral state, which stands for whatever lies outside the row. One with no identity gets it by
counting its items: see `Statistics`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import State, compile_fold, compile_statistics, divide, i32, load, make_convert, make_load_group
from ..._model import dtypes
from ..._model.axes import Axes
from ..._model.dtypes import Types, word_count
from ..._model.folds import Statistics
from ..._model.operands import Divisor, Operand, divisor, operand
from ..._model.operators import fold_of
from ..._model.plan import Plan
from ..._model.rebuild import Compiler, Jit
from ..._model.rounding import ceil_div
from ..._model.sizes import smaller
from ..._model.views import Views


class RollingConfig(NamedTuple):
    statistics: Statistics  # if its items are states, so are its results
    results: Types
    chunk: int  # items that a thread takes
    has_columns: bool
    on_gpu: bool
    is_staged: bool = False  # whether the items are in shared memory


class Ends(NamedTuple):
    """What turns a window's state into its result."""

    neutral: Operand
    fill: Operand
    min_count: int


class Windows(NamedTuple):
    source: Operand
    length: int
    target: Operand
    results: int  # in a row
    window: int
    lead: int  # result i's window ends at item i + lead
    wholes: int  # chunks at the end of each middle, whose total is found apart
    ends: Ends


class Grid(NamedTuple):
    """Tasks run through (outer, strip of columns, place along the axis, column in the strip)."""

    places: Divisor
    width: Divisor  # of a strip
    strips: Divisor
    inner: int


@dataclass(frozen=True)
class Rolling:
    statistics: Statistics
    axes: Axes
    source: Views
    target: Views
    neutral: Views
    fill: Views
    min_count: int

    @property
    def axis(self) -> int:
        return self.axes.along[0]

    @property
    def length(self) -> int:
        return self.source[0].shape[self.axis]

    @property
    def rows(self) -> int:
        return self.source[0].transposed(self.axes.outer + self.axes.inner).size

    @property
    def words(self) -> int:
        return word_count(self.statistics.state)

    @property
    def ends(self) -> Ends:
        return Ends(operand(self.neutral), operand(self.fill), self.min_count)

    def config(self, plan: Plan, chunk: int) -> RollingConfig:
        results = tuple(dtypes.working(view.type) for view in self.target)
        return RollingConfig(self.statistics, results, chunk, bool(self.axes.inner), bool(plan.gpu))

    def windows(self, window: int, lead: int, wholes: int) -> Windows:
        source, target, results = self.by_row(self.source), self.by_row(self.target), self.target[0].shape[self.axis]
        return Windows(source, self.length, target, results, window, lead, wholes, self.ends)

    def by_row(self, views: Views) -> Operand:
        return operand(views, self.axes.along, self.axes.outer + self.axes.inner)

    def states(self, plan: Plan, length: int) -> Views:
        """Room for so many in each row."""
        shape = tuple(length if axis == self.axis else size for axis, size in enumerate(self.source[0].shape))
        return plan.temporary(self.statistics.state, shape, [*self.axes.outer, self.axis, *self.axes.inner])

    def grid(self, places: int) -> tuple[int, Grid]:
        """Also returns the number of tasks. Strips keep a window's far end in the cache, however wide the array is."""
        outer, inner = (self.source[0].transposed(axes).size for axes in (self.axes.outer, self.axes.inner))
        width, strips = smaller(inner, tuning.rolling.STRIP), ceil_div(inner, tuning.rolling.STRIP)
        return outer * strips * places * width, Grid(divisor(places), divisor(width), divisor(strips), inner)


def make_find_place(config: RollingConfig, jit: Jit) -> Callable:
    """`find_place(task, grid)` gives a row, which is negative past the last column, and a place along it."""
    if not config.has_columns:
        return jit(lambda task, grid: divide(task, grid.places))

    @jit
    def find_place(task: int, grid: Grid) -> tuple[int, int]:
        rest, lane = divide(task, grid.width)
        rest, place = divide(rest, grid.places)
        outer, strip = divide(rest, grid.strips)
        column = strip * grid.width.size + lane
        return outer * grid.inner + column if column < grid.inner else -1, place

    return find_place


def make_lift(config: RollingConfig, compiler: Compiler) -> Callable:
    lift = compile_statistics(config.statistics, compiler).lift
    return compiler.jit(lambda item: lift(item, item, 0))  # there are no weights, and no fold reads a position


def make_combine(config: RollingConfig, compiler: Compiler) -> Callable:
    """A skipped value is lifted to zeros, so a sum need not ask whether a state holds any."""
    statistics, (fold,) = config.statistics, config.statistics.folds
    if statistics.counter and fold.combine == fold_of("add", fold.types).combine:
        return compile_fold(fold_of("add", statistics.state), compiler).combine
    return compile_statistics(statistics, compiler).combine


def make_fold_range(config: RollingConfig, compiler: Compiler) -> Callable:
    lift, combine = make_lift(config, compiler), make_combine(config, compiler)
    is_staged = config.is_staged  # then loads are quick, and a loop of them spares code
    group = config.chunk if config.on_gpu else min(config.chunk, tuning.tasks.GROUP)
    load_group = make_load_group(group)

    @compiler.jit
    def fold_group(source: Operand, at: int, count: int) -> State:
        items = load_group(source, at, count)
        state = lift(items[0])
        for k in range(1, group):
            if k < count:
                state = combine(state, lift(items[k]))
        return state

    @compiler.jit
    def fold_range(source: Operand, length: int, first: int, stop: int, state: State) -> State:
        """Goes on from `state` through those of a few items that lie inside the row."""
        at, stop = max(first, 0), min(stop, length)
        while at + group <= stop:
            state = combine(state, fold_group(source, at, group))
            at += group
        if is_staged:
            for loose in range(i32(at), i32(stop)):
                state = combine(state, lift(load(source, loose)))
        elif at < stop:
            state = combine(state, fold_group(source, at, (stop - at) & (group - 1)))
        return state

    return fold_range


def make_result_of(config: RollingConfig, compiler: Compiler) -> Callable:
    if config.statistics.lifted:
        return compiler.jit(lambda state, items, ends: state)
    statistics, as_result = compile_statistics(config.statistics, compiler), make_convert(config.results)
    conclude, count_of = statistics.conclude, statistics.count_of
    identity_of = compiler.jit(
        (lambda neutral: neutral[1:]) if config.statistics.counter else (lambda neutral: neutral)
    )

    @compiler.jit
    def result_of(state: State, items: int, ends: Ends) -> tuple:
        counted = count_of(state, items)
        if counted < ends.min_count:
            return as_result(load(ends.fill, 0))
        return as_result(conclude(state, identity_of(load(ends.neutral, 0)), counted))

    return result_of
