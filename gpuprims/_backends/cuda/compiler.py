"""From a `@cuda.jit` kernel to a cubin, with or without a GPU."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from numba import types

from ..._device.numba_cuda import llvm_modules, more_ufuncs, ptx_of, shortcuts, targeting
from ..._device.operands import parameter_type
from ..._device.ptx import COMPILER
from ..._model.plan import Kernel
from ..._model.rebuild import Compiler
from . import setup
from .assembler import assemble
from .rewrites import awaiting_the_previous_kernel, rewritten, without_further_unrolling


class Compiled(NamedTuple):
    name: str
    cubin: bytes
    ptx: str
    report: str  # the assembler's: registers, shared memory, spills


@contextlib.contextmanager
def compiling_for(capability: tuple[int, int]) -> Iterator[Compiler]:
    with targeting(capability), shortcuts(), more_ufuncs():
        yield COMPILER


def compile_kernel(kernel: Kernel, capability: tuple[int, int], reporting: bool = False) -> Compiled:
    return back_end(front_end(kernel, capability), capability, reporting)


def front_end(kernel: Kernel, capability: tuple[int, int]) -> list[str]:
    """Numba's part, which gives LLVM modules that are the same for any GPU."""
    with compiling_for(capability):
        jitted: Any = kernel.make(kernel.config, COMPILER)
        signature = _signature(jitted.py_func, tuple(map(parameter_type, kernel.signature)))
        return [rewritten(module) for module in llvm_modules(jitted, signature, capability)]


def back_end(modules: list[str], capability: tuple[int, int], reporting: bool = False) -> Compiled:
    architecture = "{}{}".format(*capability)
    # Without fma=0, multiplies and adds would fuse differently from one code path or GPU to the next.
    ptx = ptx_of(modules, arch=f"compute_{architecture}", opt=3, fma=0)
    if capability >= setup.OVERLAPPING_CAPABILITY:
        ptx = awaiting_the_previous_kernel(ptx)
    ptx = without_further_unrolling(ptx)
    cubin, report = assemble(ptx, architecture, reporting)
    return Compiled(re.findall(r"\.entry (\S+)\(", ptx)[0], cubin, ptx, report)


def _signature(function: Any, kinds: tuple) -> tuple:
    named = function.__code__.co_argcount
    return kinds if len(kinds) == named else (*kinds[:named], types.StarArgTuple.from_types(kinds[named:]))
