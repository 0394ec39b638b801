"""PyTorch's private members. All are known in 2.9 to 2.13.

Each has a stand-in, so a PyTorch that lacks one loses the speed or the feature that is named beside it, and no more.
"""

import functools
import pkgutil
from typing import Any

import torch
from torch.autograd import forward_ad


def _member(path: str, stand_in: Any) -> Any:
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError):
        return stand_in


def _needed_for(feature: str) -> Any:
    def refuse(*_: Any) -> None:
        raise TypeError(f"PyTorch is {torch.__version__}, with which gpuprims cannot serve {feature}")

    return refuse


# Speed. The public routes take longer than a small kernel runs, and these are what `torch.compile`'s own code uses.

raw_stream = _member("torch._C:_cuda_getCurrentRawStream", lambda device: torch.cuda.current_stream(device).cuda_stream)
empty_on_gpu = _member(
    "torch._C:_dynamo.guards._empty_strided_cuda",  # on PyTorch's current device, whatever the driver's context is
    lambda shape, strides, dtype: torch.empty_strided(shape, strides, dtype=dtype, device="cuda"),
)
empty_on_host = _member(
    "torch._C:_dynamo.guards._empty_strided_cpu",
    lambda shape, strides, dtype: torch.empty_strided(shape, strides, dtype=dtype, device="cpu"),
)
is_tracing = _member("torch._C:_is_tracing", torch.jit.is_tracing)

# Speed too. These spare a closer look, so their stand-ins say that one is needed.

count_modes = _member("torch._C:_len_torch_dispatch_stack", lambda: 1)
dual_level = functools.partial(getattr, forward_ad, "_current_level", 0)  # -1 outside forward mode
are_transforms_active = _member("torch._C:_are_functorch_transforms_active", lambda: True)
unwrap_if_dead = _member("torch._C:_functorch.unwrap_if_dead", None)  # if None, `Function.apply` is left to do it

# Forward mode through an operator whose kernel calls us. Asking for a tangent there fails one of PyTorch's assertions.

is_below_autograd = functools.partial(
    _member("torch._C:_dispatch_tls_is_dispatch_key_excluded", lambda _: False),
    _member("torch._C:DispatchKey.AutogradFunctionality", None),
)

# `make_fx` of real tensors.

dispatch_modes = _member("torch.utils._python_dispatch:_get_current_dispatch_mode_stack", list)

# `torch.func`, whose tensors are otherwise refused as having no memory.

is_transformed = _member("torch._C:_functorch.is_functorch_wrapped_tensor", lambda _: False)
is_batched = _member("torch._C:_functorch.is_batchedtensor", lambda _: False)
unwrapped = _member("torch._C:_functorch.get_unwrapped", _needed_for("torch.func"))

# `jacobian(vectorize=True)` and `is_grads_batched=True`, which use an older `vmap` than `torch.func`'s.

is_legacy_batched = _member("torch._C:_functorch.is_legacy_batchedtensor", lambda _: False)
add_batch_dim = _member("torch:_add_batch_dim", _needed_for("batched gradients; use torch.func.jacrev"))
remove_batch_dim = _member("torch:_remove_batch_dim", _needed_for("batched gradients; use torch.func.jacrev"))

# `torch.compile`. Without the two exceptions, a length that depends on the data is an error, and not a graph break.

below_autograd = _member("torch._C:_AutoDispatchBelowAutograd", _needed_for("tracing"))
DataDependentOutput = _member("torch._subclasses.fake_tensor:DataDependentOutputException", RuntimeError)
DynamicOutputShape = _member("torch._subclasses.fake_tensor:DynamicOutputShapeException", RuntimeError)
