"""Compiling ahead, so that no later call has to wait for it."""

import contextlib
from collections.abc import Iterator

from ._runtime import families

__all__ = ["precompile"]


@contextlib.contextmanager
def precompile() -> Iterator[None]:
    """While this is open, calls in any thread run as usual, and also compile what other sizes of them would need.

    >>> from gpuprims import cumsum
    >>> with precompile():
    ...     cumsum([1, 2, 3])
    array([1, 3, 6])
    """
    with families.compiling_ahead():
        yield
