"""What every public function does before anything else."""

import functools
import sys
from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeVar, cast

from . import overrides

Public = TypeVar("Public", bound=Callable)

FUNCTIONS: dict[str, Callable] = {}  # by qualified name, as they were written


def public(function: Public) -> Public:
    """`torch.compile` cannot follow a call's insides, so it is shown PyTorch's tracer instead."""
    name = function.__qualname__

    def entry(*arguments: Any, **keywords: Any) -> Any:
        if "torch._dynamo" in sys.modules and sys.modules["torch"].compiler.is_dynamo_compiling():
            overrides.load("torch")
            return overrides.TRACERS["torch"](name, function, arguments, keywords)
        return function(*arguments, **keywords)

    # Dynamo counts recompilations by code object, so each function has its own.
    own = FunctionType(entry.__code__.replace(co_name=function.__name__), globals(), closure=entry.__closure__)
    FUNCTIONS[name] = function
    return cast(Public, functools.wraps(function)(own))
