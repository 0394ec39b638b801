"""From PTX to a cubin. The driver is never given PTX: it may be older than the compiler."""

import re

from cuda.bindings import nvjitlink, nvvm

from ..._model.errors import AssemblerError

_TRIAL = b"""
target datalayout = "e-i64:64-i128:128-v16:16-v32:32-n16:32:64"
target triple = "nvptx64-nvidia-cuda"
define void @trial() { ret void }
!nvvm.annotations = !{!0}
!0 = !{void ()* @trial, !"kernel", i32 1}
!nvvmir.version = !{!1}
!1 = !{i32 2, i32 0}
"""


def version() -> tuple[int, int]:
    return nvjitlink.version()


def assemble(ptx: str, architecture: str, reporting: bool = False) -> tuple[bytes, str]:
    """The cubin, and if asked, a report of registers, shared memory and spills, which older versions cannot give."""
    options = [f"-arch=sm_{architecture}", *["-verbose", "-Xptxas=-v", "-no-cache"] * reporting]
    linker = nvjitlink.create(len(options), options)
    try:
        source = ptx.encode() + b"\0"
        nvjitlink.add_data(linker, nvjitlink.InputType.PTX, source, len(source), "kernel")
        nvjitlink.complete(linker)
        cubin = bytearray(nvjitlink.get_linked_cubin_size(linker))
        nvjitlink.get_linked_cubin(linker, cubin)
        report = bytearray(nvjitlink.get_info_log_size(linker))
        nvjitlink.get_info_log(linker, report)
        return bytes(cubin), report.decode().strip("\0")
    except nvjitlink.nvJitLinkError as error:
        log = bytearray(nvjitlink.get_error_log_size(linker))
        nvjitlink.get_error_log(linker, log)
        raise AssemblerError(_explained(ptx, f"{error}: {log.decode().strip(chr(0)).strip()}")) from None
    finally:
        nvjitlink.destroy(linker)


def _explained(ptx: str, log: str) -> str:
    """PyTorch pins nvJitLink and not NVVM, so a later install can bring an NVVM whose output that one cannot read."""
    release = re.search(r"release (\d+)\.(\d+)", ptx)
    made_by, (major, minor) = (int(release[1]), int(release[2])) if release else (0, 0), version()
    if made_by <= (major, minor):
        return f"nvJitLink {major}.{minor} cannot assemble a kernel. {log}"
    package = "nvidia-cuda-nvcc-cu12" if major == 12 else "nvidia-nvvm"
    return (
        f"NVVM is from CUDA {made_by[0]}.{made_by[1]} and nvJitLink from CUDA {major}.{minor}, which cannot read its "
        f"output; make them match: pip install '{package}=={major}.{minor}.*'. {log}"
    )


def assemble_trial(architecture: str) -> None:
    """Takes an empty kernel through both halves of the compiler."""
    program, options = nvvm.create_program(), [f"-arch=compute_{architecture}"]
    try:
        nvvm.add_module_to_program(program, _TRIAL, len(_TRIAL), "trial")
        nvvm.compile_program(program, len(options), options)
        ptx = bytearray(nvvm.get_compiled_result_size(program))
        nvvm.get_compiled_result(program, ptx)
    finally:
        nvvm.destroy_program(program)
    assemble(ptx.decode().strip("\0"), architecture)
