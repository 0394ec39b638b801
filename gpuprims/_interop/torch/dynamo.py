"""What `torch.compile` sees of a public function.

Dynamo traces only `trace`, which hands tensors and constants to one call that goes into its graph unread. The next
stage runs that call as ordinary Python on fake tensors, and so comes to the gradients and the operator.
"""

import dataclasses
import inspect
from collections.abc import Callable
from types import FunctionType
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import guard_scalar

from ..._model.operators import Operator
from ..._runtime.arrays import torch_private
from ..._runtime.arrays.library import NeedsOverride
from ..._runtime.op import OPS
from ..._runtime.public import FUNCTIONS
from ...grouped import Groups, _Held
from ...keyed import Runs
from .operator import CALL

_LENGTHS = frozenset().union(*(op.lengths for op in OPS.values()))  # public keywords are named as their ops' are
_HELD = tuple(field.name for field in dataclasses.fields(_Held))
_RUNS = tuple(field.name for field in dataclasses.fields(Runs))
_GROUPS = "a Groups"  # the first member of a tuple that stands for one
_INITIALISER = Groups.__init__.__qualname__


def _giving(kind: type) -> tuple[str, ...]:
    return tuple(name for name, one in FUNCTIONS.items() if one.__annotations__.get("return") in (kind, kind.__name__))


_GIVING_RUNS, _GIVING_GROUPS = _giving(Runs), (_INITIALISER, *_giving(Groups))
_CONSTRUCTORS = tuple(name for name in _GIVING_GROUPS if name.startswith("Groups."))  # they take `self` or `cls` first


def _outside_the_graph(reason: str) -> Callable:
    """Under `fullgraph=True`, Dynamo's error quotes the reason."""

    def gpuprims_call(function: Callable, arguments: tuple, keywords: dict[str, Any]) -> Any:
        return function(*arguments, **keywords)

    return torch.compiler.disable(gpuprims_call, reason=reason)


_with_a_function = _outside_the_graph(
    "gpuprims cannot put your own function in a graph; name an operator, such as 'add', or drop fullgraph=True"
)
_with_other_arrays = _outside_the_graph(
    "gpuprims puts a call in a graph only if it has tensors, and otherwise numbers and names; or drop fullgraph=True"
)


def trace(name: str, function: Callable, arguments: tuple, keywords: dict[str, Any]) -> Any:
    given = _flattened(arguments[1:] if name in _CONSTRUCTORS else arguments)
    named = {keyword: _flattened(value) for keyword, value in keywords.items()}
    values = _leaves((given, tuple(named.values())))
    others = [value for value in values if not _is_plain(value)]
    if any(isinstance(value, (FunctionType, Operator)) for value in others):
        return _with_a_function(function, arguments, keywords)
    if others or not any(isinstance(value, torch.Tensor) for value in values):
        return _with_other_arrays(function, arguments, keywords)

    results = _in_graph(name, given, named)
    if name == _INITIALISER:
        arguments[0]._held = _Held(*results)
        return None
    if name in _GIVING_GROUPS:
        return Groups._holding(_Held(*results))
    return Runs(*results) if name in _GIVING_RUNS else results


def _fields(groups: Groups) -> tuple:
    return tuple([getattr(groups._held, name) for name in _HELD])


def _flattened(value: Any) -> Any:
    if isinstance(value, Groups):
        return _GROUPS, *_fields(value)
    return tuple([_flattened(member) for member in value]) if type(value) is tuple else value


def _leaves(value: Any) -> list:
    return [leaf for member in value for leaf in _leaves(member)] if isinstance(value, (tuple, list)) else [value]


def _is_plain(value: Any) -> bool:
    return value is None or isinstance(value, (torch.Tensor, torch.dtype, int, float, str))


def _rebuilt(value: Any, is_size: bool = False) -> Any:
    """Only sizes stay symbols. Any other number chooses the code that runs."""
    if isinstance(value, tuple) and value and isinstance(value[0], str) and value[0] == _GROUPS:
        return Groups._holding(_Held(*value[1:]))
    if isinstance(value, tuple | list):
        return (list if isinstance(value, list) else tuple)(map(_rebuilt, value))
    return guard_scalar(value) if isinstance(value, torch.SymInt | torch.SymFloat) and not is_size else value


@torch.compiler.disable  # for when the graph breaks here after all, since a result's shape depends on the data
def _run(name: str, given: tuple, named: dict[str, Any]) -> Any:
    made = Groups.__new__(Groups)
    first = (made,) if name == _INITIALISER else (Groups,) if name in _CONSTRUCTORS else ()
    bound = inspect.signature(FUNCTIONS[name]).bind(*first, *given, **named).arguments
    try:
        results = FUNCTIONS[name](**{key: _rebuilt(value, key in _LENGTHS) for key, value in bound.items()})
    except NeedsOverride:
        raise torch_private.DataDependentOutput(CALL) from None
    if name in _GIVING_GROUPS:
        return _fields(made if results is None else results)
    return tuple(getattr(results, field) for field in _RUNS) if name in _GIVING_RUNS else results


@torch.compiler.allow_in_graph
def _in_graph(name: str, given: tuple, named: dict[str, Any]) -> Any:
    return _run(name, given, named)
