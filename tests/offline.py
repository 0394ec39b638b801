"""Plans calls for a GPU that is not here, so that their kernels can be compiled and read."""

from types import SimpleNamespace
from typing import NamedTuple
from unittest import mock

import numpy as np

from gpuprims._backends.cuda import setup
from gpuprims._call import families
from gpuprims._call.arguments import read_arguments
from gpuprims._call.arrays import BY_TYPE
from gpuprims._call.arrays.library import Library
from gpuprims._call.call import Call
from gpuprims._model.plan import Plan


class Limits(NamedTuple):
    """Of a multiprocessor."""

    shared_kib: int
    threads: int


LIMITS = {
    (7, 5): Limits(64, 1024),
    (8, 0): Limits(164, 2048),
    (8, 6): Limits(100, 1536),
    (9, 0): Limits(228, 2048),
    (10, 0): Limits(228, 2048),
    (12, 0): Limits(100, 1536),
}


class Described:
    """Stands for a GPU array. It has a layout and no memory."""

    def __init__(self, shape, dtype="float32", step=1):
        self.shape = shape if isinstance(shape, tuple) else (shape,)
        self.dtype, self.step = dtype, step
        size = 2 if dtype == "bfloat16" else np.dtype(dtype).itemsize
        self.strides = tuple(step * size * int(np.prod(self.shape[axis + 1 :])) for axis in range(len(self.shape)))


class _Descriptions(Library):
    def view(self, value, argument):
        is_dense = value.step == 1
        kind = argument, self, 0, value.dtype, len(value.shape), is_dense, True
        return kind, value, 0, value.shape, None if is_dense else value.strides


class _Planned(Exception):
    pass


def chip_of(capability):
    return setup.chip_of(capability, 132, LIMITS[capability].shared_kib << 10)


BY_TYPE[Described] = _Descriptions()


def plan_of(work, capability=(9, 0)):
    """The plan for the call that `work` makes on `Described` arrays. It is made afresh, with plain integers."""

    def plan_at_once(family, viewed, *_, **__):
        read = read_arguments(viewed)
        call, plan = Call(read.arguments, read.sizes), Plan(chip_of(capability))
        family.op(call, *family.options)
        for validation in call.validations:
            validation.plan(plan, call.mailbox)
        if not call.measuring:
            call.plan(plan)
        raise _Planned(plan)

    with (
        mock.patch.dict(families.FAMILIES),
        mock.patch.object(families, "backend_for", return_value=SimpleNamespace(is_current=lambda: True)),
        mock.patch.object(families.Family, "run", plan_at_once),
    ):
        try:
            work()
        except _Planned as planned:
            return planned.args[0]
    raise AssertionError("nothing was planned")
