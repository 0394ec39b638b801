"""Training steps, forward and backward, beside PyTorch Geometric's. Each step has a number of edges not seen before."""

import functools
import random
from collections.abc import Callable
from typing import Any

import torch

import gpuprims as gp

Works = dict[str, Callable[[], Any]]
EDGES_OF_A_NODE = 20


def _steps(edges: int, features: int) -> Callable[[Callable], Callable]:
    """Makes a step of any `layer(x, edge_index)`. It returns the gradient of x."""
    torch.manual_seed(0)
    nodes, sizes = edges // EDGES_OF_A_NODE, random.Random(0)
    x = torch.randn(nodes, features, device="cuda", requires_grad=True)
    upstream, ends = torch.randn_like(x), torch.randint(nodes, (2, edges), device="cuda")

    def step(layer: Callable, is_whole: bool = False) -> Any:
        kept = edges if is_whole else edges - sizes.randrange(1, edges // 50)
        return torch.autograd.grad(layer(x, ends[:, :kept]), x, upstream)[0]

    return lambda layer: functools.partial(step, layer)


def _checked(works: Works) -> Works:
    ours, theirs = (works[name](is_whole=True) for name in ("gpuprims", "PyG"))
    assert (ours - theirs).norm() <= 1e-4 * theirs.norm()
    return works


def _their_mean(x: Any, ends: Any) -> Any:
    from torch_geometric.utils import scatter

    return scatter(x.index_select(0, ends[0]), ends[1], 0, x.size(0), "mean")


def neighbour_mean(edges: int, features: int, is_compiled_too: bool = False) -> Works:
    def ours(x: Any, ends: Any) -> Any:
        return gp.Groups(ends[1], len(x)).reduce(x, "mean", index=ends[0])

    import torch_geometric  # noqa: F401 (before anything is traced)

    step = _steps(edges, features)
    works = {"gpuprims": step(ours), "PyG": step(_their_mean)}
    return _checked(
        works | {"PyG, compiled": step(torch.compile(_their_mean, dynamic=True))} if is_compiled_too else works
    )


def reused_groups(edges: int, features: int) -> Works:
    kept = []

    def ours(x: Any, ends: Any) -> Any:
        if not kept:
            kept.extend(gp.Groups(row, len(x)) for row in ends)
        sources, targets = kept
        return targets.reduce(x, "mean", index=sources)

    step = _steps(edges, features)
    layers = {"gpuprims": ours, "PyG": _their_mean}
    return _checked({name: functools.partial(step(layer), is_whole=True) for name, layer in layers.items()})


def sage(edges: int, features: int) -> Works:
    from torch_geometric.nn import SAGEConv

    step = _steps(edges, features)(SAGEConv(features, features).cuda())

    def deterministically() -> None:
        torch.use_deterministic_algorithms(True, warn_only=True)
        try:
            step()
        finally:
            torch.use_deterministic_algorithms(False)

    return _checked({"gpuprims": gp.torch.reproducible()(step), "PyG": step, "PyG, deterministic": deterministically})


def recurrence(shape: tuple[int, ...]) -> Works:
    """Forward, it reads two arrays and writes one. Backward, it must read three and write two."""
    a, b, upstream = torch.rand((3, *shape), device="cuda")
    inputs = a.requires_grad_(), b.requires_grad_()
    source, target = torch.empty((2, 4, *shape), device="cuda")
    return {
        "gpuprims": lambda: torch.autograd.grad(gp.linear_recurrence(a, b, axis=1), inputs, upstream),
        "copy": lambda: target.copy_(source),
    }


CASES: dict[str, Callable[[], Works]] = {
    "neighbour mean, 10M x 64": functools.partial(neighbour_mean, 10**7, 64, is_compiled_too=True),
    "neighbour mean, 100k x 64": functools.partial(neighbour_mean, 10**5, 64),
    "neighbour mean, 10M x 64, one graph": functools.partial(reused_groups, 10**7, 64),
    "SAGEConv under reproducible(), 10M x 64": functools.partial(sage, 10**7, 64),
    "SAGEConv under reproducible(), 1M x 256": functools.partial(sage, 10**6, 256),
    "SAGEConv under reproducible(), 100k x 64": functools.partial(sage, 10**5, 64),
    "linear_recurrence of (8, 2^12, 1024), axis 1": functools.partial(recurrence, (8, 4096, 1024)),
}
