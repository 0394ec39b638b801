"""The one list of example calls, which every sweep reads. A new primitive adds an entry to `EXAMPLES`.

An example takes its arrays from `d`, whose names are those of `layouts`. Sweeps fill it with real arrays of any
library, or with descriptions of arrays of any size.
"""

import enum
import gc
import zlib
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

import gpuprims as gp

GROUPS = 300


class Sizes(NamedTuple):
    items: int
    rows: int
    width: int
    segments: int = 51  # of the rows


def layouts(sizes):
    """Each input's shape and type."""
    items, rows, width, segments = sizes
    groups = [
        ((items,), {"x": "float32", "ids": "int32", "keys": "int32", "counts": "int32", "doubles": "float64"}),
        ((items,), {"keep": "bool", "rare": "bool", "text": "uint8", "target": "uint8", "longs": "int64"}),
        ((rows,), {"scores": "float32", "chosen": "bool"}),
        ((rows,), {"starts": "int32", "places": "int32", "lengths": "int32", "picks": "int32"}),
        ((rows, width), {"wide": "float32", "spare": "float32", "wide_doubles": "float64", "batched": "int32"}),
        ((items // 4, 4), {"narrow": "float32"}),
        ((width, rows, 3), {"cube": "float32"}),
        ((rows + 1,), {"offsets": "int32"}),
        ((segments + 1,), {"row_offsets": "int32"}),
    ]
    return {name: (shape, dtype) for shape, types in groups for name, dtype in types.items()}


def inputs(seed=0, rows=6000):
    """Host arrays from integer arithmetic alone, so that they are the same under any NumPy."""
    size, count = 40 * rows, np.arange(40 * rows, dtype=np.uint64)
    noise = ((count + np.uint64(seed << 20)) ** 2 * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(40)).astype(np.int64)
    starts = np.arange(0, size, 40)
    special = {
        "ids": noise % GROUPS,
        "keys": np.cumsum(noise % 50 == 0),
        "counts": np.roll(np.arange(size) % 2 * 2, seed),
        "keep": noise % 3 == 0,
        "rare": noise % 50 == 0,
        "chosen": noise % 2 == 0,
        "text": noise % 251,
        "target": [0],
        "longs": noise,
        "starts": starts,
        "places": starts[::-1],
        "lengths": noise % 41,
        "picks": np.roll(np.arange(rows), seed),
        "batched": noise % 7,
        "offsets": np.r_[0, np.sort(noise[: rows - 1] % size), size],
        "row_offsets": np.r_[0, np.sort(noise[:50] % rows), rows],
    }
    floats = noise / 2**23 - 0.9
    return {
        name: np.resize(np.asarray(special.get(name, floats), dtype), shape)
        for name, (shape, dtype) in layouts(Sizes(size, rows, 40)).items()
    }


class Needs(enum.Flag):
    """What a call needs of its surroundings."""

    NOTHING = 0
    WAITING = enum.auto()  # the host waits for a length, or for a check of the data
    WRITING = enum.auto()  # to one of its arguments
    OPERATOR = enum.auto()  # a user's own function
    VARIES = enum.auto()  # its last bits may change from run to run
    RESULTS = enum.auto()  # it passes one call's results to the next, so they must be real arrays


class Kernels(enum.Enum):
    """What `test_compiled_kernels.py` holds the kernels of an example's first call to."""

    BORROWED = "nothing: they are another example's, but for the operator or the layout"
    FIT = "they are within the limits of every GPU"
    IN_REGISTERS = "as FIT, with no local memory"
    STAGED = "as IN_REGISTERS, and tiles arrive by the widest copy"
    GLOBAL_ONLY = "as IN_REGISTERS, with no shared memory, barrier or atomic"


WAITS, WRITES, OPERATOR, VARIES, RESULTS = Needs
BORROWED, FIT, IN_REGISTERS, STAGED, GLOBAL_ONLY = Kernels
LARGE = Sizes(items=1 << 28, rows=1 << 21, width=128)


class Example(NamedTuple):
    name: str  # a public function's, perhaps followed by ": case"
    call: Callable  # of `d`. It gives an array, or a sequence of arrays and `Valid`
    kernels: Kernels = BORROWED
    needs: Needs = Needs.NOTHING
    compiled_at: Sizes = LARGE  # sizes at which it reaches those kernels

    @property
    def function(self):
        return self.name.partition(":")[0]

    @property
    def is_traceable(self):
        """Whether a compiler such as `torch.compile` can take all of it into one graph."""
        return not self.needs & (WAITS | WRITES | OPERATOR)


class Valid(NamedTuple):
    """An untrimmed result."""

    array: object
    length: object


def _valid(runs):
    return [Valid(runs.keys, runs.count), Valid(runs.values, runs.count)]


def _plain(name):
    return Example(name, lambda d: getattr(gp, name)(d.x))


def _sums(groups, d, **keywords):
    return gp.group_reduce(d.ids, d.x, num_groups=groups, check=False, **keywords)


def _transformed_sums(d):
    half = np.float32(0.5)
    return gp.group_reduce(d.ids, (d.x, d.keep), num_groups=GROUPS, check=False, transform=lambda v: v[0] * v[1] * half)


def _grouped(d):
    groups = gp.Groups(d.lengths, 41, check=False)
    means, medians = groups.reduce(
        d.wide, ["mean", "median"], index=d.picks, weights=d.starts, dtype="float32", check=False
    )
    return [means, medians, groups.gather(means), groups.scan(d.wide), groups.softmax(d.wide), groups.order]


def _of_long_segments(function, *options):
    def call(d):
        offsets = gp.scan(gp.bincount(d.counts, size=3, check=False), include_initial=True)
        return function(d.x, offsets, *options, check=False)

    return call


def _tokens(d):
    tokens, _ = gp.sample(d.wide, d.picks, temperature=0.5, top_k=d.lengths, top_p=0.9)
    return tokens


def _length(array):
    return array.shape[0]


def _enough(d):
    """A number of groups for `d.ids` that changes with the sizes."""
    return GROUPS + _length(d.picks)


# A function's checksum in checksums.json runs through its entries here, in this order.
RECORDED = [
    Example("sum", lambda d: gp.sum(d.x), STAGED),
    Example("sum: recursive", lambda d: gp.sum(d.x, method="recursive"), FIT),
    Example("sum: wide columns", lambda d: gp.sum(d.wide, 0), IN_REGISTERS),
    Example("sum: short rows", lambda d: gp.sum(d.wide, 1), STAGED, compiled_at=LARGE._replace(rows=1 << 26, width=4)),
    Example("sum: narrow columns", lambda d: gp.sum(d.narrow, 0)),
    Example("cumsum", lambda d: gp.cumsum(d.x), STAGED),
    Example("cumsum: blelloch", lambda d: gp.cumsum(d.x, method="blelloch"), GLOBAL_ONLY),
    Example("cumsum: wide columns", lambda d: gp.cumsum(d.wide, 0), FIT),
    Example("cumsum: short rows", lambda d: gp.cumsum(d.wide, 1), STAGED),
    Example("cumsum: narrow columns", lambda d: gp.cumsum(d.narrow, 0), STAGED),
    Example("cumsum: monotone", lambda d: gp.cumsum(d.x, monotone=True), IN_REGISTERS),
    Example("reduce", lambda d: gp.reduce(d.x, lambda a, b: a + b), needs=OPERATOR),
    Example("scan", lambda d: gp.scan(d.x, reverse=True, initial=1, include_initial=True)),
    *map(_plain, ("prod", "min", "max", "minmax", "any", "all", "argmin", "argmax", "mean", "var", "std")),
    *map(_plain, ("logsumexp", "cumprod", "cummin", "cummax", "logcumsumexp", "argsort")),
    Example("linear_recurrence", lambda d: gp.linear_recurrence(0.5, d.x)),
    Example(
        "linear_recurrence: packed",
        lambda d: gp.linear_recurrence(0.5, d.wide, axis=0, offsets=d.row_offsets, check=False),
    ),
    Example("sum_by_key", lambda d: _valid(gp.sum_by_key(d.keys, d.x, trim=False)), STAGED),
    Example("sum_by_key: short runs", lambda d: _valid(gp.sum_by_key(d.ids, d.x, trim=False))),
    Example("reduce_by_key", lambda d: _valid(gp.reduce_by_key(d.keys, d.x, "max", trim=False))),
    Example("run_length_encode", lambda d: _valid(gp.run_length_encode(d.keys, trim=False))),
    Example("scan_by_key", lambda d: gp.scan_by_key(d.keys, d.x), STAGED),
    Example("segment_reduce", lambda d: gp.segment_reduce(d.x, d.offsets, check=False), STAGED),
    Example("segment_reduce: features", lambda d: gp.segment_reduce(d.wide, d.row_offsets, check=False), IN_REGISTERS),
    Example("segment_scan", lambda d: gp.segment_scan(d.x, d.offsets, check=False), STAGED),
    Example("segment_scan: features", lambda d: gp.segment_scan(d.wide, d.row_offsets, check=False)),
    Example("group_reduce: 16 groups", partial(_sums, 16)),
    Example("group_reduce: 300 groups", partial(_sums, GROUPS)),
    Example("group_reduce: 10,000 groups", partial(_sums, 10_000)),
    Example("group_reduce: 5,000,000 groups", partial(_sums, 5_000_000)),
    Example("group_reduce: means", partial(_sums, GROUPS, op="mean")),
    Example("group_reduce: features", lambda d: gp.group_reduce(d.lengths, d.wide, num_groups=41, check=False)),
    Example(
        "group_reduce: short batches",
        lambda d: gp.group_reduce(d.batched, d.wide, num_groups=7, check=False),
        IN_REGISTERS,
        compiled_at=LARGE._replace(rows=9999, width=64),
    ),
    Example("Groups", _grouped, needs=RESULTS),
    Example("group_by", lambda d: [(groups := gp.group_by((d.ids, d.keep))).ids, *groups.keys], needs=WAITS | RESULTS),
    Example("bincount", lambda d: gp.bincount(d.ids, size=GROUPS, check=False), IN_REGISTERS),
    Example("bincount: 10,000 bins", lambda d: gp.bincount(d.ids, size=10_000, check=False)),
    Example("select", lambda d: [Valid(*gp.select(d.x, d.keep, trim=False))], STAGED),
    Example("select: few", lambda d: [Valid(*gp.select(d.x, d.rare, trim=False))]),
    Example("flatnonzero", lambda d: [Valid(*gp.flatnonzero(d.keep, trim=False))]),
    Example("repeat", lambda d: gp.repeat(d.x, d.counts, size=_length(d.x), check=False), FIT),
    Example("sort", lambda d: gp.sort(d.x)),
    Example("sort: rows", lambda d: gp.sort(d.wide)),
    Example("sort_by_key", lambda d: gp.sort_by_key(d.ids, d.x)),
    Example("unique", lambda d: gp.unique(d.ids, return_inverse=True, return_counts=True), needs=WAITS | RESULTS),
    Example("lexsort", lambda d: gp.lexsort((d.x, d.keep, d.ids)), needs=RESULTS),
    Example("isin", lambda d: gp.isin(d.keys, d.starts)),
    Example("topk: rows", lambda d: gp.topk(d.wide, 3)),
    Example("topk: few", lambda d: gp.topk(d.x, min(_length(d.x), 50))),
    Example("topk: a quarter", lambda d: gp.topk(d.x, _length(d.x) // 4)),
    Example("median", lambda d: gp.median(d.x), IN_REGISTERS),
    Example("quantile", lambda d: gp.quantile(d.wide, [0.1, 0.9], 0), IN_REGISTERS, compiled_at=Sizes(0, 4000, 999)),
    Example("rolling", lambda d: gp.rolling(d.wide, 100, "max", axis=0, center=True), GLOBAL_ONLY),
    Example("softmax", lambda d: gp.softmax(d.wide), IN_REGISTERS),
    Example("sample", _tokens, IN_REGISTERS, compiled_at=Sizes(0, 256, 128_256)),
    Example("searchsorted", lambda d: gp.searchsorted(d.keys, d.ids)),
    Example("searchsorted: few", lambda d: gp.searchsorted(d.keys, d.lengths, "right")),
    Example("histogram", lambda d: gp.histogram(d.x, 50, (-1, 1)), IN_REGISTERS),
    Example("histogram: weights", lambda d: gp.histogram(d.ids, d.row_offsets, weights=d.x, check=False)),
    Example("segment_sort", lambda d: gp.segment_sort(d.x, d.offsets, return_indices=True, check=False)),
    Example("segment_sort: long segments", _of_long_segments(gp.segment_sort), needs=RESULTS),
    Example("merge", lambda d: gp.merge(d.keys, d.starts), IN_REGISTERS),
    Example("merge: indices", lambda d: gp.merge(d.offsets, d.keys, return_indices=True)),
    Example(
        "copy_ranges",
        lambda d: gp.copy_ranges(d.text, d.starts, d.target, d.places, 40, check=False),
        needs=WRITES,
    ),
    Example("take_strings", lambda d: gp.take_strings(d.text, d.offsets, d.picks, size=_length(d.text), check=False)),
]

# Further cases of those functions, which leave their checksums as they are.
EXAMPLES = RECORDED + [
    Example("sum: short columns", lambda d: gp.sum(d.wide, 0), GLOBAL_ONLY, compiled_at=Sizes(0, 4, 1 << 26)),
    Example("sum: of nothing", lambda d: gp.sum(d.x), GLOBAL_ONLY, compiled_at=Sizes(0, 0, 0)),
    Example("sum: recursive rows", lambda d: gp.sum(d.wide, 1, method="recursive")),
    Example("sum: in any order", lambda d: gp.sum(d.x, any_order=True), IN_REGISTERS),
    Example("sum: columns in any order", lambda d: gp.sum(d.wide_doubles, 0, initial=1, any_order=True), FIT),
    Example("cumsum: in any order", lambda d: gp.cumsum(d.x, any_order=True), FIT),
    Example("var: two axes", lambda d: gp.var(d.cube, (0, 2))),
    Example("argmax: the middle axis", lambda d: gp.argmax(d.cube, 1, keepdims=True)),
    Example("cumsum: with the initial", lambda d: gp.cumsum(d.x, include_initial=True)),
    Example("cumsum: reversed rows", lambda d: gp.cumsum(d.wide, 1, reverse=True)),
    Example("cumsum: monotone rows", lambda d: gp.cumsum(d.wide, 1, monotone=True)),
    Example("cumsum: out", lambda d: gp.cumsum(d.wide, 1, out=d.spare), needs=WRITES),
    Example("linear_recurrence: columns", lambda d: gp.linear_recurrence(d.wide, d.spare, axis=0)),
    Example(
        "linear_recurrence: checked",
        lambda d: gp.linear_recurrence(0.5, d.wide, axis=0, offsets=d.row_offsets, reverse=True),
        needs=WAITS,
    ),
    Example("sum_by_key: features", lambda d: [*gp.sum_by_key(d.lengths, d.wide)], needs=WAITS),
    Example("run_length_encode: trimmed", lambda d: [*gp.run_length_encode(d.ids)], needs=WAITS),
    Example("segment_reduce: checked", lambda d: gp.segment_reduce(d.wide, d.row_offsets), needs=WAITS),
    Example(
        "segment_reduce: gathered",
        lambda d: gp.segment_reduce(
            d.wide, d.row_offsets, ["var", "last"], index=d.picks, weights=d.scores, fill_value=0
        ),
        needs=WAITS,
    ),
    Example("segment_scan: checked", lambda d: gp.segment_scan(d.x, d.offsets), needs=WAITS),
    Example("group_reduce: in bins", partial(_sums, 4096), IN_REGISTERS),
    Example("group_reduce: tables of a list", partial(_sums, GROUPS, op=["std", "max"], skipna=True), FIT),
    Example("group_reduce: in any order", partial(_sums, GROUPS, any_order=True), FIT),
    Example("group_reduce: averages", lambda d: _sums(GROUPS, d, op="average", weights=d.counts), FIT),
    Example("group_reduce: counted bins", partial(_sums, 4096, op="mean"), FIT),
    Example("group_reduce: fixed point", partial(_sums, 1 << 20), FIT),
    Example(
        "group_reduce: partitions",
        lambda d: gp.group_reduce(d.ids, d.doubles, num_groups=10_000, check=False),
        FIT,
    ),
    Example("group_reduce: atomics", partial(_sums, 1 << 22, deterministic=False), IN_REGISTERS, VARIES),
    Example("group_reduce: checked", lambda d: gp.group_reduce(d.ids, d.x, num_groups=_enough(d)), needs=WAITS),
    Example("group_reduce: measured", lambda d: gp.group_reduce(d.lengths, d.wide, "max"), needs=WAITS),
    Example(
        "group_reduce: medians",
        lambda d: gp.group_reduce(d.text, d.x, "median", num_groups=_enough(d), skipna=True),
        needs=WAITS,
    ),
    Example("group_reduce: transformed", _transformed_sums, IN_REGISTERS, OPERATOR),
    Example("bincount: hot bins", lambda d: gp.bincount(d.ids, size=1 << 20, check=False), FIT),
    Example("bincount: checked", lambda d: gp.bincount(d.ids, size=_enough(d)), needs=WAITS),
    Example("bincount: measured", lambda d: gp.bincount(d.ids, minlength=_length(d.picks)), FIT, WAITS),
    Example("select: rows", lambda d: [Valid(*gp.select(d.wide, d.chosen, trim=False))], FIT),
    Example("select: trimmed rows", lambda d: gp.select(d.wide, d.chosen), needs=WAITS),
    Example("flatnonzero: trimmed", lambda d: gp.flatnonzero(d.keep), needs=WAITS),
    Example("repeat: rows", lambda d: gp.repeat(d.wide, d.lengths), needs=WAITS),
    Example("repeat: evenly", lambda d: gp.repeat(d.scores, _length(d.row_offsets))),
    Example("repeat: checked", lambda d: gp.repeat(d.x, d.counts, size=_length(d.x)), needs=WAITS),
    Example("sort: columns", lambda d: gp.sort(d.wide, 0)),
    Example("argsort: bitonic", lambda d: gp.argsort(d.wide_doubles), IN_REGISTERS, compiled_at=Sizes(0, 1 << 23, 32)),
    Example("argsort: a few tiles", lambda d: gp.argsort(d.x), FIT, compiled_at=Sizes(30_000, 0, 0)),
    Example("argsort: radix", lambda d: gp.argsort(d.longs), FIT),
    Example("topk: 1,000", lambda d: gp.topk(d.x, min(_length(d.x), 1000)), IN_REGISTERS),
    Example("topk: columns", lambda d: gp.topk(d.wide, 3, 0)),
    Example("topk: short rows", lambda d: gp.topk(d.narrow, 2), GLOBAL_ONLY),
    Example("softmax: logarithms down columns", lambda d: gp.softmax(d.wide, 0, log=True)),
    Example("softmax: one long row", lambda d: gp.softmax(d.x), IN_REGISTERS),
    Example("var: skipna", lambda d: gp.var(d.x, skipna=True)),
    Example("mean: skipna", lambda d: gp.mean(d.x, skipna=True)),
    Example("median: short rows", lambda d: gp.median(d.narrow, 1), GLOBAL_ONLY),
    Example("quantile: of a long row", lambda d: gp.quantile(d.x, [0.1, 0.5, 0.9]), IN_REGISTERS),
    Example(
        "segment_reduce: medians", lambda d: gp.segment_reduce(d.x, d.offsets, "median", check=False), IN_REGISTERS
    ),
    Example("segment_reduce: long medians", _of_long_segments(gp.segment_reduce, "median"), needs=RESULTS),
    Example("rolling: means", lambda d: gp.rolling(d.x, 100), FIT),
    Example("rolling: by time", lambda d: gp.rolling(d.x, 5, on=d.keys), IN_REGISTERS, WAITS),
    Example("searchsorted: mixed types", lambda d: gp.searchsorted(d.keys, d.x), IN_REGISTERS),
    Example("searchsorted: rows of values", lambda d: gp.searchsorted(d.offsets, d.wide)),
    Example("histogram: checked", lambda d: gp.histogram(d.x, d.offsets, weights=d.x), needs=WAITS),
    Example("unique: rows", lambda d: gp.unique(d.batched, axis=0, return_index=True), needs=WAITS | RESULTS),
    Example("unique: floats", lambda d: gp.unique(d.x, return_inverse=True), needs=WAITS),
    Example("isin: floats", lambda d: gp.isin(d.x, d.scores)),
    Example("segment_sort: doubles", lambda d: gp.segment_sort(d.doubles, d.offsets, check=False), IN_REGISTERS),
    Example("segment_sort: checked", lambda d: gp.segment_sort(d.x, d.offsets, return_indices=True), needs=WAITS),
    Example(
        "copy_ranges: any lengths",
        lambda d: gp.copy_ranges(d.text, d.starts, d.target, d.places, d.lengths, check=False),
        IN_REGISTERS,
        WRITES,
    ),
    Example(
        "copy_ranges: checked",
        lambda d: gp.copy_ranges(d.text, d.starts, d.target, d.places, d.lengths),
        needs=WAITS | WRITES,
    ),
    Example("take_strings: measured", lambda d: gp.take_strings(d.text, d.offsets, d.picks), needs=WAITS),
]
BY_NAME = {example.name: example for example in EXAMPLES}


def listed(results):
    return list(results) if isinstance(results, list | tuple) else [results]


def _joined(function):
    calls = [example.call for example in RECORDED if example.function == function]
    return lambda d: [result for call in calls for result in listed(call(d))]


# Each function's recorded examples as one call: those that never wait for the GPU, and the others.
WAITING = {one.function: _joined(one.function) for one in RECORDED if WAITS in one.needs}
CALLS = {one.function: _joined(one.function) for one in RECORDED if one.function not in WAITING}


def moved(host, convert):
    return SimpleNamespace(**{name: convert(array) for name, array in host.items()})


def to_host(array):
    for method in ("get", "copy_to_host"):
        if hasattr(array, method):
            return getattr(array, method)()
    return array.cpu().numpy() if hasattr(array, "cpu") else np.asarray(array)


def checksum(results):
    total = 0
    for result in listed(results):
        array = to_host(result.array)[: int(to_host(result.length))] if isinstance(result, Valid) else to_host(result)
        total = zlib.crc32(array.tobytes(), total)
    return total


def keep_busy(cupy, blocks=1, threads=1):
    """Queues about 50 ms of work on the current stream."""
    source = 'extern "C" __global__ void spin() { long long t = clock64(); while (clock64() - t < 100000000); }'
    cupy.RawKernel(source, "spin")((blocks,), (threads,), ())


def capturing(torch, graph):
    """A capture that only this thread's calls can spoil. In the default mode, so can JAX's polling of its streams."""
    gc.collect()  # an earlier test's graph would spoil it too, by being collected meanwhile
    return torch.cuda.graph(graph, capture_error_mode="thread_local")
