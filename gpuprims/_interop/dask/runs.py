"""Runs of equal keys in Dask arrays. All that crosses between chunks is the run that each leaves open."""

import functools
from typing import Any, NamedTuple

import numpy as np

from ... import _ops, keyed, reductions, scans
from ..._model.operators import Resolved
from . import graphs
from .builders import Context, builds, unsupported
from .graphs import Lazy, beside
from .states import Combiner, any_order_op, as_tuple, finished, gathered, lazy_values, summary_fold, with_positions


class Open(NamedTuple):
    """The last run of a stretch of chunks, as arrays of one item."""

    key: Any
    values: tuple
    is_whole: bool  # whether it is the stretch's only run


def _same(a: Any, b: Any) -> bool:
    return bool(((a == b) | ((a != a) & (b != b))).all())


def _join(combiner: Combiner, earlier: Open, later: Open) -> Open:
    if later.is_whole and _same(earlier.key, later.key):
        return Open(earlier.key, combiner.join(earlier.values, later.values), earlier.is_whole)
    return later._replace(is_whole=False)


def _last_run(runs: keyed.Runs) -> Open | None:
    if not len(runs.keys):
        return None
    return Open(runs.keys[-1:].copy(), tuple(array[-1:].copy() for array in as_tuple(runs.values)), len(runs.keys) == 1)


def _arguments(keys: Any, values: Any) -> tuple[Lazy, list[Lazy], bool]:
    """Rows of keys are brought into one chunk each, and so are features, so that only the first axis is cut."""
    arrays, ndim = list(as_tuple(lazy_values(values))), np.ndim(keys)
    arrays = [array.rechunk(dict.fromkeys(range(1, array.ndim), -1)) if array.ndim > 1 else array for array in arrays]
    return graphs.spread_over(arrays[0], keys, "keys"), arrays, ndim > 1


def _keys_of(block: Any, lead: Any, has_rows: bool) -> Any:
    return beside(lead, block if has_rows else block.reshape(len(block)))


@builds(_ops.runs.reduce_by_key)
def reduce_by_key(context: Context, *, keys: Any, values: Any, op: Resolved, trim: bool, any_order: bool) -> tuple:
    if not trim:
        raise unsupported("trim")
    graph, values, (_, results, _, _) = context.graph, lazy_values(values), context.results
    op = any_order_op(op, values, results) if any_order else op
    op, values = with_positions(summary_fold(op, values, results), values, (np.ndim(keys) - 1,))
    (keys, arrays, has_rows), is_tuple = _arguments(keys, values), isinstance(values, tuple)
    combiner, lead = Combiner.of(op, results, context.device), arrays[0]

    def reduce_chunk(keys: Any, *blocks: Any) -> keyed.Runs:
        options: dict[str, Any] = {"op": combiner.lifting, **combiner.keywords()}
        return keyed.reduce_by_key(_keys_of(keys, blocks[0], has_rows), gathered(blocks, is_tuple), **options)

    def close_runs(runs: keyed.Runs, carry: Open | None, number: int) -> tuple:
        """A chunk gives the runs that end in it or at its start. The last chunk gives the open one too."""
        found, states = runs.keys, as_tuple(runs.values)
        if carry is not None:
            merges = len(found) > 0 and _same(carry.key, found[:1])
            head = combiner.join(carry.values, tuple(array[:1] for array in states)) if merges else carry.values
            found = np.concatenate([carry.key, found[int(merges) :]])
            states = tuple(
                np.concatenate([first, rest[int(merges) :]]) for first, rest in zip(head, states, strict=True)
            )
        closed = slice(None if has_rows or number == lead.numblocks[0] - 1 else -1)
        sizes = np.diff(runs.offsets) if has_rows else None
        return (
            found[closed],
            beside(found, np.array([len(found[closed])])),
            sizes,
            *combiner.rounded(tuple(s[closed] for s in states)),
        )

    chunks = graph.each(reduce_chunk, keys, *arrays)
    before = graph.carries(
        graph.each((lambda _: None) if has_rows else _last_run, chunks), 0, functools.partial(_join, combiner)
    )
    closed = graph.each(close_runs, chunks, before, graphs.numbers(0))
    others = range(1, lead.ndim)
    unknown = (np.nan,) * lead.numblocks[0]
    shape, dropped = ((unknown,), others) if has_rows else ((unknown, *lead.chunks[1:]), ())
    results = tuple(graph.field(closed, 3 + k, t, lead, shape, dropped) for k, t in enumerate(combiner.results))
    counts = graph.field(closed, 1, np.int64, lead, ((1,) * lead.numblocks[0],), others)
    offsets = None
    if has_rows:
        rows = tuple(size * int(np.prod(lead.shape[1:-1])) for size in lead.chunks[0])
        offsets = scans.cumsum(graph.field(closed, 2, np.int64, lead, (rows,), others), include_initial=True)
    found = graph.field(closed, 0, keys.dtype, lead, (unknown,), others)
    return found, finished(context, op, combiner.given(results)), reductions.sum(counts), offsets


@builds(_ops.runs.scan_by_key)
def scan_by_key(
    context: Context, *, keys: Any, values: Any, op: Any, exclusive: bool, reverse: bool, initial: Any = None
) -> Any:
    (keys, arrays, has_rows), is_tuple = _arguments(keys, values), isinstance(values, tuple)
    graph, combiner, lead = context.graph, Combiner.of(op, context.results, context.device), arrays[0]
    step = -1 if reverse else 1

    def open_run(keys: Any, *blocks: Any) -> Open | None:
        keys, blocks = _keys_of(keys, blocks[0], False)[::step], tuple(block[::step] for block in blocks)
        return _last_run(keyed.reduce_by_key(keys, gathered(blocks, is_tuple), op, **combiner.keywords()))

    def scan_chunk(keys: Any, carry: Open | None, *blocks: Any) -> tuple:
        """The open run goes in front of the chunk as one item, and comes off again."""
        keys, blocks, kept = _keys_of(keys, blocks[0], has_rows), gathered(blocks, True), slice(None)
        if carry is not None:
            keys, kept = np.concatenate([carry.key, keys][::step]), slice(-1) if reverse else slice(1, None)
            blocks = tuple(
                np.concatenate([c, b.astype(c.dtype, copy=False)][::step])
                for c, b in zip(carry.values, blocks, strict=True)
            )
        options = {"exclusive": exclusive, "reverse": reverse, "initial": initial, **combiner.keywords(final=True)}
        return tuple(array[kept] for array in as_tuple(keyed.scan_by_key(keys, combiner.given(blocks), op, **options)))

    opens = graph.each((lambda *_: None) if has_rows else open_run, keys, *arrays)
    scanned = graph.each(
        scan_chunk, keys, graph.carries(opens, 0, functools.partial(_join, combiner), reverse), *arrays
    )
    return combiner.given(tuple(graph.field(scanned, k, t, lead, lead.chunks) for k, t in enumerate(combiner.results)))
