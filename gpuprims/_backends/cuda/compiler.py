"""From a `@cuda.jit` kernel to a cubin, with or without a GPU."""

import contextlib
import re
import threading
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any, NamedTuple

from numba import types

from ..._device.numba_cuda import cuda
from ..._device.operands import parameter_type
from ..._device.ptx import COMPILER
from ..._model.plan import Kernel
from ..._model.rebuild import Compiler
from ..frontend import remembering, replaced, with_fewer_passes, with_lifetimes_once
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
    """Typing a call to a device function asks for the current GPU, whatever the target. Answer this thread alone."""
    target, thread = SimpleNamespace(compute_capability=capability), threading.get_ident()

    def answering(usual: Callable) -> Callable:
        return lambda: target if threading.get_ident() == thread else usual()

    with (
        cuda.compiler.global_compiler_lock,
        replaced(cuda.dispatcher, "get_current_device", answering),
        replaced(cuda.compiler.CUDACompiler, "define_pipelines", with_fewer_passes),
        replaced(cuda.core.postproc.PostProcessor, "run", with_lifetimes_once),
        remembering(cuda.core.base),
    ):
        yield COMPILER


def compile_kernel(kernel: Kernel, capability: tuple[int, int], reporting: bool = False) -> Compiled:
    with compiling_for(capability):
        jitted: Any = kernel.make(kernel.config, COMPILER)
        library, _ = cuda.compiler._compile_pyfunc_with_fixup(
            jitted.py_func,
            _signature(jitted.py_func, tuple(map(parameter_type, kernel.signature))),
            debug=False,
            opt=True,
            device=False,
            abi="numba",
            cc=capability,
            launch_bounds=jitted.targetoptions["launch_bounds"],
        )
        modules = [rewritten(module) for module in library.modules]
    architecture = "{}{}".format(*capability)
    # Without fma=0, multiplies and adds would fuse differently from one code path or GPU to the next.
    ptx = cuda.cudadrv.nvvm.compile_ir(modules, arch=f"compute_{architecture}", opt=3, fma=0).decode().strip("\0")
    if capability >= setup.OVERLAPPING_CAPABILITY:
        ptx = awaiting_the_previous_kernel(ptx)
    ptx = without_further_unrolling(ptx)
    cubin, report = assemble(ptx, architecture, reporting)
    return Compiled(re.findall(r"\.entry (\S+)\(", ptx)[0], cubin, ptx, report)


def _signature(function: Any, kinds: tuple) -> tuple:
    named = function.__code__.co_argcount
    return kinds if len(kinds) == named else (*kinds[:named], types.StarArgTuple.from_types(kinds[named:]))
