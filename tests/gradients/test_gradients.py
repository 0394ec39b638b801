"""First and second derivatives against finite differences, and where those cannot tell, against known answers."""

from types import SimpleNamespace

import pytest

import gpuprims as gp

torch = pytest.importorskip("torch")
NAN, INF = float("nan"), float("inf")


@pytest.fixture
def d(device):
    """Seven items in five groups, of which two are empty. One item is dropped."""
    given = {
        "ids": [3, 0, 3, -1, 1, 3, 0], "offsets": [1, 3, 3, 6], "cuts": [0, 3, 3, 4, 7], "keys": [1, 1, 2, 2, 2, 1, 5],
        "index": [2, 0, 1, 1, 3, 2, 3], "keep": [True, False, True, True, False, False, True],
        "counts": [2, 0, 1, 3, 0, 1, 1], "batched": [[0, 1, 0, 1, 1, 0, -1], [1, 1, 1, 1, 1, 1, 1]],
    }  # fmt: skip
    data = SimpleNamespace(**{name: torch.tensor(value, device=device) for name, value in given.items()})
    data.groups, data.sources = gp.Groups(data.ids, 5, drop_negative=True), gp.Groups(data.index, 4)
    data.random = lambda *shape: torch.randn(shape, dtype=torch.float64, device=device, requires_grad=True)
    return data


def check_derivatives(function, *inputs):
    assert torch.autograd.gradcheck(function, inputs)
    assert torch.autograd.gradgradcheck(function, inputs, fast_mode=True)


def gradient(function, x):
    x = x.detach().requires_grad_()
    return torch.autograd.grad(function(x).sum(), x)[0]


@pytest.mark.parametrize("name", ["sum", "prod", "mean", "var", "std", "min", "max", "minmax", "logsumexp"])
def test_reductions(d, name):
    function, x = getattr(gp, name), d.random(7, 3)
    start = {"initial": 0.5} if name in ("min", "max", "minmax", "logsumexp") else {}
    check_derivatives(function, x)
    check_derivatives(lambda x: function(x, 0, keepdims=True, where=d.keep[:, None], **start), x)


def test_several_axes_tuples_and_ddof(d):
    check_derivatives(lambda x: gp.reduce(x, "max", axis=(2, 0)), d.random(2, 3, 2))
    check_derivatives(lambda x: gp.std(x, -1, ddof=1), d.random(7, 3))
    check_derivatives(lambda x, y: gp.sum((x, y), 0), d.random(7, 3), d.random(3))


@pytest.mark.parametrize("name", ["cumsum", "cumprod", "cummax", "logcumsumexp"])
def test_scans(d, name):
    function, x = getattr(gp, name), d.random(7, 3)
    check_derivatives(function, x)
    check_derivatives(lambda x, start: function(x, 0, initial=start, exclusive=True), x, d.random(3))
    for reverse in (False, True):
        check_derivatives(
            lambda x, s, r=reverse: function(x, 0, initial=s, include_initial=True, reverse=r), x, d.random()
        )


def test_scans_that_start_again(d):
    x, start = d.random(7, 3), d.random()
    check_derivatives(lambda x, start: gp.scan_by_key(d.keys, x, initial=start, exclusive=True), x, start)
    check_derivatives(lambda x, start: gp.segment_scan(x, d.cuts, initial=start, reverse=True), x, start)
    check_derivatives(lambda x, start: d.groups.scan(x, initial=start), x, start)


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("packed", [False, True])
def test_recurrences(d, reverse, packed):
    def run(a, b, initial=0):
        return gp.linear_recurrence(a, b, axis=0, initial=initial, reverse=reverse, offsets=d.cuts if packed else None)

    a = (d.random(7, 3) * d.keep[:, None]).detach().requires_grad_()  # with zeros
    check_derivatives(run, a, d.random(7, 3), d.random(3))
    check_derivatives(run, d.random(3), d.random(7, 3))
    check_derivatives(lambda b: run(0.5, b, 2.0), d.random(7, 3))


def test_no_nan_crosses_a_cut_backwards(d):
    a = torch.full((7,), 0.5, dtype=torch.float64, device=d.ids.device)
    a[3:5] = NAN
    found = gradient(lambda b: gp.linear_recurrence(a, b, offsets=d.cuts), a.nan_to_num())
    assert found.tolist() == [1.75, 1.5, 1, 1, 1.75, 1.5, 1]


STATISTICS = ["add", "mul", "mean", "average", "var", "std", "min", "max", "logaddexp"]


