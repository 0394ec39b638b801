"""Groups and selection in Dask arrays."""

from typing import Any

import dask.array as da
import numpy as np

from .. import groups, selection
from .._calls.options import size_argument
from .._core import dtypes
from . import graphs
from .graphs import Lazy, beside
from .states import Combiner, Partial, as_tuple, gathered, lazy_values, with_summaries


def group_reduce(ids: Any, values: Any, op: Any, dtype: Any, least: int = 0, **options: Any) -> Any:
    """`least` is the shortest that the result may be."""
    if np.ndim(ids) > 1 and options["num_groups"] is None:
        raise ValueError("num_groups is None; batches in a Dask array need it, to agree on their length")
    if options["initial"] is not None and isinstance(op, str) and op in ("mean", "argmin", "argmax"):
        raise ValueError(f"initial is given and op is {op!r}, which takes none")
    values = graphs.aligned(ids, values)[1] if np.isscalar(values) else lazy_values(values)
    return with_summaries(
        lambda v, op, t: _reduce(ids, v, op, t, least, **options), values, op, dtype, (np.ndim(ids) - 1,)
    )


def _reduce(
    ids: Any, values: Any, op: Any, dtype: Any, least: int, num_groups: Any, initial: Any, device: Any, **options: Any
) -> Any:
    arrays, is_tuple, axis = as_tuple(lazy_values(values)), isinstance(values, tuple), np.ndim(ids) - 1
    combiner, lead = Combiner.of(gathered(arrays, is_tuple), op, dtype, device), arrays[0]
    size = np.nan if num_groups is None else size_argument("num_groups", num_groups)

    def reduce_chunk(first: Any, ids: Any, *rest: Any) -> Partial:
        ids = ids.reshape(ids.shape[: axis + 1])
        first, ids = beside(ids, first), beside(first, ids)
        given, keywords = gathered((first, *rest), is_tuple), {"num_groups": num_groups, **options}
        found = as_tuple(groups.group_reduce(ids, given, **combiner.tolerant(), **combiner.keywords(), **keywords))
        counts = groups.group_reduce(ids, 1, **keywords | {"num_groups": found[0].shape[axis], "check": False})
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
        start = combiner.tolerant().get("initial") if initial is None else initial
        return combiner.finish(*combiner.stacked([partial]), None if start is None else as_tuple(start), (0,))

    partials = graphs.each(reduce_chunk, lead, graphs.spread_over(lead, ids, "ids"), *arrays[1:])
    finished = graphs.each(finish, graphs.tree(partials, axis, merge))
    chunks = graphs.replaced(lead.chunks, axis, [size])
    like = ids if isinstance(ids, da.Array) and isinstance(lead._meta, np.ndarray) else lead
    return combiner.given(tuple(graphs.field(finished, k, t, like, chunks) for k, t in enumerate(combiner.results)))


def select(x: Any, keep: Any, device: Any) -> Lazy:
    x = da.asarray(x)
    if callable(keep):
        selection.select(np.zeros((1,) * x.ndim, x.dtype), keep)  # so that a fault shows now
        kept = graphs.each(lambda block: (selection.select(block, keep, device=device),), x)
    else:
        mask = da.asarray(keep)
        if mask.ndim != 1 or dtypes.name_of(mask.dtype, "keep") != "bool":
            raise TypeError(f"keep has type {mask.dtype} and shape {mask.shape}; it must be a 1-D bool mask")
        mask = graphs.spread_over(x, mask, "keep")
        kept = graphs.each(
            lambda block, m: (selection.select(block, beside(block, m.ravel()), device=device),), x, mask
        )
    return graphs.field(kept, 0, x.dtype, x, graphs.replaced(x.chunks, 0, [np.nan] * x.numblocks[0]))
