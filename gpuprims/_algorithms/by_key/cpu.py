"""Runs of equal keys on the CPU.

Each chunk reports how many runs start in it and the state of its last. A scan of those reports tells each chunk how
many runs came before it and what the open one holds, and then chunks are finished independently.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import (
    compile_fold,
    divide,
    load,
    load_one,
    make_cast,
    make_differ,
    make_fold_stretch,
    make_scan_stretch,
    move,
    store,
    store_one,
)
from ..._model.axes import Axes
from ..._model.operands import Divisor, Operand, divisor, operand
from ..._model.plan import Plan
from ..._model.problem import Problem
from ..._model.rebuild import Compiler
from ..._model.rounding import ceil_div
from ..._model.tiles import StretchConfig
from ..reduce.cpu import suits_lanes
from ..scan.cpu import scan
from .problem import RunOutputs, RunTargets


class Keyed(NamedTuple):
    keys: Operand
    values: Operand
    reports: Operand  # for each chunk, a count of heads and a state
    size: int
    row_length: Divisor


class RunFinders(NamedTuple):
    is_head: Callable
    next_head: Callable
    last_head: Callable


def reduce_runs(plan: Plan, problem: Problem, targets: RunTargets) -> None:
    chunks, keyed = _report_chunks(plan, problem)
    config = _folding(problem)
    plan.launch(make_reduce_chunk, config, chunks, tuning.cpu.RUN_CHUNK, keyed, targets.outputs(problem))


def scan_runs(plan: Plan, problem: Problem) -> None:
    chunks, keyed = _report_chunks(plan, problem)
    targets = problem.flat(problem.target), problem.per_row(problem.initial)
    plan.launch(make_scan_chunk, StretchConfig.of(problem), chunks, tuning.cpu.RUN_CHUNK, keyed, *targets)


def _folding(problem: Problem) -> StretchConfig:
    return replace(StretchConfig.of(problem), in_lanes=suits_lanes(problem.fold, problem.flat(problem.source)))


def _report_chunks(plan: Plan, problem: Problem) -> tuple[int, Keyed]:
    size = problem.rows * problem.length
    chunks = ceil_div(size, tuning.cpu.RUN_CHUNK)
    segmented = problem.fold.segmented()
    reports = plan.temporary(segmented.state, (chunks,))
    keys = problem.flat(problem.keys)
    values = problem.flat(problem.source)
    keyed = Keyed(keys, values, operand(reports), size, divisor(problem.length))
    plan.launch(make_report, _folding(problem).unfinished(), chunks, tuning.cpu.RUN_CHUNK, keyed)
    if chunks > 1:
        scan(plan, replace(problem, fold=segmented, axes=Axes((), (0,))).scan_of(reports))
    return chunks, keyed


def _make_run_finders(compiler: Compiler) -> RunFinders:
    differ = make_differ(compiler.jit)
    stride = tuning.cpu.RUN_STRIDE

    @compiler.jit
    def all_are(key: tuple, keys: Operand, first: int) -> bool:
        """Of `stride` keys, without a branch, so that they are compared as vectors. False for NaN."""
        same = True
        for k in range(stride):
            same &= load_one(keys, first + k) == key[0]
        return same

    @compiler.jit
    def is_head(keyed: Keyed, at: int) -> bool:
        _, place = divide(at, keyed.row_length)
        return place == 0 or differ(load(keyed.keys, at - 1), load(keyed.keys, at))

    @compiler.jit
    def next_head(keyed: Keyed, at: int, stop: int) -> int:
        keys = keyed.keys
        _, place = divide(at, keyed.row_length)
        stop = min(stop, at + keyed.row_length.size - place)
        key = load(keys, at)
        at += 1
        while at + stride <= stop and all_are(key, keys, at):
            at += stride
        while at < stop and not differ(key, load(keys, at)):
            at += 1
        return at

    @compiler.jit
    def last_head(keys: Operand, first: int, stop: int) -> int:
        at, key = stop - 1, load(keys, stop - 1)
        while at - stride >= first and all_are(key, keys, at - stride):
            at -= stride
        while at > first and not differ(load(keys, at - 1), key):
            at -= 1
        return at

    return RunFinders(is_head, next_head, last_head)


def make_report(config: StretchConfig, compiler: Compiler) -> Callable:
    differ = make_differ(compiler.jit)
    last_head = _make_run_finders(compiler).last_head
    fold_stretch = make_fold_stretch(config, compiler)
    span = tuning.cpu.RUN_CHUNK
    narrow = make_cast("int32")

    @compiler.jit
    def report(chunk: int, keyed: Keyed) -> None:
        keys = keyed.keys
        first = chunk * span
        stop = min(chunk * span + span, keyed.size)
        changes = narrow(0)  # 32 bits, so that more fit in a vector
        for at in range(max(first, 1), stop):
            changes = narrow(changes + differ(load(keys, at - 1), load(keys, at)))
        heads = changes + 0

        # A row's first item is a head too, even where its key is the one before.
        last_row = first
        _, place = divide(first, keyed.row_length)
        for at in range(first - place, stop, keyed.row_length.size):
            if at >= first:
                heads += at == 0 or not differ(load(keys, at - 1), load(keys, at))
                last_row = at
        last_run = last_head(keys, last_row, stop) if heads else first
        store(keyed.reports, chunk, (heads,) + fold_stretch(keyed.values, last_run, stop))

    return report


def make_reduce_chunk(config: StretchConfig, compiler: Compiler) -> Callable:
    fold = compile_fold(config.fold, compiler)
    is_head, next_head, _ = _make_run_finders(compiler)
    combine, finish = fold.combine, fold.finish
    span = tuning.cpu.RUN_CHUNK
    fold_stretch = make_fold_stretch(config, compiler)

    @compiler.jit
    def reduce_chunk(chunk: int, keyed: Keyed, outputs: RunOutputs) -> None:
        at = chunk * span
        stop = min(chunk * span + span, keyed.size)
        before = load(keyed.reports, max(chunk - 1, 0))
        runs = before[0] if chunk else 0
        open_run = before[1:]
        starts_run = is_head(keyed, at)
        if load_one(keyed.reports, chunk) == runs and stop < keyed.size and not is_head(keyed, stop):
            return  # no run starts or ends here
        while at < stop:
            end = next_head(keyed, at, stop)
            state = fold_stretch(keyed.values, at, end)
            if starts_run:
                move(outputs.keys, runs, keyed.keys, at)
                if outputs.rows:
                    row, place = divide(at, keyed.row_length)
                    if place == 0:
                        store_one(outputs.offsets, row, runs)
                runs += 1
            else:
                state = combine(open_run, state)
            if end < stop or end == keyed.size or is_head(keyed, end):
                store(outputs.values, runs - 1, finish(state, keyed.row_length.size))
            at, starts_run = end, True
        if stop == keyed.size:
            store_one(outputs.total, 0, runs)
            if outputs.rows:
                store_one(outputs.offsets, outputs.rows, runs)

    return reduce_chunk


def make_scan_chunk(config: StretchConfig, compiler: Compiler) -> Callable:
    is_head, next_head, _ = _make_run_finders(compiler)
    scan_stretch = make_scan_stretch(config, compiler)
    span = tuning.cpu.RUN_CHUNK

    @compiler.jit
    def scan_chunk(chunk: int, keyed: Keyed, target: Operand, initial: Operand) -> None:
        at = chunk * span
        stop = min(chunk * span + span, keyed.size)
        carry = load(keyed.reports, max(chunk - 1, 0))[1:]
        continues = not is_head(keyed, at)
        while at < stop:
            end = next_head(keyed, at, stop)
            scan_stretch(keyed.values, target, at, end, carry, continues, load(initial, 0))
            at, continues = end, False

    return scan_chunk
