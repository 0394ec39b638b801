"""Finding values among sorted ones: their places, and their bins."""

from .._algorithms.copy.items import copy
from .._algorithms.search import histogram as histograms
from .._algorithms.search.sorted import Comparison, have_no_common_integer, search
from .._algorithms.validation import Finding, Verdict, accepted, refused
from .._model import dtypes
from .._model.summaries import minmax_fold
from .._model.views import View
from .._runtime.call import Call
from .._runtime.op import INDICES, INPUT, declare_op
from .._runtime.validation import Validation
from . import edges as even
from .along_axes import declare_reduction
from .options import check_choice
from .rules import natural_type


@declare_op(x=INPUT)
def ends(call: Call) -> None:
    x = call.array("x")
    if x.size:
        fold = minmax_fold({"bool": "uint8", "bfloat16": "float32"}.get(x.type, x.type))
        declare_reduction(call, (x,), fold, None, keepdims=False)


@declare_op(a=INPUT, v=INPUT)
def searchsorted(call: Call, *, side: str) -> None:
    check_choice("side", side, ("left", "right"))
    keys, wanted = call.array("a", "biuf"), call.array("v", "biuf")
    if not keys.shape or (len(keys.shape) > 1 and keys.shape[:-1] != wanted.shape[:-1]):
        raise ValueError(
            f"a has shape {keys.shape}; it must be 1-D, or have the leading axes of v, {wanted.shape[:-1]}"
        )
    call.then(search, keys, wanted, *call.targets(("int64",), wanted.shape), side == "right")


def _judge_sign(item: tuple) -> Verdict:
    position, value = item
    return refused(1, position, value) if value < 0 else accepted(0)


def _reject_negative(found: Finding) -> None:
    if found.fault:
        raise TypeError(
            f"one array is uint64 and the other holds {found.value}, and no integer type has both; convert one of them"
        )


def merged_type(call: Call, a: View, b: View) -> str:
    """That of two sorted arrays together. Signed integers may join uint64 if the first of them is not negative."""
    if not have_no_common_integer(a.type, b.type):
        return dtypes.promoted(a.type, b.type)
    signed = b if a.type == "uint64" else a
    if signed.size:
        call.validate(Validation((signed.sliced(0, 0, 1),), (), _judge_sign, _reject_negative))
    return "uint64"


def _judge_edges(item: tuple) -> Verdict:
    position, lower, upper = item
    return accepted(0) if lower <= upper else refused(1, position, 0)


def _reject_edges(found: Finding) -> None:
    if found.fault:
        raise ValueError(f"bins[{found.position + 1}] is NaN or less than the edge before it; edges must not fall")


def _declare_edges(call: Call, edge_type: str, check: bool) -> View:
    if not call.has("bins"):
        edges = call.result(edge_type, (call.sizes["num_groups"] + 1,))
        call.then(histograms.space_edges, tuple(map(call.array, even.LINE)), edges)
        return edges
    given = call.array("bins", "biuf", ndim=1)
    if given.size < 2:
        raise ValueError(f"bins has shape {given.shape}; it must have at least two edges")
    if check:
        pairs = given.sliced(0, 0, given.size - 1), given.sliced(0, 1, given.size - 1)
        call.validate(Validation(pairs, (), _judge_edges, _reject_edges))
    edges = call.result(given.type, given.shape)
    call.then(copy, (given,), (edges,))
    return edges


@declare_op(x=INPUT, weights=INPUT, bins=INDICES, **even.ARGUMENTS)
def histogram(call: Call, *, edge_type: str, check: bool) -> None:
    x, weights = call.array("x", "biuf"), call.array("weights") if call.has("weights") else None
    if weights and weights.shape != x.shape:
        raise ValueError(f"weights has shape {weights.shape}; it must have the shape of x, {x.shape}")
    edges = _declare_edges(call, edge_type, check)
    compared = Comparison.of(edges.type, x.type, right=True).type
    spacing = tuple(call.views(name, (compared,))[0] for name in even.SPACING if call.has(name))
    limits = tuple(call.views(name, (x.type,))[0] for name in even.LIMITS if call.has(name))
    counts = call.result(natural_type(call, "add", weights.type) if weights else "int64", (edges.size - 1,))
    call.returns((counts, edges))
    call.then(histograms.histogram, x, weights, edges, spacing, limits, counts)
