"""Top-k and histograms of Dask arrays: each chunk's own, joined in a tree."""

import itertools
import math
from typing import Any

import dask.array as da
import numpy as np

from ... import _ops, reductions, sorting
from ..._model import dtypes
from ..._model.aliases import Axis
from ..._ops.options import one_axis
from ..._runtime.dispatch import dispatch
from . import graphs
from .builders import Context, builds
from .graphs import Lazy, beside


@builds(_ops.sorting.topk)
def topk(context: Context, *, x: Lazy, k: int, axis: Axis, largest: bool) -> tuple[Lazy, Lazy]:
    x = x.ravel() if axis is None else x
    graph, along = context.graph, one_axis(axis or 0, x.ndim)
    if math.isnan(x.shape[along]):
        raise ValueError(
            "x has chunks of unknown length along the axis, so its indices are unknown; compute their sizes"
        )
    starts = [0, *itertools.accumulate(x.chunks[along])]

    def best_of(values: Any) -> tuple:
        return sorting.topk(values, min(k, values.shape[along]), along, largest=largest, device=context.device)

    def of_chunk(block: Any, number: int) -> tuple:
        values, indices = best_of(block)
        return values, indices + starts[number]

    def merge(parts: list[tuple]) -> tuple:
        """Earlier chunks come first, so ties still go by position."""
        values, indices = (np.concatenate(arrays, along) for arrays in zip(*parts, strict=True))
        best, places = best_of(values)
        return best, np.take_along_axis(indices, places, along)

    found = graph.tree(graph.each(of_chunk, x, graphs.numbers(along)), along, merge)
    chunks = graphs.replaced(x.chunks, along, [k])
    return graph.field(found, 0, x.dtype, x, chunks), graph.field(found, 1, np.int64, x, chunks)


@builds(_ops.searching.histogram)
def histogram(context: Context, *, x: Any, edge_type: str, check: bool, weights: Any = None, **edges: Any) -> tuple:
    if isinstance(edges.get("bins"), da.Array):
        raise TypeError("bins is a Dask array; compute it first")
    graph, device, (counted, edged) = context.graph, context.device, context.results
    lead, *lazy_weights = graphs.aligned(x) if weights is None else graphs.aligned(x, weights)

    def of_chunk(block: Any, *weights: Any) -> tuple:
        working = (beside(block, one).astype(dtypes.working(counted.type), copy=False) for one in weights)
        arguments = {"x": block, "weights": next(working, None), **edges}
        return dispatch(_ops.searching.histogram, arguments, (edge_type, check), device, None)

    def merge(parts: list[tuple]) -> tuple:
        counts = np.stack([part[0] for part in parts])
        return reductions.sum(counts, 0, dtype=counts.dtype, device=device), parts[0][1]

    found = graph.each(of_chunk, lead, *lazy_weights)
    for axis in range(lead.ndim):
        found = graph.tree(found, axis, merge)
    counts, bounds = (
        graph.field(found, place, dtypes.numpy_dtype(name), lead, (result.shape,), range(1, lead.ndim))
        for place, (result, name) in enumerate([(counted, dtypes.working(counted.type)), (edged, edged.type)])
    )
    return counts.astype(dtypes.numpy_dtype(counted.type)), bounds


@builds(_ops.searching.ends)
def refuse_ends(context: Context, *, x: Lazy) -> None:
    raise ValueError(
        "range is None, and a Dask array's is not known until it is computed; pass range, or edges as bins"
    )
