"""Looking through data before it is trusted: for the first bad entry, and for the lengths that results will need."""

from collections.abc import Callable
from typing import NamedTuple

from .._algorithms.validation import Finding, validate
from .._model.plan import Plan
from .._model.views import Shape, View, Views


class Validation(NamedTuple):
    arrays: Callable[[Plan], Views]  # of one shape; finding them may take work of its own
    numbers: tuple[int, ...]
    verdict: Callable  # compiled: (position, *entries, *numbers) -> (fault, position, value, amount)
    settle: Callable[..., int | None]  # (finding, *numbers): raises for a fault, and else gives the length, if any

    def plan(self, plan: Plan, new_mailbox: Callable[[Shape], View]) -> View | None:
        """Returns the mailbox that will have the `Finding`, unless there is nothing to look at."""
        arrays = self.arrays(plan)
        if not arrays[0].size:
            return None
        mailbox, numbers = new_mailbox((len(Finding._fields),)), (View.number(n, arrays[0].shape) for n in self.numbers)
        validate(plan, (*arrays, *numbers), self.verdict, mailbox)
        return mailbox


def settled_total(found: Finding, size: int, of: str) -> int:
    """The finding's total, which must be `size` unless that is negative, for not given."""
    if size >= 0 and size != found.total:
        raise ValueError(f"size is {size}; it must be {of}, {found.total}")
    return found.total
