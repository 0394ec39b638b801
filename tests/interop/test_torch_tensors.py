"""Tensors that are not plain memory, and PyTorch's tracers."""

import subprocess
import sys
from pathlib import Path

import pytest

import gpuprims as gp


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def x(request, torch):
    """Its calls have been made before, so that the runner is the first to see each odd tensor."""
    x = torch.tensor([1.0, 2.0, 3.0], device=request.param)
    gp.sum(x), gp.sum(x[1:]), gp.cumsum(x), gp.cumsum(x, out=x.clone()), gp.cumsum(x, initial=x[0])
    return x


def test_a_wrapper_subclass_is_refused(torch, x):
    class Wrapper(torch.Tensor):
        @staticmethod
        def __new__(cls):
            return torch.Tensor._make_wrapper_subclass(cls, x.shape, device=x.device)

        @classmethod
        def __torch_dispatch__(cls, function, types, args=(), kwargs=None):
            raise NotImplementedError(function)

    for call in (
        lambda: gp.cumsum(Wrapper()),
        lambda: gp.cumsum(x, out=Wrapper()),
        lambda: gp.sum_by_key(Wrapper(), x),
    ):
        with pytest.raises(TypeError, match="Wrapper, which is not plain memory"):
            call()


def test_a_subclass_with_memory_works(torch, x):
    assert gp.cumsum(torch.nn.Parameter(x, requires_grad=False)).tolist() == [1, 3, 6]


@pytest.mark.parametrize("first", [0, 1])
def test_a_tensor_whose_storage_is_freed_is_refused(x, first):
    view = x[first:]
    x.untyped_storage().resize_(0)
    with pytest.raises(TypeError, match="no memory of its own"):
        gp.sum(view)


def test_other_tensors_without_memory_are_refused(torch, x):
    zeros = torch._efficientzerotensor(3, device=x.device)
    for tensor in (x.to_sparse(), x.to("meta"), x[:0].to("meta"), zeros, torch.nested.nested_tensor([x, x[1:]])):
        with pytest.raises(TypeError, match=r"must be dense|no memory"):
            gp.sum(tensor)


def test_a_trace_that_would_miss_the_call_is_refused(torch, x):
    with pytest.raises(TypeError, match="being traced"):
        torch.jit.trace(lambda tensor: gp.cumsum(tensor), x)


def test_other_tracers_see_the_call(torch, x):
    from torch.fx.experimental.proxy_tensor import make_fx

    def cumsum(tensor):
        return gp.cumsum(tensor)

    for traced in (make_fx(cumsum)(x), make_fx(cumsum, tracing_mode="fake")(x), torch.func.functionalize(cumsum)):
        assert traced(2 * x).tolist() == [2, 6, 12]


def test_a_mode_that_only_watches_is_no_obstacle(torch, x):
    from torch.utils.flop_counter import FlopCounterMode

    with FlopCounterMode(display=False):
        assert gp.cumsum(x).tolist() == [1, 3, 6]


def test_a_tangent_is_never_dropped(torch, x):
    forward = torch.autograd.forward_ad
    with forward.dual_level():
        dual, needing = forward.make_dual(x, x), forward.make_dual(x.clone().requires_grad_(), x)
        for call in (lambda: gp.cumsum(dual), lambda: gp.cumsum(x, initial=dual[0]), lambda: gp.cumsum(needing)):
            with pytest.raises(TypeError, match="tangent"):
                call()
        assert gp.cumsum(x).tolist() == gp.cumsum(dual.detach()).tolist() == [1, 3, 6]
    with pytest.raises(TypeError, match="tangent"):
        torch.func.jvp(gp.cumsum, (x,), (x,))


COMPILED = """
import sys, torch, gpuprims as gp

def model(x, keys):
    h = gp.linear_recurrence(0.5, x * 2) + gp.scan(x, lambda a, b: a + b)
    return gp.sum_by_key(keys, h).values + gp.sum(x)

compiled = torch.compile(model, backend="aot_eager")
for size in range(2, 14):
    x, keys = torch.ones(size, device=sys.argv[1]), torch.arange(size, device=sys.argv[1]) // 2
    assert torch.equal(compiled(x, keys), model(x, keys))
assert torch.compile(gp.cumsum, backend="eager")(x)[-1] == 13
"""


def test_torch_compile_goes_around_a_call_even_the_first(x):
    subprocess.run([sys.executable, "-c", COMPILED, x.device.type], check=True, cwd=Path(__file__).parents[2])
