"""Which kernel suits which problem. The choice depends on types, shapes and strides alone."""

from .._core.levels import Method, reduce_in_levels, scan_in_levels
from .._core.plan import Plan
from .._core.problems import Grouping, Problem, Segments
from .._core.sorting import Sorting
from .._tasks import segments as segment_tasks
from .._tasks.groups import sort_and_reduce
from . import tuning
from .kernels import alone, bins, bitonic, narrow, radix, reduce, rows, scan, segments


def plan_reduce(plan: Plan, problem: Problem, method: str) -> None:
    def choose(level: Problem) -> Method:
        if level.inner > 1:
            return _columns(plan, level, scanning=False)
        if level.rows > 1 and level.length <= (short := rows.short_rows(plan, level)).chunk:
            return short
        return reduce.recursive_level(plan, level)

    if method == "auto" and problem.rows == 1:
        reduce.single_pass(plan, problem)
    else:
        reduce_in_levels(plan, problem, choose)


def plan_scan(plan: Plan, problem: Problem, method: str) -> None:
    if method == "blelloch":
        scan_in_levels(plan, problem, alone.blelloch_level)
    elif problem.inner > 1:
        scan_in_levels(plan, problem, lambda level: _columns(plan, level, scanning=True))
    else:
        scan.scan(plan, problem)


def plan_segments(plan: Plan, work: Segments) -> None:
    (segments if work.problem.rows == 1 else segment_tasks).plan_segments(plan, work)


def plan_groups(plan: Plan, grouping: Grouping) -> None:
    (bins.sum_groups if bins.suits(grouping) else sort_and_reduce)(plan, grouping)


def plan_sort(plan: Plan, sorting: Sorting) -> None:
    (bitonic if sorting.length <= bitonic.longest_row() else radix).sort(plan, sorting)


def _columns(plan: Plan, problem: Problem, scanning: bool) -> Method:
    staged = narrow.narrow_columns(plan, problem, scanning) if problem.inner < tuning.NARROW_COLUMNS else None
    return staged or alone.wide_columns(problem, scanning)
