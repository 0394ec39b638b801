"""Planning a reduction or a scan along axes, for any recipe."""

from dataclasses import replace
from typing import Any

from .._core.axes import arrange, memory_order
from .._core.problems import Problem
from .._core.views import View, Views
from .._tasks.copies import copy
from .call import Call
from .options import one_axis, several_axes
from .rules import Recipe, opening_for


def plan_reduction(call: Call, source: Views, recipe: Recipe, axis: Any, keepdims: bool, method: str = "auto") -> None:
    shape = source[0].shape
    along = several_axes(axis, len(shape))
    kept = [other for other in range(len(shape)) if other not in along]
    is_empty = any(shape[one] == 0 for one in along)

    needed_for = "an empty reduction" if is_empty else "a reduction with where" if call.has("where") else None
    fold, opening = opening_for(call, recipe, tuple(shape[other] for other in kept), needed_for)
    opening = tuple(view.with_axes(along) for view in opening)

    order = memory_order(source)
    if keepdims:
        target = call.targets(recipe.results, opening[0].shape, recipe.tupled, order)
    else:
        kept_order = [kept.index(other) for other in order if other in kept]
        target = call.targets(recipe.results, tuple(shape[other] for other in kept), recipe.tupled, kept_order)
        target = tuple(view.with_axes(along) for view in target)

    axes = arrange(source, along, recipe.commutative)
    if call.has("where"):
        source, fold = (*source, _mask(call, shape)), replace(fold, masked=True)
    if is_empty:
        copy(call.plan, opening, target, fold)
    elif target[0].size:
        call.backend.reduce(call.plan, Problem(fold, axes, source, target, opening), method)


def _mask(call: Call, shape: tuple[int, ...]) -> View:
    call.check_count("where", 1, tupled=False)
    (mask,) = call.views("where")
    if mask.type != "bool":
        raise TypeError(f"where has type {mask.type}; it must be bool")
    return mask.broadcast(shape, "where")


def scan_axes(source: Views, axis: Any) -> tuple[Views, tuple[int, ...]]:
    """The source with at least one axis, and the axes that the scan runs along."""
    if not source[0].shape:
        source = tuple(view.with_axes([0]) for view in source)
    ndim = len(source[0].shape)
    return source, tuple(range(ndim)) if axis is None else (one_axis(axis, ndim),)


def scan_targets(call: Call, source: Views, recipe: Recipe, axis: Any, extra: int | None) -> tuple[Views, Views]:
    """The results' places in the source's shape, and those of the extra value: before (0) or after (-1) them."""
    shape = source[0].shape
    place = 0 if axis is None else one_axis(axis, len(shape))
    full = [source[0].size] if axis is None else list(shape)
    length = full[place]
    full[place] += extra is not None
    whole = call.targets(recipe.results, tuple(full), recipe.tupled, None if axis is None else memory_order(source))
    target = tuple(view.sliced(place, int(extra == 0), length) for view in whole)
    spare = tuple(view.sliced(place, 0 if extra == 0 else length, 1) for view in whole)
    if axis is None:
        return tuple(view.split(shape) for view in target), tuple(view.split((1,) * len(shape)) for view in spare)
    return target, spare


def plan_scan(call: Call, problem: Problem, reverse: bool, method: str = "auto") -> None:
    if not problem.source[0].size:
        return
    if reverse:
        source, target, keys = (
            tuple(view.flipped(problem.axes.along) for view in views)
            for views in (problem.source, problem.target, problem.keys)
        )
        problem = replace(problem, source=source, target=target, keys=keys)
    call.backend.scan(call.plan, problem, method)
