"""Loads numba-cuda in a way that works under NumPy 2.5, and that leaves SciPy unloaded."""

import numpy as np


def _no_blas() -> None:
    """A kernel cannot call the host's BLAS, and looking for it takes a tenth of a first call."""
    raise ImportError


# numba-cuda 0.30 registers np.row_stack, which NumPy 2.5 removed, when it loads its array support.
_lacks_row_stack = "row_stack" not in vars(np)
vars(np).setdefault("row_stack", np.vstack)
try:
    import numba.cuda.np.arrayobj
    from numba import cuda
    from numba.cuda.np import linalg
finally:
    if _lacks_row_stack:
        del vars(np)["row_stack"]

_ensure_blas, linalg.ensure_blas = linalg.ensure_blas, _no_blas
try:
    import numba.cuda.np.arraymath  # noqa: F401
finally:
    linalg.ensure_blas = _ensure_blas

__all__ = ["cuda"]
