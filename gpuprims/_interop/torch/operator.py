"""`torch.ops.gpuprims.call`, which stands for any op where PyTorch must see one: in a graph, or under `torch.func`.

Its `spec` is JSON with the op's name, its options and its other constants, so it means the same in every process.
"""

import contextlib
import functools
import json
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..._backends.protocol import HOST
from ..._gradients.recording import leaves
from ..._model import dtypes
from ..._runtime.arrays import BY_TYPE, torch_private
from ..._runtime.arrays.host import PYTHON_SCALARS
from ..._runtime.arrays.library import Kind, NeedsOverride, Viewed
from ..._runtime.arrays.torch_tensors import Torch
from ..._runtime.call import mapped
from ..._runtime.dispatch import describe, dispatch
from ..._runtime.op import OPS, OUTPUT, Op
from .autograd import hides_a_need, record
from .batching import over_batch

_PACKAGE = __name__.partition(".")[0]
_LIBRARY = torch.library.Library(_PACKAGE, "DEF")
_LIBRARY.define("call(Tensor[] tensors, SymInt[] sizes, str spec) -> Tensor[]", tags=torch.Tag.pt2_compliant_tag)
CALL = getattr(torch.ops, _PACKAGE).call.default


class Untraceable(NeedsOverride):
    """A call that the operator cannot stand for."""


def override(op: Op, arguments: dict[str, Any], options: tuple, device: Any, stream: Any) -> Any:
    if _needs_gradient(arguments.values()):
        return record(op, arguments, options, device, stream)
    if stream is not None or device is not None or any(op.role_of(name) is OUTPUT for name in arguments):
        raise Untraceable("out=, target, device= and stream= cannot be traced or transformed; leave them out")
    described = _described(op, arguments, options)
    results = iter(CALL(*packed(op, arguments, options)))
    return mapped(lambda _: next(results), described)


def _needs_gradient(values: Any) -> bool:
    for value in values:  # a plain loop, since every call that trains comes through here
        if isinstance(value, Tensor) and (value.requires_grad or hides_a_need(value)):
            return torch.is_grad_enabled()
    return False


def packed(op: Op, arguments: dict[str, Any], options: tuple) -> tuple[list[Tensor], list[int], str]:
    tensors = {name: value for name, value in arguments.items() if isinstance(value, Tensor)}
    sizes = {name: value for name, value in arguments.items() if name in op.lengths}
    constants = {name: value for name, value in arguments.items() if name not in tensors | sizes}
    spec = op.name, options, list(arguments), list(tensors), list(sizes), constants
    return list(tensors.values()), list(sizes.values()), json.dumps(spec, default=_as_json)


def _as_json(value: Any) -> Any:
    if isinstance(value, torch.dtype | np.dtype | type) or type(value).__module__.startswith("numba"):
        return dtypes.name_of(value, "dtype")
    if str(getattr(value, "dtype", "")) in ("bool", "int64", "float64"):  # they come back as the same types
        return value.tolist()
    raise Untraceable(f"a {type(value).__name__} cannot be traced or transformed; use named operators, and tensors")


class _Spec(NamedTuple):
    op: Op
    options: tuple
    names: list[str]  # of all arguments, in their order
    tensors: list[str]
    sizes: list[str]
    constants: dict[str, Any]

    def arguments(self, tensors: list[Tensor], sizes: list[int]) -> dict[str, Any]:
        given = dict(zip(self.tensors + self.sizes, (*tensors, *sizes), strict=True)) | self.constants
        return {name: given[name] for name in self.names}


@functools.lru_cache(maxsize=1024)
def _read(spec: str) -> _Spec:
    name, options, *rest = json.loads(spec)
    if name not in OPS:
        raise ValueError(f"spec names {name}, which is not an op of this release of {_PACKAGE}; trace the call again")
    options = tuple(tuple(option) if isinstance(option, list) else option for option in options)
    return _Spec(OPS[name], options, *rest)


def _dispatched(tensors: list[Tensor], sizes: list[int], spec: str) -> list[Tensor]:
    read = _read(spec)
    if any(size < 0 for size in sizes):
        raise ValueError(f"{read.sizes} are {sizes}; they must not be negative")
    return leaves(dispatch(read.op, read.arguments(tensors, sizes), read.options, None, None))


def _run(tensors: list[Tensor], sizes: list[int], spec: str) -> list[Tensor]:
    """Results are dense and new, whatever the inputs' layouts, which a compiler is free to change."""
    results = _dispatched([tensor.detach() if tensor.requires_grad else tensor for tensor in tensors], sizes, spec)
    return [one.clone() if any(one is tensor for tensor in tensors) else one.contiguous() for one in results]


def _run_recording(tensors: list[Tensor], sizes: list[int], spec: str) -> list[Tensor]:
    if _needs_gradient(tensors):
        return _dispatched(tensors, sizes, spec)
    with torch_private.below_autograd():
        return CALL(tensors, sizes, spec)


def _run_fake(tensors: list[Tensor], sizes: list[int], spec: str) -> list[Tensor]:
    read = _read(spec)
    results = leaves(_described(read.op, read.arguments(tensors, sizes), read.options))
    if any(size is None for result in results for size in result.shape):
        raise torch_private.DynamicOutputShape(CALL)
    lead = next((tensor for tensor in tensors if tensor.is_cuda), tensors[0])
    return [lead.new_empty(result.shape, dtype=getattr(torch, result.type)) for result in results]


def _run_batched(info: Any, in_dims: tuple, tensors: list[Tensor], sizes: list[int], spec: str) -> tuple[list, list]:
    read = _read(spec)
    batched = {name: dim for name, dim in zip(read.tensors, in_dims[0], strict=True) if dim is not None}
    results = over_batch(read.op, read.arguments(tensors, sizes), read.options, batched, info.batch_size)
    return results, [0] * len(results)


_LIBRARY.impl("call", _run, "CompositeExplicitAutograd")
_LIBRARY.impl("call", _run_recording, "Autograd")
torch.library.register_fake(CALL, _run_fake, lib=_LIBRARY)
torch.library.register_vmap(CALL, _run_batched, lib=_LIBRARY)


@dataclass
class _Layout:
    tensor: Tensor


class _Layouts(Torch):
    """Tensors as `describe` needs them: sizes, which may be symbols, and no memory."""

    def view(self, value: Any, argument: str) -> Viewed:
        tensor = value.tensor
        device = tensor.device.index if tensor.is_cuda else HOST
        return Viewed(Kind(argument, self, device, tensor.dtype, tensor.ndim, True, True), None, 0, tensor.shape, None)


BY_TYPE.update({_Layout: _Layouts(), torch.SymInt: PYTHON_SCALARS})


def _described(op: Op, arguments: dict[str, Any], options: tuple) -> Any:
    """An op compares sizes only to refuse them or to plan, and again when it runs. So the graph needs no guards."""
    sizes = (size for value in arguments.values() for size in getattr(value, "shape", (value,)))
    symbol = next((size for size in sizes if isinstance(size, torch.SymInt)), None)
    with contextlib.nullcontext() if symbol is None else symbol.node.shape_env.suppress_guards():
        return describe(
            op, {name: _Layout(v) if isinstance(v, Tensor) else v for name, v in arguments.items()}, options
        )