@pytest.mark.parametrize("op", STATISTICS)
def test_groups(d, op):
    def reduce(x, weights=None, **keywords):
        return d.groups.reduce(x, op, weights=weights, fill_value=0, **keywords)

    check_derivatives(reduce, d.random(7, 2))
    check_derivatives(lambda x, w: reduce(x, w, index=d.sources), d.random(4, 2, 2), d.random(7, 2))


@pytest.mark.parametrize("op", ["add", "max", "var"])
def test_other_gathers_and_weights(d, op):
    check_derivatives(lambda x, w: d.groups.reduce(x, op, weights=w, fill_value=0), d.random(7, 2), d.random(7))
    check_derivatives(lambda x: d.groups.reduce(x, op, index=d.index, fill_value=0), d.random(5, 2))


@pytest.mark.parametrize("op", ["add", "mean"])
def test_groups_that_drop_nothing(d, op):
    for whole in (gp.Groups(d.keys), gp.Groups.from_offsets(d.cuts)):

        def attend(x, scores, whole=whole):
            return whole.reduce(x, op, index=d.sources, weights=whole.softmax(scores), fill_value=0)

        check_derivatives(attend, d.random(4, 2, 2), d.random(7, 2))


def test_the_other_ways_in(d):
    x, weights = d.random(7, 2), d.random(7)
    check_derivatives(lambda x: gp.segment_reduce(x, d.offsets, "mean", fill_value=0), x)
    check_derivatives(lambda x, w: gp.segment_reduce(x, [1, 3, 3, 6], index=d.index, weights=w), x, weights)
    check_derivatives(lambda x: gp.group_reduce(d.ids, x, "max", initial=0, drop_negative=True), x)
    check_derivatives(lambda x: gp.group_reduce(d.batched, x, drop_negative=True), d.random(2, 7, 2))
    check_derivatives(lambda w: d.groups.reduce(2.0, weights=w), weights)
    check_derivatives(lambda x: gp.sum_by_key(d.keys, x).values, x)
    check_derivatives(lambda x: gp.reduce_by_key(d.batched, x, "var").values, d.random(2, 7))
    check_derivatives(lambda x: tuple(d.groups.reduce(x, ["add", "count", "max"], fill_value=0)[::2]), x)


@pytest.mark.parametrize("zeros", [[0], [0, 2], [0, 2, 5]])
def test_zeros_in_a_product(d, zeros):
    x = d.random(7, 2).detach()
    x[zeros] = 0
    check_derivatives(lambda x: d.groups.reduce(x, "mul", initial=2), x.requires_grad_())
    check_derivatives(lambda x: gp.prod(x, 0, initial=2), x)
    check_derivatives(lambda x: gp.cumprod(x, 0, reverse=True), x)


def test_a_product_is_never_divided(d):
    """So a factor has its gradient though the whole product is too small or too large to hold."""
    for pair in ([1e-200, 3e-200], [1e200, 3e200], [INF, 2.0]):
        x, ids = torch.tensor(pair, dtype=torch.float64, device=d.ids.device), d.ids.new_zeros(2)
        assert (
            gradient(gp.prod, x).tolist()
            == gradient(lambda x, i=ids: gp.group_reduce(i, x, "mul"), x).tolist()
            == pair[::-1]
        )


@pytest.mark.parametrize("op", ["mean", "std", "min"])
def test_skipped_values(d, op):
    def reduce(x, **keywords):
        return d.groups.reduce(torch.where(missing, NAN, x), op, skipna=True, fill_value=0, **keywords)

    missing = torch.arange(14, device=d.ids.device).reshape(7, 2) % 5 == 0
    check_derivatives(reduce, d.random(7, 2))
    check_derivatives(lambda x, w: reduce(x, index=d.index, weights=w), d.random(7, 2), d.random(7))


def test_a_result_for_each_item(d):
    check_derivatives(d.groups.softmax, d.random(7, 2))
    check_derivatives(lambda x: d.groups.softmax(x, log=True).clamp(min=-99), d.random(7, 2))
    check_derivatives(d.groups.gather, d.random(5, 2))
    check_derivatives(gp.Groups.from_offsets(d.cuts).gather, d.random(4, 2))


def test_what_only_moves_values(d):
    x = d.random(7, 3)
    for function in (
        lambda x: gp.select(x, d.keep),
        lambda x: gp.select(x, d.keep, trim=False)[0][:4],
        lambda x: gp.select(x[:, 0], lambda v: v > 0),
        lambda x: gp.repeat(x, d.counts),
        lambda x: gp.repeat(x, 2),
        lambda x: gp.sort(x, 0, descending=True),
        lambda x: gp.sort(x, None, return_indices=True)[0],
        lambda x: gp.sort_by_key(d.ids, (x[:, 0], x[:, 1]))[1],
        lambda x: gp.topk(x, 2, 0)[0],
    ):
        check_derivatives(function, x)


