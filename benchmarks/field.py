"""The field: calls as users make them, drawn from a seed.

Each draw has a function, a type, a size from 2^14 to 2^27, a shape and a layout. Its arguments are CUDA tensors and
defaults, and its peers are PyTorch and, where it has the function and the type, CuPy.
"""

import math
import random
from collections.abc import Callable
from typing import Any, NamedTuple

import cupy
import torch

import gpuprims as gp

SMALLEST, LARGEST = 14, 27
FLOATS = [torch.float32] * 3 + [torch.bfloat16] * 2 + [torch.float64]
REALS = FLOATS + [torch.int64] * 2 + [torch.int32]


class Draw(NamedTuple):
    name: str
    ours: Callable[[], Any]
    peers: dict[str, Callable[[], Any]]  # PyTorch's result is the reference
    inputs: list


def log_uniform(chance: random.Random, low: float = SMALLEST, high: float = LARGEST) -> int:
    return max(1, int(2 ** chance.uniform(low, high)))


def values(shape: Any, dtype: Any) -> Any:
    if dtype.is_floating_point:
        return torch.randn(shape, device="cuda").to(dtype)
    return torch.randint(-(2**20), 2**20, shape, device="cuda", dtype=dtype)


def spelled(x: Any) -> str:
    return f"{str(x.dtype).removeprefix('torch.')} {tuple(x.shape)}"


def shaped(chance: random.Random, dtype: Any) -> tuple[Any, str]:
    bits, ndim = math.log2(log_uniform(chance)), chance.choice([1, 2, 2, 2, 3, 3, 4])
    cuts = sorted(chance.uniform(0, bits) for _ in range(ndim - 1))
    shape = [max(2, round(2 ** (high - low))) for low, high in zip([0, *cuts], [*cuts, bits], strict=True)]
    layout = chance.choice(["dense"] * 4 + ["transposed", "sliced"]) if ndim > 1 else "dense"
    if layout == "transposed":
        return values(shape[::-1], dtype).permute(*reversed(range(ndim))), layout
    if layout == "sliced":
        return values([*shape[:-1], shape[-1] + 3], dtype)[..., 1:-2], layout
    return values(shape, dtype), layout


def ids_of(chance: random.Random, size: int, groups: int) -> tuple[Any, str]:
    skew = chance.choice([1, 1, 4])
    ids = (torch.rand(size, device="cuda", dtype=torch.float64) ** skew * groups).long().clamp_(max=groups - 1)
    return ids, f"into {groups} {'skewed' if skew > 1 else 'even'}"


def in_cupy(x: Any, call: Callable) -> dict[str, Callable]:
    if x.dtype == torch.bfloat16:
        return {}
    array = cupy.asarray(x)
    return {"CuPy": lambda: call(array)}


def reduction(chance: random.Random) -> Draw:
    name = chance.choice(["sum", "sum", "max", "argmax", "mean", "var", "logsumexp"])
    x, layout = shaped(chance, chance.choice(REALS if name in ("sum", "max", "argmax") else FLOATS))
    has_one_axis = x.ndim < 3 or name == "argmax" or chance.random() < 0.6
    axis = chance.randrange(x.ndim) if has_one_axis else tuple(sorted(chance.sample(range(x.ndim), 2)))
    ours, theirs = getattr(gp, name), getattr(x, "amax" if name == "max" else name)
    peers = {"PyTorch": (lambda: x.var(axis, correction=0)) if name == "var" else lambda: theirs(axis)}
    peers |= in_cupy(x, lambda array: getattr(array, name)(axis)) if name in ("sum", "max", "mean") else {}
    return Draw(f"{name} {spelled(x)} {layout} axis {axis}", lambda: ours(x, axis), peers, [x])


def scan(chance: random.Random) -> Draw:
    x, layout = shaped(chance, chance.choice(REALS))
    axis = chance.randrange(x.ndim)
    peers = {"PyTorch": lambda: x.cumsum(axis)} | in_cupy(x, lambda array: array.cumsum(axis))
    return Draw(f"cumsum {spelled(x)} {layout} axis {axis}", lambda: gp.cumsum(x, axis), peers, [x])


