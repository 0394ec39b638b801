"""A call under a trace: what it may ask for, and its gradient."""

import functools
import numbers
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_derivatives import SymbolicZero

from ... import reductions
from ..._gradients.arrays import Arrays
from ..._gradients.recording import Given, Recipe, Recording, leaves
from ..._model import dtypes
from ..._runtime.arguments import spread
from ..._runtime.call import mapped
from ..._runtime.op import OUTPUT, Op
from .arrays import ARRAYS, FOR_A_LAST_DERIVATIVE, varying_along, varying_axes
from .primitive import CALL, Spec
from .trees import as_jax

_NUMBERS = numbers.Number, np.generic


def traced_call(op: Op, arguments: dict[str, Any], options: tuple, device: Any, stream: Any) -> Any:
    members = spread(op, arguments)
    refused = [name for name in members if op.role_of(name) is OUTPUT]
    refused += [name for name, value in (("device", device), ("stream", stream)) if value is not None]
    if refused:
        raise TypeError(f"{refused[0]} is given in a function that JAX is tracing, where XLA places every result")
    op.check_hashable(options)
    if "check" in op.Options._fields:  # nothing can wait for the data
        options = tuple(op.Options(*options)._replace(check=False))

    given = {name: one if isinstance(one, _NUMBERS) else as_jax(one) for name, one in members.items()}
    spec, arrays = Spec.of(op, given, options)
    axes = varying_axes(*arrays)
    with jax.disable_jit(False):
        return _function_for(spec)(*(varying_along(axes, array) for array in arrays))


@functools.lru_cache(maxsize=1024)
def _function_for(spec: Spec) -> Callable:
    """Under `jit` even if its caller is not, so that a gradient's own calls are on tracers too."""

    def call(*arrays: jax.Array) -> Any:
        results = iter(CALL.bind(*arrays, spec=spec))
        return mapped(lambda _: next(results), spec.results(arrays))

    differentiable = jax.custom_vjp(call)
    differentiable.defvjp(functools.partial(_forward, spec, differentiable), _backward, symbolic_zeros=True)

    def function(*arrays: jax.Array) -> Any:
        if any(dtypes.kind(result.type) in "fc" for result in leaves(spec.results(arrays))):
            return differentiable(*arrays)
        return call(*map(jax.lax.stop_gradient, arrays))  # which forward mode can pass too

    function.__name__ = spec.op.name
    return jax.jit(function)


@jax.tree_util.register_static
@dataclass(frozen=True, eq=False)
class _Recorded:
    """What the backward pass needs beside arrays."""

    recording: Recording
    needs: tuple[bool, ...]
    types: list[Any]  # of the arguments, with their shapes


def _forward(spec: Spec, differentiable: Callable, *primals: Any) -> tuple[Any, tuple[_Recorded, list]]:
    arrays = [primal.value for primal in primals]
    needs = tuple(primal.perturbed and jnp.issubdtype(primal.value.dtype, jnp.inexact) for primal in primals)
    given = list(map(Given, spec.array_names, (array.dtype.name for array in arrays), needs))
    recipe = Recipe(spec.op, spec.options, [*given, *(Given(name, None) for name in spec.numbers)])
    if recipe.refusal:
        raise TypeError(f"{recipe.refusal}. If no gradient is needed, use jax.lax.stop_gradient")

    returned, recording = differentiable(*arrays), Recording(recipe, spec.numbers)
    kept = recording.kept(arrays, recording.flattened(returned))
    return returned, (_Recorded(recording, needs, list(map(jax.typeof, arrays))), kept)


def _backward(residuals: tuple[_Recorded, list], cotangents: Any) -> tuple[jax.Array | None, ...]:
    """A rule may have a quicker form that cannot be differentiated. JAX turns to the other if it comes to that."""
    recorded, kept = residuals
    grads = [None if isinstance(one, SymbolicZero) else one for one in leaves(cotangents)]
    pull = jax.custom_vjp(functools.partial(_pull, FOR_A_LAST_DERIVATIVE, recorded))
    pull.defvjp(functools.partial(jax.vjp, functools.partial(_pull, ARRAYS, recorded)), operator.call)
    return pull(kept, grads)


def _pull(xp: Arrays, recorded: _Recorded, kept: list, cotangents: list) -> tuple[jax.Array | None, ...]:
    """JAX's cotangent is the conjugate of the gradient that the rules deal in."""
    grads = [None if one is None else one.conj() for one in cotangents]
    pairs = zip(recorded.recording.pull(xp, kept, grads, recorded.needs), recorded.types, strict=True)
    return tuple(None if grad is None else _fitted(grad.conj(), like) for grad, like in pairs)


def _fitted(grad: jax.Array, like: Any) -> jax.Array:
    """Summed over the axes along which its argument was broadcast."""
    shape: Sequence[int] = (1,) * (grad.ndim - like.ndim) + like.shape
    axes = tuple(axis for axis, size in enumerate(shape) if size != grad.shape[axis])
    summed = reductions.sum(grad, axes) if axes else grad
    return varying_along(like.manual_axis_type.varying, summed.reshape(like.shape).astype(like.dtype))
