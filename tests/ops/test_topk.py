import numpy as np
import pytest
from offline import plan_of
from oracles import REALS, awkward, check, layouts, same_bits, stable_order
from targets import Gpu

import gpuprims
from gpuprims._runtime.arrays.described import Described


def check_top(gp, x, k, axis=-1, largest=True):
    values, indices = gp.topk(x, k, axis, largest=largest)
    x, axis = (x.ravel(), 0) if axis is None else (x, axis)
    check(indices, stable_order(x, axis, descending=largest).take(range(k), axis))
    assert values.dtype == x.dtype
    same_bits(values, np.take_along_axis(x, indices, axis))


def regimes(gp):
    """Lengths and k: for a warp, a block, pruning once and twice, split rows with and without pruning, and a sort."""
    if gp.name == "emulator":
        return [(9, 2), (40, 3), (41, 5), (150, 30), (203, 7), (999, 2), (601, 70), (500, 130), (30, 15), (7, 7)]
    short = [(90, 2), (1024, 8), (1025, 500), (4096, 32), (4097, 1), (50_001, 50), (130, 65), (7, 7)]
    return [*short, (200_003, 100), (200_003, 1024), (100_001, 20_000)]


def test_every_regime(gp, rng):
    for length, k in regimes(gp):
        check_top(gp, rng.standard_normal((2, length)).astype(np.float32), k)
        check_top(gp, awkward(rng, length, "float32"), k, largest=False)


@pytest.mark.parametrize(("length", "name"), [(4, "float32"), (7, "int64"), (64, "float32")])
def test_rows_that_a_thread_holds(gp, rng, length, name):
    x = awkward(rng, (5, length), name)
    for k in (1, length // 2, min(length, 32)):
        check_top(gp, x, k)
        check_top(gp, x[:, :-1], min(k, length - 1), largest=False)


@pytest.mark.parametrize("name", REALS)
def test_each_type_keeps_ties_in_order(gp, rng, name):
    length, k = (203, 7) if gp.name == "emulator" else (9001, 70)
    for largest in (True, False):
        check_top(gp, awkward(rng, length, name), k, largest=largest)


@pytest.mark.gpu
def test_many_middling_rows(rng):
    check_top(Gpu(), awkward(rng, (1500, 3001), "bfloat16"), 20)


def test_wide_keys_that_differ_only_in_their_last_digit(gp, rng):
    length, k = regimes(gp)[-1 if gp.name != "emulator" else 7]
    check_top(gp, rng.integers(-100, 100, length) + (1 << 40), k)


def test_hostile_values(gp, rng):
    length, k = (333, 6) if gp.name == "emulator" else (300_007, 100)
    rising, masked = np.arange(length, dtype=np.float32), np.full(length, -np.inf, np.float32)
    masked[rng.integers(0, length, 3)] = 1
    for x in (np.ones(length, np.float32), rising, rising[::-1].copy(), masked, np.full(length, np.nan, np.float32)):
        check_top(gp, x, k)
        check_top(gp, x, k, largest=False)


def test_any_axis_and_layout(gp, rng):
    x = awkward(rng, (45 if gp.name == "emulator" else 4200, 3), "float32")
    for _, laid_out in layouts(x):
        check_top(gp, laid_out, 2, 0)
    check_top(gp, np.asfortranarray(x), 4, None)
    check_top(gp, x[:9], 1, 1)


def test_pruning_twice_along_a_middle_axis(gp, rng):
    """The result holds the chosen groups for a while, in another layout than its own."""
    rows = awkward(rng, (2, 2, 333 if gp.name == "emulator" else 200_003), "float32")
    check_top(gp, rows.transpose(0, 2, 1), 2, 1)


def test_nothing_to_pick(gp):
    check_top(gp, np.ones((2, 5), np.float32), 0)
    check_top(gp, np.ones((0, 5), np.float32), 2)
    check_top(gp, np.ones((2, 0), np.float32), 0)


@pytest.mark.parametrize(
    ("k", "error", "message"),
    [
        (4, ValueError, "more than the length"),
        (-1, ValueError, "negative"),
        (1.0, TypeError, "integer"),
        (None, TypeError, "integer"),
    ],
)
def test_a_bad_k_is_refused(gp, k, error, message):
    with pytest.raises(error, match=message):
        gp.topk(np.ones(3), k)


@pytest.mark.parametrize("name", ["float32", "bfloat16"])
@pytest.mark.parametrize(
    ("shape", "k"),
    [((1 << 26,), 1024), ((256, 1 << 20), 1024), ((256, 131072), 50), ((256, 131072), 1024), ((4096, 4096), 32)],
)
def test_scratch_is_a_small_part_of_a_large_input(shape, k, name):
    x = Described(shape, name)
    assert plan_of(lambda: gpuprims.topk(x, k)).workspace < 0.1 * x.strides[0] * shape[0]
