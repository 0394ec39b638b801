"""Plans calls for a GPU that is not here, so that their kernels can be compiled and read."""

from unittest import mock

import numpy as np

from gpuprims._backends.cuda import setup
from gpuprims._backends.cuda.backend import Gpu
from gpuprims._call import job
from gpuprims._call.arrays import BY_TYPE
from gpuprims._call.arrays.library import Library
from gpuprims._model.plan import Chip


class Described:
    """Stands for a GPU array. It has a layout and no memory."""

    def __init__(self, shape, dtype="float32", step=1):
        self.shape = shape if isinstance(shape, tuple) else (shape,)
        self.dtype = dtype
        size = 2 if dtype == "bfloat16" else np.dtype(dtype).itemsize
        self.strides = tuple(step * size * int(np.prod(self.shape[axis + 1 :])) for axis in range(len(self.shape)))


class _Descriptions(Library):
    def view(self, value, argument):
        return value, 0, (argument, self, 0, value.dtype, value.shape, value.strides, True)

    def allocator(self, shape, name, order, device):
        return None


class _Planned(Exception):
    pass


class _AbsentGpu(Gpu):
    def __init__(self, capability):
        self.capability = capability
        self.chip = Chip(setup.loading_for(capability), 132, {7: 64, 8: 164, 9: 228}[capability[0]] << 10)

    def prepare(self, plan, allocate_workspace):
        raise _Planned(plan)


BY_TYPE[Described] = _Descriptions()


def plan_of(work, capability=(9, 0)):
    """The plan for the call that `work` makes on `Described` arrays."""
    with mock.patch.object(job, "backend_for", return_value=_AbsentGpu(capability)):
        try:
            work()
        except _Planned as planned:
            return planned.args[0]
    raise AssertionError("nothing was planned")
