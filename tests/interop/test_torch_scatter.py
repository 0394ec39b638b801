"""`gpuprims.torch_scatter`, against loops over PyTorch's operators, and where the package has a way of its own."""

import doctest
import importlib
import subprocess
import sys
from math import inf, log, nan
from pathlib import Path

import pytest

torch = pytest.importorskip("torch")
ts = importlib.import_module("gpuprims.torch_scatter")

REDUCTIONS = {
    "sum": torch.sum, "mean": torch.mean, "min": torch.min, "max": torch.max, "mul": torch.prod,
    "std": lambda values: values.std().nan_to_num(), "logsumexp": lambda values: values.logsumexp(0),
}  # fmt: skip


def by_loops(name, src, index, dim, size):
    """`index` has the shape of `src`. Also returns the places of extremes."""
    rows, ids = (tensor.movedim(dim, -1).reshape(-1, src.shape[dim]) for tensor in (src, index))
    values, places = [], []
    for row, own in zip(rows, ids, strict=True):
        for group in range(size):
            members = (own == group).nonzero()[:, 0]
            values.append(REDUCTIONS[name](row[members]) if len(members) else row.new_tensor(name == "mul"))
            is_best = row[members] == values[-1]
            places.append(members[is_best][0] if is_best.any() else own.new_tensor(src.shape[dim]))
    shape = (*src.movedim(dim, -1).shape[:-1], size)
    return tuple(torch.stack(column).reshape(shape).movedim(-1, dim) for column in (values, places))


def check(name, found, wanted):
    torch.testing.assert_close(found, wanted if name in ("min", "max") else wanted[0])


@pytest.fixture
def src(device):
    return torch.randn((2, 6, 3), dtype=torch.float64, device=device)


@pytest.mark.filterwarnings("ignore:std")
@pytest.mark.parametrize("name", REDUCTIONS)
def test_scatter(src, name):
    function, index = getattr(ts, f"scatter_{name}"), torch.randint(4, src.shape, device=src.device)
    check(
        name,
        function(src, index[0, :, 0], 1, dim_size=5),
        by_loops(name, src, index[:1, :, :1].expand(src.shape), 1, 5),
    )
    check(
        name, function(src, index[..., 0], -2, dim_size=4), by_loops(name, src, index[..., :1].expand(src.shape), 1, 4)
    )
    check(name, function(src, index), by_loops(name, src, index, -1, int(index.max()) + 1))


@pytest.mark.parametrize("name", ["sum", "mean", "min", "max"])
def test_segments(src, name):
    index = torch.tensor([[0, 0, 2, 2, 2, 3], [1, 1, 1, 1, 3, 3]], device=src.device)
    indptr = torch.tensor([[0, 2, 2, 5, 6], [0, 0, 4, 4, 6]], device=src.device)
    coo, csr = (getattr(ts, f"segment_{name}_{form}") for form in ("coo", "csr"))
    wanted = by_loops(name, src, index[..., None].expand(src.shape), 1, 4)
    check(name, coo(src, index), wanted)
    check(name, csr(src, indptr), wanted)
    check(name, csr(src[0], indptr[0]), tuple(one[0] for one in wanted))
    check(name, csr(src, indptr[:1]), by_loops(name, src, index[:1, :, None].expand(src.shape), 1, 4))
    torch.testing.assert_close(
        (ts.segment_coo(src, index, reduce=name), ts.segment_csr(src, indptr, reduce=name)), wanted[:1] * 2
    )

    gathered = wanted[0].gather(1, index[..., None].expand(src.shape))
    assert torch.equal(ts.gather_coo(wanted[0], index), gathered)
    assert torch.equal(ts.gather_csr(wanted[0], indptr), gathered)
    assert torch.equal(ts.gather_csr(wanted[0][0], indptr[0], out=torch.empty_like(src[0])), gathered[0])


