"""One switch that makes a PyTorch model give the same bits on every run."""

import contextlib
from collections.abc import Iterator

from ._interop.torch.switch.opening import opened
from ._interop.torch.switch.table import Rules
from ._interop.torch.versions import IS_RECENT, too_old

__all__ = ["reproducible"]

_DISPATCH_KEY = "CUDA"


@contextlib.contextmanager
def reproducible(check: bool = False, strict: bool = False) -> Iterator[None]:
    """While this is open, in any thread, PyTorch's scatter sums and running sums of float CUDA tensors run on our
    kernels, in backward passes too. It nests, and can decorate a function.

    With `strict`, training gives the same bits on every run, compiled or not, or raises an error that names the
    operator which cannot. That turns on PyTorch's deterministic algorithms, until it is left.

    An index out of range is skipped, or with `strict` is an assertion on the GPU. With `check`, it is an `IndexError`,
    and each call waits for the GPU.

    >>> import torch
    >>> with reproducible(strict=True):
    ...     torch.zeros(2).index_add(0, torch.tensor([1, 1]), torch.ones(2))
    tensor([0., 2.])
    """
    if not IS_RECENT:
        raise RuntimeError(too_old("reproducible()"))
    with opened(Rules(bool(check), bool(strict)), _DISPATCH_KEY):
        yield
