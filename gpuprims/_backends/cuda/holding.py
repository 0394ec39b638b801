"""Keeping memory from being reused while queued work, of which its library knows nothing, may still read it."""

import collections
import contextlib
import weakref
from typing import Any, NamedTuple

from . import driver


class _Held(NamedTuple):
    done: int  # an event
    memories: list[Any]
    watchers: list[weakref.ref]


_held: collections.deque[_Held] = collections.deque()


def hold(arrays: list[tuple[Any, Any]], stream: int) -> None:
    """Of (array, its memory) pairs. The memory is let go when the array is, or at a later call, if the work is done."""
    if arrays and not driver.is_capturing(stream):
        _release_done()
        watchers = [weakref.ref(array, _release_done) for array, _ in arrays]
        _held.append(_Held(driver.record_event(stream), [memory for _, memory in arrays], watchers))


def _release_done(_: Any = None) -> None:
    """It may be called again while it runs, from any thread, so it takes an entry out to look at it."""
    with contextlib.suppress(IndexError):
        while driver.has_happened((held := _held.popleft()).done):
            driver.destroy_event(held.done)
            held.watchers.clear()
        _held.append(held)
