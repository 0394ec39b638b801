"""Where the notebooks run: on a GPU through CuPy if there are both, else on the CPU through NumPy."""

import importlib
import importlib.util
import os
from typing import Any

import numpy as np

import gpuprims as gp

ON_GPU = gp.cuda_available() and importlib.util.find_spec("cupy") is not None
xp: Any = importlib.import_module("cupy") if ON_GPU else np


def describe() -> str:
    if ON_GPU:
        return xp.cuda.runtime.getDeviceProperties(xp.cuda.Device().id)["name"].decode()
    return f"CPU, {os.cpu_count()} cores (`python -m gpuprims` says what a GPU needs)"


def to_host(array: Any) -> np.ndarray:
    return xp.asnumpy(array) if ON_GPU else np.asarray(array)


def wait() -> None:
    if ON_GPU:
        xp.cuda.Device().synchronize()