def test_out_is_the_starting_value(device):
    src, index = torch.tensor([1.0, 5, 2], dtype=torch.float64, device=device), torch.tensor([0, 1, 1], device=device)
    for reduce, wanted in {
        "sum": [4, 10, 3],
        "mul": [3, 30, 3],
        "mean": [4, 5, 3],
        "min": [1, 2, 3],
        "max": [3, 5, 3],
    }.items():
        out = torch.full_like(src, 3)
        assert ts.scatter(src, index, out=out, reduce=reduce) is out
        assert out.tolist() == wanted
    assert ts.scatter_max(src, index, out=torch.full_like(src, 3))[1].tolist() == [3, 1, 3]


@pytest.fixture
def tensor(device):
    return lambda values: torch.tensor(values, device=device, dtype=torch.float64 if "." in str(values) else None)


def test_the_csr_forms_overwrite_out(tensor):
    src, indptr = tensor([1.0, 2, 3]), tensor([0, 2, 2, 3])
    for reduce, wanted in {"sum": [3, 0, 3], "mean": [1.5, 0, 3], "min": [1, 0, 3], "max": [2, 0, 3]}.items():
        out = torch.full_like(src, 100)
        assert ts.segment_csr(src, indptr, out, reduce) is out
        assert out.tolist() == wanted
    assert ts.gather_csr(src[:1], tensor([1, 2]), torch.full_like(src, 100)).tolist() == [100, 1, 100]


@pytest.mark.parametrize(("name", "sign"), [("max", 1), ("min", -1)])
def test_an_extreme_passes_over_nan_and_the_worst_infinity(tensor, name, sign):
    index = tensor([0, 0, 2])
    for function in (getattr(ts, f"scatter_{name}"), getattr(ts, f"segment_{name}_coo")):
        for src, best, places in (([-inf, -inf, 3.0], [0, 0, 3], [3, 3, 2]), ([nan, 2, 3.0], [2, 0, 3], [1, 3, 2])):
            for out in (None, tensor([0.0, 0, 0])):
                x = (sign * tensor(src)).requires_grad_()
                found = function(x, index, out=out)
                assert [(sign * found[0]).tolist(), found[1].tolist()] == [best, places]
                assert torch.autograd.grad(found[0].sum(), x)[0].tolist() == [item in places for item in range(3)]
    found, _ = getattr(ts, f"segment_{name}_csr")(sign * tensor([-inf, nan, 3.0]), tensor([0, 1, 1, 3]))
    assert (sign * found).tolist() == [-sys.float_info.max, 0, 3]


def test_logsumexp_is_finite(tensor):
    src, index = tensor([0.0, -inf, 0]).requires_grad_(), tensor([1, 0, 1])
    for out, terms in ((None, 2), (tensor([-inf, -inf, -1.0]), 2), (tensor([5.0, 0, 5]), 3)):
        found = ts.scatter_logsumexp(src, index, out=out, dim_size=3)
        torch.testing.assert_close(found, tensor([0, log(terms), 0]))
        torch.testing.assert_close(torch.autograd.grad(found[1], src)[0], tensor([1.0, 0, 1]) / terms)


def test_results_are_contiguous(src):
    index = torch.tensor([0, 0, 2, 2, 2, 3], device=src.device)
    for function in (ts.scatter_add, ts.scatter_mean, ts.scatter_std, ts.scatter_logsumexp, ts.scatter_softmax):
        assert function(src, index, 1).is_contiguous()
    assert all(one.is_contiguous() for one in ts.scatter_max(src, index, 1))


@pytest.mark.parametrize("reduce", ["sum", "mean", "max"])
def test_nothing_gives_nothing_and_a_gradient(device, reduce):
    x = torch.ones((0, 0, 3), dtype=torch.float64, device=device, requires_grad=True)
    none = torch.zeros(0, dtype=torch.int64, device=device)
    reduced = ts.scatter(x, none, 0, reduce=reduce), ts.segment_coo(x, none, dim_size=0, reduce=reduce)
    for found in (*reduced, ts.segment_csr(x, none, reduce=reduce), ts.gather_coo(x, none), ts.gather_csr(x, none)):
        assert found.shape == torch.autograd.grad(found, x, torch.ones_like(found))[0].shape == x.shape
    assert ts.segment_csr(x, none, torch.ones_like(x), reduce).requires_grad
    assert ts.segment_coo(x.new_ones(2, 0), none.new_tensor([0, 2]), reduce=reduce).shape == (3, 0)


