"""Loads numba-cuda, and holds every private member of it that we use. All are known in numba-cuda 0.30.4.

It is loaded in a way that works under NumPy 2.5, and that leaves SciPy unloaded.
"""

import contextlib
import functools
import importlib
import math
import threading
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np

from .numba_private import remembering, replaced, with_fewer_passes, with_lifetimes_once


def _no_blas() -> None:
    """A kernel cannot call the host's BLAS, and looking for it takes a tenth of a first call."""
    raise ImportError


# numba-cuda 0.30 registers np.row_stack, which NumPy 2.5 removed, when it loads its array support.
_lacks_row_stack = "row_stack" not in vars(np)
vars(np).setdefault("row_stack", np.vstack)
try:
    from numba import cuda
    from numba.cuda.np import linalg, ufunc_db

    importlib.import_module("numba.cuda.np.arrayobj")
    importlib.import_module("numba.cuda.ufuncs")
finally:
    if _lacks_row_stack:
        del vars(np)["row_stack"]

_ensure_blas, linalg.ensure_blas = linalg.ensure_blas, _no_blas
try:
    importlib.import_module("numba.cuda.np.arraymath")
finally:
    linalg.ensure_blas = _ensure_blas


@contextlib.contextmanager
def targeting(capability: tuple[int, int]) -> Iterator[None]:
    """Typing a call to a device function asks for the current GPU, whatever the target. Answer this thread alone."""
    target = SimpleNamespace(compute_capability=capability)
    thread = threading.get_ident()

    def answering(usual: Callable) -> Callable:
        return lambda: target if threading.get_ident() == thread else usual()

    with cuda.compiler.global_compiler_lock, replaced(cuda.dispatcher, "get_current_device", answering):
        yield


@contextlib.contextmanager
def shortcuts() -> Iterator[None]:
    """Spares the front end the work that our functions do not need. For use inside `targeting`."""
    with (
        replaced(cuda.compiler.CUDACompiler, "define_pipelines", with_fewer_passes),
        replaced(cuda.core.postproc.PostProcessor, "run", with_lifetimes_once),
        remembering(cuda.core.base),
    ):
        yield


_OF_ANY_TARGET = (
    *(np.add, np.subtract, np.multiply, np.floor_divide, np.remainder, np.fmod, np.power, np.square, np.reciprocal),
    *(np.negative, np.positive, np.absolute, np.sign, np.signbit, np.isinf, np.isfinite),
    *(np.floor, np.ceil),
)
_AS_IN_MATH = (np.exp, np.expm1, np.log1p, np.sqrt, np.fabs, np.trunc, np.copysign)


def _loops_of(ufunc: np.ufunc, usual: Callable) -> dict[str, Callable]:
    if ufunc in _AS_IN_MATH:
        find = (
            cuda.mathimpl.get_unary_impl_for_fn_and_ty
            if ufunc.nin == 1
            else cuda.mathimpl.get_binary_impl_for_fn_and_ty
        )
        kinds = {"f": cuda.types.float32, "d": cuda.types.float64}
        return {f"{code * ufunc.nin}->{code}": find(getattr(math, ufunc.__name__), kinds[code]) for code in kinds}
    return ufunc_db.get_ufunc_info(ufunc) if ufunc in _OF_ANY_TARGET else usual(ufunc)


def more_ufuncs() -> contextlib.AbstractContextManager:
    """numba-cuda types `np.exp` and other everyday ufuncs, but has no code for them. For use inside `targeting`."""
    return replaced(cuda.ufuncs, "get_ufunc_info", lambda usual: functools.partial(_loops_of, usual=usual))


def load_registries() -> None:
    """What the first compilation would otherwise begin with."""
    cuda.descriptor.cuda_target.target_context.refresh()


def compile_device(jitted: Any, arguments: tuple, return_type: Any = None) -> Any:
    """Compiles a device function for these types, and says which it returns."""
    return jitted.compile_device(arguments, return_type).signature.return_type


def llvm_modules(kernel: Any, arguments: tuple, capability: tuple[int, int]) -> list:
    """Of a `@cuda.jit` kernel, and of the device functions that it calls."""
    library, _ = cuda.compiler._compile_pyfunc_with_fixup(
        kernel.py_func,
        arguments,
        debug=False,
        opt=True,
        device=False,
        abi="numba",
        cc=capability,
        launch_bounds=kernel.targetoptions["launch_bounds"],
    )
    return library.modules


def ptx_of(modules: list[str], **options: Any) -> str:
    """The options are NVVM's."""
    return cuda.cudadrv.nvvm.compile_ir(modules, **options).decode().strip("\0")
