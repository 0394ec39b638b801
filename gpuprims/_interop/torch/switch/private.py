"""The switch's uses of what PyTorch does not publish. All are known in 2.11 and 2.13; only the switch loads them."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

without_torch_functions = torch._C.DisableTorchFunction

# Inductor leaves a node of its graph to the dispatcher if the node's `meta` has this key.
LEFT_TO_THE_DISPATCHER = "should_fallback"


def remove_kernels(library: torch.library.Library) -> None:
    library._destroy()


def version_of(tensor: Tensor) -> int:
    """It counts writes in place, but not those that go round PyTorch."""
    return 0 if tensor.is_inference() else tensor._version


def entries_of(matrix: Tensor) -> tuple[Tensor, Tensor]:
    """A COO matrix's indices and values. The public way needs it coalesced, which is a sort and a wait."""
    return matrix._indices(), matrix._values()


def hidden_from_dynamo(function: Callable) -> Callable:
    """Dynamo would compile a kernel that runs between a compiled function's graphs. The public way slows each call."""
    try:
        frames = torch._C._dynamo.eval_frame
        skip = frames._FrameAction.SKIP
        frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))
    except AttributeError:
        return torch.compiler.disable(function)
    return function


def inductor_config() -> Any:
    """We set its `post_grad_custom_post_pass`, and its `deterministic` where it has one."""
    import torch._inductor.config

    return torch._inductor.config


def graph_pass_class() -> Any:
    from torch._inductor.custom_graph_pass import CustomGraphPass

    return CustomGraphPass
