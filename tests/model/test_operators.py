import cmath
import collections
import enum
import functools
import gc
import math
import operator
import types
import weakref

import numba
import numpy as np
import pytest
from offline import plan_of
from oracles import check, precise, sample

import gpuprims
from gpuprims._backends.cuda.compiler import compile_kernel
from gpuprims._model.functions import TRANSIENT, Function
from gpuprims._runtime.arrays.described import Described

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
    families = gp.module("_runtime.families").FAMILIES
    gp.reduce(np.int32([1, 2]), lambda a, b: a ^ b)
    known = set(families)
    assert gp.reduce(np.int32([1, 2]), lambda x, y: x ^ y) == 3
    assert set(families) == known


def test_builtins_and_ufuncs(gp):
    x = np.float32([3, 4])
    assert gp.reduce(x, math.hypot) == 5
    assert gp.reduce(x, operator.mul) == gp.reduce(x, np.multiply) == gp.reduce(x, "prod") == 12


def everyday_ufuncs(v):
    rounded = np.floor(v) + np.ceil(v) + np.trunc(v) + np.remainder(v, 2) + np.fmod(v, 3) + np.floor_divide(v, 2)
    powers = np.exp(v) + np.expm1(v) + np.log1p(v) + np.sqrt(v) + np.square(v) + np.power(v, 1.5) + np.reciprocal(v)
    signs = np.abs(np.negative(v)) + np.fabs(v) + np.sign(v) + np.copysign(v, -1) + np.signbit(v) + np.positive(v)
    return np.add(np.multiply(rounded, signs), np.subtract(powers, np.isinf(v))) + np.isfinite(v)


def test_a_function_may_use_numpys_everyday_ufuncs(gp):
    x = np.float32([0.5, 2.25, 3])
    np.testing.assert_allclose(gp.reduce(x, transform=everyday_ufuncs), everyday_ufuncs(x).sum(), rtol=1e-6)


@pytest.mark.compile
def test_those_ufuncs_compile_for_a_gpu():
    (launch,) = plan_of(lambda: gpuprims.reduce(Described(9), transform=everyday_ufuncs)).launches
    assert ".extern .func" not in compile_kernel(launch.kernel, (9, 0)).ptx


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
    with pytest.raises(ValueError, match="raised an exception"):
        gpuprims.scan(np.int32([1, -1]), refuses_negatives)


ONE_TWO_THREE = np.float64([1, 2, 3])
NOT_EMULATED = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])


@NOT_EMULATED
def test_an_edit_to_a_vectorized_helper_counts(device):
    for helper, expected in [(numba.vectorize(lambda v: v * 2), 12), (numba.vectorize(lambda v: v * 3), 18)]:
        assert gpuprims.sum(ONE_TWO_THREE, transform=lambda v: helper(v), device=device) == expected  # noqa: B023


def test_a_vectorized_operator_is_not_taken_for_its_namesake(gp):
    @numba.vectorize
    def add(a, b):
        return a + b + 10

    assert gp.reduce(ONE_TWO_THREE, add) == 26


@NOT_EMULATED
def test_a_helpers_declared_types_are_kept(device):
    def total(helper, x=ONE_TWO_THREE):
        return gpuprims.sum(x, transform=lambda v: helper(v), device=device)

    def half(v):
        return v / 2

    assert total(numba.njit(half)) == 3
    assert total(numba.njit("int64(float64)")(half)) == 2
    assert gpuprims.sum(ONE_TWO_THREE, transform=numba.njit("int64(float64)")(half), device=device) == 2
    signatures, whole = ["float64(float64)", "int64(int64)"], np.int32([1, 2, 3])
    assert total(numba.njit(signatures)(half), whole) == 2  # the closest signature
    assert total(numba.vectorize(signatures)(half), whole) == 3  # the first safe one


def test_declared_locals_are_kept():
    @numba.njit(locals={"whole": numba.int64})
    def half(v):
        whole = v / 2
        return whole

    assert gpuprims.sum(ONE_TWO_THREE, transform=half) == 2


