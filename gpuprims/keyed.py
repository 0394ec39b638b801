"""Runs of equal keys: reducing them, measuring them, and scanning within them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from ._calls.call import Call
from ._calls.dispatch import dispatch
from ._calls.recipes import SUMMARIES, grouped_recipe
from ._calls.rows import plan_scan
from ._calls.rules import Recipe, constants, opening_for, recipe_for
from ._core import operators
from ._core.axes import Axes
from ._core.folds import Fold
from ._core.operators import Custom, resolve
from ._core.problems import Problem, RunTargets, Segments
from ._core.views import View, Views
from ._dask import is_chunked, refuse
from ._tasks.copies import clear, copy

__all__ = ["Runs", "reduce_by_key", "run_length_encode", "scan_by_key", "sum_by_key"]


@dataclass(frozen=True, eq=False)
class Runs:
    """One entry for each run of adjacent equal keys. It unpacks as `keys, values = runs`."""

    keys: Any  # each run's first key
    values: Any  # a tuple of arrays, if the input was
    count: Any  # 0-d int64, where the data is
    offsets: Any = None  # with rows of keys, row r owns `offsets[r]:offsets[r + 1]`

    def __iter__(self) -> Iterator[Any]:
        return iter((self.keys, self.values))


def reduce_by_key(
    keys: Any, values: Any, op: Any = "add", *, dtype: Any = None, trim: bool = True,
    device: Any = None, stream: Any = None,
) -> Runs:  # fmt: skip
    """Combine the values of each run of adjacent equal keys. No run crosses the end of a row of 2-D keys.

    `op` may also be "mean", "argmin" or "argmax". With 1-D keys, `values` may have further axes.
    `trim=False` leaves the arrays at full length, valid up to `.count`, and does not wait for the GPU.

    >>> keys, largest = reduce_by_key([7, 7, 2, 7], [1, 5, 3, 4], "max")
    >>> keys, largest
    (array([7, 2, 7]), array([5, 3, 4]))
    """
    if is_chunked(keys, values):
        from ._dask import runs

        refuse(stream=stream, trim=None if trim else trim)
        return runs.reduce_by_key(keys, values, op, dtype, device)
    return Runs(
        *dispatch(_plan_runs, {"values": values, "keys": keys}, (resolve(op, SUMMARIES), dtype, trim), device, stream)
    )


def sum_by_key(
    keys: Any, values: Any, *, dtype: Any = None, trim: bool = True, device: Any = None, stream: Any = None
) -> Runs:
    """The sum of each run of adjacent equal keys. See `reduce_by_key`.

    >>> runs = sum_by_key([[1, 1, 2], [2, 2, 2]], [[1, 2, 3], [4, 5, 6]])
    >>> runs.keys, runs.values, runs.offsets
    (array([1, 2, 2]), array([ 3,  3, 15]), array([0, 2, 3]))
    """
    return reduce_by_key(keys, values, "add", dtype=dtype, trim=trim, device=device, stream=stream)


def run_length_encode(keys: Any, *, trim: bool = True, device: Any = None, stream: Any = None) -> Runs:
    """Each run of adjacent equal keys, with its int64 length as the value.

    >>> tuple(run_length_encode([5, 5, 5, 8]))
    (array([5, 8]), array([3, 1]))
    """
    return Runs(*dispatch(_plan_lengths, {"keys": keys}, (trim,), device, stream))


def scan_by_key(
    keys: Any, values: Any, op: Any = "add", *, exclusive: bool = False, reverse: bool = False, initial: Any = None,
    dtype: Any = None, out: Any = None, device: Any = None, stream: Any = None,
) -> Any:  # fmt: skip
    """A scan that starts again, from `initial` if there is one, at each run of adjacent equal keys.

    >>> scan_by_key([0, 0, 1, 1, 1], [1, 2, 3, 4, 5])
    array([ 1,  3,  3,  7, 12])
    """
    if is_chunked(keys, values):
        from ._dask import runs

        refuse(out=out, stream=stream)
        return runs.scan_by_key(keys, values, op, exclusive, reverse, initial, dtype, device)
    arguments = {"values": values, "keys": keys, "initial": initial, "out": out}
    return dispatch(_plan_scan_by_key, arguments, (resolve(op), exclusive, reverse, dtype), device, stream)


def _keys(call: Call) -> View:
    keys = call.array("keys", "biuf")
    if not keys.shape:
        raise ValueError("keys is a scalar; it must have at least one axis")
    return keys


def _along_last(keys: View) -> Axes:
    last = len(keys.shape) - 1
    return Axes(tuple(range(last)), (last,))


def _plan_runs(call: Call, op: str | Custom, dtype: Any, trim: bool) -> None:
    keys, source = _keys(call), call.values("values")
    if keys.shape != source[0].shape[: 1 if len(keys.shape) == 1 else None]:
        raise ValueError(f"values has shape {source[0].shape}; it must have the shape of keys, {keys.shape}")
    _plan_reduction(call, keys, source, grouped_recipe(call, op, dtype), trim)


def _plan_lengths(call: Call, trim: bool) -> None:
    keys, (one,) = _keys(call), constants(("int64",), (1,))
    _plan_reduction(
        call, keys, (one.broadcast(keys.shape, "keys"),), recipe_for(call, ("int64",), False, "add", None), trim
    )


def _plan_reduction(call: Call, keys: View, source: Views, recipe: Recipe, trim: bool) -> None:
    plan, features = call.plan, source[0].shape[len(keys.shape) :]
    target = tuple(plan.result(name, (keys.size, *features)) for name in recipe.results)
    problem = Problem(recipe.fold, _along_last(keys), source, target, (), keys=(keys,))
    offsets = plan.result("int64", (problem.rows + 1,)) if len(keys.shape) > 1 else None
    found = RunTargets(plan.result(keys.type, (keys.size,)), plan.result("int64", ()), offsets)
    call.returns((found.keys, target if recipe.tupled else target[0], found.total, offsets))
    if trim:
        call.trim((found.keys, *target), found.total)

    if not keys.size:
        for view in filter(None, (found.total, offsets)):
            clear(plan, view)
    elif features:
        _plan_features(call, problem, found)
    else:
        call.backend.reduce_runs(plan, problem, found)


def _plan_features(call: Call, problem: Problem, found: RunTargets) -> None:
    """The runs' starts are offsets, and as many empty segments follow them as there could have been runs."""
    plan, (keys,), features = call.plan, problem.keys, tuple(range(1, len(problem.source[0].shape)))
    (offsets,) = plan.temporary(("int64",), (keys.size + 1,))
    copy(plan, constants(("int64",), (keys.size,)), (offsets,))
    first = Fold(("int64",), (operators.function_of("min", "int64"),))
    starts = Problem(first, problem.axes, (View.positions("int64", keys.shape),), (offsets,), (), keys=(keys,))
    call.backend.reduce_runs(plan, starts, found)
    if problem.target[0].size:
        opening = tuple(map(View.scalar, problem.fold.types))
        problem = replace(problem, axes=Axes((), (0,), features), opening=opening, keys=())
        call.backend.segments(plan, Segments(problem, offsets, problem.by_row(problem.target)))


def _plan_scan_by_key(call: Call, op: str | Custom, exclusive: bool, reverse: bool, dtype: Any) -> None:
    keys, source = _keys(call), call.values("values")
    shape, axes = source[0].shape, _along_last(keys)
    if len(keys.shape) == 1 and shape[:1] == keys.shape:  # any further axes are features, each scanned as a row
        keys = keys.with_axes(range(1, len(shape))).broadcast(shape, "keys")
        axes = Axes(tuple(range(1, len(shape))), (0,))
    if shape != keys.shape:
        raise ValueError(f"values has shape {shape}; it must have the shape of keys, {keys.shape}")
    recipe = recipe_for(call, call.types("values"), call.is_tuple("values"), op, dtype)
    fold, opening = opening_for(call, recipe, (), "the first place of a run" if exclusive else None)
    opening = tuple(view.with_axes(range(len(shape))) for view in opening)
    target = call.targets(recipe.results, shape, recipe.tupled)
    call.allow_in_place("values", source, target)
    plan_scan(call, Problem(fold, axes, source, target, opening, bool(exclusive), (keys,)), reverse)
