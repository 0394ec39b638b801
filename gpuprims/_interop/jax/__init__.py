"""JAX: calls on tracers. A plain call on concrete arrays never comes here.

| file | job |
| --- | --- |
| `calls.py` | what a call may be under a trace, and its gradient by the rules in `_gradients/` |
| `primitive.py` | the one primitive that stands for any op: its results, `vmap`, and its lowering |
| `programs.py` | planning a lowered call, and filing its program under a digest |
| `handler.py`, `structures.py` | the native function that XLA calls, which finds that program and runs it |
| `arrays.py`, `trees.py` | JAX's arrays, and our records as pytrees |

This file is loaded in any program that has JAX, whatever its version, so it imports the others only when they are used.
"""

from typing import Any

import jax

from ..._backends import guard
from ..._runtime.op import Op
from ..._runtime.overrides import OVERRIDES
from .. import JAX
from . import trees  # noqa: F401 (it registers them)

OLDEST = (0, 10, 2)


def require_recent() -> None:
    if jax.__version_info__ < OLDEST:
        oldest = ".".join(map(str, OLDEST))
        raise TypeError(f"JAX is {jax.__version__}, and gpuprims needs {oldest} or later inside it; upgrade it")


def _override(op: Op, arguments: dict[str, Any], options: tuple, device: Any, stream: Any) -> Any:
    require_recent()
    with guard.uninterrupted():
        from .calls import traced_call

    return traced_call(op, arguments, options, device, stream)


OVERRIDES[JAX, None] = _override
