"""Reducing on the CPU, recursively. Chunks have a fixed size, so the number of threads changes no result."""

from ... import _tuning as tuning
from ..._model.plan import Plan
from ..._model.problem import Problem
from ..._model.tiles import StretchConfig
from ..levels import cut_level
from ..sweeps import sweep_up


def reduce(plan: Plan, problem: Problem) -> None:
    level = cut_level(plan, problem, tuning.CHUNK * problem.growth)
    sweep_up(plan, level, StretchConfig.of(problem))
    if level.partials:
        reduce(plan, level.reduction_above())
