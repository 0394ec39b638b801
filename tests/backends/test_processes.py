"""Forks, Ctrl-C and long lives. Most tests have a fresh process, and each a cache with no kernel."""

import contextlib
import subprocess
import sys
import time

import psutil
import pytest

from gpuprims._backends import building, cache, worker

OPENING = "import os, signal, sys, threading, time, numpy as np, gpuprims as gp\nx = np.float64([1, 2, 3])\n"


@pytest.fixture
def run(cache_with_the_runner):
    def run(program):
        return subprocess.check_output([sys.executable, "-c", OPENING + program], text=True, timeout=300)

    return run


@pytest.mark.parametrize("module", ["numba.core.types", "numba.cpython.numbers"])
def test_a_fork_while_another_thread_compiles(run, module):
    program = f"""
thread = threading.Thread(target=lambda: gp.cumsum(x))
thread.start()
while {module!r} not in sys.modules:
    time.sleep(0.001)
if not (child := os.fork()):
    signal.alarm(120)
    os._exit(int(gp.prod(x)))
print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
"""
    assert run(program) == "6\n"


@pytest.mark.parametrize("module", ["llvmlite.binding.ffi", "numba.core.types", "numba.cpython.numbers"])
def test_an_interrupt_while_the_first_call_imports(run, module):
    program = f"""
class Interrupter:
    def find_spec(self, name, *_):
        if name == {module!r}:
            sys.meta_path.remove(self)
            signal.raise_signal(signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)
sys.meta_path.insert(0, Interrupter())
try:
    gp.sum(x)
except KeyboardInterrupt:
    print("interrupted", gp.prod(x), signal.getsignal(signal.SIGINT) is signal.default_int_handler)
"""
    assert run(program) == "interrupted 6.0 True\n"


def test_new_operators_do_not_pile_up(run):
    program = """
import gc, psutil
from gpuprims._backends import building, worker
building.USERS_BUILDS_AT_HOME, worker.BUILDS_IN_A_WORKER, used = 2, 12, []
for number in range(24):
    assert gp.reduce(x, lambda a, b: a + b + number) == 6 + 2 * number
    gc.collect()
    used.append(psutil.Process().memory_info().rss)
try:
    gp.reduce(x, lambda a, b: a.nonsense)
except TypeError as error:
    print("nonsense" in str(error), len(psutil.Process().children()), (used[-1] - used[3]) // 20)
"""
    reported, workers, growth = run(program).split()
    assert (reported, workers) == ("True", "0")
    assert int(growth) < 300_000  # bytes for each; the compiler alone leaves 2 MB


SEVERAL_KERNELS = """
import logging, psutil
os.environ["GPUPRIMS_COMPILE_JOBS"] = "2"
def work():
    with gp.precompile():
        return gp.cumsum(np.ones((3, 2)), 0).sum() + gp.unique(x).size
"""


def test_workers_share_the_compiling_and_end_with_their_caller(run):
    """The caller is a daemon in a script with no guard, and it ends without cleaning up."""
    program = """
import multiprocessing
from gpuprims._backends import building
def daemon():
    at_home, logged, timed = [], [], building.timed
    building.timed = lambda build: at_home.append(build) or timed(build)
    logging.getLogger("gpuprims").setLevel("INFO")
    logging.getLogger("gpuprims").addFilter(logged.append)
    print(work(), len(at_home) < len(logged), psutil.Process().children()[0].pid, flush=True)
process = multiprocessing.get_context("fork").Process(target=daemon, daemon=True)
process.start()
process.join()
"""
    total, is_shared, child = run(SEVERAL_KERNELS + program).split()
    assert (total, is_shared) == ("15.0", "True")
    with contextlib.suppress(psutil.NoSuchProcess):
        deadline = time.monotonic() + 60
        while psutil.Process(int(child)).status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.1)


@pytest.mark.parametrize(
    ("mishap", "printed"),
    [("signal.raise_signal(signal.SIGINT)", "interrupted []\n15.0\n"), ("child.kill()", "15.0\n")],
    ids=["Ctrl-C", "a worker is killed"],
)
def test_a_mishap_while_workers_compile(run, mishap, printed):
    program = f"""
def once(record):
    for child in psutil.Process().children():
        logging.getLogger("gpuprims").removeFilter(once)
        {mishap}
signal.signal(signal.SIGINT, signal.default_int_handler)
logging.getLogger("gpuprims").setLevel("INFO")
logging.getLogger("gpuprims").addFilter(once)
try:
    work()
except KeyboardInterrupt:
    print("interrupted", psutil.Process().children())
print(work())
"""
    assert run(SEVERAL_KERNELS + program) == printed


def test_a_first_large_call_while_the_program_ends(run):
    program = "import atexit; gp.sum(np.ones(5000)); atexit.register(lambda: print(gp.sum(np.ones(1 << 21))))"
    assert run(program) == "2097152.0\n"


@pytest.mark.parametrize(
    ("executable", "is_frozen"),
    [("/app/python", True), ("/usr/bin/uwsgi", False), ("/app/python-editor", False), ("", False), (None, False)],
)
def test_an_app_that_is_not_python_is_never_started(monkeypatch, tmp_path, executable, is_frozen):
    monkeypatch.setenv("GPUPRIMS_CACHE_DIR", str(tmp_path))
    assert cache.read("a") is None  # the cache takes stock of this Python before it is disguised
    monkeypatch.setattr(subprocess, "Popen", lambda command, **_: pytest.fail(f"it starts {command[0]}"))
    monkeypatch.setattr(sys, "executable", executable)
    monkeypatch.setattr(sys, "frozen", is_frozen, raising=False)
    worker.POOL.dismiss()
    recipes = [building.Recipe(word, word, word.encode) for word in "abc"]
    assert dict(building.fetch_all(recipes, jobs=3)) == {"a": b"a", "b": b"b", "c": b"c"}


@pytest.mark.parametrize("size", [10, 1_000_000], ids=["a request that a buffer holds", "a long one"])
def test_a_dead_worker_does_not_take_its_caller_along(run, size):
    """Command-line tools often restore the default action of SIGPIPE, which is to die."""
    program = f"""
import functools, psutil
from gpuprims._backends.worker import POOL
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
def share():
    shares = POOL.share([functools.partial(bytes, b"x" * {size})], 1, bytes, joins_in=False)
    return [built and len(built.content) for _, built in shares]
print(share())
(child,) = psutil.Process().children()
child.kill()
while child.status() != psutil.STATUS_ZOMBIE:
    time.sleep(0.01)
print(share(), signal.getsignal(signal.SIGPIPE) == signal.SIG_DFL, signal.pthread_sigmask(signal.SIG_BLOCK, []))
"""
    assert run(program) == f"[{size}]\n[None] True set()\n"
