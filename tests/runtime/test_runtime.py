"""Status buffers, epochs, capture and transfers, on the emulator and the GPU."""

import numpy as np
import pytest
from oracles import check, sample


def test_host_arrays_go_to_the_gpu_and_back(kernels, rng):
    gp, x = kernels.package, sample(rng, (20, 30), "int64")
    assert type(gp.sum(x[::-1, ::2], device="cuda")) is np.int64
    check(gp.sum(x[::-1, ::2], device="cuda"), x[::-1, ::2].sum())
    check(gp.cumsum(x.T, axis=1, device="cuda:0"), x.T.cumsum(1))
    assert gp.sum(5, device="cuda") == 5
    memory = np.zeros(6, ">i8")
    gp.cumsum([1, 2, 3], out=memory[::2], device="cuda")
    assert memory.tolist() == [1, 0, 3, 0, 6, 0]
    keys, sums = gp.sum_by_key(np.int32([1, 1, 2]), np.float32([1, 2, 4]), device="cuda")
    check(keys, np.int32([1, 2]))
    check(sums, np.float32([3, 4]))
    with pytest.raises(gp.NoDeviceError, match="no GPU 99"):
        gp.sum(x, device="cuda:99")


def test_host_and_gpu_arrays_do_not_mix(kernels):
    keys = kernels.upload(np.zeros(3, np.uint8))
    with pytest.raises(TypeError, match="values is on the host and keys is"):
        kernels.package.sum_by_key(keys, np.ones(3))
    with pytest.raises(ValueError, match="device is 'cpu'"):
        kernels.package.sum(keys, device="cpu")
    with pytest.raises(TypeError, match="stream is 'fast'"):
        kernels.package.sum(keys, stream="fast")


def test_epochs_run_out_and_start_again(kernels, rng, monkeypatch):
    monkeypatch.setattr(kernels.module("_backends.cuda.scratch"), "MAX_EPOCH", 2)
    for _ in range(5):
        x = sample(rng, kernels.long, "int64")
        check(kernels.cumsum(x), x.cumsum())


@pytest.mark.emulator
def test_status_buffers_are_bounded_in_number(monkeypatch):
    from targets import Emulator

    gp = Emulator()
    monkeypatch.setattr(gp.module("_backends.cuda.scratch"), "MAX_BUFFERS", 3)
    for stream in [*range(100, 110), 100]:
        assert gp.sum(np.ones(300, np.int64), stream=stream) == 300
    assert len(gp.module("_backends.cuda.backend").gpu(0).statuses.by_stream) == 3


@pytest.mark.emulator
def test_a_captured_call_brings_its_own_scratch(monkeypatch):
    from emulator import driver
    from targets import Emulator

    gp, x = Emulator(), np.arange(500)
    monkeypatch.setattr(driver, "capturing", {7})
    check(gp.cumsum(x, stream=7), x.cumsum())
    check(gp.cumsum(x, stream=7, method="blelloch"), x.cumsum())
    assert 7 not in gp.module("_backends.cuda.backend").gpu(0).statuses.by_stream
    with pytest.raises(ValueError, match="trim=False"):
        gp.sum_by_key(x, x, stream=7)


@pytest.mark.emulator
def test_scratch_that_cannot_be_allocated(monkeypatch):
    from emulator import heap
    from targets import Emulator

    gp, x = Emulator(), np.ones(300, np.int8)
    with monkeypatch.context() as patch:
        patch.setattr(heap, "limit", 1000)
        with pytest.raises(MemoryError):
            gp.sum(x, stream=55)
    assert gp.sum(x, stream=55) == 300


@pytest.mark.emulator
def test_a_small_call_of_one_launch_allocates_only_its_result(monkeypatch):
    from emulator import driver
    from targets import Emulator

    gp, sizes, allocate = Emulator(), [], driver.allocate
    rows, offsets = np.ones((40, 2), np.float32), np.int32([0, 30, 40])
    monkeypatch.setattr(driver, "allocate", lambda size: sizes.append(size) or allocate(size))
    for kept, stream in ((0, 201), (1 << 12, 202)):
        monkeypatch.setattr(gp.module("_tuning").runtime, "KEPT_WORKSPACE", kept)
        with gp.pretending():
            for _ in range(2):
                sizes.clear()
                check(gp.segment_reduce(rows, offsets, stream=stream), np.float32([[30, 30], [10, 10]]))
        assert len(sizes) == (3 if kept else 4)  # the two inputs, the result, and a workspace
