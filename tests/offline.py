"""Plans calls for a GPU that is not here, so that their kernels can be compiled and read."""

from gpuprims._backends.cuda.setup import typical_chip
from gpuprims._runtime.arrays.described import request_of
from gpuprims._runtime.program import plain_program


def plan_of(work, capability=(9, 0)):
    """The plan for the call that `work` makes on `Described` arrays. It is made afresh, with plain integers."""
    return plain_program(request_of(work), typical_chip(capability)).plan
