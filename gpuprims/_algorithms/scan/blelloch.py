"""Blelloch's scan: an up-sweep and a down-sweep of a tree over the items, through global memory.

Up, each node takes the total of its children. Down, each node learns what comes before it from its parent's earlier
neighbour, and scans its children on from there. A level is one launch each way with a thread for each node, and there
is no shared memory, no shuffle and no waiting.

A node has eight children rather than two, which about halves the memory traffic.
"""

from collections.abc import Callable

from ... import _tuning as tuning
from ..._device.lazy import at_row, compile_fold, cuda, load, make_fold_stretch, make_scan_stretch, store
from ..._model.operands import Operand
from ..._model.plan import Plan
from ..._model.problem import Problem
from ..._model.rebuild import Compiler
from ..._model.tiles import StretchConfig
from ..levels import Chunks, cut_level
from ..sweeps import make_locate


def scan(plan: Plan, problem: Problem) -> None:
    # The radix grows with the states, which keeps the whole tree smaller than the input.
    level = cut_level(plan, problem, tuning.tasks.BLELLOCH_RADIX * -(-problem.growth // 4))
    config, children = StretchConfig.of(problem), problem.by_row(problem.source)
    nodes = level.tasks
    grid = -(-nodes // tuning.tasks.THREADS), tuning.tasks.THREADS
    if level.partials:
        plan.launch(make_up_sweep, config.unfinished(), *grid, nodes, level.chunks, children)
        scan(plan, level.scan_above())
    target, initial = problem.by_row(problem.target), problem.per_row(problem.initial)
    plan.launch(make_down_sweep, config, *grid, nodes, level.chunks, children, target, initial)


def make_up_sweep(config: StretchConfig, compiler: Compiler) -> Callable:
    locate, fold_stretch = make_locate(config, compiler), make_fold_stretch(config, compiler)

    @cuda.jit(launch_bounds=(tuning.tasks.THREADS, 1))
    def up_sweep(nodes: int, level: Chunks, children: Operand) -> None:
        node = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x
        if node < nodes:
            row, first, stop = locate(node, level)
            store(level.partials, node, fold_stretch(at_row(children, row), first, stop))

    return up_sweep


def make_down_sweep(config: StretchConfig, compiler: Compiler) -> Callable:
    locate, scan_stretch = make_locate(config, compiler), make_scan_stretch(config, compiler)
    blank = compile_fold(config.fold, compiler).blank

    @cuda.jit(launch_bounds=(tuning.tasks.THREADS, 1))
    def down_sweep(nodes: int, level: Chunks, children: Operand, target: Operand, initial: Operand) -> None:
        node = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x
        if node < nodes:
            row, first, stop = locate(node, level)
            # The nodes' totals have been scanned, so the one before this holds everything before its children.
            before = load(level.partials, node - level.inner.size) if first else blank()
            scan_stretch(at_row(children, row), at_row(target, row), first, stop, before, first > 0, load(initial, row))

    return down_sweep
