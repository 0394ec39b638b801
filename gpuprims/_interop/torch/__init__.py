"""PyTorch: gradients, and calls that are being traced or transformed. A plain tensor never comes here.

`autograd.py` records a call, and differentiates it by the rules in `_gradients/`, to which `arrays.py` lends PyTorch's
operations. `operator.py` is the one PyTorch operator that stands for any op in a graph, and `dynamo.py` what
`torch.compile` sees of a public function. `switch/` is `reproducible()`, and `scatters.py` has what it shares with the
stand-in for torch_scatter.
"""

from collections.abc import Callable
from typing import Any

import torch

from ..._runtime.op import Op
from ..._runtime.overrides import OVERRIDES, TRACERS
from .. import TORCH
from .versions import IS_RECENT, too_old


def _refuse(op: Op, arguments: dict[str, Any], *_: Any) -> None:
    raise TypeError(f"{too_old('gradients and tracing')}; upgrade it, or call under torch.no_grad()")


def _break_the_graph(_: str, function: Callable, arguments: tuple, keywords: dict[str, Any]) -> Any:
    return torch.compiler.disable(function)(*arguments, **keywords)


if IS_RECENT:
    from .dynamo import trace
    from .operator import override

    OVERRIDES[TORCH, None], TRACERS["torch"] = override, trace
else:
    OVERRIDES[TORCH, None], TRACERS["torch"] = _refuse, _break_the_graph
