"""DLPack's C exchange, through which the runner reads a framework's arrays with no Python."""

import ctypes
from collections.abc import Callable
from typing import Any, NamedTuple

from ..._model.dtypes import SIZES

LOWEST_TRUSTED_ADDRESS = 1 << 40  # a tensor whose storage is gone has its offset for an address

DTYPE_CODES, DTYPE_WIDEST = 7, 8  # how many of DLPack's codes are read, and up to how many bytes
_CODES = {"int": 0, "uint": 1, "float": 2, "bfloat": 4, "bool": 6}  # not complex, which may be conjugated lazily
_MAJOR_VERSION = 1


class Exchange(NamedTuple):
    """The runner reads plain memory alone. For all else it asks the library, which knows what to do or to say."""

    library: Any
    look_closely: Callable  # the library's `view`
    describe: int  # the address of the function that fills in a `DLTensor`
    dtypes: tuple  # the library's, as `dtype_table` lays them out
    probes: tuple[tuple[Callable, Any], ...]  # each with the very object that it gives when no tracer is watching
    is_lazy: Callable[[Any], bool]
    needs_gradient: Callable[[Any], bool]  # which is no obstacle, unless the next is true too
    is_recording: Callable[[], bool]


class _Table(ctypes.Structure):
    """The start of `DLPackExchangeAPI`."""

    _fields_ = (
        ("major", ctypes.c_uint32), ("minor", ctypes.c_uint32), ("older_table", ctypes.c_void_p),
        ("managed_functions", ctypes.c_void_p * 3), ("describe", ctypes.c_void_p),
    )  # fmt: skip


_pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def describer_of(array_type: type) -> int | None:
    """None if the type offers no such function in a version that we know."""
    capsule = getattr(array_type, "__dlpack_c_exchange_api__", None)
    table = capsule and _Table.from_address(_pointer_in(capsule, b"dlpack_exchange_api"))
    return table.describe if table and table.major == _MAJOR_VERSION else None


def dtype_place(code: int, size: int) -> int:
    return code * DTYPE_WIDEST + size - 1


def dtype_table(dtype_named: Callable[[str], Any]) -> tuple:
    """With None for the types that `dtype_named` does not know."""
    table = [None] * (DTYPE_CODES * DTYPE_WIDEST)
    for name, size in SIZES.items():
        if (code := _CODES.get(name.rstrip("0123456789"))) is not None:
            table[dtype_place(code, size)] = dtype_named(name)
    return tuple(table)
