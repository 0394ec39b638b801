"""The door for other frameworks: for arrays of its own type, a framework's function runs in place of an op.

A module under `_interop/` fills this table from above, and is loaded when one of its arrays is first seen.
"""

import importlib
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from .call import Op

Override = Callable[[dict[str, Any], tuple, Any, Any], Any]  # as `dispatch`, without the op


class Framework(NamedTuple):
    module: str  # where its array type is defined
    array_type: str
    interop: str  # our module, which registers its overrides
    array_name: str  # for messages


FRAMEWORKS: list[Framework] = []
OVERRIDES: dict[tuple[Framework, Op], Override] = {}


def override_for(op: Op, arguments: dict[str, Any]) -> Override | None:
    for framework in FRAMEWORKS:
        kind = getattr(sys.modules.get(framework.module), framework.array_type, ())
        for name, value in arguments.items():
            if isinstance(value, kind):
                importlib.import_module(framework.interop)
                if (framework, op) in OVERRIDES:
                    return OVERRIDES[framework, op]
                raise TypeError(
                    f"{name} is {framework.array_name}, which this function does not take; "
                    "compute it first if it fits in memory"
                )
    return None
