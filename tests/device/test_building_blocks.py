"""Users' own kernels, launched in the ordinary way, on the emulator and the GPU."""

import math
import re
from pathlib import Path

import numpy as np
import pytest
from oracles import TYPES, check, merge_intervals, precise, same_bits, sample

from gpuprims._model import dtypes

pytestmark = pytest.mark.filterwarnings("ignore:.*(Host array used|Grid size)")
INTERVAL = (np.int32, np.int32)
GUIDE = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs" / "kernels.md").read_text(), re.DOTALL)


@pytest.mark.parametrize("number", range(1, len(GUIDE)))
def test_the_guide(kernels, number):
    source = re.sub(r"^(\w+)\[(\d+, \d+)\]\(", r"launch(\1, \2, ", GUIDE[number], flags=re.MULTILINE)
    assert "assert" in source
    exec(source, {"np": np, "gp": kernels.package, "cuda": kernels.cuda, "launch": kernels.launch})


@pytest.mark.parametrize("shape", [(1,), (31,), (32,), (33,), (100,), (1024,), (7, 9), (5, 3, 4)], ids=str)
def test_order_and_coverage_in_any_block_and_in_a_loop(kernels, shape):
    gp, cuda, threads = kernels.package, kernels.cuda, math.prod(shape)
    op = gp.Operator(merge_intervals, identity=(0, 0))
    total, inclusive = gp.block.make_reduce(op, INTERVAL, threads), gp.block.make_scan(op, INTERVAL, threads)
    exclusive, in_warp = gp.block.make_scan(op, INTERVAL, threads, exclusive=True), gp.warp.make_scan(op, INTERVAL)

    @cuda.jit
    def kernel(out):
        t = (cuda.threadIdx.z * cuda.blockDim.y + cuda.threadIdx.y) * cuda.blockDim.x + cuda.threadIdx.x
        for turn in range(2):
            own = (t + 7 * turn + 1, t + 7 * turn + 2)
            out[0, t], out[1, t] = total(own)
            out[2, t], out[3, t] = inclusive(own)[0]
            out[4, t], out[5, t] = exclusive(own)[0]
            (out[6, t], out[7, t]), (out[8, t], out[9, t]) = in_warp(own)

    out, t = np.zeros((10, threads), np.int64), np.arange(threads)
    kernels.launch(kernel, 1, shape, out)
    warp = t // 32 * 32
    expected = [0 * t, 0 * t + threads, 0 * t, t + 1, np.where(t, 0, -8), np.where(t, t, -8)]
    check(out - 8, np.array([*expected, warp, t + 1, warp, np.minimum(warp + 32, threads)]))


@pytest.mark.parametrize("name", [name for name in TYPES if name != "bfloat16"])
def test_each_type(kernels, rng, name):
    gp, cuda, dtype = kernels.package, kernels.cuda, np.dtype(name)
    block_sum, warp_sums = gp.block.make_reduce("add", dtype, 48), gp.warp.make_scan("add", dtype, exclusive=True)

    @cuda.jit
    def kernel(x, out):
        t = cuda.threadIdx.x
        out[0, t], out[1, t] = block_sum(x[t]), warp_sums(x[t])[0]

    x, out = sample(rng, 48, name), np.zeros((2, 48), dtypes.working(name))
    kernels.launch(kernel, 1, 48, x, out)
    check(out[0], np.full(48, precise(x).sum()).astype(out.dtype))
    check(out[1, 32:], np.append(x[:1] * 0, precise(x)[32:-1].cumsum()).astype(out.dtype))


def test_bad_arguments(kernels):
    gp = kernels.package
    with pytest.raises(ValueError, match="threads is 1025"):
        gp.block.make_reduce("add", np.int32, 1025)
    with pytest.raises(ValueError, match="no identity"):
        gp.warp.make_scan(lambda a, b: a + b, np.int32, exclusive=True)
    with pytest.raises(TypeError, match="must return one value"):
        gp.warp.make_reduce(lambda a, b: (a, b), np.int32)
    with pytest.raises(TypeError, match="1, 2, 4 or 8 bytes"):
        gp.atomic.make_update("add", np.complex128)


def crowd(kernels):
    return (3, 64) if kernels.name == "emulator" else (300, 256)


