"""`torch.compile`, `torch.func` and the operator that serves them."""

import subprocess
import sys
from pathlib import Path

import pytest

import gpuprims as gp

torch = pytest.importorskip("torch")


@pytest.fixture(autouse=True)
def _fresh_compiler():
    torch.compiler.reset()


def graph(device, nodes=6, edges=20):
    x, weights = (
        torch.randn(shape, dtype=torch.float64, device=device, requires_grad=True) for shape in ((nodes, 2), (edges,))
    )
    return x, weights, *torch.randint(nodes, (2, edges), device=device)


def attention(x, scores, targets, sources):
    groups = gp.Groups(targets, x.shape[0], check=False)
    return groups.reduce(x, index=gp.Groups(sources, x.shape[0], check=False), weights=groups.softmax(scores))


def along_axes(x, weights, *_):
    h = gp.linear_recurrence(x.sigmoid(), gp.cumsum(x, 0), axis=0) + gp.logcumsumexp(x, 0) + gp.cummax(x, 0)
    return gp.std(h, 0, ddof=1) + gp.max(h) + gp.topk(weights, 2)[0] + gp.sort(weights)[0] + gp.mean(h)


def irregular(x, weights, targets, sources):
    offsets = gp.cumsum(gp.bincount(targets, size=x.shape[0], check=False), include_initial=True)
    runs = gp.sum_by_key(targets, weights, trim=False)
    rows = gp.Groups.from_offsets(offsets, size=weights.shape[0], check=False)
    means, largest = rows.reduce(x, ["mean", "max"], index=sources, fill_value=0, check=False)
    sums = gp.group_reduce(targets, weights, num_groups=x.shape[0], check=False)
    return means + largest + (sums + gp.segment_reduce(weights, offsets, check=False))[:, None] + runs.values[0]


def outcome(function, inputs):
    result = function(*inputs)
    return result, *torch.autograd.grad(result.square().sum(), inputs[:2])


@pytest.mark.parametrize("function", [attention, along_axes, irregular])
def test_one_graph_serves_every_size(device, function):
    backend = "inductor" if device == "cuda" else "aot_eager"
    compiled = torch.compile(function, fullgraph=True, dynamic=True, backend=backend)
    for number, (nodes, edges) in enumerate([(6, 20), (3, 4), (70, 5000), (300, 31)]):
        with torch._dynamo.config.patch(error_on_recompile=number > 0):
            inputs = graph(device, nodes, edges)
            torch.testing.assert_close(outcome(compiled, inputs), outcome(function, inputs))


def test_groups_made_outside_and_returned(device):
    def step(groups, x, sources, axis, start):
        return gp.cumsum(groups.reduce(x, index=sources), axis, initial=start), gp.Groups(sources, groups.num_groups)

    compiled = torch.compile(step, fullgraph=True, dynamic=True, backend="aot_eager")
    for number, sizes in enumerate([(6, 20), (9, 33), (12, 7)]):
        x, _, targets, sources = graph(device, *sizes)
        with torch._dynamo.config.patch(error_on_recompile=number > 0):
            found, made = compiled(gp.Groups(targets, sizes[0]), x, sources, 0, 0.5)
        assert torch.equal(found, step(gp.Groups(targets, sizes[0]), x, sources, 0, 0.5)[0])
        assert torch.equal(made.ids, sources)


def test_every_call_that_does_not_wait_traces(device):
    from workload import CALLS, checksum, inputs, moved

    data = moved(inputs(rows=60), lambda array: torch.as_tensor(array, device=device))
    for name, call in CALLS.items():
        if name not in ("reduce", "copy_ranges"):  # a user's operator, and a target that is written
            torch.compiler.reset()
            assert checksum(torch.compile(call, fullgraph=True, backend="aot_eager")(data)) == checksum(call(data)), (
                name
            )


def test_other_calls_break_the_graph_and_stay_right(device):
    def step(x, weights, targets, _):
        kept = gp.select(weights, weights > 0).sum() + gp.group_by(targets).reduce(weights).square().sum()
        kept = kept + gp.histogram(weights, 3)[0][0] + gp.cumsum(targets, out=torch.empty_like(targets))[-1]
        return kept + gp.Groups(targets).reduce(weights)[0] * x + gp.scan(targets, lambda a, b: a ^ b)[-1]

    compiled = torch.compile(step, backend="aot_eager")
    for sizes in [(6, 20), (9, 33)]:
        inputs = graph(device, *sizes)
        torch.testing.assert_close(outcome(compiled, inputs), outcome(step, inputs))


