"""The package torch_scatter, with its modules, signatures and conventions, and no compiler needed.

>>> import torch
>>> scatter(torch.tensor([1.0, 2.0, 4.0]), torch.tensor([2, 0, 2]), reduce="max")
tensor([2., 0., 4.])

A program may put this in `sys.modules` as "torch_scatter". Importing one of its modules by that name then runs the file
again, outside gpuprims, which is why these files name gpuprims in full.
"""

import sys
from types import ModuleType
from typing import Any

from . import composite, utils  # noqa: F401
from .composite import scatter_log_softmax, scatter_logsumexp, scatter_softmax, scatter_std
from .scatter import scatter, scatter_add, scatter_max, scatter_mean, scatter_min, scatter_mul, scatter_sum
from .segment_coo import (
    gather_coo,
    segment_add_coo,
    segment_coo,
    segment_max_coo,
    segment_mean_coo,
    segment_min_coo,
    segment_sum_coo,
)
from .segment_csr import (
    gather_csr,
    segment_add_csr,
    segment_csr,
    segment_max_csr,
    segment_mean_csr,
    segment_min_csr,
    segment_sum_csr,
)

__version__ = "2.1.2"  # the release that it stands in for
cuda_version = -1  # as in a build that no CUDA compiler made

__all__ = [
    "gather_coo", "gather_csr", "scatter", "scatter_add", "scatter_log_softmax", "scatter_logsumexp", "scatter_max",
    "scatter_mean", "scatter_min", "scatter_mul", "scatter_softmax", "scatter_std", "scatter_sum", "segment_add_coo",
    "segment_add_csr", "segment_coo", "segment_csr", "segment_max_coo", "segment_max_csr", "segment_mean_coo",
    "segment_mean_csr", "segment_min_coo", "segment_min_csr", "segment_sum_coo", "segment_sum_csr",
]  # fmt: skip


class _Package(ModuleType):
    def __setattr__(self, name: str, value: Any) -> None:
        """Three modules share a function's name, which importing them again must not take."""
        if not (name in __all__ and isinstance(value, ModuleType)):
            super().__setattr__(name, value)


sys.modules[__name__].__class__ = _Package
