"""The usual group-by questions, beside PyTorch on keys packed by hand and pandas; and `lexsort`, `isin` and rows."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pytest
from cases import HOST, cupy
from trials import Trial, case, matches, power, spell, uniform, with_torch

import gpuprims as gp

SECTION = "Keys"
ON_GPU, ON_HOST = 10**8, 10**7


class Question(NamedTuple):
    ranges: Callable[[int], tuple[int, ...]]  # of its keys, for so many items
    statistics: tuple[str, ...]  # by pandas' names


QUESTIONS = {
    "sum by one key": Question(lambda size: (100,), ("sum",)),
    "sum by two keys": Question(lambda size: (100, 100), ("sum",)),
    "sum and mean by one key of many values": Question(lambda size: (size // 100,), ("sum", "mean")),
    "sum and mean by six keys": Question(lambda size: (100, 100, size // 1000) * 2, ("sum", "mean")),
    "median and deviation by two keys": Question(lambda size: (100, 100), ("median", "std")),
    "maximum minus minimum by one key of many values": Question(lambda size: (size // 100,), ("max", "min")),
}


def answer(statistics: tuple[str, ...], columns: list) -> list:
    return [columns[0] - columns[1]] if statistics == ("max", "min") else columns


def ours(keys: tuple, values: Any, statistics: tuple[str, ...]) -> list:
    names = ["add" if name == "sum" else name for name in statistics]
    return answer(statistics, gp.group_by(keys).reduce(values, names, ddof=1))


def by_hand(torch: Any, keys: tuple, ranges: tuple[int, ...], values: Any, statistics: tuple[str, ...]) -> list:
    """It is told the keys' ranges, and sorts only if they are wide."""
    ids = keys[0].long()
    for key, span in zip(keys[1:], ranges[1:], strict=True):
        ids = ids * span + key
    groups = math.prod(ranges)
    if groups > len(ids):
        distinct, ids = torch.unique(ids, return_inverse=True)
        groups = len(distinct)

    def total(items: Any) -> Any:
        return items.new_zeros(groups).index_add_(0, ids, items)

    counts = torch.bincount(ids, minlength=groups) if {"mean", "median", "std"} & set(statistics) else None

    def statistic(name: str) -> Any:
        if name in ("max", "min"):
            return values.new_zeros(groups).scatter_reduce_(0, ids, values, f"a{name}", include_self=False)
        if name == "median":
            ordered, order = values.sort()
            ordered, starts = ordered[ids[order].argsort(stable=True)], counts.cumsum(0) - counts
            return (ordered[starts + (counts - 1) // 2] + ordered[starts + counts // 2]) / 2
        if name == "std":
            return (total((values - (total(values) / counts)[ids]) ** 2) / (counts - 1)).sqrt()
        return total(values) / counts if name == "mean" else total(values)

    return answer(statistics, [statistic(name) for name in statistics])


def drawn(question: Question, size: int) -> tuple[tuple, Any]:
    rng = np.random.default_rng(0)
    return tuple(rng.integers(0, span, size, "int32") for span in question.ranges(size)), rng.random(size)


def agrees_with(peer: Callable[[], list]) -> Callable[[list], None]:
    def check(columns: list) -> None:
        for found, expected in zip(columns, peer(), strict=True):
            assert found.shape == expected.shape
            assert (abs(found - expected) <= 1e-9 * abs(expected)).all()

    return check


def on_gpu(question: Question, size: int = ON_GPU, device: str = "cuda") -> Trial:
    torch = pytest.importorskip("torch")
    keys, values = drawn(question, size)
    keys, values = tuple(torch.as_tensor(key, device=device) for key in keys), torch.as_tensor(values, device=device)
    peers = {"PyTorch": lambda: by_hand(torch, keys, question.ranges(size), values, question.statistics)}
    moved = sum(array.nbytes for array in (*keys, values))
    return Trial(lambda: ours(keys, values, question.statistics), agrees_with(peers["PyTorch"]), moved, peers)


def on_host(question: Question, size: int = ON_HOST) -> Trial:
    keys, values = drawn(question, size)
    table = pytest.importorskip("pandas").DataFrame({**dict(enumerate(keys)), "values": values})

    def peer() -> list:
        grouped = table.groupby(list(range(len(keys))))["values"]
        return answer(question.statistics, [grouped.agg(name).to_numpy() for name in question.statistics])

    return Trial(lambda: ours(keys, values, question.statistics), agrees_with(peer), peers={"pandas": peer})


def integers(shape: Any, span: int, seed: int = 0) -> Any:
    return cupy.random.default_rng(seed).integers(0, span, shape, "int32")


def equals(peer: Callable[[], Any]) -> Callable[[Any], None]:
    def check(result: Any) -> None:
        assert cupy.array_equal(result, cupy.asarray(peer()))

    return check


def by_small_keys() -> Trial:
    keys, values = integers(ON_GPU, 100), uniform(ON_GPU)
    peers = {"gpuprims, group_reduce": lambda: gp.group_reduce(keys, values, num_groups=100)}
    check = matches(lambda: cupy.bincount(keys, values))
    return Trial(lambda: gp.group_by(keys).reduce(values), check, keys.nbytes + values.nbytes, peers)


def into_few_groups(op: Any, keywords: dict) -> Trial:
    """Beside a plain sum. The first group's last statistic is checked."""
    ids, values = integers(ON_GPU, 100), uniform(ON_GPU)
    reduce = functools.partial(gp.group_reduce, ids, values, num_groups=100)
    last = op[-1] if isinstance(op, list) else op
    check = matches(lambda: getattr(cupy, "sum" if last == "add" else last)(values[ids == 0].astype("float64")))
    return Trial(
        lambda: reduce(op=op, **keywords),
        lambda found: check((found[-1] if isinstance(op, list) else found)[0]),
        ids.nbytes + values.nbytes,
        {"gpuprims, a plain sum": reduce},
    )


def into_many_groups(groups: int) -> Trial:
    ids, values = integers(1 << 26, groups).astype("int64"), uniform(1 << 26, "float64")
    peers = with_torch(lambda _, ids, values: values.new_zeros(groups).index_add_(0, ids, values), ids, values)
    check = matches(lambda: cupy.bincount(ids, values), 1e-12)
    return Trial(lambda: gp.group_reduce(ids, values, num_groups=groups), check, ids.nbytes + values.nbytes, peers)


def one_long_segment(is_median: bool) -> Trial:
    """Among a million empty ones, with no wait for the GPU, beside our own sort of it."""
    x, offsets = uniform(ON_GPU), cupy.repeat(cupy.array([0, ON_GPU]), 500_000)
    peers = {"gpuprims, that segment alone": lambda: gp.sort(x)}
    if is_median:
        check = matches(lambda: cupy.median(x))
        medians = functools.partial(gp.segment_reduce, x, offsets, "median", check=False)
        return Trial(medians, lambda found: check(found[499_999]), peers=peers)
    return Trial(lambda: gp.segment_sort(x, offsets, check=False), equals(lambda: cupy.sort(x)), peers=peers)


def sorted_rows(length: int) -> Trial:
    x = uniform(((1 << 26) // length, length))
    peers = with_torch(lambda _, tensor: tensor.sort(), x)
    return Trial(lambda: gp.sort(x), equals(lambda: cupy.sort(x)), 2 * x.nbytes, peers)


def isin(count: int) -> Trial:
    x, values = integers(1 << 25, 1 << 24), integers(count, 1 << 24, seed=1)
    peers = {"CuPy": lambda: cupy.isin(x, values)}
    return Trial(lambda: gp.isin(x, values), equals(peers["CuPy"]), x.nbytes + x.size + values.nbytes, peers)


def lexsort(span: int) -> Trial:
    keys = integers((3, 1 << 24), span)
    peers = {"CuPy": lambda: cupy.lexsort(keys)}
    return Trial(lambda: gp.lexsort(keys), equals(peers["CuPy"]), keys.nbytes + 8 * keys.shape[1], peers)


def distinct_rows() -> Trial:
    torch, x = pytest.importorskip("torch"), integers((1 << 22, 3), 256)
    tensor = torch.as_tensor(x, device="cuda")
    peers = {"PyTorch": lambda: tensor.unique(dim=0)}
    return Trial(lambda: gp.unique(x, axis=0), equals(peers["PyTorch"]), 2 * x.nbytes, peers)


for _work, _question in QUESTIONS.items():
    case(SECTION, f"{_work}, 10^8 items", on_gpu, _question)
    case(HOST, f"{_work}, 10^7 items", on_host, _question)
case(SECTION, "group_by and a sum of 10^8 float32, 100 keys", by_small_keys)
for _work, _op, _keywords in (
    ("std", "std", {}),
    ("sums with skipna", "add", {"skipna": True}),
    ("sums with a fill_value", "add", {"fill_value": -1}),
    ("mean, min and max", ["mean", "min", "max"], {}),
):
    case(SECTION, f"{_work} of 10^8 float32 into 100 groups", into_few_groups, _op, _keywords)
for _groups in (10**4, 10**5, 10**6):
    case(SECTION, f"sums of 2^26 float64 into {_groups:,} groups", into_many_groups, _groups)
case(SECTION, "segment_sort of one segment of 10^8 among a million", one_long_segment, False)
case(SECTION, "medians of one segment of 10^8 among a million", one_long_segment, True)
for _length in (2000, 2982, 5000, 8000):
    case(SECTION, f"sort of {spell(((1 << 26) // _length, _length))}", sorted_rows, _length)
for _count in (1 << 10, 1 << 22):
    case(SECTION, f"isin of 2^25 int32 in {power(_count)}", isin, _count)
for _span in (1000, 1 << 30):
    case(SECTION, f"lexsort of three int32 keys of 2^24, below {power(_span)}", lexsort, _span)
case(SECTION, "distinct rows of (2^22, 3) int32", distinct_rows)
