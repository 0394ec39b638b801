"""The one road down from a public function: view the arrays, find the program, run it."""

import functools
from typing import Any

from .._model import dtypes
from . import families
from .arguments import read_arguments, read_one, spread, view_arguments
from .arrays.library import NeedsOverride
from .call import UNKNOWN, Result, declared, mapped
from .op import MEASURED, Op
from .overrides import override_for
from .runner.assembly import MISS, Unfinished
from .streams import run_among_streams
from .transfers import through_gpu, upload_to

_OVERRIDDEN = Unfinished(None)
_known_name = functools.lru_cache(maxsize=256, typed=True)(dtypes.name_of)  # NumPy takes microseconds to name a type


def dispatch(op: Op, arguments: dict[str, Any], options: tuple, device: Any, stream: Any) -> Any:
    """Runs what the op declares. `arguments` are arrays, numbers, tuples of those, or None."""
    try:
        result = families.runner(op, arguments, options) if device is stream is None else MISS
    except NeedsOverride:
        result = _OVERRIDDEN  # the override runs outside this clause, so that its errors do not seem to follow from it
    if type(result) is not Unfinished:
        return result

    if result is MISS:
        result = _dispatch_with_care(op, arguments, options, device, stream)
    if result is _OVERRIDDEN:
        members = spread(op, arguments)
        override = override_for(op, members, is_asked_for=True)
        assert override
        return override(op, members, options, device, stream)
    if type(result) is Unfinished:  # the data has given the length of the result, and the call starts again
        return dispatch(op, arguments | {MEASURED: result.measured}, options, device, stream)
    return result


def _dispatch_with_care(op: Op, arguments: dict[str, Any], options: tuple, device: Any, stream: Any) -> Any:
    """A first call, or one with other frameworks' arrays, tuples, `device=` or `stream=`."""
    members = spread(op, arguments)
    if override := override_for(op, members):
        return override(op, arguments, options, device, stream)
    if not members.keys() <= arguments.keys():  # tuples were in the runner's way
        return dispatch(op, members, options, device, stream)
    try:
        viewed = view_arguments(op, members)
    except NeedsOverride:
        return _OVERRIDDEN
    if device is not None and (ordinal := upload_to(device, read_arguments(op, viewed).arguments)) is not None:
        return through_gpu(op, lambda moved: dispatch(op, moved, options, None, stream), members, ordinal, stream)
    return run_among_streams(families.family_of(op, options, viewed), viewed, members, stream)


def element_type(value: Any, argument: str) -> str:
    """Read from the array itself where it says, so that a lazy or traced one is left alone."""
    try:
        return _known_name(value.dtype, argument)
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
