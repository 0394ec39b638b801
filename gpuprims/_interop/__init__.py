"""Other frameworks. Their modules import the public functions, and nothing below imports them."""

from .._runtime.overrides import FRAMEWORKS, Framework

DASK = Framework("dask.array", "Array", f"{__name__}.dask", "a Dask array")
TORCH = Framework("torch", "Tensor", f"{__name__}.torch", "a tensor", is_asked_for=True)
JAX = Framework("jax.core", "Tracer", f"{__name__}.jax", "a tracer", joins_early=True)
FRAMEWORKS.extend([DASK, JAX, TORCH])
