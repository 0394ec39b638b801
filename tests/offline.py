"""Plans calls for a GPU that is not here, so that their kernels can be compiled and read."""

from unittest import mock

from gpuprims._backends.cpu.backend import CPU
from gpuprims._backends.cuda.setup import typical_chip
from gpuprims._ops import transforms
from gpuprims._runtime.arrays.described import request_of
from gpuprims._runtime.program import plain_program


def plan_of(work, capability=(9, 0)):
    """The plan for the call that `work` makes on `Described` arrays. It is made afresh, with plain integers."""
    with typing_on_the_cpu():
        return plain_program(request_of(work), typical_chip(capability)).plan


def typing_on_the_cpu():
    """What a transform returns is asked of the call's own compiler, which would need the GPU."""
    return mock.patch.object(transforms, "backend_for", return_value=CPU)
