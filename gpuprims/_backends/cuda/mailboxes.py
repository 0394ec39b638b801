"""How a kernel tells the host a few numbers: it writes them into pinned memory, and the host watches for them.

That spares a copy and a synchronisation, and lets the host go on while later work is still running.
"""

import ctypes
from typing import Any

from ..protocol import EMPTY_MAILBOX, MAILBOX_WORDS
from . import driver

_AT_ONCE = 64

_free: list[tuple[Any, int]] = []
close_mailbox = _free.append


def open_mailbox(stream: int) -> tuple[Any, int]:
    if stream and driver.is_capturing(stream):
        raise ValueError(
            "this call must wait for the GPU, and a CUDA graph is being captured; "
            "pass whichever it takes of trim=False, check=False, size=, num_groups= and initial="
        )
    try:
        words, address = mailbox = _free.pop()
    except IndexError:
        first = driver.allocate_pinned(8 * MAILBOX_WORDS * _AT_ONCE)
        addresses = range(first, first + 8 * MAILBOX_WORDS * _AT_ONCE, 8 * MAILBOX_WORDS)
        _free.extend(((ctypes.c_int64 * MAILBOX_WORDS).from_address(address), address) for address in addresses)
        return open_mailbox(stream)
    words[0] = EMPTY_MAILBOX
    return mailbox, address


def read_mailbox(mailbox: Any, count: int, stream: int) -> list[int]:
    words = mailbox[0]
    # Asking after the stream lets other threads run, and raises if a kernel has failed.
    while words[0] == EMPTY_MAILBOX and not driver.is_idle(stream):
        pass
    numbers = words[:count]
    assert numbers[0] != EMPTY_MAILBOX
    return numbers
