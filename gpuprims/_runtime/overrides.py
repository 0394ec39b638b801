"""The door for other frameworks: for arrays of its own type, a framework's function runs in place of an op.

A module under `_interop/` fills these tables from above, and is loaded when it is first needed.
"""

import importlib
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from .arrays import BY_TYPE
from .op import Op

Override = Callable[[Op, dict[str, Any], tuple, Any, Any], Any]  # as `dispatch`
Tracer = Callable[[str, Callable, tuple, dict[str, Any]], Any]  # (its name, a public function, arguments, keywords)


class Framework(NamedTuple):
    module: str  # where its array type is defined
    array_type: str
    interop: str  # our module, which registers its overrides
    array_name: str  # for messages
    is_asked_for: bool = False  # whether its arrays are plain memory, unless viewing one raises `NeedsOverride`
    joins_early: bool = False  # whether our module is loaded even before one of its arrays is seen


FRAMEWORKS: list[Framework] = []
OVERRIDES: dict[tuple[Framework, Op | None], Override] = {}  # None stands for every op
TRACERS: dict[str, Tracer] = {}  # by the framework's module: what its compiler sees in place of a public function


def override_for(op: Op, arguments: dict[str, Any], is_asked_for: bool = False) -> Override | None:
    for framework in FRAMEWORKS:
        if framework.is_asked_for != is_asked_for or framework.module not in sys.modules:
            continue
        kind = getattr(sys.modules[framework.module], framework.array_type, ())  # it may be half imported
        if kind and framework.joins_early and not _registered(framework, op):
            load(framework.module)
        for name, value in arguments.items():
            if isinstance(value, kind):
                if found := _registered(framework, op) or load(framework.module) or _registered(framework, op):
                    return found
                raise TypeError(
                    f"{name} is {framework.array_name}, which this function does not take; "
                    "compute it first if it fits in memory"
                )
    return None


def is_overridden(value: Any) -> bool:
    """Whether it is a framework's stand-in for an array, with no data yet."""
    if type(value) in BY_TYPE:
        return False
    frameworks = (one for one in FRAMEWORKS if not one.is_asked_for)
    return any(isinstance(value, getattr(sys.modules.get(one.module), one.array_type, ())) for one in frameworks)


def _registered(framework: Framework, op: Op) -> Override | None:
    return OVERRIDES.get((framework, op)) or OVERRIDES.get((framework, None))


def load(module: str) -> Any:
    """Has the framework that is defined in this module register itself."""
    importlib.import_module(next(framework.interop for framework in FRAMEWORKS if framework.module == module))


load._dynamo_marked_constant = True  # type: ignore[attr-defined]  # `torch.compile` runs it, rather than tracing it
