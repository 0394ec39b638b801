"""What the public functions take and give. Array libraries are optional, so their types cannot be named here."""

from collections.abc import Callable
from typing import Any, TypeAlias

from .operators import Operator

Array: TypeAlias = Any  # of NumPy, CuPy, PyTorch, Numba, JAX or Dask; as an input, also a list or a number
Arrays: TypeAlias = Any  # an Array, or a tuple of them
Initial: TypeAlias = Any  # a number or an Array, or for tuples of values a tuple of those
OperatorLike: TypeAlias = str | Callable[..., Any] | Operator  # a name, a ufunc or a function of two values
Axis: TypeAlias = int | None
Axes: TypeAlias = int | tuple[int, ...] | None
DType: TypeAlias = Any  # a type of NumPy, PyTorch or Numba, or its name; for tuples of values, also a tuple of those
Device: TypeAlias = Any  # "cpu", "cuda" or "cuda:N", or an object that prints as one of them
Stream: TypeAlias = Any  # of CuPy, PyTorch or Numba, or its handle
