"""The one road down from a public function: view the arrays, find the job, run it."""

import functools
from typing import Any

from .arguments import SIZES, Argument, spread
from .arrays import BY_TYPE, library_of
from .call import UNKNOWN, Call, Op, Result, mapped
from .job import Job
from .overrides import override_for
from .transfers import through_gpu, upload_to

_NONE: frozenset[int] = frozenset()


def dispatch(op: Op, arguments: dict[str, Any], options: tuple, device: Any, stream: Any) -> Any:
    """Runs what `op(call, *options)` declares. `arguments` are arrays, numbers, tuples of those, or None."""
    given = arguments
    if any(type(value) not in BY_TYPE for value in arguments.values() if value is not None):
        arguments = spread(arguments)
        if override := override_for(op, arguments):
            return override(given, options, device, stream)
    arrays, slots, layouts, sizes = _viewed(arguments)
    if device is not None and (ordinal := upload_to(device, _arguments(layouts))) is not None:
        return through_gpu(lambda moved: dispatch(op, moved, options, None, stream), arguments, ordinal, stream)
    try:
        job = _job(op, layouts, sizes, _NONE, options)
    except TypeError:
        _check_hashable(op, options)
        raise
    if job.call.measuring:
        job = _job(op, layouts, (*sizes, ("measured", job.run(arrays[:], slots[:], stream))), _NONE, options)
    if not job.outs:
        return job.run(arrays, slots, stream)

    for _, out in job.outs:
        out.check_writable(arguments[out.name])
    if overlapping := job.overlapping(slots):
        job = _job(op, layouts, tuple(job.call.sizes.items()), overlapping, options)
    job.run(arrays, slots, stream)
    for slot, out in job.outs:
        out.library.written(arguments[out.name], arrays[slot])
        arrays[slot] = arguments[out.name]
    return mapped(arrays.__getitem__, job.call.returned)


def describe(op: Op, arguments: dict[str, Any], options: tuple) -> Any:
    """Checks a call, and gives a `Result` in place of each array that it would return. No data is read.

    A length that depends on the data is None.
    """
    _, _, layouts, sizes = _viewed(spread(arguments))
    call = Call(_arguments(layouts), dict(sizes))
    op(call, *options)

    def described(slot: int) -> Result:
        if slot not in call.results:
            return Result(call.arguments[slot].view.shape, call.arguments[slot].view.type)
        shape: list[Any] = [None if size is UNKNOWN else size for size in call.results[slot].shape]
        if slot in call.trimmed:
            shape[0] = None
        return call.results[slot]._replace(shape=tuple(shape))

    return mapped(described, call.returned)


def _viewed(arguments: dict[str, Any]) -> tuple[list, list, tuple, tuple]:
    arrays, slots, layouts, sizes = [], [], [], []
    for name, value in arguments.items():
        if value is None:
            continue
        if name in SIZES:
            sizes.append((name, value))
            continue
        array, address, layout = library_of(value, name).view(value, name)
        arrays.append(array)
        slots.append(address)
        layouts.append(layout)
    return arrays, slots, tuple(layouts), tuple(sizes)


def _arguments(layouts: tuple) -> list[Argument]:
    return [Argument.of(slot, layout) for slot, layout in enumerate(layouts)]


@functools.lru_cache(maxsize=1024)
def _job(op: Op, layouts: tuple, sizes: tuple, copied: frozenset[int], options: tuple) -> Job:
    call = Call(_arguments(layouts), dict(sizes), copied)
    op(call, *options)
    return Job(call)


def _check_hashable(op: Op, options: tuple) -> None:
    for name, option in zip(op.__code__.co_varnames[1:], options, strict=False):
        try:
            hash(option)
        except TypeError:
            raise TypeError(f"{name} is {option!r}; it must be a plain value or a tuple, not a list or array") from None
