"""Recording a call for autograd. One `Function` serves every op, by the table of gradients."""

import numbers
from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..._call.arguments import OUTPUTS
from ..._call.call import Op, mapped
from ..._call.dispatch import dispatch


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


def named_options(op: Op, options: tuple) -> dict[str, Any]:
    return dict(zip(op.__code__.co_varnames[1:], options, strict=False))


def leaves(nested: Any) -> list:
    found: list = []
    mapped(found.append, nested)
    return found


def refilled(nested: Any, values: Any) -> Any:
    each = iter(values)
    return mapped(lambda _: next(each), nested)


def _is_inexact(tensor: Tensor) -> bool:
    return tensor.is_floating_point() or tensor.is_complex()


def _parameter(name: str) -> str:
    return name.partition("[")[0]


def record(op: Op, arguments: dict[str, Any], options: tuple, device: Any, stream: Any) -> Any:
    """For a call in which some tensor needs a gradient."""
    tensors = {name: value for name, value in arguments.items() if isinstance(value, Tensor)}
    needing = [name for name, tensor in tensors.items() if tensor.requires_grad]
    if stream is not None or any(_parameter(name) in OUTPUTS for name in arguments):
        raise _refusal(needing[0], "with stream=" if stream is not None else "into out=")
    named = named_options(op, options)
    gradient = GRADIENTS[op](Saved(**named, wanted=set(map(_parameter, needing)))) if op in GRADIENTS else None
    of, ignores = (gradient.of, gradient.ignores) if gradient else ((), ())
    wanted = [name for name in needing if _parameter(name) not in ignores]
    if not (gradient and wanted and all(_parameter(name) in of for name in wanted)):
        results = dispatch(op, arguments | {name: tensors[name].detach() for name in needing}, options, device, None)
        if wanted and any(_is_inexact(one) for one in leaves(results) if isinstance(one, Tensor)):
            raise _refusal(next(name for name in wanted if _parameter(name) not in of), "for it in this call")
        return results

    others = {}
    for name, value in arguments.items():
        if isinstance(value, numbers.Number | np.generic | torch.SymInt):
            others[name] = value
        elif name not in tensors:  # lists, and other libraries' arrays
            tensors[name] = (
                torch.tensor(np.asarray(value)) if isinstance(value, list) else torch.as_tensor(value).clone()
            )
    call = _Call(op, options, device, named, gradient, tuple(tensors), others)
    flat = (_Transformable if torch._C._are_functorch_transforms_active() else _Recorded).apply(call, *tensors.values())
    return refilled(call.returned, flat)


def _refusal(name: str, circumstance: str) -> TypeError:
    return TypeError(
        f"{name} requires grad, and gpuprims records no gradient {circumstance}; "
        f"pass {name}.detach(), or call under torch.no_grad()"
    )


class _Layout(NamedTuple):
    shape: tuple[int, ...]
    is_complex: bool


@dataclass
class _Call:
    """It holds no tensor, so that autograd alone decides how long they live."""

    op: Op
    options: tuple
    device: Any
    named: dict[str, Any]  # the options again
    gradient: Gradient
    names: tuple[str, ...]  # of the tensors
    numbers: dict[str, Any]
    returned: Any = None  # each result's number, in its place

    def run(self, tensors: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        results = dispatch(
            self.op, dict(zip(self.names, tensors, strict=True)) | self.numbers, self.options, self.device, None
        )
        flat = leaves(results)
        self.returned = refilled(results, range(len(flat)))
        return tuple(one.view_as(one) if any(one is given for given in tensors) else one for one in flat)

    @property
    def differentiable(self) -> list[int]:
        return leaves(self.returned if self.gradient.place is None else self.returned[self.gradient.place])

    def save(self, context: Any, tensors: tuple[Tensor, ...], results: tuple[Tensor, ...]) -> None:
        names, keeps, own = [*self.names, *["result"] * len(results)], self.gradient.keeps, self.differentiable
        pairs = zip(names, (*tensors, *results), strict=True)
        context.save_for_backward(
            *(one if _parameter(name) in keeps or not _is_inexact(one) else None for name, one in pairs)
        )
        context.mark_non_differentiable(
            *(one for at, one in enumerate(results) if at not in own or not _is_inexact(one))
        )
        context.set_materialize_grads(False)
        context.call, context.layouts = (
            self,
            {name: _Layout(one.shape, one.is_complex()) for name, one in zip(self.names, tensors, strict=True)},
        )

    def pull(self, context: Any, grads: tuple[Tensor | None, ...]) -> list[Tensor | None]:
        kept, totals = context.saved_tensors, dict.fromkeys(self.names)
        for member, place in enumerate(self.differentiable):
            if (grad := grads[place]) is None:
                continue
            own = {_parameter(name): name for name in self.names if _goes_with(name, member)}
            saved = self._saved(context, kept, member, grad)
            saved.result = kept[len(self.names) + place]
            for parameter, found in self.gradient.pull(saved, grad).items() if saved.wanted else ():
                if parameter in saved.wanted:
                    name = own[parameter]
                    found = found if context.layouts[name].is_complex else found.real
                    totals[name] = found if totals[name] is None else totals[name] + found
        return list(totals.values())

    def _saved(self, context: Any, kept: tuple[Tensor | None, ...], member: int, grad: Tensor) -> Saved:
        numbers = {_parameter(name): value for name, value in self.numbers.items() if _goes_with(name, member)}
        saved = Saved(**self.named | numbers, member=member, shapes={}, wanted=set())
        saved.integers = [one for one in kept[len(self.names) :] if one is not None and not _is_inexact(one)]
        for name, tensor, is_wanted in zip(self.names, kept, context.needs_input_grad[1:], strict=False):
            if _goes_with(name, member):
                parameter, shape = _parameter(name), context.layouts[name].shape
                if name != parameter:  # the members of a tuple broadcast together
                    shape = torch.broadcast_shapes(
                        *(context.layouts[other].shape for other in self.names if _parameter(other) == parameter)
                    )
                    tensor = None if tensor is None else tensor.expand(shape)
                setattr(saved, parameter, None if tensor is None else tensor.to(grad.device))
                saved.shapes[parameter] = shape
                saved.wanted |= {parameter} if is_wanted else set()
        return saved


def _goes_with(name: str, member: int) -> bool:
    return "[" not in name or name.endswith(f"[{member}]")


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
