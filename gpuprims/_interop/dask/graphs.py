"""Graphs over chunks. Between the first task and the last, a block is any object, such as a tuple of arrays."""

import functools
import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask.array.utils import meta_from_array
from dask.highlevelgraph import HighLevelGraph

from ... import _tuning as tuning

Lazy = Any  # a Dask array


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


def _key(array: Lazy, index: Sequence[int]) -> tuple:
    return array.name, *(place if count > 1 else 0 for place, count in zip(index, array.numblocks, strict=True))


def _array(name: str, tasks: dict, inputs: Sequence[Lazy], chunks: tuple, meta: Any = None) -> Lazy:
    meta = np.empty((0,) * len(chunks), object) if meta is None else meta
    return da.Array(HighLevelGraph.from_collections(name, tasks, dependencies=inputs), name, chunks, meta=meta)


class Graph:
    """The layers of one call. They are named by the call's token and their order, so equal calls share their tasks."""

    def __init__(self, token: str) -> None:
        self._names = (f"gpuprims-{number}-{token}" for number in itertools.count())

    def each(self, function: Callable, lead: Lazy, *others: Lazy | Inline) -> Lazy:
        """`function` of the arrays' matching blocks. An axis with one block goes with every block of the others."""
        name, given = next(self._names), (lead, *others)
        tasks = {
            (name, *at): (function, *(one.term(at) if isinstance(one, Inline) else _key(one, at) for one in given))
            for at in np.ndindex(*lead.numblocks)
        }
        inputs = [one.source if isinstance(one, Inline) else one for one in given]
        return _array(name, tasks, [array for array in inputs if array is not None], lead.chunks)

    def tree(self, blocks: Lazy, axis: int, merge: Callable[[list], Any]) -> Lazy:
        """Merges neighbouring blocks along `axis`, in order and a few at a time, until one is left."""
        while True:
            name, count = next(self._names), blocks.numblocks[axis]
            firsts, tasks = range(0, count, tuning.interop.DASK_MERGES), {}
            for at in np.ndindex(*_moved(blocks.numblocks, axis, len(firsts))):
                some = range(firsts[at[axis]], min(firsts[at[axis]] + tuning.interop.DASK_MERGES, count))
                tasks[name, *at] = (merge, [(blocks.name, *_moved(at, axis, number)) for number in some])
            blocks = _array(name, tasks, [blocks], replaced(blocks.chunks, axis, [1] * len(firsts)))
            if len(firsts) == 1:
                return blocks

    def carries(self, totals: Lazy, axis: int, join: Callable, reverse: bool = False) -> Inline:
        """For each block, the `join` of all before it along `axis`. None stands for nothing.

        One task serves several blocks, since scheduling a task costs more than a join.
        """
        name, count, tasks = next(self._names), totals.numblocks[axis], {}

        def turned(number: int) -> int:
            return count - 1 - number if reverse else number

        batches = range(0, count, tuning.interop.DASK_CARRIES)
        for at in np.ndindex(*_moved(totals.numblocks, axis, len(batches))):
            some = range(batches[at[axis]], min(batches[at[axis]] + tuning.interop.DASK_CARRIES, count))
            own = [(totals.name, *_moved(at, axis, turned(number))) for number in some]
            earlier = (operator.getitem, (name, *_moved(at, axis, at[axis] - 1)), -1) if at[axis] else None
            tasks[name, *at] = (functools.partial(_running_joins, join), earlier, *own)

        def carry(at: Sequence[int]) -> tuple:
            batch, place = divmod(turned(at[axis]), tuning.interop.DASK_CARRIES)
            return operator.getitem, (name, *_moved(at, axis, batch)), place

        return Inline(carry, _array(name, tasks, [totals], replaced(totals.chunks, axis, [1] * len(batches))))

    def field(
        self, blocks: Lazy, place: int, dtype: Any, like: Lazy, chunks: tuple, dropped: Sequence[int] = ()
    ) -> Lazy:
        """An ordinary array, from one member of each block. The `dropped` axes, of one block each, are gone from it."""
        name, tasks = next(self._names), {}
        for at in np.ndindex(*blocks.numblocks):
            kept = (number for axis, number in enumerate(at) if axis not in dropped)
            tasks[name, *kept] = operator.getitem, _key(blocks, at), place
        return _array(name, tasks, [blocks], chunks, meta_from_array(like, len(chunks), dtype))


def _moved(at: Sequence[int], axis: int, number: int) -> tuple:
    return *at[:axis], number, *at[axis + 1 :]


def _running_joins(join: Callable, earlier: Any, *totals: Any) -> list:
    """What comes before each total, and after the last. They are joined among themselves first, for accuracy."""

    def joined(a: Any, b: Any) -> Any:
        return b if a is None else a if b is None else join(a, b)

    return [earlier, *(joined(earlier, running) for running in itertools.accumulate(totals, joined))]


def numbers(axis: int) -> Inline:
    """Each block's number along `axis`."""
    return Inline(lambda at: at[axis])


def replaced(chunks: tuple, axis: int, sizes: Sequence) -> tuple:
    return *chunks[:axis], tuple(sizes), *chunks[axis + 1 :]
