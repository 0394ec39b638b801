"""Runs of adjacent equal keys."""

from dataclasses import replace

from .._algorithms.by_key.choose import reduce_runs
from .._algorithms.by_key.problem import RunTargets
from .._model.aliases import DType
from .._model.axes import Axes
from .._model.folds import Fold
from .._model.functions import Function
from .._model.operators import Resolved, fold_of
from .._model.problem import Problem
from .._model.summaries import position_fold
from .._model.views import View, Views
from .._runtime.call import Call
from .._runtime.op import INPUT, NUMBERS, OUTPUT, declare_op
from .along_axes import declare_scan
from .any_order import check_any_order
from .rules import fold_for, with_initial
from .transforms import with_captured


def _keys(call: Call) -> View:
    keys = call.array("keys", "biuf")
    if not keys.shape:
        raise ValueError("keys is a scalar; it must have at least one axis")
    return keys


def _along_last(keys: View) -> Axes:
    last = len(keys.shape) - 1
    return Axes(tuple(range(last)), (last,))


@declare_op(values=INPUT, keys=INPUT, captured=NUMBERS)
def reduce_by_key(
    call: Call, *, op: Resolved, dtype: DType, trim: bool, transform: Function | None, any_order: bool
) -> None:
    keys, source = _keys(call), call.values("values")
    if keys.shape != source[0].shape[: 1 if len(keys.shape) == 1 else None]:
        raise ValueError(f"values has shape {source[0].shape}; it must have the shape of keys, {keys.shape}")
    if any_order:
        check_any_order([op], keys.shape[-1])
    fold = fold_for(call, "values", op, dtype, transform, any_order=any_order)
    if op in ("argmin", "argmax") and len(source[0].shape) > len(keys.shape):  # with features there is only one row
        in_one_row = position_fold(fold.types[0], fold.results[0], largest=op == "argmax", counting=True)
        fold = replace(in_one_row, transform=fold.transform)
    _declare_runs(call, keys, with_captured(call, source), fold, trim)


@declare_op(keys=INPUT)
def run_lengths(call: Call, *, trim: bool) -> None:
    keys = _keys(call)
    _declare_runs(call, keys, (View.number(1, keys.shape),), fold_of("add", ("int64",)), trim)


def _declare_runs(call: Call, keys: View, source: Views, fold: Fold, trim: bool) -> None:
    features = source[0].shape[len(keys.shape) :]
    target = tuple(call.result(name, (keys.size, *features)) for name in fold.results)
    problem = Problem(fold, _along_last(keys), source, target, (), keys=(keys,))
    offsets = call.result("int64", (problem.rows + 1,)) if len(keys.shape) > 1 else None
    heads = call.result(keys.type, (keys.size,))
    found = RunTargets(heads, call.count((heads, *target) if trim else ()), offsets)
    call.returns((heads, target if fold.gives_tuple else target[0], found.total[0], offsets))
    call.then(reduce_runs, problem, found)


@declare_op(values=INPUT, keys=INPUT, initial=NUMBERS, out=OUTPUT)
def scan_by_key(call: Call, *, op: Resolved, exclusive: bool, reverse: bool, dtype: DType) -> None:
    keys, source = _keys(call), call.values("values")
    shape, axes = source[0].shape, _along_last(keys)
    if len(keys.shape) == 1 and shape[:1] == keys.shape:  # any further axes are features, each scanned as a row
        keys = keys.with_axes(range(1, len(shape))).broadcast(shape, "keys")
        axes = Axes(tuple(range(1, len(shape))), (0,))
    if shape != keys.shape:
        raise ValueError(f"values has shape {shape}; it must have the shape of keys, {keys.shape}")
    fold = fold_for(call, "values", op, dtype)
    fold, initial = with_initial(call, fold, (), "the first place of a run" if exclusive else None)
    initial = tuple(view.with_axes(range(len(shape))) for view in initial)
    target = call.targets(fold.results, shape, fold.gives_tuple)
    call.allow_in_place("values", source, target)
    declare_scan(call, Problem(fold, axes, source, target, initial, bool(exclusive), (keys,)), reverse)
