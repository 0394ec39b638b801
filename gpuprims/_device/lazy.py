"""Device code as algorithms import it: `from .._device.lazy import cuda, load, store`, at the top of the file.

A call served from the cache must not load Numba, and every other module here does. So each name is a stand-in, which
imports the real thing when a factory first uses it or Numba first types it.
"""

import functools
import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .block import *
    from .bytes import *
    from .checks import *
    from .folds import *
    from .lanes import *
    from .lookback import *
    from .memory import *
    from .merging import *
    from .ptx import *
    from .searches import *
    from .staging import *
    from .statistics import *
    from .thread import *
    from .tile import *
    from .warp import *

# Searched in this order, so that a CPU's loops never load numba-cuda.
_FOR_BOTH = ("memory", "folds", "thread", "checks", "searches", "merging", "bytes", "statistics", "lanes")
_FOR_THE_GPU = ("ptx", "warp", "block", "staging", "tile", "lookback")


class _StandIn:
    def __init__(self, name: str) -> None:
        self._name = name

    @functools.cached_property
    def _real(self) -> Any:
        for place in (*_FOR_BOTH, *_FOR_THE_GPU):
            module = importlib.import_module(f".{place}", __package__)
            if hasattr(module, self._name):
                return getattr(module, self._name)
        raise ImportError(f"there is no device code called {self._name}")

    @functools.cached_property
    def _numba_type_(self) -> Any:
        """What Numba asks of an object that it does not know. It then compiles a use of the real thing."""
        return importlib.import_module(".numba_private", __package__).type_of_global(self._real)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self._real(*arguments, **keywords)

    def __getattr__(self, name: str) -> Any:
        # `typing` and `inspect` look for private names, and `pickle` asks every module for names like `torch.strided`.
        if name.startswith("_") or self._name != "cuda":
            raise AttributeError(name)
        return getattr(self._real, name)


if not TYPE_CHECKING:

    def __getattr__(name: str) -> _StandIn:
        if name.startswith("_"):
            raise AttributeError(name)
        return globals().setdefault(name, _StandIn(name))
