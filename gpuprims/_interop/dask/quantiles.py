"""Quantiles of Dask arrays, which are exact.

Along an axis, the array is rechunked so that each row lies in one chunk. Of the whole array, the wanted values are
narrowed down a digit at a time, as in `_algorithms/quantile/digits.py`: only counts of digits leave a chunk.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask.array.utils import meta_from_array

from ... import _ops, groups
from ... import _tuning as tuning
from ..._algorithms.quantile.problem import METHODS, neighbours
from ..._model import dtypes
from ..._model.aliases import Axes
from ..._ops.options import several_axes
from ..._runtime.dispatch import dispatch
from .builders import Context, builds
from .graphs import Lazy, beside


class _Asked(NamedTuple):
    fractions: tuple[float, ...]
    method: str
    skipna: bool


class _Counts(NamedTuple):
    digits: np.ndarray  # a row for each distinct prefix
    items: int  # with the NaN


class _Targets(NamedTuple):
    """Two for each quantile."""

    prefixes: np.ndarray  # the settled digits of their ranks
    wanted: list[int]  # their places among the items that start so
    numbers: int  # how many items are not NaN
    items: int


@builds(_ops.quantiles.quantile)
@builds(_ops.quantiles.quantiles)
def quantile(context: Context, *, x: Lazy, q: Any = 0.5, axis: Axes, method: str, skipna: bool, keepdims: bool) -> Lazy:
    asked, axes = _Asked(q if isinstance(q, tuple) else (q,), method, skipna), several_axes(axis, x.ndim)
    is_whole = len(axes) == x.ndim and x.npartitions > 1 and asked.fractions
    found = _of_all(context, x, asked) if is_whole else _of_rows(context, x, axes, asked)
    kept = (0 if one in axes and not keepdims else slice(None) for one in range(x.ndim))
    return found[(slice(None) if isinstance(q, tuple) else 0, *kept)]


def _of_rows(context: Context, x: Lazy, axes: tuple[int, ...], asked: _Asked) -> Lazy:
    if any(x.numblocks[one] > 1 for one in axes):
        x = x.rechunk({one: -1 if one in axes else "auto" for one in range(x.ndim)})
    options, device = (asked.fractions, axes, asked.method, asked.skipna, True), context.device
    chunks = (len(asked.fractions),), *((1,) if one in axes else sizes for one, sizes in enumerate(x.chunks))
    meta = meta_from_array(x, x.ndim + 1, dtypes.numpy_dtype(context.results.type))
    return da.map_blocks(partial(_of_chunk, options, device), x, new_axis=0, chunks=chunks, meta=meta)


def _of_chunk(options: tuple, device: Any, block: Any) -> Any:
    return dispatch(_ops.quantiles.quantiles, {"x": block}, options, device, None)


def _of_all(context: Context, x: Lazy, asked: _Asked) -> Lazy:
    graph, width = context.graph, 8 * x.dtype.itemsize
    bits = min(width, 16 if len(asked.fractions) <= tuning.interop.MOST_QUANTILES_BY_WIDE_DIGITS else 8)
    targets: list[Lazy] = []  # none before the first pass
    for shift in range(width - bits, -1, -bits):
        counts = graph.each(partial(_count, shift, bits, context.device), x, *targets)
        for axis in range(x.ndim):
            counts = graph.tree(counts, axis, _added)
        targets = [graph.each(partial(_settle, bits, asked), counts, *targets)]

    dtype = dtypes.numpy_dtype(context.results.type)
    results = graph.each(partial(_interpolate, asked, x._meta, dtype), *targets)
    flat = graph.field(results, 0, dtype, x, ((len(asked.fractions),),), range(1, x.ndim))
    return flat[(slice(None), *[None] * x.ndim)]


def _top_bit(dtype: np.dtype) -> Any:
    return np.dtype(f"u{dtype.itemsize}").type(1 << (8 * dtype.itemsize - 1))


def _ranks(numbers: Any) -> Any:
    """Unsigned integers in the same order."""
    top, kind = _top_bit(numbers.dtype), dtypes.kind(numbers.dtype.name)
    bits = numbers.view(top.dtype)
    return np.where(bits >= top, ~bits, bits | top) if kind == "f" else bits ^ top if kind == "i" else bits


def _values(ranks: np.ndarray, dtype: np.dtype) -> np.ndarray:
    top, kind = _top_bit(dtype), dtypes.kind(dtype.name)
    ranks = ranks.astype(top.dtype)
    bits = np.where(ranks >= top, ranks ^ top, ~ranks) if kind == "f" else ranks ^ top if kind == "i" else ranks
    return bits.view(dtype)


def _count(shift: int, bits: int, device: Any, block: Any, targets: _Targets | None = None) -> _Counts:
    starts = _ranks(block[block == block]).astype(np.uint64) >> np.uint64(shift)
    counters, rows = (starts & np.uint64((1 << bits) - 1)).astype(np.int64), 1
    if targets:
        prefixes, own = beside(block, np.unique(targets.prefixes)), starts >> np.uint64(bits)
        row, rows = np.minimum(np.searchsorted(prefixes, own), prefixes.size - 1), prefixes.size
        counters = (counters + (row << bits))[prefixes[row] == own]
    counts = groups.bincount(counters, size=rows << bits, check=False, device=device)
    return _Counts((counts if isinstance(counts, np.ndarray) else counts.get()).reshape(rows, -1), block.size)


def _added(parts: list[_Counts]) -> _Counts:
    return _Counts(np.sum([part.digits for part in parts], 0), sum(part.items for part in parts))


def _neighbours(asked: _Asked, numbers: int) -> list[tuple[int, int, float]]:
    return [neighbours(fraction, numbers, METHODS.index(asked.method)) for fraction in asked.fractions]


def _settle(bits: int, asked: _Asked, counts: _Counts, targets: _Targets | None = None) -> _Targets:
    if targets is None:
        numbers = int(counts.digits.sum())
        places = [place for below, above, _ in _neighbours(asked, numbers) for place in (below, above)]
        targets = _Targets(np.zeros(len(places), np.uint64), places, numbers, counts.items)
    rows = np.unique(targets.prefixes, return_inverse=True)[1]
    starts = np.cumsum(counts.digits, 1) - counts.digits
    digits = [np.searchsorted(starts[row], place, "right") - 1 for row, place in zip(rows, targets.wanted, strict=True)]
    prefixes = (targets.prefixes << np.uint64(bits)) | np.array(digits, np.uint64)
    return targets._replace(prefixes=prefixes, wanted=(targets.wanted - starts[rows, digits]).tolist())


def _interpolate(asked: _Asked, like: Any, dtype: np.dtype, targets: _Targets) -> tuple:
    """Each is a quantile of its two neighbours, and so is rounded as that of any other array."""
    if not targets.numbers and dtypes.kind(dtype.name) != "f":
        raise ValueError("x is empty; there must be at least one value to pick")
    if not targets.numbers or (targets.numbers < targets.items and not asked.skipna):
        return (beside(like, np.full(len(asked.fractions), math.nan, dtype)),)
    pairs = _values(targets.prefixes, like.dtype).reshape(-1, 2)
    results = [
        dispatch(_ops.quantiles.quantile, {"x": pair, "q": part}, (None, asked.method, False, False), None, None)
        for pair, (_, _, part) in zip(pairs, _neighbours(asked, targets.numbers), strict=True)
    ]
    return (beside(like, np.array(results, dtype)),)
