"""Each operator that `reproducible()` takes over, against PyTorch's own."""

import math
import weakref
from unittest import mock

import pytest
from workload import capturing

import gpuprims as gp

torch = pytest.importorskip("torch")

from serving import served  # noqa: E402

from gpuprims import _tuning as tuning  # noqa: E402
from gpuprims._interop.torch.switch import sorts, sparse  # noqa: E402
from gpuprims._interop.torch.switch.table import TABLE  # noqa: E402


def strided(rng, device, shape):
    """With its axes in any order in memory, and perhaps with gaps."""
    order, step = rng.permutation(len(shape)).tolist(), int(rng.integers(1, 3))
    tensor = torch.randn([shape[axis] for axis in order] + [step], dtype=torch.float64, device=device)[..., 0]
    return tensor.movedim(tuple(range(len(shape))), tuple(order))


def agrees(name, target, *arguments, opened=served, **keywords):
    """As a new tensor, into `out`, and in place."""
    wanted = getattr(target, name)(*arguments, **keywords)
    with opened():
        found = getattr(target, name)(*arguments, **keywords)
    with opened():
        out = target.new_empty(0)
        assert getattr(torch, name)(target, *arguments, **keywords, out=out) is out
    with opened():
        assert getattr(target, f"{name}_")(*arguments, **keywords) is target
    assert found.stride() == wanted.stride() or found.shape.count(1)
    torch.testing.assert_close((found, out, target), (wanted, wanted, wanted))


@pytest.mark.usefixtures("_every_way")
def test_index_add(device, rng):
    for ndim in (1, 2, 2, 3, 3):
        shape, dim = rng.integers(1, 5, ndim).tolist(), int(rng.integers(-ndim, ndim))
        index = torch.randint(shape[dim], (18,), device=device)[::2]
        source = strided(rng, device, [9 if axis == dim % ndim else size for axis, size in enumerate(shape)])
        agrees("index_add", strided(rng, device, shape), dim, index, source, alpha=float(rng.choice([1, -0.5])))
    scalar = torch.ones((), dtype=torch.float64, device=device)
    agrees("index_add", scalar.clone(), 0, torch.zeros((), dtype=torch.int32, device=device), scalar)


@pytest.mark.usefixtures("_every_way")
@pytest.mark.parametrize("how", [None, ("sum", False), ("mean", True), ("mean", False)])
def test_scatters(device, rng, how):
    for ndim in (1, 2, 2, 2, 3, 3):
        shape, dim = rng.integers(2, 5, ndim).tolist(), int(rng.integers(-ndim, ndim))
        reach = [7 if axis == dim % ndim else size - int(rng.integers(2)) for axis, size in enumerate(shape)]
        stored = [size if rng.random() < 0.6 else 1 for size in reach]
        index, src = (
            torch.randint(shape[dim], stored, device=device).expand(reach),
            strided(rng, device, [size + 1 for size in reach]),
        )
        if how:
            agrees("scatter_reduce", strided(rng, device, shape), dim, index, src, how[0], include_self=how[1])
        else:
            agrees("scatter_add", strided(rng, device, shape), dim, index, src)


@pytest.mark.usefixtures("_every_way")
def test_nothing_is_rounded_before_the_end(device):
    index, x = torch.zeros(1000, dtype=torch.int64, device=device), torch.zeros(2, dtype=torch.float16, device=device)
    with served():
        assert x.index_add(0, index, x.new_full((1000,), 100), alpha=1e-3).tolist() == [100, 0]
        assert (x - 60000).index_add(0, index, x.new_full((1000,), 100)).tolist() == [40000, -60000]
        assert x.index_add(0, index[:2], x.new_ones(2), alpha=math.inf).tolist() == [math.inf, 0]


def random_indices(rng, device, shape):
    """Integers of either sign that broadcast, masks of one axis or two, and axes that are passed over."""
    indices, axis = [], 0
    while axis < len(shape) and not (any(one is not None for one in indices) and rng.random() < 0.3):
        kind, axes = rng.choice(["skip", "integers", "integers", "mask"]), 1
        if kind == "mask":
            axes = int(rng.integers(1, min(len(shape) - axis, 2) + 1))
            index = torch.zeros(shape[axis : axis + axes], dtype=torch.bool, device=device)
            index.view(-1)[rng.choice(index.numel(), 3, replace=False)] = True
        elif kind == "integers":
            reach = [(), (3,), (3,), (4, 1), (4, 3)][rng.integers(5)]
            index = torch.randint(-shape[axis], shape[axis], reach, device=rng.choice([device, device, "cpu"]))
        indices.append(None if kind == "skip" else index)
        axis += axes
    return indices if any(one is not None for one in indices) else random_indices(rng, device, shape)


def on_the_cpu(indices):
    return [None if one is None else one.cpu() for one in indices]


