"""Loading and compiling leave Numba half set up while they last, so neither Ctrl-C nor a fork may come between."""

# These take locks of their own before a fork. Loaded first, they take them after ours, and so stall no compiler.
import concurrent.futures.thread  # noqa: F401
import contextlib
import logging  # noqa: F401
import os
import signal
import sys
import threading
from collections.abc import Iterator
from typing import Any

lock = threading.RLock()  # for whatever may import, plan or load
_held_for_fork: list[Any] = []


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """One thread at a time, and Ctrl-C takes effect at the end. A second one takes effect at once."""
    with lock:
        usual = signal.getsignal(signal.SIGINT)
        if threading.current_thread() is not threading.main_thread() or not callable(usual):
            yield
            return
        pending = []

        def put_off(*arguments: Any) -> None:
            pending.append(arguments)
            signal.signal(signal.SIGINT, usual)

        signal.signal(signal.SIGINT, put_off)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, usual)
            if pending:
                usual(*pending[0])


def _before_fork() -> None:
    """Waits for other threads' compilations: ours, and any of Numba's."""
    lock.acquire()
    _held_for_fork.append(lock)
    if numbas := getattr(sys.modules.get("numba.core.compiler_lock"), "global_compiler_lock", None):
        numbas.acquire()
        _held_for_fork.append(numbas)


def _after_fork() -> None:
    held = _held_for_fork[::-1]
    _held_for_fork.clear()
    for one in held:
        one.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
