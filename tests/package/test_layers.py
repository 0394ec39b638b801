"""Imports point down, and never in a circle. Those inside functions count too."""

import ast
import graphlib
from pathlib import Path

import gpuprims

ROOT = Path(gpuprims.__file__).parent
LAYERS = (
    "__main__",
    "_warm",
    "",
    "frameworks",
    "_interop",
    "_gradients",
    "public",
    "_core",
    "_ops",
    "_runtime",
    "_algorithms",
    "_backends",
    "_device",
    "_model",
    "_tuning",
)


def name_of(path):
    return ".".join(part for part in path.relative_to(ROOT).with_suffix("").parts if part != "__init__")


MODULES = {name_of(path): path for path in ROOT.rglob("*.py")}


def imports_of(path):
    package, found = path.relative_to(ROOT).parent.parts, set()
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            assert not any(alias.name.startswith("gpuprims") for alias in node.names), f"{path} must import relatively"
        elif isinstance(node, ast.ImportFrom) and node.level:
            base = [*package[: len(package) - node.level + 1], *filter(None, [node.module])]
            members = (".".join([*base, alias.name]) for alias in node.names)
            found |= {member if member in MODULES else ".".join(base) for member in members}
        elif isinstance(node, ast.ImportFrom) and node.module.startswith("gpuprims"):
            assert package[:1] == ("torch_scatter",), f"{path} must import relatively"  # that one may be aliased
            found.add(node.module.removeprefix("gpuprims."))
    return found


IMPORTS = {name: imports_of(path) for name, path in MODULES.items()}


def layer(name):
    top = name.partition(".")[0]
    if top in ("torch", "torch_scatter", "jax"):
        return "frameworks"
    return "public" if top[:1].isalpha() else top


def test_no_import_points_up():
    pairs = [(name, other) for name, others in IMPORTS.items() for other in others]
    assert ("reductions", "_runtime.dispatch") in pairs
    assert ("_algorithms.reduce.recursive", "_device.lazy") in pairs
    assert [pair for pair in pairs if LAYERS.index(layer(pair[0])) > LAYERS.index(layer(pair[1]))] == []


def test_no_circle():
    assert len(list(graphlib.TopologicalSorter(IMPORTS).static_order())) == len(MODULES)


def test_algorithms_import_device_code_in_one_way():
    for name in MODULES:
        if layer(name) == "_algorithms":
            assert {other for other in IMPORTS[name] if layer(other) == "_device"} <= {"_device.lazy"}, name


def test_algorithms_know_no_backend():
    used = {layer(other) for name, others in IMPORTS.items() if layer(name) == "_algorithms" for other in others}
    assert used == {"_algorithms", "_device", "_model", "_tuning"}
