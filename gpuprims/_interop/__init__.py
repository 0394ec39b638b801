"""Other frameworks. Their modules import the public functions, and nothing below imports them."""

from .._call.overrides import FRAMEWORKS, Framework

DASK = Framework("dask.array", "Array", f"{__name__}.dask", "a Dask array")
FRAMEWORKS.append(DASK)
