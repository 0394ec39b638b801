"""Care for devices and streams, which calls need with `stream=`, arrays of several libraries, or another GPU."""

import contextlib
from typing import Any

from .._backends.cuda import driver, holding
from .._backends.cuda.streams import handle_of
from .._backends.protocol import HOST
from .arrays.library import Viewed
from .families import Family


def run_among_streams(family: Family, viewed: list[Viewed], arguments: dict[str, Any], stream: Any) -> Any:
    """With `stream=`, ordering is the caller's business, except for arrays that say on which stream they are ready."""
    if family.device == HOST:
        if stream is None:
            return family.run(viewed, arguments, 0)
        raise ValueError(f"stream is {stream!r} and the arrays are on the host; pass device='cuda', or no stream")
    with family.library.on_device(family.device), family.backend.activated(), contextlib.ExitStack() as switches:
        handle = family.library.current_stream(viewed[family.lead].array) if stream is None else handle_of(stream)
        others: set[int] = set()  # streams that ours waits for, and that then wait for ours
        unaware = []  # arrays whose library would reuse their memory with no regard for our work
        for place, (name, library, *_) in family.on_gpu:
            array = viewed[place].array
            if stream is None or library.arrays_carry_streams:
                others.update(library.streams_of(array))
            if library.is_foreign or (stream is not None and library.current_stream(array) != handle):
                unaware.append((place, name, library))

        # Whatever the libraries make for this call, such as a resolved conjugate, they make on our stream.
        if stream is not None:
            for library in {library for _, _, library in unaware}:
                switches.enter_context(library.using(handle, family.device))
            for place, name, library in unaware:
                if not library.arrays_carry_streams:
                    viewed[place] = library.view(arguments[name], name)

        others.discard(handle)
        for other in others:
            driver.order(other, handle)
        try:
            return family.run(viewed, arguments, handle)
        finally:
            for other in others:
                driver.order(handle, other)
            arrays = [(viewed[place].array, library.memory_of(viewed[place].array)) for place, _, library in unaware]
            holding.hold([pair for pair in arrays if pair[1] is not None], handle)
