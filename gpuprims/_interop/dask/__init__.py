"""Dask arrays: our functions on each chunk, and Dask's graphs between them.

Importing a module here registers its builders, which `builders.py` describes.
"""

from . import order, quantiles, rows, runs, scattered, windows  # noqa: F401
