"""Windows of a number of items, after van Herk, Gil and Werman: three combinations for each item, and no subtraction.

A thread takes a chunk of consecutive results. Their windows all hold one stretch, the middle, so each is a suffix of
the items before the middle, then the middle, then a prefix of the items after it:

    items       a b c | m m m m m m | w x y z
    result 0    a b c   middle        w
    result 1      b c   middle        w x
    result 3            middle        w x y z

A short middle is folded on the spot. A long one is a few loose items and then whole chunks, and those are a window
over the chunks' totals: the same problem, smaller by the size of a chunk. Along a GPU's rows, `tiles.py` solves that in
shared memory if it can.
"""

from collections.abc import Callable
from dataclasses import replace

from ... import _tuning as tuning
from ..._device.lazy import at_row, load, store, store_group
from ..._model.operands import Operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..._model.rounding import ceil_div
from ..._model.sizes import smaller
from ..tasks import Task, run_tasks
from . import tiles
from .chunks import make_finish_chunk
from .problem import Grid, Rolling, RollingConfig, Windows, make_find_place, make_fold_range


def roll(plan: Plan, rolling: Rolling, window: int, lead: int) -> None:
    if tile := tiles.config_for(plan, rolling, window):
        return tiles.roll(plan, rolling, tile, window, lead)

    chunk = tuning.rolling.chunk_for(rolling.words, may_be_long=bool(rolling.axes.inner or not plan.gpu))
    chunk = 1 << int(smaller(window, chunk).bit_length() - 1)
    config = rolling.config(plan, chunk)
    wholes = window // chunk - 1 if window > tuning.rolling.CHUNKS_ON_THE_SPOT * chunk else 0
    windows = rolling.windows(window, lead, wholes)
    middles = _roll_totals(plan, rolling, config, windows) if wholes else rolling.ends.neutral

    tasks, grid = rolling.grid(ceil_div(windows.results, chunk))
    bounds = tuning.tasks.THREADS, tuning.rolling.blocks_for(rolling.words, chunk, config.has_columns)
    run_tasks(plan, Task(make_roll_chunk, config, bounds), tasks, 3 * chunk, windows, middles, grid)


def _roll_totals(plan: Plan, rolling: Rolling, config: RollingConfig, windows: Windows) -> Operand:
    """For each chunk of results, the total of its middle's whole chunks. Total j ends at `j * chunk + phase`."""
    chunk, phase = config.chunk, windows.lead % config.chunk
    count = ceil_div(rolling.length + chunk - phase, chunk)
    totals, middles = rolling.states(plan, count), rolling.states(plan, ceil_div(windows.results, chunk))
    tasks, grid = rolling.grid(count)
    run_tasks(
        plan, Task(make_total_chunk, config), tasks, chunk, windows, rolling.by_row(totals), phase, tasks - 1, grid
    )

    above = replace(rolling, statistics=replace(rolling.statistics, lifted=True), source=totals, target=middles)
    roll(plan, above, windows.wholes, windows.lead // chunk)
    return rolling.by_row(middles)


def make_total_chunk(config: RollingConfig, compiler: Compiler) -> Callable:
    find_place, fold_range = make_find_place(config, compiler.jit), make_fold_range(config, compiler)
    chunk, on_gpu = config.chunk, config.on_gpu

    @compiler.jit
    def total_chunk(task: int, windows: Windows, totals: Operand, phase: int, last_task: int, grid: Grid) -> None:
        """It goes backwards, so that the next pass starts with what is still in the cache."""
        row, number = find_place(last_task - task if on_gpu else task, grid)
        if row >= 0:
            stop, neutral = number * chunk + phase, load(windows.ends.neutral, 0)
            total = fold_range(at_row(windows.source, row), windows.length, stop - chunk, stop, neutral)
            store(at_row(totals, row), number, total)

    return total_chunk


def make_roll_chunk(config: RollingConfig, compiler: Compiler) -> Callable:
    find_place, finish_chunk = make_find_place(config, compiler.jit), make_finish_chunk(config, compiler)
    chunk, on_gpu = config.chunk, config.on_gpu

    @compiler.jit
    def roll_chunk(task: int, windows: Windows, middles: Operand, grid: Grid) -> None:
        row, number = find_place(task, grid)
        if row >= 0:
            begin = number * chunk
            results = finish_chunk(windows, row, begin, load(at_row(middles, row), number))
            if on_gpu:
                store_group(at_row(windows.target, row), begin, windows.results - begin, results)

    return roll_chunk