ALIASED = """
import sys, torch, gpuprims.torch_scatter
sys.modules["torch_scatter"] = gpuprims.torch_scatter

import torch_scatter
from torch_scatter.composite import scatter_softmax
from torch_scatter.composite.std import scatter_std
from torch_scatter.scatter import scatter_sum
from torch_scatter.utils import broadcast

assert torch_scatter.__version__ == "2.1.2"
assert torch_scatter.scatter(torch.ones(2).double(), torch.tensor([1, 1])).tolist() == [0, 2]
assert broadcast(torch.arange(3), torch.ones(2, 3, 4), -2)[1, :, 3].tolist() == [0, 1, 2]
"""


def test_the_example_in_its_docstring():
    assert doctest.testmod(ts) == (0, 2)


@pytest.mark.exhaustive
def test_it_can_take_the_packages_name():
    subprocess.run([sys.executable, "-c", ALIASED], check=True, cwd=Path(__file__).parents[2])


def test_integers_keep_their_type(device):
    src, index = torch.tensor([-3, 0, 7], dtype=torch.int32, device=device), torch.tensor([0, 0, 2], device=device)
    for function, wanted in ((ts.scatter_add, [-3, 0, 7]), (ts.scatter_mean, [-2, 0, 7])):
        torch.testing.assert_close(function(src, index), src.new_tensor(wanted))
    for found in (ts.segment_mean_coo(src, index), ts.segment_mean_csr(src, index.new_tensor([0, 2, 2, 3]))):
        torch.testing.assert_close(found, src.new_tensor([-1, 0, 7]))  # these round towards zero


def test_softmax(src):
    for index in (torch.randint(3, (6,), device=src.device), torch.randint(3, src.shape, device=src.device)):
        full = index if index.ndim > 1 else index[None, :, None].expand(src.shape)
        wanted = src - by_loops("logsumexp", src, full, 1, 3)[0].gather(1, full)
        torch.testing.assert_close(ts.scatter_log_softmax(src, index, 1), wanted)
        torch.testing.assert_close(ts.scatter_softmax(src, index, 1, dim_size=4), wanted.exp())


def test_second_derivatives(src):
    x, indptr = src[0].clone().requires_grad_(), torch.tensor([0, 2, 2, 6], device=src.device)
    index = torch.tensor([0, 0, 2, 2, 2, 2], device=src.device)
    for function in (
        lambda x: ts.gather_csr(ts.segment_csr(x * x, indptr, reduce="mean"), indptr),
        lambda x: ts.scatter_max(x * x, index, 0, out=x[:3] * 0.5)[0],
        lambda x: ts.scatter_std(x, index, 0),
    ):
        assert torch.autograd.gradcheck(function, x)
        assert torch.autograd.gradgradcheck(function, x, fast_mode=True)


def test_bad_calls(src):
    index = torch.zeros(3, dtype=torch.int64, device=src.device)
    with pytest.raises(ValueError, match="reduce is 'median'"):
        ts.scatter(src, index, reduce="median")
    with pytest.raises(IndexError, match="ids has 2"):
        ts.scatter(src, index + 2, dim_size=2)
    with pytest.raises(ValueError, match="takes real floats"):
        ts.scatter_softmax(index, index)
    with pytest.raises(IndexError, match="ids has 7"):
        ts.gather_coo(src, index + 7)
    with pytest.raises(ValueError, match="indptr must not decrease"):
        ts.gather_csr(src, index.new_tensor([0, 2, 1]))
    with pytest.raises(RuntimeError, match="the result is"):
        ts.scatter(src, index, out=src[0])
