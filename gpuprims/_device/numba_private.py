"""Every private member of Numba that we use. All are known in Numba 0.60 to 0.68."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import numba
from numba import types
from numba.core.typing.templates import builtin_registry


def type_of_global(value: Any) -> types.Type:
    """What compiled code sees when it names `value`. `typeof` alone does not know intrinsics or modules."""
    if isinstance(value, ModuleType):
        return types.Module(value)
    registered = (kind for known, kind in reversed(builtin_registry.globals) if known is value)
    return next(registered, None) or numba.typeof(value)


def compile_as(function: Callable, intrinsic: Any) -> None:
    """Compiled code that calls the plain `function` gets `intrinsic` instead."""
    builtin_registry.register_global(function, type_of_global(intrinsic))
