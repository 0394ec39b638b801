"""An operator as chunks share it: values and partial results are tuples, in types that have not been rounded yet."""

import functools
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

import dask.array as da
import numpy as np

from ... import reductions
from ..._model import dtypes, summaries, variances
from ..._model.any_order import any_order_fold
from ..._model.folds import Fold
from ..._model.operators import Operator, Resolved, past_nan
from .builders import Context
from .graphs import Lazy, aligned, beside


class Partial(NamedTuple):
    values: tuple
    present: Any = None  # which places hold a value, unless all do


@dataclass(frozen=True)
class Combiner:
    lifting: Resolved  # the operator for the caller's values
    op: Resolved  # and for partial results
    tupled: bool
    results: tuple  # NumPy types
    device: Any
    skipna: bool = False  # of the caller's values: a NaN among partial results is never skipped

    @classmethod
    def of(cls, op: Resolved, results: Any, device: Any, skipna: bool = False) -> "Combiner":
        """Of a fold, it gives the states, which `finished` turns into results."""
        if isinstance(op, Fold):
            lifting = op.unfinished()
            return cls(lifting, lifting.over_states(), True, tuple(map(np.dtype, op.state)), device)
        tupled = type(results) is tuple
        types = tuple(dtypes.numpy_dtype(result.type) for result in (results if tupled else (results,)))
        joining = past_nan(op) if skipna and isinstance(op, str) else op
        return cls(joining, joining, tupled, types, device, skipna)

    @functools.cached_property
    def working(self) -> tuple:
        return tuple(dtypes.working(dtype.name) for dtype in self.results)

    @property
    def commutes(self) -> bool:
        return isinstance(self.op, str) or self.op.commutative

    def given(self, values: tuple | None) -> Any:
        return values if self.tupled or values is None else values[0]

    def keywords(self, final: bool = False) -> dict[str, Any]:
        return {"dtype": self.given(self.results if final else self.working), "device": self.device}

    def tolerant(self, op: Resolved) -> dict[str, Any]:
        """`op` and `initial` under which an empty row is no error. What it gives is masked out later."""
        if isinstance(op, Operator):
            return {"op": Operator(op.fn, self.given((0,) * len(self.results)), op.commutative)}
        if op in ("min", "max"):
            return {"op": op, "initial": self.given(tuple(dtypes.limits(name)[op == "min"] for name in self.working))}
        return {"op": op}

    def fold(
        self, values: Any, present: Any, axes: tuple[int, ...], lift: bool = False, transform: Any = None
    ) -> Partial | None:
        """Of partial results, or with `lift` of the caller's values."""
        if any(as_tuple(values)[0].shape[axis] == 0 for axis in axes):
            return None
        op = self.lifting if lift else self.op
        options: dict[str, Any] = {"op": op} if present is None else self.tolerant(op)
        options["skipna"] = lift and self.skipna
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
            values, cast(Any, self.op), axis=axes, where=present, initial=start, **self.keywords(final=True)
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


def summary_fold(op: Resolved, values: Any, result: Any) -> Resolved:
    """The library's own fold, if `op` names a summary."""
    if op == "mean":
        return summaries.mean_fold(values.dtype.name, result.type, counting=True)
    if op in summaries.SPREADS:
        return variances.variance_fold(values.dtype.name, result.type, 0, counting=True, root=op == "std")
    if op in ("argmin", "argmax"):
        return summaries.position_fold(values.dtype.name, result.type, op == "argmax", counting=True)
    return op


def any_order_op(op: Resolved, values: Any, results: Any, skipna: bool = False) -> Resolved:
    """The fold for a sum or a mean in any order, unless that is a sum of integers."""
    if type(results) is tuple or dtypes.kind(results.type) not in "fc":
        return op
    name = results.type if isinstance(values, tuple) else values.dtype.name
    return any_order_fold(name, results.type, op == "mean", counting=True, skipna=bool(skipna))


def as_initial_state(op: Resolved, initial: Any) -> Any:
    """For the calls on chunks, which pass states on."""
    if initial is None or not (isinstance(op, Fold) and op.lift_initial):
        return initial
    term = np.asarray(initial, dtypes.working(*op.results)) if np.isscalar(initial) else initial
    return reductions.reduce(term[None], cast(Any, replace(op.unfinished(), lift=op.lift_initial)), axis=0)


def with_positions(op: Resolved, values: Any, axes: tuple[int, ...]) -> tuple[Resolved, Any]:
    """A chunk does not know where it lies, so a fold that needs positions is given them as values."""
    if not (isinstance(op, Fold) and op.indexed):
        return op, values
    position: Lazy = 0
    for axis in axes:
        along = da.arange(values.shape[axis], chunks=(values.chunks[axis],))
        position = position * values.shape[axis] + along[(..., *[None] * (values.ndim - 1 - axis))]
    return op.over_states(), lazy_values((values, position))


def finished(context: Context, op: Resolved, states: Any) -> Any:
    """A fold's results from its states. Those of any other operator are results already."""
    if not isinstance(op, Fold):
        return states
    fold, device = op.over_states(), context.device

    def finish(*blocks: Any) -> tuple:
        rows_of_one = tuple(block[None] for block in blocks)
        return (reductions.reduce(rows_of_one, cast(Any, fold), axis=0, device=device),)

    dtype = dtypes.numpy_dtype(*op.results)
    return context.graph.field(context.graph.each(finish, *states), 0, dtype, states[0], states[0].chunks)
