"""The softmax: one pass finds each row's maximum and its sum of exponentials, and another gives each item its share."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..._model import dtypes
from ..._model.axes import arrange, memory_order
from ..._model.folds import AtOnce, Fold, Transform
from ..._model.functions import Function
from ..._model.operators import fold_of
from ..._model.plan import Plan
from ..._model.problem import Problem
from ..._model.ratios import per_item
from ..._model.summaries import with_one_logarithm
from ..._model.views import View
from ..copy.items import transform_rows
from ..reduce.choose import reduce


def _add_the_maximum(state: tuple, _: int) -> tuple:
    """Subtracting an infinite maximum from itself makes the whole group NaN."""
    largest, others = state
    return largest, others + np.float32(1) + (largest - largest)


def _take_the_logarithm(state: tuple, _: int) -> tuple:
    largest, others = state
    return largest, math.log1p(others) + (largest - largest)


def _share(own: tuple, row: tuple) -> tuple:
    return (per_item(math.exp(own[0] - row[0]), row[1]),)


def _log_share(own: tuple, row: tuple) -> tuple:
    return (own[0] - row[0] - row[1],)


def working_type(scores: View, target: View) -> str:
    return dtypes.promoted(dtypes.working(dtypes.inexact(scores.type)), dtypes.working(target.type))


class Passes(NamedTuple):
    fold: Fold
    share: Callable  # (an item, its row's or group's results) -> its own

    @classmethod
    def of(cls, scores: View, target: View, log: bool) -> "Passes":
        finish, share = (_take_the_logarithm, _log_share) if log else (_add_the_maximum, _share)
        fold = with_one_logarithm(fold_of("logaddexp", (working_type(scores, target),)), scores.type)
        return cls(replace(fold, finish=Function.of(finish)), share)


def softmax(plan: Plan, scores: View, axis: int, log: bool, target: View) -> None:
    (fold, share), order = Passes.of(scores, target, log), memory_order((scores,))
    shape = tuple(1 if one == axis else size for one, size in enumerate(scores.shape))
    totals = plan.temporary(fold.types, shape, order)
    initial = tuple(View.scalar(name).broadcast(shape, "initial") for name in fold.types)
    reduce(
        plan,
        Problem(replace(fold, at_once=AtOnce.EXPONENTIALS), arrange((scores,), (axis,)), (scores,), totals, initial),
    )

    # The second pass follows the scores through memory, whichever axis the rows lie along.
    read = tuple(view.broadcast(scores.shape, "x").transposed(order) for view in (scores, *totals))
    of_item = Transform(Function.of(lambda item: share(item[:1], item[1:])), (*fold.read, *fold.types), True, ())
    transform_rows(plan, of_item, read, (target.transposed(order),))
