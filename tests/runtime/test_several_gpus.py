"""A second GPU, which the emulator stands in for. It fails a launch or a free in the wrong context."""

import contextlib
import gc
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
from targets import Emulator

from gpuprims._backends.cuda import driver as real_driver

pytestmark = pytest.mark.emulator


@pytest.fixture
def gp(monkeypatch):
    from emulator import driver

    monkeypatch.setattr(driver, "devices", 2)
    yield Emulator()
    driver.set_context(driver.primary_context(0))


def test_each_call_runs_on_its_own_gpu_and_leaves_the_current_one(gp):
    from emulator import driver

    x, ids = np.arange(500), np.arange(500) % 3
    for current in (0, 1):
        driver.set_context(driver.primary_context(current))
        for device in ("cuda:1", "cuda:0") * 2:
            assert gp.package.cumsum(x, device=device).tolist() == x.cumsum().tolist()
            assert gp.package.bincount(ids, device=device).tolist() == [167, 167, 166]
            assert driver.current_device() == current


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_status_memory_is_freed_in_its_own_context(gp):
    from emulator import driver

    gp.package.cumsum(np.arange(500), device="cuda:1")
    buffers = gp.module("_backends.cuda.backend").gpu(1).statuses.by_stream
    (address,) = (buffer.address for buffer in buffers.values())
    assert driver.owners[address] == 1
    buffers.clear()
    assert address not in driver.owners


def test_a_dropped_kernel_is_unloaded_in_its_own_context():
    calls, context = [], mock.Mock()
    with (
        mock.patch.object(real_driver, "current_context", context),
        mock.patch.object(real_driver, "_call", lambda name, *_: calls.append((name, context()))),
        mock.patch.dict(real_driver.LoadedKernel._dropped, clear=True),
    ):
        for context.return_value in (1, 2, 1):
            real_driver.LoadedKernel(b"", "kernel", None)
            gc.collect()
    assert [where for name, where in calls if name == "cuModuleUnload"] == [1]


class _LazyCuda:
    """`torch.cuda`, which allocates on its own current device, and sets the driver's only when it must."""

    def __init__(self, driver):
        self.driver, self.current = driver, 0

    def device_count(self):
        return 2

    def current_device(self):
        return self.current

    @contextlib.contextmanager
    def device(self, ordinal):
        previous, self.current = self.current, ordinal
        self.driver.set_context(self.driver.primary_context(ordinal))
        yield
        self.current = previous


def test_a_tensors_result_is_on_its_gpu_whatever_the_driver_thinks(gp, torch, monkeypatch):
    from emulator import driver, heap

    tensors, cuda = gp.module("_runtime.arrays.torch_tensors"), _LazyCuda(driver)

    def empty(shape, strides, dtype):
        address = heap.allocate(8 * shape[0])
        return SimpleNamespace(device=cuda.current, data_ptr=lambda: address)

    class OnSecondGpu(torch.Tensor):
        is_cuda, address = True, heap.allocate(24)

        def get_device(self):
            return 1

        def data_ptr(self):
            return self.address

    monkeypatch.setattr(tensors, "torch", SimpleNamespace(**vars(torch) | {"cuda": cuda}))
    bare = tensors.BareAllocator(empty, None, lambda made: made.data_ptr())
    monkeypatch.setattr(tensors.Torch, "bare_allocator", lambda *_: bare)
    monkeypatch.setattr(tensors.private, "raw_stream", lambda _: 0)
    heap.write(OnSecondGpu.address, np.int64([1, 2, 3]).tobytes())
    x = torch.zeros(3, dtype=torch.int64).as_subclass(OnSecondGpu)
    for _ in range(3):
        with cuda.device(1):  # as making a tensor there does. Afterwards the driver stays on that GPU
            pass
        result = gp.package.cumsum(x)
        assert (result.device, cuda.current) == (1, 0)
        assert np.frombuffer(heap.read(result.data_ptr(), 24), np.int64).tolist() == [1, 3, 6]
