"""Whether this machine can run our kernels, and if not, the cause and the cure."""

import functools

from ..._model.errors import AssemblerError, NoDeviceError
from ..._model.plan import Chip, Loading
from .. import guard
from . import driver

OLDEST_CAPABILITY = (7, 5)
# A launch can overlap the end of the previous kernel. Older drivers cannot capture that in a graph.
OVERLAPPING_CAPABILITY, OVERLAPPING_DRIVER = (9, 0), (12, 3)
_OLDEST_DRIVER = (12, 0)

SHARED_KIB = {  # of a multiprocessor, by compute capability
    (7, 5): 64, (8, 0): 164, (8, 6): 100, (8, 7): 164, (8, 9): 100, (9, 0): 228, (10, 0): 228, (10, 3): 228,
    (11, 0): 228, (12, 0): 100, (12, 1): 100,
}  # fmt: skip


def chip_of(capability: tuple[int, int], multiprocessors: int, shared_bytes: int) -> Chip:
    # On compute capability 12, our form of bulk copy would become a call into the driver, and a slow one.
    loading = Loading(asynchronous=capability >= (8, 0), bulk=capability[0] in (9, 10))
    return Chip(loading, multiprocessors, shared_bytes, has_fast_float64=capability in ((8, 0), (9, 0), (10, 0)))


def typical_chip(capability: tuple[int, int]) -> Chip:
    """For a GPU that is not here. The number of multiprocessors only moves the sizes at which kernels take over."""
    return chip_of(capability, 132, SHARED_KIB[capability] << 10)


def cuda_available() -> bool:
    """Whether there is a GPU that gpuprims can use, and a compiler for it. `python -m gpuprims` says why not."""
    return not (gpu_problem() or compiler_problem())


def require_gpu() -> None:
    if problem := gpu_problem():
        raise NoDeviceError(problem)


def require_compiler() -> None:
    if problem := compiler_problem():
        raise NoDeviceError(problem)


@functools.cache
def gpu_problem() -> str | None:
    try:
        driver.initialize()
    except OSError:
        return "no NVIDIA driver was found; install one, or keep the arrays on the host, where they run on the CPU"
    except driver.DriverError as error:
        return f"the NVIDIA driver found no usable GPU: {error}; check nvidia-smi and CUDA_VISIBLE_DEVICES"
    if driver.version() < _OLDEST_DRIVER:
        return "the NVIDIA driver is for CUDA {}.{}; install one for CUDA 12 or later".format(*driver.version())
    if not driver.device_count():
        return "the NVIDIA driver lists no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES"
    if all(driver.capability(ordinal) < OLDEST_CAPABILITY for ordinal in range(driver.device_count())):
        return too_old(0)
    return None


def too_old(ordinal: int) -> str:
    major, minor = driver.capability(ordinal)
    return f"{driver.device_name(ordinal)} has compute capability {major}.{minor}; use a GPU with 7.5 or later"


@functools.cache
def compiler_problem() -> str | None:
    cuda_major = 13 if gpu_problem() else min(driver.version()[0], 13)
    cure = f"install gpuprims with its cu{cuda_major} extra: pip install '.[cu{cuda_major}]' in its folder"
    try:
        with guard.uninterrupted():
            from . import assembler
        linker = assembler.version()
        if not gpu_problem() and linker[0] > driver.version()[0]:
            return f"the CUDA compiler is for CUDA {linker[0]} and the driver for CUDA {driver.version()[0]}; {cure}"
        assembler.assemble_trial("{}{}".format(*OLDEST_CAPABILITY))
    except AssemblerError as error:
        return str(error)
    except Exception as error:
        return f"the CUDA compiler (NVVM and nvJitLink) cannot be loaded: {str(error).splitlines()[0][:200]}; {cure}"
    return None
