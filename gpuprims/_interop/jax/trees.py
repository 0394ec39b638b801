"""`Groups` and `Runs` as pytrees, so that they pass in and out of transformed functions."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ...grouped import Groups, _Held
from ...keyed import Runs

_ARRAYS = "offsets", "order", "ids", "keys"


def as_jax(array: Any) -> jax.Array:
    """Another library's GPU array is shared, not copied."""
    is_foreign = not isinstance(array, jax.Array) and hasattr(array, "__cuda_array_interface__")
    return jnp.from_dlpack(array) if is_foreign else jnp.asarray(array)


def _leaf(array: Any) -> Any:
    """JAX takes NumPy's arrays as they are, and its transformations put anything at all in a leaf's place."""
    return as_jax(array) if hasattr(type(array), "__dlpack__") and not isinstance(array, np.ndarray) else array


def register_groups(kind: type[Groups]) -> None:
    def flatten(groups: Groups) -> tuple[list, tuple]:
        """Keys that are dates or labels stay on the host, and behind."""
        held = groups._held
        if any(time_type is not None for time_type in held.time_types):
            held = dataclasses.replace(held, keys=None, time_types=())
        arrays = [jax.tree.map(_leaf, getattr(held, name)) for name in _ARRAYS]
        return arrays, (held.size, held.may_drop, held.time_types)

    def unflatten(static: tuple, arrays: list) -> Groups:
        (size, may_drop, time_types), named = static, dict(zip(_ARRAYS, arrays, strict=True))
        return kind._holding(_Held(size=size, may_drop=may_drop, time_types=time_types, **named))

    jax.tree_util.register_pytree_node(kind, flatten, unflatten)


def _register() -> None:
    """A program may have done so for itself."""
    if jax.tree_util.all_leaves([Groups._holding(_Held(None, None, None, 0))]):
        register_groups(Groups)
    if jax.tree_util.all_leaves([Runs(None, None, None)]):
        jax.tree_util.register_dataclass(Runs, [field.name for field in dataclasses.fields(Runs)], [])


_register()
