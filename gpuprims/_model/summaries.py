"""Folds whose state is more than their result: means, positions of extremes and sums of exponentials.

With `counting`, a fold's result follows from its state alone, for where the number of values is not known.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from . import dtypes
from .folds import Fold
from .functions import Function
from .operators import fold_of, function_of, make_beats

SUMMARIES = ("mean", "argmin", "argmax")  # what runs, segments and groups offer beside operators
SPREADS = ("var", "std")  # and these, which for runs take no `ddof`


def _divide_real(total: Any, count: int) -> Any:
    return total / np.float64(count)


def _divide_complex(total: Any, count: int) -> Any:
    return complex(total.real / np.float64(count), total.imag / np.float64(count))


def make_divide(name: str) -> Callable:
    """`divide(total, count)` for totals of this type."""
    return _divide_complex if dtypes.kind(name) == "c" else _divide_real


def mean_fold(name: str, result: str, counting: bool) -> Fold:
    divide = make_divide(result)
    if not counting:
        return replace(fold_of("add", (result,)), finish=Function.of(lambda state, count: (divide(state[0], count),)))
    return replace(
        fold_of("add", (result, "int64")),
        lift=Function.of(lambda value: (value, 1)),
        read=(dtypes.working(name),),
        finish=Function.of(lambda state, _: (divide(state[0], state[1]),)),
        results=(result,),
    )


def skipping_mean_fold(name: str, result: str) -> Fold:
    return replace(mean_fold(name, result, counting=True), for_nan=(0, 0))


def average_fold(name: str, result: str) -> Fold:
    """Of values and weights, whose product has the type `name`. It is made in floats, so that it cannot wrap."""
    term = dtypes.promoted(dtypes.working(dtypes.inexact(name)), dtypes.working(result))
    cast, nan = np.dtype(term).type, math.nan if dtypes.kind(term) == "f" else complex(math.nan, math.nan)
    return replace(
        fold_of("add", (term, term)),
        lift=Function.of(lambda pair: (cast(pair[0]) * cast(pair[1]), cast(pair[1]))),
        read=(term, term),
        lift_tupled=True,
        finish=Function.of(lambda state, _: (state[0] / state[1] if state[1] != 0 else nan,)),
        takes_weight=True,
        results=(result,),
    )


def position_fold(name: str, result: str, largest: bool, counting: bool = False, skipna: bool = False) -> Fold:
    beats = make_beats(largest, name, skipna)
    winner = Function.of(lambda a, b: b if beats(a[0], b[0]) else a)
    index = _position if counting else _position_in_row

    def unless_nan(state: tuple, count: int) -> tuple:
        return (index(state, count)[0] if state[0] == state[0] else -1,)

    finish = Function.of(unless_nan if skipna else index)
    types = dtypes.working(name), "int64"
    return Fold(types, winner, tupled=True, indexed=True, finish=finish, results=(result,), identity=(0, -1))


def _position(state: tuple, count: int) -> tuple:
    return (state[1],)


def _position_in_row(state: tuple, count: int) -> tuple:
    """A kernel may count positions straight through several rows."""
    return (state[1] % count if state[1] >= count > 0 else state[1],)


def minmax_fold(name: str, skipna: bool = False) -> Fold:
    working = dtypes.working(name)
    return Fold(
        (working, working),
        tuple(function_of(op, working) for op in (("fmin", "fmax") if skipna else ("min", "max"))),
        lift=Function.of(lambda value: (value, value)),
        read=(working,),
        results=(name, name),
        gives_tuple=True,
        commutative=True,
    )


def count_fold(name: str, result: str) -> Fold:
    """Its state says nothing: the count comes from whoever concludes it."""
    return Fold(
        ("bool",),
        Function.of(lambda earlier, _: earlier),
        lift=Function.of(lambda _: False),
        read=(dtypes.working(name),),
        finish=Function.of(lambda _, count: (count,)),
        results=(result,),
        identity=(False,),
    )


def end_fold(result: str, last: bool) -> Fold:
    """The first value, or the last. NaN stands for an empty result, and is never combined."""
    keep = Function.of((lambda _, later: later) if last else (lambda earlier, _: earlier))
    identity = (math.nan,) if dtypes.kind(result) in "fc" else None
    return Fold((dtypes.working(result),), keep, results=(result,), identity=identity)


def _merge_exponentials(a: tuple, b: tuple) -> tuple:
    """Of (largest value, sum of exp(value - largest) over the others)."""
    high, low = (a, b) if a[0] > b[0] else (b, a)
    gap = low[0] - high[0] if a[0] != b[0] else np.float32(0)  # equal infinities have no difference
    return high[0], high[1] + (np.float32(1) + low[1]) * math.exp(gap)


def with_one_logarithm(fold: Fold, name: str) -> Fold:
    """A fold of "logaddexp" over values of type `name`, with a logarithm for each result rather than for each step."""
    return replace(
        fold,
        types=fold.types * 2,
        combine=Function.of(_merge_exponentials),
        tupled=True,
        lift=Function.of(lambda value: (value, 0)),
        read=(dtypes.working(name),),
        finish=Function.of(lambda state, _: (state[0] + math.log1p(state[1]),)),
        for_nan=fold.for_nan and (*fold.for_nan, 0),
    )
