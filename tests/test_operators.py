import math
import operator
import types

import numba
import numpy as np
import pytest
from oracles import check, precise, sample

LIMIT = 4
settings = types.ModuleType("settings")
settings.same = lambda value: value


def capped(a, b):
    return min(a + b, LIMIT)


def test_lambda_keeps_the_type(gp):
    check(gp.scan(np.int8([90, 90, 90]), lambda a, b: a + b), np.int8([90, -76, 14]))
    check(gp.reduce(np.int8([90, 90, 90]), lambda a, b: a + b, dtype=np.int32), np.int32(270))


def test_identity(gp):
    first_set = gp.Operator(lambda a, b: a if a else b, identity=0)
    check(gp.scan(np.int32([0, 3, 4]), first_set, exclusive=True), np.int32([0, 0, 3]))
    check(gp.reduce(np.int32([]), first_set), np.int32(0))
    with pytest.raises(ValueError, match="no identity"):
        gp.scan(np.int32([1]), first_set.fn, exclusive=True)


def test_matrix_product_as_four_arrays(gp, rng):
    def product(p, q):
        return (
            p[0] * q[0] + p[1] * q[2],
            p[0] * q[1] + p[1] * q[3],
            p[2] * q[0] + p[3] * q[2],
            p[2] * q[1] + p[3] * q[3],
        )

    matrices = np.zeros((min(gp.long, 9001), 2, 2), np.int64)
    matrices[:, 0, 0] = matrices[:, 1, 1] = 1
    matrices[::2, 0, 1], matrices[1::2, 1, 0] = 3, 5  # invertible, so wrapping never decays them to zero
    expected = matrices.copy()
    for place in range(1, len(expected)):
        expected[place] = expected[place - 1] @ matrices[place]
    check(np.stack(gp.scan(tuple(matrices.reshape(-1, 4).T), product), axis=1), expected.reshape(-1, 4))


def test_state_of_eight_float64(gp, rng):
    def add(a, b):
        return a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3], a[4] + b[4], a[5] + b[5], a[6] + b[6], a[7] + b[7]

    x = sample(rng, (8, min(gp.long, 30_001)), "float64")
    check(np.stack(gp.scan(tuple(x), add)), x.cumsum(1))
    check(np.stack(gp.reduce(tuple(x), add)), x.sum(1))


def test_mixed_types_broadcast_into_a_tuple_of_outs(gp, rng):
    flags, x = rng.random((3, 200)) < 0.02, sample(rng, 200, "float16")
    out = np.zeros((3, 200), bool), np.zeros((3, 200), np.float32), np.zeros((3, 200), np.int8)
    gp.scan((flags, x, 1), lambda a, b: (a[0] | b[0], a[1] + b[1], a[2] + b[2]), axis=1, out=out)
    check(out[0], np.logical_or.accumulate(flags, 1))
    check(out[1], np.tile(precise(x).cumsum(), (3, 1)), np.float32)
    check(out[2], np.tile(np.arange(1, 201).astype(np.int8), (3, 1)))


def test_a_changed_capture_is_compiled_again(gp, monkeypatch):
    x = np.full(5, 3, np.int32)
    assert gp.reduce(x, capped) == 4
    monkeypatch.setitem(globals(), "LIMIT", 8)
    assert gp.reduce(x, capped) == 8


def test_every_kind_of_capture_counts(gp):
    x, table = np.int32([1, 1]), np.int32([10])

    def through_helper(a, b, bonus=1000):
        return helper(a) + b + table[0] + settings.same(settings.extra) + bonus

    for table[0], settings.extra, scale in [(10, 100, 1), (20, 100, 1), (20, 200, 1), (20, 200, 3)]:
        helper = numba.njit(lambda value: value * scale)  # noqa: B023
        assert gp.reduce(x, through_helper) == scale + 1 + table[0] + settings.extra + 1000


def test_an_equal_operator_is_not_planned_again(gp):
    jobs = gp.module("_call.dispatch")._job
    gp.reduce(np.int32([1, 2]), lambda a, b: a ^ b)
    misses = jobs.cache_info().misses
    assert gp.reduce(np.int32([1, 2]), lambda x, y: x ^ y) == 3
    assert jobs.cache_info().misses == misses


def test_builtins_and_ufuncs(gp):
    x = np.float32([3, 4])
    assert gp.reduce(x, math.hypot) == 5
    assert gp.reduce(x, operator.mul) == gp.reduce(x, np.multiply) == gp.reduce(x, "prod") == 12


def uses_a_dictionary(a, b):
    return {"a": object()}["a"]


@pytest.mark.parametrize(
    ("values", "op", "message"),
    [
        (1, uses_a_dictionary, "uses_a_dictionary.*cannot be compiled for int32.*object"),
        (1, lambda a: a, "lambda.*cannot be compiled"),
        (1, lambda a, b: (a, b), r"returns \(int32, int32\); it must return one value"),
        (1, lambda a, b: None, "returns none"),
        (1, lambda a, b: a * 1j, "returns complex"),
        (2, lambda a, b: a[0] + b[0], "must return a tuple of 2"),
        (2, lambda a, b: (a[0], b[0], a[1]), "must return a tuple of 2"),
    ],
    ids=["uncompilable", "arity", "tuple", "none", "complex", "single", "three"],
)
def test_a_faulty_operator_gets_a_short_error(gp, values, op, message):
    x = np.int32([1, 2])
    with pytest.raises(TypeError, match=message) as caught:
        gp.scan(x if values == 1 else (x, x), op)
    assert len(str(caught.value)) < 500
    assert gp.sum(x) == 3


def test_a_faulty_transform(gp):
    with pytest.raises(TypeError, match=r"transform .*cannot be compiled for float32"):
        gp.sum(np.float32([1]), transform=lambda v: v.nonsense)


def refuses_negatives(a, b):
    if b < 0:
        raise ValueError("negative")
    return a + b


def test_an_operator_that_raises_on_the_cpu():
    import gpuprims

    with pytest.raises(ValueError, match="raised an exception"):
        gpuprims.scan(np.int32([1, -1]), refuses_negatives)
