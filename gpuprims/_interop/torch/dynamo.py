"""What `torch.compile` sees of a public function.

Dynamo traces only `trace`, which hands tensors and constants to one call that goes into its graph unread. The next
stage runs that call as ordinary Python on fake tensors, and so comes to the gradients and the operator.
"""

import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import guard_scalar

from ..._runtime.arrays import torch_private
from ..._runtime.arrays.library import NeedsOverride
from ..._runtime.op import OPS
from ..._runtime.public import FUNCTIONS
from ...grouped import Groups, _Held
from ...keyed import Runs
from .operator import CALL

_LENGTHS = frozenset().union(*(op.lengths for op in OPS.values()))  # public keywords are named as their ops' are
_GIVING_RUNS = tuple(name for name, function in FUNCTIONS.items() if function.__annotations__.get("return") is Runs)
_GIVING_GROUPS = ("Groups.__init__", "Groups.from_offsets", "group_by")
_GROUPS = "a Groups"  # the first member of a tuple that stands for one


def trace(name: str, function: Callable, arguments: tuple, keywords: dict[str, Any]) -> Any:
    given = _flattened(arguments[1:] if name in _GIVING_GROUPS[:2] else arguments)
    named = {keyword: _flattened(value) for keyword, value in keywords.items()}
    values = _leaves((given, tuple(named.values())))
    if not (all(_is_plain(value) for value in values) and any(isinstance(value, torch.Tensor) for value in values)):
        return torch.compiler.disable(function)(*arguments, **keywords)

    results = _in_graph(name, given, named)
    if name == "Groups.__init__":
        arguments[0]._held = _Held(*results)
        return None
    return (
        Runs(*results)
        if name in _GIVING_RUNS
        else Groups._holding(_Held(*results))
        if name in _GIVING_GROUPS
        else results
    )


def _fields(groups: Groups) -> tuple:
    held = groups._held
    return held.offsets, held.order, held.ids, held.size, held.may_drop, held.keys, held.time_types, held.is_full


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
    first = {"Groups.__init__": (made,), "Groups.from_offsets": (Groups,)}.get(name, ())
    bound = inspect.signature(FUNCTIONS[name]).bind(*first, *given, **named).arguments
    try:
        results = FUNCTIONS[name](**{key: _rebuilt(value, key in _LENGTHS) for key, value in bound.items()})
    except NeedsOverride:
        raise torch_private.DataDependentOutput(CALL) from None
    if name in _GIVING_GROUPS:
        return _fields(made if results is None else results)
    return (results.keys, results.values, results.count, results.offsets) if name in _GIVING_RUNS else results


@torch.compiler.allow_in_graph
def _in_graph(name: str, given: tuple, named: dict[str, Any]) -> Any:
    return _run(name, given, named)
