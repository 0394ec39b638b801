"""Which scan suits which problem. The choice depends on types, shapes and strides alone."""

from ..._model.plan import Plan
from ..._model.problem import Problem
from . import blelloch, columns, cpu, single_pass


def scan(plan: Plan, problem: Problem, method: str = "auto") -> None:
    if not plan.gpu:
        cpu.scan(plan, problem)
    elif method == "blelloch":
        blelloch.scan(plan, problem)
    elif problem.inner > 1:
        columns.scan(plan, problem)
    else:
        single_pass.scan(plan, problem)
