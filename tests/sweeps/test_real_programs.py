"""Every public function among the things that real programs do: other libraries, streams, graphs and threads."""

import importlib.util
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from targets import Gpu
from workload import BY_NAME, CALLS, EXAMPLES, WAITING, capturing, checksum, inputs, keep_busy, moved

import gpuprims as gp
from gpuprims._backends.cuda import scratch

EVERY = CALLS | WAITING
# All but those that take exponentials use only IEEE arithmetic, so their bits are the same under any compiler too.
# A null has yet to be recorded on a GPU.
RECORDED = json.loads((Path(__file__).parents[1] / "checksums.json").read_text())
gpu, stress = pytest.mark.gpu, pytest.mark.stress


def test_the_workload_has_every_function():
    functions = {name for name in gp.__all__ if name.islower()} - {"clear_cache", "cuda_available", "precompile"}
    assert set(EVERY) == functions | {"Groups"} == set(RECORDED)
    assert len(BY_NAME) == len(EXAMPLES)


def test_the_cpu_draws_the_tokens_that_any_gpu_must():
    assert checksum(CALLS["sample"](moved(inputs(), lambda array: array))) == RECORDED["sample"]


@gpu
@pytest.mark.parametrize("name", EVERY)
def test_in_a_real_program(cupy, torch, name, monkeypatch):
    """One test for each function, so that each kernel is compiled by one worker."""
    call, host = EVERY[name], inputs()
    data = moved(host, cupy.asarray)
    with ThreadPoolExecutor(1) as fresh_thread:
        expected = fresh_thread.submit(lambda: checksum(call(data))).result()
    assert RECORDED[name] in (expected, None), f"{name}: {expected}"

    def fill_pools_with_ones():
        for size in (1 << 9, 1 << 14, 1 << 19, 1 << 22):
            junk = [(cupy.ones(size, "int32"), torch.ones(size, dtype=torch.int32, device="cuda")) for _ in range(4)]
            del junk

    from gpuprims._device.numba_cuda import cuda

    for convert in (cupy.asarray, lambda array: torch.as_tensor(array, device="cuda"), cuda.to_device):
        fill_pools_with_ones()
        assert checksum(call(moved(host, convert))) == expected

    if importlib.util.find_spec("jax"):
        from_jax = moved(host, importlib.import_module("jax").device_put)
        from_jax.target = data.target  # JAX's arrays cannot be written
        assert checksum(call(from_jax)) == expected

    with monkeypatch.context() as patch:
        patch.setattr(scratch, "MAX_EPOCH", 64)
        assert {checksum(call(data)) for _ in range(20)} == {expected}

    _check_side_streams(cupy, torch, call, data, expected)
    if name in CALLS:
        _check_graphs(cupy, torch, call)
    if RECORDED[name] is None:
        pytest.skip(f"it repeats here, but no checksum is recorded for other GPUs to match; {name}: {expected}")


def _check_side_streams(cupy, torch, call, data, expected):
    """The right data arrives only after slow work on the side stream."""
    from gpuprims._device.numba_cuda import cuda

    of_cupy, of_torch, of_numba = cupy.cuda.Stream(non_blocking=True), torch.cuda.Stream(), cuda.stream()
    for stream, current, seen in [
        (of_cupy, of_cupy, lambda array: array),
        (of_torch, torch.cuda.stream(of_torch), lambda array: torch.as_tensor(array, device="cuda")),
        (of_numba, cupy.cuda.Stream.null, lambda array: cuda.as_cuda_array(array).bind(of_numba)),
    ]:
        stale = moved(inputs(seed=1), cupy.asarray)
        theirs = moved(vars(stale), seen)
        cupy.cuda.Device().synchronize()
        with stream if stream is of_cupy else cupy.cuda.Stream.from_external(stream):
            keep_busy(cupy)
            for key, array in vars(stale).items():
                array.data.copy_from_device_async(getattr(data, key).data, array.nbytes)
        with current:
            assert checksum(call(theirs)) == expected


def _check_graphs(cupy, torch, call):
    versions = [moved(inputs(seed), cupy.asarray) for seed in range(3)]
    expected = [checksum(call(version)) for version in versions]
    data = moved(inputs(), cupy.asarray)
    tensors = moved(vars(data), lambda array: torch.as_tensor(array, device="cuda"))
    with cupy.cuda.Stream() as stream:
        stream.begin_capture()
        from_cupy = call(data)
        cupy_graph = stream.end_capture()
    torch_graph = torch.cuda.CUDAGraph()
    with capturing(torch, torch_graph):
        from_torch = call(tensors)

    for turn in range(100):
        for key, array in vars(data).items():
            array.data.copy_from_device_async(getattr(versions[turn % 3], key).data, array.nbytes)
        cupy_graph.launch()
        call(versions[0])
        torch_graph.replay()
        assert checksum(from_cupy) == checksum(from_torch) == expected[turn % 3]


@gpu
def test_jax_arrays_are_taken_without_a_copy_and_outlive_the_work(cupy):
    jnp = pytest.importorskip("jax.numpy")
    host = inputs()
    from gpuprims._runtime.arrays import library_of

    x = jnp.asarray(host["x"])
    assert library_of(x, "x").view(x, "x")[2] == x.unsafe_buffer_pointer()
    assert gp.sum(jnp.ones(4096, jnp.bfloat16), dtype="float32") == 4096

    with cupy.cuda.Stream(non_blocking=True):
        gp.sum(x)
        keep_busy(cupy)
        total = gp.sum(jnp.ones(1 << 20))
        others = [jnp.zeros(1 << 20).block_until_ready() for _ in range(4)]
        assert total == others[0].size


