"""A planned call, ready to run on any arrays of the same layouts. Every microsecond here is paid at each call."""

import math
from typing import Any

from .. import _tuning as tuning
from .._algorithms.copy.items import copy
from .._backends import backend_for
from .._backends.cuda import driver
from .._backends.cuda.streams import handle_of
from .._backends.protocol import HOST, Execute
from .._model import dtypes
from .._model.plan import Plan, check_size
from .call import Call, mapped
from .validation import Finding

_BACKEND_SLOTS = 3


class Job:
    def __init__(self, call: Call) -> None:
        self.call, self.backend = call, backend_for(call.device)
        library, device = call.library, call.device
        if call.measuring:
            call.results = {upload.room: call.results[upload.room] for upload in call.uploads}
        self.validations = []
        plan = Plan(self.backend.chip)
        for source, apart in call.copies:
            copy(plan, (source,), (apart,))
        for validation in call.validations:
            found = call.result("int64", (len(Finding._fields),))
            validation.plan(plan, found)
            self.validations.append((self._prepared(plan), call.slot_count - 1, validation))
            plan = Plan(self.backend.chip)
        for result in call.results.values():
            check_size(result.type, result.shape)
        if not call.measuring:
            call.plan(plan)
            self.execute = self._prepared(plan)
        self.outs = [(slot, call.arguments[slot]) for slot in call.outputs]
        self.spare = [0] * (call.slot_count - len(call.arguments) + _BACKEND_SLOTS)
        self.allocators = [(slot, library.allocator(*result, device)) for slot, result in call.results.items()]
        self.zero_dimensional = [slot for slot, result in call.results.items() if not result.shape and device == HOST]
        # Arrays whose own stream may not be the one we use.
        self.guests = [
            (slot, one.library) for slot, one in enumerate(call.arguments)
            if one.device not in (None, HOST) and (one.library is not library or library.arrays_carry_streams)
        ]  # fmt: skip

    def _prepared(self, plan: Plan) -> Execute:
        allocate = self.call.library.allocator((plan.workspace,), "uint8", None, self.call.device)
        return self.backend.prepare(plan, lambda arrays, stream: allocate(arrays[self.call.lead], stream))

    def overlapping(self, slots: list) -> frozenset[int]:
        """The inputs that share memory with an output, at these addresses, and so must be copied."""
        call, found = self.call, set()
        for source, (_, _, device, view) in enumerate(call.arguments):
            for target, out in self.outs if device == call.device and source not in call.outputs else ():
                (low, high), (out_low, out_high), gap = view.extent, out.view.extent, slots[source] - slots[target]
                overlaps = high > low and out_high > out_low and out_low - high < gap < out_high - low
                if overlaps and (gap or (source, target) not in call.in_place):
                    found.add(source)
        return frozenset(found)

    def run(self, arrays: list, slots: list, stream: Any) -> Any:
        if stream is None and not self.guests and self.backend.is_current():
            return self._run(arrays, slots, self.call.library.current_stream(arrays[self.call.lead]))
        if self.call.device == HOST:
            raise ValueError(f"stream is {stream!r} and the arrays are on the host; pass device='cuda', or no stream")
        with self.backend.activated():
            return self._run_among_streams(arrays, slots, stream)

    def _run_among_streams(self, arrays: list, slots: list, stream: Any) -> Any:
        """With `stream=`, ordering is the caller's business, except for arrays that we ourselves made ready."""
        current = self.call.library.current_stream(arrays[self.call.lead])
        handle = current if stream is None else handle_of(stream)
        guests = [guest for guest in self.guests if stream is None or guest[1].arrays_carry_streams]
        others = {library.current_stream(arrays[slot]) for slot, library in guests} - {handle}
        for other in others:
            driver.order(other, handle)
        if handle == current:
            result = self._run(arrays, slots, handle)
        else:
            with self.call.library.using(handle, self.call.device):
                result = self._run(arrays, slots, handle)
        for other in others:
            driver.order(handle, other)
        for slot, library in guests:
            library.in_use(arrays[slot], handle)
        return result

    def _run(self, arrays: list, slots: list, stream: int) -> Any:
        call = self.call
        arrays += self.spare
        slots += self.spare
        for low, high, name, argument in call.scalars:
            slots[low], slots[high] = dtypes.encode(arrays[low], name, argument)
        for slot, allocate in self.allocators:
            arrays[slot], slots[slot] = allocate(arrays[call.lead], stream)
        for room, source, first, size in call.uploads:
            self.backend.upload(slots[room], slots[source] + first, size, stream)
        for execute, slot, validation in self.validations:
            execute(slots, arrays, stream)
            found = Finding(*self.backend.read_numbers(slots[slot], len(Finding._fields), stream))
            length = validation.settle(found, *validation.numbers)
        if call.measuring:
            return length
        self.execute(slots, arrays, stream)
        if call.trimmed:
            self._trim(arrays, slots, stream)
        for slot in self.zero_dimensional:
            arrays[slot] = call.library.present(arrays[slot])
        return arrays[call.returned] if type(call.returned) is int else mapped(arrays.__getitem__, call.returned)

    def _trim(self, arrays: list, slots: list, stream: int) -> None:
        call = self.call
        (count,) = self.backend.read_numbers(slots[call.trimmed_to], 1, stream)
        for slot in call.trimmed:
            (size, *rest), name, _ = call.results[slot]
            if 8 * count >= tuning.UNCOPIED_EIGHTHS * size and hasattr(arrays[slot], "__getitem__"):
                arrays[slot] = arrays[slot][:count] if count < size else arrays[slot]
                continue
            short, address = call.library.allocator((count, *rest), name, None, call.device)(arrays[call.lead], stream)
            self.backend.copy_bytes(address, slots[slot], count * math.prod(rest) * dtypes.SIZES[name], stream)
            arrays[slot] = short
