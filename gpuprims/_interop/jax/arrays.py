"""JAX's arrays, as planning and the gradient rules need them."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np

from ..._gradients.arrays import Arrays
from ..._model import dtypes
from ..._model.views import Shape
from ..._runtime.arrays import BY_TYPE
from ..._runtime.arrays.library import Kind, Library, Viewed


@dataclass(frozen=True)
class Buffer:
    """One of XLA's, before it exists: dense, in C order, and aligned."""

    shape: Shape
    dtype: np.dtype
    device: int


class _Buffers(Library):
    can_wait = False

    def view(self, value: Buffer, argument: str) -> Viewed:
        kind = Kind(argument, self, value.device, value.dtype, len(value.shape), True, True)
        return Viewed(kind, None, 0, value.shape, None)


BY_TYPE[Buffer] = _Buffers()


def jax_type(name: str) -> np.dtype:
    """Without `jax_enable_x64`, it has 32 bits where ours has 64."""
    return jax.dtypes.canonicalize_dtype(dtypes.numpy_dtype(name))


def varying_axes(*arrays: jax.Array) -> frozenset:
    """The axes of a `shard_map` along which any of them differs."""
    return frozenset().union(*(jax.typeof(array).manual_axis_type.varying for array in arrays))


def varying_along(axes: frozenset, array: jax.Array) -> jax.Array:
    return jax.lax.pcast(array, tuple(axes - varying_axes(array)), to="varying")


def _placed(shape: Shape, indices: jax.Array, values: jax.Array, axis: int) -> jax.Array:
    return jnp.put_along_axis(jnp.zeros(shape, values.dtype), indices, values, axis, inplace=False)


ARRAYS = Arrays(
    is_array=lambda value: isinstance(value, jax.Array),
    type_of=lambda array: array.dtype.name,
    cast=lambda array, name: array.astype(jax_type(name)),
    constant=lambda number, name, _: jnp.full((), number, jax_type(name)),
    arange=lambda size, _: jnp.arange(size),
    placed=_placed,
    detach=jax.lax.stop_gradient,
    is_last=lambda _: False,
    broadcast_shapes=jnp.broadcast_shapes,
    broadcast_to=jnp.broadcast_to,
    clip=jnp.clip,
    concatenate=jnp.concatenate,
    exp=jnp.exp,
    flip=jnp.flip,
    moveaxis=jnp.moveaxis,
    roll=jnp.roll,
    sqrt=jnp.sqrt,
    where=jnp.where,
)
FOR_A_LAST_DERIVATIVE = ARRAYS._replace(is_last=lambda _: True)
