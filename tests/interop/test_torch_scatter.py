"""`gpuprims.torch_scatter`, against loops over PyTorch's own operators."""

import importlib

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


def test_integers_keep_their_type(device):
    src, index = torch.tensor([-3, 0, 7], dtype=torch.int32, device=device), torch.tensor([0, 0, 2], device=device)
    for function, wanted in ((ts.scatter_add, [-3, 0, 7]), (ts.scatter_mean, [-2, 0, 7])):
        torch.testing.assert_close(function(src, index), src.new_tensor(wanted))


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
