"""Compiling in a process that is replaced now and then.

Numba and LLVM never give back the few megabytes that each compilation takes. So a program that keeps making new
operators has only its first few compiled in its own process.
"""

import atexit
import contextlib
import os
import pickle
import subprocess
import sys
from collections.abc import Callable

BUILDS_AT_HOME = 16
BUILDS_IN_A_WORKER = 48


class _Workers:
    def __init__(self) -> None:
        self.builds = 0
        self.process: subprocess.Popen | None = None

    def build(self, build: Callable[[], bytes]) -> bytes | None:
        """None if the caller is to build it: at first, and after a failure, so that it gets the error as usual."""
        self.builds += 1
        if self.builds > BUILDS_AT_HOME:
            with contextlib.suppress(OSError, EOFError, pickle.PickleError):
                return self._ask(build)
        return None

    def _ask(self, build: Callable[[], bytes]) -> bytes:
        from numba import cloudpickle

        request, keep = cloudpickle.dumps(build), False
        try:
            process = self.process = self.process or _started()
            assert process.stdin
            assert process.stdout
            process.stdin.write(request)
            process.stdin.flush()
            reply = pickle.load(process.stdout)
            keep = (self.builds - BUILDS_AT_HOME) % BUILDS_IN_A_WORKER > 0
            return reply
        finally:
            if not keep:
                self.dismiss()

    def dismiss(self) -> None:
        process, self.process = self.process, None
        if process:
            with contextlib.suppress(BrokenPipeError), process:
                process.kill()

    def disown(self) -> None:
        self.process = None


def _started() -> subprocess.Popen:
    """It also ends when its input does, and so never outlives this process."""
    program = f"import sys; sys.path[:] = {list(map(str, sys.path))!r}; import {__name__} as worker; worker.serve()"
    pipe = subprocess.PIPE
    return subprocess.Popen([sys.executable, "-P", "-c", program], stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)


def serve() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever the compilers print must not be taken for a reply
    while True:
        pickle.dump(pickle.load(sys.stdin.buffer)(), replies)
        replies.flush()


WORKERS = _Workers()
atexit.register(WORKERS.dismiss)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=WORKERS.disown)
