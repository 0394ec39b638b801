"""Loading compiled loops and spreading their tasks over threads."""

import ctypes
import functools
import itertools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import llvmlite.binding as llvm

from ... import _tuning as tuning
from ..._model.plan import Kernel
from .. import building
from ..protocol import CpuLauncher
from ..resources import usable_cores
from . import linking

# Numba's calling convention: a status, from places for the result and the exception, then the arguments.
_LOOP = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_void_p] * 3, ctypes.c_int64, ctypes.c_int64)
_unread = (ctypes.c_void_p * 2)()
_UNREAD = ctypes.addressof(_unread)

_pool = functools.cache(lambda: ThreadPoolExecutor(thread_name_prefix="gpuprims"))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def thread_count() -> int:
    chosen = os.environ.get("NUMBA_NUM_THREADS", "")
    return max(int(chosen), 1) if chosen.isdigit() else usable_cores()


def _build(kernel: Kernel) -> bytes:
    from .compiler import compile_loop

    return compile_loop(kernel)


def _load_numba() -> None:
    from ..._device.numba_private import provide_numba_symbols

    provide_numba_symbols()


@functools.cache
def toolchain() -> building.Toolchain:
    overrides = [os.environ.get(name) for name in ("NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES")]
    details = f"{llvm.get_process_triple()} {llvm.get_host_cpu_features().flatten()} {overrides}"
    return building.Toolchain(
        llvm.get_host_cpu_name(), details, _build, _load_numba, lambda made: linking.header_of(made).portable
    )


def load(kernels: Sequence[Kernel]) -> list[Callable]:
    return building.load(kernels, toolchain(), _link)


def _link(kernel: Kernel, entry: bytes) -> Callable:
    header = linking.header_of(entry)
    if not all(os.name == "posix" and hasattr(ctypes.CDLL(None), name) for name in header.imports):
        _load_numba()
    engine = linking.link(entry)
    loop: Any = _LOOP(engine.get_function_address(header.entry))
    loop.keeps = engine, kernel  # the code, and the captured arrays whose addresses it may hold
    return loop


def _fail(_: int) -> None:
    raise ValueError("op or transform raised an exception; it must return a value for every input")


def make_launcher(loop: Any) -> CpuLauncher:
    """Tasks are independent, so the result is the same however they are shared out."""

    def share_out(parameters: int, tasks: int, size: int) -> None:
        threads = min(tasks * size // tuning.cpu.ITEMS_PER_THREAD, tasks, thread_count())
        if failed := _share_out(functools.partial(loop, _UNREAD, _UNREAD, parameters), tasks, threads):
            _fail(failed)

    address = ctypes.c_size_t.from_buffer_copy(loop).value  # `cast` would make a cycle of references
    return CpuLauncher(address, 2 * tuning.cpu.ITEMS_PER_THREAD - 1, share_out, _fail, loop)


def _share_out(run: Callable[[int, int], int], tasks: int, threads: int) -> bool:
    """Whether any task failed."""
    bounds = [tasks * share // threads for share in range(threads + 1)]
    helpers, statuses = [], []
    try:
        for first, stop in itertools.pairwise(bounds[1:]):
            try:
                helpers.append(_pool().submit(run, first, stop))
            except RuntimeError:  # the interpreter is shutting down
                statuses.append(run(first, stop))
        statuses.append(run(0, bounds[1]))
    finally:
        _outlast(helpers)
    return any([*statuses, *(helper.result() for helper in helpers)])


def _outlast(helpers: list[Future]) -> None:
    """Even through an interrupt, since the arrays may be freed once the call is over."""
    try:
        for helper in helpers:
            helper.exception()
    except BaseException:
        _outlast(helpers)
        raise
