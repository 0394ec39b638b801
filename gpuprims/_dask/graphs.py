"""Graphs over chunks. Between the first task and the last, a block is any object, such as a tuple of arrays."""

import functools
import operator
import uuid
from collections.abc import Callable, Sequence
from typing import Any

import dask.array as da
import numpy as np
from dask.array.utils import meta_from_array
from dask.highlevelgraph import HighLevelGraph

Lazy = Any  # a Dask array


def aligned(*arrays: Any) -> list[Lazy]:
    """Arrays and scalars of one shape, in the same chunks."""
    lazy = [da.asarray(array) for array in arrays]
    return lazy if len({array.chunks for array in lazy}) == 1 else list(da.broadcast_arrays(*lazy))


def spread_over(lead: Lazy, array: Any, argument: str) -> Lazy:
    """An array whose shape starts `lead`'s, in its chunks, with axes of length one after it."""
    array = da.asarray(array)
    if array.chunks != lead.chunks[: array.ndim]:
        if not array.ndim or array.shape != lead.shape[: array.ndim]:
            raise ValueError(f"{argument} has shape {array.shape}; it must begin the values' shape, {lead.shape}")
        array = array.rechunk(lead.chunks[: array.ndim])
    return array[(..., *[None] * (lead.ndim - array.ndim))] if array.ndim < lead.ndim else array


def beside(lead: Any, array: Any) -> Any:
    """A small or generated host array, moved to where the chunk `lead` is."""
    return np.asarray(array, like=lead) if isinstance(array, np.ndarray) and not isinstance(lead, np.ndarray) else array


def _new_name() -> str:
    return f"gpuprims-{uuid.uuid4().hex}"


def _key(array: Lazy, index: Sequence[int]) -> tuple:
    return array.name, *(place if count > 1 else 0 for place, count in zip(index, array.numblocks, strict=True))


def _array(name: str, tasks: dict, inputs: Sequence[Lazy], chunks: tuple, meta: Any = None) -> Lazy:
    meta = np.empty((0,) * len(chunks), object) if meta is None else meta
    return da.Array(HighLevelGraph.from_collections(name, tasks, dependencies=inputs), name, chunks, meta=meta)


def each(function: Callable, *arrays: Lazy) -> Lazy:
    """`function` of the arrays' matching blocks. An axis with one block goes with every block of the others."""
    name, lead = _new_name(), arrays[0]
    tasks = {(name, *at): (function, *(_key(array, at) for array in arrays)) for at in np.ndindex(*lead.numblocks)}
    return _array(name, tasks, arrays, lead.chunks)


def tree(blocks: Lazy, axis: int, merge: Callable[[list], Any]) -> Lazy:
    """Dask's tree reduction, with `merge` of neighbouring blocks in order."""

    def combine(parts: Any, **_: Any) -> Any:
        return parts if isinstance(parts, np.ndarray) else merge(parts if isinstance(parts, list) else [parts])

    return da.reduction(
        blocks, lambda block, **_: block, combine, axis=axis, keepdims=True, dtype=object, concatenate=False,
        meta=blocks._meta,
    )  # fmt: skip


def carries(totals: Lazy, axis: int, join: Callable, reverse: bool = False) -> Lazy:
    """For each block, the `join` of all before it along `axis`. None stands for nothing.

    The joins form a Fenwick tree: two tasks for each block, a tree's rounding error, and no need to look ahead.
    """
    name, count = _new_name(), totals.numblocks[axis]
    tasks: dict[tuple, tuple] = {}
    joined = functools.partial(_join_all, join)
    for rest in np.ndindex(*(1 if other == axis else size for other, size in enumerate(totals.numblocks))):

        def key(layer: str, number: int, rest: tuple = rest) -> tuple:
            return layer, *rest[:axis], count - 1 - number if reverse else number, *rest[axis + 1 :]

        tasks[key(name, 0)] = (joined,)
        for done in range(1, count):
            span = done & -done
            children = [key(f"{name}-node", done - 1 - (span >> k)) for k in range(1, span.bit_length())]
            tasks[key(f"{name}-node", done - 1)] = (joined, *children, key(totals.name, done - 1))
            tasks[key(name, done)] = (joined, key(name, done - span), key(f"{name}-node", done - 1))
    return _array(name, tasks, [totals], totals.chunks)


def numbers(array: Lazy, axis: int) -> Lazy:
    """Each block's number along `axis`, for `each`."""
    return da.arange(array.numblocks[axis], chunks=1)[
        tuple(slice(None) if a == axis else None for a in range(array.ndim))
    ]


def _join_all(join: Callable, *parts: Any) -> Any:
    present = [part for part in parts if part is not None]
    return functools.reduce(join, present) if present else None


def field(blocks: Lazy, place: int, dtype: Any, like: Lazy, chunks: tuple, dropped: Sequence[int] = ()) -> Lazy:
    """An ordinary array, from one member of each block. The `dropped` axes, of one block each, are gone from it."""
    name = _new_name()
    tasks = {
        (name, *(number for axis, number in enumerate(at) if axis not in dropped)): (
            operator.getitem,
            _key(blocks, at),
            place,
        )
        for at in np.ndindex(*blocks.numblocks)
    }
    return _array(name, tasks, [blocks], chunks, meta_from_array(like, len(chunks), dtype))


def replaced(chunks: tuple, axis: int, sizes: Sequence) -> tuple:
    return *chunks[:axis], tuple(sizes), *chunks[axis + 1 :]
