"""A call of every public function, reaching every kernel family, for the tests that must hold for all of them."""

import zlib
from types import SimpleNamespace

import numpy as np

import gpuprims as gp

GROUPS = 300
_OF_ONE_ARRAY = (
    "prod", "min", "max", "any", "all", "argmin", "argmax", "mean", "var", "std", "logsumexp",
    "cumprod", "cummin", "cummax", "logcumsumexp", "argsort",
)  # fmt: skip


def inputs(seed=0, rows=6000):
    """Host arrays from integer arithmetic alone, so that they are the same under any NumPy."""
    size, count = 40 * rows, np.arange(40 * rows, dtype=np.uint64)
    noise = ((count + np.uint64(seed << 20)) ** 2 * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(40)).astype(np.int64)
    x, ids = (noise / 2**23 - 0.9).astype(np.float32), (noise % GROUPS).astype(np.int32)
    starts = np.arange(0, size, 40, dtype=np.int32)
    return {
        "x": x,
        "wide": x.reshape(-1, 40).copy(),
        "narrow": x.reshape(-1, 4).copy(),
        "ids": ids,
        "keys": np.cumsum(noise % 50 == 0, dtype=np.int32),
        "keep": noise % 3 == 0,
        "rare": noise % 50 == 0,
        "text": (noise % 251).astype(np.uint8),
        "offsets": np.r_[0, np.sort(noise[: rows - 1] % size), size].astype(np.int32),
        "row_offsets": np.r_[0, np.sort(noise[:50] % rows), rows].astype(np.int32),
        "counts": np.roll(np.arange(size, dtype=np.int32) % 2 * 2, seed),
        "starts": starts,
        "places": starts[::-1].copy(),
        "lengths": (noise[:rows] % 41).astype(np.int32),
        "batched": (noise % 7).reshape(-1, 40).astype(np.int32),
        "picks": np.roll(np.arange(rows, dtype=np.int32), seed),
        "target": np.zeros(size, np.uint8),
    }


def _valid(runs):
    return [(runs.keys, runs.count), (runs.values, runs.count)]


def _grouped(d, groups):
    means, medians = groups.reduce(
        d.wide, ["mean", "median"], index=d.picks, weights=d.starts, dtype="float32", check=False
    )
    return [means, medians, groups.gather(means), groups.scan(d.wide), groups.softmax(d.wide), groups.order]


