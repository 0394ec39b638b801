"""Each point has (index, value) pairs in no order. Sort each point's pairs by index, then sum equal indices."""

import numpy as np

import gpuprims as gp


def per_point_sums(pairs):
    """`pairs` is (points, k, 2). Point p's distinct indices and their sums are `offsets[p]:offsets[p + 1]`."""
    return gp.sum_by_key(*gp.sort_by_key(pairs[..., 0], pairs[..., 1]))


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    pairs = np.stack([rng.integers(0, 6, (1000, 8)), rng.integers(1, 100, (1000, 8))], axis=-1)
    runs = per_point_sums(pairs)
    for point, (first, stop) in enumerate(zip(runs.offsets, runs.offsets[1:], strict=False)):
        totals = np.bincount(pairs[point, :, 0], pairs[point, :, 1])
        assert np.array_equal(runs.keys[first:stop], np.flatnonzero(totals))
        assert np.array_equal(runs.values[first:stop], totals[totals > 0])
    print(f"{runs.count} sums for 1000 points; agrees with NumPy")
