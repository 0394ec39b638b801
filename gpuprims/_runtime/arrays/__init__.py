"""Array libraries. Each is imported only once one of its arrays is seen."""

import contextlib
import functools
import importlib
import sys
from typing import Any

import numpy as np

from ..._backends import guard
from .described import DESCRIPTIONS, Described
from .host import NUMPY, NUMPY_SCALARS, PYTHON_SCALARS
from .library import Library

_DLPACK_GPUS = (2, 13)  # CUDA device memory, and managed memory

BY_TYPE: dict[type, Library] = {np.ndarray: NUMPY, list: NUMPY, int: PYTHON_SCALARS, Described: DESCRIPTIONS}
READERS: dict[type, Any] = {kind: library.reader(kind) for kind, library in BY_TYPE.items()}  # for the runner


def library_of(value: Any, argument: str) -> Library:
    if library := BY_TYPE.get(type(value)):
        return library
    if library := _by_type(value):
        BY_TYPE[type(value)], READERS[type(value)] = library, library.reader(type(value))
        return library
    if type(value).__module__ == f"{__name__}.uploads":
        from .uploads import uploaded

        return uploaded(value.home)
    if not _is_on_gpu(value):
        return NUMPY
    try:
        return _adapter("cupy_arrays").FOREIGN
    except ImportError:
        kind = type(value).__name__
        raise TypeError(f"{argument} is a {kind} on the GPU, whose results are CuPy arrays; install CuPy") from None


def _is_on_gpu(value: Any) -> bool:
    if hasattr(value, "__dlpack_device__"):
        with contextlib.suppress(TypeError):  # Arrow will not say, of an array that DLPack cannot describe
            return value.__dlpack_device__()[0] in _DLPACK_GPUS
    return hasattr(value, "__cuda_array_interface__")


def _by_type(value: Any) -> Library | None:
    if isinstance(value, np.generic):
        return NUMPY_SCALARS
    if isinstance(value, int | float | complex):
        return PYTHON_SCALARS
    if isinstance(value, getattr(sys.modules.get("cupy"), "ndarray", ())):
        return _adapter("cupy_arrays").CUPY
    if isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ())):
        return _adapter("torch_tensors").TORCH
    if getattr(value, "__cuda_ndarray__", False):
        return _adapter("numba_arrays").NUMBA
    return None


@functools.cache
def _adapter(name: str) -> Any:
    with guard.uninterrupted():
        return importlib.import_module(f"{__name__}.{name}")
