"""A sparse matrix times a vector. Rows of any length, empty ones too, cost what their entries cost."""

import numpy as np

import gpuprims as gp


def matvec(entries, columns, row_offsets, vector):
    """For NumPy, CuPy or PyTorch arrays in CSR layout."""
    return gp.segment_reduce(entries * vector[columns], row_offsets)


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    dense = rng.random((500, 300)) * (rng.random((500, 300)) < rng.random((500, 1)) ** 8)
    rows, columns = np.nonzero(dense)
    row_offsets, vector = gp.cumsum(gp.bincount(rows, size=500), include_initial=True), rng.random(300)
    np.testing.assert_allclose(matvec(dense[rows, columns], columns, row_offsets, vector), dense @ vector)
    print(f"{rows.size} entries in 500 rows; agrees with NumPy")
