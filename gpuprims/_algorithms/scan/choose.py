"""Which scan suits which problem. The choice never depends on how many rows there are."""

from ..._model.plan import Plan
from ..._model.problem import Problem
from ..short_rows import short_config
from . import blelloch, columns, cpu, short_rows, single_pass


def scan(plan: Plan, problem: Problem, method: str = "auto") -> None:
    if not plan.gpu:
        cpu.scan(plan, problem)
    elif method == "blelloch":
        blelloch.scan(plan, problem)
    elif problem.inner > 1:
        columns.scan(plan, problem)
    elif config := short_config(plan, "scan short rows", problem, problem.written):
        short_rows.scan(plan, problem, config)
    else:
        single_pass.scan(plan, problem)
