"""`vmap`. For a function along an axis the batch is one more axis. Any other is called once for each of its members."""

from typing import Any

import torch
from torch import Tensor

from ..._gradients.recording import leaves
from ..._ops.options import one_axis, several_axes
from ..._runtime.dispatch import dispatch
from ..._runtime.op import ALONG, Batching, Op


def over_batch(op: Op, arguments: dict[str, Any], options: tuple, batched: dict[str, int], size: int) -> list[Tensor]:
    """`batched` says along which axis of which arguments the batch lies. It is the results' first."""
    named = op.named(options)
    arguments = arguments | {name: arguments[name].movedim(dim, 0) for name, dim in batched.items()}
    along = [name for name, value in arguments.items() if op.role_of(name) is ALONG and isinstance(value, Tensor)]
    ndim = max((arguments[name].ndim - (name in batched) for name in along), default=0)
    if op.batching is Batching.ONE_BY_ONE or not ndim or not set(batched) <= set(along):
        members = ({**arguments, **{name: arguments[name][at] for name in batched}} for at in range(size))
        results = (leaves(dispatch(op, member, options, None, None)) for member in members)
        return [torch.stack(column) for column in zip(*results, strict=True)]

    for name in along:
        tensor = arguments[name] if name in batched else arguments[name].expand(size, *arguments[name].shape)
        arguments[name] = tensor[(slice(None), *[None] * (1 + ndim - tensor.ndim))]
    if op.batching is Batching.REDUCTION:
        named["axis"] = tuple(1 + axis for axis in several_axes(named["axis"], ndim))
    elif named["axis"] is None:
        arguments, named["axis"] = arguments | {name: arguments[name].flatten(1) for name in along}, 1
    else:
        named["axis"] = 1 + one_axis(named["axis"], ndim)
    return leaves(dispatch(op, arguments, tuple(named.values()), None, None))
