"""What the ops of reductions and scans along axes share, for any fold."""

from collections.abc import Callable
from dataclasses import replace

from .._algorithms.by_key.choose import scan_runs
from .._algorithms.copy.items import copy
from .._algorithms.reduce.choose import reduce
from .._algorithms.scan.choose import scan
from .._model.aliases import Axes, Axis, DType
from .._model.axes import Axes as AxisRoles
from .._model.axes import arrange, memory_order
from .._model.folds import Fold
from .._model.functions import Function
from .._model.operators import Resolved, fold_of
from .._model.problem import Problem
from .._model.summaries import with_one_logarithm
from .._model.views import Shape, View, Views
from .._runtime.call import Call
from .options import one_axis, several_axes
from .rules import fold_for, with_initial
from .transforms import with_captured


def declare_reduction(
    call: Call, source: Views, fold: Fold, axis: Axes, keepdims: bool, method: str = "auto", masks_nan: bool = False
) -> None:
    """`masks_nan` is for a fold that skips NaN, and has no state that could stand for one."""
    shape = source[0].shape
    along = several_axes(axis, len(shape))
    kept = [other for other in range(len(shape)) if other not in along]
    is_empty = any(shape[one] == 0 for one in along)

    needed_for = "an empty reduction" if is_empty else "a reduction with where" if call.has("where") else None
    needed_for = needed_for or ("a reduction with skipna" if masks_nan else None)
    fold, initial = with_initial(call, fold, tuple(shape[other] for other in kept), needed_for)
    initial = tuple(view.with_axes(along) for view in initial)

    order = memory_order(source)
    if keepdims:
        target = call.targets(fold.results, initial[0].shape, fold.gives_tuple, order)
    else:
        kept_order = [kept.index(other) for other in order if other in kept]
        target = call.targets(fold.results, tuple(shape[other] for other in kept), fold.gives_tuple, kept_order)
        target = tuple(view.with_axes(along) for view in target)

    axes, source = arrange(source, along, fold.commutative), with_captured(call, source)
    if call.has("where") or masks_nan:
        mask = _mask(call, shape) if call.has("where") else View.number(1, shape)
        source, fold = (*source, mask), replace(fold, masked=True)
    if is_empty:
        call.then(copy, initial, target, fold)
    elif target[0].size:
        call.then(reduce, _cheaper(Problem(fold, axes, source, target, initial)), method)


def _cheaper(problem: Problem) -> Problem:
    """The same problem with a larger state, if that makes its operator cheaper."""
    fold = problem.fold
    if fold.lift or fold.transform or fold.combine != fold_of("logaddexp", ("float32",)).combine:
        return problem
    initial = *problem.initial, View.scalar(fold.types[0]).broadcast(problem.initial[0].shape, "initial")
    return replace(problem, fold=with_one_logarithm(fold, problem.source[0].type), initial=initial)


def _mask(call: Call, shape: Shape) -> View:
    call.check_count("where", 1, tupled=False)
    (mask,) = call.views("where")
    if mask.type != "bool":
        raise TypeError(f"where has type {mask.type}; it must be bool")
    return mask.broadcast(shape, "where")


def scan_fold(
    call: Call, name: str, op: Resolved, dtype: DType, transform: Function | None, skipna: bool, any_order: bool = False
) -> Fold:
    if skipna and not isinstance(op, str):
        raise TypeError("skipna is set and op is your own; scans take it with named operators, so test for NaN in op")
    return fold_for(call, name, op, dtype, transform, skipna, any_order)


def scan_axes(source: Views, axis: Axis) -> tuple[Views, tuple[int, ...]]:
    """The source with at least one axis, and the axes that the scan runs along."""
    if not source[0].shape:
        source = tuple(view.with_axes([0]) for view in source)
    ndim = len(source[0].shape)
    return source, tuple(range(ndim)) if axis is None else (one_axis(axis, ndim),)


def scan_targets(call: Call, source: Views, fold: Fold, axis: Axis, extra: int | None) -> tuple[Views, Views]:
    """The results' places in the source's shape, and those of the extra value: before (0) or after (-1) them."""
    shape = source[0].shape
    place = 0 if axis is None else one_axis(axis, len(shape))
    full = [source[0].size] if axis is None else list(shape)
    length = full[place]
    full[place] += int(extra is not None)
    whole = call.targets(fold.results, tuple(full), fold.gives_tuple, None if axis is None else memory_order(source))
    target = tuple(view.sliced(place, int(extra == 0), length) for view in whole)
    spare = tuple(view.sliced(place, 0 if extra == 0 else length, 1) for view in whole)
    if axis is None:
        return tuple(view.split(shape) for view in target), tuple(view.split((1,) * len(shape)) for view in spare)
    return target, spare


def declare_scan(call: Call, problem: Problem, reverse: bool, method: str = "auto", algorithm: Callable = scan) -> None:
    if not problem.source[0].size:
        return
    if reverse:
        source, target, keys = (
            tuple(view.flipped(problem.axes.along) for view in views)
            for views in (problem.source, problem.target, problem.keys)
        )
        problem = replace(problem, source=source, target=target, keys=keys)
    if problem.keys:
        call.then(scan_runs, problem)
    else:
        call.then(algorithm, _cheaper(problem), method)


def restarting_scan(
    call: Call, source: Views, op: Resolved, exclusive: bool, dtype: DType, transform: Function | None, skipna: bool
) -> Problem:
    """A scan of the argument "values" along its first axis, for segments or groups."""
    needed_for = "the first place of a segment or group" if exclusive else None
    fold, initial = with_initial(call, scan_fold(call, "values", op, dtype, transform, skipna), (), needed_for)
    target, features = call.targets(fold.results, source[0].shape, fold.gives_tuple), range(1, len(source[0].shape))
    call.allow_in_place("values", source, target)
    return Problem(
        fold, AxisRoles((), (0,), tuple(features)), with_captured(call, source), target, initial, bool(exclusive)
    )
