"""Every benchmark of reductions, scans and runs. Each peer gets `out=` wherever we do."""

import functools
from typing import Any

import cub
import numpy as np
from trials import N, Trial, case, matches, power, spell, uniform, with_torch

import gpuprims as gp

try:
    import cupy
except ImportError:
    cupy = None

WHOLE, KEYED, AXES, SMALL, HOST = "Whole arrays", "Runs of equal keys", "Along an axis", "Small arrays", "Host arrays"


def wide(x: Any) -> Any:
    return "float64" if x.dtype.kind == "f" else x.dtype


def whole(name: str, dtype: str = "float32", start: int = 0, op: Any = None, **keywords: Any) -> Trial:
    """A sum or a cumsum, beside all the peers."""
    x = uniform(N, dtype)[start:]
    out = cupy.empty(x.size if name == "cumsum" else (), dtype)
    ours = functools.partial(getattr(gp, name), x, out=out, **keywords)
    if op:
        ours = functools.partial(gp.scan if name == "cumsum" else gp.reduce, x, op, out=out)
    peers = {"CUB": cub.prepared(f"{name}_{dtype}", x, out), "CuPy": lambda: getattr(x, name)(dtype=dtype, out=out)}
    peers |= with_torch(lambda torch, x, out: getattr(torch, name)(x, 0, dtype=x.dtype, out=out), x, out)
    if (name, dtype, start, op, keywords) == ("sum", "float32", 0, None, {}):
        from gpuprims._device.numba_cuda import cuda

        total, seen, result = cuda.reduce(lambda a, b: a + b), cuda.as_cuda_array(x), cuda.as_cuda_array(out.reshape(1))
        peers["numba.cuda.reduce"] = lambda: total(seen, res=result)
    return Trial(ours, matches(lambda: getattr(x, name)(dtype=wide(x))), x.nbytes + out.nbytes, peers)


for _name, _method in (("sum", "recursive"), ("cumsum", "blelloch")):
    case(WHOLE, _name, whole, _name)
    case(WHOLE, f"{_name}, int32", whole, _name, "int32")
    case(WHOLE, f"{_name}, float64", whole, _name, "float64")
    case(WHOLE, f"{_name} of x[1:]", whole, _name, "float32", 1)
    case(WHOLE, f"{_name} by a lambda", whole, _name, "float32", 0, lambda a, b: a + b)
    case(WHOLE, f'{_name}, method="{_method}"', functools.partial(whole, method=_method), _name)


def reduction(name: str) -> Trial:
    x = uniform(N)
    if name == "prod":
        x = cupy.where(x < 1e-7, cupy.float32(2), cupy.float32(1))
    if name == "minmax":
        peers = with_torch(lambda torch, x: torch.aminmax(x), x) | {"CuPy": lambda: (x.min(), x.max())}
        check = matches(lambda: cupy.stack([x.min(), x.max()]))
        return Trial(lambda: gp.minmax(x), lambda pair: check(cupy.stack(pair)), x.nbytes, peers)
    if name == "logsumexp":
        check = matches(lambda: cupy.log(cupy.exp(x, dtype="float64").sum()))
        return Trial(lambda: gp.logsumexp(x), check, x.nbytes, with_torch(lambda torch, x: x.logsumexp(0), x))
    peers = {"CUB": cub.prepared(f"{name}_float32", x, cupy.empty(1, "float32"))} if name in ("min", "max") else {}
    peers |= {"CuPy": getattr(x, name)} | with_torch(lambda torch, x: getattr(x, name)(), x)
    check = matches(lambda: getattr(x.astype("float64"), name)())
    return Trial(lambda: getattr(gp, name)(x), check, x.nbytes, peers)


for _name in ("prod", "min", "max", "any", "all", "argmin", "argmax", "minmax", "mean", "var", "logsumexp"):
    case(WHOLE, _name, reduction, _name)


