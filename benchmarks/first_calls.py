"""Prints the seconds that a new process takes over its first calls: `python benchmarks/first_calls.py sum`."""

import sys
import time

import gpuprims as gp

SIZE = 1 << 20
NOTEBOOK = """
gp.sum(x); gp.mean(x); gp.sum(wide); gp.mean(wide); gp.sum(table, 0); gp.mean(table, 1); gp.cumsum(x)
gp.sort(x); gp.argsort(x); gp.argsort(ids); gp.unique(ids); gp.bincount(ids)
gp.group_reduce(ids, x); gp.group_reduce(ids, x, "mean"); gp.group_reduce(ids, x, "max"); gp.select(x, keep)
"""
CALLS = {
    "sum": "gp.sum(x)",
    "cumsum": "gp.cumsum(x)",
    "sum_by_key": "gp.sum_by_key(keys, x)",
    "argsort of int64": "gp.argsort(ids)",
    "group_reduce of rows": "gp.group_reduce(ids, rows, num_groups=1000)",
    "a notebook's first 16 calls": NOTEBOOK,
}


def seconds_of(work: str) -> float:
    import cupy
    import numpy as np

    random = np.random.default_rng(0)
    x, ids = random.random(SIZE, "float32"), random.integers(0, 1000, SIZE)
    arrays = {"x": x, "wide": x.astype("float64"), "table": x.reshape(1024, -1), "keep": x > 0.5, "ids": ids}
    arrays |= {"keys": np.sort(ids).astype("int32"), "rows": np.ones((SIZE, 64), "float32")}
    scope = {name: cupy.asarray(array) for name, array in arrays.items()}
    start = time.perf_counter()
    exec(CALLS[work], scope | {"gp": gp})
    cupy.cuda.Device().synchronize()
    return time.perf_counter() - start


if __name__ == "__main__":
    print(seconds_of(sys.argv[1]))
