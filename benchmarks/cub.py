"""Calls into build/libcub.so, which `make build/libcub.so` builds from cub.cu."""

import ctypes
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any


@functools.cache
def library() -> ctypes.CDLL:
    return ctypes.CDLL(str(Path(__file__).parents[1] / "build" / "libcub.so"))


def prepared(name: str, *arrays: Any, numbers: tuple[int, ...] = ()) -> Callable[[], None]:
    """The call on these CuPy arrays, with its scratch memory already allocated. The first array gives the length."""
    import cupy

    function, size = getattr(library(), name), ctypes.c_size_t()
    arguments = [ctypes.byref(size), *(ctypes.c_void_p(array.data.ptr) for array in arrays), arrays[0].size, *numbers]
    function(None, *arguments)
    scratch = cupy.empty(size.value, cupy.uint8)

    def call(alive: tuple = arrays) -> None:
        if status := function(ctypes.c_void_p(scratch.data.ptr), *arguments):
            raise RuntimeError(f"CUB's {name} failed with status {status}")

    return call
