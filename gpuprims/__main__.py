"""`python -m gpuprims`: what is installed, what it will run on, and what to do if the GPU is not used.

`python -m gpuprims warm` fills the cache of kernels.
"""

import argparse
import platform
import sys
from importlib import metadata

from . import __version__
from ._backends import building, cache
from ._backends.cuda import driver, setup
from ._model import dtypes
from ._model.errors import NoDeviceError

_PACKAGES = ("numpy", "numba", "numba-cuda", "cuda-bindings", "cupy-cuda12x", "cupy-cuda13x", "torch")
_REAL_TYPES = [name for name in dtypes.SIZES if dtypes.kind(name) != "c"]
_ARCHITECTURES = {"sm_{}{}".format(*capability): capability for capability in setup.SHARED_KIB}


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


def _warm(types: list[str], architecture: str | None, jobs: int) -> None:
    from ._warm import warm

    try:
        cache.check_writable()
        count = warm(types, _ARCHITECTURES.get(architecture or ""), jobs)
    except (OSError, NoDeviceError) as error:
        sys.exit(f"The cache cannot be warmed: {error}")
    print(f"{count} kernels are in {cache.folder()}")


def _main() -> None:
    parser = argparse.ArgumentParser("python -m gpuprims", description="Say what is installed, and what it runs on.")
    warming = parser.add_subparsers(dest="command").add_parser("warm", help="compile common calls, for every size")
    warming.add_argument(
        "--types", nargs="+", choices=_REAL_TYPES, default=["float32", "float64", "int64"], metavar="TYPE",
        help="of the values; by default float32, float64 and int64",
    )  # fmt: skip
    warming.add_argument("--arch", choices=_ARCHITECTURES, help="a GPU that need not be present")
    warming.add_argument(
        "--jobs", type=int, help="how many kernels to compile at once; by default, as cores and memory allow, up to 16"
    )
    options = parser.parse_args()
    if not options.command:
        for label, text in _report():
            print(f"{label:<14}{text}")
    elif options.jobs is not None and options.jobs < 1:
        warming.error("--jobs must be 1 or more")
    else:
        _warm(options.types, options.arch, options.jobs or building.default_jobs())


if __name__ == "__main__":
    _main()
