"""Collects the pixels above a threshold into a list of fixed size, which can never overflow. It needs a GPU."""

import numpy as np
from numba import cuda

import gpuprims as gp

reserve = gp.atomic.reserve


@cuda.jit
def detect(image, threshold, count, found):
    x, y = cuda.grid(2)
    if y < image.shape[0] and x < image.shape[1] and image[y, x] > threshold:
        slot = reserve(count, 0, len(found))
        if slot >= 0:
            found[slot, 0], found[slot, 1] = y, x


if __name__ == "__main__":
    image = np.random.default_rng(0).random((1080, 1920), np.float32)
    for threshold in (0.9999, 0.5):
        count, found = cuda.to_device(np.zeros(1, np.int32)), cuda.device_array((1000, 2), np.int32)
        detect[(60, 135), (32, 8)](cuda.to_device(image), threshold, count, found)
        places = found.copy_to_host()[: count[0]]
        assert len(np.unique(places, axis=0)) == min((image > np.float64(threshold)).sum(), 1000)
        assert (image[tuple(places.T)] >= threshold).all()
        print(f"above {threshold}: kept {len(places)}; agrees with NumPy")
