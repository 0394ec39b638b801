"""PyTorch's side of the array operations that gradients are written in."""

import torch
from torch import Tensor

from ..._gradients.arrays import Arrays
from ..._model import dtypes
from ..._runtime.arrays import torch_private

_TYPES = {name: getattr(torch, name) for name in dtypes.SIZES if hasattr(torch, name)}
_NAMES = {dtype: name for name, dtype in _TYPES.items()}

TENSORS = Arrays(
    is_array=torch.is_tensor,
    type_of=lambda tensor: _NAMES[tensor.dtype],
    cast=lambda tensor, name: tensor.to(_TYPES[name]),
    constant=lambda number, name, beside: torch.full((), number, dtype=_TYPES[name], device=beside.device),
    arange=lambda size, beside: torch.arange(size, device=beside.device),
    placed=lambda shape, indices, values, axis: values.new_zeros(shape).scatter(axis, indices, values),
    detach=Tensor.detach,
    is_last=lambda grad: not (torch.is_grad_enabled() or torch_private.is_transformed(grad)),
    broadcast_shapes=torch.broadcast_shapes,
    broadcast_to=torch.broadcast_to,
    clip=torch.clip,
    concatenate=torch.cat,
    exp=torch.exp,
    flip=torch.flip,
    moveaxis=torch.movedim,
    roll=torch.roll,
    sqrt=torch.sqrt,
    where=torch.where,
)
