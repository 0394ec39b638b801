"""Without a GPU, notices a change in the order of combining, and so in the bits of float results.

The plans fix which items meet in which tile, and the emulator shows what a kernel does inside one. If a change is
meant, run this file as a program, with `PYTHONPATH=.:tests`, to record both again. Then record
`checksums.json` on a GPU.
"""

import json
import re
import zlib
from pathlib import Path

import numpy as np
import pytest
import targets
from offline import plan_of
from workload import inputs

import gpuprims as gp
from gpuprims._runtime.arrays.described import Described

SNAPSHOT = Path(__file__).parent / "orders.json"
SHAPES = ((1000,), (3_000_017,), (100_003, 3), (70, 9001), (5000, 40), (3, 70_000), (4, 3000, 100))
OFFSETS = Described(501, "int64")


def _works():
    for shape in SHAPES:
        for dtype in ("float32", "float64"):
            x, ids = Described(shape, dtype), Described(shape[0], "int32")
            for axis in range(len(shape)):
                for function in (gp.sum, gp.cumsum, gp.var):
                    yield f"{function.__name__} {dtype} {shape} {axis}", lambda f=function, x=x, a=axis: f(x, a)
            yield f"recursive {dtype} {shape}", lambda x=x: gp.sum(x, method="recursive")
            yield f"blelloch {dtype} {shape}", lambda x=x: gp.cumsum(x, method="blelloch")
            for function in (gp.sum_by_key, gp.scan_by_key):
                yield f"{function.__name__} {dtype} {shape}", lambda f=function, k=ids, x=x: f(k, x)
            for function in (gp.segment_reduce, gp.segment_scan):
                yield f"{function.__name__} {dtype} {shape}", lambda f=function, x=x: f(x, OFFSETS, check=False)
            for n in (100, 100_000):
                yield (
                    f"{n} groups {dtype} {shape}",
                    lambda i=ids, x=x, n=n: gp.group_reduce(i, x, num_groups=n, check=False),
                )


def _summary(launch):
    """The kernel, its grid, and a digest of the numbers in its configuration and its arguments."""
    config = launch.kernel.config
    name = (config.make if hasattr(config, "make") else launch.kernel.make).__name__.removeprefix("make_")
    numbers = re.findall(r"\b(?:items|radix_bits|window|group|table|warps|batch)=\d+", repr(config))
    words = [word for word in launch.words if isinstance(word, int)]
    return f"{name} {launch.tasks}x{launch.size} {zlib.crc32(repr((numbers, words)).encode()):08x}"


def plans():
    return {name: ", ".join(map(_summary, plan_of(work).launches)) for name, work in _works()}


def bits(backend):
    data = inputs(rows=backend.long // 40)
    x, keys, offsets = data["x"], data["keys"], data["offsets"]
    results = {
        "sum": backend.sum(x),
        "cumsum": backend.cumsum(x),
        "blelloch": backend.cumsum(x, method="blelloch"),
        "sum_by_key": backend.sum_by_key(keys, x).values,
        "scan_by_key": backend.scan_by_key(keys, x),
        "segment_reduce": backend.segment_reduce(x, offsets),
        "segment_scan": backend.segment_scan(x, offsets),
        "group_reduce": backend.group_reduce(data["ids"], x),
    }
    for name in ("wide", "narrow"):
        for axis in (0, 1):
            results[f"sum {name} {axis}"] = backend.sum(data[name], axis)
            results[f"cumsum {name} {axis}"] = backend.cumsum(data[name], axis)
    return {name: zlib.crc32(np.ascontiguousarray(result).tobytes()) for name, result in results.items()}


def test_the_plans_are_the_recorded_ones():
    assert plans() == json.loads(SNAPSHOT.read_text())["plans"]


@pytest.mark.parametrize("backend", [targets.Cpu, pytest.param(targets.Emulator, marks=pytest.mark.emulator)])
def test_the_bits_are_the_recorded_ones(backend):
    assert bits(backend()) == json.loads(SNAPSHOT.read_text())[backend.name]


if __name__ == "__main__":
    recorded = {"plans": plans()} | {backend.name: bits(backend()) for backend in (targets.Cpu, targets.Emulator)}
    SNAPSHOT.write_text(json.dumps(recorded, indent=1) + "\n")
