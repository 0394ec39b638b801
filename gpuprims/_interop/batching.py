"""`vmap` for any framework: the one call that serves a whole batch, for the ops whose records say that there is one."""

import math
from typing import Any, NamedTuple

from .._gradients.arrays import Arrays
from .._ops.options import one_axis, several_axes
from .._runtime.op import Batching, Op, parameter_of


class Widened(NamedTuple):
    arguments: dict[str, Any]
    options: tuple


def one_call_for(
    xp: Arrays, op: Op, arguments: dict[str, Any], options: tuple, batched: set[str], size: int
) -> Widened | None:
    """The batch is the first axis of the `batched` arguments, and of that call's results."""
    arrays = {name for name, value in arguments.items() if xp.is_array(value)}
    ndims = {name: arguments[name].ndim - (name in batched) for name in arrays if parameter_of(name) in op.batched}
    if op.batching is Batching.ONE_BY_ONE or not batched <= ndims.keys() or not any(ndims.values()):
        return None
    if op.batching is Batching.LEADING and not (arrays == ndims.keys() and all(ndims.values())):
        return None

    def with_batch(name: str) -> Any:
        array = arguments[name]
        return array if name in batched else xp.broadcast_to(array, (size, *array.shape))

    wide = {name: with_batch(name) for name in ndims}
    if op.batching is Batching.LEADING:
        return Widened(arguments | wide, options)

    # These broadcast together from their last axes, so the batch goes before as many as the widest has.
    ndim, named = max(ndims.values()), op.named(options)
    wide = {name: array[(slice(None), *[None] * (ndim - ndims[name]))] for name, array in wide.items()}
    if op.batching is Batching.REDUCTION:
        named["axis"] = tuple(1 + axis for axis in several_axes(named["axis"], ndim))
    elif named["axis"] is None:
        shape = xp.broadcast_shapes(*(array.shape for array in wide.values()))
        flat = size, math.prod(shape[1:])
        wide, named["axis"] = {name: xp.broadcast_to(array, shape).reshape(flat) for name, array in wide.items()}, 1
    else:
        named["axis"] = 1 + one_axis(named["axis"], ndim)
    return Widened(arguments | wide, tuple(named.values()))
