"""Recording a call for autograd. One `Function` serves every op, by the rules in `_gradients/`."""

import functools
import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..._gradients.recording import Given, Recipe, Recording, leaves, refusal
from ..._gradients.rules import Lack
from ..._model import dtypes
from ..._runtime.arrays import torch_private
from ..._runtime.dispatch import dispatch
from ..._runtime.op import OUTPUT, Op
from .arrays import TENSORS

_NUMBERS = (int, numbers.Number, np.generic, torch.SymInt)  # the first is quick to test, and the usual one
_UNLESS_NEEDLESS = ". If no gradient is needed, call under torch.no_grad()"
_VMAP_LEVELS = 64


@functools.lru_cache(maxsize=256)
def _recipe_for(op: Op, options: tuple, is_transformed: bool, *kinds: tuple[str, Any, bool]) -> Recipe:
    """`kinds` has each argument's name, its type if it is a tensor, and whether it requires grad.

    Under `torch.func`, that speaks only of the innermost gradient.
    """
    if any(op.role_of(name) is OUTPUT for name, _, _ in kinds):
        raise _refusal(kinds, "out=")
    given = [Given(name, dtype and dtypes.name_of(dtype, name), needs) for name, dtype, needs in kinds]
    return Recipe(op, options, given, may_want_more=is_transformed)


def _refusal(kinds: Sequence[tuple[str, Any, bool]], keyword: str) -> TypeError:
    name = next(name for name, _, needs in kinds if needs)
    return TypeError(refusal(name, Lack(f"with {keyword}", "leave that out")) + _UNLESS_NEEDLESS)


def hides_a_need(tensor: Tensor) -> bool:
    """Under `vmap` no tensor says that it requires grad, though the whole batch inside it may."""
    while torch_private.is_batched(tensor):
        tensor = torch_private.unwrapped(tensor)
        if tensor.requires_grad:
            return True
    return False


def record(op: Op, arguments: dict[str, Any], options: tuple, device: Any, stream: Any) -> Any:
    """For a call in which some tensor requires grad. Its arguments have been spread."""
    tensors, given_numbers, kinds = [], {}, []
    for name, value in arguments.items():
        if isinstance(value, Tensor):
            tensors.append(value)
            kinds.append((name, value.dtype, value.requires_grad or hides_a_need(value)))
        elif isinstance(value, _NUMBERS):
            given_numbers[name] = value
            kinds.append((name, None, False))
        else:
            return record(op, arguments | {name: _own_tensor(value)}, options, device, stream)
    if stream is not None:
        raise _refusal(kinds, "stream=")
    is_transformed = torch_private.are_transforms_active()
    try:
        recipe = _recipe_for(op, options, is_transformed, *kinds)
    except TypeError:
        op.check_hashable(options)
        raise
    if not recipe.is_recorded:
        return _unrecorded(recipe, arguments, options, device)

    recording = Recording(recipe, given_numbers)
    if is_transformed or not torch_private.unwrap_if_dead:
        return recording.nested(_Transformable.apply(_Call(recording, options, device), *tensors))
    call = recording, arguments, options, device
    return recording.nested(_apply(call, *map(torch_private.unwrap_if_dead, tensors)))


def _own_tensor(array: Any) -> Tensor:
    """Of a list, or of another library's array, whose changes autograd would not notice."""
    return torch.tensor(np.asarray(array)) if isinstance(array, list) else torch.as_tensor(array).clone()


def _unrecorded(recipe: Recipe, arguments: dict[str, Any], options: tuple, device: Any) -> Any:
    """Integer results need no gradient, so only the results can tell whether one is missing."""
    detached = {one.name: arguments[one.name].detach() for one in recipe.arrays if one.is_wanted}
    results = dispatch(recipe.op, arguments | detached, options, device, None)
    if recipe.refusal and any(one.is_floating_point() or one.is_complex() for one in leaves(results)):
        raise TypeError(recipe.refusal + _UNLESS_NEEDLESS)
    return results


def _save(context: Any, recording: Recording, tensors: tuple[Tensor, ...], results: tuple[Tensor, ...]) -> None:
    context.recording = recording
    context.save_for_backward(*recording.kept(tensors, results))
    context.set_materialize_grads(False)
    if len(results) > len(recording.differentiable):
        context.mark_non_differentiable(*(one for at, one in enumerate(results) if at not in recording.differentiable))


def _pull(context: Any, grads: Sequence[Tensor | None]) -> list[Tensor | None]:
    kept = context.saved_tensors
    for grad in grads:
        if grad is None:
            continue
        if torch_private.is_legacy_batched(grad):
            return _pull_batch(context, grads, grad)
        if not grad.is_cpu:  # indices may have come from the host
            kept = [one.to(grad.device) if one is not None and one.is_cpu else one for one in kept]
        break
    return context.recording.pull(TENSORS, kept, grads, context.needs_input_grad[1:])


def _pull_batch(context: Any, grads: Sequence[Tensor | None], batched: Tensor) -> list[Tensor | None]:
    """`jacobian(vectorize=True)` uses an older `vmap`, which no operator of ours can join. The newer one takes over."""
    # At a level that a tensor lacks, taking out a batch of size zero leaves it empty.
    unbatch = torch_private.remove_batch_dim
    level = next((level for level in range(_VMAP_LEVELS) if len(unbatch(batched, level, 0, 0))), 1)
    size = len(unbatch(batched, level, 0, 0))

    def pull_one(given: dict[int, Tensor]) -> dict[int, Tensor]:
        found = _pull(context, [given.get(at) for at in range(len(grads))])
        return {at: one for at, one in enumerate(found) if one is not None}

    pulled = torch.vmap(pull_one)({at: unbatch(one, level, size, 0) for at, one in enumerate(grads) if one is not None})
    places = range(len(context.recording.shapes))
    return [torch_private.add_batch_dim(pulled[at], 0, level) if at in pulled else None for at in places]


class _Recorded(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, call: tuple, *tensors: Tensor) -> tuple[Tensor, ...]:
        recording, arguments, options, device = call
        results = recording.flattened(dispatch(recording.recipe.op, arguments, options, device, None))
        _save(context, recording, tensors, results)
        return results

    @staticmethod
    def backward(context: Any, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
        return None, *_pull(context, grads)

    @staticmethod
    def jvp(*_: Any) -> None:
        raise TypeError("a tensor has a forward-mode tangent, which gpuprims does not carry; use reverse mode")


_apply = super(torch.autograd.Function, _Recorded).apply  # past the Python that looks for `torch.func`


@dataclass
class _Call:
    """`torch.func` looks inside tuples and dicts for tensors, and leaves this alone."""

    recording: Recording
    options: tuple
    device: Any


class _Transformable(_Recorded):
    """The form that `torch.func` needs. It is kept for that, as PyTorch inspects its signature at every call."""

    generate_vmap_rule = True

    @staticmethod
    def forward(call: _Call, *tensors: Tensor) -> tuple[Tensor, ...]:  # type: ignore[override]
        recipe = call.recording.recipe
        arguments = {one.name: tensor for one, tensor in zip(recipe.arrays, tensors, strict=True)}
        returned = dispatch(recipe.op, arguments | call.recording.numbers, call.options, call.device, None)
        given = set(map(id, tensors))  # in this form, a result may not be one of the inputs
        return tuple(one.view_as(one) if id(one) in given else one for one in call.recording.flattened(returned))

    @staticmethod
    def setup_context(context: Any, inputs: tuple, results: tuple[Tensor, ...]) -> None:
        _save(context, inputs[0].recording, inputs[1:], results)
