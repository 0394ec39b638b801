"""Loads numba-cuda in a way that works under NumPy 2.5."""

import numpy as np

# numba-cuda 0.30 registers np.row_stack, which NumPy 2.5 removed, when it loads its array support.
_lacks_row_stack = "row_stack" not in vars(np)
vars(np).setdefault("row_stack", np.vstack)
try:
    import numba.cuda.np.arrayobj  # noqa: F401
    from numba import cuda
finally:
    if _lacks_row_stack:
        del vars(np)["row_stack"]

__all__ = ["cuda"]
