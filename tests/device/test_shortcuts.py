"""The shortcuts through Numba's front end change no kernel."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.compile
TESTS = Path(__file__).parents[1]

# Each way has a process of its own, since Numba keeps the device functions that it has compiled.
PROGRAM = """
import contextlib, sys
sys.path[:0] = sys.argv[2:]
import gpuprims as gp
from gpuprims._backends.cuda import compiler
from gpuprims._runtime.arrays.described import Described
from offline import plan_of

if sys.argv[1] == "without":
    assert compiler.shortcuts
    compiler.shortcuts = contextlib.nullcontext
x, keys = Described(1 << 24), Described(1 << 24, "int32")
for work in (lambda: gp.sum_by_key(keys, x), lambda: gp.scan(x, lambda a, b: max(a, b), method="blelloch")):
    for kernel in dict.fromkeys(launch.kernel for launch in plan_of(work).launches):
        print(compiler.compile_kernel(kernel, (9, 0)).ptx)
"""


def ptx(way):
    """Without its comments, Numba's unused globals, and mangled names, which count the functions compiled so far."""
    command = [sys.executable, "-c", PROGRAM, way, str(TESTS), str(TESTS.parent)]
    text = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    lines = re.sub(r"//.*|\.common \.global .*NumbaEnv.*|_ZN\w+", "", text).splitlines()
    declared = sorted(line for line in lines if line.lstrip().startswith(".shared"))  # in any order
    return declared + [line for line in lines if line.strip() and line not in declared]


def test_kernels_compile_to_the_same_ptx_without_the_shortcuts():
    with_them = ptx("with")
    assert sum(".entry" in line for line in with_them) >= 3
    assert with_them == ptx("without")
