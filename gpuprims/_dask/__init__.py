"""Dask arrays: our functions on each chunk, and Dask's graphs between them. Dask is imported only if one is seen."""

import sys
from typing import Any


def is_chunked(*arguments: Any) -> bool:
    kind = getattr(sys.modules.get("dask.array"), "Array", ())
    return any(is_chunked(*value) if type(value) is tuple else isinstance(value, kind) for value in arguments)


def refuse(**options: Any) -> None:
    for name, value in options.items():
        if value is not None:
            raise TypeError(f"{name} is not supported with Dask arrays, whose results are lazy; leave it out")
