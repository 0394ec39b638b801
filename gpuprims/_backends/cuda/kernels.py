"""Compiling kernels for a GPU, and loading them."""

import functools
import sys
from collections.abc import Sequence
from typing import Any

from ..._model.plan import Kernel
from .. import building
from . import driver, setup


def toolchain(capability: tuple[int, int]) -> building.Toolchain:
    return building.Toolchain("sm_{}{}".format(*capability), "", functools.partial(_build, capability), _warm_up)


def load(kernels: Sequence[Kernel], capability: tuple[int, int], context: int) -> list[driver.LoadedKernel]:
    """Into `context`, which must be current."""
    return building.load(kernels, toolchain(capability), _link, context)


def _link(kernel: Kernel, entry: bytes) -> driver.LoadedKernel:
    name, _, cubin = entry.partition(b"\n")
    return driver.LoadedKernel(cubin, name.decode(), kernel)


def _warm_up() -> None:
    """For a new worker. numba-cuda would spend up to a second loading ml_dtypes, for arrays that it never sees."""
    setup.require_compiler()
    sys.modules["ml_dtypes"] = None  # type: ignore[assignment]
    from ..._device.numba_cuda import load_registries
    from . import compiler  # noqa: F401

    del sys.modules["ml_dtypes"]
    load_registries()


def _build(capability: tuple[int, int], kernel: Kernel) -> bytes:
    setup.require_compiler()
    from .compiler import compile_kernel

    compiled = compile_kernel(kernel, capability)
    return compiled.name.encode() + b"\n" + compiled.cubin


def compiler(capability: tuple[int, int]) -> Any:
    setup.require_compiler()
    from .compiler import compiling_for

    return compiling_for(capability)
