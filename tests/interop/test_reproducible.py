"""`gpuprims.torch.reproducible()`. Without a GPU, the same kernels are made to stand in for those of the CPU."""

import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest

import gpuprims as gp

torch = pytest.importorskip("torch")


@pytest.fixture(autouse=True)
def _on_the_device(request, monkeypatch):
    if "device" in request.fixturenames:
        monkeypatch.setattr(gp.torch, "_DISPATCH_KEY", request.getfixturevalue("device").upper())


def strided(rng, device, shape):
    """With its axes in any order in memory, and perhaps with gaps."""
    order, step = rng.permutation(len(shape)).tolist(), int(rng.integers(1, 3))
    tensor = torch.randn([shape[axis] for axis in order] + [step], dtype=torch.float64, device=device)[..., 0]
    return tensor.movedim(tuple(range(len(shape))), tuple(order))


def agrees(name, target, *arguments, **keywords):
    wanted = getattr(target, name)(*arguments, **keywords)
    module = gp.scans if name == "cumsum" else gp.groups
    with gp.torch.reproducible(), mock.patch.object(module, "dispatch", wraps=module.dispatch) as seen:
        found = getattr(target, name)(*arguments, **keywords)
        assert getattr(target, f"{name}_")(*arguments, **keywords) is target
    assert seen.call_count >= 2
    assert found.stride() == wanted.stride() or found.shape.count(1)
    torch.testing.assert_close((found, target), (wanted, wanted))


def test_index_add(device, rng):
    for ndim in (1, 2, 2, 3, 3):
        shape, dim = rng.integers(1, 5, ndim).tolist(), int(rng.integers(-ndim, ndim))
        index = torch.randint(shape[dim], (18,), device=device)[::2]
        source = strided(rng, device, [9 if axis == dim % ndim else size for axis, size in enumerate(shape)])
        agrees("index_add", strided(rng, device, shape), dim, index, source, alpha=float(rng.choice([1, -0.5])))
    scalar = torch.ones((), dtype=torch.float64, device=device)
    agrees("index_add", scalar.clone(), 0, torch.zeros((), dtype=torch.int32, device=device), scalar)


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


def test_cumsum(device, rng):
    for dim in (0, -1):
        agrees("cumsum", strided(rng, device, [4, 3]), dim)
    with gp.torch.reproducible():
        assert torch.arange(4, device=device).cumsum(0, dtype=torch.float64).tolist() == [0, 1, 3, 6]


@pytest.fixture
def taken(monkeypatch):
    """Watches our gather, which here stands in for PyTorch's from 8 rows on."""
    gathers = gp.torch.gathers
    monkeypatch.setattr(gathers.tuning.interop, "FEWEST_GATHERED_ROWS", 8)
    with mock.patch.object(gathers, "take", wraps=gathers.take) as seen:
        yield seen


@pytest.mark.parametrize("features", [(4,), (3, 2)])
def test_gathers_of_many_short_rows(device, rng, taken, features):
    table, ids = strided(rng, device, [5, *features]).requires_grad_(), torch.randint(5, (18,), device=device)[::2]
    expanded = ids.reshape(9, *[1] * len(features)).expand(9, *features)
    ours = [lambda x: x.index_select(-x.ndim, ids.int()), lambda x: x.gather(0, expanded)]
    left = [lambda x: x.index_select(1, ids % 3), lambda x: x.index_select(0, ids[:7])]
    left += [lambda x: x.gather(0, expanded[:, :2]), lambda x: x.gather(0, (expanded + (table[0] > 0)) % 5)]
    for call in ours + left:
        wanted = call(table)
        taken.reset_mock()
        with gp.torch.reproducible():
            found = call(table)
            assert taken.called == (call in ours)
            assert torch.autograd.gradcheck(call, table, fast_mode=True)
        assert torch.equal(found, wanted)
        assert found.stride() == wanted.stride()


@pytest.mark.parametrize("bad", [-1, 5])
def test_a_gather_out_of_range_fails(monkeypatch, taken, bad):
    """On the CPU, since a GPU's assertion ends the process's use of it."""
    monkeypatch.setattr(gp.torch, "_DISPATCH_KEY", "CPU")
    with gp.torch.reproducible(), pytest.raises(RuntimeError, match="index out of bounds"):
        torch.ones(5, 4).index_select(0, torch.tensor([0] * 8 + [bad]))


