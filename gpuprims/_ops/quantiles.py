"""Medians and quantiles along axes."""

import math
import numbers
from typing import Any

from .._algorithms.copy.items import copy
from .._algorithms.quantile.choose import find_quantiles
from .._algorithms.quantile.problem import METHODS, Quantiles
from .._model import dtypes
from .._model.aliases import Axes
from .._model.axes import memory_order
from .._model.views import Shape, Views, constants
from .._runtime.call import Call
from .._runtime.op import ALONG, NUMBERS, OUTPUT, Batching, declare_op
from .options import check_choice, several_axes
from .rules import single_type

_ASKED_FOR = tuple(name for name in METHODS if name != "median")
PICKING = ("lower", "higher", "nearest")  # the methods whose result is one of the items


def fractions_of(q: Any) -> float | tuple[float, ...]:
    if type(q) is float and 0 <= q <= 1:
        return q
    given = q.tolist() if hasattr(q, "tolist") else q
    is_several = isinstance(given, list | tuple | range)
    fractions = tuple(given) if is_several else (given,)
    if not all(isinstance(one, numbers.Real) for one in fractions):
        raise TypeError(f"q is {q!r}; it must be a real number, or a sequence of them")
    if not all(0 <= one <= 1 for one in fractions):
        raise ValueError(f"q is {q!r}; it must be a number from 0 to 1, or a sequence of them")
    return tuple(map(float, fractions)) if is_several else float(given)


def check_method(method: str) -> None:
    check_choice("method", method, _ASKED_FOR)


@declare_op(Batching.REDUCTION, x=ALONG, q=NUMBERS, out=OUTPUT)
def quantile(call: Call, *, axis: Axes, method: str, skipna: bool, keepdims: bool) -> None:
    """`q` is an argument, so that a new one needs no new plan. Without it, this is the median."""
    fraction = call.views("q", ("float64",)) if call.has("q") else constants(("float64",), (0.5,))
    _declare(call, fraction, (), axis, method, skipna, keepdims)


@declare_op(x=ALONG, out=OUTPUT)
def quantiles(call: Call, *, q: tuple[float, ...], axis: Axes, method: str, skipna: bool, keepdims: bool) -> None:
    """Its results have an axis in front, where a batch's would go."""
    _declare(call, constants(("float64",) * len(q), q), (len(q),), axis, method, skipna, keepdims)


def _declare(call: Call, fractions: Views, front: Shape, axis: Axes, method: str, skipna: bool, keepdims: bool) -> None:
    x, (name,) = call.array("x", "biuf"), call.types("x")
    ndim = len(x.shape)
    axes = several_axes(axis, ndim)
    shape = tuple(1 if one in axes else size for one, size in enumerate(x.shape) if keepdims or one not in axes)
    result = single_type(call, name if method in PICKING else dtypes.inexact(name), None)
    (target,) = call.targets((result,), front + shape)
    if not target.size:
        return

    (nan,) = constants(("float64",), (math.nan,))
    if any(x.shape[one] == 0 for one in axes):
        if dtypes.kind(result) not in "fc":
            raise ValueError(f"x has shape {x.shape} and axis is {axis}; there must be at least one value to pick")
        return call.then(copy, (nan,), (target,))
    target = target if front else target.with_axes([0])
    target = target if keepdims else target.with_axes([1 + one for one in axes])
    order = memory_order((x,))
    along, kept = tuple(one for one in order if one in axes), tuple(one for one in order if one not in axes)
    target = target.transposed([0, *(1 + one for one in kept)])
    call.then(find_quantiles, Quantiles(x, along, kept, fractions, method, bool(skipna), nan, target))