# None waits for the GPU. Each gives an array, or a list of arrays and (array, valid length) pairs.
CALLS = {
    "sum": lambda d: [
        gp.sum(d.x),
        gp.sum(d.x, method="recursive"),
        gp.sum(d.wide, 0),
        gp.sum(d.wide, 1),
        gp.sum(d.narrow, 0),
    ],
    "cumsum": lambda d: [
        gp.cumsum(d.x),
        gp.cumsum(d.x, method="blelloch"),
        gp.cumsum(d.wide, 0),
        gp.cumsum(d.wide, 1),
        gp.cumsum(d.narrow, 0),
        gp.cumsum(d.x, monotone=True),
    ],
    "reduce": lambda d: gp.reduce(d.x, lambda a, b: a + b),
    "scan": lambda d: gp.scan(d.x, reverse=True, initial=1, include_initial=True),
    **{name: lambda d, name=name: getattr(gp, name)(d.x) for name in _OF_ONE_ARRAY},
    "minmax": lambda d: list(gp.minmax(d.x)),
    "linear_recurrence": lambda d: [
        gp.linear_recurrence(0.5, d.x),
        gp.linear_recurrence(0.5, d.wide, axis=0, offsets=d.row_offsets, check=False),
    ],
    "sum_by_key": lambda d: [pair for keys in (d.keys, d.ids) for pair in _valid(gp.sum_by_key(keys, d.x, trim=False))],
    "reduce_by_key": lambda d: _valid(gp.reduce_by_key(d.keys, d.x, "max", trim=False)),
    "run_length_encode": lambda d: _valid(gp.run_length_encode(d.keys, trim=False)),
    "scan_by_key": lambda d: gp.scan_by_key(d.keys, d.x),
    "segment_reduce": lambda d: [
        gp.segment_reduce(d.x, d.offsets, check=False),
        gp.segment_reduce(d.wide, d.row_offsets, check=False),
    ],
    "segment_scan": lambda d: [
        gp.segment_scan(d.x, d.offsets, check=False),
        gp.segment_scan(d.wide, d.row_offsets, check=False),
    ],
    "group_reduce": lambda d: [
        *(gp.group_reduce(d.ids, d.x, num_groups=n, check=False) for n in (16, GROUPS, 10_000, 5_000_000)),
        gp.group_reduce(d.ids, d.x, "mean", num_groups=GROUPS, check=False),
        gp.group_reduce(d.lengths, d.wide, num_groups=41, check=False),
        gp.group_reduce(d.batched, d.wide, num_groups=7, check=False),
    ],
    "Groups": lambda d: _grouped(d, gp.Groups(d.lengths, 41, check=False)),
    "bincount": lambda d: [gp.bincount(d.ids, size=GROUPS, check=False), gp.bincount(d.ids, size=10_000, check=False)],
    "select": lambda d: [gp.select(d.x, keep, trim=False) for keep in (d.keep, d.rare)],
    "flatnonzero": lambda d: [gp.flatnonzero(d.keep, trim=False)],
    "repeat": lambda d: gp.repeat(d.x, d.counts, size=d.x.shape[0], check=False),
    "sort": lambda d: [gp.sort(d.x), gp.sort(d.wide)],
    "sort_by_key": lambda d: list(gp.sort_by_key(d.ids, d.x)),
    "topk": lambda d: [*gp.topk(d.wide, 3), *gp.topk(d.x, min(d.x.shape[0], 50)), *gp.topk(d.x, d.x.shape[0] // 4)],
    "searchsorted": lambda d: [gp.searchsorted(d.keys, d.ids), gp.searchsorted(d.keys, d.lengths, "right")],
    "histogram": lambda d: [
        *gp.histogram(d.x, 50, (-1, 1)),
        *gp.histogram(d.ids, d.row_offsets, weights=d.x, check=False),
    ],
    "segment_sort": lambda d: [
        *gp.segment_sort(d.x, d.offsets, return_indices=True, check=False),
        gp.segment_sort(d.ids, gp.scan(gp.bincount(d.counts, size=3, check=False), include_initial=True), check=False),
    ],
    "merge": lambda d: [gp.merge(d.keys, d.starts), *gp.merge(d.offsets, d.keys, return_indices=True)],
    "copy_ranges": lambda d: gp.copy_ranges(d.text, d.starts, d.target, d.places, 40, check=False),
    "take_strings": lambda d: list(gp.take_strings(d.text, d.offsets, d.picks, size=d.text.shape[0], check=False)),
}
WAITING = {
    "unique": lambda d: list(gp.unique(d.ids, return_inverse=True, return_counts=True)),
    "group_by": lambda d: [(groups := gp.group_by((d.ids, d.keep))).ids, *groups.keys],
}


def moved(host, convert):
    return SimpleNamespace(**{name: convert(array) for name, array in host.items()})


def to_host(array):
    for method in ("get", "copy_to_host"):
        if hasattr(array, method):
            return getattr(array, method)()
    return array.cpu().numpy() if hasattr(array, "cpu") else np.asarray(array)


def checksum(results):
    total = 0
    for result in results if isinstance(results, list) else [results]:
        array = to_host(result[0])[: int(to_host(result[1]))] if isinstance(result, tuple) else to_host(result)
        total = zlib.crc32(array.tobytes(), total)
    return total


def keep_busy(cupy, blocks=1, threads=1):
    """Queues about 50 ms of work on the current stream."""
    source = 'extern "C" __global__ void spin() { long long t = clock64(); while (clock64() - t < 100000000); }'
    cupy.RawKernel(source, "spin")((blocks,), (threads,), ())
