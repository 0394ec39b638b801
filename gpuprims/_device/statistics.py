"""Several folds as one. Their states, their initial values and their results each lie end to end in a tuple."""

import functools
from collections.abc import Callable
from typing import NamedTuple

from .._model.folds import Fold, Statistics
from .._model.rebuild import Compiler
from .folds import State, compile_fold, make_masked
from .memory import make_blank, make_convert


class CompiledStatistics(NamedTuple):
    lift: Callable  # (item, position) -> state; of `compile_statistics`, (item, weight, position)
    combine: Callable
    conclude: Callable  # (state, initial, count) -> results; for no items, those of `initial` alone


@functools.lru_cache(maxsize=16)
def compile_statistics(statistics: Statistics, compiler: Compiler) -> tuple[CompiledStatistics, Callable]:
    """Also returns `count_of(state, items)`, which is how many of the items were not skipped."""
    jit, (lift, combine, conclude) = compiler.jit, _side_by_side(statistics.folds, compiler)
    if statistics.product:
        as_product = make_convert((statistics.product,))
        weigh = jit(lambda item, weight: as_product((as_product(weight)[0] * as_product(item)[0],)))
    else:
        weigh = jit(lambda item, _: item)
    if not statistics.skips_nan:
        weighed = jit(lambda item, weight, position: lift(weigh(item, weight), position))
        return CompiledStatistics(weighed, combine, conclude), jit(lambda _, items: items)

    blank, counted = make_blank(statistics.state), make_convert(statistics.state)

    @jit
    def lift_number(item: tuple, weight: tuple, position: int) -> State:
        product = weigh(item, weight)
        return counted((1,) + lift(product, position)) if product[0] == product[0] else blank()

    conclude_numbers = jit(lambda state, initial, count: conclude(state[1:], initial, count))
    return CompiledStatistics(lift_number, make_masked(combine, jit), conclude_numbers), jit(lambda state, _: state[0])


def _side_by_side(folds: tuple[Fold, ...], compiler: Compiler) -> CompiledStatistics:
    jit = compiler.jit
    if len(folds) == 1:
        fold = compile_fold(folds[0], compiler)
        conclude, finish, convert = fold.conclude, fold.finish, fold.convert
        concluded = jit(lambda state, initial, n: conclude(state, initial, n) if n else finish(convert(initial), n))
        return CompiledStatistics(fold.lift, fold.combine, concluded)

    halves = folds[: len(folds) // 2], folds[len(folds) // 2 :]
    (lift_left, left, conclude_left), (lift_right, right, conclude_right) = (_side_by_side(h, compiler) for h in halves)
    cut = sum(len(fold.state) for fold in halves[0])

    @jit
    def conclude_both(state: State, initial: State, count: int) -> tuple:
        return conclude_left(state[:cut], initial[:cut], count) + conclude_right(state[cut:], initial[cut:], count)

    return CompiledStatistics(
        jit(lambda item, position: lift_left(item, position) + lift_right(item, position)),
        jit(lambda a, b: left(a[:cut], b[:cut]) + right(a[cut:], b[cut:])),
        conclude_both,
    )
