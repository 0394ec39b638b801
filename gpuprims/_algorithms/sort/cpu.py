"""Sorting on the CPU, a row to each task: short rows by counting smaller keys, long ones by radix."""

from collections.abc import Callable

from ... import _tuning as tuning
from ..._device.lazy import at_row, load, load_one, make_local, store, store_one
from ..._model.operands import Operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler, Jit
from ..._model.rounding import ceil_div
from .problem import SIGN, Order, SortedRows, Sorting, make_carried, make_rank


def sort(plan: Plan, sorting: Sorting) -> None:
    grid = sorting.key, sorting.row_count, 4 * sorting.length
    if sorting.length <= tuning.cpu.LONGEST_COUNTED:
        return plan.launch(make_sort_short, *grid, sorting.arguments())
    passes = int(ceil_div(sorting.varying_bits or sorting.bits, tuning.cpu.DIGIT_BITS))
    for number, step in enumerate(sorting.passes(passes, sorting.spare(plan, passes), sorting.target)):
        plan.launch(make_radix_pass, *grid, step.arguments(), number * tuning.cpu.DIGIT_BITS)


def make_sort_short(key: str, compiler: Compiler) -> Callable:
    carried = make_carried(key, compiler.jit)
    rank = compiler.jit(make_rank(key))
    local = make_local(tuning.cpu.LONGEST_COUNTED)

    @compiler.jit
    def sort_short(row: int, rows: SortedRows) -> None:
        source = at_row(rows.source, row)
        target = at_row(rows.target, row)
        ranks = local()
        for at in range(rows.length):
            store_one(ranks, at, rank(load_one(source, at), rows.order) ^ SIGN)
        for at in range(rows.length):
            own, place = load_one(ranks, at), 0
            for other in range(rows.length):
                place += (load_one(ranks, other) < own) | ((load_one(ranks, other) == own) & (other < at))
            store(target, place, carried(load(source, at), rows.order))

    return sort_short


def make_radix_pass(key: str, compiler: Compiler) -> Callable:
    move_by_digit = make_move_by_digit(key, compiler.jit)

    @compiler.jit
    def radix_pass(row: int, rows: SortedRows, shift: int) -> None:
        move_by_digit(at_row(rows.source, row), at_row(rows.target, row), 0, rows.length, shift, rows.order)

    return radix_pass


def make_move_by_digit(key: str, jit: Jit) -> Callable:
    digits = 1 << tuning.cpu.DIGIT_BITS
    carried = make_carried(key, jit)
    rank = jit(make_rank(key))
    local = make_local(digits)

    @jit
    def move_by_digit(source: Operand, target: Operand, start: int, stop: int, shift: int, order: Order) -> None:
        places = local()

        # Count each digit, and turn the counts into starts.
        for digit in range(digits):
            store_one(places, digit, 0)
        for at in range(start, stop):
            digit = (rank(load_one(source, at), order) >> shift) & (digits - 1)
            store_one(places, digit, load_one(places, digit) + 1)
        total = start
        for digit in range(digits):
            count = load_one(places, digit)
            store_one(places, digit, total)
            total += count

        # Move each item to its digit's next place.
        for at in range(start, stop):
            digit = (rank(load_one(source, at), order) >> shift) & (digits - 1)
            place = load_one(places, digit)
            if place < stop:  # always, unless another thread is changing the input
                store(target, place, carried(load(source, at), order))
            store_one(places, digit, place + 1)

    return move_by_digit
