"""One switch that makes PyTorch's own scatter sums and running sums give the same bits on every run."""

import contextlib
import functools
import operator
import threading
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from ._interop.torch import gathers
from ._interop.torch.scatters import FLOATS, INDICES, Scatter
from ._interop.torch.versions import IS_RECENT, too_old
from .groups import group_reduce
from .scans import cumsum

__all__ = ["reproducible"]

_DISPATCH_KEY = "CUDA"

_lock = threading.Lock()
_checks: list[bool] = []  # one for each `reproducible` that is open
_libraries: list[Any] = []  # while there is one, our kernels stand in for PyTorch's


@contextlib.contextmanager
def reproducible(check: bool = False) -> Iterator[None]:
    """While this is open, in any thread, `index_add`, `scatter_add`, `scatter_reduce` by sum or mean, and `cumsum` of
    float CUDA tensors run on our kernels, in backward passes too. It nests, and can decorate a function.

    An index out of range is skipped. With `check`, it is an `IndexError`, and each call waits for the GPU.

    >>> with reproducible():
    ...     torch.zeros(2).index_add(0, torch.tensor([1, 1]), torch.ones(2))
    tensor([0., 2.])
    """
    if not IS_RECENT:
        raise RuntimeError(too_old("reproducible()"))
    with _lock:
        if not _checks:
            _libraries.append(_replace_kernels())
        _checks.append(bool(check))
    try:
        yield
    finally:
        with _lock:
            _checks.remove(bool(check))
            if not _checks:
                _libraries.pop()._destroy()


# Each of these says what to do to `target`, or gives None for a call that is left to PyTorch, which is also how a bad
# one gets PyTorch's own error.

Update = Callable[[Tensor], Any]


def _is_ours(target: Tensor, dim: int, index: Tensor, source: Tensor) -> bool:
    dtype, axes = target.dtype, target.ndim or 1
    is_typed = dtype == source.dtype and dtype in FLOATS and index.dtype in INDICES
    is_placed = target.get_device() == index.get_device() == source.get_device() and -axes <= dim < axes
    return is_typed and is_placed and bool(index.numel() and target.numel())


def _index_add(target: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Any = 1) -> Update | None:
    if not _is_ours(target, dim, index, source) or index.ndim > 1 or source.ndim != target.ndim:
        return None
    ids, rows, (size, *features) = index if index.ndim else index[None], _first(source, dim), _first(target, dim).shape
    if rows.shape != (ids.numel(), *features):
        return None
    return lambda result: _first(result, dim).add_(
        group_reduce(ids, rows, num_groups=size, check=any(_checks)), alpha=alpha
    )


def _first(tensor: Tensor, dim: int) -> Tensor:
    return tensor[None] if not tensor.ndim else tensor.movedim(dim, 0) if dim else tensor


def _scatter_reduce(
    target: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str = "sum", *, include_self: bool = True
) -> Update | None:
    if reduce not in ("sum", "mean") or not _is_ours(target, dim, index, src):
        return None
    shape, reach, room = target.shape or (1,), index.shape or (1,), src.shape or (1,)
    if not len(shape) == len(reach) == len(room):
        return None
    size, corner = shape[dim], list(reach)
    corner[dim] = size
    if any(map(operator.gt, (*reach, *corner), (*room, *shape))):
        return None

    def update(result: Tensor) -> None:
        result, values = _corner(result, tuple(corner)), _corner(src, reach)
        scatter = Scatter.along(_corner(index, reach), dim)
        if reduce == "sum" and include_self:
            result.add_(scatter.reduce(values, "add", size, check=any(_checks)))
            return
        wide = torch.promote_types(src.dtype, torch.float32)
        totals = scatter.reduce(values, "add", size, dtype=wide, check=any(_checks))
        counts = scatter.counts(size, check=False)
        totals = totals + result if include_self else totals
        result.copy_(torch.where(counts > 0, totals / (counts + include_self) if reduce == "mean" else totals, result))

    return update


def _corner(tensor: Tensor, shape: tuple[int, ...]) -> Tensor:
    """A scalar counts as an array of one."""
    if tensor.shape == shape:
        return tensor
    return tensor[tuple(map(slice, shape))] if tensor.ndim else tensor[None]


def _run_update(plan: Callable, original: Any, in_place: bool, keys: Any, *arguments: Any, **keywords: Any) -> Tensor:
    target, dim, index, source, *others = arguments
    update = plan(target, dim, index, source.detach() if source.requires_grad else source, *others, **keywords)
    if update is None:
        return original.call_boxed(keys, *arguments, **keywords)
    result = target if in_place else target.clone(memory_format=torch.contiguous_format)
    update(result)
    return result


def _run_cumsum(original: Any, in_place: bool, keys: Any, x: Tensor, dim: int, *, dtype: Any = None) -> Tensor:
    result_type = dtype or x.dtype
    is_ours = result_type in FLOATS and not x.is_complex() and -x.ndim <= dim < x.ndim
    if not is_ours or (in_place and result_type != x.dtype):
        return original.call_boxed(keys, x, dim, dtype=dtype)
    values = x.detach().to(result_type)
    if not in_place:
        return cumsum(values, dim).contiguous()
    x.copy_(cumsum(values, dim))
    return x


@functools.cache
def _kernels(key: str) -> dict[str, Callable]:
    """Ours, by the operators' names. Each holds PyTorch's own, for the calls that it leaves."""
    runners: dict[str, Callable] = {
        "index_add{}": functools.partial(_run_update, _index_add),
        "scatter_add{}": functools.partial(_run_update, _scatter_reduce),
        "scatter_reduce{}.two": functools.partial(_run_update, _scatter_reduce),
        "cumsum{}": _run_cumsum,
    }
    kernels: dict[str, Callable] = {}
    for pattern, run in runners.items():
        for in_place in (False, True):
            name = "aten::" + pattern.format("_" * in_place)
            kernels[name] = functools.partial(run, torch.library.get_kernel(name, key), in_place)
    for name, gather in {"aten::index_select": gathers.index_select, "aten::gather": gathers.gather}.items():
        with contextlib.suppress(RuntimeError):  # a PyTorch built without CUDA has no such kernel
            kernels[name] = functools.partial(gather, torch.library.get_kernel(name, key))
    return kernels


def _replace_kernels() -> Any:
    library = torch.library.Library("aten", "IMPL")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        for name, kernel in _kernels(_DISPATCH_KEY).items():
            library.impl(name, kernel, _DISPATCH_KEY, with_keyset=True)
    return library
