"""Reductions and scans of Dask arrays, along any axis."""

from dataclasses import replace
from typing import Any, cast

import dask.array as da
import numpy as np

from ... import _ops, reductions, scans
from ..._model import dtypes, summaries, variances
from ..._model.aliases import Axes, Axis, DType
from ..._model.folds import Fold
from ..._model.operators import Operator, Resolved
from ..._ops.options import one_axis, several_axes
from ..._ops.rules import skips_nan
from ..._ops.transforms import Bound
from . import graphs
from .builders import Context, builds, unsupported
from .graphs import Lazy, beside
from .states import (
    Combiner,
    Partial,
    any_order_op,
    as_initial_state,
    as_tuple,
    finished,
    gathered,
    lazy_values,
    with_positions,
)


def _per_row(initial: Any, lead: Lazy, axes: tuple[int, ...]) -> list[Lazy]:
    """An array `initial` in the chunks of the other axes. Numbers need none."""
    if initial is None or all(map(np.isscalar, as_tuple(initial))):
        return []
    kept = [axis for axis in range(lead.ndim) if axis not in axes]
    shape, chunks = tuple(lead.shape[axis] for axis in kept), tuple(lead.chunks[axis] for axis in kept)
    return [da.expand_dims(da.broadcast_to(da.asarray(one), shape).rechunk(chunks), axes) for one in as_tuple(initial)]


def _starts(initial: Any, blocks: tuple, axes: tuple[int, ...]) -> tuple | None:
    return tuple(np.asanyarray(b, like=b).squeeze(axes) for b in blocks) or (
        None if initial is None else as_tuple(initial)
    )


@builds(_ops.reductions.reduce)
def reduce(
    context: Context, *, x: Any, op: Resolved, axis: Axes, keepdims: bool, where: Any = None, initial: Any = None,
    transform: Bound | None = None, method: str = "auto", skipna: bool = False, any_order: bool = False,
) -> Any:  # fmt: skip
    """`method` changes nothing: chunks are always joined in a tree."""
    if any_order and isinstance(fold := any_order_op(op, lazy_values(x), context.results, skipna), Fold):
        shared: dict[str, Any] = {"axis": axis, "keepdims": keepdims, "where": where, "transform": transform}
        return finished(context, fold, reduce(context, x=x, op=fold, initial=as_initial_state(fold, initial), **shared))
    if skipna and isinstance(op, Operator):  # it has no identity to trust, so NaN is masked out
        if transform:
            raise unsupported("transform, beside skipna and your own operator,")
        where, skipna = (x == x) & (True if where is None else where), False
    graph, values, is_tuple, is_masked = context.graph, lazy_values(x), isinstance(x, tuple), where is not None
    combiner, arrays = Combiner.of(op, context.results, context.device, skipna), list(as_tuple(values))
    arrays = graphs.aligned(*arrays, where) if is_masked else arrays
    lead, axes = arrays[0], several_axes(axis, arrays[0].ndim)
    # An operator that does not commute finishes each axis before the one outside it, which keeps C order.
    first_axes = axes if combiner.commutes else axes[-1:]

    def fold_chunk(*blocks: Any) -> Partial | None:
        mask = beside(blocks[0], blocks[-1]) if is_masked else None
        return combiner.fold(gathered(blocks[: len(blocks) - is_masked], is_tuple), mask, first_axes, True, transform)

    partials = graph.each(fold_chunk, *arrays)
    for one in reversed(axes):
        if one not in first_axes:
            partials = graph.each(
                lambda p, one=one: p and combiner.fold(combiner.given(p.values), p.present, (one,)), partials
            )
        partials = graph.tree(partials, one, combiner.merge)
    if any(lead.shape[one] == 0 for one in axes):  # nothing but the rows' shapes is left to read
        partials = graph.each(
            lambda _, block: Partial(tuple(block.astype(t) for t in combiner.working)), partials, lead
        )

    def finish(partial: Partial | None, *blocks: Any) -> tuple:
        if partial is None:  # sizes were unknown, and turned out to be zero
            partial = Partial(tuple(np.zeros((0,) * lead.ndim, name, like=lead._meta) for name in combiner.working))
        results = combiner.finish(combiner.given(partial.values), partial.present, _starts(initial, blocks, axes), axes)
        return tuple(np.expand_dims(result, axes) for result in results) if keepdims else results

    results = graph.each(finish, partials, *_per_row(initial, lead, axes))
    chunks = tuple(
        (1,) if one in axes else sizes for one, sizes in enumerate(lead.chunks) if keepdims or one not in axes
    )
    dropped = () if keepdims else axes
    return combiner.given(
        tuple(graph.field(results, k, t, lead, chunks, dropped) for k, t in enumerate(combiner.results))
    )


def _summarise(context: Context, fold: Fold, axis: Axes, keepdims: bool, x: Any, where: Any = None) -> Lazy:
    x = da.asarray(x)
    op, values = with_positions(fold, x, several_axes(axis, x.ndim))
    return finished(context, op, reduce(context, x=values, op=op, axis=axis, keepdims=keepdims, where=where))


@builds(_ops.reductions.position)
def position(context: Context, *, x: Lazy, largest: bool, axis: Axes, keepdims: bool, skipna: bool) -> Lazy:
    fold = summaries.position_fold(x.dtype.name, context.results.type, largest, counting=True, skipna=bool(skipna))
    return _summarise(context, fold, axis, keepdims, x)


