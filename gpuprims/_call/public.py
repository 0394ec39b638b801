"""What every public function does before anything else."""

import functools
import sys
from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeVar, cast

Public = TypeVar("Public", bound=Callable)


def public(function: Public) -> Public:
    """Keeps `torch.compile` out: it cannot follow a call's insides, so its graph breaks around the call."""

    def entry(*arguments: Any, **keywords: Any) -> Any:
        if "torch._dynamo" in sys.modules and (compiler := sys.modules["torch"].compiler).is_dynamo_compiling():
            return compiler.disable(function)(*arguments, **keywords)
        return function(*arguments, **keywords)

    # Dynamo counts recompilations by code object, so each function has its own.
    own = FunctionType(entry.__code__.replace(co_name=function.__name__), globals(), closure=entry.__closure__)
    return cast(Public, functools.wraps(function)(own))
