"""`torch.vmap`: one call for the whole batch where there is one, and else a call for each of its members."""

from typing import Any

import torch
from torch import Tensor

from ..._gradients.recording import leaves
from ..._runtime.dispatch import dispatch
from ..._runtime.op import Op
from ..batching import one_call_for
from .arrays import TENSORS


def over_batch(op: Op, arguments: dict[str, Any], options: tuple, batched: dict[str, int], size: int) -> list[Tensor]:
    """`batched` says along which axis of which arguments the batch lies. It is the results' first."""
    arguments = arguments | {name: arguments[name].movedim(dim, 0) for name, dim in batched.items()}
    if whole := one_call_for(TENSORS, op, arguments, options, set(batched), size):
        return leaves(dispatch(op, *whole, None, None))
    members = ({**arguments, **{name: arguments[name][at] for name in batched}} for at in range(size))
    results = (leaves(dispatch(op, member, options, None, None)) for member in members)
    return [torch.stack(column) for column in zip(*results, strict=True)]