def running(name: str) -> Trial:
    x, out = uniform(N), cupy.empty(N, "float32")
    if name == "cumprod":
        x = cupy.where(x < 1e-7, cupy.float32(2), cupy.float32(1))
    references = {
        "cumprod": lambda: x.cumprod(dtype="float64"),
        "cummin": lambda: cupy.asarray(np.minimum.accumulate(x.get())),
        "cummax": lambda: cupy.asarray(np.maximum.accumulate(x.get())),
        "logcumsumexp": lambda: cupy.log(cupy.exp(x, dtype="float64").cumsum()),
    }
    peers = {"CUB": cub.prepared("cummax_float32", x, out)} if name == "cummax" else {}
    peers |= {"CuPy": lambda: x.cumprod(out=out)} if name == "cumprod" else {}
    peers |= with_torch(lambda torch, x: getattr(x, name)(0), x)
    return Trial(lambda: getattr(gp, name)(x, out=out), matches(references[name]), 2 * x.nbytes, peers)


for _name in ("cumprod", "cummin", "cummax", "logcumsumexp"):
    case(WHOLE, _name, running, _name)


def run_keys(mean_run: int) -> Any:
    """Runs of random lengths; very long ones are all equal."""
    if mean_run >= 1 << 20:
        return cupy.arange(N, dtype="int32") // mean_run
    return cupy.cumsum(uniform(N, seed=1) < 1 / mean_run, dtype="int32")


def keyed(name: str, mean_run: int) -> Trial:
    keys, x = run_keys(mean_run), uniform(N)
    places = keys - keys[0]
    runs = int(places[-1]) + 1
    found, count = cupy.empty_like(keys), cupy.empty(1, "int32")
    if name == "run_length_encode":
        ours, moved = lambda: gp.run_length_encode(keys, trim=False), keys.nbytes + 12 * runs
        peer, check = (
            cub.prepared(name, keys, found, cupy.empty(N, "int64"), count),
            matches(lambda: cupy.bincount(places)),
        )
    else:
        ours, moved = lambda: gp.sum_by_key(keys, x, trim=False), 2 * keys.nbytes + 8 * runs
        peer = cub.prepared(name, keys, x, found, cupy.empty_like(x), count)
        check = matches(lambda: cupy.diff(totals(x)[cupy.searchsorted(places, cupy.arange(runs + 1, dtype="int32"))]))
    return Trial(ours, lambda result: check(result.values[: int(result.count)]), moved, {"CUB": peer})


def totals(x: Any) -> Any:
    """The sums of the first 0 to n values."""
    sums = cupy.zeros(x.size + 1, "float64")
    cupy.cumsum(x, dtype="float64", out=sums[1:])
    return sums


def keyed_scan(mean_run: int) -> Trial:
    keys, x, out = run_keys(mean_run), uniform(N), cupy.empty(N, "float32")
    check = matches(lambda: (sums := totals(x))[1:] - sums[cupy.searchsorted(keys, keys)])
    peers = {"CUB": cub.prepared("scan_by_key", keys, x, out)}
    return Trial(lambda: gp.scan_by_key(keys, x, out=out), check, 3 * x.nbytes, peers)


for _run in (1, 4, 32, 1024, 1 << 26):
    case(KEYED, f"sum_by_key, runs of {power(_run)}", keyed, "sum_by_key", _run)
case(KEYED, "run_length_encode, runs of 32", keyed, "run_length_encode", 32)
case(KEYED, "scan_by_key, runs of 32", keyed_scan, 32)


def along(name: str, shape: tuple[int, ...], axis: int) -> Trial:
    x = uniform(shape)
    out = getattr(gp, name)(x, axis)
    peers = {"CuPy": lambda: getattr(x, name)(axis, out=out)}
    if not (name == "cumsum" and axis == 0 and shape[1] < 32):  # PyTorch would use a handful of threads
        peers |= with_torch(lambda torch, x, out: getattr(torch, name)(x, axis, out=out), x, out)
    check = matches(lambda: getattr(x, name)(axis, dtype="float64"))
    return Trial(lambda: getattr(gp, name)(x, axis, out=out), check, x.nbytes + out.nbytes, peers)


