"""Dask arrays: our functions on each chunk, and Dask's graphs between them.

The library's own op checks each call and gives its result's types, as if the arrays were on the host.
"""

import math
from collections.abc import Callable
from typing import Any

import dask.array as da
import numpy as np
from dask.base import tokenize

from ..._ops import groups, reductions, scans, searching, selection, sorting
from ..._ops import runs as run_ops
from ..._runtime.dispatch import describe
from ..._runtime.op import Op
from ..._runtime.overrides import OVERRIDES
from .. import DASK
from . import order, rows, runs, scattered
from .graphs import Graph
from .states import Context

_ASSUMED_LENGTH = 2  # for an axis whose length is not known until it is computed


def _stand_in(value: Any) -> Any:
    """A host array of the same shape and type, with no memory to speak of."""
    if isinstance(value, tuple):
        return tuple(map(_stand_in, value))
    if not (isinstance(value, da.Array) or hasattr(value, "__cuda_array_interface__")):
        return value
    shape = tuple(_ASSUMED_LENGTH if math.isnan(size) else size for size in value.shape)
    return np.broadcast_to(np.zeros((), value.dtype), shape)


def _register(op: Op, build: Callable) -> None:
    """`build(context, *options, **arguments)` gives the lazy results."""

    def override(op: Op, arguments: dict[str, Any], options: tuple, device: Any, stream: Any) -> Any:
        given = {name: value for name, value in arguments.items() if value is not None}
        for name, value in {"out": given.get("out"), "stream": stream}.items():
            if value is not None:
                raise TypeError(f"{name} is not supported with Dask arrays, whose results are lazy; leave it out")
        results = describe(op, {name: _stand_in(value) for name, value in given.items()}, options)
        # An operator's repr has its fingerprint, so equal calls get equal keys.
        graph = Graph(tokenize(op.name, given, repr(options), str(device)))
        return build(Context(graph, results, device), *options, **given)

    OVERRIDES[DASK, op] = override


_register(reductions.reduce, rows.reduce)
_register(reductions.position, rows.position)
_register(reductions.minmax, rows.minmax)
_register(reductions.mean, rows.mean)
_register(reductions.variance, rows.variance)
_register(scans.scan, rows.scan)
_register(scans.monotone_cumsum, rows.monotone_cumsum)
_register(run_ops.reduce_by_key, runs.reduce_by_key)
_register(run_ops.scan_by_key, runs.scan_by_key)
_register(groups.group_reduce, scattered.group_reduce)
_register(groups.bincount, scattered.bincount)
_register(selection.select, scattered.select)
_register(sorting.topk, order.topk)
_register(searching.histogram, order.histogram)
_register(searching.ends, order.refuse_ends)
