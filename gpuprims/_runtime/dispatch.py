"""The one road down from a public function: view the arrays, find the job, run it."""

from typing import Any

from .._model import dtypes
from .arguments import read_arguments, read_one, spread, view_arguments
from .arrays.library import NeedsOverride
from .call import UNKNOWN, Result, declared, mapped
from .families import FAMILIES, add_family
from .job import MISS
from .op import Op
from .overrides import override_for
from .streams import run_among_streams
from .transfers import through_gpu, upload_to


def dispatch(op: Op, arguments: dict[str, Any], options: tuple, device: Any, stream: Any) -> Any:
    """Runs what the op declares. `arguments` are arrays, numbers, tuples of those, or None."""
    members = spread(op, arguments)
    if override := override_for(op, members):
        return override(op, arguments, options, device, stream)
    try:
        viewed = view_arguments(op, members)
    except NeedsOverride:
        viewed = None  # the override runs outside this clause, so that its errors do not seem to follow from this one
    if viewed is None:
        override = override_for(op, members, is_asked_for=True)
        assert override
        return override(op, members, options, device, stream)
    if device is not None and (ordinal := upload_to(device, read_arguments(op, viewed).arguments)) is not None:
        return through_gpu(op, lambda moved: dispatch(op, moved, options, None, stream), members, ordinal, stream)

    key, arguments = (op, options, *(field for seen in viewed for field in seen.kind)), members
    try:
        family = FAMILIES[key]
    except (KeyError, TypeError):
        family = None
    family = family or add_family(key, op, options, viewed)
    if stream is not None or not family.is_ready():
        return run_among_streams(family, viewed, arguments, stream)
    result = family.latest(viewed, arguments, handle := family.current_stream())
    return family.run(viewed, arguments, handle, tried=1) if result is MISS else result


def element_type(value: Any, argument: str) -> str:
    """Read from the array itself where it says, so that a lazy or traced one is left alone."""
    try:
        return dtypes.name_of(value.dtype, argument)
    except (AttributeError, TypeError):
        return read_one(value, argument)[1].view.type


def describe(op: Op, arguments: dict[str, Any], options: tuple) -> Any:
    """Checks a call, and gives a `Result` in place of each array that it would return. No data is read.

    A length that depends on the data is None.
    """
    call = declared(op, options, read_arguments(op, view_arguments(op, spread(op, arguments))))

    def described(slot: int) -> Result:
        if slot not in call.results:
            return Result(call.arguments[slot].view.shape, call.arguments[slot].view.type)
        shape: list[Any] = [None if size is UNKNOWN else size for size in call.results[slot].shape]
        if slot in call.trimmed:
            shape[0] = None
        return call.results[slot]._replace(shape=tuple(shape))

    return mapped(described, call.returned)
