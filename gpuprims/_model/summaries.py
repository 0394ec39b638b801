"""Folds whose state is more than their result: means, variances, positions of extremes and sums of exponentials.

With `counting`, a fold's result follows from its state alone, for where the number of values is not known.
"""

import math
import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from . import dtypes
from .folds import AtOnce, Fold
from .functions import Function
from .operators import fold_of, function_of, make_beats
from .ratios import per_item, root_of, share_of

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


def _make_merge_moments(is_complex: bool, is_quick: bool) -> Callable:
    ratio = share_of if is_quick else operator.truediv
    square = (lambda z: z.real * z.real + z.imag * z.imag) if is_complex else (lambda v: v * v)

    def merge(a: tuple, b: tuple) -> tuple:
        """Chan's update of (count, first value, mean minus first value, sum of squared deviations).

        Measuring the mean from a value nearby keeps the digits that a large mean would round away.
        """
        (count_a, first_a, mean_a, squares_a), (count_b, first_b, mean_b, squares_b) = a, b
        count = count_a + count_b
        gap, share = (first_b - first_a) + (mean_b - mean_a), ratio(count_b, count)
        return count, first_a, mean_a + gap * share, squares_a + squares_b + square(gap) * (count_a * share)

    return merge


def variance_fold(name: str, result: str, ddof: float, counting: bool = False, root: bool = False) -> Fold:
    """With `root`, it gives the standard deviation."""
    real = "float64" if counting else dtypes.real_part(dtypes.working(dtypes.inexact(result)))  # it holds the count
    value = dtypes.promoted(dtypes.working(dtypes.inexact(name)), real)  # so that no digit is lost before subtracting

    def variance(state: tuple, count: int) -> tuple:
        values = state[0] if counting else count
        return (state[3] / (values - ddof if values > ddof else 0.0),)

    return Fold(
        (real, value, value, real),
        Function.of(_make_merge_moments(dtypes.kind(value) == "c", is_quick=False)),
        tupled=True,
        lift=Function.of(lambda v: (1, v, 0, (v - v).real + (v - v).imag)),  # NaN unless v is finite
        read=(dtypes.working(name),),
        finish=Function.of((lambda state, count: (math.sqrt(variance(state, count)[0]),)) if root else variance),
        results=(result,),
        identity=(0, 0, 0, 0),
        commutative=True,
    )


def skipping_variance_fold(name: str, result: str, ddof: float, counting: bool = False, root: bool = False) -> Fold:
    """A NaN is lifted to a state whose count is zero. As in NumPy's `nanvar`, too few values give NaN."""
    fold = variance_fold(name, result, ddof, counting, root)
    merge = _make_merge_moments(dtypes.kind(fold.types[1]) == "c", is_quick=True)

    def variance(state: tuple, count: int) -> tuple:
        spread = state[3] / (np.float64(state[0]) - ddof) if state[0] > max(ddof, 0.0) else math.nan
        return (math.sqrt(spread) if root else spread,)

    return replace(
        fold,
        combine=Function.of(lambda a, b: merge(a, b) if (a[0] > 0) & (b[0] > 0) else a if a[0] > 0 else b),
        lift=Function.of(lambda v: (v == v, v, 0, (v - v).real + (v - v).imag)),
        finish=Function.of(variance),
        at_once=AtOnce.MOMENTS if dtypes.kind(fold.types[1]) == "f" and fold.types[1] == fold.types[-1] else None,
    )


def _merge_moments_or_none(a: tuple, b: tuple) -> tuple:
    """The same update, of float32 values, where either count may be zero. It has no branch."""
    (count_a, first_a, mean_a, squares_a), (count_b, first_b, mean_b, squares_b) = a, b
    count, first = count_a + count_b, first_a if count_a else first_b
    gap, share = (first_b - first) + (mean_b - mean_a), share_of(count_b, max(count, np.float32(1)))
    return count, first, mean_a + gap * share, squares_a + squares_b + gap * (gap * (count_a * share))


def for_every_item(fold: Fold, op: str, ddof: float) -> Fold:
    """The fold of a mean or a spread of real float32 values, where there are as many results as values."""
    is_root, lost = op == "std", np.float32(0 if op == "mean" else ddof)

    def finish(state: tuple, count: int) -> tuple:
        result = per_item(state[-1], max(np.float32(count) - lost, np.float32(0)))
        return (root_of(result) if is_root else result,)

    if op != "mean":  # adding -0.0 changes nothing, so the compiler leaves it out
        fold = replace(
            fold, combine=Function.of(_merge_moments_or_none), lift=Function.of(lambda v: (1, v, -0.0, v - v))
        )
    return replace(fold, finish=Function.of(finish))


def _merge_running_moments(a: tuple, b: tuple) -> tuple:
    """Of (count, mean, sum of squared deviations). The counts only weigh, and either may be zero."""
    count = a[0] + b[0]
    gap, share = b[1] - a[1], share_of(b[0], count) if a[0] else np.float32(1)
    return count, a[1] + gap * share, a[2] + b[2] + gap * (gap * (a[0] * share))


def running_variance_fold(fold: Fold) -> Fold:
    """A variance of float32 values, for long running totals. Its float64 mean needs no first value beside it."""
    assert fold.finish
    finish = fold.finish.plain
    return replace(
        fold,
        types=("float32", "float64", "float64"),
        combine=Function.of(_merge_running_moments),
        lift=Function.of(lambda v: (1, v, v - v)),
        finish=Function.of(lambda state, count: finish(state[:1] + state, count)),
        identity=(0, 0, 0),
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