@builds(_ops.reductions.mean)
def mean(
    context: Context, *, x: Any, axis: Axes, keepdims: bool, skipna: bool, any_order: bool, where: Any = None
) -> Lazy:
    name, result = da.asarray(x).dtype.name, context.results.type
    if any_order and isinstance(op := any_order_op("mean", da.asarray(x), context.results, skipna), Fold):
        fold = op
    elif skips_nan(name, skipna):
        fold = summaries.skipping_mean_fold(name, result)
    else:
        fold = summaries.mean_fold(name, result, counting=True)
    return _summarise(context, fold, axis, keepdims, x, where)


@builds(_ops.reductions.variance)
def variance(
    context: Context, *, x: Any, axis: Axes, ddof: float, keepdims: bool, root: bool, skipna: bool, where: Any = None
) -> Lazy:
    name = da.asarray(x).dtype.name
    make_fold = variances.skipping_variance_fold if skips_nan(name, skipna) else variances.variance_fold
    fold = make_fold(name, context.results.type, ddof, counting=True, root=root)
    return _summarise(context, fold, axis, keepdims, x, where)


@builds(_ops.reductions.minmax)
def minmax(
    context: Context, *, x: Any, axis: Axes, keepdims: bool, skipna: bool, where: Any = None, initial: Any = None
) -> tuple:
    shared: dict[str, Any] = {"x": x, "axis": axis, "keepdims": keepdims, "where": where, "skipna": skipna}
    return tuple(
        reduce(context._replace(results=result), op=op, initial=start, **shared)
        for op, result, start in zip(("min", "max"), context.results, initial or (None, None), strict=True)
    )


@builds(_ops.scans.scan)
def scan(
    context: Context, *, x: Any, op: Any, axis: Axis, exclusive: bool, reverse: bool, include_initial: bool,
    method: str, skipna: bool, any_order: bool, initial: Any = None,
) -> Any:  # fmt: skip
    graph, values, is_tuple = context.graph, lazy_values(x), isinstance(x, tuple)
    if any_order and isinstance(op := any_order_op(op, values, context.results, skipna), Fold):
        # Each chunk starts from a state, which comes as a tuple, and so its results do.
        initial, skipna = as_initial_state(op, initial), False
        op = replace(op, lift_initial=None, gives_tuple=True)
    combiner = Combiner.of(op, context.results, context.device, skipna)
    arrays = [array.ravel() if axis is None else array for array in as_tuple(values)]
    lead, axis = arrays[0], one_axis(axis or 0, arrays[0].ndim)
    options: dict[str, Any] = {"axis": axis, "reverse": reverse, "method": method, "skipna": skipna}
    options |= combiner.keywords(final=True)

    def total(*blocks: Any) -> tuple | None:
        ordered = tuple(np.flip(block, axis) for block in blocks) if reverse else blocks
        partial = combiner.fold(gathered(ordered, is_tuple), None, (axis,), lift=True)
        return partial and tuple(array.squeeze(axis) for array in partial.values)

    before = graph.carries(graph.each(total, *arrays), axis, combiner.join, reverse)
    rows, edge = _per_row(initial, lead, (axis,)), lead.numblocks[axis] - 1 if reverse else 0

    def scan_chunk(first: Any, carry: tuple | None, number: int, *rest: Any) -> tuple:
        blocks = first, *rest
        start = _starts(initial, blocks[len(arrays) :], (axis,))
        start = start and tuple(beside(blocks[0], value) for value in start)
        if carry is not None:
            carry = tuple(beside(blocks[0], np.asanyarray(value, like=blocks[0])) for value in carry)
            stacked = combiner.given(tuple(value[None] for value in carry))
            start = (
                carry
                if start is None
                else as_tuple(
                    reductions.reduce(
                        stacked, cast(Any, combiner.op), axis=0, initial=combiner.given(start), **combiner.keywords()
                    )
                )
            )
        extra = bool(include_initial and number == edge)
        given = gathered(blocks[: len(arrays)], is_tuple)
        return as_tuple(
            scans.scan(given, op, exclusive=exclusive, include_initial=extra, initial=combiner.given(start), **options)
        )

    scanned = graph.each(scan_chunk, lead, before, graphs.numbers(axis), *arrays[1:], *rows)
    sizes = (size + bool(include_initial and number == edge) for number, size in enumerate(lead.chunks[axis]))
    chunks = graphs.replaced(lead.chunks, axis, list(sizes))
    if isinstance(op, Fold):
        return graph.field(scanned, 0, dtypes.numpy_dtype(*op.results), lead, chunks)
    return combiner.given(tuple(graph.field(scanned, k, t, lead, chunks) for k, t in enumerate(combiner.results)))


@builds(_ops.scans.monotone_cumsum)
def monotone_cumsum(
    context: Context, *, x: Any, axis: Axis, exclusive: bool, reverse: bool, include_initial: bool, dtype: DType,
    method: str, skipna: bool, initial: Any = None,
) -> Any:  # fmt: skip
    """The running maximum of the sums whose last value is not zero."""
    x, along = da.asarray(x), {"reverse": reverse, "method": method, "device": context.device}
    shifted: dict[str, Any] = {"axis": axis, "exclusive": exclusive, "include_initial": include_initial, **along}
    sums = scans.cumsum(x, initial=initial, dtype=dtype, skipna=skipna, **shifted)
    if sums.dtype.kind in "biu":
        return sums
    has_risen = scans.scan((x != 0) & (x == x) if skipna else x != 0, lambda a, b: b, initial=True, **shifted)
    blanked = da.where(has_risen, sums, sums.dtype.type(-np.inf))
    return scans.cummax(blanked, axis, initial=0 if initial is None else initial, **along)
