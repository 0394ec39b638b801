"""Sorting segments on the CPU: each task takes a whole one through a merge sort, from single items up."""

from collections.abc import Callable

from ..._device.lazy import at_row, load, load_one, move
from ..._model.operands import Operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..sort.problem import Order
from .problem import Ragged, make_bounds_after, make_goes_first, make_starts_in_spare


def sort_segments(plan: Plan, key: str, ragged: Ragged) -> None:
    segments = ragged.rows.rows * (ragged.entries + 1)
    plan.launch(make_sort_segment, key, segments, 16 * (1 + ragged.rows.length // ragged.entries), ragged)


def make_sort_segment(key: str, compiler: Compiler) -> Callable:
    jit = compiler.jit
    goes_first = make_goes_first(key, jit)
    bounds_after = make_bounds_after(jit)
    starts_in_spare = make_starts_in_spare(jit)

    @jit
    def merge_pair(source: Operand, target: Operand, first: int, middle: int, stop: int, order: Order) -> None:
        left, right = first, middle
        for at in range(first, stop):
            takes_right = left == middle or (
                right < stop and not goes_first(load(source, left), load(source, right), order)
            )
            move(target, at, source, right if takes_right else left)
            left += not takes_right
            right += takes_right

    @jit
    def sort_segment(task: int, ragged: Ragged) -> None:
        rows = ragged.rows
        row, after = divmod(task, ragged.entries + 1)
        start, stop = bounds_after(ragged.offsets, ragged.entries, after, rows.length)

        # Gather the items into the array from which they will end in the target.
        source, target = at_row(rows.target, row), at_row(ragged.spare, row)
        if starts_in_spare(stop - start, 0):
            source, target = target, source
        for at in range(start, stop):
            move(source, at, at_row(rows.source, row), load_one(ragged.order, at))

        run = 1
        while run < stop - start:
            for first in range(start, stop, 2 * run):
                merge_pair(source, target, first, min(first + run, stop), min(first + 2 * run, stop), rows.order)
            source, target = target, source
            run *= 2

    return sort_segment
