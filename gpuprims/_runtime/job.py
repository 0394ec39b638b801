"""A job: a planned call, written out as one straight-line Python function that serves every size its guards admit.

That of `gp.cumsum` on a GPU, shortened. Slot k has its array in `xk` and its address in `sk`.

    def job(viewed, arguments, stream):
        (_, x0, s0, (n0_0,), _), = viewed
        if not 7936 < n0_0: return MISS
        v1 = -(-n0_0 // 7936)
        x1, s1 = allocate_1((n0_0,), (1,), x0, stream)
        held, release, workspace, status, epoch = scratch_2(0, v7, x0, stream)
        launch_3(v1, 256, stream, s0, n0_0, 7936, ..., status, epoch, v1, ..., s1)
        return x1

`job.source` has any job's text.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

from .. import _tuning as tuning
from .._algorithms.copy.items import copy
from .._algorithms.validation import Finding
from .._backends.protocol import HOST, Backend
from .._model import dtypes
from .._model.plan import EPOCH, STATUS, WORKSPACE, Launch, Plan, check_size
from .._model.sizes import Trace, is_between, text
from .._model.views import Shape, View, Word, element_strides
from .arguments import read_arguments
from .arrays.library import Viewed
from .call import Call, Result, declared, mapped
from .op import Op

MISS = object()  # what a job returns, having done nothing, if a guard fails

Job = Callable[[list[Viewed], dict[str, Any], int], Any]

_BACKEND_SLOTS = {WORKSPACE: "workspace", STATUS: "status", EPOCH: "epoch"}


def write_job(op: Op, options: tuple, viewed: list[Viewed], backend: Backend, run_measured: Callable) -> Job:
    trace = Trace()
    read = read_arguments(op, viewed, trace)
    call = declared(op, options, read)
    if overlapping := _overlapping(call, trace, [viewed[place].address for place in read.places]):
        call = declared(op, options, read, overlapping)

    writer = _Writer(call, backend)
    writer.write_body(run_measured)
    body = [f"{', '.join(read.patterns)}, = viewed", *trace.lines_for(writer.lines), *writer.lines]
    source = "\n    ".join(["def job(viewed, arguments, stream):", *body])
    exec(compile(source, f"<gpuprims job of {op.name}>", "exec"), writer.scope)
    job = writer.scope.pop("job")
    job.source = source
    return job


def _overlapping(call: Call, trace: Trace, addresses: list) -> frozenset[int]:
    """The inputs that share memory with an output, and so must be copied."""
    inputs = [slot for slot, one in enumerate(call.arguments) if one.device == call.device and slot not in call.outputs]
    found = set()
    for target in call.outputs:
        for source in inputs if call.arguments[target].device == call.device else ():
            view, out = call.arguments[source].view, call.arguments[target].view
            if view.size and out.size:
                (low, high), (out_low, out_high) = view.extent, out.extent
                gap = trace.define(f"s{source} - s{target}", addresses[source] - addresses[target])
                if is_between(out_low - high, gap, out_high - low) and (gap or (source, target) not in call.in_place):
                    found.add(source)
    return frozenset(found)


class _Writer:
    def __init__(self, call: Call, backend: Backend) -> None:
        self.call, self.backend = call, backend
        self.lines: list[str] = []
        self.scope: dict[str, Any] = {"MISS": MISS}
        self.lead = f"x{call.lead}"
        self.outs = [] if call.measuring else [(slot, call.arguments[slot]) for slot in call.outputs]

    def bound(self, role: str, value: Any) -> str:
        """The name under which the job finds an object."""
        name = f"{role}_{len(self.scope)}"
        self.scope[name] = value
        return name

    def write_body(self, run_measured: Callable) -> None:
        call, plan = self.call, Plan(self.backend.chip)

        # Plan: copies of overlapping inputs, validations, and then the work itself.
        if call.measuring:
            call.results = {upload.room: call.results[upload.room] for upload in call.uploads}
        for source, apart in call.copies:
            copy(plan, (source,), (apart,))
        mailboxes = [validation.plan(plan, call.mailbox) for validation in call.validations]
        validating = len(plan.launches)
        for result in call.results.values():
            check_size(result.type, result.shape)
        if not call.measuring:
            call.plan(plan)

        self.write_preparations()
        self.write_scratch(plan, [*mailboxes, None if call.measuring else call.trimmed_to])

        # The kernels are safe on bad data, so on a GPU they are queued before the verdict is in, unless they would
        # write to the caller's own array.
        waits_first = call.device == HOST or bool(self.outs)
        self.lines.append("try:")
        opening = len(self.lines)
        self.write_launches(plan.launches[:validating])
        if waits_first:
            self.write_verdicts(mailboxes)
        self.write_launches(plan.launches[validating:])
        self.lines[opening:] = [f"    {line}" for line in self.lines[opening:] or ["pass"]]
        self.lines += ["finally:", "    if release: release()"]
        if not waits_first:
            self.write_verdicts(mailboxes)

        if call.measuring:
            self.lines.append(f"return {self.bound('run_measured', run_measured)}(viewed, arguments, stream, length)")
        else:
            self.write_return()

    def write_preparations(self) -> None:
        call, lines = self.call, self.lines
        for _, out in self.outs:
            lines.append(f"{self.bound('check_writable', out.check_writable)}(arguments[{out.name!r}])")
        for low, high, name, argument in call.scalars:
            lines.append(f"s{low}, s{high} = {self.bound('encode', dtypes.make_encode(name, argument))}(x{low})")
        for slot, (shape, name, order) in call.results.items():
            allocate = self.bound("allocate", call.library.allocator(name, order, call.device))
            layout = f"{_tuple(shape)}, {_tuple(element_strides(shape, order))}"
            lines.append(f"x{slot}, s{slot} = {allocate}({layout}, {self.lead}, stream)")
        for room, source, first, size in call.uploads:
            upload = self.bound("upload", self.backend.upload)
            lines.append(f"{upload}(s{room}, {_word(Word(source, first))}, {text(size)}, stream)")

    def write_scratch(self, plan: Plan, mailboxes: list[View | None]) -> None:
        for slot in map(_slot, filter(None, mailboxes)):
            self.lines.append(f"x{slot}, s{slot} = {self.bound('open_mailbox', self.backend.open_mailbox)}(stream)")
        library, device = self.call.library, self.call.device
        self.prepared = self.backend.prepare(
            plan, library.allocator("uint8", None, device), functools.partial(library.graph_memory, device)
        )
        self.launchers = iter(self.prepared.launchers)
        scratch, sizes = (
            self.bound("scratch", self.prepared.scratch),
            f"{text(plan.workspace)}, {text(plan.status_bytes)}",
        )
        self.lines.append(f"held, release, workspace, status, epoch = {scratch}({sizes}, {self.lead}, stream)")

    def write_launches(self, launches: list[Launch]) -> None:
        for launch in launches:
            words = ", ".join([text(launch.tasks), text(launch.size), "stream", *map(_word, launch.words)])
            self.lines.append(f"{self.bound('launch', next(self.launchers))}({words})")

    def write_verdicts(self, mailboxes: list[View | None]) -> None:
        """Every mailbox is emptied before any verdict can raise."""
        read, finding = self.bound("read_mailbox", self.backend.read_mailbox), self.bound("Finding", Finding)
        for number, mailbox in enumerate(mailboxes):
            words = f"*{read}(x{_slot(mailbox)}, {len(Finding._fields)}, stream)" if mailbox else ""
            self.lines.append(f"found{number} = {finding}({words})")
        for number, validation in enumerate(self.call.validations):
            numbers = ", ".join(map(text, validation.numbers))
            self.lines.append(f"length = {self.bound('settle', validation.settle)}(found{number}, {numbers})")

    def write_return(self) -> None:
        call, lines = self.call, self.lines
        if call.trimmed_to:
            read = self.bound("read_mailbox", self.backend.read_mailbox)
            lines.append(f"length, = {read}(x{_slot(call.trimmed_to)}, 1, stream)")
        for slot, result in call.results.items():
            if slot in call.trimmed:
                trim = self.bound("trim", _make_trim(call, self.backend, result))
                lines.append(f"x{slot} = {trim}(x{slot}, s{slot}, {_tuple(result.shape)}, length, {self.lead}, stream)")
            elif not result.shape and call.device == HOST:
                lines.append(f"x{slot} = {self.bound('present', call.library.present)}(x{slot})")
        for slot, out in self.outs:
            lines.append(f"{self.bound('written', out.library.written)}(given := arguments[{out.name!r}], x{slot})")
            lines.append(f"x{slot} = given")
        lines.append("return " + repr(mapped("x{}".format, call.returned)).replace("'", ""))


def _slot(view: Any) -> int:
    return view.address.slot


def _tuple(numbers: Shape) -> str:
    return f"({''.join(text(number) + ', ' for number in numbers)})"


def _word(word: Word | int) -> str:
    if not isinstance(word, Word):
        return text(word)
    base, offset = _BACKEND_SLOTS.get(word.slot, f"s{word.slot}"), text(word.offset)
    return base if offset == "0" else f"{base} + {offset}"


def _make_trim(call: Call, backend: Backend, result: Result) -> Callable:
    allocate, item_size = call.library.allocator(result.type, None, call.device), dtypes.SIZES[result.type]

    def trim(array: Any, address: int, shape: Shape, length: int, lead: Any, stream: int) -> Any:
        if 8 * length >= tuning.runtime.UNCOPIED_EIGHTHS * shape[0] and hasattr(array, "__getitem__"):
            return array[:length] if length < shape[0] else array
        shape = (length, *shape[1:])
        short, place = allocate(shape, element_strides(shape) if shape[1:] else (1,), lead, stream)
        backend.copy_bytes(place, address, math.prod(shape) * item_size, stream)
        return short

    return trim
