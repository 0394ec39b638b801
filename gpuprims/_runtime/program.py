"""A program: a planned call as data, which serves every size that its guards admit. `runner/` runs it."""

from typing import NamedTuple

from .._algorithms.copy.items import copy
from .._model.plan import Chip, Plan, check_size
from .._model.sizes import is_between, traced
from .._model.traces import Trace
from .._model.views import View
from .arguments import Read, address_name, read_arguments
from .arrays.described import Request
from .call import Call, declared


class Program(NamedTuple):
    read: Read  # where the arguments' addresses, sizes and strides go
    trace: Trace  # the guards, and the arithmetic from those to every other number
    call: Call  # what to allocate, and what to return
    plan: Plan  # the launches, and their scratch memory
    mailboxes: list[View | None]  # for each validation, unless it has nothing to look at
    checking: int  # how many launches it takes until every verdict is on its way


def trace_program(request: Request, chip: Chip | None) -> Program:
    """For these arguments, and for all others that would be planned in the same way."""
    op, options, viewed = request
    trace = Trace()
    read = read_arguments(op, viewed, trace)
    call = declared(op, options, read)
    if overlapping := _overlapping(call, trace, [viewed[place].address for place in read.places]):
        call = declared(op, options, read, overlapping)
    return _planned(read, trace, call, chip)


def plain_program(request: Request, chip: Chip | None) -> Program:
    """For these sizes alone, and arrays that do not overlap."""
    read = read_arguments(request.op, request.viewed)
    return _planned(read, Trace(), declared(request.op, request.options, read), chip)


def _planned(read: Read, trace: Trace, call: Call, chip: Chip | None) -> Program:
    """Copies of overlapping inputs come first, then validations, and then the work itself."""
    plan = Plan(chip)
    if call.measuring:
        call.results = {upload.room: call.results[upload.room] for upload in call.uploads}
    for source, apart in call.copies:
        copy(plan, (source,), (apart,))
    mailboxes = [validation.plan(plan, call.mailbox) for validation in call.validations]
    checking = len(plan.launches)
    for result in call.results.values():
        check_size(result.type, result.shape)
    if not call.measuring:
        call.plan(plan)
    return Program(read, trace, call, plan, mailboxes, checking)


def _overlapping(call: Call, trace: Trace, addresses: list[int]) -> frozenset[int]:
    """The inputs that share memory with an output, and so must be copied."""
    here = [slot for slot, one in enumerate(call.arguments) if one.device == call.device and one.view.size]
    places = {slot: traced(trace, address_name(slot), addresses[slot]) for slot in here}
    targets, found = [slot for slot in here if slot in call.outputs], set()
    for target in targets:
        for source in (slot for slot in here if slot not in targets):
            (low, high), (out_low, out_high) = (call.arguments[slot].view.extent for slot in (source, target))
            gap = places[source] - places[target]
            if is_between(out_low - high, gap, out_high - low) and (gap or (source, target) not in call.in_place):
                found.add(source)
    return frozenset(found)
