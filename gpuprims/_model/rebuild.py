"""From a description (`captures.py`) back to a function, whose helpers are compiled whatever decorator they had."""

import collections
import functools
import struct
from collections.abc import Callable
from types import CellType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from .captures import (
    Again,
    Constant,
    Container,
    EnumClass,
    EnumMember,
    Frozen,
    Module,
    Node,
    Source,
    TupleClass,
    Typing,
)

Jit = Callable[[Callable], Callable]


class Compiler(NamedTuple):
    """Numba, set up for one backend."""

    jit: Jit
    return_type: Callable[[Any, tuple], Any]  # of a jitted function, for these argument types
    declare: Callable[[Any, Typing], None]  # holds a jitted function to what its own decorator declared
    most_captured_bytes: int
    on_gpu: bool = False


def rebuild(description: Node, compiler: Compiler) -> Any:
    met: list[Any] = []
    typed: list[tuple[Callable, Typing]] = []

    def built(node: Node) -> Any:
        match node:
            case Constant(kind, value) if isinstance(kind, np.dtype):
                return np.frombuffer(value, kind)[0]
            case Constant(kind, value) if kind in (float, complex):
                real, imaginary = struct.unpack("dd", value)
                return real if kind is float else complex(real, imaginary)
            case Container(TupleClass() as kind, items):
                return built_class(kind)(*map(built, items))
            case Container(kind, items):
                return slice(*map(built, items)) if kind is slice else kind(map(built, items))
            case TupleClass() | EnumClass():
                return built_class(node)
            case EnumMember(owner, value):
                return built_class(owner)(built(value))
            case Frozen():
                return node.array
            case Again(number):
                return met[number]
            case Module(name, attributes):
                met.append(module := ModuleType(name))
                vars(module).update({name: built(member) for name, member in attributes})
                return module
            case Source():
                return built_function(node)
        return node.value

    @functools.cache
    def built_class(node: TupleClass | EnumClass) -> Any:
        if isinstance(node, EnumClass):
            return node.base(node.name, [(name, built(value)) for name, value in node.members])
        return collections.namedtuple(node.name, node.fields, rename=True, defaults=built(node.defaults))

    def built_function(source: Source) -> Callable:
        number = len(met)
        met.append(None)
        scope: dict[str, Any] = {"__builtins__": {}}
        cells = tuple(CellType() for _ in source.cells)
        function = FunctionType(source.code, scope, None, tuple(map(built, source.defaults)) or None, cells)
        function.__kwdefaults__ = {name: built(member) for name, member in source.keyword_defaults} or None

        # It is jitted before its scope is filled, so that it can name itself. Numba reads the scope later.
        met[number] = jitted = compiler.jit(function)
        scope.update({name: built(member) for name, member in source.scope})
        for cell, member in zip(cells, source.cells, strict=True):
            cell.cell_contents = built(member)
        if source.typing:
            typed.append((jitted, source.typing))
        return jitted

    root = built(description)
    for jitted, typing in typed:
        compiler.declare(jitted, typing)
    return root
