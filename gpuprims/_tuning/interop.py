"""Dask's graphs, and standing in for PyTorch's operators."""

FEWEST_GATHERED_ROWS = 1 << 19  # for which our gather stands in for PyTorch's...
GATHERED_ROW_BYTES = range(16, 513)  # ...if they are of such a size

# A scatter's sort is kept from these sizes on. Below them, sorting costs less than finding it, or is not needed.
FEWEST_SORTED_ROWS = 1 << 17
FEWEST_SORTED_FEATURES = 4
FEWEST_SORTED_RESULTS = 1 << 12
KEPT_SORTS = 8  # on a device, of 8 bytes for each item
LONGEST_KEPT_SORT = 1 << 22  # which bounds that memory, and the time to mend one
MENDING_TASKS = 1 << 15  # each of which reads every id
TURNS_BETWEEN_REPORTS = 8  # uses of kept sorts, after which the host is sent word of whether one was mended

SPARSE_ROWS = 4  # of a target for each item, from which only the rows that are named are touched...
SMALLEST_SPARSE_TARGET = 1 << 22  # ...if it has so many elements
LONGEST_UNSORTED_BATCH = 32  # of rows that overwrite, each of which then looks at the later ones' ids
MOST_EMBEDDED_BY_PYTORCH = 3072  # ids for which its backward pass is one quick kernel, with a fixed order

DASK_MERGES = 16  # partial results that one task joins
DASK_CARRIES = 8  # that one task finds; more would keep more chunks in memory while they wait

MOST_QUANTILES_BY_WIDE_DIGITS = 8  # of a whole Dask array; each takes up to 1 MB of counts from every chunk
