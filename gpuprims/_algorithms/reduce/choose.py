"""Which reduction suits which problem. The choice depends on types, shapes and strides alone."""

from ..._model.plan import Plan
from ..._model.problem import Problem
from . import columns, cpu, recursive, single_pass


def reduce(plan: Plan, problem: Problem, method: str = "auto") -> None:
    if not plan.gpu:
        cpu.reduce(plan, problem)
    elif problem.inner > 1:
        columns.reduce(plan, problem)
    elif problem.rows == 1 and method == "auto":
        single_pass.reduce(plan, problem)
    else:
        recursive.reduce(plan, problem)
