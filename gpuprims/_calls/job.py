"""A planned call, ready to run on any arrays of the same layouts. Every microsecond here is paid at each call."""

import math
from collections.abc import Callable
from typing import Any

from .._arrays.library import HOST
from .._core import dtypes
from .call import Call

_BACKEND_SLOTS = 3


def mapped(function: Callable, nested: Any) -> Any:
    """Applies `function` throughout nested tuples, leaving None alone."""
    if isinstance(nested, tuple):
        return tuple(mapped(function, member) for member in nested)
    return None if nested is None else function(nested)


class Job:
    def __init__(self, call: Call) -> None:
        plan, library, device = call.plan, call.library, call.device
        self.backend, self.library, self.device, self.lead = call.backend, library, device, call.lead
        self.hazards = call.hazards()
        self.outs = [(slot, call.layouts[slot]) for slot in call.outputs]
        self.spare = [0] * (plan.slots - len(call.layouts) + _BACKEND_SLOTS)
        self.scalars, self.returned, self.trimmed = call.scalars, call.returned, call.trimmed
        self.uploads, self.reported = call.uploads, call.reported
        self.results = {result.slot: result for result in plan.results}
        self.allocators = [(r.slot, library.allocator(r.shape, r.type, r.order, device)) for r in plan.results]
        self.zero_dimensional = [result.slot for result in plan.results if not result.shape and device == HOST]
        # Arrays whose own stream may not be the one we use.
        self.guests = [
            (slot, layout.library) for slot, layout in enumerate(call.layouts)
            if layout.device not in (None, HOST) and (layout.library is not library or library.arrays_carry_streams)
        ]  # fmt: skip
        self.execute = call.backend.prepare(plan, self._workspace_allocator(plan.workspace))

    def _workspace_allocator(self, size: int) -> Any:
        allocate, lead = self.library.allocator((size,), "uint8", None, self.device), self.lead
        return lambda arrays, stream: allocate(arrays[lead], stream)

    def run(self, arrays: list, slots: list, stream: Any) -> Any:
        if stream is None and not self.guests and self.backend.is_current():
            return self._run(arrays, slots, self.library.current_stream(arrays[self.lead]))
        if self.device == HOST:
            raise ValueError(f"stream is {stream!r} and the arrays are on the host; pass device='cuda', or no stream")
        with self.backend.activated():
            return self._run_among_streams(arrays, slots, stream)

    def _run_among_streams(self, arrays: list, slots: list, stream: Any) -> Any:
        """With `stream=`, ordering is the caller's business, except for arrays that we ourselves made ready."""
        from .._cuda.runtime.driver import order
        from .._cuda.runtime.streams import handle_of

        current = self.library.current_stream(arrays[self.lead])
        handle = current if stream is None else handle_of(stream)
        guests = [guest for guest in self.guests if stream is None or guest[1].arrays_carry_streams]
        others = {library.current_stream(arrays[slot]) for slot, library in guests} - {handle}
        for other in others:
            order(other, handle)
        if handle == current:
            result = self._run(arrays, slots, handle)
        else:
            with self.library.using(handle, self.device):
                result = self._run(arrays, slots, handle)
        for other in others:
            order(handle, other)
        for slot, library in guests:
            library.in_use(arrays[slot], handle)
        return result

    def _run(self, arrays: list, slots: list, stream: int) -> Any:
        arrays += self.spare
        slots += self.spare
        for low, high, name, argument in self.scalars:
            slots[low], slots[high] = dtypes.encode(slots[low], name, argument)
        for slot, allocate in self.allocators:
            arrays[slot], slots[slot] = allocate(arrays[self.lead], stream)
        for room, source, first, size in self.uploads:
            self.backend.upload(slots[room], slots[source] + first, size, stream)
        self.execute(slots, arrays, stream)
        if self.reported:
            return self.backend.read_numbers(slots[self.reported[0]], self.reported[1], stream)
        if self.trimmed:
            self._trim(arrays, slots, stream, *self.trimmed)
        for slot in self.zero_dimensional:
            arrays[slot] = self.library.present(arrays[slot])
        returned = self.returned
        return arrays[returned] if type(returned) is int else mapped(arrays.__getitem__, returned)

    def _trim(self, arrays: list, slots: list, stream: int, count_slot: int, trimmed: tuple[int, ...]) -> None:
        (count,) = self.backend.read_numbers(slots[count_slot], 1, stream)
        for slot in trimmed:
            (size, *rest), name = self.results[slot].shape, self.results[slot].type
            if 8 * count >= 7 * size and hasattr(arrays[slot], "__getitem__"):  # too little to win for a copy
                arrays[slot] = arrays[slot][:count] if count < size else arrays[slot]
                continue
            short, address = self.library.allocator((count, *rest), name, None, self.device)(arrays[self.lead], stream)
            self.backend.copy_bytes(address, slots[slot], count * math.prod(rest) * dtypes.SIZES[name], stream)
            arrays[slot] = short