def grouped_rows(chance: random.Random) -> tuple[Any, int, str, Any, str]:
    features = chance.choice([0, 0, 3, 8, 32, 64, 100, 128, 256])
    rows = max(log_uniform(chance) // max(features, 1), 1000)
    x = values((rows, features) if features else (rows,), chance.choice(FLOATS))
    groups, op = max(1, rows // log_uniform(chance, 1, 10)), chance.choice(["sum", "sum", "mean", "max"])
    return x, groups, op, *ids_of(chance, rows, groups)


def segment(chance: random.Random) -> Draw:
    x, groups, op, ids, into = grouped_rows(chance)
    offsets = torch.nn.functional.pad(torch.bincount(ids, minlength=groups).cumsum(0), (1, 0))
    peers = {"PyTorch": lambda: torch.segment_reduce(x, op, offsets=offsets)}
    return Draw(
        f"segment_reduce {op} {spelled(x)} {into}", lambda: gp.segment_reduce(x, offsets, op), peers, [x, offsets]
    )


def group(chance: random.Random) -> Draw:
    x, groups, op, ids, into = grouped_rows(chance)
    wide, shape = ids.view(-1, *[1] * (x.ndim - 1)).expand_as(x), (groups, *x.shape[1:])

    def peer() -> Any:
        if op == "sum":
            return x.new_zeros(shape).index_add_(0, ids, x)
        empty = x.new_full(shape, math.nan if op == "mean" else -math.inf)
        return empty.scatter_reduce_(0, wide, x, op.replace("max", "amax"), include_self=False)

    name = f"group_reduce {op} {spelled(x)} {into}"
    return Draw(name, lambda: gp.group_reduce(ids, x, op, num_groups=groups), {"PyTorch": peer}, [x, ids])


def sort(chance: random.Random) -> Draw:
    size, name = log_uniform(chance), chance.choice(["sort", "argsort"])
    length = size if chance.random() < 0.4 else min(size, log_uniform(chance, 3, 17))
    x, ours = values((size // length, length), chance.choice(REALS)), getattr(gp, name)
    peers = {"PyTorch": (lambda: x.sort(stable=True).values) if name == "sort" else lambda: x.argsort(stable=True)}
    return Draw(f"{name} {spelled(x)}", lambda: ours(x), peers | in_cupy(x, getattr(cupy, name)), [x])


def selection(chance: random.Random) -> Draw:
    size, name = log_uniform(chance), chance.choice(["select", "flatnonzero", "unique", "repeat", "bincount"])
    if name in ("unique", "bincount"):
        ids, into = ids_of(chance, size, max(2, size // log_uniform(chance, 1, 14)))
        ours, theirs = getattr(gp, name), getattr(torch, name)
        return Draw(f"{name} {spelled(ids)} {into}", lambda: ours(ids), {"PyTorch": lambda: theirs(ids)}, [ids])
    if name == "repeat":
        counts, x = torch.randint(0, 9, (size // 4,), device="cuda"), values((size // 4,), chance.choice(REALS))
        peers = {"PyTorch": lambda: x.repeat_interleave(counts)}
        return Draw(f"repeat {spelled(x)}", lambda: gp.repeat(x, counts), peers, [x, counts])
    features = chance.choice([0, 0, 4, 64]) if name == "select" else 0
    x = values((size // features, features) if features else (size,), chance.choice(REALS))
    share = chance.random()
    keep = torch.rand(len(x), device="cuda") < share
    if name == "flatnonzero":
        peers = {"PyTorch": lambda: keep.nonzero().view(-1)}
        return Draw(f"flatnonzero {spelled(keep)} keeping {share:.0%}", lambda: gp.flatnonzero(keep), peers, [keep])
    return Draw(
        f"select {spelled(x)} keeping {share:.0%}", lambda: gp.select(x, keep), {"PyTorch": lambda: x[keep]}, [x, keep]
    )


FAMILIES = (reduction, scan, segment, group, sort, selection)


def drawn(seed: str, number: int) -> Draw:
    """Its name starts with its family's."""
    torch.manual_seed(number)
    family = FAMILIES[number % len(FAMILIES)]
    draw = family(random.Random(f"{seed} {number}"))
    return draw._replace(name=f"{family.__name__}: {draw.name}")
