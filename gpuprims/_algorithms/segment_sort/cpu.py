"""Sorting segments on the CPU: each task takes a whole one, through a merge sort or, if it is long, a radix sort."""

from collections.abc import Callable

from ... import _tuning as tuning
from ..._device.lazy import load, move
from ..._model.dtypes import SIZES
from ..._model.operands import Operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..._model.rounding import ceil_div
from ..long_segments import make_bounds_after
from ..sort.cpu import make_move_by_digit
from ..sort.problem import Order
from .problem import Ragged, make_goes_first, make_starts_in_spare


def sort_segments(plan: Plan, key: str, ragged: Ragged) -> None:
    plan.launch(make_sort_segment, key, ragged.entries + 1, 16 * (1 + ragged.rows.length // ragged.entries), ragged)


def make_sort_segment(key: str, compiler: Compiler) -> Callable:
    jit = compiler.jit
    goes_first = make_goes_first(key, jit)
    bounds_after = make_bounds_after(jit)
    starts_in_spare = make_starts_in_spare(jit)
    move_by_digit, digit_bits = make_move_by_digit(key, jit), tuning.cpu.DIGIT_BITS
    passes = ceil_div(8 * SIZES[key], digit_bits)
    longest_merged = passes * tuning.segment_sort.MERGED_FOR_A_PASS_ON_A_CPU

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
    def sort_segment(after: int, ragged: Ragged) -> None:
        rows = ragged.rows
        start, stop = bounds_after(ragged.offsets, ragged.entries, after, rows.length)
        is_long = stop - start > longest_merged

        # Copy the items into the array from which they will end in the target.
        source, target = rows.target, ragged.spare
        if passes % 2 == 1 if is_long else starts_in_spare(stop - start, 0):
            source, target = target, source
        for at in range(start, stop):
            move(source, at, rows.source, at)

        if is_long:
            for number in range(passes):
                move_by_digit(source, target, start, stop, number * digit_bits, rows.order)
                source, target = target, source
            return

        run = 1
        while run < stop - start:
            for first in range(start, stop, 2 * run):
                merge_pair(source, target, first, min(first + run, stop), min(first + 2 * run, stop), rows.order)
            source, target = target, source
            run *= 2

    return sort_segment
