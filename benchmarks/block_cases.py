"""The benchmarks of the building blocks, in kernels that Numba launches in the ordinary way."""

from typing import Any

import cub
import numpy as np
from cases import cupy
from numba import cuda
from trials import N, Trial, case, matches, uniform

import gpuprims as gp

BLOCKS = "Building blocks"


def launcher(kernel: Any, blocks: int, *arrays: Any) -> Any:
    arguments = [cuda.as_cuda_array(array, sync=False) for array in arrays]
    return lambda: kernel[blocks, 256](*arguments)


def row_sums(width: int) -> Trial:
    x, out = uniform((N // width, width)), cupy.empty(N // width, "float32")
    block_sum = gp.block.make_reduce("add", np.float32, 256)

    @cuda.jit
    def kernel(x, out):
        total, at = np.float32(0), np.uint64(cuda.blockIdx.x * width + cuda.threadIdx.x)
        step = 0
        while step < width:  # a constant, as in CUB's kernel
            total += x[at + np.uint64(step)]
            step += 256
        total = block_sum(total)
        if cuda.threadIdx.x == 0:
            out[cuda.blockIdx.x] = total

    check, peer = matches(lambda: x.sum(1, "float64")), cub.prepared("row_sums", x, out, numbers=(width,))
    return Trial(launcher(kernel, out.size, x.ravel(), out), lambda _: check(out), x.nbytes + out.nbytes, {"CUB": peer})


def appends(lists: int) -> Trial:
    """Half of 2^26 threads each append to one of so many lists, none of which fills."""
    size, reserve = 1 << 26, gp.atomic.reserve
    owners = cupy.random.default_rng(0).integers(-lists, lists, size, "int32")
    counters, slots = cupy.zeros(lists, "int64"), cupy.zeros(size, "int64")

    def kernel_with(take: Any) -> Any:
        @cuda.jit
        def kernel(owners, counters, slots):
            i = cuda.grid(1)
            if owners[i] >= 0:
                slots[i] = take(counters, owners[i], 1 << 60)

        return launcher(kernel, size // 256, owners, counters, slots)

    def check(_: Any) -> None:
        assert (cupy.sort(slots[owners == 0]) == cupy.arange(int(counters[0]))).all()

    plain = cuda.jit(device=True)(lambda counters, index, _: cuda.atomic.add(counters, index, 1))
    return Trial(kernel_with(reserve), check, peers={"plain Numba": kernel_with(plain)})


def string_copies() -> Trial:
    """A thread to each of 2^20 strings of 256 bytes, at odd addresses."""
    count = 1 << 20
    source, target = uniform(257 * count, "uint8"), cupy.zeros(259 * count, "uint8")

    def kernel_with(copy: Any) -> Any:
        @cuda.jit
        def kernel(source, target):
            copy(target, 259 * cuda.grid(1), source, 257 * cuda.grid(1), 256)

        return launcher(kernel, count // 256, source, target)

    @cuda.jit(device=True)
    def byte_loop(target, place, source, start, length):
        for k in range(length):
            target[place + k] = source[start + k]

    def check(_: Any) -> None:
        assert (target.reshape(count, -1)[:, :256] == source.reshape(count, -1)[:, :256]).all()

    return Trial(kernel_with(gp.thread.copy_bytes), check, peers={"plain Numba": kernel_with(byte_loop)})


for _width in (1024, 8192):
    case(BLOCKS, f"row sums by block.make_reduce, rows of {_width}", row_sums, _width)
for _lists in (1, 4):
    case(BLOCKS, f"atomic.reserve, {_lists} counter{'s' * (_lists > 1)}", appends, _lists)
case(BLOCKS, "thread.copy_bytes, 256 bytes each", string_copies)
