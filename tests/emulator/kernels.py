"""Stands in for `_cuda.runtime.kernels`: a loaded kernel is its Python function."""

import contextlib

from .hardware import COMPILER


def load(kernel, capability, context):
    return kernel.make(kernel.config)


def compiler(capability):
    return contextlib.nullcontext(COMPILER)
