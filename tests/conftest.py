import collections
import gc
import importlib
import os
import tempfile
import zlib

# Before anything is compiled. Workers inherit it, and so share what they compile.
if "GPUPRIMS_CACHE_DIR" not in os.environ:
    _cache = tempfile.TemporaryDirectory(prefix="gpuprims-tests-")
    os.environ["GPUPRIMS_CACHE_DIR"] = _cache.name
os.environ.setdefault("GPUPRIMS_COMPILE_JOBS", "1")  # the tests keep the cores busy as it is
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import numpy as np
import pytest
import targets
from exhaustive import is_exhaustive

import gpuprims

gc.set_threshold(100_000)  # the compiler and the emulator make so many small objects that collecting them shows

_KINDS = ("cpu", "emulator", "compile", "gpu")
_EMULATOR = pytest.param(targets.Emulator, marks=pytest.mark.emulator, id="emulator")
_GPU = pytest.param(targets.Gpu, marks=pytest.mark.gpu, id="gpu")


def pytest_addoption(parser):
    parser.addoption("--require-gpu", action="store_true", help="fail, rather than skip, if there is no GPU")
    parser.addoption("--require-torch", action="store_true", help="likewise, without PyTorch or PyTorch Geometric")
    parser.addoption("--require-jax", action="store_true", help="likewise, without JAX")


def pytest_configure(config):
    if config.getoption("--require-gpu") and not gpuprims.cuda_available():
        raise pytest.UsageError("there is no usable GPU; `python -m gpuprims` says why")
    if config.getoption("--require-torch"):
        importlib.import_module("torch_geometric")
    if config.getoption("--require-jax"):
        importlib.import_module("gpuprims.jax")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if not any(item.get_closest_marker(kind) for kind in _KINDS):
            item.add_marker("cpu")
        if is_exhaustive(item.nodeid):
            item.add_marker("exhaustive")
        if item.get_closest_marker("gpu") and not gpuprims.cuda_available():
            item.add_marker(pytest.mark.skip("no GPU"))
        item.user_properties.append(("kind", next(kind for kind in _KINDS if item.get_closest_marker(kind))))


def pytest_terminal_summary(terminalreporter):
    reports = [report for outcome in ("passed", "failed") for report in terminalreporter.stats.get(outcome, [])]
    ran = collections.Counter(dict(report.user_properties).get("kind") for report in reports)
    terminalreporter.write_line("Ran " + ", ".join(f"{ran[kind]} {kind}" for kind in _KINDS) + " tests.")
    if "not exhaustive" in terminalreporter.config.getoption("markexpr"):
        terminalreporter.write_line("`make test-all` adds the exhaustive sweeps.")
    if not gpuprims.cuda_available():
        terminalreporter.write_line("The gpu tests were skipped: this machine has no usable GPU.")


@pytest.fixture(params=[pytest.param(targets.Cpu, id="cpu"), _EMULATOR, _GPU])
def gp(request):
    """The public functions on each backend, taking and giving NumPy arrays."""
    return request.param()


@pytest.fixture(params=[_EMULATOR, _GPU])
def kernels(request):
    """As `gp`, on the backends that run CUDA kernels."""
    return request.param()


@pytest.fixture(autouse=True)
def rng(request):
    """Each test has its own seed, for its data and for the emulator's schedule."""
    seed = zlib.crc32(request.node.name.encode())
    if request.node.get_closest_marker("emulator"):
        pytest.importorskip("greenlet", reason="the emulator needs greenlet")
        importlib.import_module("emulator.scheduler").chance.seed(seed)
    return np.random.default_rng(seed)


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request, torch, rng):
    """Of tensors. PyTorch is seeded too."""
    torch.manual_seed(int(rng.integers(2**31)))
    return request.param
