"""The one road down from a public function: view the arrays, find the job, run it."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from .._arrays import BY_TYPE, library_of
from .._arrays.library import HOST, Layout
from .call import Call
from .job import Job, mapped
from .layouts import writable
from .options import size_argument
from .surveys import Finding
from .transfers import through_gpu, upload_to

_NONE: frozenset[int] = frozenset()


def dispatch(planner: Callable, arguments: dict[str, Any], options: tuple, device: Any, stream: Any) -> Any:
    """Runs what `planner(call, *options)` plans. `arguments` are arrays, scalars, tuples of those, or None."""
    arrays, slots, layouts = [], [], []
    for argument, value in arguments.items():
        if value is None:
            continue
        library = BY_TYPE.get(type(value))
        if library is None:
            if isinstance(value, tuple):
                return dispatch(planner, _spread(arguments), options, device, stream)
            library = library_of(value, argument)
        array, address, layout = library.view(value, argument)
        arrays.append(array)
        slots.append(address)
        layouts.append(layout)

    if device is not None and (ordinal := upload_to(device, [Layout(*layout) for layout in layouts])) != HOST:
        return through_gpu(lambda moved: dispatch(planner, moved, options, None, stream), arguments, ordinal, stream)
    try:
        job = _job(planner, tuple(layouts), _NONE, *options)
    except TypeError:
        _check_hashable(planner, options)
        raise
    if not job.outs or job.reported:
        return job.run(arrays, slots, stream)

    outs = [(slot, layout.library, writable(arguments[layout.argument], layout)) for slot, layout in job.outs]
    overlapping = frozenset(
        source for source, target, low, high, in_place in job.hazards
        if low < slots[source] - slots[target] < high and not (in_place and slots[source] == slots[target])
    )  # fmt: skip
    if overlapping:
        job = _job(planner, tuple(layouts), overlapping, *options)
    job.run(arrays, slots, stream)
    for slot, library, value in outs:
        library.written(value, arrays[slot])
        arrays[slot] = value
    return mapped(arrays.__getitem__, job.returned)


class Steps:
    """A call that must look at its data before it can be planned, to check it or to learn a size."""

    def __init__(self, arguments: dict[str, Any], stream: Any) -> None:
        self.arguments, self.stream = arguments, stream

    def survey(self, planner: Callable, *options: Any) -> Finding:
        return Finding(*self.run(planner, *options))

    def total(self, planner: Callable, size: Any, check: bool, reject: Callable[[Finding], None], of: str) -> int:
        """The total that a survey finds, unless it is given as `size` and trusted. `reject` raises for a fault."""
        given = None if size is None else size_argument("size", size)
        if given is not None and not check:
            return given
        found = self.survey(planner)
        if found.fault and check:
            reject(found)
        if given not in (None, found.total):
            raise ValueError(f"size is {given}; it must be {of}, {found.total}")
        return found.total

    def run(self, planner: Callable, *options: Any) -> Any:
        return dispatch(planner, self.arguments, options, None, self.stream)


def dispatch_steps(work: Callable[[Steps], Any], arguments: dict[str, Any], device: Any, stream: Any) -> Any:
    """Runs `work`, taking the arrays to the GPU only once if `device` asks for that."""
    arguments = {name: value for name, value in _spread(arguments).items() if value is not None}
    if device is not None:
        layouts = [Layout(*library_of(value, name).view(value, name)[2]) for name, value in arguments.items()]
        if (ordinal := upload_to(device, layouts)) != HOST:
            return through_gpu(lambda moved: work(Steps(moved, stream)), arguments, ordinal, stream)
    return work(Steps(arguments, stream))


def dispatch_plain(planner: Callable, x: Any, *options: Any) -> Any:
    """`dispatch` for the commonest call, whose only argument is an `x` of a type in BY_TYPE."""
    array, address, layout = BY_TYPE[type(x)].view(x, "x")
    try:
        job = _job(planner, (layout,), _NONE, *options)
    except TypeError:
        _check_hashable(planner, options)
        raise
    return job.run([array], [address], None)


@functools.lru_cache(maxsize=1024, typed=True)
def _job(planner: Callable, layouts: tuple, copied: frozenset[int], *options: Any) -> Job:
    call = Call([Layout(*layout) for layout in layouts], copied)
    planner(call, *options)
    return Job(call)


def _spread(arguments: dict[str, Any]) -> dict[str, Any]:
    """One entry for each member of a tuple. Nested tuples, and values that are only numbers, are read as NumPy does."""
    spread: dict[str, Any] = {}
    for argument, value in arguments.items():
        if not isinstance(value, tuple):
            spread[argument] = value
        elif not value or (
            argument not in ("initial", "out") and all(np.isscalar(v) or type(v) is tuple for v in value)
        ):
            spread[argument] = list(value)
        else:
            for place, member in enumerate(value):
                if member is None:
                    raise TypeError(f"{argument}[{place}] is None; it must be an array or a number")
                spread[f"{argument}[{place}]"] = list(member) if isinstance(member, tuple) else member
    return spread


def _check_hashable(planner: Callable, options: tuple) -> None:
    for name, option in zip(planner.__code__.co_varnames[1:], options, strict=False):
        try:
            hash(option)
        except TypeError:
            raise TypeError(f"{name} is {option!r}; it must be a plain value or a tuple, not a list or array") from None
