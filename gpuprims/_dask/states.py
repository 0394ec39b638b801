"""An operator as chunks share it: values and partial results are tuples, in types that have not been rounded yet."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import dask.array as da
import numpy as np

from .. import reductions
from .._core import dtypes, operators
from .graphs import Lazy, aligned, beside


class Partial(NamedTuple):
    values: tuple
    present: Any = None  # which places hold a value, unless all do


@dataclass(frozen=True)
class Combiner:
    op: Any
    tupled: bool
    results: tuple  # NumPy types
    device: Any

    @classmethod
    def of(cls, values: Any, op: Any, dtype: Any, device: Any, transform: Callable | None = None) -> "Combiner":
        """Trying the call on one item checks its arguments now, and gives the result's types."""
        sample = tuple(np.zeros(1, array.dtype) for array in as_tuple(values))
        result = reductions.reduce(
            sample if isinstance(values, tuple) else sample[0], op, dtype=dtype, transform=transform
        )
        return cls(op, isinstance(result, tuple), tuple(value.dtype for value in as_tuple(result)), device)

    @functools.cached_property
    def working(self) -> tuple:
        return tuple(dtypes.working(dtype.name) for dtype in self.results)

    @property
    def commutes(self) -> bool:
        return getattr(operators.resolve(self.op), "commutative", True)

    def given(self, values: tuple | None) -> Any:
        return values if self.tupled or values is None else values[0]

    def keywords(self, final: bool = False) -> dict[str, Any]:
        return {"dtype": self.given(self.results if final else self.working), "device": self.device}

    def tolerant(self) -> dict[str, Any]:
        """`op` and `initial` under which an empty row is no error. What it gives is masked out later."""
        op = operators.resolve(self.op)
        if isinstance(op, operators.Custom):
            return {"op": operators.Operator(op.function.python, self.given((0,) * len(self.results)), op.commutative)}
        if op in ("min", "max"):
            return {"op": op, "initial": self.given(tuple(dtypes.limits(name)[op == "min"] for name in self.working))}
        return {"op": op}

    def fold(
        self, values: Any, present: Any, axes: tuple[int, ...], transform: Callable | None = None
    ) -> Partial | None:
        if any(as_tuple(values)[0].shape[axis] == 0 for axis in axes):
            return None
        options = {"op": self.op} if present is None else self.tolerant()
        folded = reductions.reduce(
            values, axis=axes, keepdims=True, where=present, transform=transform, **options, **self.keywords()
        )
        return Partial(as_tuple(folded), None if present is None else reductions.any(present, axes, keepdims=True))

    def stacked(self, parts: list[Partial]) -> tuple[Any, Any]:
        values = tuple(np.stack(column) for column in zip(*(part.values for part in parts), strict=True))
        return self.given(values), None if parts[0].present is None else np.stack([part.present for part in parts])

    def merge(self, parts: list[Partial | None]) -> Partial | None:
        found = [part for part in parts if part is not None]
        merged = self.fold(*self.stacked(found), (0,)) if found else None
        return merged and Partial(
            tuple(v[0] for v in merged.values), None if merged.present is None else merged.present[0]
        )

    def join(self, earlier: tuple, later: tuple) -> tuple:
        merged = self.merge([Partial(earlier), Partial(later)])
        assert merged
        return merged.values

    def finish(self, values: Any, present: Any, initial: tuple | None, axes: tuple[int, ...]) -> tuple:
        """Takes in `initial`, rounds to the results' types, and settles empty rows as for any other array."""
        lead, present = as_tuple(values)[0], None if present is None or present.all() else present
        start = self.given(initial and tuple(beside(lead, value) for value in initial))
        result = reductions.reduce(
            values, self.op, axis=axes, where=present, initial=start, **self.keywords(final=True)
        )
        return as_tuple(result)

    def rounded(self, values: tuple) -> tuple:
        return tuple(array.astype(dtype, copy=False) for array, dtype in zip(values, self.results, strict=True))


def as_tuple(value: Any) -> tuple:
    return value if isinstance(value, tuple) else (value,)


def lazy_values(values: Any) -> Any:
    return tuple(aligned(*values)) if isinstance(values, tuple) else da.asarray(values)


def gathered(blocks: tuple, tupled: bool) -> Any:
    """Blocks of a tuple of arrays, all on the first one's device."""
    return tuple(beside(blocks[0], block) for block in blocks) if tupled else blocks[0]


def with_summaries(reduce: Callable, values: Any, op: Any, dtype: Any, axes: tuple[int, ...]) -> Any:
    """`reduce(values, op, dtype)`, where "mean", "argmin" and "argmax" become operators on pairs."""
    if not (isinstance(op, str) and op in ("mean", "argmin", "argmax")):
        return reduce(values, op, dtype)
    if isinstance(values, tuple):
        raise TypeError(f"values is a tuple; {op!r} takes a single array")
    name = values.dtype.name
    if op == "mean":
        result = dtypes.inexact(name) if dtype is None else dtypes.name_of(dtype, "dtype")
        total, count = reduce((values, True), "add", (dtypes.working(result), "int64"))
        return da.map_blocks(
            _mean, total, count, result, dtype=dtypes.numpy_dtype(result), meta=total._meta.astype(result)
        )
    beats = operators.make_beats(op == "argmax", name)

    def winner(a: tuple, b: tuple) -> tuple:
        """Positions settle ties, so the order of combining does not matter."""
        first, second = (a, b) if a[1] < b[1] else (b, a)
        return second if beats(first[0], second[0]) else first

    position: Lazy = 0
    for axis in axes:
        along = da.arange(values.shape[axis], chunks=(values.chunks[axis],))
        position = position * values.shape[axis] + along[(..., *[None] * (values.ndim - 1 - axis))]
    return reduce((values, position), operators.Operator(winner, (0, -1), commutative=True), None)[1].astype(
        dtype or "int64"
    )


def _mean(total: Any, count: Any, result: str) -> Any:
    with np.errstate(invalid="ignore"):
        return (total / count).astype(dtypes.numpy_dtype(result))
