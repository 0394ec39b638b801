"""Compiling ahead: `precompile`, and `python -m gpuprims warm`."""

import logging
import re
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from offline import plan_of

import gpuprims as gp
from gpuprims import _warm
from gpuprims._backends import cache
from gpuprims._backends.cuda import kernels
from gpuprims._backends.cuda.setup import typical_chip
from gpuprims._runtime.arrays.described import Described, request_of
from gpuprims._runtime.other_sizes import kernels_for_any_size
from gpuprims._runtime.program import plain_program
from gpuprims._runtime.runner import code


def ids(length):
    return Described(length, "int64")


CALLS = {  # of two lengths
    "sum": lambda n, m: gp.sum(Described(n)),
    "strided cumsum": lambda n, m: gp.cumsum(Described(n, step=3)),
    "mean of rows": lambda n, m: gp.mean(Described((m, n), "bfloat16"), 1),
    "cumsum of columns": lambda n, m: gp.cumsum(Described((n, m)), 0),
    "argsort": lambda n, m: gp.argsort(ids(n)),
    "sort of rows": lambda n, m: gp.sort(Described((m, n))),
    "sum_by_key": lambda n, m: gp.sum_by_key(ids(n), Described(n)),
    "select": lambda n, m: gp.select(Described(n), Described(n, "bool")),
    "group_reduce": lambda n, m: gp.group_reduce(ids(n), Described(n), num_groups=m),
    "group_reduce of rows": lambda n, m: gp.group_reduce(ids(n), Described((n, 16)), num_groups=m),
    "segment_reduce": lambda n, m: gp.segment_reduce(Described(n), ids(m + 1)),
    "segment_sort": lambda n, m: gp.segment_sort(Described(n), ids(m + 1)),
    "topk": lambda n, m: gp.topk(Described(n), min(n, m)),
    "searchsorted": lambda n, m: gp.searchsorted(Described(m), Described(n)),
}


@pytest.mark.parametrize("name", CALLS)
def test_one_size_finds_the_kernels_of_all(rng, name):
    call = CALLS[name]
    found = set(map(repr, kernels_for_any_size(request_of(lambda: call(1000, 1000)), typical_chip((9, 0)))))
    for bits in rng.uniform(0, 27, 300):
        n, m = int(2**bits), int(2 ** rng.uniform(0, 27 - bits))
        assert {repr(launch.kernel) for launch in plan_of(lambda: call(n, m)).launches} <= found, (n, m)  # noqa: B023


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_nothing_compiles_after_precompile(device, rng, caplog, tmp_path, monkeypatch):
    """Even with no cache on disk, for a call that was seen before, and for one whose length the data gives."""
    (tmp_path / "file").touch()
    monkeypatch.setenv("GPUPRIMS_CACHE_DIR", str(tmp_path / "file"))
    caplog.set_level(logging.INFO, "gpuprims")

    def step(size):
        x = rng.integers(0, 1 + size // 2, size).astype(np.uint32)
        assert gp.cumsum(x, dtype="float64", device=device)[-1] == x.sum()
        assert gp.bincount(x, device=device).sum() == size

    step(3)
    with gp.precompile():
        step(3)
    assert re.fullmatch(r"compiled \w+\.\S+ for \S+ in \d+\.\d\d s", caplog.messages[0])
    caplog.clear()
    for bits in np.linspace(0, 22, 30):
        step(int(2**bits))
    assert caplog.messages == []


@pytest.mark.compile
def test_warming_for_a_gpu_that_is_not_here(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("GPUPRIMS_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(code, "_build", lambda *_: b"the runner")
    every = _warm._calls
    monkeypatch.setattr(_warm, "_calls", lambda *arguments: [next(every(*arguments))])
    assert _warm.warm(["bfloat16"], (8, 0), 2) + 1 == len(list(tmp_path.iterdir()))
    assert cache.read(code.recipe().description) == b"the runner"
    assert "compiling for sm_80: 100%" in capsys.readouterr().err
    for size in (1, 100, 1 << 27):
        (launch,) = plan_of(lambda: gp.sum(Described(size, "bfloat16")), (8, 0)).launches  # noqa: B023
        assert cache.read(kernels.toolchain((8, 0)).recipe(launch.kernel).description)


def test_warming_covers_a_notebooks_first_calls():
    x, wide, table, chip = Described(10**6), Described(10**6, "float64"), Described((1000, 1000)), typical_chip((9, 0))
    calls = [partial(function, values) for function in (gp.sum, gp.mean, gp.cumsum, gp.sort) for values in (x, wide)]
    calls += [partial(gp.sum, table, 0), partial(gp.mean, table, 1), partial(gp.select, x, Described(10**6, "bool"))]
    calls += [partial(function, ids(10**6)) for function in (gp.argsort, gp.unique, gp.bincount)]
    calls += [partial(gp.group_reduce, ids(10**6), x, op) for op in ("add", "mean", "max")]
    warmed = set(map(repr, _warm.wanted_kernels(["float32", "float64", "int64"], chip, bytes, 2)))
    for call in calls:
        assert set(map(repr, kernels_for_any_size(request_of(call), chip))) <= warmed, call


@pytest.mark.parametrize("device", [0, -1], ids=["a GPU", "the CPU"])
def test_every_call_to_warm_can_be_planned(device):
    for name in ("bool", "int64", "bfloat16"):
        for call in _warm._calls(name, device):
            assert plain_program(request_of(call), None if device else typical_chip((9, 0))).plan.launches


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--types real", "invalid choice"),
        ("--arch sm_50", "invalid choice"),
        ("--jobs 0", "1 or more"),
        ("", "cannot be warmed"),
    ],
)
def test_bad_warming(flags, message, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("GPUPRIMS_CACHE_DIR", str(tmp_path / "file"))
    done = subprocess.run([sys.executable, "-m", "gpuprims", "warm", *flags.split()], capture_output=True, text=True)
    assert done.returncode
    assert message in done.stderr
