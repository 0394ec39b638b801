"""A softmax over each row in one kernel, a block to a row. It needs a GPU."""

import math

import numpy as np
from numba import cuda

import gpuprims as gp

THREADS = 256
block_max = gp.block.make_reduce("max", np.float32, THREADS)
block_sum = gp.block.make_reduce("add", np.float32, THREADS)


@cuda.jit(cache=True)
def softmax(x, out):
    row, first, width = cuda.blockIdx.x, cuda.threadIdx.x, x.shape[1]
    largest, total = np.float32(-np.inf), np.float32(0)
    for column in range(first, width, THREADS):
        largest = max(largest, x[row, column])
    largest = block_max(largest)
    for column in range(first, width, THREADS):
        total += math.exp(x[row, column] - largest)
    total = block_sum(total)
    for column in range(first, width, THREADS):
        out[row, column] = math.exp(x[row, column] - largest) / total


if __name__ == "__main__":
    scores = 30 * np.random.default_rng(0).standard_normal((1000, 777), np.float32)
    result = cuda.device_array_like(scores)
    softmax[len(scores), THREADS](cuda.to_device(scores), result)
    weights = np.exp(scores - scores.max(1, keepdims=True), dtype=np.float64)
    np.testing.assert_allclose(result.copy_to_host(), weights / weights.sum(1, keepdims=True), atol=1e-6)
    print(f"agrees with NumPy; {sum(softmax.stats.cache_hits.values())} kernel from Numba's cache")
