"""Looking through data before it is trusted: for the first bad entry, and for the lengths that results will need."""

from collections.abc import Callable
from typing import NamedTuple

from .._algorithms.validation import Check, Finding, validate
from .._model.plan import Plan
from .._model.views import Shape, View, Views

NewMailbox = Callable[[Shape], View]


class Validation(NamedTuple):
    arrays: Views | Callable[[Plan], Views]  # of one shape; or how to find them, if that takes work of its own
    numbers: tuple[int, ...]
    verdict: Callable  # compiled: (position, *entries, *numbers) -> a `Verdict`
    settle: Callable[..., int | None]  # (finding, *numbers): raises for a fault, and else gives the length, if any
    riding: Check | None = None  # if it has been left to the first kernel of the work

    def as_check(self, arrays: Views, new_mailbox: NewMailbox) -> Check:
        shape = arrays[0].shape
        source = View.positions("int64", shape), *arrays, *(View.number(number, shape) for number in self.numbers)
        return Check(source, self.verdict, new_mailbox((len(Finding._fields),)))

    def riding_as(self, check: Check) -> "Validation":
        """A rider's total is zero unless there is a fault, and the other words may then be an earlier call's."""

        def settle(found: Finding, *numbers: int) -> int | None:
            return self.settle(found, *numbers) if found.total else None

        return self._replace(settle=settle, riding=check)

    def plan(self, plan: Plan, new_mailbox: NewMailbox) -> View | None:
        """Returns the mailbox that will have the `Finding`, unless there is nothing to look at."""
        if self.riding:
            return self.riding.mailbox
        arrays = self.arrays(plan) if callable(self.arrays) else self.arrays
        if not arrays[0].size:
            return None
        check = self.as_check(arrays, new_mailbox)
        validate(plan, check)
        return check.mailbox


def settled_total(found: Finding, size: int, of: str) -> int:
    """The finding's total, which must be `size` unless that is negative, for not given."""
    if size >= 0 and size != found.total:
        raise ValueError(f"size is {size}; it must be {of}, {found.total}")
    return found.total
