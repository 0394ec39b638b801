"""The CPU as a place to run plans."""

import contextlib
import ctypes

import numpy as np

from ..._model.plan import WORKSPACE, Plan
from ..._model.rebuild import Compiler
from ..protocol import AllocateWorkspace, Execute
from .runtime import Loop


class Cpu:
    chip = None

    def compiler(self) -> contextlib.AbstractContextManager[Compiler]:
        from .compiler import COMPILER

        return contextlib.nullcontext(COMPILER)

    def is_current(self) -> bool:
        return True

    def activated(self) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()

    def prepare(self, plan: Plan, allocate_workspace: AllocateWorkspace) -> Execute:
        loops, size = [Loop(launch) for launch in plan.launches], plan.workspace

        def execute(slots: list, arrays: list, _: int) -> None:
            if size:
                arrays[WORKSPACE] = np.empty(-(-size // 16), np.complex128)  # for its alignment
                slots[WORKSPACE] = arrays[WORKSPACE].ctypes.data
            for loop in loops:
                loop(slots, arrays)

        return execute

    def read_numbers(self, address: int, count: int, stream: int) -> list[int]:
        return list((ctypes.c_int64 * count).from_address(address))

    def copy_bytes(self, target: int, source: int, size: int, stream: int) -> None:
        ctypes.memmove(target, source, size)

    upload = copy_bytes


CPU = Cpu()