@pytest.mark.usefixtures("_every_way")
def test_index_put_with_accumulate(device, rng):
    for _ in range(25):
        shape = rng.integers(3, 6, rng.integers(1, 4)).tolist()
        target, indices = strided(rng, device, shape), random_indices(rng, device, shape)
        reach = torch.ops.aten.index(target, indices).shape
        values = target.new_empty([size if rng.random() < 0.8 else 1 for size in reach[rng.integers(2) :]]).normal_()
        wanted = torch.ops.aten.index_put(target.cpu(), on_the_cpu(indices), values.cpu(), True)
        with served(strict=rng.random() < 0.5, check=rng.random() < 0.3):
            torch.ops.aten.index_put_(target, indices, values, True)
        torch.testing.assert_close(target.cpu(), wanted)


def test_under_strict_the_last_write_stays(device, rng):
    for _ in range(8):
        shape = rng.integers(3, 6, 2).tolist()
        target, indices = strided(rng, device, shape), random_indices(rng, device, shape)
        values = torch.randn_like(torch.ops.aten.index(target, indices))
        index = torch.randint(shape[1], (shape[0], int(rng.choice([1, 7, 40]))), device=device)
        src = strided(rng, device, index.shape)
        wanted = torch.ops.aten.index_put(target.cpu(), on_the_cpu(indices), values.cpu())
        wanted = wanted.scatter(1, index.cpu(), src.cpu())  # on the CPU, both write in order
        with served(strict=True):
            found = torch.ops.aten.index_put(target, indices, values).scatter_(1, index, src)
        assert torch.equal(found.cpu(), wanted)
    x = torch.arange(100, dtype=torch.float64, device=device)
    with served(strict=True):
        x[torch.arange(99, -1, -1, device=device)] = x
    assert x.tolist() == list(range(99, -1, -1))


def test_under_strict_integers_are_ours_too(device):
    index = torch.tensor([2, 0, 2], device=device)
    with served(strict=True):
        assert index.scatter_add(0, index, index + 2**60).tolist() == [2**60 + 2, 0, 2**61 + 6]


@pytest.mark.usefixtures("_every_way")
@pytest.mark.parametrize("by_frequency", [False, True])
def test_embedding(device, rng, by_frequency):
    for padding, shape in ((None, (9,)), (2, (3, 4)), (-1, (2, 1, 5)), (0, ())):
        table, ids = strided(rng, device, [5, 4]).requires_grad_(), torch.randint(5, shape, device=device)
        rows = torch.nn.functional.embedding(ids, table, padding, scale_grad_by_freq=by_frequency)
        upstream = strided(rng, device, rows.shape)
        upstream[ids == (5 if padding is None else padding % 5)] = math.nan
        wanted = torch.autograd.grad(rows, table, upstream, retain_graph=True)
        with served():
            torch.testing.assert_close(torch.autograd.grad(rows, table, upstream), wanted)


def test_scans(device, rng):
    for dim in (0, -1):
        agrees("cumsum", strided(rng, device, [4, 3]), dim, opened=gp.torch.reproducible)
    agrees("cumprod", strided(rng, device, [7]), 0, opened=gp.torch.reproducible)
    x = torch.rand(1 << 21 if device == "cuda" else 5000, dtype=torch.float64, device=device) / 1e4 + 0.99995
    with gp.torch.reproducible():
        assert torch.arange(4, device=device).cumsum(0, dtype=torch.float64).tolist() == [0, 1, 3, 6]
        for name in ("cumsum", "cumprod", "logcumsumexp"):
            assert torch.equal(getattr(x, name)(0), getattr(gp, name)(x))


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr, torch.sparse_csc])
def test_under_strict_sparse_products_are_ours(device, rng, layout):
    dense = strided(rng, device, [5, 6]).relu()
    x, start = strided(rng, device, [6, 3]).requires_grad_(), strided(rng, device, [3])
    products = (
        lambda matrix: matrix @ x,
        lambda matrix: torch.sparse.mm(matrix, x),
        lambda matrix: x.t() @ matrix.t(),
        lambda matrix: torch.addmm(start, matrix, x, beta=2, alpha=-3),
        lambda matrix: matrix @ x[:, 0],
    )
    for product in products:
        wanted = product(dense)
        with gp.torch.reproducible(strict=True), mock.patch.object(sparse, "_product", wraps=sparse._product) as ours:
            found = product(dense.to_sparse(layout=layout))
            assert ours.call_count == 1
            gradients = [torch.autograd.grad(one, x, one.detach()) for one in (found, wanted)]
            assert ours.call_count == 2
        torch.testing.assert_close((found, gradients[0]), (wanted, gradients[1]))


# Kept sorts


def sums(index, rows, size=6):
    return rows.new_zeros(size, 4).index_add_(0, index, rows)


