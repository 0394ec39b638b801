"""Histograms: each value's bin is its id, and from there they are counts or sums of groups.

The edges alone decide a bin. Where they are even, arithmetic finds the nearest edge, and one comparison with it says on
which side the value lies. Otherwise a binary search does.
"""

from collections.abc import Callable
from typing import NamedTuple

from ..._device.lazy import load, make_convert, store, truncated
from ..._model.operands import Operand, operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..._model.views import View
from ..copy.items import clear, flattened
from ..groups import atomics
from ..groups.choose import count_groups, sum_groups
from ..groups.members import narrowest_type
from ..groups.problem import Bins, Scatter
from ..tasks import Task, run_tasks
from .sorted import Comparison, make_count_before


class Binning(NamedTuple):
    comparison: Comparison
    is_even: bool


class Edges(NamedTuple):
    values: Operand
    bins: int
    spacing: Operand  # of even bins: the first edge, the last, and how many bins there are to a unit


def histogram(plan: Plan, x: View, weights: View | None, edges: View, spacing: tuple[View, ...], target: View) -> None:
    if not x.size:
        return clear(plan, target)
    task = Task(make_find_bin, Binning(Comparison.of(x.type, edges.type, right=True), bool(spacing)))
    described = Edges(operand((edges,)), target.size, operand(spacing or (View.scalar(edges.type),) * 3))
    if plan.gpu and not weights:  # the ids need never be stored
        clear(plan, target)
        scatter = Scatter(
            operand((View.number(0),)), operand((x,)), operand((target,)), x.size, Bins.plain(1), described
        )
        return atomics.add_into_bins(plan, scatter, True, "int32", target.size, task)

    (ids,) = plan.temporary((narrowest_type(target.size, 16),), (x.size,))
    run_tasks(plan, Task(make_store_bin, task), x.size, 4, operand((x,)), described, operand((ids,)))
    if not weights:
        return count_groups(plan, ids, target)
    sum_groups(plan, ids, flattened(plan, weights), target)


def space_edges(plan: Plan, line: tuple[View, ...], edges: View) -> None:
    """`line` has the first edge, the step and the last edge."""
    run_tasks(plan, Task(make_space_edge), edges.size, 1, operand(line), edges.size - 1, operand((edges,)))


def make_space_edge(_: None, compiler: Compiler) -> Callable:
    @compiler.jit
    def space_edge(number: int, line: Operand, bins: int, edges: Operand) -> None:
        first, step, last = load(line, 0)
        store(edges, number, (number * step + first if number < bins else last,))

    return space_edge


def make_find_bin(binning: Binning, compiler: Compiler) -> Callable:
    convert, count_before = (
        make_convert((binning.comparison.type,)),
        make_count_before(binning.comparison, compiler.jit),
    )

    narrowed = make_convert(("int32",))

    @compiler.jit
    def find_even_bin(_: int, item: tuple, edges: Edges) -> tuple[int, tuple]:
        """The bin, or -1, and what to add to it."""
        (value,), (first, last, density) = convert(item), load(edges.spacing, 0)
        is_inside = (value >= first) & (value <= last)
        nearest = truncated(((value if is_inside else first) - first) * density + convert((0.5,))[0])
        nearest = min(nearest, narrowed((edges.bins - 1,))[0])
        found = narrowed((nearest - 1,))[0] if value < load(edges.values, nearest)[0] else nearest
        return found if is_inside else narrowed((-1,))[0], (1,)

    @compiler.jit
    def find_bin(_: int, item: tuple, edges: Edges) -> tuple[int, tuple]:
        is_inside = convert(item)[0] <= convert(load(edges.values, edges.bins))[0]
        return count_before(edges.values, edges.bins, item) - 1 if is_inside else -1, (1,)

    return find_even_bin if binning.is_even else find_bin


def make_store_bin(finding: Task, compiler: Compiler) -> Callable:
    find_bin = finding.make(finding.config, compiler)
    return compiler.jit(lambda at, x, edges, ids: store(ids, at, find_bin(0, load(x, at), edges)[:1]))
