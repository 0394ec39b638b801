import numpy as np
import pytest
from oracles import TYPES, UFUNCS, check, intervals, layouts, merge_intervals, packed_field, precise, same_bits, sample

from gpuprims._model import dtypes

METHODS = pytest.mark.parametrize("method", ["auto", "blelloch"])


@METHODS
def test_cumsum_at_every_length(gp, rng, method):
    for length in gp.lengths:
        x = sample(rng, length, "float32")
        check(gp.cumsum(x, method=method), x.cumsum(dtype=np.float64), np.float32)


@METHODS
def test_order_coverage_and_padding(gp, method):
    for length in gp.lengths:
        start, end = intervals(length)
        first, last = gp.scan((start, end), merge_intervals, method=method)
        assert (first == 1).all()
        check(last, end)


@pytest.mark.parametrize("name", TYPES)
def test_cumsum_of_each_type(gp, rng, name):
    x = sample(rng, 250 if gp.name == "cpu" else min(gp.long, 40_001), name)
    check(gp.cumsum(x), precise(x).cumsum(), x.dtype if dtypes.kind(name) in "fc" else None)


@pytest.mark.parametrize("op", [op for op in UFUNCS if op != "add"])
def test_each_operator(gp, rng, op):
    values = (sample(rng, 200, "int16"), sample(rng, 200, "bool"))
    if op not in ("and", "or", "xor"):
        floats = sample(rng, 200, "float64")
        floats[150] = np.nan
        values = (floats,) if op == "logaddexp" else (floats, *values)
    with np.errstate(invalid="ignore"):
        for x, result in zip(values, gp.scan(values, op), strict=True):
            check(result, UFUNCS[op].accumulate(x))


@METHODS
@pytest.mark.parametrize("reverse", [False, True])
def test_exclusive_with_initial(gp, method, reverse):
    step = -1 if reverse else 1
    start, end = intervals(gp.long)
    values = start[::step].copy(), end[::step].copy()
    first, last = gp.scan(values, merge_intervals, exclusive=True, reverse=reverse, initial=(-3, 1), method=method)
    assert (first == -3).all()
    check(last[::step], start)


def test_exclusive_starts_with_the_identity(gp):
    x = np.float32([3, 1, 2])
    check(gp.cumsum(x, exclusive=True), np.float32([0, 3, 4]))
    check(gp.cummin(x, exclusive=True), np.float32([np.inf, 3, 1]))
    check(gp.cummax(np.int8([3, 1]), exclusive=True), np.int8([-128, 3]))
    same_bits(gp.cumsum(np.float32([-0.0, 1]), exclusive=True), np.float32([0.0, -0.0]))


def test_include_initial(gp, rng):
    x = sample(rng, gp.long, "int64")
    check(gp.cumsum(x, include_initial=True), np.r_[0, x].cumsum())
    check(gp.cumsum(x, include_initial=True, reverse=True, initial=5), np.r_[5, x[::-1]].cumsum()[::-1])
    check(gp.cumsum(x[:0], include_initial=True), np.int64([0]))


def test_one_chunk_continues_from_the_last(gp, rng):
    x, out = sample(rng, gp.long, "int64"), np.zeros(gp.long, np.int64)
    gp.cumsum(x[:500], out=out[:500])
    gp.cumsum(x[500:], initial=out[499, ...], out=out[500:])
    check(out, x.cumsum())


@METHODS
def test_in_place(gp, rng, method):
    x = sample(rng, gp.long, "int32")
    expected = x.cumsum(dtype=np.int32)
    assert gp.cumsum(x, out=x, method=method) is x
    check(x, expected)


@pytest.mark.parametrize("place", [np.s_[1:], np.s_[:0:-1], np.s_[-2::-1]], ids=["shifted", "flipped", "mirrored"])
def test_overlapping_out(gp, rng, place):
    memory = sample(rng, gp.long + 1, "int32")
    expected = memory[:-1].cumsum(dtype=np.int32)
    gp.cumsum(memory[:-1], out=memory[place])
    check(memory[place], expected)


def test_every_pair_of_alignments_leaves_neighbours_alone(gp, rng):
    length = 403 if gp.name == "emulator" else 40_003
    for source, target in [(k, 5 * k % 16) for k in range(16)]:
        x, memory = sample(rng, length + 16, "uint8")[source:][:length], np.full(length + 32, 7, np.uint8)
        gp.cumsum(x, out=memory[target:][:length])
        check(memory, np.r_[[7] * target, x.cumsum(), [7] * (32 - target)].astype(np.uint8))


def test_out_of_another_type_and_stride(gp):
    out = np.zeros(3, np.int64)
    gp.cumsum(np.int32([4, 6]), out=out[1:])
    check(out, np.int64([0, 4, 10]))
    wide = np.zeros(6, np.float64)
    gp.cumsum(np.int8([90, 90, 90]), dtype=np.int8, out=wide[::2])
    check(wide, np.float64([90, 0, -76, 0, 14, 0]))


def test_any_layout_is_flattened_in_c_order(gp, rng):
    x = sample(rng, (gp.long // 37, 37), "int64")
    for _, laid_out in layouts(x):
        check(gp.cumsum(laid_out), x.cumsum())
    out = packed_field(np.zeros(x.size, np.int64))
    check(gp.cumsum(packed_field(x), out=out), x.cumsum())


def test_small_cases(gp):
    same_bits(gp.cumsum(np.float32([-0.0, -0.0, 2])), np.float32([-0.0, -0.0, 2]))
    check(gp.cumsum(np.int8([90, 90, 90])), np.int64([90, 180, 270]))
    check(gp.logcumsumexp(np.float32([-np.inf, -np.inf, 0, 0])), np.float32([-np.inf, -np.inf, 0, np.log(2)]))
    check(gp.logcumsumexp(np.float32([1000, np.inf, np.inf])), np.float32([1000, np.inf, np.inf]))
    check(gp.cumprod(np.float32([2, 3, 4])), np.float32([2, 6, 24]))
    check(gp.cumsum(np.array(3, np.float32)), np.float32([3]))
    check(gp.cumsum(np.zeros((0, 3), np.float32)), np.float32([]))
