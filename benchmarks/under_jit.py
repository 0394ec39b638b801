"""Times functions under `jax.jit` on a GPU, beside JAX's own: `python benchmarks/under_jit.py run.json`."""

import json
import multiprocessing
import os
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # the workers share one GPU

import jax
import jax.numpy as jnp
from sections import UNDER_JIT

import gpuprims as gp

ROUNDS, ROUND_SECONDS, SLOW_SECONDS, SEGMENTS, WORKERS = 5, 0.004, 0.02, 100_000, 8
DETERMINISTIC = {"xla_gpu_deterministic_ops": True}


class Case(NamedTuple):
    ours: Callable
    peer: Callable
    inputs: Callable[[], tuple]
    peer_options: dict | None = None
    is_checked: bool = True  # JAX's bfloat16 sums stall, and are no reference


def normal(*shape: int, dtype: str = "float32") -> jax.Array:
    return jax.random.normal(jax.random.key(len(shape)), shape, dtype)


def ids_of(size: int, kind: str) -> jax.Array:
    uniform = jax.random.uniform(jax.random.key(0), (size,))
    ids = (SEGMENTS**uniform - 1 if kind == "Zipf" else SEGMENTS * uniform).astype("int32")
    return gp.jax.sort(ids) if kind.startswith("sorted") else ids


def segment_sum(shape: tuple, dtype: str, kind: str, options: dict | None = None) -> Case:
    keywords = {"num_segments": SEGMENTS, "indices_are_sorted": kind == "sorted"}
    sums = (partial(module.segment_sum, **keywords) for module in (gp.jax, jax.ops))
    return Case(*sums, lambda: (normal(*shape, dtype=dtype), ids_of(shape[0], kind)), options, dtype == "float32")


def associative_recurrence(a: jax.Array, b: jax.Array) -> jax.Array:
    return jax.lax.associative_scan(lambda p, q: (p[0] * q[0], q[0] * p[1] + q[1]), (a, b), axis=1)[1]


def with_gradient(recurrence: Callable) -> Callable:
    return jax.grad(lambda a, b: jnp.sum(recurrence(a, b) * b), (0, 1))


def looped(cumsum: Callable) -> Callable:
    return lambda x: jax.lax.fori_loop(0, 100, lambda _, carried: cumsum(x + 0 * carried), x)


def steps() -> tuple:
    return jax.random.uniform(jax.random.key(0), (8, 4096, 1024)), normal(8, 4096, 1024)


_RECURRENCES = partial(gp.linear_recurrence, axis=1), associative_recurrence
_DATA = {
    "(1M, 64)": ((10**6, 64), "float32"),
    "bfloat16 (1M, 64)": ((10**6, 64), "bfloat16"),
    "10M": ((10**7,), "float32"),
}
CASES = {
    **{
        f"segment_sum of {name} into 100k, {kind}": segment_sum(*data, kind)
        for name, data in _DATA.items()
        for kind in ("unsorted", "sorted", "sorted and not said to be", "Zipf")
    },
    "segment_sum of (1M, 64), deterministic flag": segment_sum(*_DATA["(1M, 64)"], "unsorted", DETERMINISTIC),
    "the same, sorted": segment_sum(*_DATA["(1M, 64)"], "sorted", DETERMINISTIC),
    "cumsum of 2^26": Case(gp.cumsum, jnp.cumsum, lambda: (normal(1 << 26),)),
    "linear_recurrence of (8, 2^12, 1024), axis 1": Case(*_RECURRENCES, steps),
    "the same, with its gradient": Case(*map(with_gradient, _RECURRENCES), steps),
    "top 50 of (64, 128256)": Case(partial(gp.topk, k=50), partial(jax.lax.top_k, k=50), lambda: (normal(64, 128256),)),
    "searchsorted of 10M in 1M": Case(
        gp.searchsorted, jnp.searchsorted, lambda: (gp.jax.sort(normal(10**6)), normal(10**7, 1)[:, 0])
    ),
    "100 cumsums of 30,000 in a loop": Case(looped(gp.cumsum), looped(jnp.cumsum), lambda: (normal(30_000),)),
}


def seconds_each(function: Callable, inputs: tuple, calls: int) -> tuple[float, Any]:
    start = time.perf_counter()
    for _ in range(calls):
        result = function(*inputs)
    jax.block_until_ready(result)
    return (time.perf_counter() - start) / calls, result


def timed(name: str) -> dict[str, float]:
    """The median of rounds in which the two take turns. A slow one is timed once."""
    case = CASES[name]
    inputs = jax.block_until_ready(case.inputs())
    jitted = {"gpuprims": jax.jit(case.ours), "JAX": jax.jit(case.peer, compiler_options=case.peer_options)}
    compiled = {library: function.lower(*inputs).compile() for library, function in jitted.items()}
    first = {library: seconds_each(function, inputs, 1) for library, function in compiled.items()}
    if case.is_checked:
        ours, theirs = (jax.tree.leaves(result)[0].astype("float32") for _, result in first.values())
        assert jnp.linalg.norm(ours - theirs) <= 1e-3 * jnp.linalg.norm(theirs), name

    rounds: dict[str, list[float]] = {library: [] for library in compiled}
    for library in [*compiled] * ROUNDS:
        once = min([first[library][0], *rounds[library]])
        if library == "gpuprims" or once < SLOW_SECONDS:
            rounds[library].append(seconds_each(compiled[library], inputs, max(int(ROUND_SECONDS / once), 2))[0])
    return {library: statistics.median(times or [first[library][0]]) for library, times in rounds.items()}


def warm(name: str) -> None:
    """Fills our cache of kernels."""
    jax.jit(CASES[name].ours).lower(*CASES[name].inputs())


def main() -> None:
    with multiprocessing.get_context("spawn").Pool(WORKERS) as pool:
        pool.map(warm, CASES, chunksize=1)
    machine, rows = jax.devices()[0].device_kind, []
    for name in CASES:
        rows.append({"machine": machine, "section": UNDER_JIT, "work": name, "seconds": timed(name)})
        Path(sys.argv[1]).write_text(json.dumps(rows))


if __name__ == "__main__":
    main()
