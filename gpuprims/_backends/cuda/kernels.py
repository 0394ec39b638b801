"""Kernels by name: from memory, else from disk, else from the compiler."""

from typing import Any

from ..._model.plan import Kernel
from .. import cache
from . import driver


@cache.loaded_once
def load(kernel: Kernel, capability: tuple[int, int], context: int) -> int:
    """The function's handle in `context`, which must be current."""

    def build() -> bytes:
        from .compiler import compile_kernel

        compiled = compile_kernel(kernel, capability)
        return compiled.name.encode() + b"\n" + compiled.cubin

    name, _, cubin = cache.fetch(f"{kernel!r} for {capability}", build).partition(b"\n")
    return driver.load_function(cubin, name.decode())


def compiler(capability: tuple[int, int]) -> Any:
    from .compiler import compiling_for

    return compiling_for(capability)
