"""Whole calls on shapes and data that the field seldom draws, and on which a simple kernel is slow."""

from collections.abc import Callable

import cupy
import torch
from field import Draw, values

import gpuprims as gp


def select_rows(rows: int, width: int, dtype: torch.dtype, share: float) -> tuple:
    x, keep = values((rows, width), dtype), torch.rand(rows, device="cuda") < share
    return lambda: gp.select(x, keep), {"PyTorch": lambda: x[keep]}, [keep]


def repeat_twice() -> tuple:
    x = values((1 << 24,), torch.float32)
    array = cupy.asarray(x)
    return lambda: gp.repeat(x, 2), {"PyTorch": lambda: x.repeat_interleave(2), "CuPy": lambda: array.repeat(2)}, [x]


def flatnonzero() -> tuple:
    keep = torch.rand(37_000_000, device="cuda") < 0.5
    return lambda: gp.flatnonzero(keep), {"PyTorch": lambda: keep.nonzero().view(-1)}, [keep]


def unique() -> tuple:
    ids = torch.randint(0, 202, (3_000_000,), device="cuda")
    return lambda: gp.unique(ids), {"PyTorch": ids.unique}, [ids]


def argsort() -> tuple:
    x = values((29151, 2218), torch.int32)
    return lambda: gp.argsort(x), {"PyTorch": lambda: x.argsort(stable=True)}, [x]


def bincount() -> tuple:
    ids = torch.randint(0, 1 << 20, (1 << 24,), device="cuda")
    ids[torch.rand(1 << 24, device="cuda") < 0.95] = 12345
    array = cupy.asarray(ids)
    return lambda: gp.bincount(ids), {"PyTorch": ids.bincount, "CuPy": lambda: cupy.bincount(array)}, [ids]


def group_sum(
    shape: tuple, features: tuple, groups: int, dtype: torch.dtype, hot: float = 0, **keywords: bool
) -> tuple:
    """`hot` is the share of the items that have one id."""
    ids, x = torch.randint(0, groups, shape, device="cuda"), values(shape + features, dtype)
    ids[torch.rand(shape, device="cuda") < hot] = groups // 2

    def peer() -> torch.Tensor:
        zeros = x.new_zeros((*shape[:-1], groups, *features))
        return zeros.scatter_add_(1, ids, x) if shape[1:] else zeros.index_add_(0, ids, x)

    return lambda: gp.group_reduce(ids, x, num_groups=groups, **keywords), {"PyTorch": peer}, [ids, x]


def narrow_segments() -> tuple:
    x, ids = values((10**6, 3), torch.float32), torch.randint(0, 10**5, (10**6,), device="cuda")
    offsets = gp.Groups(ids, 10**5).offsets
    return (
        lambda: gp.segment_reduce(x, offsets),
        {"PyTorch": lambda: torch.segment_reduce(x, "sum", offsets=offsets)},
        [x],
    )


CASES: dict[str, Callable[[], tuple]] = {
    "select of about 45 of (2^16, 2^12)": lambda: select_rows(1 << 16, 4096, torch.float32, 45 / (1 << 16)),
    "select of half of (1.6M, 64) int32": lambda: select_rows(1_600_000, 64, torch.int32, 0.5),
    "repeat of 2^24, twice each": repeat_twice,
    "flatnonzero of 37M bools, half set": flatnonzero,
    "unique of 3M int64 with 202 distinct": unique,
    "argsort of (29151, 2218) int32": argsort,
    "bincount of 2^24 into 2^20, 95% one id": bincount,
    "group_reduce of 100M int64 into 1000, 90% one id": lambda: group_sum((10**8,), (), 1000, torch.int64, 0.9),
    "group_reduce of 100M int64 into 1M, 90% one id": lambda: group_sum((10**8,), (), 10**6, torch.int64, 0.9),
    "group_reduce of 1000 into 100M": lambda: group_sum((1000,), (), 10**8, torch.float32),
    "group_reduce of (10k, 128) into 1M, deterministic=False": lambda: group_sum(
        (10**4,), (128,), 10**6, torch.float32, deterministic=False
    ),
    "group_reduce of 2^16 batches of 64 into 32": lambda: group_sum((1 << 16, 64), (), 32, torch.float32),
    "group_reduce of (1M, 3) into 100k": lambda: group_sum((10**6,), (3,), 10**5, torch.float32),
    "group_reduce of (1M, 16) bfloat16 into 100k, deterministic=False": lambda: group_sum(
        (10**6,), (16,), 10**5, torch.bfloat16, deterministic=False
    ),
    "segment_reduce of (1M, 3) into 100k": narrow_segments,
}


def drawn(name: str) -> Draw:
    torch.manual_seed(0)
    return Draw(name, *CASES[name]())