def test_a_call_that_cannot_be_in_a_whole_graph_says_why(device):
    x = torch.ones(3, device=device)
    with pytest.raises(torch._dynamo.exc.Unsupported, match="your own function in a graph; name an operator"):
        torch.compile(lambda x: gp.scan(x, lambda a, b: a + b), fullgraph=True, backend="eager")(x)
    with pytest.raises(torch._dynamo.exc.Unsupported, match="only if it has tensors"):
        torch.compile(lambda x: x * float(gp.sum([1.0, 2.0])), fullgraph=True, backend="eager")(x)


def test_a_check_still_raises(device):
    _, weights, targets, _ = graph(device)
    with pytest.raises(IndexError, match="ids has"):
        torch.compile(
            lambda: gp.group_reduce(targets + 1, weights, num_groups=1), fullgraph=True, backend="aot_eager"
        )()


FIRST = """
import sys, torch, gpuprims as gp
assert "gpuprims._interop.torch" not in sys.modules
x = torch.ones(5, device=sys.argv[1], requires_grad=True)
torch.compile(lambda x: gp.sum(gp.cumsum(x)), fullgraph=True, dynamic=True, backend="aot_eager")(x).backward()
assert x.grad.tolist() == [5, 4, 3, 2, 1]
"""


def test_the_first_call_of_a_process_may_be_compiled(device):
    subprocess.run([sys.executable, "-c", FIRST, device], check=True, cwd=Path(__file__).parents[2])


@pytest.mark.gpu
def test_cuda_graphs():
    def step(*inputs):
        return attention(*inputs) + irregular(*inputs)

    compiled = torch.compile(step, fullgraph=True, mode="reduce-overhead")
    torch._dynamo.utils.counters.clear()
    for _ in range(5):
        inputs = graph("cuda", 70, 5000)
        torch.compiler.cudagraph_mark_step_begin()
        torch.testing.assert_close(outcome(compiled, inputs), outcome(step, inputs))
    assert not torch._dynamo.utils.counters["inductor"]["cudagraph_skips"]
    assert torch._inductor.cudagraph_trees.get_manager(0, create_if_none_exists=False).roots


def test_opcheck(device):
    from gpuprims._interop.torch.operator import CALL, packed

    x, weights, targets, sources = graph(device)
    for op, arguments, options in [
        (gp._ops.scans.scan, {"x": x.T}, ("add", 1, False, False, False, None, "auto", False, None, False)),
        (gp._ops.sorting.topk, {"x": weights, "k": 3}, (-1, True)),
        (
            gp._ops.groups.group_reduce,
            {"values": x, "ids": targets, "index": sources, "weights": weights, "num_groups": 7},
            ("add", None, False, 0, None, False, False, True, True),
        ),
    ]:
        assert set(torch.library.opcheck(CALL, packed(op, arguments, options)).values()) == {"SUCCESS"}


@pytest.mark.parametrize("function", [attention, along_axes, irregular])
def test_func_grad(device, function):
    inputs = graph(device)
    found = torch.func.grad(lambda *given: function(*given).square().sum(), (0, 1))(*inputs)
    torch.testing.assert_close(found, outcome(function, inputs)[1:])


def test_a_gradient_that_only_an_outer_transform_wants(device):
    x, weights, targets, sources = graph(device)
    groups = gp.Groups(targets, len(x))

    def energy(x, weights):
        return groups.reduce(x, index=sources, weights=weights.sin()).square().sum()

    (force,) = torch.autograd.grad(energy(x, weights), x, create_graph=True)
    found = torch.func.grad(lambda weights: torch.func.grad(energy)(x.detach(), weights).sum())(weights.detach())
    torch.testing.assert_close(found, torch.autograd.grad(force.sum(), weights)[0])


