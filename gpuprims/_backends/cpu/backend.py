"""The CPU as a place to run plans."""

import contextlib
import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._model.plan import Kernel, Plan
from ..._model.rebuild import Compiler
from ..protocol import MAILBOX_WORDS, Allocator, Context, GraphMemory, Launcher, Scratch
from . import runtime

_Mailbox = ctypes.c_int64 * MAILBOX_WORDS


def _scratch(workspace_bytes: int, *_: Any) -> tuple:
    if not workspace_bytes:
        return None, 0, 0, 0
    workspace: Any = np.empty(workspace_bytes, np.uint8)
    return workspace, ctypes.addressof(ctypes.c_char.from_buffer(workspace)), 0, 0


class Cpu:
    chip, context = None, Context()

    def compiler(self) -> contextlib.AbstractContextManager[Compiler]:
        from .compiler import COMPILER

        return contextlib.nullcontext(COMPILER)

    def activated(self) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()

    def load(self, wanted: Sequence[Kernel]) -> list:
        return runtime.load(wanted)

    def launchers(self, plan: Plan) -> list[Launcher]:
        return list(map(runtime.make_launcher, self.load([launch.kernel for launch in plan.launches])))

    def scratch(self, launchers: Sequence[Launcher], allocate: Allocator, graph_memory: GraphMemory) -> Scratch:
        return _scratch

    def open_mailbox(self, stream: int) -> tuple[Any, int]:
        mailbox = _Mailbox()
        return mailbox, ctypes.addressof(mailbox)

    def read_mailbox(self, mailbox: Any, count: int, stream: int) -> list[int]:
        return mailbox[:count]

    def close_mailbox(self, mailbox: Any) -> None:
        pass

    def copy_bytes(self, target: int, source: int, size: int, stream: int) -> None:
        ctypes.memmove(target, source, size)

    upload = copy_bytes


CPU = Cpu()
