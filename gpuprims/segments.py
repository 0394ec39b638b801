"""Segments given by offsets, as in CSR matrices and Arrow lists."""

from typing import Any

import numpy as np

from ._calls.call import Call
from ._calls.dispatch import Steps, dispatch_steps
from ._calls.recipes import SUMMARIES, grouped_recipe, lacks_identity, shared_opening
from ._calls.rules import opening_for, recipe_for
from ._calls.surveys import survey
from ._core.axes import Axes
from ._core.operators import Custom, resolve
from ._core.problems import Problem, Segments
from ._core.views import View, Views

__all__ = ["segment_reduce", "segment_scan"]

_OUTSIDE, _DECREASING, _UNCOVERED, _EMPTY = 1, 2, 3, 4
_FAULTS = {
    _OUTSIDE: "it must lie within 0..len(values)",
    _DECREASING: "it must not be less than the one before",
    _UNCOVERED: "a scan's offsets must start at 0 and end at len(values)",
    _EMPTY: "it ends an empty segment, and the operator has no identity to give for that; pass initial",
}


def segment_reduce(
    values: Any, offsets: Any, op: Any = "add", *, initial: Any = None, dtype: Any = None, out: Any = None,
    check: bool = True, device: Any = None, stream: Any = None,
) -> Any:  # fmt: skip
    """Combine each segment `values[offsets[s]:offsets[s + 1]]`. Further axes of `values` are features.

    `op` may also be "mean", "argmin" or "argmax". `check=False` trusts the offsets, and does not wait for the GPU.

    >>> segment_reduce([1, 2, 3], [0, 0, 2, 3])
    array([0, 3, 3])
    """
    op = resolve(op, SUMMARIES)

    def work(steps: Steps) -> Any:
        if (must_fill := lacks_identity(op, initial)) or check:
            _check(steps, must_cover=False, must_fill=must_fill)
        return steps.run(_plan_reduce, op, dtype)

    return dispatch_steps(work, {"values": values, "offsets": offsets, "initial": initial, "out": out}, device, stream)


def segment_scan(
    values: Any, offsets: Any, op: Any = "add", *, exclusive: bool = False, reverse: bool = False, initial: Any = None,
    dtype: Any = None, out: Any = None, check: bool = True, device: Any = None, stream: Any = None,
) -> Any:  # fmt: skip
    """A scan along the first axis that starts again at each segment. The offsets must cover all of `values`.

    >>> segment_scan([1, 2, 3, 4], [0, 3, 4])
    array([1, 3, 6, 4])
    """
    op = resolve(op)

    def work(steps: Steps) -> Any:
        if check:
            _check(steps, must_cover=True, must_fill=False)
        return steps.run(_plan_scan, op, exclusive, reverse, dtype)

    return dispatch_steps(work, {"values": values, "offsets": offsets, "initial": initial, "out": out}, device, stream)


def _arguments(call: Call) -> tuple[Views, View, Axes]:
    source, offsets = call.values("values"), call.array("offsets", "iu", ndim=1)
    if not source[0].shape:
        raise ValueError("values is a scalar; it must have at least one axis")
    if not offsets.size:
        raise ValueError("offsets is empty; it must have one entry more than there are segments")
    return source, offsets, Axes((), (0,), tuple(range(1, len(source[0].shape))))


def _check(steps: Steps, must_cover: bool, must_fill: bool) -> None:
    found = steps.survey(_plan_check, must_cover, must_fill)
    if found.fault:
        raise ValueError(f"offsets[{found.position}] is {found.value}; {_FAULTS[found.fault]}")


def _judge_offsets(item: tuple) -> tuple:
    segment, start, stop = item[0], np.int64(item[1]), np.int64(item[2])
    length, last, must_cover, must_fill = item[3:]
    if start < 0 or start > length or (must_cover and segment == 0 and start != 0):
        return _OUTSIDE if start < 0 or start > length else _UNCOVERED, segment, start, 0
    if stop < start or stop > length:
        return _DECREASING if 0 <= stop < start else _OUTSIDE, segment + 1, stop, 0
    if must_cover and segment >= last and stop != length:
        return _UNCOVERED, last + 1, stop, 0
    return _EMPTY if must_fill and start == stop and last >= 0 else 0, segment + 1, stop, 0


def _plan_check(call: Call, must_cover: bool, must_fill: bool) -> None:
    source, offsets, _ = _arguments(call)
    count = offsets.size - 1
    pairs = (offsets.sliced(0, 0, count), offsets.sliced(0, 1, count)) if count else (offsets, offsets)
    survey(call, _judge_offsets, pairs, source[0].shape[0], count - 1, int(must_cover), int(must_fill))


def _plan_reduce(call: Call, op: str | Custom, dtype: Any) -> None:
    source, offsets, axes = _arguments(call)
    recipe = grouped_recipe(call, op, dtype)
    fold, opening = shared_opening(call, recipe)
    target = call.targets(recipe.results, (offsets.size - 1, *source[0].shape[1:]), recipe.tupled)
    if target[0].size:
        problem = Problem(fold, axes, source, target, opening)
        call.backend.segments(call.plan, Segments(problem, offsets, problem.by_row(target)))


def _plan_scan(call: Call, op: str | Custom, exclusive: bool, reverse: bool, dtype: Any) -> None:
    source, offsets, axes = _arguments(call)
    recipe = recipe_for(call, call.types("values"), call.is_tuple("values"), op, dtype)
    fold, opening = opening_for(call, recipe, (), "the first place of a segment" if exclusive else None)
    target = call.targets(recipe.results, source[0].shape, recipe.tupled)
    call.allow_in_place("values", source, target)
    if reverse:
        source, target, (offsets,) = (
            tuple(view.flipped([0]) for view in views) for views in (source, target, (offsets,))
        )
    if target[0].size:
        problem = Problem(fold, axes, source, target, opening, bool(exclusive))
        call.backend.segments(call.plan, Segments(problem, offsets, problem.by_row(target), True, bool(reverse)))
