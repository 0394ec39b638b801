"""`transform=`: a user's function of each item that is read, and the floats that it captures."""

import functools
import json
from collections.abc import Callable
from typing import Any, NamedTuple

from .._backends import backend_for, building
from .._backends.protocol import OpenCompiler
from .._model import dtypes, operators
from .._model.captured_floats import with_floats_as_parameters
from .._model.dtypes import Types
from .._model.folds import Transform
from .._model.functions import Function, description_of
from .._model.views import Views
from .._runtime.call import Call


class Bound(NamedTuple):
    """A transform as its op takes it: an option, and the argument "captured"."""

    function: Function
    floats: tuple[Any, ...]


def bind(arguments: dict[str, Any], transform: Callable | Bound | None) -> Function | None:
    """Adds the captured floats to the arguments, and returns the option."""
    if transform is None:
        return None
    if not isinstance(transform, Bound):
        if not callable(transform):
            raise TypeError(f"transform is {transform!r}; it must be a function of one value")
        description, floats = with_floats_as_parameters(description_of(transform, "transform"))
        transform = Bound(Function.described(description), floats)
    for place, value in enumerate(transform.floats):  # spread already, since a tuple would take the long way
        arguments[f"captured[{place}]"] = value
    return transform.function


class Values(NamedTuple):
    """An argument's values as an operator meets them: after the transform, if there is one."""

    name: str
    types: Types
    tupled: bool
    transform: Transform | None

    def check_single(self) -> None:
        if self.tupled:
            named = "what transform returns" if self.transform else self.name
            raise TypeError(f"{named} is a tuple of {len(self.types)}; it must be a single value")


def values_of(call: Call, name: str, function: Function | None) -> Values:
    given, tupled = call.types(name), call.is_tuple(name)
    operators.check_width(len(given))
    if not function:
        return Values(name, given, tupled, None)
    transform = Transform(function, tuple(map(dtypes.working, given)), tupled, call.types("captured"))
    backend = backend_for(call.device)
    infer = functools.partial(_returned_types, backend.compiler, transform)
    description = f"type of {transform} by {type(backend).__name__}"
    returned = json.loads(building.fetch(building.Recipe(description, "a transform, for its type", infer)))
    gives_tuple = isinstance(returned, list)
    return Values(name, tuple(returned) if gives_tuple else (returned,), gives_tuple, transform)


def _returned_types(open_compiler: OpenCompiler, transform: Transform) -> bytes:
    with open_compiler() as compiler:
        from .._device.checks import checked_transform

        return json.dumps(checked_transform(compiler, transform)[1]).encode()


def with_captured(call: Call, source: Views) -> Views:
    """The floats are read with each item, as numbers among the values are, and so arrive as a kernel's arguments."""
    if not call.has("captured"):
        return source
    return *source, *(view.broadcast(source[0].shape, "captured") for view in call.views("captured"))
