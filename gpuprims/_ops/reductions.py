"""Reductions along axes. Those whose state is more than their result are folds for the same machinery."""

from dataclasses import replace

from .._model import dtypes
from .._model.aliases import Axes, DType
from .._model.functions import Function
from .._model.operators import Resolved
from .._model.summaries import mean_fold, minmax_fold, position_fold, variance_fold
from .._runtime.call import Call
from .._runtime.op import ALONG, NUMBERS, OUTPUT, Batching, declare_op
from .along_axes import declare_reduction
from .options import check_choice, several_axes
from .rules import fold_for, index_type, single_type

_METHODS = ("auto", "recursive")


@declare_op(Batching.REDUCTION, x=ALONG, where=ALONG, initial=NUMBERS, out=OUTPUT)
def reduce(
    call: Call, *, op: Resolved, axis: Axes, dtype: DType, transform: Function | None, keepdims: bool, method: str
) -> None:
    check_choice("method", method, _METHODS)
    source = call.values("x")
    fold = fold_for(call, "x", op, dtype, transform)
    if op in ("min", "max"):  # NumPy's rule: the type's limit is no one's minimum
        fold = replace(fold, identity=None)
    declare_reduction(call, source, fold, axis, keepdims, method)


@declare_op(Batching.REDUCTION, x=ALONG, out=OUTPUT)
def position(call: Call, *, largest: bool, axis: Axes, keepdims: bool) -> None:
    x, (name,) = call.array("x"), call.types("x")
    if any(x.shape[one] == 0 for one in several_axes(axis, len(x.shape))):
        raise ValueError(f"x has shape {x.shape} and axis is {axis}; there must be at least one value to choose from")
    declare_reduction(call, (x,), position_fold(name, index_type(call), largest), axis, keepdims)


@declare_op(Batching.REDUCTION, x=ALONG, where=ALONG, initial=NUMBERS, out=OUTPUT)
def minmax(call: Call, *, axis: Axes, keepdims: bool) -> None:
    declare_reduction(call, (call.array("x"),), minmax_fold(*call.types("x")), axis, keepdims)


@declare_op(Batching.REDUCTION, x=ALONG, where=ALONG, out=OUTPUT)
def mean(call: Call, *, axis: Axes, dtype: DType, keepdims: bool) -> None:
    x, (name,) = call.array("x"), call.types("x")
    fold = mean_fold(name, single_type(call, dtypes.inexact(name), dtype), counting=False)
    declare_reduction(call, (x,), fold, axis, keepdims)


@declare_op(Batching.REDUCTION, x=ALONG, where=ALONG, out=OUTPUT)
def variance(call: Call, *, axis: Axes, dtype: DType, ddof: float, keepdims: bool, root: bool) -> None:
    x, (name,) = call.array("x"), call.types("x")
    result = single_type(call, dtypes.real_part(dtypes.inexact(name)), dtype)
    declare_reduction(call, (x,), variance_fold(name, result, float(ddof), root=root), axis, keepdims)