def test_it_opens_with_or_without_cuda_and_leaves_the_cpu_alone(taken):
    with gp.torch.reproducible():
        assert torch.ones(5, 4).index_select(0, torch.zeros(9, dtype=torch.int64)).sum() == 36
    assert not taken.called


def test_other_calls_and_bad_ones_are_left_to_pytorch(device):
    x, index = torch.ones(2, dtype=torch.float64, device=device), torch.tensor([1, 1], device=device)
    with gp.torch.reproducible():
        assert index.index_add(0, index, index).cumsum(0).tolist() == [1, 4]
        assert x.scatter_reduce(0, index, 3 * x, "amax").tolist() == [1, 3]
        assert x.index_add(0, index[:0], x[:0]).tolist() == [1, 1]
        for bad in (
            lambda: x.index_add(0, index, x[:1]),
            lambda: x.index_add(1, index, x),
            lambda: x.scatter_add(0, index, x.float()),
            lambda: x.scatter_add(0, index, x[:1]),
            lambda: x.cumsum(2),
        ):
            with pytest.raises((RuntimeError, IndexError)):
                bad()


def test_nesting_checks_and_leaving(device):
    x, beyond = torch.ones(2, dtype=torch.float64, device=device), torch.tensor([1, 2], device=device)

    @gp.torch.reproducible(check=True)
    def checked():
        return x.index_add(0, beyond, x)

    with gp.torch.reproducible():
        with pytest.raises(IndexError, match="ids has 2"):
            checked()
        assert x.index_add(0, beyond, x).tolist() == x.scatter_add(0, beyond, x).tolist() == [1, 2]
    with pytest.raises(IndexError):
        checked()
    with mock.patch.object(gp.torch, "group_reduce", side_effect=AssertionError):
        assert x.index_add(0, beyond - 1, x).tolist() == [2, 2]


def test_backward_passes(device):
    x, index = (
        torch.randn(3, 2, dtype=torch.float64, device=device, requires_grad=True),
        torch.tensor([2, 0, 2], device=device),
    )
    with gp.torch.reproducible(), mock.patch.object(gp.torch, "group_reduce", wraps=gp.group_reduce) as ours:
        assert torch.autograd.gradcheck(lambda x: x.index_select(0, index).cumsum(0), x)
        assert ours.called
        assert torch.autograd.gradcheck(lambda x: x.scatter_reduce(0, index[:, None].expand(3, 2), x * x, "mean"), x)


TRAINING = """
import sys, zlib, torch, gpuprims.torch
from torch_geometric.nn import GAT, GraphSAGE

device, edges = sys.argv[1], int(sys.argv[2])
gpuprims.torch._DISPATCH_KEY = device.upper()
torch.manual_seed(0)
x, labels = torch.randn(edges // 50, 16, device=device), torch.randint(4, (edges // 50,), device=device)
graph = (torch.rand(2, edges, device=device) ** 2 * len(x)).long()
with gpuprims.torch.reproducible():
    for model in (GraphSAGE(16, 16, 2, 4).to(device), GAT(16, 16, 2, 4, heads=4).to(device)):
        optimiser, losses = torch.optim.Adam(model.parameters(), 0.01), []
        for _ in range(50):
            optimiser.zero_grad()
            losses.append(torch.nn.functional.cross_entropy(model(x, graph), labels))
            losses[-1].backward()
            optimiser.step()
        assert losses[-1] < losses[0]
        print(zlib.crc32(b"".join(weights.detach().cpu().numpy().tobytes() for weights in model.parameters())))
"""


def test_unchanged_models_train_to_the_same_bits(device):
    pytest.importorskip("torch_geometric")
    command = [sys.executable, "-c", TRAINING, device, "200000" if device == "cuda" else "2000"]
    first, second = (subprocess.check_output(command, cwd=Path(__file__).parents[2]).split() for _ in range(2))
    assert len(first) == 2
    assert first == second