@pytest.mark.parametrize("name", ["int8", "uint16", "int32", "uint64", "float16", "float32", "float64", "complex64"])
def test_updates_under_contention_spare_their_neighbours(kernels, name):
    cuda, update = kernels.cuda, kernels.package.atomic.make_update("add", name)

    @cuda.jit
    def kernel(slots):
        own = cuda.shared.array(4, dtype)
        if cuda.threadIdx.x < 4:
            own[cuda.threadIdx.x] = zero
        cuda.syncthreads()
        update(own, 1 + cuda.threadIdx.x % 2, 1)
        cuda.syncthreads()
        if cuda.threadIdx.x < 4:
            update(slots, (1, cuda.threadIdx.x), own[cuda.threadIdx.x])

    dtype, zero, slots = np.dtype(name).type, np.float32(0), np.full((2, 4), 2, name)
    kernels.launch(kernel, 9, 64, slots)
    check(slots, np.array([[2] * 4, [2, 290, 290, 2]]).astype(name))


def test_nan_and_signed_zero_in_updates(kernels):
    cuda, atomic = kernels.cuda, kernels.package.atomic
    largest, replace = atomic.make_update("max", np.float32), atomic.make_update(lambda old, new: new, np.float32)

    @cuda.jit
    def kernel(x, slots):
        largest(slots, 0, x[cuda.threadIdx.x % 2])
        replace(slots, 1, x[2])

    slots = np.zeros(2, np.float32)
    kernels.launch(kernel, *crowd(kernels), np.float32([np.nan, 3, -0.0]), slots)
    assert np.isnan(slots[0])
    same_bits(slots[1], np.float32(-0.0))


@pytest.mark.parametrize("name", ["uint32", "int32", "uint8", "int16", "uint64"])
def test_wrapping_counters_by_instruction_and_by_loop(kernels, name):
    cuda, atomic, limit = kernels.cuda, kernels.package.atomic, 100
    inc_wrap, dec_wrap = atomic.inc_wrap, atomic.dec_wrap

    @cuda.jit
    def kernel(counters, seen):
        i = cuda.grid(1)
        seen[0, i], seen[1, i] = inc_wrap(counters, 0, limit), dec_wrap(counters, 1, limit)
        if i == 0:
            inc_wrap(counters, 2, limit)
            dec_wrap(counters, 3, limit)

    blocks, threads = min(crowd(kernels), (20, 256))
    count, highest = blocks * threads, np.iinfo(name).max
    counters, seen = np.array([0, 0, highest, highest], name), np.zeros((2, count), name)
    kernels.launch(kernel, blocks, threads, counters, seen)
    assert counters.tolist() == [count % (limit + 1), -count % (limit + 1), 0, limit]
    check(np.sort(seen), np.sort([np.arange(count) % (limit + 1), -np.arange(count) % (limit + 1)]), name)


@pytest.mark.parametrize("name", ["int32", "int64", "uint8"])
def test_reserve(kernels, rng, name):
    cuda, reserve = kernels.cuda, kernels.package.atomic.reserve

    @cuda.jit
    def kernel(lists, capacities, counters, slots):
        i = cuda.grid(1)
        if lists[i] >= 0:
            slots[i] = reserve(counters, lists[i], capacities[lists[i]])

    size = math.prod(crowd(kernels))
    lists, capacities = rng.integers(-1, 4, size), np.int64([0, 13, min(size, np.iinfo(name).max), 20])
    counters, slots = np.zeros(4, name), np.full(size, -1)
    kernels.launch(kernel, *crowd(kernels), lists, capacities, counters, slots)
    check(counters, np.minimum(np.bincount(lists + 1)[1:], capacities), name)
    for number, given in enumerate(counters):
        check(np.sort(slots[(lists == number) & (slots >= 0)]), np.arange(int(given)))


@pytest.mark.parametrize("by_block", [False, True])
def test_copy_bytes(kernels, rng, by_block):
    cuda, copy = kernels.cuda, (kernels.package.block if by_block else kernels.package.thread).copy_bytes

    @cuda.jit
    def kernel(source, starts, target, places, lengths):
        i = cuda.blockIdx.x
        copy(target, places[i], source, starts[i], lengths[i])

    count = 40 if kernels.name == "emulator" else 5000
    source, lengths = sample(rng, 300, "uint8"), np.r_[0, 300, rng.integers(0, 200, count - 2)]
    starts, places = rng.integers(0, 301 - lengths), 320 * np.arange(count) + rng.integers(0, 16, count)
    target, expected = np.full((2, 320 * count), 0xAA, np.uint8)
    for start, place, length in zip(starts, places, lengths, strict=True):
        expected[place : place + length] = source[start : start + length]
    kernels.launch(kernel, count, 5 if by_block else 1, source, starts, target, places, lengths.astype(np.uint64))
    check(target, expected)
