"""Calls on tracers, and `gpuprims.jax`."""

import ctypes
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import workload
from workload import EXAMPLES, WAITS, WRITES, Valid

import gpuprims as gp

jax = pytest.importorskip("jax")
jnp, gpj = jax.numpy, gp.jax


def same(found, expected):
    assert isinstance(found, jax.Array)
    np.testing.assert_array_equal(found, expected, strict=not isinstance(expected, list))


def calls_in(function, *arguments):
    """How many calls of ours its lowering has, and whether it has a loop."""
    text = jax.jit(function).lower(*arguments).as_text()
    return text.count("custom_call @gpuprims"), "stablehlo.while" in text


def _hosted(results):
    cut = (workload.to_host(one.array)[: int(one.length)] if isinstance(one, Valid) else one for one in results)
    return [workload.to_host(one) for one in cut]


@pytest.mark.parametrize("example", [one for one in EXAMPLES if WRITES not in one.needs], ids=lambda one: one.name)
def test_a_traced_example_has_the_plain_bits(example):
    """One that waits only for a check is traced without it, and one that waits for a length is refused."""
    with jax.enable_x64():
        arrays = {name: jnp.asarray(array) for name, array in workload.inputs(rows=300).items()}
        try:
            traced = jax.jit(lambda given: workload.listed(example.call(SimpleNamespace(**given))))(arrays)
        except TypeError as error:
            if WAITS in example.needs and "being traced" in str(error):
                return
            raise
        plain = workload.listed(example.call(SimpleNamespace(**arrays)))
        for found, expected in zip(_hosted(traced), _hosted(plain), strict=True):
            assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
            if workload.VARIES in example.needs:
                np.testing.assert_allclose(found, expected, atol=1e-4)
            else:
                assert found.tobytes() == expected.tobytes()


def test_results_have_32_bits_unless_64_are_enabled():
    def results(x):
        return gp.cumsum(x), gp.argmax(x), gp.mean(x), gp.sum(x.astype("uint8"))

    x = jnp.int32([3, 9, 0])
    assert [one.dtype for one in jax.jit(results)(x)] == ["int32", "int32", "float32", "uint32"]
    assert [one.tolist() for one in jax.jit(results)(x)] == [[3, 12, 12], 1, 4, 12]
    with jax.enable_x64():
        assert [one.dtype for one in jax.jit(results)(x)] == ["int64", "int64", "float64", "uint64"]


def test_numbers_lists_and_tuples_beside_tracers():
    x = jnp.float32([1, 2, 4])
    for initial in (1, 0.5, np.float32(2)):
        same(jax.jit(partial(gp.cumsum, initial=initial))(x), (np.float32([1, 3, 7]) + initial).astype("float32"))
    same(jax.jit(lambda x, start: gp.cumsum(x, initial=start))(x, 10.0), [11, 13, 17])
    same(jax.jit(lambda x: gp.segment_reduce(x, [0, 2, 3]))(x), [3, 4])
    assert jax.jit(lambda x: gp.sum((x, np.float32([1, 1, 1]))))(x) == (7, 3)
    signs = [jnp.signbit(jax.jit(partial(gp.sum, initial=zero))(x[:0])) for zero in (0.0, -0.0)]
    assert signs == [False, True]


def test_an_operator_is_never_stale():
    x = jnp.float32([1, 2])
    for shift in (1, 2):
        assert jax.jit(lambda x: gp.reduce(x, lambda a, b: a + b + shift))(x) == 3 + shift  # noqa: B023


def test_data_is_not_checked_and_ids_out_of_range_are_dropped():
    ids, x = jnp.int32([0, -1, 7, 1, 0]), jnp.float32([1, 2, 4, 8, 16])
    same(jax.jit(lambda ids, x: gp.group_reduce(ids, x, num_groups=3))(ids, x), [17, 8, 0])
    same(jax.jit(lambda ids, x: gp.Groups(ids, 3).reduce(x))(ids, x), [17, 8, 0])
    same(jax.jit(lambda ids: gp.bincount(ids, size=2))(ids), [2, 1])


