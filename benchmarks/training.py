"""Training steps, forward and backward, beside PyTorch Geometric's. Each step has a number of edges not seen before."""

import contextlib
import functools
import random
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch

import gpuprims as gp

EDGES_OF_A_NODE = 20


class Work(NamedTuple):
    step: Callable
    mode: Callable[[], contextlib.AbstractContextManager] = contextlib.nullcontext  # which is open around the loop

    def __call__(self, **options: Any) -> Any:
        with self.mode():
            return self.step(**options)


Works = dict[str, Work]


def _steps(edges: int, features: int, skew: int = 1) -> Callable[[Callable], Work]:
    """Makes a step of any `layer(x, edge_index)`. It returns the gradient of x."""
    torch.manual_seed(0)
    nodes, sizes = edges // EDGES_OF_A_NODE, random.Random(0)
    x = torch.randn(nodes, features, device="cuda", requires_grad=True)
    upstream = torch.randn_like(x)
    ends = (nodes * torch.rand((2, edges), dtype=torch.float64, device="cuda") ** skew).long()

    def step(layer: Callable, is_whole: bool = False) -> Any:
        kept = edges if is_whole else edges - sizes.randrange(1, edges // 50)
        return torch.autograd.grad(layer(x, ends[:, :kept]), x, upstream)[0]

    return lambda layer: Work(functools.partial(step, layer))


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
    return _checked({name: Work(functools.partial(step(layer), is_whole=True)) for name, layer in layers.items()})


@contextlib.contextmanager
def _deterministic() -> Iterator[None]:
    torch.use_deterministic_algorithms(True, warn_only=True)
    torch.utils.deterministic.fill_uninitialized_memory = False  # at its best
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)


def sage(edges: int, features: int, skew: int = 1) -> Works:
    from torch_geometric.nn import SAGEConv

    work = _steps(edges, features, skew)(SAGEConv(features, features).cuda())
    modes = {"gpuprims": gp.torch.reproducible, "PyG": contextlib.nullcontext, "PyG, deterministic": _deterministic}
    return _checked({name: work._replace(mode=mode) for name, mode in modes.items()})


def recurrence(shape: tuple[int, ...]) -> Works:
    """Forward, it reads two arrays and writes one. Backward, it must read three and write two."""
    a, b, upstream = torch.rand((3, *shape), device="cuda")
    inputs = a.requires_grad_(), b.requires_grad_()
    source, target = torch.empty((2, 4, *shape), device="cuda")
    return {
        "gpuprims": Work(lambda: torch.autograd.grad(gp.linear_recurrence(a, b, axis=1), inputs, upstream)),
        "copy": Work(lambda: target.copy_(source)),
    }


def on_one_thread(make: Callable[..., Works], *arguments: Any) -> Works:
    """Autograd usually hands each backward pass to another thread, which on some hosts costs more than a small step."""
    mode = functools.partial(torch.autograd.set_multithreading_enabled, False)
    return {name: work._replace(mode=mode) for name, work in make(*arguments).items()}


CASES: dict[str, Callable[[], Works]] = {
    "neighbour mean, 10M x 64": functools.partial(neighbour_mean, 10**7, 64, is_compiled_too=True),
    "neighbour mean, 100k x 64": functools.partial(neighbour_mean, 10**5, 64),
    "neighbour mean, 100k x 64, one thread": functools.partial(on_one_thread, neighbour_mean, 10**5, 64),
    "neighbour mean, 10M x 64, one graph": functools.partial(reused_groups, 10**7, 64),
    "SAGEConv under reproducible(), 10M x 64": functools.partial(sage, 10**7, 64),
    "SAGEConv under reproducible(), 1M x 256": functools.partial(sage, 10**6, 256),
    "SAGEConv under reproducible(), 100k x 64": functools.partial(sage, 10**5, 64),
    "SAGEConv under reproducible(), 10M x 64, skewed": functools.partial(sage, 10**7, 64, skew=2),
    "SAGEConv under reproducible(), 1M x 256, skewed": functools.partial(sage, 10**6, 256, skew=2),
    "SAGEConv under reproducible(), 100k x 64, skewed": functools.partial(sage, 10**5, 64, skew=2),
    "linear_recurrence of (8, 2^12, 1024), axis 1": functools.partial(recurrence, (8, 4096, 1024)),
    "the same recurrence, one thread": functools.partial(on_one_thread, recurrence, (8, 4096, 1024)),
}
