"""Graphs over chunks. Between the first task and the last, a block is any object, such as a tuple of arrays."""

import functools
import itertools
import operator
import uuid
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask.array.utils import meta_from_array
from dask.highlevelgraph import HighLevelGraph

Lazy = Any  # a Dask array
_CARRIES_PER_TASK = 8  # more would keep more chunks in memory while they wait for their carries


class Inline(NamedTuple):
    """An argument of `each` that needs no task of its own."""

    term: Callable[[Sequence[int]], Any]  # of the graph, for the block at an index
    source: Lazy = None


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


def each(function: Callable, lead: Lazy, *others: Lazy | Inline) -> Lazy:
    """`function` of the arrays' matching blocks. An axis with one block goes with every block of the others."""
    name, given = _new_name(), (lead, *others)
    tasks = {
        (name, *at): (function, *(one.term(at) if isinstance(one, Inline) else _key(one, at) for one in given))
        for at in np.ndindex(*lead.numblocks)
    }
    inputs = [one.source if isinstance(one, Inline) else one for one in given]
    return _array(name, tasks, [array for array in inputs if array is not None], lead.chunks)


def tree(blocks: Lazy, axis: int, merge: Callable[[list], Any]) -> Lazy:
    """Dask's tree reduction, with `merge` of neighbouring blocks in order."""

    def combine(parts: Any, **_: Any) -> Any:
        return parts if isinstance(parts, np.ndarray) else merge(parts if isinstance(parts, list) else [parts])

    return da.reduction(
        blocks, lambda block, **_: block, combine, axis=axis, keepdims=True, dtype=object, concatenate=False,
        meta=blocks._meta,
    )  # fmt: skip


def carries(totals: Lazy, axis: int, join: Callable, reverse: bool = False) -> Inline:
    """For each block, the `join` of all before it along `axis`. None stands for nothing.

    One task serves several blocks, since scheduling a task costs more than a join.
    """
    name, count, tasks = _new_name(), totals.numblocks[axis], {}

    def moved(at: Sequence[int], number: int) -> tuple:
        return *at[:axis], number, *at[axis + 1 :]

    def turned(number: int) -> int:
        return count - 1 - number if reverse else number

    batches = range(0, count, _CARRIES_PER_TASK)
    for at in np.ndindex(*moved(totals.numblocks, len(batches))):
        first = batches[at[axis]]
        own = [(totals.name, *moved(at, turned(k))) for k in range(first, min(first + _CARRIES_PER_TASK, count))]
        earlier = (operator.getitem, (name, *moved(at, at[axis] - 1)), -1) if first else None
        tasks[name, *at] = (functools.partial(_running_joins, join), earlier, *own)

    def carry(at: Sequence[int]) -> tuple:
        batch, place = divmod(turned(at[axis]), _CARRIES_PER_TASK)
        return operator.getitem, (name, *moved(at, batch)), place

    return Inline(carry, _array(name, tasks, [totals], replaced(totals.chunks, axis, [1] * len(batches))))


def _running_joins(join: Callable, earlier: Any, *totals: Any) -> list:
    """What comes before each total, and after the last. They are joined among themselves first, for accuracy."""

    def joined(a: Any, b: Any) -> Any:
        return b if a is None else a if b is None else join(a, b)

    return [earlier, *(joined(earlier, running) for running in itertools.accumulate(totals, joined))]


def numbers(axis: int) -> Inline:
    """Each block's number along `axis`."""
    return Inline(lambda at: at[axis])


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
