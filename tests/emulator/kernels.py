"""Stands in for `_backends.cuda.kernels`: a loaded kernel is its Python function."""

import contextlib

from .ptx import COMPILER


def load(kernels, capability, context):
    return [kernel.make(kernel.config, COMPILER) for kernel in kernels]


def compiler(capability):
    return contextlib.nullcontext(COMPILER)
