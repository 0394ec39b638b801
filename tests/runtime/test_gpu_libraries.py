"""Each library's own arrays and streams, on a real GPU."""

import numpy as np
import pytest
from workload import keep_busy

import gpuprims as gp

pytestmark = pytest.mark.gpu
N = 1_000_003


def test_cupy(cupy):
    x = cupy.ones(N, cupy.float32)
    total = gp.reduce(x, cupy.add)
    assert type(total) is cupy.ndarray
    assert total.shape == ()
    assert total == N
    runs = gp.sum_by_key(cupy.arange(N, dtype=cupy.int32) // 1000, x)
    assert runs.count.shape == ()
    assert runs.values.data.mem.size < 8 * 1001 + 512


def test_torch(torch):
    x = torch.ones(N, device="cuda")
    assert torch.equal(gp.cumsum(x), torch.arange(1, N + 1, device="cuda").float())
    assert gp.sum(x.byte()).dtype == torch.int64
    assert gp.sum(x[:4096].bfloat16()).item() == 4096
    assert gp.sum(torch.tensor([1 + 2j], device="cuda").conj()).item() == 1 - 2j
    keys, sums = gp.sum_by_key(torch.tensor([3, 3, 4], dtype=torch.int32, device="cuda"), x[:3])
    assert (keys.tolist(), sums.tolist()) == ([3, 4], [2, 1])
    assert gp.sum(x.cpu(), device="cuda").device.type == "cpu"
    assert gp.cumsum(x[:0]).shape == (0,)


def test_numba():
    from gpuprims._device.numba_cuda import cuda

    for stream in (0, cuda.stream()):
        x = cuda.to_device(np.ones(N, np.float32), stream=stream)
        result = gp.cumsum(x[1:])
        assert cuda.is_cuda_array(result)
        assert result.copy_to_host()[-1] == N - 1
        assert gp.sum(x).copy_to_host() == N
        for keys in ([5, 5, 5, 6], [1, 2, 3, 4]):
            runs = gp.sum_by_key(cuda.to_device(np.int32(keys), stream=stream), x[:4])
            assert runs.values.copy_to_host().tolist() == np.unique(keys, return_counts=True)[1].tolist()
        assert gp.cumsum(x[:0]).shape == (0,)
        assert gp.sum(cuda.to_device(np.ones((3, 4), np.float32, order="F")), 0).copy_to_host().tolist() == [3] * 4


def test_jax_and_the_bare_interface_give_cupy(cupy):
    class Bare:
        owner = cupy.ones(5, cupy.float32)
        __cuda_array_interface__ = owner.__cuda_array_interface__

    assert type(gp.cumsum(Bare())) is cupy.ndarray
    x = pytest.importorskip("jax.numpy").full(N, 2**30, "int32")
    assert gp.sum(x).item() == N * 2**30
    with pytest.raises(TypeError, match="cannot be written"):
        gp.cumsum(x, out=x)


def test_cupy_side_stream(cupy):
    x, stream = cupy.zeros(N, cupy.float32), cupy.cuda.Stream(non_blocking=True)
    cupy.cuda.Device().synchronize()
    for value in (1, 2):  # the first round compiles, for longer than the GPU stays busy
        with stream:
            keep_busy(cupy)
            x.fill(value)
            current = gp.sum(x)
        named = gp.sum(x, stream=stream)
        waited = stream.done
        stream.synchronize()
        assert current == named == value * N
    assert not waited


def test_torch_side_stream_and_a_mix_of_libraries(torch, cupy):
    x, keys, stream = torch.zeros(N, device="cuda"), cupy.zeros(N, cupy.int32), torch.cuda.Stream()
    gp.sum(x).item()
    gp.sum_by_key(keys, cupy.asarray(x))
    with torch.cuda.stream(stream):
        torch.cuda._sleep(100_000_000)
        x.fill_(1)
        current = gp.sum(x)
    named = gp.sum(x, stream=stream)
    with torch.cuda.stream(stream):
        assert current.item() == named.item() == N
        with cupy.cuda.Stream(non_blocking=True):
            keep_busy(cupy)
            keys[N // 2 :] = 1
            assert gp.sum_by_key(keys, x).values.tolist() == [N // 2, N - N // 2]


def test_out_of_memory_is_survived(cupy, torch):
    for one in (cupy.broadcast_to(cupy.ones(1, cupy.float32), 2**40), torch.ones(1, device="cuda").expand(2**40)):
        with pytest.raises(MemoryError):
            gp.cumsum(one)
        assert gp.sum(one[:100]).item() == 100


def test_an_operator_that_raises_cannot_hang_the_gpu(cupy):
    def refuses_negatives(a, b):
        if b < 0:
            raise ValueError
        return a + b

    x = cupy.ones(N, cupy.int32)
    x[N // 2] = -1
    assert gp.scan(x, refuses_negatives)[1000] == 1001


@pytest.mark.parametrize("size", [1000, N])
def test_back_to_back_calls_see_each_others_results(cupy, size):
    """Launches overlap on recent GPUs, with each other and with another library's."""
    start = np.arange(size, dtype=np.uint32)
    x, y, expected = cupy.asarray(start), cupy.empty(size, np.uint32), start
    for _ in range(2):  # the first round compiles; the second is all queued before any of it runs
        keep_busy(cupy)
        for _ in range(20):
            gp.cumsum(x, out=y)
            gp.cumsum(y, reverse=True, out=x)
            x += 1
        for _ in range(20):
            expected = expected.cumsum(dtype=np.uint32)[::-1].cumsum(dtype=np.uint32)[::-1] + 1
    np.testing.assert_array_equal(x.get(), expected)
