import pytest

from gpuprims._backends import building, cache
from gpuprims._runtime.runner import code


@pytest.fixture
def cache_with_the_runner(tmp_path, monkeypatch):
    """It has no kernel, and spares each new process the seconds that the runner takes to compile."""
    runner, folder = building.fetch(code.recipe()), tmp_path / "cache"
    monkeypatch.setenv("GPUPRIMS_CACHE_DIR", str(folder))
    cache.write(code.recipe().description, runner)
    return folder
