"""`python -m gpuprims`: what is installed, what it will run on, and what to do if the GPU is not used."""

import platform
from importlib import metadata

from . import __version__
from ._backends import cache
from ._backends.cuda import driver, setup

_PACKAGES = ("numpy", "numba", "numba-cuda", "cuda-bindings", "cupy-cuda12x", "cupy-cuda13x", "torch")


def _report() -> list[tuple[str, str]]:
    lines = [("gpuprims", __version__), ("Python", platform.python_version())]
    for package in _PACKAGES:
        lines += [(package, found.version) for found in list(metadata.distributions(name=package))[:1]]
    if problem := setup.gpu_problem():
        lines.append(("GPU", f"none: {problem}"))
    else:
        lines.append(("driver", "CUDA {}.{}".format(*driver.version())))
        for ordinal in range(driver.device_count()):
            major, minor = driver.capability(ordinal)
            lines.append((f"GPU {ordinal}", f"{driver.device_name(ordinal)}, compute capability {major}.{minor}"))
    return [*lines, ("compiler", setup.compiler_problem() or "ready"), ("cache", str(cache.folder()))]


if __name__ == "__main__":
    for _label, _text in _report():
        print(f"{_label:<14}{_text}")
