"""Where a reduction of runs leaves what it finds, as the planner and as the kernels see it."""

from typing import NamedTuple

from ..._model.operands import Operand, operand
from ..._model.problem import Problem
from ..._model.views import View, Views


class RunOutputs(NamedTuple):
    values: Operand
    keys: Operand
    total: Operand
    offsets: Operand
    rows: int  # zero if there are no offsets to write


class RunTargets(NamedTuple):
    """Beside the problem's `target`, which takes the values."""

    keys: View
    total: Views  # two places for the number of runs: for later kernels, and for the host
    offsets: View | None = None  # each row's first run, then the total

    def outputs(self, problem: Problem) -> RunOutputs:
        keys = operand((self.keys,))
        total = operand(self.total)
        offsets = operand((self.offsets or self.total[0],))
        return RunOutputs(operand(problem.target), keys, total, offsets, problem.rows if self.offsets else 0)
