"""The one road down from a public function: view the arrays, find the job, run it."""

from typing import Any

from .._model import dtypes
from .arguments import read_arguments, spread
from .arrays import BY_TYPE, library_of
from .arrays.library import NeedsOverride
from .call import UNKNOWN, Call, Op, Result, mapped
from .families import FAMILIES, add_family
from .job import MISS
from .overrides import override_for
from .streams import run_among_streams
from .transfers import through_gpu, upload_to


def dispatch(
    op: Op, arguments: dict[str, Any], options: tuple, device: Any, stream: Any, is_spread: bool = False
) -> Any:
    """Runs what `op(call, *options)` declares. `arguments` are arrays, numbers, tuples of those, or None.

    Every microsecond here is paid at each call.
    """
    viewed = []
    key: tuple = op, options
    try:
        for name, value in arguments.items():
            if value is not None:
                if not (library := BY_TYPE.get(type(value))):
                    if not is_spread:
                        return _dispatch_unusual(op, arguments, options, device, stream)
                    library = library_of(value, name)
                viewed.append(seen := library.view(value, name))
                key += seen[0]
    except NeedsOverride:
        key = ()  # the override runs outside this clause, so that its errors do not seem to follow from this one
    if not key:
        override = override_for(op, members := spread(arguments), is_asked_for=True)
        assert override
        return override(op, members, options, device, stream)
    if device is not None and (ordinal := upload_to(device, read_arguments(viewed).arguments)) is not None:
        return through_gpu(lambda moved: dispatch(op, moved, options, None, stream), arguments, ordinal, stream)

    try:
        family = FAMILIES[key]
    except (KeyError, TypeError):
        family = None
    family = family or add_family(key, op, options, viewed)
    if stream is not None or not family.is_ready():
        return run_among_streams(family, viewed, arguments, stream)
    result = family.latest(viewed, arguments, handle := family.current_stream())
    return family.run(viewed, arguments, handle, tried=1) if result is MISS else result


def _dispatch_unusual(op: Op, arguments: dict[str, Any], options: tuple, device: Any, stream: Any) -> Any:
    """For tuples, other frameworks' arrays, and types that have not been seen yet."""
    members = spread(arguments)
    if override := override_for(op, members):
        return override(op, arguments, options, device, stream)
    return dispatch(op, members, options, device, stream, is_spread=True)


def element_type(value: Any, argument: str) -> str:
    """Read from the array itself where it says, so that a lazy or traced one is left alone."""
    try:
        return dtypes.name_of(value.dtype, argument)
    except (AttributeError, TypeError):
        return read_arguments([library_of(value, argument).view(value, argument)]).arguments[0].view.type


def describe(op: Op, arguments: dict[str, Any], options: tuple) -> Any:
    """Checks a call, and gives a `Result` in place of each array that it would return. No data is read.

    A length that depends on the data is None.
    """
    read = read_arguments([library_of(value, name).view(value, name) for name, value in spread(arguments).items()])
    call = Call(read.arguments, read.sizes)
    op(call, *options)

    def described(slot: int) -> Result:
        if slot not in call.results:
            return Result(call.arguments[slot].view.shape, call.arguments[slot].view.type)
        shape: list[Any] = [None if size is UNKNOWN else size for size in call.results[slot].shape]
        if slot in call.trimmed:
            shape[0] = None
        return call.results[slot]._replace(shape=tuple(shape))

    return mapped(described, call.returned)