def test_a_trace_teaches_a_groups_nothing():
    groups, x = gp.Groups(jnp.int32([0, 2]), 3), jnp.int32([1, 2])
    same(jax.jit(lambda x: groups.reduce(x, "last"))(x)[::2], [1, 2])
    with pytest.raises(ValueError, match="empty group 1"):
        groups.reduce(x, "last")


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda x, ids: gp.group_reduce(ids, x), TypeError, "num_groups="),
        (lambda x, ids: gp.select(x, x > 0), TypeError, "trim=False"),
        (lambda x, ids: gp.repeat(x, ids), TypeError, "size="),
        (lambda x, ids: gp.histogram(x), TypeError, "pass range"),
        (lambda x, ids: gp.cumsum(x, out=np.zeros(3, np.float32)), TypeError, "out is given"),
        (lambda x, ids: gp.cumsum(x, device="cpu"), TypeError, "device is given"),
        (lambda x, ids: gp.cumsum(x, stream=0), TypeError, "stream is given"),
        (lambda x, ids: gp.sum(x, 3), ValueError, "axis 3"),
        (lambda x, ids: gp.sum(x, keepdims=[]), TypeError, "keepdims is"),
        (lambda x, ids: gp.reduce(x, lambda a, b: a.nonsense), TypeError, "nonsense"),
    ],
)
def test_what_cannot_be_traced(call, kind, message):
    with pytest.raises(kind, match=message):
        jax.jit(call)(jnp.ones(3), jnp.arange(3))


def test_an_operator_that_raises_is_an_exception(platform):
    def fussy(a, b):
        if b < 0:
            raise ValueError
        return a + b

    if platform != "cpu":
        pytest.skip("a GPU's kernels cannot raise")
    with pytest.raises((jax.errors.JaxRuntimeError, ValueError), match="raised an exception"):
        jax.jit(lambda x: gp.scan(x, fussy))(jnp.float32([1, -1, -1])).block_until_ready()


def test_a_program_that_was_never_lowered_here_is_an_exception():
    jax.jit(gp.cumsum)(jnp.ones(3))
    stranger = jax.ffi.ffi_call("gpuprims", jax.ShapeDtypeStruct((3,), "float32"))
    with pytest.raises((jax.errors.JaxRuntimeError, ValueError), match="trace its function again"):
        stranger(jnp.ones(3), digest=np.int64(-5)).block_until_ready()


def test_vmap_is_one_call_along_axes_and_of_groups(rng):
    x, ids = jnp.asarray(rng.integers(9, size=(4, 5, 3)), "float32"), jnp.asarray(rng.integers(-1, 4, size=(4, 5)))
    sums = partial(gp.group_reduce, num_groups=3)
    cases = [
        (gp.cumsum, (0,), (x,)),
        (partial(gp.cumsum, axis=0), (2,), (x,)),
        (partial(gp.sum, axis=-1), (1,), (x,)),
        (lambda x, keep: gp.sum(x, where=keep), (0, None), (x, x[0, 0] > 2)),
        (sums, (0, 0), (ids, x)),
        (sums, (None, 0), (ids[0], x)),
        (sums, (0, None), (ids, x[0])),
    ]
    for function, axes, arguments in cases:
        assert calls_in(jax.vmap(function, axes), *arguments) == (1, False)
        size = next(one.shape[axis] for one, axis in zip(arguments, axes, strict=True) if axis is not None)
        members = [
            [one if axis is None else one.take(at, axis) for one, axis in zip(arguments, axes, strict=True)]
            for at in range(size)
        ]
        same(jax.vmap(function, axes)(*arguments), jnp.stack([jax.jit(function)(*member) for member in members]))


