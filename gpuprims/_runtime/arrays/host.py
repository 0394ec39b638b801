"""NumPy arrays, what converts to them, and scalars."""

import ctypes
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._backends.protocol import HOST, Allocator
from ..._model import dtypes
from ..._model.views import Shape
from .library import Kind, Library, Viewed, inverse

# An array's address is the first field after its object's header, in NumPy's C interface. Reading it there takes a
# tenth of the time of `array.ctypes.data`.
_word_at, _HEADER = ctypes.c_size_t.from_address, object.__basicsize__
_EXACT_IN_FLOAT64 = 2**53


class NumPy(Library):
    name = "a host array"

    def view(self, value: Any, argument: str) -> Viewed:
        array = value if type(value) is np.ndarray else _converted(value, argument)
        dtype = array.dtype
        if not dtype.isnative:
            array = array.astype(dtype := dtype.newbyteorder("="))
        address, is_dense = _word_at(id(array) + _HEADER).value, array.flags.c_contiguous
        kind = Kind(argument, self, HOST, dtype, array.ndim, is_dense, not address % (dtype.itemsize or 1))
        return Viewed(kind, array, address, array.shape, None if is_dense else array.strides)

    def allocator(self, name: str, order: Sequence[int] | None, device: int) -> Allocator:
        dtype = dtypes.numpy_dtype(name)

        def allocate(shape: Shape, _: Shape, __: Any, ___: int) -> tuple[Any, int]:
            array = np.empty([shape[axis] for axis in order] if order else shape, dtype)
            return array.transpose(inverse(order)) if order else array, _word_at(id(array) + _HEADER).value

        return allocate

    def is_writable(self, value: Any) -> bool:
        return isinstance(value, np.ndarray) and value.flags.writeable

    def written(self, value: Any, array: Any) -> None:
        if not value.dtype.isnative:
            value[...] = array

    def present(self, array: Any) -> Any:
        return array[()]


def _converted(value: Any, argument: str) -> np.ndarray:
    if type(value).__module__.startswith("numpy.ma") or any(
        base.__name__ == "MaskedArray" for base in type(value).__mro__
    ):
        raise TypeError(f"{argument} is a masked array; pass {argument}.filled(...), or its .data with where=~mask")
    if hasattr(value, "__dlpack__") and not hasattr(value, "__array__"):
        return np.from_dlpack(value)
    try:
        array = np.asarray(value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise TypeError(f"{argument} is a {type(value).__name__} that is not an array of numbers: {error}") from None
    if array.dtype == object and not array.ndim:
        raise TypeError(f"{argument} is of type {type(value).__name__}; it must be an array, a list or a number")
    if array.dtype == np.float64 and (lost := _rounded_integer(value, array)) is not None:
        raise TypeError(
            f"{argument} holds the integer {lost}, and its missing values or mixed types make it float64, which would "
            "round that; drop or fill the missing values, or convert it yourself"
        )
    return array


def _rounded_integer(value: Any, array: np.ndarray) -> int | None:
    """One that becoming `array` has altered. A list with real floats in it is meant as floats."""
    declared = str(getattr(value, "dtype", None) or getattr(value, "type", "")).lower()
    if declared.startswith(("float", "double")) or not (np.abs(array) >= _EXACT_IN_FLOAT64).any():
        return None
    as_list = next(filter(None, (getattr(value, name, None) for name in ("to_pylist", "to_list"))), None)
    as_objects = value.astype(object) if hasattr(value, "dtypes") and not as_list else value  # a table's own columns
    items = np.asarray(as_list() if as_list else as_objects, object).ravel().tolist()
    if isinstance(value, list) and any(isinstance(item, float) and math.isfinite(item) for item in items):
        return None
    integers = (int(item) for item in items if isinstance(item, int | np.integer))
    return next((item for item in integers if int(float(item)) != item), None)


class Scalars(Library):
    """Numbers travel as kernel arguments."""

    name = "a scalar"

    def view(self, value: Any, argument: str) -> Viewed:
        dtype = value.dtype if isinstance(value, np.generic) else _python_type(value)
        return Viewed(Kind(argument, self, None, dtype, 0, True, True), value, 0, (), None)

    def is_writable(self, value: Any) -> bool:
        return False


class Lengths(Library):
    """An argument with the role of a length counts as the size of an axis."""

    def view(self, value: Any, argument: str) -> Viewed:
        return Viewed(Kind(argument, self, None, None, 1, True, True), None, 0, (value,), None)


def _python_type(value: Any) -> str:
    if isinstance(value, int):
        return "bool" if isinstance(value, bool) else "int64" if value < 2**63 else "uint64"
    return "float64" if isinstance(value, float) else "complex128"


NUMPY, NUMPY_SCALARS, LENGTHS = NumPy(), Scalars(), Lengths()
PYTHON_SCALARS = Scalars()  # told apart because they take the type of the arrays beside them
