"""Calls on about 30,000 items or rows, for timing with one size and with a size that has not been seen."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch

import gpuprims as gp

LEAST, MOST = 20_000, 40_000


def make_inputs(work: str) -> Callable[[int], SimpleNamespace]:
    """`inputs(n)` are views of the same few tensors. The number of groups and segments changes with n."""
    torch.manual_seed(0)
    names = CALLS[work][0].__code__.co_names  # the inputs that it reads
    x, rows, long = torch.randn(MOST, device="cuda"), torch.randn(MOST, 64, device="cuda"), {"device": "cuda"}
    ids, wide = torch.randint(0, LEAST // 10, (MOST,), **long), torch.randint(-(2**40), 2**40, (MOST,), **long)
    keys, keep, offsets = ids.sort().values, x > 0, torch.arange(0, MOST + 1, 10, **long)
    counts, text = torch.randint(0, 4, (MOST,), **long), torch.ones(MOST, dtype=torch.uint8, **long)
    target, lengths = text.clone(), torch.full_like(offsets, 7)

    cuts = {"x": x, "rows": rows, "ids": ids, "wide": wide, "keys": keys, "keep": keep, "counts": counts}
    makers = {
        name: lambda n, tensor=tensor: tensor[:n] for name, tensor in (cuts | {"text": text, "target": target}).items()
    }
    makers |= {
        "groups": lambda n: n // 10,
        "offsets": lambda n: offsets[: n // 10 + 1],
        "covered": lambda n: x[: n // 10 * 10],
        "starts": lambda n: offsets[: n // 10],
        "lengths": lambda n: lengths[: n // 10],
        "flat": lambda n: rows.view(-1)[: 64 * n].view(64, n),
    }
    needed = {name: make for name, make in makers.items() if name in names}

    def inputs(n: int) -> SimpleNamespace:
        return SimpleNamespace(**{name: make(n) for name, make in needed.items()})

    return inputs


def _index_add(d: SimpleNamespace) -> Any:
    return d.rows.new_zeros(d.groups, 64).index_add_(0, d.ids, d.rows)


# work -> ours, and PyTorch's if it has one
CALLS: dict[str, tuple[Callable, Callable | None]] = {
    "sum": (lambda d: gp.sum(d.x), lambda d: d.x.sum()),
    "cumsum": (lambda d: gp.cumsum(d.x), lambda d: d.x.cumsum(0)),
    "scan by a lambda": (lambda d: gp.scan(d.x, lambda a, b: a + b), None),
    'scan by "add"': (lambda d: gp.scan(d.x, "add"), None),
    "sum down 64 columns": (lambda d: gp.sum(d.rows, 0), lambda d: d.rows.sum(0)),
    "cumsum along 64 rows": (lambda d: gp.cumsum(d.flat, 1), lambda d: d.flat.cumsum(1)),
    "var": (lambda d: gp.var(d.x), lambda d: d.x.var()),
    "argmax": (lambda d: gp.argmax(d.x), lambda d: d.x.argmax()),
    "linear_recurrence": (lambda d: gp.linear_recurrence(0.5, d.x), None),
    "sum_by_key": (lambda d: gp.sum_by_key(d.keys, d.x), None),
    "scan_by_key": (lambda d: gp.scan_by_key(d.keys, d.x), None),
    "run_length_encode": (
        lambda d: gp.run_length_encode(d.keys),
        lambda d: d.keys.unique_consecutive(return_counts=True),
    ),
    "segment_reduce of rows": (lambda d: gp.segment_reduce(d.rows, d.offsets), None),
    "segment_scan": (lambda d: gp.segment_scan(d.covered, d.offsets), None),
    "group_reduce of rows": (lambda d: gp.group_reduce(d.ids, d.rows, num_groups=d.groups), _index_add),
    "group_reduce": (lambda d: gp.group_reduce(d.ids, d.x, num_groups=d.groups), None),
    "group_reduce, check=False": (lambda d: gp.group_reduce(d.ids, d.x, num_groups=d.groups, check=False), None),
    "bincount": (lambda d: gp.bincount(d.ids), lambda d: d.ids.bincount()),
    "bincount, size=": (lambda d: gp.bincount(d.ids, size=d.groups), None),
    "bincount, size=, check=False": (lambda d: gp.bincount(d.ids, size=d.groups, check=False), None),
    "argsort of int64": (lambda d: gp.argsort(d.wide), lambda d: d.wide.argsort(stable=True)),
    "sort": (lambda d: gp.sort(d.x), lambda d: d.x.sort()),
    "topk": (lambda d: gp.topk(d.x, 50), lambda d: d.x.topk(50)),
    "searchsorted": (lambda d: gp.searchsorted(d.keys, d.ids), lambda d: torch.searchsorted(d.keys, d.ids)),
    "histogram": (lambda d: gp.histogram(d.x, 64, (-4, 4)), lambda d: d.x.histc(64, -4, 4)),
    "segment_sort": (lambda d: gp.segment_sort(d.covered, d.offsets), None),
    "merge": (lambda d: gp.merge(d.keys, d.keys), None),
    "unique": (lambda d: gp.unique(d.ids), lambda d: d.ids.unique()),
    "select": (lambda d: gp.select(d.x, d.keep), lambda d: d.x[d.keep]),
    "flatnonzero": (lambda d: gp.flatnonzero(d.keep), lambda d: d.keep.nonzero()),
    "repeat": (lambda d: gp.repeat(d.x, d.counts), lambda d: d.x.repeat_interleave(d.counts)),
    "copy_ranges": (lambda d: gp.copy_ranges(d.text, d.starts, d.target, d.starts, d.lengths), None),
    "take_strings": (lambda d: gp.take_strings(d.text, d.offsets, d.ids), None),
}
