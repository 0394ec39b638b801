"""Groups become segments: sort the values by id, stably, and find where each id starts."""

from collections.abc import Callable
from dataclasses import replace

from ... import _tuning as tuning
from ..._model.axes import Axes
from ..._model.dtypes import size_of
from ..._model.operands import Operand, divisor, operand
from ..._model.plan import Plan
from ..._model.problem import Problem
from ..._model.rebuild import Compiler
from ..._model.views import View, stored_types
from ..copy.items import take_rows
from ..segments.choose import fold_segments
from ..segments.merge_path import Segments
from ..sort.choose import sort
from ..sort.problem import IDS, Order, Sorting
from ..sort.search import lower_bounds
from ..tasks import Task, run_tasks
from .problem import Bins, Grouping, make_bin_of


def sort_and_reduce(plan: Plan, grouping: Grouping) -> None:
    ids, groups, fold, source, target, initial = grouping
    size, leading, features = ids.size, len(ids.shape), source[0].shape[len(ids.shape) :]
    length, bins = ids.shape[-1], groups * ids.sliced(leading - 1, 0, 1).size
    if bins > groups:
        ids = _across_batches(plan, ids, groups, bins)
    elif ids.type in ("bool", "uint64"):  # Numba would mix the latter with signed numbers as floats
        ids = ids.as_bits()

    # Small values travel with their ids; others are fetched afterwards, by their places.
    arrays = tuple(view.as_bits() for view in source if view.bits is None)
    travelling = not features and not fold.indexed and size_of(stored_types(source)) <= tuning.WIDEST_TRAVELLING_VALUES
    moved = arrays if travelling else (View.positions(_index_type(size), ids.shape),)
    sorted_ids, *grouped = plan.temporary((_index_type(bins, 16), *(view.type for view in moved)), (size,))
    targets = tuple(view.split(ids.shape) for view in (sorted_ids, *grouped))
    sort(plan, Sorting((ids, *moved), targets, (), tuple(range(leading)), IDS, limit=bins))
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

    # Where each id starts is a segment's offset.
    (offsets,) = plan.temporary((_index_type(size),), (bins + 1,))
    lower_bounds(plan, sorted_ids, View.positions("int64", offsets.shape), offsets, IDS, Order(0, bins))
    problem = Problem(fold, Axes((), (0,), tuple(range(1, 1 + len(features)))), values, (), initial, counted=length)
    by_bin = operand(target, range(leading), range(leading, leading + len(features)))
    fold_segments(plan, Segments(problem, offsets, by_bin))


def _index_type(largest: int, least_bits: int = 32) -> str:
    return next(f"int{bits}" for bits in (least_bits, 32, 64) if largest < 1 << bits - 1)


def _across_batches(plan: Plan, ids: View, groups: int, bins: int) -> View:
    """Ids that tell batches apart, so that one sort serves them all."""
    (joined,) = plan.temporary((_index_type(bins),), ids.shape)
    places = Bins(groups, batch=divisor(ids.shape[-1] or 1), width=divisor(1))
    run_tasks(plan, Task(make_join), ids.size, 1, operand((ids,)), operand((joined,)), places)
    return joined


def make_join(_: None, compiler: Compiler) -> Callable:
    from ..._device.memory import load, store

    bin_of = make_bin_of(False, compiler.jit)

    @compiler.jit
    def join(at: int, ids: Operand, joined: Operand, bins: Bins) -> None:
        store(joined, at, (bin_of(load(ids, at), at, bins),))

    return join
