"""Makes data, and checks, times and compares calls, for performance.ipynb."""

import math
import statistics
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from machine import wait, xp

Array = Any
Calls = dict[str, Callable[[], Array]]  # by library

ROUNDS = 5
ROUND_SECONDS = 0.005  # long enough that the wait at the end hardly counts
SLOW_SECONDS = 0.05  # a call that takes longer is timed once


class Drift(NamedTuple):
    distinct: int  # results
    steps_apart: int  # the widest gap between two runs at one place, counted in float32 values
    error: float  # the largest, as a share of the largest right answer


def uniform(size: int, seed: int = 0) -> Array:
    return xp.random.default_rng(seed).random(size, "float32")


def random_runs(size: int, mean_length: int) -> tuple[Array, Array]:
    """The same runs in two forms, both int32: keys that count from 0, and offsets."""
    is_edge = uniform(size + 1, seed=1) < 1 / mean_length
    is_edge[:1] = is_edge[-1:] = True
    return xp.cumsum(is_edge[:-1], dtype="int32") - 1, xp.flatnonzero(is_edge).astype("int32")


def _time(call: Callable[[], Any], repeats: int) -> float:
    wait()
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    wait()
    return (time.perf_counter() - start) / repeats


def seconds_per_call(call: Callable[[], Any]) -> float:
    """The call must have run before, so that it does not compile now."""
    once = _time(call, 1)
    if once > SLOW_SECONDS:
        return once
    return statistics.median(_time(call, math.ceil(ROUND_SECONDS / once)) for _ in range(ROUNDS))


def _result(call: Callable[[], Array], size: int) -> Array:
    return xp.asarray(call().ravel()[:size])


def bandwidths(calls: Calls, expected: Array, moved: int) -> dict[str, float]:
    """GB/s for each call, once it has given exactly what is expected. `moved` is in bytes."""
    for library, call in calls.items():
        assert xp.array_equal(_result(call, expected.size), expected), f"{library} gave another result"
    return {library: moved / seconds_per_call(call) / 1e9 for library, call in calls.items()}


def copy_bandwidth(x: Array) -> dict[str, float]:
    target = x.copy()
    xp.copyto(target, x)
    return {"copy": 2 * x.nbytes / seconds_per_call(lambda: xp.copyto(target, x)) / 1e9}


def drift(call: Callable[[], Array], precise: Array, runs: int) -> Drift:
    """The results must be positive float32 values, whose bits are then in the same order as they are."""
    distinct: list[Array] = []
    for _ in range(runs):
        bits = _result(call, precise.size).view("int32")
        if not any(xp.array_equal(bits, seen) for seen in distinct):
            distinct.append(bits.copy())
    lowest = highest = distinct[0]
    for bits in distinct:
        lowest, highest = xp.minimum(lowest, bits), xp.maximum(highest, bits)
    error = max(float(abs(bits.view("float32") - precise).max()) for bits in (lowest, highest))
    return Drift(len(distinct), int((highest - lowest).max()), error / float(precise.max()))
