"""A histogram's even bins. NumPy chooses their edges, and kernels are told how to make and use the same ones."""

import functools
import numbers
import sys
from typing import Any

import numpy as np

from .._model import dtypes
from .._runtime.op import INPUT, LENGTH

# The numbers by which `histogram`'s op is told of even bins.
LINE = ("first", "step", "last")  # how to make the edges, unless they come ready as "bins"
SPACING = ("lowest", "highest", "density")  # how to find a value's bin by arithmetic, where that is sure
LIMITS = ("least", "most")  # which integers are in the range, where float64 cannot tell
ARGUMENTS = dict.fromkeys(LINE + SPACING + LIMITS, INPUT) | {"num_groups": LENGTH}

_PLAIN, _LARGEST = (int, float), sys.float_info.max
_MOST_BINS = 2**31 - 1
_EXACT_IN_FLOAT64 = 2**53


def checked_range(given: Any) -> tuple:
    if not hasattr(given, "__len__") or len(given) != 2:
        raise TypeError(f"range is {given!r}; it must be a pair of real numbers")
    first, last = given
    if type(first) in _PLAIN and type(last) in _PLAIN and -_LARGEST <= first <= last <= _LARGEST:
        return first, last  # the usual case, spared the slow checks of abstract types
    first, last = (one if isinstance(one, numbers.Real) or not hasattr(one, "item") else one.item() for one in given)
    if not (isinstance(first, numbers.Real) and isinstance(last, numbers.Real)):
        raise TypeError(f"range is {given!r}; it must be a pair of real numbers")
    if not -_LARGEST <= _plain(first) <= _plain(last) <= _LARGEST:
        raise ValueError(f"range is {given!r}; it must be finite, and must not fall")
    return first, last


def _plain(number: Any) -> Any:
    """Python compares its own numbers exactly, and without overflow."""
    return number.item() if isinstance(number, np.generic) else number


def limits(first: Any, last: Any, name: str) -> dict[str, int]:
    """An integer just outside a range of large integers may round to its edge, and must still be left out."""
    if name not in ("int64", "uint64"):
        return {}
    least, most = whole = dtypes.limits(name)
    if isinstance(first, numbers.Integral) and abs(int(first)) >= _EXACT_IN_FLOAT64:
        least = max(least, int(first))
    if isinstance(last, numbers.Integral) and abs(int(last)) >= _EXACT_IN_FLOAT64:
        most = min(most, int(last))
    if (least, most) == whole:
        return {}
    return {"least": least, "most": most} if least <= most else {"least": 1, "most": 0}


@functools.lru_cache(maxsize=16, typed=True)
def even_bins(bins: int, first: Any, last: Any, name: str) -> tuple[str, dict[str, Any]]:
    """The edges' type, and the arguments that describe them to `histogram`'s op, for values of type `name`."""
    if not 0 < bins <= _MOST_BINS:
        raise ValueError(f"bins is {bins}; it must be from 1 to {_MOST_BINS}")
    values = np.empty(0, {"bool": "uint8", "bfloat16": "float32"}.get(name, name))
    with np.errstate(all="ignore"):
        edges = _edges(values, bins, _numpy_can_hold(first), _numpy_can_hold(last))
        if not (np.isfinite(edges).all() and (edges[:-1] < edges[1:]).all()):
            raise ValueError(
                f"bins is {bins}; {edges.dtype} cannot hold that many distinct edges from {first} to {last}"
            )
        return edges.dtype.name, _making(edges, first, last) | _finding(edges, name)


def _numpy_can_hold(end: Any) -> Any:
    is_held = isinstance(end, np.generic | float) or (isinstance(end, int) and -(2**63) <= end < 2**64)
    return end if is_held else float(end)


def _edges(values: np.ndarray, bins: int, first: Any, last: Any) -> np.ndarray:
    """NumPy's, unless a type in which it works overflows at the range's ends or its width."""
    usual, of_range = np.result_type(first, last, values), np.result_type(first, last)
    ends = np.array([first, last], np.float64)
    if all(np.isfinite(np.diff(ends.astype(dtype))) for dtype in (usual, of_range) if dtype.kind == "f"):
        return np.histogram_bin_edges(values, bins, (first, last))
    choices = (usual, np.promote_types(usual, np.float32), np.float64) if usual.kind == "f" else (np.float64,)
    holding = next(dtype for dtype in choices if np.isfinite(ends.astype(dtype)).all())
    halves = np.linspace(ends[0] / 2, ends[1] / 2, bins + 1)  # even float64 holds only half of some widths
    return (2 * halves).astype(holding)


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
