"""Builds every kernel family for each generation of GPU, and reads what came out."""

import re
from types import SimpleNamespace

import pytest
from offline import plan_of
from workload import BY_NAME, EXAMPLES, FIT, GLOBAL_ONLY, IN_REGISTERS, STAGED, layouts

import gpuprims as gp
from gpuprims._backends.cuda.assembler import assemble
from gpuprims._backends.cuda.compiler import back_end, front_end
from gpuprims._backends.cuda.setup import SHARED_KIB
from gpuprims._model.dtypes import SIZES
from gpuprims._runtime.arrays.described import Described

pytestmark = pytest.mark.compile
N = 1 << 28
X, KEYS = Described(N), Described(N, "int32")
WIDE = Described((N // 128, 128))


def work_of(name):
    """The example on descriptions of large arrays."""
    example = BY_NAME[name]
    arrays = {name: Described(*layout) for name, layout in layouts(example.compiled_at).items()}
    return lambda: example.call(SimpleNamespace(**arrays))


def examples_with(*promises):
    return pytest.mark.parametrize("name", [example.name for example in EXAMPLES if example.kernels in promises])


OTHER_TYPES = {
    "wide columns": lambda: gp.cumsum(WIDE, 0),  # before 9.0 it spills a few words
    "packed recurrence": lambda: gp.linear_recurrence(WIDE, WIDE, axis=0, offsets=Described(9, "int32"), check=False),
    "int8 to int64": lambda: gp.cumsum(Described(N, "int8")),
    "float64 rows": lambda: gp.cumsum(Described((4, N // 4), "float64"), 1),
    "bfloat16": lambda: gp.sum(Described(N, "bfloat16")),
    "complex128 with float16 keys": lambda: gp.sum_by_key(Described(N, "float16"), Described(N, "complex128")),
    "strided": lambda: gp.cummax(Described(N, step=2), exclusive=True),
    "eight float64": lambda: gp.cumsum((Described(N, "float64"),) * 8),
    "var": lambda: gp.var(X),
    "gathered bfloat16": lambda: gp.segment_reduce(
        Described((999, 64), "bfloat16"), KEYS, "mean", index=KEYS, weights=X, check=False
    ),
    "merged floats": lambda: gp.merge(X, X),
    "int64 offsets": lambda: gp.segment_reduce(Described((N // 64, 64)), Described(99, "int64"), check=False),
    "int64 batches": lambda: gp.group_reduce(
        Described((9999, 64), "int64"), Described((9999, 64)), num_groups=32, check=False
    ),
    "logcumsumexp": lambda: gp.logcumsumexp(X),
    "run lengths past 2^31": lambda: gp.run_length_encode(Described(1 << 33, "uint8")),
}

_COMPILED, _MODULES = {}, {}


def _compiled(kernel, capability):
    if (key := (repr(kernel), capability)) not in _COMPILED:
        modules = _MODULES.get(key[0]) or _MODULES.setdefault(key[0], front_end(kernel, capability))
        _COMPILED[key] = back_end(modules, capability, reporting=True)
    return _COMPILED[key]


def compiled(work, capability):
    kernels = {repr(launch.kernel): launch.kernel for launch in plan_of(work, capability).launches}
    return [_compiled(kernel, capability) for kernel in kernels.values()]


def assert_no_local_memory(kernel):
    assert re.search(r"\b0 bytes stack frame, 0 bytes spill stores", kernel.report), kernel.report


@pytest.mark.parametrize("capability", [(7, 5), (8, 0), (9, 0)], ids=str)
@examples_with(STAGED)
def test_tiles_arrive_by_the_widest_copy(name, capability):
    expected = {
        (7, 5): r"ld\.global\S*\.(v4\.[ub]32|v2\.[ub]64)",
        (8, 0): r"cp\.async\.cg",
        (9, 0): r"cp\.async\.bulk\.shared",
    }
    for kernel in compiled(work_of(name), capability):
        assert_no_local_memory(kernel)
        assert re.search(expected[capability], kernel.ptx) or "each_alone" in kernel.name


@pytest.mark.parametrize("capability", [(8, 0), (9, 0)], ids=str)
def test_a_kernel_that_may_start_early_first_waits_for_the_previous_one(capability):
    for kernel in compiled(work_of("segment_reduce"), capability):
        body = kernel.ptx.partition(".entry")[2].partition("{")[2]
        assert body.lstrip().startswith("griddepcontrol.wait;") == (capability >= (9, 0))


@pytest.mark.parametrize("capability", [(7, 5), (8, 0), (9, 0)], ids=str)
@examples_with(GLOBAL_ONLY)
def test_blelloch_and_its_kin_use_global_memory_alone(name, capability):
    for kernel in compiled(work_of(name), capability):
        assert_no_local_memory(kernel)
        assert not re.search(r"\.shared|shfl|\bbar\.|barrier|\batom\.|nanosleep", kernel.ptx)
        assert not re.search(r"[1-9]\d* bytes smem", kernel.report)


@pytest.mark.parametrize("capability", [(7, 5), (8, 0), (9, 0)], ids=str)
@examples_with(IN_REGISTERS)
def test_other_families_stay_in_registers(name, capability):
    for kernel in compiled(work_of(name), capability):
        assert_no_local_memory(kernel)


@pytest.mark.parametrize("capability", [(7, 5), (8, 0), (9, 0)], ids=str)
def test_the_radix_sort_keeps_its_arrays_in_registers(capability):
    """On 9.0 its registers are capped: a few spilled words cost less than losing a resident block."""
    kernel = compiled(lambda: gp.sort_by_key(KEYS, X), capability)[-1]
    assert ".local" not in kernel.ptx
    assert int(re.search(r"(\d+) bytes spill stores", kernel.report)[1]) <= (64 if capability == (9, 0) else 0)


@pytest.mark.parametrize(("capability", "most"), [((7, 5), 64), ((8, 0), 99), ((9, 0), 227)], ids=str)
def test_the_radix_sort_fits_in_shared_memory(capability, most):
    launch = plan_of(lambda: gp.sort_by_key(KEYS, X), capability).launches[-1]
    declared = int(re.search(r"(\d+) bytes smem", _compiled(launch.kernel, capability).report)[1])
    assert declared + launch.shared <= most << 10


@pytest.mark.parametrize("call", [gp.searchsorted, gp.merge])
def test_uint64_keys_are_never_compared_as_floats(call):
    keys = Described(1 << 20, "uint64")
    assert not any(".f64" in kernel.ptx for kernel in compiled(lambda: call(keys, keys), (9, 0)))


@pytest.mark.parametrize(
    "call", [gp.searchsorted, lambda a, b: gp.histogram(a, b, check=False)], ids=["search", "bins"]
)
def test_nor_are_they_beside_signed_integers(call):
    pair = Described(1 << 20, "uint64"), Described(1 << 20, "int64")
    assert not any(".f64" in kernel.ptx for kernel in compiled(lambda: call(*pair), (9, 0)))


def test_the_limits_of_a_range_of_integers_compile():
    for kernel in compiled(lambda: gp.histogram(Described(N, "uint64"), 9, (2**60 + 1, 2**63 + 1)), (9, 0)):
        assert_no_local_memory(kernel)


def test_ranges_move_16_bytes_at_a_time():
    ptx = compiled(work_of("copy_ranges: any lengths"), (9, 0))[-1].ptx
    assert re.search(r"ld\.global\S*\.v2\.[ub]64", ptx)
    assert re.search(r"st\.global\S*\.v2\.[ub]64", ptx)


def test_blelloch_moves_16_bytes_at_a_time():
    for kernel in compiled(work_of("cumsum: blelloch"), (9, 0)):
        assert re.search(r"ld\.global\S*\.v4", kernel.ptx)


@pytest.mark.parametrize("name", OTHER_TYPES)
def test_other_types_stay_in_registers(name):
    for kernel in compiled(OTHER_TYPES[name], (9, 0)):
        assert_no_local_memory(kernel)


def test_multiplies_and_adds_are_never_fused():
    (kernel,) = compiled(lambda: gp.linear_recurrence(X, X), (9, 0))
    assert "mul.rn.f32" in kernel.ptx
    assert "fma." not in kernel.ptx


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "complex128"])
def test_scratch_is_small(dtype):
    x, keys, size = Described(N, dtype), Described(N, "uint8"), N * SIZES[dtype]
    works = [lambda f=f: f(x) for f in (gp.sum, gp.cumsum, gp.var, gp.argmax)]
    works.append(lambda: gp.sum(x, method="recursive"))
    for width in (3, 31, 128, 1 << 14):
        rows = Described((N // width, width), dtype)
        works += [lambda f=f, x=rows: f(x, 1) for f in (gp.sum, gp.cumsum)]
        # A single pass down columns publishes a total for each column of each tile.
        for function, largest in ((gp.sum, size), (gp.cumsum, 8 * N if dtype == "uint8" else size)):
            plan = plan_of(lambda f=function, x=rows: f(x, 0))
            assert plan.workspace + plan.status_bytes < largest / 20
    for work in works:
        plan = plan_of(work)
        assert plan.workspace + plan.status_bytes < size / 100
    for shape, segments in ((N, N // 4), (N, 3), ((N // 64, 64), N // 1024)):
        plan = plan_of(
            lambda s=shape, m=segments: gp.segment_reduce(Described(s, dtype), Described(m, "int32"), check=False)
        )
        assert plan.workspace + plan.status_bytes < (size + 4 * segments) / 50
    for keyed in (gp.sum_by_key, gp.scan_by_key):
        assert plan_of(lambda f=keyed: f(keys, x)).status_bytes < (size + N) / 100
    assert plan_of(lambda: gp.cumsum(x, method="blelloch")).workspace < size


def test_too_many_blocks_are_refused():
    with pytest.raises(ValueError, match="more blocks than"):
        plan_of(lambda: gp.sum(Described(1 << 45)))


def test_the_recursion_ends_in_one_block():
    blocks = [launch.tasks for launch in plan_of(lambda: gp.sum(Described(1 << 40), method="recursive")).launches]
    assert len(blocks) >= 3
    assert blocks == sorted(blocks, reverse=True)
    assert blocks[-1] == 1


def test_a_new_shape_is_not_a_new_kernel(rng):
    def kernels(shapes):
        plans = [
            plan_of(lambda f=f, s=s, a=a: f(Described(s), a))
            for s in shapes
            for f in (gp.sum, gp.cumsum)
            for a in (0, 1)
        ]
        return {repr(launch.kernel) for plan in plans for launch in plan.launches}

    assert len(kernels([tuple(int(2**bits) for bits in rng.uniform(0, 20, 2)) for _ in range(300)])) <= 24
    assert len({plan_of(lambda n=n: gp.cumsum(Described(n))).launches[0].kernel for n in (2000, 10**5, 10**10)}) == 1


@pytest.mark.parametrize("capability", [(8, 6), (10, 0), (12, 0)], ids=str)
@examples_with(FIT, IN_REGISTERS, STAGED, GLOBAL_ONLY)
def test_newer_gpus_get_kernels_that_fit(name, capability):
    most_threads = 2048 if capability == (10, 0) else 1536  # of a multiprocessor
    for launch in plan_of(work_of(name), capability).launches:
        kernel = _compiled(launch.kernel, capability)
        declared = re.search(r"(\d+) bytes smem", kernel.report)
        shared = launch.shared + int(declared[1] if declared else 0) + 1024  # the system takes 1 KiB of each block
        threads, blocks = (int(re.search(rf"\.{bound} (\d+)", kernel.ptx)[1]) for bound in ("maxntid", "minnctapersm"))
        assert launch.size <= threads
        assert threads * blocks <= most_threads
        assert shared * blocks <= SHARED_KIB[capability] << 10
        assert b"__cuda_syscall" not in kernel.cubin
        assert "warning" not in kernel.report


def test_a_compiler_error_has_the_log_and_a_mismatch_its_cure():
    with pytest.raises(RuntimeError, match=r"(?s)cannot assemble a kernel.*nonsense"):
        assemble(".version 8.0\n.target sm_75\nnonsense", "75")
    with pytest.raises(RuntimeError, match=r"NVVM is from CUDA 99.1 and nvJitLink from CUDA \d+.*pip install"):
        assemble("// Cuda compilation tools, release 99.1\n.version 99.1\n.target sm_75\n", "75")
