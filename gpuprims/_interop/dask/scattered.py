"""Groups and selection in Dask arrays."""

import functools
from dataclasses import replace
from typing import Any

import dask.array as da
import numpy as np

from ... import _ops, groups, selection
from ..._model import dtypes
from ..._model.folds import Fold
from ..._model.functions import Function
from ..._model.operators import NAMES, Resolved, make_beats
from ..._model.summaries import SPREADS, SUMMARIES
from ..._model.variances import variance_fold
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
    summary_fold,
    with_positions,
)


@builds(_ops.groups.bincount)
def bincount(context: Context, *, ids: Any, minlength: int, check: bool, weights: Any = True, size: Any = None) -> Lazy:
    return group_reduce(context, ids=ids, values=weights, op="add", check=check, num_groups=size, least=minlength)


def _between_chunks(op: Resolved, values: Any, result: Any, skipna: bool, ddof: float) -> Resolved:
    """What joins the chunks' partial results."""
    if op == "count":
        return "add"
    if op in SPREADS:
        return variance_fold(values.dtype.name, result.type, float(ddof), counting=True, root=op == "std")
    fold = summary_fold(op, values, result)
    if skipna and isinstance(fold, Fold) and fold.indexed:  # values travel with positions, so NaN loses, not leaves
        beats = make_beats(op == "argmax", values.dtype.name, skip_nan=True)
        return replace(fold, combine=Function.of(lambda a, b: b if beats(a[0], b[0]) else a))
    return fold


def _as_number(fill_value: Any) -> Any:
    if isinstance(fill_value, da.Array):
        raise TypeError("fill_value is a Dask array; compute it first")
    return fill_value.item() if hasattr(fill_value, "item") else fill_value


@builds(_ops.groups.group_reduce)
def group_reduce(
    context: Context, *, ids: Any, values: Any, op: Resolved, check: bool, initial: Any = None,
    fill_value: Any = None, num_groups: int | None = None, skipna: bool = False, ddof: float = 0,
    drop_negative: bool = False, deterministic: bool = True, any_order: bool = False, least: int = 0,
) -> Any:  # fmt: skip
    """`least` is the shortest that the result may be."""
    if isinstance(op, str | tuple) and op not in (*NAMES, *SUMMARIES, *SPREADS, "count"):
        raise unsupported(f"op={op!r}")
    graph, axis = context.graph, np.ndim(ids) - 1
    if axis and num_groups is None:
        raise ValueError("num_groups is None; batches in a Dask array need it, to agree on their length")
    values = graphs.aligned(ids, values)[1] if np.isscalar(values) else lazy_values(values)
    is_count, skipna = op == "count", bool(skipna) and dtypes.kind(as_tuple(values)[0].dtype.name) in "fc"
    if any_order:
        op = any_order_op(op, values, context.results)
        initial = as_initial_state(op, initial)
    op, values = with_positions(_between_chunks(op, values, context.results, skipna, ddof), values, (axis,))
    arrays, is_tuple = as_tuple(values), isinstance(values, tuple)
    combiner, lead = Combiner.of(op, context.results, context.device), arrays[0]
    options: dict[str, Any] = {"drop_negative": drop_negative, "deterministic": deterministic, "check": check}
    keywords: dict[str, Any] = {"num_groups": num_groups, **options}
    size = np.nan if num_groups is None else num_groups

    def reduce_chunk(first: Any, ids: Any, *rest: Any) -> Partial:
        ids = ids.reshape(ids.shape[: axis + 1])
        first, ids = beside(ids, first), beside(first, ids)
        # Skipping leaves each feature a count of its own.
        counted = first if skipna or is_count else 1
        counts = groups.group_reduce(ids, counted, "count" if counted is first else "add", skipna=skipna, **keywords)
        present = np.expand_dims(counts > 0, tuple(range(counts.ndim, first.ndim)))
        if is_count:
            return Partial((counts,), present)
        trusting: dict[str, Any] = {**keywords, "num_groups": counts.shape[axis], "check": False}
        lifting: dict[str, Any] = (
            combiner.tolerant(combiner.lifting) | combiner.keywords() | {"skipna": skipna and not is_tuple}
        )
        found = as_tuple(groups.group_reduce(ids, gathered((first, *rest), is_tuple), **lifting, **trusting))
        return Partial(found, np.broadcast_to(present, found[0].shape))

    def lengthened(part: Partial, length: int) -> Partial:
        widths = [(0, max(length - n, 0) if other == axis else 0) for other, n in enumerate(part.present.shape)]
        return Partial(tuple(np.pad(array, widths) for array in part.values), np.pad(part.present, widths))

    def merge(parts: list[Partial]) -> Partial | None:
        length = max(least, *(part.present.shape[axis] for part in parts))
        return combiner.merge([lengthened(part, length) for part in parts])

    def finish(partial: Partial) -> tuple:
        """The results, and then which groups have items."""
        # Unlike an empty reduction, an empty group's minimum is the identity.
        start = combiner.tolerant(combiner.op).get("initial") if initial is None else initial
        last = combiner if fill_value is None else replace(combiner, op=combiner.tolerant(combiner.op)["op"])
        return *last.finish(*last.stacked([partial]), None if start is None else as_tuple(start), (0,)), partial.present

    def fill(block: Any, finishing: tuple, value: Any) -> tuple:
        return (np.where(finishing[-1], block, beside(block, np.asarray(value, block.dtype))),)

    partials = graph.each(reduce_chunk, lead, graphs.spread_over(lead, ids, "ids"), *arrays[1:])
    results = graph.each(finish, graph.tree(partials, axis, merge))
    chunks = graphs.replaced(lead.chunks, axis, [size])
    like = ids if isinstance(ids, da.Array) and isinstance(lead._meta, np.ndarray) else lead
    fields = tuple(graph.field(results, k, t, like, chunks) for k, t in enumerate(combiner.results))
    found = finished(context, op, combiner.given(fields))
    if fill_value is None:
        return found
    filled = tuple(
        graph.field(graph.each(functools.partial(fill, value=value), array, results), 0, array.dtype, like, chunks)
        for array, value in zip(as_tuple(found), map(_as_number, as_tuple(fill_value)), strict=True)
    )
    return filled if isinstance(found, tuple) else filled[0]


@builds(_ops.selection.select)
def select(context: Context, *, x: Any, keep: Any, trim: bool) -> Lazy:
    if not trim:
        raise unsupported("trim")
    graph, device, x = context.graph, context.device, da.asarray(x)
    if isinstance(keep, Function):
        selection.select(np.zeros(1, x.dtype), keep)  # so that a function that cannot be compiled shows now
        kept = graph.each(lambda block: (selection.select(block, keep, device=device),), x)
    else:
        mask = graphs.spread_over(x, keep, "keep")
        kept = graph.each(lambda block, m: (selection.select(block, beside(block, m.ravel()), device=device),), x, mask)
    return graph.field(kept, 0, x.dtype, x, graphs.replaced(x.chunks, 0, [np.nan] * x.numblocks[0]))
