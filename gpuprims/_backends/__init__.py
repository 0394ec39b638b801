"""Where plans run. A backend only compiles, caches and launches; `protocol.py` is all that is asked of one."""

from .protocol import HOST, Backend


def backend_for(device: int) -> Backend:
    if device == HOST:
        from .cpu.backend import CPU

        return CPU
    from .cuda.backend import gpu

    return gpu(device)
