"""Dask arrays: our functions on each chunk, and Dask's graphs between them.

Importing a module here registers its builders, which `builders.py` describes.
"""

from . import order, rows, runs, scattered  # noqa: F401
