"""What the checks of ids and of offsets share."""

from .._algorithms.validation import Checks
from .._backends.protocol import HOST
from .._model.views import View
from .._runtime.call import Call


def riding_checks(call: Call) -> Checks:
    """Takes over the checks declared so far, which the next step must then carry in its first launch.

    The host hears of a fault only when the work has been queued, so none rides in a call that writes to `out`.
    """
    if call.device == HOST or call.outputs or call.measuring:
        return ()
    checks = []
    for place, validation in enumerate(call.validations):
        if not callable(validation.arrays) and validation.arrays[0].size:
            checks.append(validation.as_check(validation.arrays, call.mailbox))
            call.validations[place] = validation.riding_as(checks[-1])
    return tuple(checks)


def as_given(value: int, array: View) -> int:
    """An entry that came through a mailbox, whose words are signed."""
    return value % 2**64 if array.type == "uint64" else value