def test_vmap_of_any_other_call_is_a_loop():
    x, offsets = jnp.float32([[1, 2, 4], [8, 16, 32]]), jnp.int32([[0, 1, 3], [0, 2, 3]])
    same(jax.vmap(gp.segment_reduce)(x, offsets), [[1, 6], [24, 32]])
    same(jax.vmap(jax.vmap(gp.segment_reduce, (0, None)), (None, 0))(x, offsets)[1], [[3, 4], [24, 32]])
    same(jax.vmap(lambda start: gp.cumsum(x[0], initial=start))(x[:, 0]), [[2, 4, 8], [9, 11, 15]])


def test_loops_branches_and_threads():
    """On a GPU, XLA makes CUDA graphs of such loops, and replays them."""
    x = jnp.ones(30_000)

    @jax.jit
    def looped(x, turns):
        def step(_, carried):
            return jax.lax.cond(carried[0] > 0, lambda: gp.cumsum(x) / x[0] - carried + carried, lambda: -carried)

        return jax.lax.fori_loop(0, turns, step, x), jax.lax.scan(lambda s, _: (s + gp.sum(x),) * 2, 0.0, length=9)[0]

    def work(scale):
        for _ in range(10):
            counted, total = looped(x * scale, 20)
            same(counted, np.arange(1, 30_001, dtype="float32"))
            assert total == 9 * 30_000 * scale

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(work, (1, 2)))


def test_without_jit():
    with jax.disable_jit():
        same(jax.grad(lambda x: gp.cumsum(x).sum())(jnp.ones(3)), [3, 2, 1])


@pytest.mark.parametrize("kind", [gp.Groups, gpj.Groups])
def test_groups_and_runs_are_pytrees(kind):
    ids, x = jnp.int32([2, 0, 2]), jnp.float32([1, 2, 4])
    outside, inside = kind(ids), jax.jit(partial(kind, num_groups=3))(ids)
    assert type(inside) is kind
    for groups in (outside, inside):
        same(jax.jit(lambda groups, x: groups.reduce(x))(groups, x), [2, 0, 5])
        same(jax.jit(lambda x: groups.gather(x))(x), [4, 1, 4])  # noqa: B023
        assert groups.reduce(x).tolist() == [2, 0, 5]
    runs = jax.jit(partial(gp.sum_by_key, trim=False))(jnp.int32([7, 7, 2]), x)
    same(runs.values[: runs.count], [3, 4])


def test_the_module_has_every_function_and_gives_jax_arrays():
    others = {"NoDeviceError", "Operator", "Runs", "clear_cache", "cuda_available", "precompile"}
    assert set(gp.__all__) - others <= set(gpj.__all__)
    ids, x = jnp.int32([2, 0, 2]), jnp.float32([1, 2, 4])
    assert not isinstance(gp.cumsum(x), jax.Array)
    same(gpj.cumsum(x), np.float32([1, 3, 7]))
    same(gpj.sum(x.astype("bfloat16")), np.asarray(7, jnp.bfloat16))
    same(gpj.unique(ids, return_counts=True)[1], np.int32([1, 2]))
    same(gpj.sum_by_key(ids, x).values, x)
    groups = gpj.group_by(ids)
    same(groups.keys, np.int32([0, 2]))
    same(groups.reduce(x, ["add", "count"])[1], np.int32([1, 2]))
    same(gpj.Groups.from_offsets(jnp.int32([0, 1, 3])).counts, [1, 2])
    with pytest.raises(IndexError):
        gpj.group_reduce(ids, x, num_groups=2)


@pytest.mark.parametrize("name", ["segment_sum", "segment_prod", "segment_min", "segment_max"])
@pytest.mark.parametrize(("dtype", "features"), [("float32", (3,)), ("int8", ())])
def test_the_stand_ins_agree_with_jax(rng, name, dtype, features):
    ours, theirs = getattr(gpj, name), getattr(jax.ops, name)
    data, ids = jnp.asarray(rng.integers(1, 3, (40, *features)), dtype), jnp.asarray(rng.integers(-3, 30, 40))
    same(ours(data, ids, 25), theirs(data, ids, 25))
    same(ours(data, ids), theirs(data, ids))
    same(jax.jit(ours, static_argnums=(2, 3))(data, ids.sort(), 25, True), theirs(data, ids.sort(), 25, True))
    same(ours(data[:0], ids[:0], 2, mode="drop"), theirs(data[:0], ids[:0], 2))


