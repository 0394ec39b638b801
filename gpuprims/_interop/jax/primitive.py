"""The one primitive that stands for any op."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import batching, mlir

from ..._backends.protocol import HOST
from ..._gradients.recording import leaves
from ..._model import dtypes
from ..._runtime.arguments import view_arguments
from ..._runtime.arrays.described import Request
from ..._runtime.dispatch import describe
from ..._runtime.op import Op
from ..batching import one_call_for
from .arrays import ARRAYS, Buffer, jax_type
from .programs import TARGET, file_program


@dataclass(frozen=True)
class Spec:
    """A call, but for its arrays."""

    op: Op
    options: tuple
    names: tuple[str, ...]  # of all its arguments, in their order
    spelt: str  # `numbers`, in a form that tells 1 from 1.0 and 0.0 from -0.0
    numbers: dict[str, Any] = field(compare=False, repr=False)

    @classmethod
    def of(cls, op: Op, arguments: dict[str, Any], options: tuple) -> tuple["Spec", list[jax.Array]]:
        numbers = {name: value for name, value in arguments.items() if not isinstance(value, jax.Array)}
        spelt = repr([(name, type(value).__name__, value) for name, value in numbers.items()])
        arrays = [value for name, value in arguments.items() if name not in numbers]
        return cls(op, options, tuple(arguments), spelt, numbers), arrays

    @property
    def array_names(self) -> list[str]:
        return [name for name in self.names if name not in self.numbers]

    def arguments(self, arrays: Sequence[Any]) -> dict[str, Any]:
        given = dict(zip(self.array_names, arrays, strict=True)) | self.numbers
        return {name: given[name] for name in self.names}

    def on_buffers(self, arrays: Sequence[Any], device: int) -> dict[str, Any]:
        return self.arguments([Buffer(array.shape, array.dtype, device) for array in arrays])

    def results(self, arrays: Sequence[Any]) -> Any:
        """Checks the call, and gives a `Result` in place of each array that it returns."""
        device = _gpus()[0] if jax.default_backend() == "gpu" else HOST
        return describe(self.op, self.on_buffers(arrays, device), self.options)


def _gpus() -> list[int]:
    return [device.local_hardware_id for device in jax.local_devices(backend="cuda")]


CALL = Primitive("gpuprims")  # (*arrays, spec) -> the leaves of what the op returns
CALL.multiple_results = True


@CALL.def_impl
def _run(*arrays: jax.Array, spec: Spec) -> list[jax.Array]:
    with jax.disable_jit(False):
        return _compiled(*arrays, spec=spec)


_compiled = jax.jit(CALL.bind, static_argnames="spec")


@CALL.def_abstract_eval
def _describe(*arrays: Any, spec: Spec) -> list[Any]:
    """In a `shard_map`, all the arrays vary along the same axes, and so do the results."""
    whole = arrays[0].sharding.update(spec=jax.P())
    return [
        arrays[0].update(shape=result.shape, dtype=jax_type(result.type), weak_type=False, sharding=whole)
        for result in leaves(spec.results(arrays))
    ]


def _over_batch(arrays: Sequence[jax.Array], axes: Sequence[int | None], *, spec: Spec) -> tuple[list, list[int]]:
    arguments = spec.arguments(arrays)
    places = zip(spec.array_names, axes, strict=True)
    batched = {name: jnp.moveaxis(arguments[name], axis, 0) for name, axis in places if axis is not None}
    size = len(next(iter(batched.values())))

    def call(arguments: dict[str, Any], options: tuple) -> list[jax.Array]:
        own, given = Spec.of(spec.op, arguments, options)
        return CALL.bind(*given, spec=own)

    if whole := one_call_for(ARRAYS, spec.op, arguments | batched, spec.options, set(batched), size):
        results = call(*whole)
    else:
        results = jax.lax.map(lambda member: call(arguments | member, spec.options), batched)
    return results, [0] * len(results)


batching.primitive_batchers[CALL] = _over_batch


def _call_handler(spec: Spec, devices: list[int], types: list[np.dtype], *arrays: jax.Array) -> list[jax.Array]:
    """Scratch memory is further results, which XLA allocates and nothing reads."""
    viewed = {device: view_arguments(spec.op, spec.on_buffers(arrays, device)) for device in devices}
    filed = file_program({device: Request(spec.op, spec.options, one) for device, one in viewed.items()})
    shapes = [jax.ShapeDtypeStruct(result.shape, dtypes.numpy_dtype(result.type)) for result in filed.results]
    layouts = [result.order for result in filed.results]
    call = jax.ffi.ffi_call(TARGET, shapes, output_layouts=layouts)
    buffers = [*arrays, *call(*arrays, digest=np.int64(filed.digest))]
    return [buffers[place].astype(kind) for place, kind in zip(filed.returned, types, strict=True)]


def _lower(is_on_gpu: bool, context: Any, *operands: Any, spec: Spec) -> Any:
    devices, types = _gpus() if is_on_gpu else [HOST], [result.dtype for result in context.avals_out]
    with jax.enable_x64(True):  # kernels write the types that they do anywhere, and XLA narrows them if it must
        return mlir.lower_fun(functools.partial(_call_handler, spec, devices, types))(context, *operands)


mlir.register_lowering(CALL, functools.partial(_lower, False), platform="cpu")
mlir.register_lowering(CALL, functools.partial(_lower, True), platform="cuda")
