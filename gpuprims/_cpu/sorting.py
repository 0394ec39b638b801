"""Sorting on the CPU, a row to each task: short rows by counting smaller keys, long ones by radix."""

from collections.abc import Callable
from typing import Any

from .._core.operands import Columns
from .._core.plan import Plan, Task
from .._core.sorting import Sorting, make_carried, make_rank

_LONGEST_COUNTED = 48
_DIGIT_BITS = 8


def sort(plan: Plan, sorting: Sorting) -> None:
    is_short = sorting.length <= _LONGEST_COUNTED
    task = Task(make_sort_short if is_short else make_radix_pass, sorting.key)
    for shift, step in [(0, sorting)] if is_short else sorting.passes(plan, _DIGIT_BITS):
        arrays = step.by_row(step.source), step.by_row(step.target)
        plan.each(task, sorting.row_count, 4 * sorting.length, *arrays, sorting.length, shift, sorting.order)


def make_sort_short(key: str, compiler: Any) -> Callable:
    from .._jit.memory import at_row, load, store
    from .compiler import make_local

    carried = make_carried(key, compiler.jit)
    rank, local, sign = compiler.jit(make_rank(key)), make_local(_LONGEST_COUNTED), -(1 << 63)

    @compiler.jit
    def sort_short(row: int, source: Columns, target: Columns, length: int, _: int, order: tuple) -> None:
        source, target, ranks = at_row(source, row), at_row(target, row), local()
        for at in range(length):
            store(ranks, at, (rank(load(source, at)[0], order) ^ sign,))
        for at in range(length):
            own, place = load(ranks, at)[0], 0
            for other in range(length):
                place += (load(ranks, other)[0] < own) | ((load(ranks, other)[0] == own) & (other < at))
            store(target, place, carried(load(source, at), order))

    return sort_short


def make_radix_pass(key: str, compiler: Any) -> Callable:
    from .._jit.memory import at_row, load, store
    from .compiler import make_local

    digits = 1 << _DIGIT_BITS
    carried = make_carried(key, compiler.jit)
    rank, local = compiler.jit(make_rank(key)), make_local(digits)

    @compiler.jit
    def radix_pass(row: int, source: Columns, target: Columns, length: int, shift: int, order: tuple) -> None:
        source, target, places = at_row(source, row), at_row(target, row), local()
        for digit in range(digits):
            store(places, digit, (0,))
        for at in range(length):
            digit = rank(load(source, at)[0], order) >> shift & digits - 1
            store(places, digit, (load(places, digit)[0] + 1,))
        total = 0
        for digit in range(digits):
            (count,) = load(places, digit)
            store(places, digit, (total,))
            total += count
        for at in range(length):
            digit = rank(load(source, at)[0], order) >> shift & digits - 1
            (place,) = load(places, digit)
            if place < length:  # always, unless another thread is changing the input
                store(target, place, carried(load(source, at), order))
            store(places, digit, (place + 1,))

    return radix_pass
