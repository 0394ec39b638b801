"""Recording a call for autograd. One `Function` serves every op, by the table of gradients."""

import functools
import numbers
from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..._runtime.call import mapped
from ..._runtime.dispatch import dispatch
from ..._runtime.op import OUTPUT, Op

_NUMBERS = (int, numbers.Number, np.generic, torch.SymInt)  # the first is quick to test, and the usual one


class Saved(SimpleNamespace):
    """What a gradient is worked out from, for one result.

    It has the op's options and arguments by name, with None for an argument that is absent or was not kept; `result`,
    if that was kept; `integers`, the integer results; `shapes`, of the tensor arguments; and `wanted`, the arguments
    that need a gradient. Of tuples, it has the member that goes with this result, which is number `member`.
    """

    def __getattr__(self, name: str) -> Any:
        return None


Gradients = dict[str, Tensor]  # by argument. Autograd sums each to its argument's shape, and casts it


class Gradient(NamedTuple):
    of: tuple[str, ...]  # arguments
    pull: Callable[[Saved, Tensor], Gradients]
    keeps: tuple[str, ...] = ()  # float arguments that `pull` reads, and "result". Other tensors are always kept
    place: int | None = None  # of the differentiable results, if they are one member of what the op returns
    ignores: tuple[str, ...] = ()  # float arguments on which the results depend only in steps


GRADIENTS: dict[Op, Callable[[Saved], Gradient | None]] = {}  # each chooses by the options, and by `wanted`


def gradient_of(*ops: Op) -> Callable:
    def register(choose: Callable) -> Callable:
        GRADIENTS.update(dict.fromkeys(ops, choose))
        return choose

    return register


def leaves(nested: Any) -> list:
    found: list = []
    mapped(found.append, nested)
    return found


def refilled(nested: Any, values: Any) -> Any:
    each = iter(values)
    return mapped(lambda _: next(each), nested)


def _is_inexact(dtype: torch.dtype) -> bool:
    return dtype.is_floating_point or dtype.is_complex


class _Input(NamedTuple):
    """A tensor argument."""

    name: str
    parameter: str
    member: int | None  # its place in a tuple
    is_kept: bool
    is_complex: bool


class _Rule(NamedTuple):
    """How a call is recorded, as far as its options and types say. A training loop works it out once."""

    gradient: Gradient | None  # None if nothing is recorded
    lacking: str | None  # an argument that needs a gradient, and has none
    inputs: tuple[_Input, ...]
    named: dict[str, Any]  # the options


def _split(name: str) -> tuple[str, int | None]:
    """An argument's parameter, and its place in a tuple."""
    parameter, _, place = name.partition("[")
    return parameter, int(place[:-1]) if place else None


@functools.lru_cache(maxsize=256)
def _rule_for(op: Op, options: tuple, *kinds: tuple[str, torch.dtype, bool]) -> _Rule:
    """`kinds` has each tensor's name and type, and whether it needs a gradient."""
    named, needing = op.named(options), {name: _split(name)[0] for name, _, needs in kinds if needs}
    gradient = GRADIENTS[op](Saved(**named, wanted=set(needing.values()))) if op in GRADIENTS else None
    of, keeps, ignores = (gradient.of, gradient.keeps, gradient.ignores) if gradient else ((), (), ())
    wanted = [name for name, parameter in needing.items() if parameter not in ignores]
    lacking = next((name for name in wanted if needing[name] not in of), None)
    inputs = tuple(
        _Input(name, *_split(name), _split(name)[0] in keeps or not _is_inexact(dtype), dtype.is_complex)
        for name, dtype, _ in kinds
    )
    return _Rule(gradient if wanted and not lacking else None, lacking, inputs, named)


def record(op: Op, arguments: dict[str, Any], options: tuple, device: Any, stream: Any) -> Any:
    """For a call in which some tensor needs a gradient."""
    tensors, others, kinds = [], {}, []
    for name, value in arguments.items():
        if isinstance(value, Tensor):
            tensors.append(value)
            kinds.append((name, value.dtype, value.requires_grad))
        else:
            others[name] = value
    if stream is not None or any(op.role_of(name) is OUTPUT for name in arguments):
        needing = next(name for name, _, needs in kinds if needs)
        raise _refusal(needing, "with stream=" if stream is not None else "into out=")
    try:
        rule = _rule_for(op, options, *kinds)
    except TypeError:
        op.check_hashable(options)
        raise

    if not rule.gradient:
        detached = {one.name: tensor.detach() for one, tensor in zip(rule.inputs, tensors, strict=True)}
        results = dispatch(op, arguments | detached, options, device, None)
        if rule.lacking and any(_is_inexact(one.dtype) for one in leaves(results) if isinstance(one, Tensor)):
            raise _refusal(rule.lacking, "for it in this call")
        return results
    if arrays := {name: _own_tensor(value) for name, value in others.items() if not isinstance(value, _NUMBERS)}:
        return record(op, arguments | arrays, options, device, None)
    call = _Call(op, options, device, rule.gradient, rule.inputs, rule.named, others)
    flat = (_Transformable if torch._C._are_functorch_transforms_active() else _Recorded).apply(call, *tensors)
    return mapped(flat.__getitem__, call.returned)


