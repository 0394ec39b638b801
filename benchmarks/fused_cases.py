"""The benchmarks of sums in any order, fused transforms, the softmax and the sampler."""

import functools
import math
from collections.abc import Callable
from typing import Any

import cub
import numpy as np
import pytest
from cases import HOST, cupy
from trials import N, Trial, case, matches, power, spell, uniform, with_torch

import gpuprims as gp

ANY_ORDER, FUSED = "Sums in any order", "Transforms, softmax and sampling"
VOCABULARY = 128_256


def in_any_order(function: Callable, *arguments: Any, written: int = 0, **keywords: Any) -> Trial:
    """Beside the same call without `any_order`."""
    plain = functools.partial(function, *arguments, **keywords)
    moved = written + sum(array.nbytes for array in arguments)
    return Trial(lambda: plain(any_order=True), matches(plain, 1e-5), moved, {"gpuprims, in one order": plain})


def summed(shape: tuple[int, ...], axis: int | None, dtype: str = "float32") -> Trial:
    x = uniform(shape, dtype)
    trial = in_any_order(gp.sum, x, axis=axis)
    if axis is None:
        trial.peers["CUB, GPU to GPU"] = cub.prepared(f"gpu_to_gpu_sum_{dtype}", x, cupy.empty(1, dtype))
    return trial


def summed_into(groups: int) -> Trial:
    ids = cupy.random.default_rng(1).integers(0, groups, N, "int32")
    return in_any_order(gp.group_reduce, ids, uniform(N), num_groups=groups, check=False)


def summed_on_host(dtype: str) -> Trial:
    """`math.fsum` is the peer, since NumPy's sum depends on the order."""
    x = np.random.default_rng(0).standard_normal(1 << 24).astype(dtype)
    peers = {"math.fsum": lambda: math.fsum(x), "gpuprims, in one order": lambda: gp.sum(x)}
    return Trial(lambda: gp.sum(x, any_order=True), matches(lambda: np.asarray(math.fsum(x), dtype), 0), peers=peers)


def fused_group_sums(size: int, groups: int) -> Trial:
    torch, rate = pytest.importorskip("torch"), np.float32(0.5)
    ids, a, b = cupy.random.default_rng(1).integers(0, groups, size), uniform(size), uniform(size, seed=2)
    compiled = torch.compile(lambda ids, a, b: a.new_zeros(groups).index_add_(0, ids, a * torch.exp(-0.5 * b)))

    def ours() -> Any:
        return gp.group_reduce(
            ids, (a, b), num_groups=groups, check=False, transform=lambda pair: pair[0] * math.exp(-rate * pair[1])
        )

    check = matches(lambda: cupy.bincount(ids, a * cupy.exp(-rate * b), groups))
    return Trial(ours, check, ids.nbytes + 2 * a.nbytes, with_torch(lambda _, *given: compiled(*given), ids, a, b))


def softmax(shape: tuple[int, int]) -> Trial:
    x = pytest.importorskip("torch").as_tensor(uniform(shape), device="cuda")
    check, peers = matches(lambda: cupy.asarray(x.double().softmax(1))), {"PyTorch": lambda: x.softmax(1)}
    return Trial(lambda: gp.softmax(x), lambda found: check(cupy.asarray(found)), 2 * x.nbytes, peers)


def sampled_by_hand(logits: Any, top_k: int | None, top_p: float) -> Any:
    best, tokens = logits.topk(top_k) if top_k else logits.sort(descending=True)
    probabilities = best.float().softmax(-1)
    probabilities = probabilities * (probabilities.cumsum(-1) - probabilities < top_p)
    return tokens.gather(-1, (probabilities / probabilities.new_empty(best.shape).exponential_()).argmax(-1, True))


def sampled(rows: int, top_k: int | None, top_p: float) -> Trial:
    """The CPU draws the same tokens."""
    torch = pytest.importorskip("torch")
    logits = 3 * torch.randn(rows, VOCABULARY, generator=torch.manual_seed(0)).bfloat16().cuda()
    seeds, draw = torch.arange(rows, device="cuda"), functools.partial(gp.sample, top_k=top_k, top_p=top_p)
    check = matches(lambda: draw(logits.cpu(), seeds.cpu())[0].numpy())
    peers = {"PyTorch": lambda: sampled_by_hand(logits, top_k, top_p)}
    return Trial(lambda: draw(logits, seeds), lambda found: check(found[0].cpu().numpy()), logits.nbytes, peers)


for _dtype in ("float32", "float64"):
    case(ANY_ORDER, f"sum in any order, {_dtype}", summed, (N,), None, _dtype)
    case(HOST, f"sum in any order of 2^24 {_dtype}", summed_on_host, _dtype)
for _axis in (1, 0):
    case(ANY_ORDER, f"sum in any order of (2^14, 2^14), axis {_axis}", summed, (1 << 14, 1 << 14), _axis)
for _groups in (4096, 1 << 20):
    case(ANY_ORDER, f"sums in any order into {power(_groups)} groups", summed_into, _groups)
case(ANY_ORDER, "cumsum in any order", lambda: in_any_order(gp.cumsum, uniform(N), written=4 * N))

for _groups in (100, 100_000):
    case(FUSED, f"sums of f(a, b), 10M into {_groups} groups", fused_group_sums, 10**7, _groups)
for _shape in ((256, 1 << 17), (1, 1 << 17), (1 << 19, 64), (1 << 13, 1 << 12)):
    case(FUSED, f"softmax of {spell(_shape)}", softmax, _shape)
for _rows, _top_k in ((256, 50), (256, None), (1, 50)):
    case(FUSED, f"sample of ({_rows}, {VOCABULARY}) bfloat16, top_k={_top_k}, top_p=0.9", sampled, _rows, _top_k, 0.9)
