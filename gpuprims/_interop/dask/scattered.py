"""Groups and selection in Dask arrays."""

from typing import Any

import dask.array as da
import numpy as np

from ... import _ops, groups, selection
from ..._model.functions import Function
from ..._model.operators import NAMES, Resolved
from ..._model.summaries import SUMMARIES
from . import graphs
from .builders import Context, builds, unsupported
from .graphs import Lazy, beside
from .states import Combiner, Partial, as_tuple, finished, gathered, lazy_values, summary_fold, with_positions


@builds(_ops.groups.bincount)
def bincount(context: Context, *, ids: Any, minlength: int, check: bool, weights: Any = True, size: Any = None) -> Lazy:
    return group_reduce(context, ids=ids, values=weights, op="add", check=check, num_groups=size, least=minlength)


@builds(_ops.groups.group_reduce)
def group_reduce(
    context: Context, *, ids: Any, values: Any, op: Resolved, check: bool, initial: Any = None,
    num_groups: int | None = None, ddof: float = 0, drop_negative: bool = False, deterministic: bool = True,
    least: int = 0,
) -> Any:  # fmt: skip
    """`least` is the shortest that the result may be. No statistic that is served here has a use for `ddof`."""
    if isinstance(op, str | tuple) and op not in NAMES + SUMMARIES:
        raise unsupported(f"op={op!r}")
    graph, axis = context.graph, np.ndim(ids) - 1
    if axis and num_groups is None:
        raise ValueError("num_groups is None; batches in a Dask array need it, to agree on their length")
    values = graphs.aligned(ids, values)[1] if np.isscalar(values) else lazy_values(values)
    op, values = with_positions(summary_fold(op, values, context.results), values, (axis,))
    arrays, is_tuple = as_tuple(values), isinstance(values, tuple)
    combiner, lead = Combiner.of(op, context.results, context.device), arrays[0]
    options: dict[str, Any] = {"drop_negative": drop_negative, "deterministic": deterministic, "check": check}
    keywords: dict[str, Any] = {"num_groups": num_groups, **options}
    size = np.nan if num_groups is None else num_groups

    def reduce_chunk(first: Any, ids: Any, *rest: Any) -> Partial:
        ids = ids.reshape(ids.shape[: axis + 1])
        first, ids = beside(ids, first), beside(first, ids)
        given = gathered((first, *rest), is_tuple)
        found = as_tuple(
            groups.group_reduce(ids, given, **combiner.tolerant(combiner.lifting), **combiner.keywords(), **keywords)
        )
        trusting: dict[str, Any] = {**keywords, "num_groups": found[0].shape[axis], "check": False}
        counts = groups.group_reduce(ids, 1, **trusting)
        present = np.expand_dims(counts > 0, tuple(range(axis + 1, first.ndim)))
        return Partial(found, np.broadcast_to(present, found[0].shape))

    def lengthened(part: Partial, length: int) -> Partial:
        widths = [(0, max(length - n, 0) if other == axis else 0) for other, n in enumerate(part.present.shape)]
        return Partial(tuple(np.pad(array, widths) for array in part.values), np.pad(part.present, widths))

    def merge(parts: list[Partial]) -> Partial | None:
        length = max(least, *(part.present.shape[axis] for part in parts))
        return combiner.merge([lengthened(part, length) for part in parts])

    def finish(partial: Partial) -> tuple:
        # Unlike an empty reduction, an empty group's minimum is the identity.
        start = combiner.tolerant(combiner.op).get("initial") if initial is None else initial
        return combiner.finish(*combiner.stacked([partial]), None if start is None else as_tuple(start), (0,))

    partials = graph.each(reduce_chunk, lead, graphs.spread_over(lead, ids, "ids"), *arrays[1:])
    results = graph.each(finish, graph.tree(partials, axis, merge))
    chunks = graphs.replaced(lead.chunks, axis, [size])
    like = ids if isinstance(ids, da.Array) and isinstance(lead._meta, np.ndarray) else lead
    fields = tuple(graph.field(results, k, t, like, chunks) for k, t in enumerate(combiner.results))
    return finished(context, op, combiner.given(fields))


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
