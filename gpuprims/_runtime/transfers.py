"""The `device` keyword: host arrays go to a GPU for one call, and the result comes back."""

import ctypes
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from .._backends.cuda import driver
from .._backends.cuda.backend import current_ordinal, gpu
from .._backends.cuda.streams import handle_of
from .._backends.protocol import HOST
from .._model.views import View, element_strides
from .arguments import Argument, lead_of, read_one
from .arrays.uploads import DeviceArray
from .call import mapped
from .op import OUTPUT, Op
from .overrides import is_overridden


def upload_to(device: Any, arguments: list[Argument]) -> int | None:
    """The GPU to which the arrays must be taken, unless they stay where they are."""
    match = re.fullmatch(r"cpu|cuda(?::(\d+))?", str(device))
    if not match:
        raise ValueError(f"device is {device!r}; it must be None, 'cpu', 'cuda' or 'cuda:N'")
    lead = arguments[lead_of(arguments)] if arguments else None
    if lead and lead.device not in (None, HOST):
        if match[0] == "cpu" or (match[1] and int(match[1]) != lead.device):
            raise ValueError(f"device is {device!r} and {lead.name} is on GPU {lead.device}; copy it there first")
        return None
    if match[0] == "cpu":
        return None
    return int(match[1]) if match[1] else current_ordinal()


def through_gpu(op: Op, run: Callable[[dict], Any], arguments: dict[str, Any], ordinal: int, stream: Any) -> Any:
    given = {name: value for name, value in arguments.items() if name not in op.lengths}
    if all(map(np.isscalar, given.values())):  # one must become an array, or nothing would lead to the GPU
        given |= {name: np.asarray(given[name]) for name in list(given)[:1]}
    handle, outs = 0 if stream is None else handle_of(stream), {}
    for name, value in given.items():
        seen, argument = read_one(value, name)
        _, library, device, view, _ = argument
        if op.role_of(name) is OUTPUT:
            argument.check_writable(value)
            contents, address = library.allocator(view.type, None, HOST)(
                view.shape, element_strides(view.shape), None, 0
            )
            library.assign(contents, value)  # a call may leave part of it as it was
            given[name] = DeviceArray.upload(View.dense(view.type, view.shape, 0), address, ordinal, library, handle)
            outs[given[name]] = value
        elif device == HOST:
            given[name] = DeviceArray.upload(view, seen.address, ordinal, library, handle)

    def brought_back(array: DeviceArray) -> Any:
        result = array.download(handle)
        if array not in outs:
            return result if result.ndim else array.home.present(result)
        array.home.assign(outs[array], result)
        return outs[array]

    return mapped(brought_back, run(arguments | given))


def read_number(array: Any, stream: Any, cure: str) -> Any:
    """A 0-d result as a NumPy scalar, once it is ready. `cure` says how a traced call can do without."""
    if is_overridden(array):
        raise TypeError(f"this call needs a number from data that is being traced; {cure}")
    seen, (_, library, device, view, _) = read_one(array, "x")
    if device is None:
        return array
    number = np.empty((), view.type)
    if device == HOST:
        ctypes.memmove(number.ctypes.data, seen.address, number.nbytes)
    else:
        with gpu(device).activated():
            handle = library.current_stream(array) if stream is None else handle_of(stream)
            driver.copy(number.ctypes.data, seen.address, number.nbytes, handle)
            driver.synchronize(handle)
    return number[()]
