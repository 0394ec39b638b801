"""PyTorch's own settings under `strict`. Its deterministic mode covers every operator that is not ours, or raises."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
import torch.utils.deterministic

from . import private

_SCANS = (torch.ops.aten.cumsum.default, torch.ops.aten.cumprod.default, torch.ops.aten.logcumsumexp.default)


class LeaveScansToUs:
    """A pass over Inductor's graph. Even in that mode it would split a long scan, and join the parts as they finish."""

    def __init__(self, earlier: Any) -> None:
        self.earlier = [*earlier] if isinstance(earlier, list | tuple) else [earlier] if earlier else []  # the user's

    def __call__(self, graph: Any) -> None:
        for graph_pass in self.earlier:
            graph_pass(graph)
        for node in graph.nodes:
            if node.target in _SCANS and node.meta["val"].is_floating_point():
                node.meta[private.LEFT_TO_THE_DISPATCHER] = True

    def uuid(self) -> tuple | None:
        """It joins the key of Inductor's cache. None, as for a pass that has no name, turns the cache off."""
        names = [graph_pass.uuid() if hasattr(graph_pass, "uuid") else None for graph_pass in self.earlier]
        return (__name__, *names) if all(names) else None


@contextlib.contextmanager
def deterministic() -> Iterator[None]:
    """Dynamo guards on the mode, so code that was compiled without it is compiled again."""
    inductor = private.inductor_config()
    private.graph_pass_class().register(LeaveScansToUs)
    wanted = [
        (torch.backends.cudnn, "deterministic", True),
        (torch.backends.cudnn, "benchmark", False),
        (torch.utils.deterministic, "fill_uninitialized_memory", False),
        (inductor, "deterministic", True),
        (inductor, "post_grad_custom_post_pass", LeaveScansToUs(inductor.post_grad_custom_post_pass)),
    ]
    with contextlib.ExitStack() as restoring:
        for owner, name, value in wanted:
            if hasattr(owner, name):
                restoring.callback(setattr, owner, name, getattr(owner, name))
                setattr(owner, name, value)
        was_on = torch.are_deterministic_algorithms_enabled()
        only_warned = torch.is_deterministic_algorithms_warn_only_enabled()
        restoring.callback(torch.use_deterministic_algorithms, was_on, warn_only=only_warned)
        torch.use_deterministic_algorithms(True)
        yield
