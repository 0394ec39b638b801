"""Quantiles of very short rows: a thread takes its row's items in order, as `topk` does, as far as it needs."""

from collections.abc import Callable

from ..._device.lazy import make_cast
from ..._model import dtypes
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..sort.problem import Order
from ..tasks import Task, run_tasks
from ..topk.in_registers import HeldRow, make_find_best, make_hold_row
from .problem import (
    QuantileRows,
    Source,
    make_is_nan,
    make_locate_quantile,
    make_row_of,
    make_write_quantile,
    rising_order,
)


def find(plan: Plan, batches: list[QuantileRows], held: HeldRow) -> None:
    for rows in batches:
        run_tasks(plan, Task(make_short_quantiles, held), rows.rows, rows.length * rows.length, rows)


def make_short_quantiles(held: HeldRow, compiler: Compiler) -> Callable:
    jit, width, sign = compiler.jit, held.width, held.sign
    hold_row, find_best = make_hold_row(held, jit), make_find_best(held, jit)
    locate, write_quantile = make_locate_quantile(jit), make_write_quantile(held.key, jit)
    row_of, is_nan, as_bits = make_row_of(Source(held.key, False), jit), make_is_nan(held.key, jit), make_cast("int64")
    flip, mask = rising_order(held.key).flip, -1 if dtypes.SIZES[held.type] == 8 else (1 << 32) - 1
    unsigned = jit(lambda rank: (rank ^ sign) & mask)

    @jit
    def short_quantiles(number: int, rows: QuantileRows) -> None:
        row = row_of(rows, number)
        ranks, padding = hold_row(row.keys, row.length, Order(flip, 0))
        numbers = row.length
        for k in range(width):
            numbers -= 1 if is_nan(unsigned(ranks[k][0])) else 0

        taken, done = padding, 0
        previous = latest = 0
        for which in range(row.batch.number):
            below, above, part = locate(row.batch, which, numbers)
            if done > above + 1:  # rising fractions share one walk, and any other starts again
                taken, done = padding, 0
            while done <= above:
                best, place = find_best(ranks, taken)
                taken |= as_bits(1 << place)
                previous, latest = latest, unsigned(best)
                done += 1
            write_quantile(row, which, numbers, previous if below < above else latest, latest, part)

    return short_quantiles
