"""Scans along an axis."""

from collections.abc import Callable

from .._algorithms.copy.items import copy
from .._algorithms.scan import choose
from .._algorithms.scan.monotone import scan as monotone_scan
from .._model import dtypes
from .._model.aliases import Axis, DType
from .._model.axes import arrange
from .._model.folds import Fold
from .._model.functions import Function
from .._model.operators import Resolved
from .._model.problem import Problem
from .._runtime.call import Call
from .._runtime.op import ALONG, NUMBERS, OUTPUT, Batching, declare_op
from .along_axes import declare_scan, scan_axes, scan_fold, scan_targets
from .any_order import check_any_order
from .options import check_choice
from .rules import fold_for, with_initial
from .transforms import with_captured


@declare_op(Batching.ALONG_AXIS, x=ALONG, initial=NUMBERS, captured=NUMBERS, out=OUTPUT)
def scan(
    call: Call, *, op: Resolved, axis: Axis, exclusive: bool, reverse: bool, include_initial: bool, dtype: DType,
    method: str, skipna: bool, transform: Function | None, any_order: bool,
) -> None:  # fmt: skip
    fold = scan_fold(call, "x", op, dtype, transform, skipna, any_order)
    _declare(call, fold, axis, exclusive, reverse, include_initial, method, choose.scan)


def _declare(
    call: Call, fold: Fold, axis: Axis, exclusive: bool, reverse: bool, include_initial: bool, method: str,
    algorithm: Callable,
) -> None:  # fmt: skip
    check_choice("method", method, ("auto", "blelloch"))
    if exclusive and include_initial:
        raise ValueError("exclusive and include_initial are both set; include_initial alone gives both ends")
    source, along = scan_axes(call.values("x"), axis)
    if fold.lift_initial:
        check_any_order(["add"], source[0].transposed(along).size)
    rows = tuple(size for other, size in enumerate(source[0].shape) if other not in along)
    fold, initial = with_initial(call, fold, rows, "the first place" if exclusive or include_initial else None)
    initial = tuple(view.with_axes(along) for view in initial)
    target, spare = scan_targets(call, source, fold, axis, (-1 if reverse else 0) if include_initial else None)

    if include_initial:
        call.then(copy, initial, spare, fold)
    else:
        call.allow_in_place("x", source, target)
    problem = Problem(fold, arrange(source, along), with_captured(call, source), target, initial, bool(exclusive))
    declare_scan(call, problem, reverse, method, algorithm)


@declare_op(Batching.ALONG_AXIS, x=ALONG, initial=NUMBERS, out=OUTPUT)
def monotone_cumsum(
    call: Call, *, axis: Axis, exclusive: bool, reverse: bool, include_initial: bool, dtype: DType, method: str,
    skipna: bool,
) -> None:  # fmt: skip
    call.check_count("x", 1, tupled=False)
    fold = fold_for(call, "x", "add", dtype, skipna=skipna)
    (result,) = fold.results
    if dtypes.kind(result) == "c":
        raise TypeError(f"monotone is set and the sums are {result}, which have no order; they must be real")
    algorithm = monotone_scan if dtypes.kind(result) == "f" else choose.scan  # integers add exactly
    _declare(call, fold, axis, exclusive, reverse, include_initial, method, algorithm)
