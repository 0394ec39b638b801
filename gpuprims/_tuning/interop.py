"""Dask's graphs, and standing in for PyTorch's operators."""

FEWEST_GATHERED_ROWS = 1 << 19  # for which our gather stands in for PyTorch's...
GATHERED_ROW_BYTES = range(16, 513)  # ...if they are of such a size

DASK_MERGES = 16  # partial results that one task joins
DASK_CARRIES = 8  # that one task finds; more would keep more chunks in memory while they wait
