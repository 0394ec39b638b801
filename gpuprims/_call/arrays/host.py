"""NumPy arrays, what converts to them, and scalars."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._backends.protocol import HOST
from ..._model import dtypes
from .library import Allocator, Library, inverse


class NumPy(Library):
    name = "a host array"

    def view(self, value: Any, argument: str) -> tuple[Any, Any, tuple]:
        array = value if type(value) is np.ndarray else _converted(value, argument)
        dtype = array.dtype
        if not dtype.isnative:
            array = array.astype(dtype := dtype.newbyteorder("="))
        address = array.ctypes.data
        return (
            array,
            address,
            (argument, self, HOST, dtype, array.shape, array.strides, not address % (dtype.itemsize or 1)),
        )

    def allocator(self, shape: tuple[int, ...], name: str, order: Sequence[int] | None, device: int) -> Allocator:
        dtype, stored = dtypes.numpy_dtype(name), tuple(shape[axis] for axis in order) if order else shape

        def allocate(_: Any, __: int) -> tuple[Any, int]:
            array = np.empty(stored, dtype)
            return array.transpose(inverse(order)) if order else array, array.ctypes.data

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
    return array


class Scalars(Library):
    """Numbers travel as kernel arguments: the value stands where an array's address would."""

    name = "a scalar"

    def view(self, value: Any, argument: str) -> tuple[Any, Any, tuple]:
        dtype = value.dtype if isinstance(value, np.generic) else _python_type(value)
        return value, value, (argument, self, None, dtype, (), (), True)

    def is_writable(self, value: Any) -> bool:
        return False


def _python_type(value: Any) -> str:
    if isinstance(value, int):
        return "bool" if isinstance(value, bool) else "int64" if value < 2**63 else "uint64"
    return "float64" if isinstance(value, float) else "complex128"


NUMPY, NUMPY_SCALARS = NumPy(), Scalars()
PYTHON_SCALARS = Scalars()  # told apart because they take the type of the arrays beside them
