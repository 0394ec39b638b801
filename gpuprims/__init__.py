"""Parallel primitives for NumPy, CuPy, PyTorch, JAX and Numba arrays: reduce, scan, and what is built from them."""

import importlib as _importlib
from types import ModuleType as _ModuleType

from . import _interop  # noqa: F401 (it names the frameworks that may override calls)
from ._backends import guard as _guard
from ._backends.cache import clear_cache
from ._backends.cuda.setup import cuda_available
from ._model.errors import NoDeviceError
from ._model.operators import Operator
from .ahead import precompile
from .grouped import Groups, group_by
from .groups import bincount, group_reduce
from .keyed import Runs, reduce_by_key, run_length_encode, scan_by_key, sum_by_key
from .keys import isin, lexsort
from .logits import sample, softmax
from .quantiles import median, quantile
from .reductions import all, any, max, min, prod, reduce, sum
from .scans import cummax, cummin, cumprod, cumsum, linear_recurrence, logcumsumexp, scan
from .searching import histogram, searchsorted
from .segments import segment_reduce, segment_scan
from .selection import flatnonzero, repeat, select
from .sorting import argsort, merge, segment_sort, sort, sort_by_key, topk, unique
from .strings import copy_ranges, take_strings
from .summaries import argmax, argmin, logsumexp, mean, minmax, std, var
from .windows import rolling

__version__ = "0.3.0"

__all__ = [
    "Groups", "NoDeviceError", "Operator", "Runs", "all", "any", "argmax", "argmin", "argsort", "bincount",
    "clear_cache", "copy_ranges", "cuda_available", "cummax", "cummin", "cumprod", "cumsum", "flatnonzero", "group_by",
    "group_reduce", "histogram", "isin", "lexsort", "linear_recurrence", "logcumsumexp", "logsumexp", "max", "mean",
    "median", "merge", "min", "minmax", "precompile", "prod", "quantile", "reduce", "reduce_by_key", "repeat",
    "rolling", "run_length_encode", "sample", "scan", "scan_by_key", "searchsorted", "segment_reduce", "segment_scan",
    "segment_sort", "select", "softmax", "sort", "sort_by_key", "std", "sum", "sum_by_key", "take_strings", "topk",
    "unique", "var",
]  # fmt: skip


def __getattr__(name: str) -> _ModuleType:
    """These load Numba, JAX or PyTorch, so they are imported when first used."""
    if name in ("atomic", "block", "thread", "warp", "jax", "torch", "torch_scatter"):
        with _guard.uninterrupted():
            return _importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
