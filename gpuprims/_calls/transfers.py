"""The `device` keyword: host arrays go to a GPU for one call, and the result comes back."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from .._arrays import library_of
from .._arrays.library import HOST, Layout
from .._core.views import View
from .job import mapped
from .layouts import OUTPUTS, lead_of, view_of, writable


def upload_to(device: Any, layouts: list[Layout]) -> int:
    """The GPU to which the arrays must be taken, or HOST if they stay where they are."""
    match = re.fullmatch(r"cpu|cuda(?::(\d+))?", str(device))
    if not match:
        raise ValueError(f"device is {device!r}; it must be None, 'cpu', 'cuda' or 'cuda:N'")
    lead = layouts[lead_of(layouts)] if layouts else None
    if lead and lead.device not in (None, HOST):
        if match[0] == "cpu" or (match[1] and int(match[1]) != lead.device):
            raise ValueError(f"device is {device!r} and {lead.argument} is on GPU {lead.device}; copy it there first")
        return HOST
    if match[0] == "cpu":
        return HOST
    from .._cuda.backend import current_ordinal

    return int(match[1]) if match[1] else current_ordinal()


def through_gpu(run: Callable[[dict], Any], arguments: dict[str, Any], ordinal: int, stream: Any) -> Any:
    from .._arrays.uploads import DeviceArray
    from .._cuda.runtime.streams import handle_of

    given = {argument: value for argument, value in arguments.items() if value is not None}
    if all(map(np.isscalar, given.values())):  # one must become an array, or nothing would lead to the GPU
        given |= {argument: np.asarray(given[argument]) for argument in list(given)[:1]}
    handle, outs = 0 if stream is None else handle_of(stream), {}
    for argument, value in given.items():
        _alive, address, fields = library_of(value, argument).view(value, argument)
        layout = Layout(*fields)
        view = view_of(layout, 0)
        if argument.partition("[")[0] in OUTPUTS:
            writable(value, layout)
            dense = View.dense(view.type, view.shape, 0)
            contents, address = layout.library.allocator(view.shape, view.type, None, HOST)(None, 0)
            layout.library.assign(contents, value)  # a call may leave part of it as it was
            given[argument] = DeviceArray.upload(dense, address, ordinal, layout.library, handle)
            outs[given[argument]] = value
        elif layout.device == HOST:
            given[argument] = DeviceArray.upload(view, address, ordinal, layout.library, handle)

    def brought_back(array: DeviceArray) -> Any:
        result = array.download(handle)
        if array not in outs:
            return result if result.ndim else array.home.present(result)
        array.home.assign(outs[array], result)
        return outs[array]

    return mapped(brought_back, run(given))
