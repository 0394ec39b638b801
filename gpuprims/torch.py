"""One switch that makes PyTorch's own scatter sums and running sums give the same bits on every run."""

import contextlib
import functools
import threading
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from ._interop.torch.scatters import Scatter
from ._interop.torch.versions import IS_RECENT, too_old
from .groups import group_reduce
from .scans import cumsum

__all__ = ["reproducible"]

_DISPATCH_KEY = "CUDA"
_FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
_INTEGERS = (torch.int32, torch.int64)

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
    is_typed = target.dtype == source.dtype and target.dtype in _FLOATS and index.dtype in _INTEGERS
    is_placed = target.device == index.device == source.device and -max(target.ndim, 1) <= dim < max(target.ndim, 1)
    return is_typed and is_placed and bool(index.numel() and target.numel())


def _index_add(target: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Any = 1) -> Update | None:
    if not _is_ours(target, dim, index, source) or index.ndim > 1 or source.ndim != target.ndim:
        return None
    ids, rows = index if index.ndim else index[None], _first(source, dim)
    if rows.shape != (len(ids), *_first(target, dim).shape[1:]):
        return None

    def update(result: Tensor) -> None:
        result = _first(result, dim)
        result.add_(group_reduce(ids, rows, num_groups=len(result), check=any(_checks)), alpha=alpha)

    return update


def _first(tensor: Tensor, dim: int) -> Tensor:
    return tensor[None] if not tensor.ndim else tensor.movedim(dim, 0) if dim else tensor


def _scatter_reduce(
    target: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str = "sum", *, include_self: bool = True
) -> Update | None:
    if reduce not in ("sum", "mean") or not _is_ours(target, dim, index, src):
        return None
    target, index, src = (tensor if tensor.ndim else tensor[None] for tensor in (target, index, src))
    if not target.ndim == index.ndim == src.ndim:
        return None
    size, shape = target.shape[dim], list(index.shape)
    shape[dim] = size
    if any(own > room for own, room in zip((*index.shape, *shape), (*src.shape, *target.shape), strict=True)):
        return None

    def update(result: Tensor) -> None:
        result, scatter = _corner(result if result.ndim else result[None], shape), Scatter.along(index, dim)
        if reduce == "sum" and include_self:
            result.add_(scatter.reduce(_corner(src, index.shape), "add", size, check=any(_checks)))
            return
        wide = torch.promote_types(src.dtype, torch.float32)
        totals = scatter.reduce(_corner(src, index.shape), "add", size, dtype=wide, check=any(_checks))
        counts = scatter.counts(size, check=False)
        totals = totals + result if include_self else totals
        result.copy_(torch.where(counts > 0, totals / (counts + include_self) if reduce == "mean" else totals, result))

    return update


def _corner(tensor: Tensor, shape: Any) -> Tensor:
    return tensor if tensor.shape == tuple(shape) else tensor[tuple(map(slice, shape))]


def _run_update(plan: Callable, original: Any, in_place: bool, keys: Any, *arguments: Any, **keywords: Any) -> Tensor:
    target = arguments[0]
    update = plan(
        *(one.detach() if isinstance(one, Tensor) and one.requires_grad else one for one in arguments), **keywords
    )
    if update is None:
        return original.call_boxed(keys, *arguments, **keywords)
    result = target if in_place else target.clone(memory_format=torch.contiguous_format)
    update(result)
    return result


def _run_cumsum(original: Any, in_place: bool, keys: Any, x: Tensor, dim: int, *, dtype: Any = None) -> Tensor:
    result_type = dtype or x.dtype
    is_ours = result_type in _FLOATS and not x.is_complex() and -x.ndim <= dim < x.ndim
    if not is_ours or (in_place and result_type != x.dtype):
        return original.call_boxed(keys, x, dim, dtype=dtype)
    values = x.detach().to(result_type)
    if not in_place:
        return cumsum(values, dim).contiguous()
    x.copy_(cumsum(values, dim))
    return x


@functools.cache
def _own_kernel(name: str, key: str) -> Any:
    return torch.library.get_kernel(name, key)


def _replace_kernels() -> Any:
    runners: dict[str, Callable] = {
        "index_add{}": functools.partial(_run_update, _index_add),
        "scatter_add{}": functools.partial(_run_update, _scatter_reduce),
        "scatter_reduce{}.two": functools.partial(_run_update, _scatter_reduce),
        "cumsum{}": _run_cumsum,
    }
    library = torch.library.Library("aten", "IMPL")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        for pattern, run in runners.items():
            for in_place in (False, True):
                name = pattern.format("_" * in_place)
                original = _own_kernel(f"aten::{name}", _DISPATCH_KEY)
                library.impl(name, functools.partial(run, original, in_place), _DISPATCH_KEY, with_keyset=True)
    return library
