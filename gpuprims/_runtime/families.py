"""A family is the calls that differ only in sizes, strides and addresses. A few jobs serve them all."""

import contextlib
from collections.abc import Iterator
from typing import Any

from .. import _tuning as tuning
from .._backends import backend_for, guard
from .._backends.protocol import HOST
from .._model.functions import Function
from .._model.operators import Operator
from .arguments import home_of, read_arguments
from .arrays.described import DESCRIPTIONS, CannotRun, Request
from .arrays.host import LENGTHS
from .arrays.library import Viewed
from .call import declared
from .job import MISS, Job, write_job
from .op import MEASURED, Op
from .other_sizes import kernels_for_any_size

_ahead: list[None] = []  # one for each `compiling_ahead` that is open


def _miss(*_: Any) -> Any:
    return MISS


class Family:
    def __init__(self, op: Op, options: tuple, viewed: list[Viewed]) -> None:
        read = read_arguments(op, viewed)
        if not read.arguments:
            declared(op, options, read)  # which says what is missing
        lead, self.library, self.device = home_of(read.arguments)
        if self.library is DESCRIPTIONS:
            raise CannotRun(Request(op, options, viewed))
        self.op, self.options, self.backend = op, options, backend_for(self.device)
        self.jobs: list[Job] = []
        self.latest: Job = _miss
        self._for_any_size: list | None = None  # the kernels, once they have been compiled ahead
        self._measured: Family | None = None

        self.lead = read.places[lead]
        self.on_gpu = [
            (place, one)
            for place, one in zip(read.places, read.arguments, strict=True)
            if one.device not in (None, HOST)
        ]
        self.current_stream = self.library.make_current_stream(self.device)
        has_guests = any(one.library is not self.library or one.library.arrays_carry_streams for _, one in self.on_gpu)
        self.is_ready = (lambda: False) if has_guests else self.backend.is_current  # to run with no care for streams

    def run(self, viewed: list[Viewed], arguments: dict[str, Any], stream: int, tried: int = 0) -> Any:
        """Tries each job, from the latest used."""
        if _ahead and self._for_any_size is None:
            self._for_any_size = self.backend.load(
                kernels_for_any_size(Request(self.op, self.options, viewed), self.backend.chip)
            )
        for job in self.jobs[tried:]:
            if (result := job(viewed, arguments, stream)) is not MISS:
                self._put_first(job)
                return result
        with guard.lock:
            job = write_job(self.op, self.options, viewed, self.backend, self._run_measured)
            self._put_first(job)
        result = job(viewed, arguments, stream)
        assert result is not MISS
        return result

    def _put_first(self, job: Job) -> None:
        if job is not self.latest:
            # A new list, as other threads may be walking this one.
            self.jobs = [job, *[other for other in self.jobs if other not in (job, _miss)]][
                : tuning.runtime.JOBS_IN_A_FAMILY
            ]
            self.latest = job

    def _run_measured(self, viewed: list[Viewed], arguments: dict[str, Any], stream: int, length: int) -> Any:
        """The call again, now that the data has given the length of its result."""
        viewed = [*viewed, LENGTHS.view(length, MEASURED)]
        self._measured = self._measured or Family(self.op, self.options, viewed)
        return self._measured.run(viewed, arguments, stream)

    @property
    def weight(self) -> int:
        """A user's function brings kernels that nothing else shares, and what it captured."""
        options = [option.fn if isinstance(option, Operator) else option for option in self.options]
        functions = [option for option in options if isinstance(option, Function)]
        return 1 + sum(
            tuning.runtime.FUNCTION_WEIGHT + (one.captured_bytes >> tuning.runtime.WEIGHT_BITS) for one in functions
        )


FAMILIES: dict[tuple, Family] = {}
_weights: dict[tuple, int] = {}


def add_family(key: tuple, op: Op, options: tuple, viewed: list[Viewed]) -> Family:
    """The oldest make way, and take with them the kernels and the operators that no other family holds."""
    op.check_hashable(options)
    family = Family(op, options, viewed)
    with guard.lock:
        while _weights and sum(_weights.values()) + family.weight > tuning.runtime.FAMILIES_WEIGHT:
            oldest = next(iter(_weights))
            del _weights[oldest]
            FAMILIES.pop(oldest, None)
        _weights[key] = family.weight
        return FAMILIES.setdefault(key, family)


@contextlib.contextmanager
def compiling_ahead() -> Iterator[None]:
    """Each family's next call is made to pass through `Family.run`, which spares the usual road a test."""
    with guard.lock:
        _ahead.append(None)
        for family in FAMILIES.values():
            family._put_first(_miss)
    try:
        yield
    finally:
        _ahead.pop()