def test_complex_values(d):
    z, weights = (
        torch.complex(d.random(*shape), d.random(*shape)).detach().requires_grad_() for shape in ((7, 2), (7,))
    )
    check_derivatives(lambda z: gp.var(z, 0), z)
    check_derivatives(lambda z: gp.prod(gp.cumprod(z, 0), 0), z)
    check_derivatives(lambda z, w: d.groups.reduce(z, index=d.index, weights=w), z, weights)
    check_derivatives(lambda a, b: gp.linear_recurrence(a[:, None], b, axis=0), weights, z)


def test_a_tie_goes_to_the_first(d):
    x = torch.tensor([1.0, 4, 4, 4, 0, 4, 4], dtype=torch.float64, device=d.ids.device)
    assert gradient(gp.max, x).tolist() == [0, 1, 0, 0, 0, 0, 0]
    assert gradient(gp.cummax, x).tolist() == [1, 6, 0, 0, 0, 0, 0]
    assert gradient(lambda x: gp.cummin(-x, reverse=True), x).tolist() == [0, 0, 0, 0, 0, 0, -7]
    assert gradient(lambda x: d.groups.reduce(x, "max", fill_value=0), x).tolist() == [0, 1, 1, 0, 1, 0, 0]
    assert gradient(lambda x: d.groups.reduce(x, "max", index=d.keys, fill_value=0), x).tolist() == [
        0,
        2,
        1,
        0,
        0,
        0,
        0,
    ]


def test_infinities_and_nothing_give_no_nan(d):
    x = torch.tensor([-INF, -INF, 1000, 1000, -INF, -INF, -INF], dtype=torch.float64, device=d.ids.device)
    assert gradient(gp.logsumexp, x).tolist() == pytest.approx([0, 0, 0.5, 0.5, 0, 0, 0])
    assert gradient(gp.logcumsumexp, x).tolist() == pytest.approx([0, 0, 3, 2, 0, 0, 0])
    assert gradient(lambda x: d.groups.reduce(x, "logaddexp"), x).tolist() == [0, 0, 1, 0, 0, 0, 0]
    assert gradient(gp.std, torch.ones_like(x)).tolist() == [0] * 7
    nothing = gp.Groups(d.ids[:0], 2)
    assert gradient(lambda x: nothing.reduce(x, "max", index=d.ids[:0], fill_value=0), x).tolist() == [0] * 7
    assert gradient(gp.cumsum, x[:0]).shape == (0,)


def test_no_gradient_is_taken_from_a_rounded_result(device):
    ids = torch.zeros(2, dtype=torch.int64, device=device)
    pair, same, apart = (
        gp.Groups(ids),
        torch.full((2,), 1e8, device=device),
        torch.tensor([1e8, 1e8 + 8], device=device),
    )
    for logsumexp in (gp.logsumexp, lambda x: gp.logcumsumexp(x)[-1], lambda x: pair.reduce(x, "logaddexp")):
        assert gradient(logsumexp, same).tolist() == [0.5, 0.5]
    assert gradient(lambda x: gp.logsumexp(x, initial=1e8), same).tolist() == pytest.approx([1 / 3, 1 / 3])
    assert gradient(gp.var, apart).tolist() == gradient(lambda x: pair.reduce(x, "var"), apart).tolist() == [-4, 4]
    assert gradient(gp.std, apart).tolist() == pytest.approx([-0.5, 0.5])

    close = torch.tensor([1, 1 + 2**-20], device=device)  # as half types, they are equal
    assert gradient(lambda x: gp.max(x, dtype=torch.float16), close).tolist() == [0, 1]
    scores = torch.tensor([0, -7], dtype=torch.bfloat16, device=device)  # the first one's share rounds to 1
    exact = gradient(lambda x: x.softmax(0)[0], scores.double()).tolist()
    assert gradient(lambda x: pair.softmax(x)[0], scores).tolist() == pytest.approx(exact, rel=2**-7)


def test_a_count_in_floats_has_no_slope(d):
    assert gradient(lambda x: d.groups.reduce(x, "count", dtype=x.dtype), d.random(7)).tolist() == [0] * 7