for _name in ("sum", "cumsum"):
    for _width in (3, 4, 128, 1000, 1 << 14, 1 << 21, 1 << 26):
        for _axis in (0, 1):
            case(
                AXES,
                f"{_name} of {spell((N // _width, _width))}, axis {_axis}",
                along,
                _name,
                (N // _width, _width),
                _axis,
            )
    case(AXES, f"{_name} of (256, 1024, 1024), axis 1", along, _name, (256, 1024, 1024), 1)


def recurrence(shape: tuple[int, ...], axis: int) -> Trial:
    a, b = uniform(shape), uniform(shape, seed=1)

    def check(h: Any) -> None:
        h, factor, term = (cupy.moveaxis(array, axis, 0) for array in (h, a, b))
        assert (h[0] == term[0]).all()
        matches(lambda: factor[1:].astype("float64") * h[:-1] + term[1:])(h[1:])

    return Trial(lambda: gp.linear_recurrence(a, b, axis=axis), check, 3 * a.nbytes)


case(WHOLE, "linear_recurrence", recurrence, (N,), 0)
for _axis in (1, 2):
    case(AXES, f"linear_recurrence of (16, 2^12, 2^12), axis {_axis}", recurrence, (16, 4096, 4096), _axis)


def packed_recurrence() -> Trial:
    a, b, rng = uniform((1 << 15, 1536)), uniform((1 << 15, 1536), seed=1), np.random.default_rng(0)
    ends = np.cumsum(rng.integers(1, 4097, len(a)))
    offsets = cupy.asarray(np.r_[0, ends[ends < len(a)], len(a)], "int32")

    def check(h: Any) -> None:
        before = cupy.roll(h, 1, 0).astype("float64")
        before[offsets[:-1]] = 0
        matches(lambda: a * before + b)(h)

    return Trial(lambda: gp.linear_recurrence(a, b, axis=0, offsets=offsets, check=False), check, 3 * a.nbytes)


def monotone() -> Trial:
    x = uniform((256, 1 << 17))
    out, check = cupy.empty_like(x), matches(lambda: x.cumsum(1, "float64"))
    return Trial(lambda: gp.cumsum(x, 1, monotone=True, out=out), check, 2 * x.nbytes)


case(AXES, "linear_recurrence of (2^15, 1536), axis 0, packed, lengths 1 to 2^12", packed_recurrence)
case(AXES, "cumsum of (256, 2^17), axis 1, monotone", monotone)


def small(name: str, size: int) -> Trial:
    x, ours, theirs = uniform(size), getattr(gp, name), getattr(cupy, name)
    peers = {"CuPy": lambda: theirs(x)} | with_torch(lambda torch, x: x.sum() if name == "sum" else x.cumsum(0), x)
    return Trial(lambda: ours(x), matches(lambda: theirs(x, dtype="float64")), peers=peers)


def on_host(name: str, size: int, run: int = 0) -> Trial:
    rng = np.random.default_rng(0)
    x = rng.random(size, np.float32)
    if name != "sum_by_key":
        check = matches(lambda: getattr(x, name)(dtype="float64"))
        return Trial(lambda: getattr(gp, name)(x), check, peers={"NumPy": getattr(x, name)})
    keys = np.cumsum(rng.random(x.size, np.float32) < 1 / run, dtype=np.int32)

    def with_numpy(dtype: Any = None) -> Any:
        starts = np.flatnonzero(np.r_[True, keys[1:] != keys[:-1]])
        return keys[starts], np.add.reduceat(x, starts, dtype=dtype)

    check = matches(lambda: with_numpy("float64")[1])
    return Trial(lambda: gp.sum_by_key(keys, x), lambda runs: check(runs.values), peers={"NumPy": with_numpy})


for _name in ("sum", "cumsum"):
    for _bits in (12, 16, 20, 24):
        case(SMALL, f"{_name} of 2^{_bits}", small, _name, 1 << _bits)


def chunked_cumsum(chunks: int) -> Trial:
    """Building the graph and computing it, on Dask's threads."""
    import dask.array as da

    x = np.random.default_rng(0).random(1 << 26, np.float32)
    lazy = da.from_array(x, chunks=-(-x.size // chunks), name=False)
    assert len(gp.cumsum(lazy).dask) <= 8 * chunks  # the tasks grow with the chunks, and no faster
    check = matches(lambda: x.cumsum(dtype="float64"))
    return Trial(lambda: gp.cumsum(lazy).compute(), check, peers={"Dask": lambda: lazy.cumsum(0).compute()})


for _chunks in (100, 1000):
    case(HOST, f"cumsum of 2^26 in {_chunks} Dask chunks", chunked_cumsum, _chunks)
for _size in (1 << 16, 1 << 26):
    for _name in ("sum", "cumsum"):
        case(HOST, f"{_name} of {power(_size)}", on_host, _name, _size)
    for _run in (32, 1024):
        case(HOST, f"sum_by_key of {power(_size)}, runs of {_run}", on_host, "sum_by_key", _size, _run)
