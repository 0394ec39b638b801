"""`gpuprims.torch.reproducible()` itself: opening it, leaving it, and what it must not change."""

import contextlib
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import gpuprims as gp

torch = pytest.importorskip("torch")

from serving import served  # noqa: E402

from gpuprims._interop.torch.switch.table import TABLE  # noqa: E402

ROOT = Path(__file__).parents[3]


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
            lambda: x.index_add(0, index.short(), x),
            lambda: x[None].index_add(0, index, x.new_ones(2, 3)),
            lambda: x.scatter_reduce(0, x, x, "mean"),
            lambda: x.index_put((index,), x.new_ones(3), accumulate=True),
            lambda: x.index_put((index, index), x, accumulate=True),
            lambda: x.index_put((x.new_ones(3, dtype=torch.bool),), x[0], accumulate=True),
            lambda: x[:1].expand(2).index_add_(0, index, x),
            lambda: torch.index_add(x, 0, index, x, out=index.clone()),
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
    assert not TABLE.rules


@pytest.mark.usefixtures("_every_way")
@pytest.mark.parametrize("bad", [3, -4])
def test_an_index_out_of_range(device, bad):
    """It is skipped, or with `check` refused before anything is written."""
    x, index = torch.zeros(3, 3, dtype=torch.float64, device=device), torch.tensor([1, bad], device=device)
    ones = x.new_ones(2, 3)
    calls = (
        lambda x: x.index_add_(0, index, ones),
        lambda x: x.index_put_((index,), ones, accumulate=True),
        lambda x: x.index_put_((torch.arange(3, device=device)[:, None], index), ones.T, accumulate=True),
        lambda x: x.scatter_add_(1, index.repeat(3, 1), ones.T),
        lambda x: torch.ops.aten.embedding_dense_backward(ones, index, 3, -1, False),
    )
    for call in calls:
        with gp.torch.reproducible():
            assert call(x.clone()).sum() == 3
        with gp.torch.reproducible(True), pytest.raises(IndexError, match=f"ids has {bad}"):
            call(x)
    assert not x.any()


def test_backward_passes(device):
    x = torch.randn(3, 2, dtype=torch.float64, device=device, requires_grad=True)
    index = torch.tensor([2, 0, 2], device=device)
    for function in (
        lambda x: x.index_select(0, index).cumsum(0),
        lambda x: x[index] ** 2,
        lambda x: x.scatter_reduce(0, index[:, None].expand(3, 2), x * x, "mean"),
    ):
        with served():
            assert torch.autograd.gradcheck(function, x)
            assert torch.autograd.gradgradcheck(function, x, fast_mode=True)


@pytest.mark.filterwarnings("ignore:.*torch.jit", "ignore:There is a performance drop")
@pytest.mark.parametrize("strict", [False, True])
def test_what_pytorch_can_do_it_still_can(device, taken, strict):
    from torch.fx.experimental.proxy_tensor import make_fx
    from torch.utils.flop_counter import FlopCounterMode

    x, index = torch.randn(3, 2, dtype=torch.float64, device=device), torch.randint(3, (9,), device=device)

    def layer(x):
        rows = x.index_select(0, index).cumsum(0).sin() * x[index] * torch.nn.functional.embedding(index, x)
        return x.index_add(0, index, rows).scatter_add(0, index[:, None].expand(9, 2), rows)

    def within(context):
        with context:
            return layer(x)

    class Subclass(torch.Tensor):
        pass

    func, functional = torch.func, torch.autograd.functional
    uses = (
        lambda: func.jvp(layer, (x,), (x,)),
        lambda: func.hessian(lambda x: layer(x).sum())(x),
        lambda: func.vmap(func.jacrev(layer))(torch.stack([x, -x])),
        lambda: func.functionalize(layer)(x),
        lambda: functional.jacobian(layer, x, vectorize=True),
        lambda: functional.jacobian(layer, x, vectorize=True, strategy="forward-mode"),
        lambda: make_fx(layer)(x)(2 * x),
        lambda: torch.jit.trace(layer, x)(2 * x),
        lambda: torch.compile(layer, backend="aot_eager", fullgraph=True)(x),
        lambda: torch.compile(lambda: torch.compiler.disable(layer, recursive=False)(x), backend="eager")(),
        lambda: layer(x.as_subclass(Subclass)).as_subclass(torch.Tensor),
        lambda: within(FlopCounterMode(display=False)),
        lambda: within(torch.inference_mode()),
        lambda: within(torch.device("meta")),
    )
    for use in uses:
        wanted = use()
        with served(strict=strict):
            torch.testing.assert_close(use(), wanted)


def test_it_opens_and_closes_beside_other_threads(device):
    x, index = torch.ones(2, dtype=torch.float64, device=device), torch.tensor([1, 1], device=device)
    failures, stop = [], threading.Event()

    def compute(function):
        try:
            while not stop.is_set():
                assert function().tolist() == [1, 3]
        except BaseException as error:
            failures.append(error)

    def plain():
        return x.index_add(0, index, x)

    halves = x.new_full((4096,), 1 / 2048, dtype=torch.float16)  # which PyTorch's own kernel would round away

    @gp.torch.reproducible()
    def decorated():
        return x.half().index_add(0, index[:1].expand(4096), halves)

    threads = [threading.Thread(target=compute, args=[one]) for one in (plain, decorated)]
    decorated()
    for thread in threads:
        thread.start()
    for turn in range(300):
        with gp.torch.reproducible(strict=turn % 2):
            x.cumsum(0)
    stop.set()
    for thread in threads:
        thread.join()
    assert not failures
    assert not torch.are_deterministic_algorithms_enabled()


ALONE = """
import torch, gpuprims.torch
gpuprims.torch._DISPATCH_KEY = "CPU"
table = lambda: torch._C._dispatch_dump("aten::index_add")
before = table()
with gpuprims.torch.reproducible():
    assert table() != before
assert table() == before
"""


@pytest.mark.exhaustive
def test_a_lone_thread_gets_pytorchs_kernels_back():
    subprocess.run([sys.executable, "-c", ALONE], check=True, cwd=ROOT)


def test_strict_restores_every_setting(monkeypatch):
    def settings():
        cudnn, inductor = torch.backends.cudnn, torch._inductor.config
        mode = torch.are_deterministic_algorithms_enabled(), torch.is_deterministic_algorithms_warn_only_enabled()
        fills = torch.utils.deterministic.fill_uninitialized_memory
        return *mode, fills, cudnn.deterministic, cudnn.benchmark, inductor.post_grad_custom_post_pass

    monkeypatch.setattr(torch.backends.cudnn, "benchmark", True)
    for is_on in (True, False):
        torch.use_deterministic_algorithms(is_on, warn_only=is_on)
        before = settings()
        with gp.torch.reproducible():
            assert settings() == before
            with contextlib.suppress(KeyError), gp.torch.reproducible(strict=True):
                with gp.torch.reproducible(strict=True), gp.torch.reproducible():
                    pass
                assert settings()[:5] == (True, False, False, True, False)
                raise KeyError
            assert settings() == before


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
    first, second = (subprocess.check_output(command, cwd=ROOT).split() for _ in range(2))
    assert len(first) == 2
    assert first == second