def test_vectorized_jacobians(device):
    x, ids = torch.randn(4, dtype=torch.float64, device=device), torch.tensor([1, 0, 1, 1], device=device)
    for function in (gp.cumsum, gp.minmax, lambda x: gp.group_reduce(ids, x, num_groups=2)):
        expected = torch.autograd.functional.jacobian(function, x)
        torch.testing.assert_close(torch.autograd.functional.jacobian(function, x, vectorize=True), expected)
        torch.testing.assert_close(torch.func.jacrev(function)(x), expected)
    found = torch.autograd.functional.hessian(lambda x: gp.cumsum(x).square().sum(), x, vectorize=True)
    assert found.tolist() == [[8, 6, 4, 2], [6, 6, 4, 2], [4, 4, 4, 2], [2, 2, 2, 2]]


def test_vmap(device):
    x = torch.randn((4, 3, 2), dtype=torch.float64, device=device)
    ids = torch.tensor([1, 0, 1, 1], device=device)
    for function in (
        gp.sum,
        lambda x: gp.var(x, -1, keepdims=True),
        lambda x: gp.mean(x, 0, where=(ids > 0)[:, None]),
        gp.cumsum,
        lambda x: gp.cumsum(x, 0, initial=x[0]),
        lambda x: gp.linear_recurrence(x[0], x, axis=0),
        lambda x: gp.topk(x, 2, 0)[0],
        lambda x: gp.group_reduce(ids, x, num_groups=2),
    ):
        members, of_each = x.unbind(1), torch.func.grad(lambda x, f=function: f(x).sin().sum())
        torch.testing.assert_close(torch.vmap(function, 1)(x), torch.stack([function(one) for one in members]))
        torch.testing.assert_close(torch.vmap(of_each, 1)(x), torch.stack([of_each(one) for one in members]))


OLD = """
import torch, pytest, gpuprims as gp
torch.__version__ = torch.torch_version.TorchVersion("2.8.0")
x = torch.ones(2, requires_grad=True)
assert torch.compile(gp.sum, backend="eager")(x.detach()) == 2
with pytest.raises(TypeError, match="PyTorch is 2.8.0, and gpuprims needs 2.9"):
    gp.sum(x)
with pytest.raises(RuntimeError, match="needs 2.9"), gp.torch.reproducible():
    pass
"""


def test_an_old_pytorch_is_refused_clearly():
    subprocess.run([sys.executable, "-c", OLD], check=True, cwd=Path(__file__).parents[2])


BARE = """
import pkgutil, sys, torch, gpuprims as gp
find = pkgutil.resolve_name
pkgutil.resolve_name = lambda path: find("torch:no_such_member" if path.startswith("torch") else path)
x = torch.ones(5, device=sys.argv[1], requires_grad=True)
gp.sum(gp.cumsum(x)).backward()
assert x.grad.tolist() == [5, 4, 3, 2, 1]
assert gp._runtime.arrays.torch_private.unwrap_if_dead is None
"""


def test_a_pytorch_without_its_private_members_still_trains(device):
    subprocess.run([sys.executable, "-c", BARE, device], check=True, cwd=Path(__file__).parents[2])


def test_importing_gpuprims_does_not_import_torch():
    program = "import sys, gpuprims; gpuprims.sum([1.0]); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True, cwd=Path(__file__).parents[2])


def test_gradients_pass_through_vmap(device):
    x, ids = torch.randn(2, 3, 4, device=device, requires_grad=True), torch.tensor([0, 1, 1, 0], device=device)
    pairs = [
        (lambda row: gp.cumsum(row * row), lambda row: (row * row).cumsum(0)),
        (lambda row: gp.group_reduce(ids, row, num_groups=2), lambda row: row.new_zeros(2).index_add(0, ids, row)),
        (lambda row: gp.segment_reduce(row, ids.new_tensor([0, 3])), lambda row: row[:3].sum(0, keepdim=True)),
    ]
    for pair in pairs:
        losses = [lambda x, f=function: torch.vmap(torch.vmap(f))(x).square().sum() for function in pair]
        torch.testing.assert_close(*(torch.autograd.grad(loss(x), x) for loss in losses))
        torch.testing.assert_close(*(torch.func.grad(loss)(x) for loss in losses))


def test_gradients_pass_through_functionalize(device):
    x = torch.ones(3, device=device, requires_grad=True)
    assert torch.autograd.grad(torch.func.functionalize(gp.cumsum)(x).sum(), x)[0].tolist() == [3, 2, 1]
