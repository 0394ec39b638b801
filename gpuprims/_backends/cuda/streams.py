"""Streams, whichever library made them."""

from typing import Any


def handle_of(stream: Any) -> int:
    if isinstance(stream, int) and not isinstance(stream, bool) and stream >= 0:
        return stream
    for attribute in ("ptr", "cuda_stream", "handle"):  # CuPy's, PyTorch's, Numba's
        if hasattr(stream, attribute):
            handle = getattr(stream, attribute)
            return int(getattr(handle, "value", handle) or 0)
    if hasattr(stream, "__cuda_stream__"):
        return int(stream.__cuda_stream__()[1])
    raise TypeError(f"stream is {stream!r}; it must be a CuPy, PyTorch or Numba stream, or a stream's handle")
