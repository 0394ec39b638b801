"""Kernels by name: from memory, else from disk, else from the compiler."""

import functools
from typing import Any

from ..._model.plan import Kernel
from .. import cache
from . import driver, setup


@cache.loaded_once
def load(kernel: Kernel, capability: tuple[int, int], context: int) -> driver.Function:
    """Into `context`, which must be current."""
    entry = cache.fetch(f"{kernel!r} for {capability}", functools.partial(_build, kernel, capability))
    name, _, cubin = entry.partition(b"\n")
    return driver.Function(cubin, name.decode(), kernel)


def _build(kernel: Kernel, capability: tuple[int, int]) -> bytes:
    setup.require_compiler()
    from .compiler import compile_kernel

    compiled = compile_kernel(kernel, capability)
    return compiled.name.encode() + b"\n" + compiled.cubin


def compiler(capability: tuple[int, int]) -> Any:
    setup.require_compiler()
    from .compiler import compiling_for

    return compiling_for(capability)
