"""Windows of a number of items, after van Herk, Gil and Werman: three combinations for each item, and no subtraction.

A thread takes a chunk of consecutive results. Their windows all hold one stretch, the middle, so each is a suffix of
the items before the middle, then the middle, then a prefix of the items after it:

    items       a b c | m m m m m m | w x y z
    result 0    a b c   middle        w
    result 1      b c   middle        w x
    result 3            middle        w x y z

A short middle is folded on the spot. A long one is a few loose items and then whole chunks, and those are a window
over the chunks' totals: the same problem, smaller by the size of a chunk. Along a GPU's rows, a block solves that in
shared memory if it can, and the array is then read once.
"""

from collections.abc import Callable
from dataclasses import replace

from ... import _tuning as tuning
from ..._device.lazy import (
    State,
    at_row,
    cuda,
    divide,
    i32,
    load,
    make_load_group,
    make_repeat,
    make_shared,
    shifted,
    store,
    store_group,
)
from ..._model.dtypes import word_count
from ..._model.operands import Divisor, Operand, divisor
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..._model.rounding import ceil_div
from ..._model.sizes import smaller
from ..tasks import Task, run_tasks
from . import cpu
from .problem import (
    Grid,
    Rolling,
    RollingConfig,
    Windows,
    make_combine,
    make_find_place,
    make_fold_range,
    make_lift,
    make_result_of,
)


def roll(plan: Plan, rolling: Rolling, window: int, lead: int) -> None:
    chunk = tuning.rolling.chunk_for(rolling.words, may_be_long=bool(rolling.axes.inner or not plan.gpu))
    chunk = 1 << int(smaller(window, chunk).bit_length() - 1)
    config, results = rolling.config(plan, chunk), rolling.target[0].shape[rolling.axis]
    chunks = ceil_div(results, chunk)
    wholes = window // chunk - 1 if window > tuning.rolling.CHUNKS_ON_THE_SPOT * chunk else 0
    source, target = rolling.by_row(rolling.source), rolling.by_row(rolling.target)
    windows = Windows(source, rolling.length, target, results, window, lead, wholes, rolling.ends)

    if wholes and plan.gpu and _suits_a_block(rolling, chunks, wholes):
        tiles = ceil_div(chunks, tuning.rolling.THREADS - wholes)
        return plan.launch(
            make_roll_tile, config, rolling.rows * tiles, tuning.rolling.THREADS, windows, divisor(tiles)
        )
    middles = _roll_totals(plan, rolling, config, windows) if wholes else rolling.ends.neutral
    tasks, grid = rolling.grid(chunks)
    run_tasks(
        plan,
        Task(make_roll_chunk, config, _bounds(config, tuning.tasks.THREADS)),
        tasks,
        3 * chunk,
        windows,
        middles,
        grid,
    )


def _bounds(config: RollingConfig, threads: int) -> tuple[int, int]:
    """Left alone, the compiler spends registers on the rare chunks at a row's ends."""
    is_light = word_count(config.statistics.state) <= tuning.rolling.MOST_RESIDENT_WORDS and not config.has_columns
    return threads, tuning.rolling.RESIDENT // threads if is_light else 1


def _suits_a_block(rolling: Rolling, chunks: int, wholes: int) -> bool:
    threads = tuning.rolling.THREADS
    fits = not rolling.axes.inner and rolling.words <= tuning.rolling.MOST_WORDS
    return fits and wholes <= threads // tuning.rolling.HALO_SHARE and chunks >= threads // 2


