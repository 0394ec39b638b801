"""Which reduction suits which problem. The choice never depends on how many rows there are."""

from ..._model.plan import Plan
from ..._model.problem import Problem
from ..short_rows import short_config
from . import columns, cpu, recursive, short_rows, single_pass


def reduce(plan: Plan, problem: Problem, method: str = "auto") -> None:
    if not plan.gpu:
        cpu.reduce(plan, problem)
    elif problem.inner > 1:
        columns.reduce(plan, problem)
    elif config := short_config(plan, "reduce short rows", problem):
        short_rows.reduce(plan, problem, config)
    else:
        (single_pass if method == "auto" else recursive).reduce(plan, problem)
