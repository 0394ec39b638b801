"""The benchmarks of top-k, searches, histograms, segment sorts and merges. They need PyTorch, for bfloat16."""

import math
from typing import Any

import cub
import pytest
from cases import cupy
from irregular_cases import offsets_for
from trials import N, Trial, case, power, spell

import gpuprims as gp

SECTION = "Order and search"


def normal(shape: Any, dtype: str) -> tuple[Any, Any]:
    torch = pytest.importorskip("torch")
    torch.manual_seed(math.prod(shape))
    return torch, torch.randn(shape, device="cuda").to(getattr(torch, dtype))


def raw(tensor: Any) -> Any:
    """Its memory, for CUB."""
    return cupy.asarray(tensor.view(pytest.importorskip("torch").int16) if tensor.itemsize == 2 else tensor)


def equals(reference: Any) -> Any:
    def check(result: Any) -> None:
        assert result.equal(reference())

    return check


def topk(dtype: str, shape: tuple[int, ...], k: int, data: str = "random") -> Trial:
    torch, x = normal(shape, dtype)
    if data == "all equal":
        x.fill_(1)
    elif data == "sorted":
        x = x.sort().values
    elif data == "mostly -inf":
        x[torch.rand(shape, device="cuda") > 1e-6] = -math.inf
    check = equals(lambda: x.argsort(descending=True, stable=True)[..., :k])
    return Trial(lambda: gp.topk(x, k), lambda best: check(best[1]), x.nbytes, {"PyTorch": lambda: x.topk(k)})


def searchsorted(dtype: str, length: int) -> Trial:
    (torch, v), a = normal((N // 4,), dtype), normal((length,), dtype)[1].sort().values
    peers = {"PyTorch": lambda: torch.searchsorted(a, v)}
    return Trial(lambda: gp.searchsorted(a, v), equals(peers["PyTorch"]), v.nbytes + 8 * v.numel(), peers)


def histogram(dtype: str) -> Trial:
    torch, x = normal((N,), dtype)
    peers = {"CUB": cub.prepared(f"histogram_{dtype}", raw(x), cupy.empty(256, "int32"), numbers=(256, 8))}
    check = equals(lambda: torch.as_tensor(cupy.histogram(cupy.asarray(x.float()), 256, (-8, 8))[0], device="cuda"))
    return Trial(lambda: gp.histogram(x, 256, (-8, 8)), lambda found: check(found[0]), x.nbytes, peers)


def segment_sort(dtype: str, kind: Any) -> Trial:
    torch, x = normal((N // 4,), dtype)
    ends = offsets_for(kind, x.numel())
    offsets, out = torch.as_tensor(ends, device="cuda"), torch.empty_like(x)
    peer = cub.prepared(f"segment_sort_{dtype}", raw(x), ends, raw(out), numbers=(ends.size - 1,))
    peer()
    return Trial(lambda: gp.segment_sort(x, offsets, check=False), equals(lambda: out), 2 * x.nbytes, {"CUB": peer})


def merge(dtype: str) -> Trial:
    torch, x = normal((2, N // 2), dtype)
    (a, b), out = x.sort().values, torch.empty_like(x).view(-1)
    peer = cub.prepared(f"merge_{dtype}", raw(a), raw(b), raw(out))
    peer()
    return Trial(lambda: gp.merge(a, b), equals(lambda: out), 2 * x.nbytes, {"CUB": peer})


for _dtype in ("float32", "bfloat16"):
    for _shape, _k in [*(((rows, 1 << 17), 50) for rows in (1, 32, 256)), ((1 << 14, 256), 8), ((4096, 4096), 32)]:
        case(SECTION, f"top {_k} of {_dtype} {spell(_shape)}", topk, _dtype, _shape, _k)
    for _data in ("random", "all equal", "sorted", "mostly -inf"):
        case(SECTION, f"top 100 of 2^26 {_dtype}, {_data}", topk, _dtype, (N // 4,), 100, _data)
    case(SECTION, f"top 2^20 of 2^26 {_dtype}", topk, _dtype, (N // 4,), 1 << 20)
    for _length in (1 << 10, 1 << 24):
        case(SECTION, f"searchsorted of 2^26 {_dtype} in {power(_length)}", searchsorted, _dtype, _length)
    case(SECTION, f"histogram of {_dtype}, 256 bins", histogram, _dtype)
    for _kind in (4, 32, 1024, 1 << 20, "a power law"):
        _lengths = _kind if isinstance(_kind, str) else f"lengths of {power(_kind)}"
        case(SECTION, f"segment_sort of 2^26 {_dtype}, {_lengths}", segment_sort, _dtype, _kind)
    case(SECTION, f"merge of two of 2^27 {_dtype}", merge, _dtype)