def _roll_totals(plan: Plan, rolling: Rolling, config: RollingConfig, windows: Windows) -> Operand:
    """For each chunk of results, the total of its middle's whole chunks. Total j ends at `j * chunk + phase`."""
    chunk, phase = config.chunk, windows.lead % config.chunk
    count = ceil_div(rolling.length + chunk - phase, chunk)
    totals, middles = rolling.states(plan, count), rolling.states(plan, ceil_div(windows.results, chunk))
    tasks, grid = rolling.grid(count)
    run_tasks(plan, Task(make_total_chunk, config), tasks, chunk, windows, rolling.by_row(totals), phase, grid)

    above = replace(rolling, statistics=replace(rolling.statistics, lifted=True), source=totals, target=middles)
    roll(plan, above, windows.wholes, windows.lead // chunk)
    return rolling.by_row(middles)


def make_total_chunk(config: RollingConfig, compiler: Compiler) -> Callable:
    find_place, fold_range, chunk = (
        make_find_place(config, compiler.jit),
        make_fold_range(config, compiler),
        config.chunk,
    )

    @compiler.jit
    def total_chunk(task: int, windows: Windows, totals: Operand, phase: int, grid: Grid) -> None:
        row, number = find_place(task, grid)
        if row >= 0:
            stop, neutral = number * chunk + phase, load(windows.ends.neutral, 0)
            total = fold_range(at_row(windows.source, row), windows.length, stop - chunk, stop, neutral)
            store(at_row(totals, row), number, total)

    return total_chunk


def _make_sweep(config: RollingConfig, compiler: Compiler, is_inside: bool) -> Callable:
    """Most chunks' windows lie inside the row, and their version tests nothing."""
    jit, chunk = compiler.jit, config.chunk
    lift, combine = make_lift(config, compiler), make_combine(config, compiler)
    result_of, load_group, repeat = make_result_of(config, compiler), make_load_group(chunk), make_repeat(chunk)

    @jit
    def load_nearest(source: Operand, first: int, length: int) -> tuple:
        items = repeat(load(source, 0))
        for k in range(chunk):
            items = shifted(items, load(source, min(max(first + k, 0), length - 1)))
        return items

    load_chunk = jit(lambda source, first, _: load_group(source, first, chunk)) if is_inside else load_nearest

    @jit
    def sweep(windows: Windows, row: int, begin: int, middle: State) -> None:
        source, length = at_row(windows.source, row), windows.length
        near = begin + windows.lead
        far = near - windows.window + 1
        earlier, later = load_chunk(source, far, length), load_chunk(source, near, length)

        # The suffixes, from the shortest, which is the middle alone.
        suffixes = repeat(middle)
        for step in range(1, chunk):
            k = chunk - 1 - step
            if is_inside or 0 <= far + k < length:
                middle = combine(lift(earlier[k]), middle)
            suffixes = shifted(suffixes, middle)

        # Each with its prefix.
        prefix = load(windows.ends.neutral, 0)
        results = repeat(result_of(prefix, 1, windows.ends))
        for k in range(chunk):
            if is_inside or near + k < length:
                prefix = combine(prefix, lift(later[k])) if k else lift(later[k])
            items = windows.window if is_inside else min(near + k + 1, length) - max(far + k, 0)
            results = shifted(results, result_of(combine(suffixes[chunk - 1 - k], prefix), items, windows.ends))
        store_group(at_row(windows.target, row), begin, chunk if is_inside else windows.results - begin, results)

    return sweep


def _make_finish_chunk(config: RollingConfig, compiler: Compiler) -> Callable:
    chunk, combine = config.chunk, make_combine(config, compiler)
    fold_range = make_fold_range(config, compiler)
    make_sweep = _make_sweep if config.on_gpu else cpu.make_sweep
    sweep_inside, sweep_at_an_end = make_sweep(config, compiler, True), make_sweep(config, compiler, False)

    @compiler.jit
    def finish_chunk(windows: Windows, row: int, number: int, wholes: State) -> None:
        """`wholes` is the total of the middle's whole chunks."""
        begin = number * chunk
        near = begin + windows.lead
        first, stop = near - windows.window + chunk, near - windows.wholes * chunk
        loose = fold_range(at_row(windows.source, row), windows.length, first, stop, load(windows.ends.neutral, 0))
        middle = combine(loose, wholes)
        if (near + 1 >= windows.window) & (near + chunk <= windows.length) & (begin + chunk <= windows.results):
            sweep_inside(windows, row, begin, middle)
        else:
            sweep_at_an_end(windows, row, begin, middle)

    return finish_chunk


def make_roll_chunk(config: RollingConfig, compiler: Compiler) -> Callable:
    find_place, finish_chunk = make_find_place(config, compiler.jit), _make_finish_chunk(config, compiler)

    @compiler.jit
    def roll_chunk(task: int, windows: Windows, middles: Operand, grid: Grid) -> None:
        row, number = find_place(task, grid)
        if row >= 0:
            finish_chunk(windows, row, number, load(at_row(middles, row), number))

    return roll_chunk


def make_roll_tile(config: RollingConfig, compiler: Compiler) -> Callable:
    threads, chunk = tuning.rolling.THREADS, config.chunk
    combine = make_combine(config, compiler)
    fold_range, finish_chunk = make_fold_range(config, compiler), _make_finish_chunk(config, compiler)
    shared = make_shared(config.statistics.state, 2 * threads)

    @cuda.jit(launch_bounds=_bounds(config, threads))
    def roll_tile(windows: Windows, tiles: Divisor) -> None:
        """The first `wholes` threads only total the chunks before the tile."""
        thread, wholes = cuda.threadIdx.x, i32(windows.wholes)
        row, tile = divide(cuda.blockIdx.x, tiles)
        number = tile * (threads - wholes) + thread - wholes
        near = number * chunk + windows.lead
        middle = load(windows.ends.neutral, 0)
        run = fold_range(at_row(windows.source, row), windows.length, near, near + chunk, middle)

        # Each round doubles the run that ends with a thread's chunk. A middle takes one for each bit of `wholes`.
        runs, half, reach = shared(), i32(0), i32(1)
        while reach <= wholes:
            store(runs, i32(half + thread), run)
            cuda.syncthreads()
            if ((wholes & reach) != 0) & (thread >= wholes):
                middle = combine(load(runs, i32(half + thread - 1 - (wholes & (reach - 1)))), middle)
            if thread >= reach:
                run = combine(load(runs, i32(half + thread - reach)), run)
            half, reach = i32(threads - half), i32(2 * reach)  # taking turns in two halves spares a barrier

        if (thread >= wholes) & (number * chunk < windows.results):
            finish_chunk(windows, row, number, middle)

    return roll_tile
