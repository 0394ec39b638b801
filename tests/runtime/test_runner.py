"""Native code must be as safe as Python. Each call is made once first, since a first call takes the careful road."""

import contextlib
import gc
import os
import signal
import subprocess
import sys
import threading
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import psutil
import pytest
from targets import Emulator

import gpuprims as gp
from gpuprims._ops import reductions
from gpuprims._runtime import dispatch, families
from gpuprims._runtime.arrays.host import NUMPY


@pytest.fixture(
    params=["numpy", "cpu", pytest.param("cuda", marks=pytest.mark.gpu), pytest.param("cupy", marks=pytest.mark.gpu)]
)
def array(request):
    """Makes an array of one library."""
    if request.param in ("numpy", "cupy"):
        return pytest.importorskip(request.param).asarray
    torch = pytest.importorskip("torch")
    return lambda values: torch.as_tensor(np.asarray(values), device=request.param)


@contextlib.contextmanager
def no_careful_road():
    with mock.patch.object(dispatch, "_dispatch_with_care", side_effect=AssertionError("it left the runner")):
        yield


def test_a_usual_call_needs_no_help(array):
    def calls(length):
        x, ids = array(np.ones(2 * length, np.float32)), array(np.arange(length) % 3)
        assert gp.sum(x) == 2 * length
        assert gp.cumsum(x[::2], initial=1.0)[-1] == length + 1
        assert gp.group_reduce(ids, x[:length]).sum() == length
        assert gp.cumsum(x, out=x) is x

    calls(20)
    with no_careful_road():
        calls(21)


def test_tensors_are_read_natively_as_python_would(torch, device, rng):
    from gpuprims._runtime.arrays.torch_tensors import TORCH

    if not TORCH._exchange:
        pytest.skip("this PyTorch has no C exchange")
    base = torch.arange(4 * 6 * 8, device=device).reshape(4, 6, 8)
    tensors = [base, base[1:, ::2], base.permute(2, 0, 1), base[:1, :1], base[0, 0, 0], base[:, :1].expand(4, 5, 8)]
    tensors += [base[0, 0].to(kind) for kind in (torch.bool, torch.uint8, torch.int16, torch.float16, torch.bfloat16)]
    expected = [gp.max(tensor) for tensor in tensors]
    with no_careful_road(), mock.patch.object(torch.Tensor, "is_contiguous", side_effect=AssertionError):
        found = [gp.max(tensor) for tensor in tensors]
    assert found == expected == [tensor.max() for tensor in tensors]
    assert [one.dtype for one in found] == [tensor.dtype for tensor in tensors]


def test_lazy_tensors_are_resolved(torch, device):
    z = torch.tensor([1 + 2j, 3 + 4j], device=device)
    for _ in range(2):
        assert [gp.sum(one).item() for one in (z, z.conj(), z.imag, z.conj().imag)] == [4 + 6j, 4 - 6j, 6, -6]


def _mixed_calls(array):
    """Good calls, and calls that fail at each stage of the runner."""
    x, ids, out = array(np.ones(3, np.float32)), array([0, 5, 1]), array(np.zeros(3, np.float32))
    good = [
        lambda: gp.sum(x),
        lambda: gp.cumsum(x, initial=0.5, out=out),
        lambda: gp.group_reduce(ids, x, num_groups=6),
        lambda: gp.group_reduce(ids, x),
        lambda: gp.sum_by_key(ids, x),
    ]
    bad = [
        lambda: gp.group_reduce(ids, x, num_groups=5),
        lambda: gp.cumsum(x, initial=10**400, out=out),
        lambda: gp.sum(x, keepdims=[]),
    ]

    def once_each():
        for call in good:
            call()
        failures = 0
        for call in bad:
            try:
                call()
            except (IndexError, ValueError, TypeError):
                failures += 1
        assert failures == len(bad)

    return once_each, len(good + bad), (x, ids, out, x.dtype, ids.dtype, reductions.reduce, NUMPY, families.MISS)


