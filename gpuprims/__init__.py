"""Parallel primitives for NumPy, CuPy, PyTorch and Numba arrays: reduce, scan and keyed sums."""

from ._core.cache import clear_cache
from ._core.errors import NoDeviceError
from ._core.operators import Operator
from ._cuda.runtime.setup import cuda_available
from .keyed import Runs, reduce_by_key, run_length_encode, scan_by_key, sum_by_key
from .reductions import all, any, max, min, prod, reduce, sum
from .scans import cummax, cummin, cumprod, cumsum, linear_recurrence, logcumsumexp, scan
from .summaries import argmax, argmin, logsumexp, mean, minmax, var

__version__ = "0.1.0"

__all__ = [
    "NoDeviceError", "Operator", "Runs", "all", "any", "argmax", "argmin", "clear_cache", "cuda_available", "cummax",
    "cummin", "cumprod", "cumsum", "linear_recurrence", "logcumsumexp", "logsumexp", "max", "mean", "min", "minmax",
    "prod", "reduce", "reduce_by_key", "run_length_encode", "scan", "scan_by_key", "sum", "sum_by_key", "var",
]  # fmt: skip
