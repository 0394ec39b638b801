"""A row's bits are the same alone, in any batch, and at any place in it."""

import numpy as np
import pytest
from offline import plan_of
from oracles import same_bits

import gpuprims
from gpuprims import _tuning as tuning
from gpuprims._runtime.arrays.described import Described


def _compose(first, then):
    return first[0] * then[0], then[0] * first[1] + then[1]


FUNCTIONS = {
    "sum": lambda gp, x, axis: gp.sum(x, axis),
    "cumsum": lambda gp, x, axis: gp.cumsum(x, axis),
    "var": lambda gp, x, axis: gp.var(x, axis),
    "an operator that does not commute": lambda gp, x, axis: gp.reduce((1 + x / 4096, x), _compose, axis=axis)[1],
    "linear_recurrence": lambda gp, x, axis: gp.linear_recurrence(1 + x / 4096, x, axis=axis),
    "logsumexp": lambda gp, x, axis: gp.logsumexp(x, axis),
    "monotone": lambda gp, x, axis: gp.cumsum(abs(x), axis, monotone=True),
    "float64 backwards": lambda gp, x, axis: gp.cumsum(x.astype(np.float64) / 3, axis, reverse=True),
}
EVERYWHERE = ("sum", "cumsum", "linear_recurrence")  # the others cost the emulator and the CPU much, and add little

# Around the lengths at which a team of lanes, a kernel, a block's size or the number of tiles changes.
ROWS = {
    "cpu": (1, 9, 255, 257, 2049, 70_001),
    "emulator": (3, 4, 7, 13, 64, 65, 96, 97, 192, 193),
    "gpu": (
        1,
        4,
        5,
        12,
        13,
        29,
        100,
        385,
        548,
        549,
        1133,
        1134,
        1984,
        1985,
        3969,
        7936,
        7937,
        11_521,
        131_072,
        300_001,
    ),
}
COLUMNS = {
    "cpu": ((7, 3), (257, 3), (600, 40)),
    "emulator": ((2, 3), (3, 3), (64, 3), (3, 9), (23, 9), (4, 24), (200, 8)),
    "gpu": (
        *((length, 3) for length in (4, 16, 17, 100, 3000, 3500, 70_001)),
        *((length, width) for length in (8, 64, 65, 128, 129, 257, 9001) for width in (31, 32, 100)),
        (256, 1 << 17), (257, 1 << 17), (1100, 1000),
    ),
}  # fmt: skip
MOST_ITEMS = {"cpu": 1 << 20, "emulator": 1500, "gpu": 1 << 23}


def _check_batches(gp, rng, name, shape):
    if gp.name != "gpu" and name not in EVERYWHERE:
        shape = tuple(min(size, 65) for size in shape)
    function, many = FUNCTIONS[name], min(max(MOST_ITEMS[gp.name] // np.prod(shape), 3), 20_000)
    x = rng.standard_normal((many, *shape), np.float32)
    whole = function(gp, x, 1)
    for batch in (1, 2, 7, 64):
        if batch < many:
            first = rng.integers(1, many - batch + 1)
            same_bits(function(gp, x[first : first + batch], 1), whole[first : first + batch])
    same_bits(function(gp, x[-1], 0), whole[-1])


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("shapes", ["rows", "columns"])
def test_a_row_ignores_its_batch(gp, rng, name, shapes):
    chosen = [(length,) for length in ROWS[gp.name]] if shapes == "rows" else COLUMNS[gp.name]
    for shape in chosen if gp.name == "gpu" or name in EVERYWHERE else chosen[2:3]:
        _check_batches(gp, rng, name, shape)


@pytest.mark.parametrize("axes", [(1, 2), (1, 3), (2, 3), (2,)])
def test_several_axes_ignore_the_batch(gp, rng, axes):
    x = rng.standard_normal((3, 5, 7, 9 if gp.name == "emulator" else 900), np.float32)
    whole = gp.sum(x, axes)
    same_bits(gp.sum(x[1:2], axes), whole[1:2])
    same_bits(gp.sum(x[2], tuple(axis - 1 for axis in axes)), whole[2])


@pytest.mark.parametrize("dtype", ["bfloat16", "float32", "float64", "int64"])
def test_a_middling_array_takes_one_launch(rng, dtype):
    functions = gpuprims.sum, gpuprims.var, gpuprims.argmax, gpuprims.logsumexp, gpuprims.cumsum
    for _ in range(60):
        bits = np.diff([0, *np.sort(rng.uniform(0, 22, rng.integers(1, 4)))])
        x = Described(tuple(int(2**some) for some in rng.permutation(bits)), dtype)
        for function in functions:
            axis = int(rng.integers(len(x.shape)))
            plan = plan_of(lambda f=function, x=x, a=axis: f(x, a))
            assert len(plan.launches) == 1, (function, x.shape, axis)


@pytest.mark.parametrize("name", ["float32", "float64"])
def test_a_cpu_sums_a_row_alike_in_and_beyond_its_cache(rng, name):
    rows = rng.standard_normal((tuning.cpu.CACHED_ITEMS // 5000 + 1, 5000)).astype(name)
    assert gpuprims.sum(rows, 1).tolist() == [gpuprims.sum(row) for row in rows]
