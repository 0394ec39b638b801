"""A builder makes an op's lazy results: `build(context, *, its options and arguments by name)`.

The op itself has checked the call and given its results' types, as if the arrays were on the host. What a builder does
not name is refused, so an option that an op gains is never ignored in silence.
"""

import inspect
import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import dask.array as da
import numpy as np
from dask.base import tokenize

from ... import reductions
from ..._model.operators import Operator
from ..._ops.transforms import Bound
from ..._runtime.dispatch import describe
from ..._runtime.op import Op, parameter_of
from ..._runtime.overrides import OVERRIDES
from .. import DASK
from .graphs import Graph, aligned

Builder = TypeVar("Builder", bound=Callable)

_ASSUMED_LENGTH = 2  # for an axis whose length is not known until it is computed
_EARLIER = Operator(lambda earlier, _: earlier)


class Context(NamedTuple):
    graph: Graph
    results: Any  # as the op describes them, which settles `dtype`
    device: Any


def unsupported(what: str) -> TypeError:
    return TypeError(
        f"{what} is not supported with Dask arrays, whose results are lazy; "
        "leave it out, or compute them first if they fit in memory"
    )


def builds(op: Op) -> Callable[[Builder], Builder]:
    def register(build: Builder) -> Builder:
        signature = inspect.getfullargspec(build)
        served = {*signature.kwonlyargs, *(op.roles if signature.varkw else ())}

        def override(op: Op, arguments: dict[str, Any], options: tuple, device: Any, stream: Any) -> Any:
            given = {name: value for name, value in arguments.items() if value is not None}
            named = op.named(options)
            floats = {name: given.pop(name) for name in list(given) if parameter_of(name) == "captured"}
            if named.get("transform"):
                named["transform"] = Bound(named["transform"], tuple(floats.values()))
                if "transform" not in served:
                    return override(op, *_transformed_first(given, named, device), device, stream)
            asked = [*given, *(name for name, option in named.items() if option and name != "dtype")]
            if stream is not None:
                raise unsupported("stream")
            if refused := [name for name in asked if name not in served]:
                raise unsupported(refused[0])

            results = describe(op, {name: _stand_in(value) for name, value in given.items()} | floats, options)
            # An operator's repr has its fingerprint, so equal calls get equal keys.
            graph = Graph(tokenize(op.name, given, floats, repr(options), str(device)))
            keywords = {name: option for name, option in named.items() if name in served} | given
            return build(Context(graph, results, device), **keywords)

        OVERRIDES[DASK, op] = override
        return build

    return register


def _transformed_first(given: dict[str, Any], named: dict[str, Any], device: Any) -> tuple[dict[str, Any], tuple]:
    """The same call's arguments and options with no transform, which is applied to each chunk as it is needed."""
    name = "values" if "values" in given else "x"
    values = given[name]
    in_rows_of_one = tuple(one[None] for one in aligned(*values)) if type(values) is tuple else da.asarray(values)[None]
    values = reductions.reduce(in_rows_of_one, _EARLIER, axis=0, transform=named["transform"], device=device)
    return given | {name: values}, tuple((named | {"transform": None}).values())


def _stand_in(value: Any) -> Any:
    """A host array of the same shape and type, with no memory to speak of."""
    if isinstance(value, tuple):
        return tuple(map(_stand_in, value))
    if not (isinstance(value, da.Array) or hasattr(value, "__cuda_array_interface__")):
        return value
    shape = tuple(_ASSUMED_LENGTH if math.isnan(size) else size for size in value.shape)
    return np.broadcast_to(np.zeros((), value.dtype), shape)
