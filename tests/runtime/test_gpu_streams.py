"""Memory is read while it is still its owner's, temporaries are made on the right stream, and graphs are plain."""

import gc
import weakref

import numpy as np
import pytest
from workload import capturing, keep_busy

import gpuprims as gp

pytestmark = pytest.mark.gpu
N = 1 << 20
CYCLES = 200_000_000


def test_pinned_host_arrays_are_read_before_the_call_returns(torch):
    x = torch.ones(1000, device="cuda")
    for as_given in (lambda tensor: tensor, lambda tensor: tensor.numpy()) * 2:  # the first round compiles
        offsets = torch.tensor([0, 100, 1000]).pin_memory()
        torch.cuda._sleep(CYCLES)
        sums = gp.segment_reduce(x, as_given(offsets), check=False)
        offsets[1] = 7
        assert sums.tolist() == [100, 900]


def test_a_conjugate_is_resolved_on_the_calls_stream(torch):
    other = torch.cuda.Stream()
    for value in (1, 2, 3):
        z, out = (
            torch.full((1000,), value * (1 + 1j), device="cuda"),
            torch.zeros(1000, dtype=torch.cfloat, device="cuda"),
        )
        torch.cuda.synchronize()
        torch.cuda._sleep(CYCLES)
        total = gp.sum(z.conj(), stream=other)
        gp.cumsum(z, out=out.conj(), stream=other)
        with torch.cuda.stream(other):
            assert total.item() == out[-1].item() == value * (1000 - 1000j)


@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_an_input_dropped_after_a_call_on_another_stream_is_not_reused(torch, cupy, library):
    full = (
        (lambda v: torch.full((N,), v, device="cuda")) if library == "torch" else lambda v: cupy.full(N, v, "float32")
    )
    other = cupy.cuda.Stream(non_blocking=True)
    for _ in range(2):
        x = full(1.0)
        torch.cuda.synchronize()
        with other:
            keep_busy(cupy)
        total = gp.sum(x, stream=other)
        del x
        others = [full(0.0) for _ in range(4)]
        other.synchronize()
        assert total.item() == len(others[0])


def test_an_input_is_let_go_once_the_work_is_done(torch):
    other = torch.cuda.Stream()
    total = gp.sum(torch.ones(4, device="cuda"), stream=other)
    x = torch.ones(N, device="cuda")
    torch.cuda.synchronize()
    total = gp.sum(x, stream=other)
    torch.cuda.synchronize()
    assert total.item() == N
    before = torch.cuda.memory_allocated()
    del x
    assert torch.cuda.memory_allocated() <= before - 4 * N


def test_the_stream_of_an_interface_is_ordered_both_ways_without_a_wait(cupy):
    producer, x = cupy.cuda.Stream(non_blocking=True), cupy.zeros(N, "float32")

    class Exported:
        __cuda_array_interface__ = x.__cuda_array_interface__ | {"stream": producer.ptr, "version": 3}

    for value in (1, 2):
        cupy.cuda.Device().synchronize()
        with producer:
            keep_busy(cupy)
            x.fill(value)
        with cupy.cuda.Stream(non_blocking=True):
            keep_busy(cupy)
            keep_busy(cupy)
            total = gp.sum(Exported())
            waited = producer.done
            with producer:
                x.fill(-1)
            assert total == value * N
    assert not waited


def _node_kinds(graph):
    from cuda.bindings import driver

    handle = driver.CUgraph(graph.raw_cuda_graph())
    nodes = driver.cuGraphGetNodes(handle, driver.cuGraphGetNodes(handle)[2])[1]
    assert driver.cuGraphClone(handle)[0] == driver.CUresult.CUDA_SUCCESS
    return {driver.cuGraphNodeGetType(node)[1].name for node in nodes}


def test_pytorchs_graphs_hold_only_kernels(torch):
    x, graph = torch.ones(N, device="cuda"), torch.cuda.CUDAGraph(keep_graph=True)
    with capturing(torch, graph):
        results = [gp.cumsum(x) for _ in range(10)] + [gp.cumsum(x, method="blelloch"), gp.argsort(x) + 1]
    assert _node_kinds(graph) == {"CU_GRAPH_NODE_TYPE_KERNEL"}
    for value in (1, 2):
        x.fill_(value)
        litter = [torch.full((size,), -1, device="cuda") for size in (1 << 8, 1 << 12, 1 << 18, N)]
        graph.replay()
        assert [result[-1].item() for result in results] == [value * N] * 11 + [N]
        assert all((tensor == -1).all() for tensor in litter)


def test_tensors_in_another_librarys_graph_do_not_borrow_scratch(torch, cupy):
    x, out = torch.ones((2, N), device="cuda")
    torch.cuda.synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture(cupy.cuda.runtime.streamCaptureModeRelaxed)
        gp.cumsum(x, out=out, method="blelloch", stream=stream)
        graph = stream.end_capture()
        with torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
            litter = [torch.full((size,), -1.0, device="cuda") for size in (N // 8, N // 7, N // 6) * 3]
            graph.launch(stream)
            assert out[-1].item() == N
            assert all((tensor == -1).all() for tensor in litter)


def test_a_graph_keeps_its_kernels(torch):
    from gpuprims._runtime.families import FAMILIES

    def kernels_of(x, op):
        FAMILIES.clear()
        result = gp.scan(x, op)
        (family,) = FAMILIES.values()
        return result, weakref.ref(family.options[0].fn)

    x, graph = torch.ones(100, device="cuda"), torch.cuda.CUDAGraph()
    with capturing(torch, graph):
        result, captured = kernels_of(x, lambda a, b: a + b + 0.0)
    assert kernels_of(x, lambda a, b: max(a, b) + 0.0)[0][-1] == 1
    FAMILIES.clear()
    gc.collect()
    assert gp.scan(x, lambda a, b: min(a, b) + 0.0)[-1] == 1  # which unloads what has been dropped
    graph.replay()
    assert result[-1] == 100
    assert captured()


def test_a_fault_leaves_out_alone(torch):
    ids, x, out = (
        torch.tensor([0, 5, 1], device="cuda"),
        torch.ones(3, device="cuda"),
        torch.full((2,), 7.0, device="cuda"),
    )
    for keywords in ({}, {"out": out}) * 100:
        with pytest.raises(IndexError, match="5 at flat position 1"):
            gp.group_reduce(ids, x, num_groups=2, **keywords)
    assert out.tolist() == [7, 7]
    np.testing.assert_array_equal(gp.bincount(ids).cpu(), [1, 1, 0, 0, 0, 1])
