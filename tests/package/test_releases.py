"""What users of earlier releases hold still works: their pickles, imports and calls.

`releases/` has a record of each, made by its own code: `PYTHONPATH=<its checkout> python <this file>`.
"""

import base64
import importlib
import inspect
import json
import pickle
import pkgutil
from pathlib import Path

import numpy as np
import pytest

import gpuprims as gp

FOLDER = Path(__file__).parent / "releases"
RELEASES = {path.stem: json.loads(path.read_text()) for path in sorted(FOLDER.glob("*.json"))}
Parameter = inspect.Parameter

DATES = np.array(["2020-01-02", "NaT", "1960-05-06", "2020-01-02"], "datetime64[D]")
OBJECTS = {
    "Operator": lambda: gp.Operator(max, 0, True),
    "NoDeviceError": lambda: gp.NoDeviceError("none"),
    "Runs": lambda: gp.sum_by_key([7, 7, 2, 2], [1.0, 2.0, 3.0, 4.0]),
    "Runs of rows": lambda: gp.sum_by_key([[7, 7], [2, 3]], [[1.0, 2.0], [3.0, 4.0]]),
    "Groups": lambda: gp.Groups([2, 0, 2, 3]),
    "Groups that drop items": lambda: gp.Groups([2, -1, 2, 0], 4, drop_negative=True),
    "Groups from offsets": lambda: gp.Groups.from_offsets([0, 3, 3, 4]),
    "Groups by keys": lambda: gp.group_by([30, 10, 30, 20]),
    "Groups by dates": lambda: gp.group_by(DATES),
    "Groups by tuples": lambda: gp.group_by((np.array([1, 1, 0, 1]), DATES)),
}


def behaviour(thing):
    if isinstance(thing, gp.Operator):
        return [thing.fn, thing.identity, thing.commutative, gp.scan([3, 1, 4], thing, exclusive=True)]
    if isinstance(thing, gp.Runs):
        return [*thing, thing.count, thing.offsets]
    if isinstance(thing, Exception):
        return thing.args
    x = np.array([1.0, 2.0, 4.0, 8.0])
    sums = thing.reduce(x)
    attributes = [thing.num_groups, thing.ids, thing.counts, thing.offsets, thing.order, thing.keys]
    return [*attributes, sums, thing.gather(sums)]


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([parameter.replace(annotation=Parameter.empty) for parameter in parameters]))


def public_names():
    """Each as a dotted path, with its signature if it is a function."""
    modules = [name for _, name, _ in pkgutil.iter_modules(gp.__path__, "gpuprims.") if "._" not in name]
    for module in map(importlib.import_module, ["gpuprims", *modules]):
        for name in module.__all__:
            thing = getattr(module, name)
            yield f"{module.__name__}:{name}", signature(thing) if inspect.isfunction(thing) else None
            if inspect.isclass(thing) and module is gp:
                for member in (member for member in vars(thing) if member == "__init__" or member[0] != "_"):
                    found = getattr(thing, member)
                    yield f"gpuprims:{name}.{member}", signature(found) if inspect.isroutine(found) else None


@pytest.mark.parametrize(
    ("release", "name"), [(release, name) for release, record in RELEASES.items() for name in record["pickles"]]
)
def test_pickles_open(release, name):
    old, new = pickle.loads(base64.b64decode(RELEASES[release]["pickles"][name])), OBJECTS[name]()
    assert type(old) is type(new)
    assert repr(behaviour(old)) == repr(behaviour(new)) == repr(behaviour(pickle.loads(pickle.dumps(old))))


def _admits(new, old):
    """Whether a function of the signature `new` takes all calls of `old`, with the same defaults."""
    now, then = (inspect.signature(eval(f"lambda {text[1:-1]}: None")).parameters for text in (new, old))
    positional = [name for name, parameter in then.items() if parameter.kind < Parameter.KEYWORD_ONLY]
    added = [parameter for name, parameter in now.items() if name not in then]
    return (
        list(now)[: len(positional)] == positional
        and all(now.get(name) == parameter for name, parameter in then.items())
        and all(parameter.default is not Parameter.empty for parameter in added)
    )


@pytest.mark.parametrize(
    ("release", "module"),
    sorted({(release, path.partition(":")[0]) for release, record in RELEASES.items() for path in record["names"]}),
)
def test_public_names_take_the_same_calls(release, module):
    if "torch" in module:
        pytest.importorskip("torch")
    for path, old in RELEASES[release]["names"].items():
        if path.startswith(f"{module}:"):
            thing = pkgutil.resolve_name(path)
            assert old is None or _admits(signature(thing), old), path


if __name__ == "__main__":
    objects = {name: make() for name, make in OBJECTS.items() if hasattr(gp, name.split()[0])}
    pickles = {name: base64.b64encode(pickle.dumps(thing)).decode() for name, thing in objects.items()}
    record = {"pickles": pickles, "names": dict(public_names())}
    (FOLDER / f"{gp.__version__}.json").write_text(json.dumps(record, indent=1) + "\n")
