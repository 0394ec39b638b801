"""A histogram's even bins. NumPy chooses their edges, and kernels are told how to make and use the same ones."""

import functools
import math
import numbers
from typing import Any

import numpy as np

from .._model import dtypes
from .._runtime.op import INPUT, LENGTH

# What `even_bins` may give beside "bins": how to make the edges, and how to find a value's bin by arithmetic.
ARGUMENTS = dict.fromkeys(("first", "step", "last", "lowest", "highest", "density"), INPUT) | {"num_groups": LENGTH}

_MOST_BINS = 2**31 - 1


def checked_range(given: Any) -> tuple:
    if not hasattr(given, "__len__") or len(given) != 2:
        raise TypeError(f"range is {given!r}; it must be a pair of real numbers")
    first, last = (one if isinstance(one, numbers.Real) or not hasattr(one, "item") else one.item() for one in given)
    if not (isinstance(first, numbers.Real) and isinstance(last, numbers.Real)):
        raise TypeError(f"range is {given!r}; it must be a pair of real numbers")
    if not (math.isfinite(first) and math.isfinite(last) and first <= last):
        raise ValueError(f"range is {given!r}; it must be finite, and must not fall")
    return first, last


@functools.lru_cache(maxsize=16, typed=True)
def even_bins(bins: int, first: Any, last: Any, name: str) -> tuple[str, dict[str, Any]]:
    """The edges' type, and the arguments that describe them to `histogram`'s op, for values of type `name`."""
    if not 0 < bins <= _MOST_BINS:
        raise ValueError(f"bins is {bins}; it must be from 1 to {_MOST_BINS}")
    values = np.empty(0, {"bool": "uint8", "bfloat16": "float32"}.get(name, name))
    with np.errstate(all="ignore"):
        edges = np.histogram_bin_edges(values, bins, (first, last))
        if not (np.isfinite(edges).all() and (edges[:-1] < edges[1:]).all()):
            raise ValueError(
                f"bins is {bins}; {edges.dtype} cannot hold that many distinct edges from {first} to {last}"
            )
        return edges.dtype.name, _making(edges, first, last) | _finding(edges, name)


def _making(edges: np.ndarray, first: Any, last: Any) -> dict[str, Any]:
    """As three numbers, which a CUDA graph can capture, unless NumPy has rounded otherwise than a kernel would."""
    low, high = (first, last) if first < last else (first - 0.5, last + 0.5)
    line, step = np.linspace(float(low), float(high), len(edges), retstep=True)
    made = np.append(np.arange(len(edges) - 1) * step + line[0], line[-1])
    if not np.array_equal(made.astype(dtypes.working(edges.dtype.name)).astype(edges.dtype), edges):
        return {"bins": edges}
    return {"first": float(low), "step": float(step), "last": float(high), "num_groups": len(edges) - 1}


def _finding(edges: np.ndarray, name: str) -> dict[str, Any]:
    """Arithmetic finds the nearest edge of every value if it is close at every edge, since it never falls between."""
    compared = edges.astype(dtypes.working(dtypes.promoted(name, edges.dtype.name)))
    density = compared.dtype.type((len(edges) - 1) / (compared[-1] - compared[0]))
    if not (abs((compared - compared[0]) * density - np.arange(len(edges))) < 0.25).all() or len(edges) > 1 << 20:
        return {}
    return {"lowest": compared[0].item(), "highest": compared[-1].item(), "density": density.item()}