def _own_tensor(array: Any) -> Tensor:
    """Of a list, or of another library's array, whose changes autograd would not notice."""
    return torch.tensor(np.asarray(array)) if isinstance(array, list) else torch.as_tensor(array).clone()


def _refusal(name: str, circumstance: str) -> TypeError:
    return TypeError(
        f"{name} requires grad, and gpuprims records no gradient {circumstance}; "
        f"pass {name}.detach(), or call under torch.no_grad()"
    )


@dataclass
class _Call:
    """It holds no tensor, so that autograd alone decides how long they live."""

    op: Op
    options: tuple
    device: Any
    gradient: Gradient
    inputs: tuple[_Input, ...]
    named: dict[str, Any]
    numbers: dict[str, Any]
    returned: Any = None  # each result's number, in its place
    differentiable: Any = None  # those of the results that `gradient` is for

    def run(self, tensors: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        arguments = {one.name: tensor for one, tensor in zip(self.inputs, tensors, strict=True)} | self.numbers
        flat: list[Tensor] = []
        given, place = set(map(id, tensors)), self.gradient.place

        def numbered(result: Tensor) -> int:
            flat.append(result.view_as(result) if id(result) in given else result)
            return len(flat) - 1

        self.returned = mapped(numbered, dispatch(self.op, arguments, self.options, self.device, None))
        self.differentiable = leaves(self.returned if place is None else self.returned[place])
        return tuple(flat)

    def save(self, context: Any, tensors: tuple[Tensor, ...], results: tuple[Tensor, ...]) -> None:
        kept = [tensor if one.is_kept else None for one, tensor in zip(self.inputs, tensors, strict=True)]
        constant = []
        for place, result in enumerate(results):
            is_inexact = _is_inexact(result.dtype)
            kept.append(result if not is_inexact or "result" in self.gradient.keeps else None)
            if not (is_inexact and place in self.differentiable):
                constant.append(result)
        context.save_for_backward(*kept)
        context.mark_non_differentiable(*constant)
        context.set_materialize_grads(False)
        context.call, context.shapes = self, [tensor.shape for tensor in tensors]

    def pull(self, context: Any, grads: tuple[Tensor | None, ...]) -> list[Tensor | None]:
        kept = context.saved_tensors
        totals: list[Any] = [None] * len(self.inputs)
        for member, place in enumerate(self.differentiable):
            if (grad := grads[place]) is None:
                continue
            own = {one.parameter: at for at, one in enumerate(self.inputs) if one.member in (None, member)}
            saved = self._saved(context, kept, own, member, grad)
            saved.result = kept[len(self.inputs) + place]
            for parameter, found in self.gradient.pull(saved, grad).items() if saved.wanted else ():
                if parameter in saved.wanted:
                    at = own[parameter]
                    found = found.real if found.is_complex() and not self.inputs[at].is_complex else found
                    totals[at] = found if totals[at] is None else totals[at] + found
        return totals

    def _saved(self, context: Any, kept: tuple, own: dict[str, int], member: int, grad: Tensor) -> Saved:
        """`own` has the places among the inputs of the tensors that go with this member."""
        fields, shapes, wanted, needs = dict(self.named), {}, set(), context.needs_input_grad
        for name, value in self.numbers.items():
            parameter, place = _split(name)
            if place in (None, member):
                fields[parameter] = value
        for parameter, at in own.items():
            tensor, shape = kept[at], context.shapes[at]
            if self.inputs[at].member is not None:  # the members of a tuple broadcast together
                pairs = zip(self.inputs, context.shapes, strict=True)
                shape = torch.broadcast_shapes(*(shape for one, shape in pairs if one.parameter == parameter))
                tensor = None if tensor is None else tensor.expand(shape)
            fields[parameter] = tensor.to(grad.device) if tensor is not None and tensor.is_cpu else tensor
            shapes[parameter] = shape
            if needs[1 + at]:
                wanted.add(parameter)
        integers = [one for one in kept[len(self.inputs) :] if one is not None and not _is_inexact(one.dtype)]
        return Saved(**fields, member=member, shapes=shapes, wanted=wanted, integers=integers)


class _Recorded(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, call: _Call, *tensors: Tensor) -> tuple[Tensor, ...]:
        results = call.run(tensors)
        call.save(context, tensors, results)
        return results

    @staticmethod
    def backward(context: Any, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
        return None, *context.call.pull(context, grads)

    @staticmethod
    def jvp(*_: Any) -> None:
        raise TypeError("a tensor has a forward-mode tangent, which gpuprims does not carry; detach it")


class _Transformable(_Recorded):
    """The form that `torch.func` needs. It is kept for that, as PyTorch inspects its signature at every call."""

    generate_vmap_rule = True

    @staticmethod
    def forward(call: _Call, *tensors: Tensor) -> tuple[Tensor, ...]:  # type: ignore[override]
        return call.run(tensors)

    @staticmethod
    def setup_context(context: Any, inputs: tuple, results: tuple[Tensor, ...]) -> None:
        inputs[0].save(context, inputs[1:], results)
