import pytest


@pytest.fixture(autouse=True, params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def platform(request):
    """Where JAX puts new arrays."""
    jax = pytest.importorskip("jax")
    with jax.default_device(jax.devices(request.param)[0]):
        yield request.param
