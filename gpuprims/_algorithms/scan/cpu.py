"""Scanning on the CPU: Blelloch's two sweeps, with a few hundred children to a node."""

from ... import _tuning as tuning
from ..._model.plan import Plan
from ..._model.problem import Problem
from ..._model.tiles import StretchConfig
from ..levels import cut_level
from ..sweeps import sweep_down, sweep_up


def scan(plan: Plan, problem: Problem) -> None:
    level = cut_level(plan, problem, tuning.tasks.CHUNK * problem.growth)
    config = StretchConfig.of(problem)
    if level.partials:
        sweep_up(plan, level.totals_only(), config.unfinished())
        scan(plan, level.scan_above())
    sweep_down(plan, level, config)
