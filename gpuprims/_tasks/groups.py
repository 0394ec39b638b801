"""Groups become segments: sort the values by id, stably, and find where each id starts."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from .._core.axes import Axes
from .._core.dtypes import size_of
from .._core.operands import Columns, divisor, operand
from .._core.plan import Plan, Task
from .._core.problems import Grouping, Problem, Segments, stored_types
from .._core.sorting import IDS, Sorting
from .._core.views import View
from .copies import take_rows
from .lookups import lower_bounds


def sort_and_reduce(plan: Plan, grouping: Grouping) -> None:
    ids, groups, fold, source, target, opening = grouping
    size, leading, features = ids.size, len(ids.shape), source[0].shape[len(ids.shape) :]
    length, bins = ids.shape[-1], groups * ids.sliced(leading - 1, 0, 1).size
    if bins > groups:
        ids = _across_batches(plan, ids, groups, bins)
    elif ids.type in ("bool", "uint64"):  # Numba would mix the latter with signed numbers as floats
        ids = ids.as_bits()

    # Small values travel with their ids; others are fetched afterwards, by their places.
    arrays = tuple(view.as_bits() for view in source if view.bits is None)
    travelling = not features and not fold.indexed and size_of(stored_types(source)) <= 16
    moved = arrays if travelling else (View.positions(_index_type(size), ids.shape),)
    sorted_ids, *grouped = plan.temporary((_index_type(bins, 16), *(view.type for view in moved)), (size,))
    targets = tuple(view.split(ids.shape) for view in (sorted_ids, *grouped))
    plan.backend.sort(plan, Sorting((ids, *moved), targets, (), tuple(range(leading)), IDS, limit=bins))
    places = grouped[:1]
    if not travelling and arrays:
        grouped = list(plan.temporary(tuple(view.type for view in arrays), (size, *features)))
        take_rows(plan, arrays, leading, places[0], tuple(grouped))

    stored = iter(grouped)
    values = tuple(
        View.scalar(view.type, view.bits) if view.bits else next(stored)._replace(type=view.type) for view in source
    )
    if fold.indexed:
        values, fold = (*values, places[0].with_axes(range(1, 1 + len(features)))), replace(fold, indexed=False)
    values = tuple(view.broadcast((size, *features), "values") for view in values)

    (offsets,) = plan.temporary((_index_type(size),), (bins + 1,))
    lower_bounds(plan, sorted_ids, View.positions("int64", offsets.shape), offsets, IDS, (0, bins))
    problem = Problem(fold, Axes((), (0,), tuple(range(1, 1 + len(features)))), values, (), opening, counted=length)
    by_bin = operand(target, range(leading), range(leading, leading + len(features)))
    plan.backend.segments(plan, Segments(problem, offsets, by_bin))


def _index_type(largest: int, least_bits: int = 32) -> str:
    return next(f"int{bits}" for bits in (least_bits, 32, 64) if largest < 1 << bits - 1)


def _across_batches(plan: Plan, ids: View, groups: int, bins: int) -> View:
    """Ids that tell batches apart, so that one sort serves them all."""
    (joined,) = plan.temporary((_index_type(bins),), ids.shape)
    layout = (ids.size, groups), divisor(ids.shape[-1] or 1), divisor(1)
    plan.each(Task(make_join), ids.size, 1, operand((ids,)), operand((joined,)), *layout)
    return joined


def make_bin_of(is_plain: bool, jit: Callable) -> Callable:
    from .._jit.memory import divide, make_convert

    convert = make_convert(("int64",))

    @jit
    def bin_of(item: tuple, at: int, layout: tuple) -> int:
        """The place in the flat result for the value at flat place `at`, or -1 if its id is out of range."""
        (group,), ((_, groups), batch_size, width) = convert(item), layout
        if (group < 0) | (group >= groups):
            return -1
        if is_plain:
            return group
        return (divide(at, batch_size)[0] * groups + group) * width[0] + divide(at, width)[1]

    return bin_of


def make_join(_: None, compiler: Any) -> Callable:
    from .._jit.memory import load, store

    bin_of = make_bin_of(False, compiler.jit)

    @compiler.jit
    def join(at: int, ids: Columns, joined: Columns, sizes: tuple, batch_size: tuple, width: tuple) -> None:
        store(joined, at, (bin_of(load(ids, at), at, (sizes, batch_size, width)),))

    return join
