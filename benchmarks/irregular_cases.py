"""The benchmarks of segments, groups, selection, sorts and copies. Checks of the data are off, as they are in peers."""

import time
from typing import Any

import cub
from cases import cupy, totals
from trials import N, Trial, case, matches, power, uniform, with_torch

import gpuprims as gp

SEGMENTS, GROUPS, SELECTION = "Segments", "Groups", "Select, sort and copy"


def offsets_for(kind: Any, size: int = N) -> Any:
    """A number is a mean length. In the power law, lengths follow Pareto's with shape 1.1."""
    if kind == "a power law":
        lengths = cupy.minimum((1 - uniform(N // 4, "float64", seed=1)) ** (-1 / 1.1), N // 16).astype("int64")
        ends = cupy.cumsum(lengths)
        inner = ends[ends < N]
    elif kind == "90% empty":  # of mean length 4
        inner = cupy.flatnonzero(uniform(N, seed=1) < 1 / 40)
        inner = cupy.sort(inner[cupy.random.default_rng(2).integers(0, inner.size, N // 4)])
    elif kind >= 1 << 20:
        inner = cupy.arange(kind, N, kind)
    else:
        inner = cupy.flatnonzero(uniform(N, seed=1) < 1 / kind)
    return cupy.concatenate([cupy.zeros(1, "int32"), inner[inner < size].astype("int32"), cupy.full(1, size, "int32")])


def best_hint(x: Any, offsets: Any, out: Any, check: Any) -> dict:
    """CUB with the quickest `max_segment_size` that still gives right sums: a thread or a warp for each segment."""
    candidates = []
    for hint in (4, 64) if int(cupy.diff(offsets).max()) <= 1 << 16 else ():
        call = cub.prepared("hinted_segment_sum", x, offsets, out, numbers=(out.size, hint))
        out.fill(cupy.nan)
        call()
        try:
            check(out)
        except AssertionError:
            continue
        start = time.perf_counter()
        call()
        cupy.cuda.Device().synchronize()
        candidates.append((time.perf_counter() - start, hint, call))
    return {"CUB, hinted": min(candidates)[2]} if candidates else {}


def segment_sum(kind: Any) -> Trial:
    x, offsets = uniform(N), offsets_for(kind)
    out, expected = cupy.empty(offsets.size - 1, "float32"), cupy.diff(totals(x)[offsets])
    peers = {"CUB": cub.prepared("segment_sum", x, offsets, out, numbers=(out.size,))}
    peers |= best_hint(x, offsets, out, matches(lambda: expected, 1e-4))
    peers |= with_torch(lambda torch, x, at: torch.segment_reduce(x, "sum", offsets=at, unsafe=True), x, offsets)
    moved = x.nbytes + offsets.nbytes + out.nbytes
    return Trial(lambda: gp.segment_reduce(x, offsets, out=out, check=False), matches(lambda: expected), moved, peers)


def segment_cumsum(kind: Any) -> Trial:
    x, offsets, out = uniform(N), offsets_for(kind), cupy.empty(N, "float32")

    def expected() -> Any:
        sums, starts = totals(x), offsets[cupy.searchsorted(offsets, cupy.arange(N, dtype="int32"), "right") - 1]
        return sums[1:] - sums[starts]

    moved = 2 * x.nbytes + offsets.nbytes
    return Trial(lambda: gp.segment_scan(x, offsets, out=out, check=False), matches(expected), moved)


def feature_sum() -> Trial:
    x = uniform((1 << 22, 64))
    offsets = cupy.r_[0, cupy.flatnonzero(uniform(1 << 22, seed=1) < 1 / 16), 1 << 22].astype("int32")
    check = matches(lambda: cupy.diff(cupy.pad(x.cumsum(0, "float64"), ((1, 0), (0, 0)))[offsets], axis=0))
    peers = with_torch(lambda torch, x, at: torch.segment_reduce(x, "sum", offsets=at, unsafe=True), x, offsets)
    return Trial(lambda: gp.segment_reduce(x, offsets, check=False), check, x.nbytes + 260 * offsets.size, peers)


for _name, _setup in (("segment_reduce", segment_sum), ("segment_scan", segment_cumsum)):
    for _kind in (1, 4, 32, 1024, 1 << 20, 1 << 26, "a power law", "90% empty"):
        case(SEGMENTS, f"{_name}, {_kind if isinstance(_kind, str) else f'lengths of {power(_kind)}'}", _setup, _kind)
case(SEGMENTS, "segment_reduce of (2^22, 64), lengths of 16", feature_sum)


def random_ids(groups: int) -> Any:
    return cupy.random.default_rng(1).integers(0, groups, N, "int32")


def index_add(deterministic: bool) -> Any:
    def call(torch: Any, ids: Any, x: Any, out: Any) -> None:
        torch.use_deterministic_algorithms(deterministic)
        out.zero_().index_add_(0, ids, x)
        torch.use_deterministic_algorithms(False)

    return call


def group_sum(groups: int, deterministic: bool) -> Trial:
    ids, x, out = random_ids(groups), uniform(N), cupy.empty(groups, "float32")
    peers = with_torch(index_add(False), ids, x, out)
    if peers and deterministic and groups > 16:
        peers["PyTorch, deterministic"] = with_torch(index_add(True), ids, x, out)["PyTorch"]
    check = matches(lambda: cupy.bincount(ids, x.astype("float64")), 2e-6 if deterministic else 1e-4)

    def ours() -> Any:
        return gp.group_reduce(ids, x, num_groups=groups, out=out, deterministic=deterministic, check=False)

    return Trial(ours, check, 2 * x.nbytes + out.nbytes, peers)


def counted_sum(op: str, dtype: str) -> Trial:
    """Into a small table, whose bins also count their items."""
    ids, x = random_ids(4096), uniform(N, dtype)
    check = matches(lambda: cupy.bincount(ids, x.astype("float64")) / (cupy.bincount(ids) if op == "mean" else 1))
    return Trial(lambda: gp.group_reduce(ids, x, op, num_groups=4096, check=False), check, x.nbytes + ids.nbytes)


def group_max(groups: int) -> Trial:
    ids, x, out = random_ids(groups), uniform(N), cupy.empty(groups, "float32")
    peers = with_torch(lambda torch, ids, x, out: out.zero_().index_reduce_(0, ids, x, "amax"), ids, x, out.copy())

    def expected() -> Any:
        largest = cupy.zeros(groups, "float32")
        cupy.maximum.at(largest, ids, x)
        return largest

    def ours() -> Any:
        return gp.group_reduce(ids, x, "max", num_groups=groups, out=out, check=False)

    return Trial(ours, matches(expected), 2 * x.nbytes + out.nbytes, peers)


def histogram() -> Trial:
    ids = random_ids(256)
    peers = {"CUB": cub.prepared("bincount", ids, cupy.empty(256, "int32"), numbers=(256,))}
    peers |= {"CuPy": lambda: cupy.bincount(ids)} | with_torch(lambda torch, ids: ids.bincount(), ids)
    return Trial(lambda: gp.bincount(ids, size=256, check=False), matches(peers["CuPy"]), ids.nbytes, peers)


for _suffix, _deterministic in (("", True), (", deterministic=False", False)):
    for _groups in (16, 4096, 1 << 22):
        case(GROUPS, f"group_reduce, {power(_groups)} groups{_suffix}", group_sum, _groups, _deterministic)
case(GROUPS, "group_reduce by max, 2^12 groups", group_max, 4096)
case(GROUPS, "group_reduce by mean, 2^12 groups", counted_sum, "mean", "float32")
case(GROUPS, "group_reduce of float64, 2^12 groups", counted_sum, "add", "float64")
case(GROUPS, "bincount, 256 bins", histogram)


def selection(share: float) -> Trial:
    x, keep = uniform(N), uniform(N, seed=1) < share
    peers = {"CUB": cub.prepared("select_flagged", x, keep, cupy.empty_like(x), cupy.empty(1, "int32"))}
    peers |= {"CuPy": lambda: x[keep]} | with_torch(lambda torch, x, keep: x[keep], x, keep)
    check, moved = matches(lambda: x[keep], 0), 5 * N + 4 * int(keep.sum())
    return Trial(lambda: gp.select(x, keep, trim=False), lambda pair: check(pair[0][: int(pair[1])]), moved, peers)


def long_sort(with_values: bool) -> Trial:
    keys, x = cupy.random.default_rng(0).integers(0, 2**32, N, "uint32"), uniform(N)
    out = cupy.empty_like(keys)
    # PyTorch cannot sort uint32, and always gives indices too.
    peers = with_torch(lambda torch, keys: keys.sort(stable=True), keys.view("int32"))
    if not with_values:
        peers = {"CUB": cub.prepared("sort_keys", keys, out), "CuPy": lambda: cupy.sort(keys)} | peers
        return Trial(lambda: gp.sort(keys, out=out), matches(lambda: cupy.sort(keys)), 2 * keys.nbytes, peers)
    peers = {"CUB": cub.prepared("sort_pairs", keys, out, x, cupy.empty_like(x))} | peers
    check = matches(lambda: x[cupy.argsort(keys)], 0)
    return Trial(lambda: gp.sort_by_key(keys, x), lambda pair: check(pair[1]), 4 * keys.nbytes, peers)


def row_sort(length: int) -> Trial:
    x = uniform(((1 << 26) // length, length))
    peers = {"CuPy": lambda: cupy.sort(x)} | with_torch(lambda torch, x: x.sort(), x)
    return Trial(lambda: gp.sort(x), matches(peers["CuPy"], 0), 2 * x.nbytes, peers)


def ranges(mean: int) -> Trial:
    """1 GiB cut at random places; the ranges land in the opposite order, so their alignments differ."""
    size = 1 << 30
    source = cupy.random.default_rng(0).integers(0, 2**32, size // 4, "uint32").view("uint8")
    target = cupy.zeros_like(source)
    cuts = cupy.r_[0, cupy.sort(cupy.random.default_rng(1).integers(0, size, size // mean - 1, "int32")), size].astype(
        "int32"
    )
    starts, places, lengths = cuts[:-1], size - cuts[1:], cupy.diff(cuts)
    addresses = starts.astype("int64") + source.data.ptr, places.astype("int64") + target.data.ptr
    peer = cub.prepared("copy_ranges", *addresses, lengths)

    def check(result: Any) -> None:
        ours = result.copy()
        target.fill(0)
        peer()
        assert (ours == target).all()

    moved = 2 * size + 3 * lengths.nbytes
    return Trial(
        lambda: gp.copy_ranges(source, starts, target, places, lengths, check=False), check, moved, {"CUB": peer}
    )


for _share in (0.01, 0.5, 0.99):
    case(SELECTION, f"select, keeping {_share:.0%}", selection, _share)
case(SELECTION, "sort of uint32", long_sort, False)
case(SELECTION, "sort_by_key of uint32", long_sort, True)
for _length in (4, 32, 1024):
    case(SELECTION, f"sort of 2^26 in rows of {_length}", row_sort, _length)
for _mean in (8, 64, 4096, 1 << 24):
    case(SELECTION, f"copy_ranges, 1 GiB in ranges of {power(_mean)}", ranges, _mean)