def test_one_sort_serves_a_step_and_goes_with_its_index(device, rng, sorted_anew):
    edges, x = torch.randint(6, (2, 40), device=device), strided(rng, device, [6, 4]).requires_grad_()
    with gp.torch.reproducible(strict=True):
        hidden = sums(edges[1], x[edges[0]] * x.index_select(0, edges[1]))
        sums(edges[1], hidden[edges[0]]).sum().backward()
        assert sorted_anew.call_count == 2
        memory, kept = weakref.ref(edges.untyped_storage()), sorts._keepers[edges.get_device()].kept
        assert len(kept) == 2
        sorted_anew.reset_mock()
        del edges, hidden
        assert memory() is None
        assert not kept
        indices = [torch.randint(6, (40,), device=device) for _ in range(20)]
        for index in indices:
            sums(index, x.new_ones(40, 4))
        assert len(kept) == tuning.interop.KEPT_SORTS
    assert not kept


@pytest.mark.parametrize("how", ["in place", "data", "dlpack", "inference"])
def test_a_sort_is_never_stale(device, rng, sorted_anew, monkeypatch, how):
    """It has the bits of a new one. Ids out of range come and go too."""
    monkeypatch.setattr(tuning.interop, "MENDING_TASKS", 4)
    with torch.inference_mode(how == "inference"), gp.torch.reproducible():
        index, rows = torch.randint(7, (300,), device=device), torch.randn(300, 4, dtype=torch.float64, device=device)
        alias = index.data if how == "data" else torch.from_dlpack(index) if how == "dlpack" else index
        for turn in range(40):
            found = sums(index, rows, 7)
            assert torch.equal(found, sums(index.clone(), rows, 7))
            torch.testing.assert_close(found, (index == torch.arange(7, device=device)[:, None]).double() @ rows)
            changed = rng.choice(300, [0, 1, 300][turn % 3], replace=False)
            alias[changed] = torch.randint(-1, 9, (len(changed),), device=device)
        assert bool(sorts._keepers[index.get_device()].is_misled) == (how != "in place")


@pytest.mark.gpu
def test_a_captured_graph_holds_its_own_sort(sorted_anew):
    index, rows = torch.randint(6, (300,), device="cuda"), torch.randn(300, 4, dtype=torch.float64, device="cuda")
    with gp.torch.reproducible(strict=True):
        sums(index, rows)
        with capturing(torch, graph := torch.cuda.CUDAGraph()):
            found = sums(index, rows)
        index.random_(6)
        graph.replay()
        assert torch.equal(found, sums(index, rows))


# Gathers


@pytest.mark.parametrize("features", [(4,), (3, 2)])
def test_gathers_of_many_short_rows(device, rng, taken, features):
    table, ids = strided(rng, device, [5, *features]).requires_grad_(), torch.randint(5, (18,), device=device)[::2]
    expanded = ids.reshape(9, *[1] * len(features)).expand(9, *features)
    ours = [lambda x: x.index_select(-x.ndim, ids.int()), lambda x: x.gather(0, expanded)]
    ours += [lambda x: x.contiguous()[ids - 2]]
    left = [lambda x: x.index_select(1, ids % 3), lambda x: x.index_select(0, ids[:7])]
    left += [lambda x: x.gather(0, expanded[:, :2]), lambda x: x.gather(0, (expanded + (table[0] > 0)) % 5)]
    for call in ours + left:
        wanted = call(table)
        taken.reset_mock()
        with gp.torch.reproducible():
            table.detach().index_add(0, ids, table.new_ones(9, *features))
            found = call(table)
            assert taken.called == (call in ours)
            assert torch.autograd.gradcheck(call, table, fast_mode=True)
        assert torch.equal(found, wanted)
        assert found.stride() == wanted.stride()


@pytest.mark.parametrize("bad", [-1, 5])
def test_a_gather_out_of_range_fails(monkeypatch, taken, bad):
    """On the CPU, since a GPU's assertion ends the process's use of it."""
    monkeypatch.setattr(gp.torch, "_DISPATCH_KEY", "CPU")
    with gp.torch.reproducible():
        table = sums(torch.zeros(9, dtype=torch.int64), torch.ones(9, 4).double(), 5)
        with pytest.raises(IndexError, match=f"ids has {bad}"):
            table.index_select(0, torch.tensor([0] * 8 + [bad]))


def test_it_opens_with_or_without_cuda_and_leaves_the_cpu_alone():
    """Other tests may have left kernels for the CPU in the table, so this looks at what is added."""
    before = set(TABLE._installed)
    with gp.torch.reproducible():
        index = torch.zeros(9, dtype=torch.int64)
        assert sums(index, torch.ones(9, 4)).index_select(0, index).sum() == 9 * 36
        assert TABLE.device_key == "CUDA"
        assert {key for _, key in TABLE._installed - before} <= {"CUDA"}