def test_integer_results_raise_nothing_and_the_rest_is_refused(d):
    x = d.random(7)
    for found in (gp.argmax(x), gp.argsort(x), d.groups.reduce(x, "count"), gp.histogram(x)[0], gp.searchsorted(x, x)):
        assert not found.requires_grad
    for call, cause in (
        (lambda: gp.reduce(x, "fmax"), "op='fmax'; use one that has"),
        (lambda: gp.scan(x, lambda a, b: a + b), "your own operator; use one that has"),
        (lambda: gp.sum(x, transform=lambda v: v * v), "transform=; apply that function"),
        (lambda: gp.sum(x.detach(), initial=x[0]), "initial requires grad"),
        (lambda: gp.cumsum(x, out=torch.empty_like(x)), "with out=; leave that out"),
        (lambda: d.groups.reduce(x, ["add", "median"]), "op='median'"),
        (lambda: gp.sort_by_key(x, x), "keys requires grad"),
    ):
        with pytest.raises(TypeError, match=cause) as refusal:
            call()
        assert "requires grad" in str(refusal.value)
        assert "detach" not in str(refusal.value)  # that advice would stop learning, and say nothing


def test_only_what_a_gradient_reads_is_kept(d):
    x = d.random(7, 2)
    doubled = 2 * x
    sums = d.groups.reduce(doubled)
    doubled += 1
    sums *= 3
    assert torch.autograd.grad(sums.sum(), x)[0][:, 0].tolist() == [6, 6, 6, 0, 6, 6, 6]
    sums = gp.group_reduce(d.index, x)
    d.index[0] = 0
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        sums.sum().backward()


def test_autocast_and_half_types(d):
    x = d.random(4, 2).detach().bfloat16().requires_grad_()
    with torch.autocast(x.device.type, torch.float16):
        means = d.groups.reduce(x, "mean", index=d.sources, fill_value=0)
    (found,) = torch.autograd.grad(means.sum(), x)
    assert means.dtype == found.dtype == torch.bfloat16
    assert found[:, 0].tolist() == pytest.approx([1 / 2, 1 / 3, 2 / 3, 3 / 2], rel=0.01)


@pytest.mark.parametrize("op", STATISTICS)
def test_no_array_has_a_row_for_each_edge(device, op):
    from torch.utils._python_dispatch import TorchDispatchMode

    class Largest(TorchDispatchMode):
        size = 0

        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **kwargs or {})
            self.size = max(self.size, result.untyped_storage().nbytes() if isinstance(result, torch.Tensor) else 0)
            return result

    ids, index = torch.randint(10, (2, 500), device=device)
    x, weights = (
        torch.rand(shape, dtype=torch.float64, device=device, requires_grad=True) for shape in ((10, 2, 32), (500, 2))
    )
    with Largest() as largest:
        gp.Groups(ids).reduce(x, op, index=index, weights=weights).sum().backward()
    assert 0 < largest.size <= 500 * 64 * 8 / 16


@pytest.mark.gpu
def test_gradients_have_the_same_bits_on_every_run():
    torch.manual_seed(0)
    ids, index = (torch.rand((2, 300_000), device="cuda") ** 3 * 1000).long()
    x, scores = (torch.randn(shape, device="cuda", requires_grad=True) for shape in ((1000, 4, 8), (300_000, 4)))

    def both_derivatives():
        groups = gp.Groups(ids, 1000)
        energy = gp.sum(groups.reduce(x, index=index, weights=groups.softmax(scores)) ** 2)
        forces = torch.autograd.grad(energy, (x, scores), create_graph=True)
        return *forces, *torch.autograd.grad(sum(force.square().sum() for force in forces), (x, scores))

    first = both_derivatives()
    for _ in range(5):
        assert all(map(torch.equal, both_derivatives(), first))


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize(
    ("shape", "axis", "dtype"),
    [((2,), 0, "float64"), ((3, 2), 1, "float64"), ((3, 9000), 1, "float32"), ((2, 700, 96), 1, "bfloat16")],
)
def test_a_recurrences_last_derivative_matches_the_one_that_can_be_differentiated(device, shape, axis, dtype, reverse):
    a, b, upstream = torch.rand((3, *shape), dtype=getattr(torch, dtype), device=device)
    inputs = [one.requires_grad_() for one in (a, b, b.select(axis, 0).clone())]
    result = gp.linear_recurrence(a, b, axis=axis, initial=inputs[2], reverse=reverse)
    general = torch.autograd.grad(result, inputs, upstream, create_graph=True)
    torch.testing.assert_close(torch.autograd.grad(result, inputs, upstream), general)
