"""NumPy arrays, what converts to them, and scalars."""

import ctypes
import functools
import math
import os
import sys
import traceback
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..._backends.protocol import HOST, Allocator
from ..._model import dtypes
from ..._model.views import Shape
from ..op import parameter_of
from .library import Kind, Library, Viewed, inverse

# An array's address is the first field after its object's header, in NumPy's C interface. Reading it there takes a
# tenth of the time of `array.ctypes.data`.
_word_at, _HEADER = ctypes.c_size_t.from_address, object.__basicsize__
_EXACT_IN_FLOAT64 = 2**53
_AMOUNTS = ("x", "values", "weights")
_PACKAGE = f"{Path(__file__).parents[2]}{os.sep}"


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


def check_convertible(value: Any, argument: str) -> None:
    """Comes before `np.asarray`, which would drop a mask, or compute a lazy array, in silence."""
    if _is_masked(value):
        raise TypeError(f"{argument} is a masked array; pass {argument}.filled(...), or its .data with where=~mask")
    if hasattr(type(value), "__dask_graph__") and value.__dask_graph__() is not None:
        inner = "to_dask_array()" if hasattr(type(value), "to_dask_array") else "data"
        warnings.warn(
            f"{argument} is a {type(value).__name__} backed by Dask, and all of it is being loaded into memory; "
            f"pass {argument}.{inner} to work chunk by chunk",
            stacklevel=_callers_level(),
        )


def _is_masked(value: Any) -> bool:
    """Found without importing `numpy.ma`. A list of rows goes by any of them."""
    if type(value) is list:
        return bool(value) and not np.isscalar(value[0]) and any(map(_is_masked, value))
    return any(base.__name__ == "MaskedArray" for base in type(value).__mro__)


def _callers_level() -> int:
    """The `stacklevel` of the first frame outside this package, for the function that asks."""
    frames = enumerate(traceback.walk_stack(sys._getframe(1)), 1)
    return next((level for level, (frame, _) in frames if not frame.f_code.co_filename.startswith(_PACKAGE)), 1)


def _converted(value: Any, argument: str) -> np.ndarray:
    check_convertible(value, argument)
    if hasattr(value, "__dlpack__") and not hasattr(value, "__array__"):
        return np.from_dlpack(value)
    try:
        array = np.asarray(value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise TypeError(f"{argument} is a {type(value).__name__} that is not an array of numbers: {error}") from None
    if array.dtype == object and not array.ndim:
        raise TypeError(f"{argument} is of type {type(value).__name__}; it must be an array, a list or a number")
    return _with_integers_kept(value, array, argument) if array.dtype == np.float64 else array


def _with_integers_kept(value: Any, array: np.ndarray, argument: str) -> np.ndarray:
    """`value` has become the float64 `array`, which may have rounded some of its items."""
    declared = str(getattr(value, "dtype", None) or getattr(value, "type", "")).lower()
    if declared.startswith(("float", "double")) or not (np.abs(array) >= _EXACT_IN_FLOAT64).any():
        return array
    as_list = next(filter(None, (getattr(value, name, None) for name in ("to_pylist", "to_list"))), None)
    as_objects = value.astype(object) if hasattr(value, "dtypes") and not as_list else value  # a table's own columns
    items = np.asarray(as_list() if as_list else as_objects, object).ravel().tolist()
    items = [item.item() if isinstance(item, np.generic) else item for item in items]  # Python compares exactly
    integers = [item for item in items if isinstance(item, int)]

    # NumPy makes float64 of a list like [1, 2**63], which an integer type holds.
    if len(integers) == len(items) and (min(integers) >= 0 or max(integers) < 2**63):
        return np.array(integers, np.uint64 if min(integers) >= 0 else np.int64).reshape(array.shape)

    rounded = [item for item in integers if float(item) != item]
    if rounded and not (isinstance(value, list) and _is_meant_as_floats(items, argument)):
        raise TypeError(
            f"{argument} holds the integer {rounded[0]}, and its missing values or mixed types make it float64, which "
            "would round that; drop or fill the missing values, or convert it yourself"
        )
    return array


def _is_meant_as_floats(items: list, argument: str) -> bool:
    """Amounts with real floats among them are, so long as rounding makes no two of them equal. Keys never are."""
    finite = {item for item in items if math.isfinite(item)}
    has_floats = any(isinstance(item, float) and math.isfinite(item) for item in items)
    return parameter_of(argument) in _AMOUNTS and has_floats and len(set(map(float, finite))) == len(finite)


class Scalars(Library):
    """Numbers travel as kernel arguments."""

    name = "a scalar"

    def view(self, value: Any, argument: str) -> Viewed:
        is_float = type(value) is float  # as most are
        dtype = "float64" if is_float else value.dtype if isinstance(value, np.generic) else _python_type(value)
        return Viewed(_scalar_kind(argument, self, dtype), value, 0, (), None)

    def is_writable(self, value: Any) -> bool:
        return False


class Lengths(Library):
    """An argument with the role of a length counts as the size of an axis."""

    def view(self, value: Any, argument: str) -> Viewed:
        return Viewed(Kind(argument, self, None, None, 1, True, True), None, 0, (value,), None)


@functools.lru_cache(maxsize=1024, typed=True)
def _scalar_kind(argument: str, library: Scalars, dtype: Any) -> Kind:
    return Kind(argument, library, None, dtype, 0, True, True)


def _python_type(value: Any) -> str:
    if isinstance(value, int):
        return "bool" if isinstance(value, bool) else "int64" if value < 2**63 else "uint64"
    return "float64" if isinstance(value, float) else "complex128"


NUMPY, NUMPY_SCALARS, LENGTHS = NumPy(), Scalars(), Lengths()
PYTHON_SCALARS = Scalars()  # told apart because they take the type of the arrays beside them
