"""Sorting on the CPU, a row to each task: short rows by counting smaller keys, long ones by radix."""

from collections.abc import Callable

from ... import _tuning as tuning
from ..._device.lazy import at_row, load, make_local, store
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from .problem import SortedRows, Sorting, make_carried, make_rank


def sort(plan: Plan, sorting: Sorting) -> None:
    grid = sorting.key, sorting.row_count, 4 * sorting.length
    if sorting.length <= tuning.cpu.LONGEST_COUNTED:
        return plan.launch(make_sort_short, *grid, sorting.arguments())
    passes = int(-(-sorting.bits // tuning.cpu.DIGIT_BITS))
    for number, step in enumerate(sorting.passes(passes, sorting.spare(plan, passes), sorting.target)):
        plan.launch(make_radix_pass, *grid, step.arguments(), number * tuning.cpu.DIGIT_BITS)


def make_sort_short(key: str, compiler: Compiler) -> Callable:
    carried, rank = make_carried(key, compiler.jit), compiler.jit(make_rank(key))
    local, sign = make_local(tuning.cpu.LONGEST_COUNTED), -(1 << 63)

    @compiler.jit
    def sort_short(row: int, rows: SortedRows) -> None:
        source, target, ranks = at_row(rows.source, row), at_row(rows.target, row), local()
        for at in range(rows.length):
            store(ranks, at, (rank(load(source, at)[0], rows.order) ^ sign,))
        for at in range(rows.length):
            own, place = load(ranks, at)[0], 0
            for other in range(rows.length):
                place += (load(ranks, other)[0] < own) | ((load(ranks, other)[0] == own) & (other < at))
            store(target, place, carried(load(source, at), rows.order))

    return sort_short


def make_radix_pass(key: str, compiler: Compiler) -> Callable:
    digits = 1 << tuning.cpu.DIGIT_BITS
    carried, rank, local = make_carried(key, compiler.jit), compiler.jit(make_rank(key)), make_local(digits)

    @compiler.jit
    def radix_pass(row: int, rows: SortedRows, shift: int) -> None:
        source, target, places, order = at_row(rows.source, row), at_row(rows.target, row), local(), rows.order

        # Count each digit, and turn the counts into starts.
        for digit in range(digits):
            store(places, digit, (0,))
        for at in range(rows.length):
            digit = rank(load(source, at)[0], order) >> shift & digits - 1
            store(places, digit, (load(places, digit)[0] + 1,))
        total = 0
        for digit in range(digits):
            (count,) = load(places, digit)
            store(places, digit, (total,))
            total += count

        # Move each item to its digit's next place.
        for at in range(rows.length):
            digit = rank(load(source, at)[0], order) >> shift & digits - 1
            (place,) = load(places, digit)
            if place < rows.length:  # always, unless another thread is changing the input
                store(target, place, carried(load(source, at), order))
            store(places, digit, (place + 1,))

    return radix_pass
