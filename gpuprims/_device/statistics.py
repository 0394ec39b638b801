"""Several folds as one. Their states, their initial values and their results each lie end to end in a tuple."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from .._model.folds import Fold, Statistics
from .._model.rebuild import Compiler, Jit
from .folds import State, compile_fold, compile_transform, make_masked
from .memory import make_blank, make_cast, make_convert


class CompiledStatistics(NamedTuple):
    lift: Callable  # (item, weight, position) -> state
    combine: Callable
    conclude: Callable  # (state, initial, count) -> results; for no items, those of `initial` alone
    count_of: Callable  # (state, items) -> how many of the items were not skipped


class _Folds(NamedTuple):
    lift: Callable  # (item, weight, position) -> state
    combine: Callable
    conclude: Callable


@functools.lru_cache(maxsize=16)
def compile_statistics(statistics: Statistics, compiler: Compiler) -> CompiledStatistics:
    jit, as_state = compiler.jit, make_convert(statistics.state)
    if statistics.lifted:
        compiled = compile_statistics(replace(statistics, lifted=False), compiler)
        return compiled._replace(lift=jit(lambda state, weight, position: as_state(state)))

    if statistics.transform:
        compiled = compile_statistics(replace(statistics, transform=None), compiler)
        transform, lift_result = compile_transform(statistics.transform, compiler), compiled.lift
        return compiled._replace(
            lift=jit(lambda item, weight, position: lift_result(transform(item), weight, position))
        )

    weigh = _make_weigh(statistics.product, jit)
    lift, combine, conclude = _side_by_side(statistics.folds, weigh, compiler)
    if not statistics.counter:
        return CompiledStatistics(lift, combine, conclude, count_of=jit(lambda _, items: items))

    blank, skips_nan, combine_present = make_blank(statistics.state), statistics.skips_nan, make_masked(combine, jit)
    if neutral := statistics.neutral:
        blank, combine_present = (
            jit(lambda: as_state(neutral)),
            jit(lambda a, b: (a[0] + b[0],) + combine(a[1:], b[1:])),
        )

    @jit
    def lift_counted(item: tuple, weight: tuple, position: int) -> State:
        product = weigh(item, weight)
        if skips_nan and product[0] != product[0]:
            return blank()
        return as_state((1,) + lift(item, weight, position))

    return CompiledStatistics(
        lift_counted,
        combine=jit(lambda earlier, later: as_state(combine_present(earlier, later))),
        conclude=jit(lambda state, initial, count: conclude(state[1:], initial, count)),
        count_of=jit(lambda state, _: state[0]),
    )


def _make_weigh(product: str, jit: Jit) -> Callable:
    if not product:
        return jit(lambda item, _: item)
    as_product = make_cast(product)
    return jit(lambda item, weight: (as_product(as_product(weight[0]) * as_product(item[0])),))


def _side_by_side(folds: tuple[Fold, ...], weigh: Callable, compiler: Compiler) -> _Folds:
    jit = compiler.jit
    if len(folds) == 1:
        fold = compile_fold(folds[0], compiler)
        conclude, finish, convert = fold.conclude, fold.finish, fold.convert
        concluded = jit(lambda state, initial, n: conclude(state, initial, n) if n else finish(convert(initial), n))
        lift, given = fold.lift, jit(lambda item, weight: item + weight) if folds[0].takes_weight else weigh
        return _Folds(jit(lambda item, weight, position: lift(given(item, weight), position)), fold.combine, concluded)

    halves = folds[: len(folds) // 2], folds[len(folds) // 2 :]
    lift_left, left, conclude_left = _side_by_side(halves[0], weigh, compiler)
    lift_right, right, conclude_right = _side_by_side(halves[1], weigh, compiler)
    cut = sum(len(fold.state) for fold in halves[0])

    @jit
    def conclude_both(state: State, initial: State, count: int) -> tuple:
        return conclude_left(state[:cut], initial[:cut], count) + conclude_right(state[cut:], initial[cut:], count)

    return _Folds(
        jit(lambda item, weight, position: lift_left(item, weight, position) + lift_right(item, weight, position)),
        jit(lambda a, b: left(a[:cut], b[:cut]) + right(a[cut:], b[cut:])),
        conclude_both,
    )