@pytest.mark.parametrize("count", [8000, pytest.param(1_000_000, marks=pytest.mark.exhaustive)])
def test_calls_keep_no_reference_and_no_memory(array, count):
    once_each, calls, objects = _mixed_calls(array)
    objects += (None, True, False, -1, 1, "x", *families.FAMILIES.values())

    def state():
        gc.collect()
        references = np.array([sys.getrefcount(one) for one in objects])
        return references, sys.getallocatedblocks(), psutil.Process().memory_info().rss

    for _ in range(200):
        once_each()
    references, blocks, memory = state()
    for _ in range(count // calls):
        once_each()
    later_references, later_blocks, later_memory = state()
    assert (later_references - references)[:3].tolist() == [0, 0, 0]
    assert np.abs(later_references - references).max() < 100  # a fault would add or take one at each turn
    assert later_blocks - blocks < 500
    assert later_memory - memory < 8 << 20


def test_a_result_is_freed_at_once_and_so_is_scratch(array):
    x = array(np.ones(5000, np.float32))
    gp.cumsum(x, method="blelloch")
    tracemalloc.start()
    try:
        results = [weakref.ref(gp.cumsum(x, method="blelloch")) for _ in range(100)]
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert not any(result() is not None for result in results)
    assert held < x.nbytes


def test_running_out_of_memory_is_an_error_like_any_other(array):
    x = array(np.ones(2, np.float32))
    is_on_gpu = hasattr(x, "__cuda_array_interface__")  # whose grid holds fewer items than a host may promise room for
    for _ in range(3):
        assert gp.repeat(x, 3).shape == (6,)
        with pytest.raises(MemoryError):
            gp.repeat(x, 2**35 if is_on_gpu else 2**44)


def test_a_length_that_no_word_holds_is_refused(array):
    x = array([0, 1])
    for _ in range(2):
        assert gp.bincount(x, minlength=4).tolist() == [1, 1, 0, 0]
        with pytest.raises(MemoryError, match="too large"):
            gp.bincount(x, minlength=2**70)


def test_many_threads_with_sizes_of_their_own(array):
    def work(number):
        for length in range(2 + number, 600, 7):
            x, ids = array(np.full(length, number, np.float32)), array(np.arange(length) % 2)
            assert gp.cumsum(x)[-1] == gp.group_reduce(ids, x, num_groups=2).sum() == length * number
            with pytest.raises(IndexError):
                gp.group_reduce(ids + 1, x, num_groups=2)

    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(work, range(8)))
    finally:
        sys.setswitchinterval(usual)


def test_a_program_far_down_the_list_moves_to_the_front():
    families.FAMILIES.clear()
    arrays = [np.ones(shape, np.float32) for shape in np.ndindex(3, 3, 3)]  # sizes of 0 and 1 are cases of their own
    for x in arrays:
        gp.sum(x)
    (family,) = families.FAMILIES.values()
    oldest = family.programs.executables[-1]
    assert gp.sum(arrays[0]) == 0
    assert family.shortcut.executables[0] is oldest


@pytest.mark.emulator
def test_ctrl_c_ends_a_wait_and_the_mailbox_is_not_reused(monkeypatch):
    from emulator import driver, scheduler

    gp, ids = Emulator(), np.int32([0, 1, 1])
    free = gp.module("_backends.cuda.mailboxes")._free
    gp.bincount(ids)
    before = len(free)
    with monkeypatch.context() as stalled:
        stalled.setattr(scheduler, "run", lambda *_: None)
        stalled.setattr(driver, "is_idle", lambda _: signal.raise_signal(signal.SIGINT))
        with _python_handles_ctrl_c(), pytest.raises(KeyboardInterrupt):
            gp.bincount(ids)
    assert gp.bincount(ids).tolist() == [1, 2]
    assert len(free) == before - 1


@contextlib.contextmanager
def _python_handles_ctrl_c():
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)


@pytest.mark.gpu
def test_other_threads_run_during_a_wait_and_ctrl_c_ends_it(torch):
    ids = torch.tensor([0, 1, 1], device="cuda")
    gp.bincount(ids)
    torch.cuda._sleep(6 * 10**9)  # cycles
    queued = torch.cuda.Event()
    queued.record()
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
    with _python_handles_ctrl_c(), pytest.raises(KeyboardInterrupt):
        gp.bincount(ids)
    assert not queued.query()
    assert gp.bincount(ids).tolist() == [1, 2]


BUSY_TO_THE_END = """
import os, sys, threading, numpy as np, gpuprims as gp
x = np.ones(3000, np.float32)
if sys.argv[1] == "cuda":
    import cupy
    x = cupy.asarray(x)
gp.cumsum(x)

def work():
    while True:
        gp.cumsum(x)

for _ in range(4):
    threading.Thread(target=work, daemon=True).start()
for _ in range(5 if sys.argv[1] == "cpu" else 0):
    if not (child := os.fork()):
        os._exit(int(gp.cumsum(x)[6]))
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7
print(gp.cumsum(x)[-1])
"""


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_forking_and_ending_while_threads_are_inside_the_runner(device):
    assert subprocess.check_output([sys.executable, "-c", BUSY_TO_THE_END, device], text=True) == "3000.0\n"
