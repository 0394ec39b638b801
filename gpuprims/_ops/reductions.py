"""Reductions along axes. Those whose state is more than their result are folds for the same machinery."""

from dataclasses import replace

from .._model import dtypes, summaries, variances
from .._model.aliases import Axes, DType
from .._model.functions import Function
from .._model.operators import Operator, Resolved
from .._model.views import View
from .._runtime.call import Call
from .._runtime.op import ALONG, NUMBERS, OUTPUT, Batching, declare_op
from .along_axes import declare_reduction
from .any_order import check_any_order, in_any_order
from .options import check_choice, several_axes
from .rules import fold_for, index_type, single_type, skips_nan

_METHODS = ("auto", "recursive")


def _length(x: View, axis: Axes) -> int:
    return x.transposed(several_axes(axis, len(x.shape))).size


@declare_op(Batching.REDUCTION, x=ALONG, where=ALONG, initial=NUMBERS, captured=NUMBERS, out=OUTPUT)
def reduce(
    call: Call, *, op: Resolved, axis: Axes, dtype: DType, transform: Function | None, keepdims: bool, method: str,
    skipna: bool, any_order: bool,
) -> None:  # fmt: skip
    check_choice("method", method, _METHODS)
    source = call.values("x")
    if any_order:
        check_any_order([op], _length(source[0], axis))
    fold = fold_for(call, "x", op, dtype, transform, skipna, any_order)
    if op in ("min", "max"):  # NumPy's rule: the type's limit is no one's minimum
        fold = replace(fold, identity=None)
    declare_reduction(call, source, fold, axis, keepdims, method, isinstance(op, Operator) and bool(fold.for_nan))


@declare_op(Batching.REDUCTION, x=ALONG, out=OUTPUT)
def position(call: Call, *, largest: bool, axis: Axes, keepdims: bool, skipna: bool) -> None:
    x, (name,) = call.array("x"), call.types("x")
    if any(x.shape[one] == 0 for one in several_axes(axis, len(x.shape))):
        raise ValueError(f"x has shape {x.shape} and axis is {axis}; there must be at least one value to choose from")
    fold = summaries.position_fold(name, index_type(call), largest, skipna=skips_nan(name, skipna))
    declare_reduction(call, (x,), fold, axis, keepdims)


@declare_op(Batching.REDUCTION, x=ALONG, where=ALONG, initial=NUMBERS, out=OUTPUT)
def minmax(call: Call, *, axis: Axes, keepdims: bool, skipna: bool) -> None:
    x, (name,) = call.array("x"), call.types("x")
    declare_reduction(call, (x,), summaries.minmax_fold(name, skips_nan(name, skipna)), axis, keepdims)


@declare_op(Batching.REDUCTION, x=ALONG, where=ALONG, out=OUTPUT)
def mean(call: Call, *, axis: Axes, dtype: DType, keepdims: bool, skipna: bool, any_order: bool) -> None:
    x, (name,) = call.array("x"), call.types("x")
    result = single_type(call, dtypes.inexact(name), dtype)
    if skips_nan(name, skipna):
        fold = summaries.skipping_mean_fold(name, result)
    else:
        fold = summaries.mean_fold(name, result, counting=False)
    if any_order:
        check_any_order(["mean"], _length(x, axis))
        fold = in_any_order(fold, "mean", name, skipna=skipna)
    declare_reduction(call, (x,), fold, axis, keepdims)


@declare_op(Batching.REDUCTION, x=ALONG, where=ALONG, out=OUTPUT)
def variance(call: Call, *, axis: Axes, dtype: DType, ddof: float, keepdims: bool, root: bool, skipna: bool) -> None:
    x, (name,) = call.array("x"), call.types("x")
    result = single_type(call, dtypes.real_part(dtypes.inexact(name)), dtype)
    make_fold = variances.skipping_variance_fold if skips_nan(name, skipna) else variances.variance_fold
    declare_reduction(call, (x,), make_fold(name, result, float(ddof), root=root), axis, keepdims)
