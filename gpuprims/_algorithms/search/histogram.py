"""Histograms: each value's bin is its id, and from there they are counts or sums of groups.

The edges alone decide a bin. Where they are even, arithmetic finds the nearest edge, and one comparison with it says on
which side the value lies. Otherwise a binary search does.
"""

from collections.abc import Callable
from typing import NamedTuple

from ..._device.lazy import load, load_one, make_cast, store_one, truncated
from ..._model.operands import Operand, operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..._model.views import View, Views
from ..copy.items import clear, flattened
from ..groups import atomics
from ..groups.choose import sum_groups
from ..groups.members import narrowest_type
from ..groups.places import Bins, Scatter
from ..groups.scatter_add import count_groups
from ..tasks import Task, run_tasks
from .sorted import Comparison, make_count_before, make_wraps


class Binning(NamedTuple):
    comparison: Comparison
    is_even: bool
    has_limits: bool


class Edges(NamedTuple):
    values: Operand
    bins: int
    spacing: Operand  # of even bins: the first edge, the last, and how many bins there are to a unit
    limits: Operand  # the least and the most that count, in the values' own type, where the edges have rounded those


def histogram(
    plan: Plan, x: View, weights: View | None, edges: View, spacing: Views, limits: Views, target: View
) -> None:
    """`spacing` and `limits` are as in `Edges`, and either may be empty."""
    if not x.size:
        return clear(plan, target)
    binning = Binning(Comparison.of(edges.type, x.type, right=True), is_even=bool(spacing), has_limits=bool(limits))
    task = Task(make_find_bin, binning)
    unused = (View.scalar(edges.type),)
    described = Edges(operand((edges,)), target.size, operand(spacing or unused * 3), operand(limits or unused))

    # A GPU counts each value as it finds its bin, so the ids need never be stored.
    if plan.gpu and not weights:
        clear(plan, target)
        no_ids = operand((View.number(0),))
        scatter = Scatter(no_ids, operand((x,)), operand((target,)), x.size, Bins.plain(1), described)
        return atomics.add_into_bins(plan, scatter, True, "int32", target.size, task)

    (ids,) = plan.temporary((narrowest_type(target.size, 16),), (x.size,))
    run_tasks(plan, Task(make_store_bin, task), x.size, 4, operand((x,)), described, operand((ids,)))
    if not weights:
        return count_groups(plan, ids, target)
    sum_groups(plan, ids, flattened(plan, weights), target)


def space_edges(plan: Plan, line: Views, edges: View) -> None:
    """`line` has the first edge, the step and the last edge."""
    run_tasks(plan, Task(make_space_edge), edges.size, 1, operand(line), edges.size - 1, operand((edges,)))


def make_space_edge(_: None, compiler: Compiler) -> Callable:
    @compiler.jit
    def space_edge(number: int, line: Operand, bins: int, edges: Operand) -> None:
        first, step, last = load(line, 0)
        store_one(edges, number, number * step + first if number < bins else last)

    return space_edge


def make_find_bin(binning: Binning, compiler: Compiler) -> Callable:
    """`find_bin(_, item, edges)` gives the bin, or -1, and what to add to it."""
    cast, as_bin = make_cast(binning.comparison.type), make_cast("int32")
    count_before = make_count_before(binning.comparison, compiler.jit)
    wraps = make_wraps(binning.comparison, compiler.jit)

    @compiler.jit
    def find_even_bin(_: int, item: tuple, edges: Edges) -> tuple[int, tuple]:
        value = cast(item[0])
        first, last, density = load(edges.spacing, 0)
        is_inside = (value >= first) & (value <= last)

        # A value outside goes through the same steps as the first edge, which spares a branch.
        distance = (value if is_inside else first) - first
        nearest = min(truncated(distance * density + cast(0.5)), as_bin(edges.bins - 1))
        found = as_bin(nearest - 1) if value < load_one(edges.values, nearest) else nearest
        return found if is_inside else as_bin(-1), (1,)

    @compiler.jit
    def find_bin(_: int, item: tuple, edges: Edges) -> tuple[int, tuple]:
        """The last edge is left out of the search, since it belongs to the bin before it."""
        is_inside = (cast(item[0]) <= cast(load_one(edges.values, edges.bins))) & (not wraps(item[0]))
        return count_before(edges.values, edges.bins, item[0]) - 1 if is_inside else -1, (1,)

    find = find_even_bin if binning.is_even else find_bin

    @compiler.jit
    def find_within_limits(at: int, item: tuple, edges: Edges) -> tuple[int, tuple]:
        least, most = load(edges.limits, 0)
        found, amount = find(at, item, edges)
        return found if least <= item[0] <= most else as_bin(-1), amount

    return find_within_limits if binning.has_limits else find


def make_store_bin(finding: Task, compiler: Compiler) -> Callable:
    find_bin = finding.make(finding.config, compiler)

    @compiler.jit
    def store_bin(at: int, x: Operand, edges: Edges, ids: Operand) -> None:
        found, _ = find_bin(0, load(x, at), edges)
        store_one(ids, at, found)

    return store_bin
