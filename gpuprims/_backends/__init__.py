"""Where plans run. A backend only compiles, caches and launches; `protocol.py` is all that is asked of one."""

import functools

from . import guard
from .protocol import HOST, Backend


@functools.cache
def backend_for(device: int) -> Backend:
    with guard.uninterrupted():
        if device == HOST:
            from .cpu.backend import CPU

            return CPU
        from .cuda.backend import gpu

        return gpu(device)