def test_half_types_accumulate_in_float32():
    same(gpj.segment_sum(jnp.ones(4096, "bfloat16"), jnp.zeros(4096, int), 1), jnp.full(1, 4096, "bfloat16"))


def test_bad_segments():
    x, ids = jnp.ones(3), jnp.arange(3)
    for mode in ("clip", jax.lax.GatherScatterMode.CLIP, "nonsense"):
        with pytest.raises(ValueError, match="mode is"):
            gpj.segment_sum(x, ids, 3, mode=mode)
    with pytest.raises(TypeError, match="pass num_segments"):
        jax.jit(gpj.segment_sum)(x, ids)
    with pytest.raises(TypeError, match="must hold integers"):
        gpj.segment_sum(x, x, 3)
    with pytest.raises(ValueError, match="an id for each row"):
        gpj.segment_sum(x, ids[:2], 3)
    with pytest.raises(ValueError, match="must not be negative"):
        gpj.segment_sum(x, ids, -1)


def test_an_old_jax_is_refused_inside_and_served_outside(monkeypatch):
    monkeypatch.setattr(jax, "__version_info__", (0, 9, 0))
    with pytest.raises(TypeError, match=r"needs 0\.10\.2 or later"):
        jax.jit(lambda x: gp.cumsum(x))(jnp.ones(3))
    assert gp.sum(jnp.ones(3)) == 3


@pytest.mark.skipif(not shutil.which("c++"), reason="it needs a C++ compiler")
def test_xlas_structures_are_laid_out_as_in_its_header():
    from gpuprims._interop.jax import structures

    names = {
        "ApiVersion": "Api_Version", "Metadata": "Metadata", "Api": "Api", "ErrorCreateArgs": "Error_Create_Args",
        "StreamGetArgs": "Stream_Get_Args", "Buffer": "Buffer", "Scalar": "Scalar", "Args": "Args", "Attrs": "Attrs",
        "CallFrame": "CallFrame",
    }  # fmt: skip
    facts = [
        f"offsetof(XLA_FFI_{theirs}, {field}) == {getattr(getattr(structures, ours), field).offset}"
        for ours, theirs in names.items()
        for field, _ in getattr(structures, ours)._fields_
        if field != "others"
    ]
    facts += [
        f"offsetof(XLA_FFI_Rets, rets) == {structures.Args.args.offset}",
        f"offsetof(XLA_FFI_Metadata_Extension, metadata) == {structures.MetadataExtension.metadata.offset}",
        f"sizeof(XLA_FFI_Error_Create_Args) == {ctypes.sizeof(structures.ErrorCreateArgs)}",
        f"sizeof(XLA_FFI_Stream_Get_Args) == {ctypes.sizeof(structures.StreamGetArgs)}",
        f"XLA_FFI_Extension_Metadata == {structures.METADATA_EXTENSION}",
        f"XLA_FFI_HANDLER_TRAITS_COMMAND_BUFFER_COMPATIBLE == {structures.FIT_FOR_CUDA_GRAPHS}",
        f"XLA_FFI_Error_Code_INTERNAL == {structures.INTERNAL_ERROR}",
        "XLA_FFI_API_MAJOR == {} && XLA_FFI_API_MINOR >= {}".format(*structures.API_VERSION),
    ]
    source = "\n".join(['#include "xla/ffi/api/c_api.h"', *(f'static_assert({fact}, "{fact}");' for fact in facts)])
    command = ["c++", "-x", "c++", "-fsyntax-only", "-fpermissive", "-I", jax.ffi.include_dir(), "-"]
    done = subprocess.run(command, input=source, text=True, capture_output=True)
    assert (done.returncode, re.findall("error.*", done.stderr)) == (0, [])
