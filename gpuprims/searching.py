"""Finding values among sorted ones: their places, and their bins."""

import numbers
from typing import Any

import numpy as np

from ._algorithms.copy.items import copy
from ._algorithms.search import histogram as histograms
from ._algorithms.search.sorted import Comparison, search
from ._algorithms.validation import Finding
from ._call import edges as even
from ._call.along_axes import declare_reduction
from ._call.call import Call
from ._call.dispatch import dispatch, element_type
from ._call.options import check_choice
from ._call.public import public
from ._call.transfers import read_number
from ._call.validation import Validation
from ._model import dtypes
from ._model.aliases import Array, Device, Stream
from ._model.summaries import minmax_fold
from ._model.views import View

__all__ = ["histogram", "searchsorted"]


@public
def searchsorted(a: Array, v: Array, side: str = "left", *, device: Device = None, stream: Stream = None) -> Array:
    """The int64 place in the sorted `a` at which each value of `v` belongs: before equal ones, or on their "right".

    `a` is 1-D, or has the leading axes of `v`, with a row for each of its rows. NaN comes last.

    >>> searchsorted([1, 3, 3, 7], [3, 8, 0.5], side="right")
    array([3, 4, 0])
    """
    return dispatch(_searchsorted, {"a": a, "v": v}, (side,), device, stream)


@public
def histogram(
    x: Array, bins: int | Array = 10, range: Any = None, weights: Array = None, *, check: bool = True,
    device: Device = None, stream: Stream = None,
) -> tuple[Array, Array]:  # fmt: skip
    """`(counts, edges)` of the flattened `x`, in just the bins that `np.histogram` has.

    `bins` is a number of even bins over `range` (by default from the least value to the greatest, which waits for the
    GPU), or their edges, which `check=False` trusts not to fall. With `weights`, each bin has the sum of its values'.

    >>> histogram([0.0, 1.0, 1.5, 2.0], 2)
    (array([1, 3]), array([0., 1., 2.]))
    """
    if isinstance(bins, str | bool | float | np.floating):
        raise TypeError(f"bins is {bins!r}; it must be an integer, or an array of edges")
    arguments = {"x": x, "weights": weights}
    if not isinstance(bins, numbers.Integral):
        return dispatch(_histogram, arguments | {"bins": bins}, ("", check), device, stream)
    if dtypes.kind(name := element_type(x, "x")) == "c":
        raise TypeError(f"x has type {name}; it must hold bool, integers or real floats")
    ends = _range_of(x, device, stream) if range is None else even.checked_range(range)
    edge_type, described = even.even_bins(int(bins), *ends, name)
    return dispatch(_histogram, arguments | described, (edge_type, False), device, stream)


def _range_of(x: Array, device: Device, stream: Stream) -> tuple:
    found = dispatch(_ends, {"x": x}, (), device, stream)
    first, last = (read_number(end, stream) for end in found) if found else (0, 1)
    if not np.isfinite([first, last]).all():
        raise ValueError(f"x runs from {first} to {last}, which is not a finite range; pass range")
    return first, last


def _ends(call: Call) -> None:
    x = call.array("x")
    if x.size:
        fold = minmax_fold({"bool": "uint8", "bfloat16": "float32"}.get(x.type, x.type))
        declare_reduction(call, (x,), fold, None, keepdims=False)


def _searchsorted(call: Call, side: str) -> None:
    check_choice("side", side, ("left", "right"))
    keys, wanted = call.array("a", "biuf"), call.array("v", "biuf")
    if not keys.shape or (len(keys.shape) > 1 and keys.shape[:-1] != wanted.shape[:-1]):
        raise ValueError(
            f"a has shape {keys.shape}; it must be 1-D, or have the leading axes of v, {wanted.shape[:-1]}"
        )
    call.then(search, keys, wanted, *call.targets(("int64",), wanted.shape), side == "right")


def _judge_edges(item: tuple) -> tuple:
    position, lower, upper = item
    return 0 if lower <= upper else 1, position, 0, 0


def _reject_edges(found: Finding) -> None:
    if found.fault:
        raise ValueError(f"bins[{found.position + 1}] is NaN or less than the edge before it; edges must not fall")


def _declare_edges(call: Call, edge_type: str, check: bool) -> View:
    if not call.has("bins"):
        edges = call.result(edge_type, (call.sizes["num_groups"] + 1,))
        call.then(histograms.space_edges, tuple(map(call.array, ("first", "step", "last"))), edges)
        return edges
    given = call.array("bins", "biuf", ndim=1)
    if given.size < 2:
        raise ValueError(f"bins has shape {given.shape}; it must have at least two edges")
    if check:
        pairs = given.sliced(0, 0, given.size - 1), given.sliced(0, 1, given.size - 1)
        call.validate(Validation(lambda _: pairs, (), _judge_edges, _reject_edges))
    edges = call.result(given.type, given.shape)
    call.then(copy, (given,), (edges,))
    return edges


def _histogram(call: Call, edge_type: str, check: bool) -> None:
    x, weights = call.array("x", "biuf"), call.array("weights") if call.has("weights") else None
    if weights and weights.shape != x.shape:
        raise ValueError(f"weights has shape {weights.shape}; it must have the shape of x, {x.shape}")
    edges = _declare_edges(call, edge_type, check)
    compared = Comparison.of(x.type, edges.type, right=True).type
    spacing = [call.views(name, (compared,))[0] for name in ("lowest", "highest", "density") if call.has(name)]
    counts = call.result(weights.type if weights else "int64", (edges.size - 1,))
    call.returns((counts, edges))
    call.then(histograms.histogram, x, weights, edges, tuple(spacing), counts)
