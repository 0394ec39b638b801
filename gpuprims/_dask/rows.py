"""Reductions and scans of Dask arrays, along any axis."""

from collections.abc import Callable
from typing import Any

import dask.array as da
import numpy as np

from .. import reductions, scans
from .._calls.options import one_axis, several_axes
from .._core import dtypes
from .._core.operators import Operator
from . import graphs
from .graphs import Lazy, beside
from .states import Combiner, Partial, as_tuple, gathered, lazy_values, with_summaries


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


def reduce(
    x: Any, op: Any, axis: Any = None, dtype: Any = None, initial: Any = None, where: Any = None,
    transform: Callable | None = None, keepdims: bool = False, device: Any = None,
) -> Any:  # fmt: skip
    values, is_tuple, is_masked = lazy_values(x), isinstance(x, tuple), where is not None and where is not True
    combiner, arrays = Combiner.of(values, op, dtype, device, transform), list(as_tuple(values))
    arrays = graphs.aligned(*arrays, where) if is_masked else arrays
    lead, axes = arrays[0], several_axes(axis, arrays[0].ndim)
    # An operator that does not commute finishes each axis before the one outside it, which keeps C order.
    first_axes = axes if combiner.commutes else axes[-1:]

    def fold_chunk(*blocks: Any) -> Partial | None:
        mask = beside(blocks[0], blocks[-1]) if is_masked else None
        return combiner.fold(gathered(blocks[: len(blocks) - is_masked], is_tuple), mask, first_axes, transform)

    partials = graphs.each(fold_chunk, *arrays)
    for one in reversed(axes):
        if one not in first_axes:
            partials = graphs.each(
                lambda p, one=one: p and combiner.fold(combiner.given(p.values), p.present, (one,)), partials
            )
        partials = graphs.tree(partials, one, combiner.merge)
    if any(lead.shape[one] == 0 for one in axes):  # nothing but the rows' shapes is left to read
        partials = graphs.each(
            lambda _, block: Partial(tuple(block.astype(t) for t in combiner.working)), partials, lead
        )

    def finish(partial: Partial | None, *blocks: Any) -> tuple:
        if partial is None:  # sizes were unknown, and turned out to be zero
            partial = Partial(tuple(np.zeros((0,) * lead.ndim, name, like=lead._meta) for name in combiner.working))
        results = combiner.finish(combiner.given(partial.values), partial.present, _starts(initial, blocks, axes), axes)
        return tuple(np.expand_dims(result, axes) for result in results) if keepdims else results

    finished = graphs.each(finish, partials, *_per_row(initial, lead, axes))
    chunks = tuple(
        (1,) if one in axes else sizes for one, sizes in enumerate(lead.chunks) if keepdims or one not in axes
    )
    dropped = () if keepdims else axes
    return combiner.given(
        tuple(graphs.field(finished, k, t, lead, chunks, dropped) for k, t in enumerate(combiner.results))
    )


def summarise(x: Lazy, op: str, axis: Any, dtype: Any, where: Any, keepdims: bool, device: Any) -> Lazy:
    axes = several_axes(axis, x.ndim)
    if op != "mean" and any(x.shape[one] == 0 for one in axes):
        raise ValueError(f"x has shape {x.shape} and axis is {axis}; there must be at least one value to choose from")
    return with_summaries(
        lambda v, op, t: reduce(v, op, axis, t, None, where, None, keepdims, device), x, op, dtype, axes
    )


def variance(
    x: Lazy, merge: Callable, axis: Any, dtype: Any, ddof: float, where: Any, keepdims: bool, device: Any
) -> Lazy:
    """`merge` combines (count, first value, mean minus first value, sum of squared deviations)."""
    result = dtypes.real_part(dtypes.inexact(x.dtype.name)) if dtype is None else dtypes.name_of(dtype, "dtype")
    value = "complex128" if x.dtype.kind == "c" else "float64"
    count, _, _, squares = reduce(
        x, Operator(merge, (0, 0, 0, 0), commutative=True), axis, ("float64", value, value, "float64"), None, where,
        lambda v: (1, v, 0, (v - v).real + (v - v).imag), keepdims, device,
    )  # fmt: skip
    return (squares / da.maximum(count - ddof, 0)).astype(dtypes.numpy_dtype(result))


def scan(
    x: Any, op: Any, axis: Any, exclusive: bool, reverse: bool, initial: Any, include_initial: bool, dtype: Any,
    method: str, device: Any,
) -> Any:  # fmt: skip
    values, is_tuple = lazy_values(x), isinstance(x, tuple)
    combiner = Combiner.of(values, op, dtype, device)
    arrays = [array.ravel() if axis is None else array for array in as_tuple(values)]
    lead, axis = arrays[0], one_axis(0 if axis is None else axis, arrays[0].ndim)
    options: dict[str, Any] = {"axis": axis, "reverse": reverse, "method": method, **combiner.keywords(final=True)}
    sample = tuple(np.zeros((0,) * lead.ndim, array.dtype) for array in arrays)
    on_host: dict[str, Any] = {**options, "device": None}  # a trial on no items, so that bad arguments show now
    probe = None if initial is None else combiner.given((0,) * len(sample))
    scans.scan(
        gathered(sample, is_tuple),
        op,
        exclusive=exclusive,
        include_initial=include_initial,
        initial=probe,
        **on_host,
    )

    def total(*blocks: Any) -> tuple | None:
        ordered = tuple(np.flip(block, axis) for block in blocks) if reverse else blocks
        partial = combiner.fold(gathered(ordered, is_tuple), None, (axis,))
        return partial and tuple(array.squeeze(axis) for array in partial.values)

    before = graphs.carries(graphs.each(total, *arrays), axis, combiner.join, reverse)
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
                    reductions.reduce(stacked, op, axis=0, initial=combiner.given(start), **combiner.keywords())
                )
            )
        extra = bool(include_initial and number == edge)
        given = gathered(blocks[: len(arrays)], is_tuple)
        return as_tuple(
            scans.scan(given, op, exclusive=exclusive, include_initial=extra, initial=combiner.given(start), **options)
        )

    scanned = graphs.each(scan_chunk, lead, before, graphs.numbers(axis), *arrays[1:], *rows)
    sizes = (size + bool(include_initial and number == edge) for number, size in enumerate(lead.chunks[axis]))
    chunks = graphs.replaced(lead.chunks, axis, list(sizes))
    return combiner.given(tuple(graphs.field(scanned, k, t, lead, chunks) for k, t in enumerate(combiner.results)))
