"""A sparse matrix times a vector or a matrix. Rows of any length, empty ones too, cost what their entries cost."""

import numpy as np

import gpuprims as gp


def multiply(rows, columns, entries, dense):
    """For NumPy, CuPy or PyTorch arrays in CSR layout. The gather and the product are fused into the sum."""
    return rows.reduce(dense, index=columns, weights=entries)


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    matrix = rng.random((500, 300)) * (rng.random((500, 300)) < rng.random((500, 1)) ** 8)
    row_numbers, columns = np.nonzero(matrix)
    rows = gp.Groups.from_offsets(gp.cumsum(gp.bincount(row_numbers, size=500), include_initial=True))
    for dense in (rng.random(300), rng.random((300, 16))):
        np.testing.assert_allclose(multiply(rows, columns, matrix[row_numbers, columns], dense), matrix @ dense)
    print(f"{columns.size} entries in 500 rows; agrees with NumPy")
