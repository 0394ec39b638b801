"""Folds of variances and standard deviations, which merge partial moments and so never subtract large sums.

An empty state's first value means nothing. So the identity holds `ddof` there, which is how that reaches a kernel as an
argument, and does not make it compile again.
"""

import math
import operator
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from . import dtypes
from .folds import AtOnce, Fold
from .functions import Function
from .ratios import per_item, root_of, share_of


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
    has_setting = bool(ddof) or not counting  # runs of keys have no identity to read it from, and no `ddof`

    def variance(state: tuple, count: int) -> tuple:
        values, lost = np.float64(state[0] if counting else count), np.float64(state[1].real if has_setting else 0)
        return (state[3] / (values - lost if values > lost else 0.0),)

    return Fold(
        (real, value, value, real),
        Function.of(_make_merge_moments(dtypes.kind(value) == "c", is_quick=False)),
        tupled=True,
        lift=Function.of(lambda v: (1, v, 0, (v - v).real + (v - v).imag)),  # NaN unless v is finite
        read=(dtypes.working(name),),
        finish=Function.of((lambda state, count: (math.sqrt(variance(state, count)[0]),)) if root else variance),
        has_setting=has_setting,
        results=(result,),
        identity=(0, ddof, 0, 0),
        commutative=True,
    )


def skipping_variance_fold(name: str, result: str, ddof: float, counting: bool = False, root: bool = False) -> Fold:
    """A NaN is lifted to a state whose count is zero. As in NumPy's `nanvar`, too few values give NaN."""
    fold = variance_fold(name, result, ddof, counting, root)
    merge = _make_merge_moments(dtypes.kind(fold.types[1]) == "c", is_quick=True)

    def variance(state: tuple, count: int) -> tuple:
        lost = np.float64(state[1].real)
        spread = state[3] / (np.float64(state[0]) - lost) if state[0] > max(lost, 0.0) else math.nan
        return (math.sqrt(spread) if root else spread,)

    return replace(
        fold,
        combine=Function.of(lambda a, b: merge(a, b) if (a[0] > 0) & (b[0] > 0) else a if a[0] > 0 else b),
        lift=Function.of(lambda v: (v == v, v, 0, (v - v).real + (v - v).imag)),
        finish=Function.of(variance),
        has_setting=True,
        at_once=AtOnce.MOMENTS if dtypes.kind(fold.types[1]) == "f" and fold.types[1] == fold.types[-1] else None,
    )


def _merge_moments_or_none(a: tuple, b: tuple) -> tuple:
    """The same update, of float32 values, where either count may be zero. It has no branch."""
    (count_a, first_a, mean_a, squares_a), (count_b, first_b, mean_b, squares_b) = a, b
    count, first = count_a + count_b, first_a if count_a else first_b
    gap, share = (first_b - first) + (mean_b - mean_a), share_of(count_b, max(count, np.float32(1)))
    return count, first, mean_a + gap * share, squares_a + squares_b + gap * (gap * (count_a * share))


def variance_for_every_item(fold: Fold, root: bool) -> Fold:
    """A variance of float32 values, where there are as many results as values."""

    def finish(state: tuple, count: int) -> tuple:
        variance = per_item(state[3], max(np.float32(count) - state[1], np.float32(0)))
        return (root_of(variance) if root else variance,)

    lift = Function.of(lambda v: (1, v, -0.0, v - v))  # adding -0.0 changes nothing, so the compiler leaves it out
    return replace(fold, combine=Function.of(_merge_moments_or_none), lift=lift, finish=Function.of(finish))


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
        finish=Function.of(lambda state, count: finish(state[:2] + state[1:], count)),
        identity=(0, 0, 0),
    )
