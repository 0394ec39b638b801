"""Stands in for `_backends.cuda.kernels`: a loaded kernel is its Python function."""

import contextlib

from .ptx import COMPILER


def load(kernel, capability, context):
    return kernel.make(kernel.config, COMPILER)


def compiler(capability):
    return contextlib.nullcontext(COMPILER)
