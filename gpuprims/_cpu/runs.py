"""Runs of equal keys on the CPU.

Each chunk reports how many runs start in it and the state of its last. A scan of those reports tells each chunk how
many runs came before it and what the open one holds, and then chunks are finished independently.
"""

from collections.abc import Callable
from dataclasses import replace

from .._core.axes import Axes
from .._core.levels import CHUNK, SweepConfig, scan_in_levels
from .._core.operands import Columns, divisor, operand
from .._core.plan import Plan
from .._core.problems import Problem, RunTargets
from .._tasks import sweeps

_CHUNK = 2 * CHUNK
_STRIDE = 16  # keys that are stepped over at once inside a run


def reduce_runs(plan: Plan, problem: Problem, targets: RunTargets) -> None:
    chunks, arguments = _report_chunks(plan, problem)
    config = SweepConfig.of(problem), targets.offsets is not None
    plan.launch(make_reduce_chunk, config, chunks, _CHUNK, *arguments, operand(problem.target), *targets.operands())


def scan_runs(plan: Plan, problem: Problem) -> None:
    chunks, arguments = _report_chunks(plan, problem)
    targets = problem.flat(problem.target), problem.per_row(problem.opening)
    plan.launch(make_scan_chunk, SweepConfig.of(problem), chunks, _CHUNK, *arguments, *targets)


def _report_chunks(plan: Plan, problem: Problem) -> tuple[int, tuple]:
    size = problem.rows * problem.length
    chunks, segmented = -(-size // _CHUNK), replace(problem.fold.unfinished(), segmented=True)
    reports = plan.temporary(segmented.state, (chunks,))
    arguments = (
        problem.flat(problem.keys),
        problem.flat(problem.source),
        operand(reports),
        size,
        divisor(problem.length),
    )
    config = replace(SweepConfig.of(problem), fold=problem.fold.unfinished(), exclusive=False)
    plan.launch(make_report, config, chunks, _CHUNK, *arguments)
    if chunks > 1:
        scan_in_levels(plan, replace(problem, fold=segmented, axes=Axes((), (0,))).scan_of(reports), sweeps.in_chunks)
    return chunks, arguments


def _make_run_finders() -> tuple[Callable, Callable, Callable]:
    from .._jit.memory import divide, load
    from .._jit.steps import make_differ
    from .compiler import TARGET

    differ = make_differ(TARGET.jit)

    @TARGET.jit
    def all_are(key: tuple, keys: Columns, first: int) -> bool:
        """Of `_STRIDE` keys, without a branch, so that they are compared as vectors. False for NaN."""
        same = True
        for k in range(_STRIDE):
            same &= load(keys, first + k)[0] == key[0]
        return same

    @TARGET.jit
    def is_head(keys: Columns, at: int, row_length: tuple) -> bool:
        return divide(at, row_length)[1] == 0 or differ(load(keys, at - 1), load(keys, at))

    @TARGET.jit
    def next_head(keys: Columns, at: int, stop: int, row_length: tuple) -> int:
        stop, key = min(stop, at + row_length[0] - divide(at, row_length)[1]), load(keys, at)
        at += 1
        while at + _STRIDE <= stop and all_are(key, keys, at):
            at += _STRIDE
        while at < stop and not differ(key, load(keys, at)):
            at += 1
        return at

    @TARGET.jit
    def last_head(keys: Columns, first: int, stop: int) -> int:
        at, key = stop - 1, load(keys, stop - 1)
        while at - _STRIDE >= first and all_are(key, keys, at - _STRIDE):
            at -= _STRIDE
        while at > first and not differ(load(keys, at - 1), key):
            at -= 1
        return at

    return is_head, next_head, last_head


def make_report(config: SweepConfig) -> Callable:
    from .._jit.memory import divide, load, store
    from .._jit.steps import make_differ, make_steps
    from .._jit.stretches import make_fold_stretch
    from .compiler import TARGET

    differ, (_, _, last_head) = make_differ(TARGET.jit), _make_run_finders()
    fold_stretch = make_fold_stretch(config, make_steps(config.fold, TARGET), TARGET.jit)

    @TARGET.jit
    def report(chunk: int, keys: Columns, source: Columns, reports: Columns, size: int, row_length: tuple) -> None:
        first, stop = chunk * _CHUNK, min(chunk * _CHUNK + _CHUNK, size)
        heads, last_row = 0, first
        for at in range(max(first, 1), stop):
            heads += differ(load(keys, at - 1), load(keys, at))
        for at in range(first - divide(first, row_length)[1], stop, row_length[0]):
            if at >= first:
                heads += at == 0 or not differ(load(keys, at - 1), load(keys, at))
                last_row = at
        last_run = last_head(keys, last_row, stop) if heads else first
        store(reports, chunk, (heads,) + fold_stretch(source, last_run, stop))

    return report


def make_reduce_chunk(config: tuple[SweepConfig, bool]) -> Callable:
    from .._jit.memory import divide, load, move, store
    from .._jit.steps import make_steps
    from .._jit.stretches import make_fold_stretch
    from .compiler import TARGET

    sweep, has_offsets = config
    steps, (is_head, next_head, _) = make_steps(sweep.fold, TARGET), _make_run_finders()
    combine, finish, fold_stretch = steps.combine, steps.finish, make_fold_stretch(sweep, steps, TARGET.jit)

    @TARGET.jit
    def reduce_chunk(
        chunk: int, keys: Columns, source: Columns, reports: Columns, size: int, row_length: tuple,
        run_values: Columns, run_keys: Columns, run_count: Columns, offsets: Columns,
    ) -> None:  # fmt: skip
        at, stop = chunk * _CHUNK, min(chunk * _CHUNK + _CHUNK, size)
        before = load(reports, max(chunk - 1, 0))
        runs, starts_run = before[0] if chunk else 0, is_head(keys, at, row_length)
        if load(reports, chunk)[0] == runs and stop < size and not is_head(keys, stop, row_length):
            return  # no run starts or ends here
        while at < stop:
            end = next_head(keys, at, stop, row_length)
            state = fold_stretch(source, at, end)
            if starts_run:
                move(run_keys, runs, keys, at)
                row, place = divide(at, row_length)
                if has_offsets and place == 0:
                    store(offsets, row, (runs,))
                runs += 1
            else:
                state = combine(before[1:], state)
            if end < stop or end == size or is_head(keys, end, row_length):
                store(run_values, runs - 1, finish(state, row_length[0]))
            at, starts_run = end, True
        if stop == size:
            store(run_count, 0, (runs,))
            if has_offsets:
                store(offsets, divide(size, row_length)[0], (runs,))

    return reduce_chunk


def make_scan_chunk(config: SweepConfig) -> Callable:
    from .._jit.memory import load
    from .._jit.steps import make_steps
    from .._jit.stretches import make_scan_stretch
    from .compiler import TARGET

    is_head, next_head, _ = _make_run_finders()
    scan_stretch = make_scan_stretch(config, make_steps(config.fold, TARGET), TARGET.jit)

    @TARGET.jit
    def scan_chunk(
        chunk: int, keys: Columns, source: Columns, reports: Columns, size: int, row_length: tuple,
        target: Columns, opening: Columns,
    ) -> None:  # fmt: skip
        at, stop = chunk * _CHUNK, min(chunk * _CHUNK + _CHUNK, size)
        carry, continues = load(reports, max(chunk - 1, 0))[1:], not is_head(keys, at, row_length)
        while at < stop:
            end = next_head(keys, at, stop, row_length)
            scan_stretch(source, target, at, end, carry, continues, load(opening, 0))
            at, continues = end, False

    return scan_chunk
