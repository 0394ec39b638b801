"""Making the floats that a function captures into its first parameters, so that new values need no new kernel.

Numba reads a function's bytecode, and takes whatever is not a parameter for a constant. So the bytecode is changed:
each read of such a float becomes a read of a parameter. Every instruction keeps its place, so jumps stay right.
"""

import dis
import functools
import struct
from types import CodeType
from typing import Any, NamedTuple

import numpy as np

from .captures import Constant, Node, Source

MOST_FLOATS = 16  # further ones are compiled in

_KINDS = float, np.dtype("float32"), np.dtype("float64")
_NOTHING = Constant(type(None), None)
_READ_PARAMETER, _NOP = dis.opmap["LOAD_FAST"], bytes([dis.opmap["NOP"], 0])


class Parameterised(NamedTuple):
    description: Node
    floats: tuple[Any, ...]  # the values of its first parameters


def with_floats_as_parameters(source: Node) -> Parameterised:
    """Of the function's own globals, closure and defaults. Those that its helpers or its tuples hold stay constants.

    So do those of a function that calls itself, declares its types, or has keyword-only parameters.
    """
    if not isinstance(source, Source) or source.parameters or source.typing:
        return Parameterised(source, ())
    code = source.code
    parameters = code.co_varnames[: code.co_argcount]
    defaults = dict(zip(parameters[len(parameters) - len(source.defaults) :], source.defaults, strict=True))
    cells = dict(zip(code.co_freevars, source.cells, strict=True))
    captured = dict(source.scope) | cells | defaults
    names = tuple([name for name, node in captured.items() if _is_float(node) and name not in parameters[:1]])
    names = names[:MOST_FLOATS]
    if not (names and (rewritten := _rewritten(code, names))):
        return Parameterised(source, ())

    without = source._replace(
        code=rewritten,
        scope=tuple([(name, node) for name, node in source.scope if name not in names]),
        cells=tuple([_NOTHING if name in names else node for name, node in cells.items()]),
        defaults=tuple([node for name, node in defaults.items() if name not in names]),
    )
    return Parameterised(without, tuple([_value_of(captured[name]) for name in names]))


def _is_float(node: Node) -> bool:
    return type(node) is Constant and (node.kind is float or (isinstance(node.kind, np.dtype) and node.kind in _KINDS))


def _value_of(node: Constant) -> Any:
    return struct.unpack("dd", node.value)[0] if node.kind is float else np.frombuffer(node.value, node.kind)[0]


@functools.lru_cache(maxsize=1024)
def _rewritten(code: CodeType, names: tuple[str, ...]) -> CodeType | None:
    """None where that cannot be done in place, or a function defined inside this one might read the floats too."""
    if code.co_cellvars or any(isinstance(constant, CodeType) for constant in code.co_consts):
        return None

    # Instructions name a variable by its slot: parameters come first, then other locals, then the closure.
    variables = (*(f"_captured_{name}" for name in names), *(name for name in code.co_varnames if name not in names))
    slots = {name: slot for slot, name in enumerate((*variables, *code.co_freevars))}
    slots |= {name: slot for slot, name in enumerate(names)}
    if len(variables) + len(code.co_freevars) > 256:
        return None

    steps, bytecode = list(dis.get_instructions(code)), bytearray(code.co_code)
    for step, stop in zip(steps, [*(step.offset for step in steps[1:]), len(bytecode)], strict=True):
        if step.opname in ("LOAD_GLOBAL", "LOAD_DEREF") and step.argval in names:
            is_called = step.opname == "LOAD_GLOBAL" and (step.arg or 0) & 1
            if is_called or (step.arg or 0) > 255:
                return None
            padding = _NOP * ((stop - step.offset) // 2 - 1)  # over the interpreter's own cache entries
            bytecode[step.offset : stop] = bytes([_READ_PARAMETER, slots[step.argval]]) + padding
        elif step.opcode in dis.haslocal and isinstance(step.argval, tuple):  # two slots, of four bits each
            first, second = (slots[name] for name in step.argval)
            if max(first, second) > 15:
                return None
            bytecode[step.offset + 1] = (first << 4) | second
        elif step.opcode in dis.haslocal or step.opcode in dis.hasfree:
            if step.opname in ("STORE_DEREF", "DELETE_DEREF"):
                return None
            bytecode[step.offset + 1] = slots[step.argval]

    added = len(variables) - len(code.co_varnames)
    return code.replace(
        co_code=bytes(bytecode),
        co_varnames=variables,
        co_nlocals=len(variables),
        co_argcount=code.co_argcount + added,
        co_posonlyargcount=0,
    )
