"""Every array function with JAX arrays for results, and stand-ins for `jax.ops.segment_sum` and its kin.

Under `jit`, `grad` or `vmap`, the ordinary functions do as well. See docs/jax.md.

>>> segment_sum(np.float32([1, 2, 4]), np.int32([1, 0, 1]))
Array([2., 5.], dtype=float32)
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from . import grouped, groups, searching, segments
from ._interop.jax import require_recent
from ._interop.jax.trees import as_jax, register_groups
from ._ops.options import size_argument
from ._runtime.public import FUNCTIONS

require_recent()


def _as_result(value: Any) -> Any:
    """Keys that JAX has no type for, such as dates, stay as they are."""
    if isinstance(value, grouped.Groups):
        return Groups._holding(value._held)
    is_host_only = isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "mMOSTU"
    is_array = hasattr(value, "__dlpack__") or isinstance(value, np.generic)
    return as_jax(value) if is_array and not is_host_only else value


def _giving_jax(function: Callable) -> Callable:
    def is_groups(value: Any) -> bool:
        return isinstance(value, grouped.Groups)

    @functools.wraps(function)
    def giving_jax(*arguments: Any, **keywords: Any) -> Any:
        return jax.tree.map(_as_result, function(*arguments, **keywords), is_leaf=is_groups)

    return giving_jax


class Groups(grouped.Groups):
    """As `gpuprims.Groups`, with JAX arrays for results."""

    __slots__ = ()

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        self._held = jax.tree.map(as_jax, grouped.Groups(*arguments, **keywords))._held


def _adopt_members() -> None:
    for name, member in vars(grouped.Groups).items():
        if not name.startswith("_") and isinstance(member, property):
            setattr(Groups, name, property(_giving_jax(member.__get__), doc=member.__doc__))
        elif not name.startswith("_") and callable(member):
            setattr(Groups, name, _giving_jax(member))


_adopt_members()
register_groups(Groups)

_FUNCTIONS = {name: _giving_jax(function) for name, function in FUNCTIONS.items() if name.isidentifier()}
globals().update(_FUNCTIONS)

_DROPPING = (None, "drop", "fill", "promise_in_bounds")


@functools.partial(jax.jit, static_argnames=("op", "num_segments"))
def _reduce_segments(data: jax.Array, ids: jax.Array, op: str, num_segments: int) -> jax.Array:
    return groups.group_reduce(ids, data, op, num_groups=num_segments, dtype=data.dtype)


@functools.partial(jax.jit, static_argnames=("op", "num_segments"))
def _reduce_sorted_segments(data: jax.Array, ids: jax.Array, op: str, num_segments: int) -> jax.Array:
    """Ids out of range lie before the first offset or after the last."""
    offsets = searching.searchsorted(ids, jax.numpy.arange(num_segments + 1))
    return segments.segment_reduce(data, offsets, op, dtype=data.dtype)


def _stand_in(name: str, op: str) -> Callable[..., jax.Array]:
    def segment_function(
        data: Any, segment_ids: Any, num_segments: int | None = None, indices_are_sorted: bool = False,
        unique_indices: bool = False, bucket_size: int | None = None, mode: Any = None,
    ) -> jax.Array:  # fmt: skip
        data, ids = as_jax(data), as_jax(segment_ids)
        if mode is not None and _mode_of(mode) not in _DROPPING:
            raise ValueError(f"mode is {mode!r}; ids out of range are always dropped, so it must be None or 'drop'")
        if ids.dtype.kind not in "iu":
            raise TypeError(f"segment_ids has type {ids.dtype}; it must hold integers")
        if ids.ndim != 1 or data.shape[:1] != ids.shape:
            raise ValueError(f"segment_ids has shape {ids.shape}; it must have an id for each row of {data.shape}")
        reduce = _reduce_sorted_segments if indices_are_sorted else _reduce_segments
        with jax.disable_jit(False):
            return reduce(data, ids, op, _count_segments(segment_ids, num_segments))

    segment_function.__name__ = segment_function.__qualname__ = name
    segment_function.__doc__ = f"""As `jax.ops.{name}`, with the same bits on every run.

    Ids out of range are dropped, and an empty segment has the identity.
    `unique_indices` and `bucket_size` change nothing.
    """
    return segment_function


def _mode_of(mode: Any) -> Any:
    modes = jax.lax.GatherScatterMode
    return {modes.FILL_OR_DROP: "drop", modes.PROMISE_IN_BOUNDS: "promise_in_bounds"}.get(mode, mode)


def _count_segments(ids: Any, given: int | None) -> int:
    if given is None and isinstance(ids, jax.core.Tracer):
        raise TypeError("num_segments is None and segment_ids is being traced; pass num_segments")
    return size_argument("num_segments", int(np.max(np.asarray(ids), initial=0)) + 1 if given is None else given) or 0


segment_sum, segment_prod = _stand_in("segment_sum", "add"), _stand_in("segment_prod", "mul")
segment_min, segment_max = _stand_in("segment_min", "min"), _stand_in("segment_max", "max")

__all__ = ["Groups", "segment_max", "segment_min", "segment_prod", "segment_sum", *_FUNCTIONS]
