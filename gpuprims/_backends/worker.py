"""Compiling in other processes: several kernels at once, and users' operators where their memory can be given back.

Numba holds the GIL while it compiles, and with LLVM it keeps a few megabytes of each compilation for good. A worker is
a plain subprocess, so it needs no `__main__` guard and a daemon may have one. It ends when it has been idle for a
while, or when its input does, and so never outlives this process.
"""

import atexit
import contextlib
import gc
import io
import os
import pickle
import queue
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Generator, Sequence
from concurrent import futures
from typing import NamedTuple, cast

from . import guard

BUILDS_IN_A_WORKER = 96
IDLE_SECONDS = 60

Build = Callable[[], bytes]  # it must be picklable


class Built(NamedTuple):
    content: bytes
    seconds: float


def timed(build: Build) -> Built:
    start = time.perf_counter()
    return Built(build(), time.perf_counter() - start)


def _can_start_python() -> bool:
    """In a frozen app, or a program that embeds Python, `sys.executable` is that program, or nothing."""
    name = os.path.basename(sys.executable or "").lower()
    return not getattr(sys, "frozen", False) and bool(re.fullmatch(r"python[\d.]*(w|t|d|_d)*(\.exe)?", name))


class _Worker(threading.Thread):
    """Feeds one process. It takes no build until that has loaded the compiler, since the caller may be quicker."""

    def __init__(self, offers: queue.SimpleQueue, warm_up: Callable) -> None:
        super().__init__(name="gpuprims compiler", daemon=True)
        program = f"import sys; sys.path[:] = {list(map(str, sys.path))!r}; import {__name__} as worker; worker.serve()"
        self.offers, self.warm_up = offers, warm_up
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", program],
            bufsize=0,  # so that only this thread ever writes: closing has nothing to flush
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"CUDA_VISIBLE_DEVICES": "", "OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,  # Ctrl-C is for the caller
        )
        self.replies = io.BufferedReader(cast(io.RawIOBase, self.process.stdout))
        self.start()

    def run(self) -> None:
        if hasattr(signal, "SIGPIPE"):  # a write to a dead worker raises it here, and the program may have it kill
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGPIPE])
        self.ask(pickle.dumps(self.warm_up))
        left = BUILDS_IN_A_WORKER
        with contextlib.suppress(queue.Empty):
            while left:
                request, offer = self.offers.get(timeout=IDLE_SECONDS)
                if offer.set_running_or_notify_cancel():
                    offer.set_result(built := self.ask(request))
                    left = left - 1 if built else 0
        self.stop()

    def ask(self, request: bytes) -> Built | None:
        assert self.process.stdin
        try:
            unsent = memoryview(request)
            while unsent:
                unsent = unsent[self.process.stdin.write(unsent) :]
            return pickle.load(self.replies)
        except (OSError, EOFError, ValueError, pickle.PickleError):
            self.stop()
            return None

    def stop(self) -> None:
        self.process.kill()
        with self.process:  # closes the pipes, and waits
            pass


class _Pool:
    def __init__(self) -> None:
        self.disown()

    def disown(self) -> None:
        self.offers: queue.SimpleQueue = queue.SimpleQueue()
        self.workers: list[_Worker] = []

    def dismiss(self) -> None:
        for worker in self.workers:
            worker.stop()
        self.disown()

    def hire(self, count: int, warm_up: Callable) -> bool:
        """Whether there is any worker now."""
        self.workers = [worker for worker in self.workers if worker.is_alive()]
        with contextlib.suppress(OSError, RuntimeError):  # no more processes, or threads, can be started
            while len(self.workers) < count and _can_start_python():
                self.workers.append(_Worker(self.offers, warm_up))
        return bool(self.workers)

    def share(
        self, builds: Sequence[Build], count: int, warm_up: Callable, joins_in: bool
    ) -> Generator[tuple[int, Built | None], None, None]:
        """Gives each build's number as it is done by one of `count` workers. With None, the caller is to do it.

        That is also how a build that fails comes to raise its own error.
        """
        self.hire(count, warm_up)  # first, so that they load while we do
        with guard.uninterrupted():
            from numba import cloudpickle

        pending: dict[futures.Future, int] = {futures.Future(): number for number in range(len(builds))}
        try:
            for offer, number in pending.items():
                try:
                    self.offers.put((cloudpickle.dumps(builds[number]), offer))
                except (pickle.PickleError, TypeError):
                    offer.set_result(None)
            while pending:
                is_staffed = self.hire(min(count, len(pending) - joins_in), warm_up)
                done = [offer for offer in pending if offer.done()]
                if not done and (joins_in or not is_staffed):
                    done = next(([offer] for offer in pending if offer.cancel()), [])
                for offer in done or futures.wait(pending, 1, futures.FIRST_COMPLETED).done:
                    yield pending.pop(offer), None if offer.cancelled() else offer.result()
        except BaseException:
            self.dismiss()
            raise


def serve() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever the compilers print must not be taken for a reply
    gc.set_threshold(200_000)  # a compiler makes millions of objects
    while True:
        pickle.dump(timed(pickle.load(sys.stdin.buffer)), replies)
        replies.flush()


POOL = _Pool()
atexit.register(POOL.dismiss)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=POOL.disown)
