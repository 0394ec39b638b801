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
from ..._model.rounding import ceil_div
from ..._model.tiles import StretchConfig
from ..levels import Chunks, cut_level
from ..sweeps import make_find_chunk


def scan(plan: Plan, problem: Problem) -> None:
    # The radix grows with the states, which keeps the whole tree smaller than the input.
    level = cut_level(plan, problem, tuning.tasks.BLELLOCH_RADIX * ceil_div(problem.growth, 4))
    config = StretchConfig.of(problem)
    children = problem.by_row(problem.source)
    nodes = level.tasks
    grid = ceil_div(nodes, tuning.tasks.THREADS), tuning.tasks.THREADS
    if level.partials:
        plan.launch(make_up_sweep, config.unfinished(), *grid, nodes, level.chunks, children)
        scan(plan, level.scan_above())
    target = problem.by_row(problem.target)
    initial = problem.per_row(problem.initial)
    plan.launch(make_down_sweep, config, *grid, nodes, level.chunks, children, target, initial)


def make_up_sweep(config: StretchConfig, compiler: Compiler) -> Callable:
    find_chunk = make_find_chunk(config, compiler)
    fold_stretch = make_fold_stretch(config, compiler)

    @cuda.jit(launch_bounds=(tuning.tasks.THREADS, 1))
    def up_sweep(nodes: int, chunks: Chunks, children: Operand) -> None:
        node = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x
        if node < nodes:
            row, first, stop = find_chunk(node, chunks)
            store(chunks.partials, node, fold_stretch(at_row(children, row), first, stop))

    return up_sweep


def make_down_sweep(config: StretchConfig, compiler: Compiler) -> Callable:
    find_chunk = make_find_chunk(config, compiler)
    scan_stretch = make_scan_stretch(config, compiler)
    blank = compile_fold(config.fold, compiler).blank

    @cuda.jit(launch_bounds=(tuning.tasks.THREADS, 1))
    def down_sweep(nodes: int, chunks: Chunks, children: Operand, target: Operand, initial: Operand) -> None:
        node = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x
        if node < nodes:
            row, first, stop = find_chunk(node, chunks)
            # The nodes' totals have been scanned, so the one before this holds everything before its children.
            before = load(chunks.partials, node - chunks.inner.size) if first else blank()
            scan_stretch(at_row(children, row), at_row(target, row), first, stop, before, first > 0, load(initial, row))

    return down_sweep