@gpu
@stress
@pytest.mark.parametrize("name", EVERY)
def test_the_same_bits(cupy, name):
    """Over 1,000 runs, and at each pointer offset that the types allow. `test_same_bits` has the others."""
    call, host = EVERY[name], inputs(rows=700)
    data = moved(host, cupy.asarray)
    expected = checksum(call(data))
    assert {checksum(call(data)) for _ in range(1000)} == {expected}
    for offset in range(16):
        assert checksum(call(moved(host, lambda a, k=offset: _shifted(cupy, a, k - k % a.itemsize)))) == expected


def _shifted(cupy, array, offset):
    memory = cupy.empty(array.nbytes + 16, "uint8")
    shifted = cupy.ndarray(array.shape, array.dtype, memory.data + offset if offset else memory.data)
    shifted.set(array)
    return shifted


@gpu
@pytest.mark.parametrize(
    "name",
    ["sum", "cumsum", "sum_by_key", "scan_by_key", "segment_reduce", "segment_scan", "select", "sort", "sort_by_key"],
)
def test_each_family_at_every_byte_offset_and_by_the_portable_path(cupy, name):
    host = inputs()
    for offset in range(16):
        assert checksum(CALLS[name](moved(host, lambda a, k=offset: _shifted(cupy, a, k)))) == RECORDED[name]
    with Gpu().loading(asynchronous=False, bulk=False):
        assert checksum(CALLS[name](moved(host, cupy.asarray))) == RECORDED[name]


@gpu
@stress
def test_eight_threads_for_a_minute_beside_a_hog(cupy):
    data = [moved(inputs(seed), cupy.asarray) for seed in range(8)]
    expected = [{name: checksum(call(own)) for name, call in EVERY.items()} for own in data]
    start, used = time.monotonic(), []
    halfway = threading.Barrier(8, action=lambda: used.append(cupy.cuda.Device().mem_info[0]))

    def hog():
        with cupy.cuda.Stream(non_blocking=True) as stream:
            while time.monotonic() < start + 60:
                keep_busy(cupy, blocks=200, threads=1024)  # most of the GPU's room for threads
                stream.synchronize()

    def work(own, wanted):
        with cupy.cuda.Stream(non_blocking=True):
            for until in (20, 60):
                while time.monotonic() < start + until:
                    assert {name: checksum(call(own)) for name, call in EVERY.items()} == wanted
                halfway.wait(60)

    with ThreadPoolExecutor(9) as pool:
        for done in [pool.submit(hog), *(pool.submit(work, *pair) for pair in zip(data, expected, strict=True))]:
            done.result(180)
    assert used[0] - used[1] < 16 << 20


@gpu
@stress
@pytest.mark.parametrize("n", [2**31 - 1, 2**32 + 1])
def test_more_items_than_32_bits_count(cupy, n):
    cupy.get_default_memory_pool().free_all_blocks()
    if cupy.cuda.Device().mem_info[0] < 11 * n:
        pytest.skip("not enough GPU memory")
    x, probes = cupy.zeros(n, "uint8"), [0, 2**30, n - 2, n - 1]
    x[0] = x[-1] = 1
    assert gp.sum(x) == gp.sum(x, method="recursive") == 2
    assert gp.argmax(x[1:]) == n - 2
    for method in ("auto", "blelloch"):
        assert gp.cumsum(x, dtype="uint8", method=method)[probes].tolist() == [1, 1, 1, 2]
    assert gp.run_length_encode(x).values.tolist() == [1, n - 2, 1]
    assert gp.flatnonzero(x).tolist() == [0, n - 1]
    cupy.get_default_memory_pool().free_all_blocks()
    ones = cupy.broadcast_to(x[:1], n)
    assert gp.scan_by_key(x, ones, dtype="uint8")[probes].tolist() == [1, 0, (n - 2) % 256, 1]
    assert gp.segment_reduce(ones, [0, 5, n - 1, n]).tolist() == [5, n - 6, 1]
    assert gp.segment_scan(x, [0, 1, n], dtype="uint8")[probes].tolist() == [1, 0, 0, 1]
    assert gp.select(x, lambda value: value < 1).size == n - 2
    assert gp.bincount(x).tolist() == [n - 2, 2]
    assert gp.sort(x)[[0, n - 3, n - 2]].tolist() == [0, 0, 1]
    assert gp.segment_sort(x, [0, n - 9, n])[[0, n - 11, n - 10, n - 2, n - 1]].tolist() == [0, 0, 1, 0, 1]
    assert gp.segment_reduce(x, [0, n - 2, n], "median").tolist() == [0, 0.5]
    assert gp.quantile(x, [0.5, 1]).tolist() == [0, 1]
    assert gp.repeat(x[:2], [n - 1, 1])[[n - 2, n - 1]].tolist() == [1, 0]
    taken, offsets = gp.take_strings(x, [0, 3, n], [1, 0])
    assert (offsets.tolist(), taken[n - 5 :].tolist()) == ([0, n - 3, n], [0, 1, 1, 0, 0])
    assert gp.copy_ranges(x, [n - 1], taken, [n - 1], [1])[-1] == 1
    del x, ones, taken
    cupy.get_default_memory_pool().free_all_blocks()