def test_enums_and_named_tuples_count_by_value(gp):
    for factor in (2, 3):
        Scale = enum.IntEnum("Scale", {"BY": factor})
        Pair = collections.namedtuple("Pair", "value scale", defaults=[factor])
        member, pair = Scale.BY, Pair(0)
        for transform in (lambda v: v * member, lambda v: v * Scale.BY.value, lambda v: v * pair.scale):  # noqa: B023
            assert gp.sum(np.int64([1, 2, 3]), transform=transform) == 6 * factor


def _capturing(value):
    return Function.of(lambda v: v * value)


def test_captures_that_compare_equal_or_print_alike_are_told_apart():
    long = np.zeros(5000)
    changed = long.copy()
    changed[2500] = 1
    values = [0, False, 0.0, -0.0, 0j, np.float32(0), np.int8(0), (0,), (0.0,), long, changed, long.reshape(50, 100)]
    values += [np.dtype("f4"), np.dtype("f8"), np.float32, math.sin, np.sin, cmath.sin, math, cmath]
    assert len({repr(_capturing(value)) for value in values}) == len(values)
    assert all(_capturing(value) is _capturing(value) for value in values)


def test_what_cannot_be_described_is_not_cached():
    class Unknown:
        def __repr__(self):
            return "the same"

    unknown = Unknown()
    assert _capturing(unknown) is not _capturing(unknown)
    assert TRANSIENT in repr(_capturing(unknown))


def test_the_names_of_a_helpers_parameters_count():
    def by_keyword(helper):
        return gpuprims.sum(ONE_TWO_THREE, transform=lambda v: helper(a=v, b=1))

    assert (by_keyword(lambda a, b: a - b), by_keyword(lambda b, a: b - a)) == (3, -3)


@pytest.mark.parametrize("rows", [2, 200_000])
def test_captured_arrays_are_copied(rows):
    weights = np.ones((rows, 2))[:, 0]
    assert gpuprims.sum(ONE_TWO_THREE, transform=lambda v: v * weights[1]) == 6
    weights *= 7
    weights = np.ones((rows, 2))[:, 0]
    assert gpuprims.sum(ONE_TWO_THREE, transform=lambda v: v * weights[1]) == 6


def test_an_operator_holds_only_what_it_names():
    scope = {"big": np.ones(10), "real": np.ones(10), "factor": 17}
    exec("def scaled(v): return v.real * factor", scope)
    unnamed = [weakref.ref(scope[name]) for name in ("big", "real", "scaled")]
    assert gpuprims.sum(ONE_TWO_THREE, transform=scope["scaled"]) == 102
    del scope
    gc.collect()
    assert [alive() for alive in unnamed] == [None] * 3


def test_helpers_in_nested_modules(gp):
    package = types.ModuleType("package")
    package.sub = types.ModuleType("package.sub")
    package.sub.package = package
    for factor in (2, 3):
        package.sub.helper = lambda v: v * factor  # noqa: B023
        assert gp.sum(ONE_TWO_THREE, transform=lambda v: package.sub.package.sub.helper(v)) == 6 * factor


class Adder:
    def __call__(self, a, b):
        return a + b


@pytest.mark.parametrize(
    ("op", "cause"),
    [(functools.partial(capped), "functools.partial"), (Adder(), "Adder"), (Adder().__call__, "method")],
)
def test_what_is_not_a_function_is_refused_by_name(op, cause):
    with pytest.raises(TypeError, match=f"op is a {cause}"):
        gpuprims.scan(ONE_TWO_THREE, op)


def test_wide_tuples_work_up_to_the_limit():
    assert np.stack(gpuprims.scan((ONE_TWO_THREE,) * 40)).tolist() == [[1, 3, 6]] * 40
    with pytest.raises(TypeError, match="tuple of 65; the limit is 64"):
        gpuprims.scan((ONE_TWO_THREE,) * 65)


def test_too_much_captured_data_is_refused(kernels):
    for table, limit in [(np.broadcast_to(0.0, 1 << 40), "64 MiB"), (np.zeros(9000), "64 KiB"), ((0,) * 1001, "1000")]:
        with pytest.raises(TypeError, match=f"limit.* is {limit}"):
            kernels.sum(ONE_TWO_THREE, transform=lambda v: v + table[0])  # noqa: B023
