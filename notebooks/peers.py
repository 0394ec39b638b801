"""The same work in other libraries, for performance.ipynb. Each call returns an array that starts with its results."""

import importlib
import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from machine import ON_GPU, xp
from measuring import Array, Calls, seconds_per_call

ROOT = Path(__file__).resolve().parents[1]
ARRAY_LIBRARY = "CuPy" if ON_GPU else "NumPy"
LONGEST_HINTED_SEGMENT = 1 << 16  # a hint gives each segment one thread or one warp, however long it is


def _find_torch() -> Any:
    if not (ON_GPU and importlib.util.find_spec("torch")):
        return None
    module = importlib.import_module("torch")
    return module if module.cuda.is_available() else None


def _find_cub() -> Any:
    if not (ON_GPU and (ROOT / "build" / "libcub.so").exists()):
        return None
    sys.path.append(str(ROOT / "benchmarks"))
    return importlib.import_module("cub")


torch, cub = _find_torch(), _find_cub()


def describe() -> str:
    if not ON_GPU:
        return f"NumPy {xp.__version__} (skipped: CuPy, PyTorch and CUB need a GPU)"
    pytorch = f"PyTorch {torch.__version__}" if torch else "no PyTorch for CUDA"
    return f"CuPy {xp.__version__}, {pytorch} and {'CUB' if cub else 'no CUB (`make build/libcub.so` builds it)'}"


def _blank(shape: int | tuple[int, ...]) -> Array:
    """An output that cannot pass a check on what its memory held before."""
    return xp.full(shape, xp.nan, "float32")


def _tensor(array: Array) -> Any:
    return torch.as_tensor(array, device="cuda")


def _cub_call(name: str, *arrays: Array, result: Array, numbers: tuple[int, ...] = ()) -> Callable[[], Array]:
    launch = cub.prepared(name, *arrays, numbers=numbers)

    def call() -> Array:
        launch()
        return result

    return call


def whole_array(name: str, x: Array) -> Calls:
    """`name` is "sum" or "cumsum"."""
    shape = x.shape if name == "cumsum" else ()
    method, out = getattr(x, name), _blank(shape)
    calls = {ARRAY_LIBRARY: lambda: method(out=out)}
    if torch:
        function, tensor, tensor_out = getattr(torch, name), _tensor(x), _tensor(_blank(shape))
        calls["PyTorch"] = lambda: function(tensor, 0, out=tensor_out)
    if cub:
        cub_out = _blank(shape)
        calls["CUB"] = _cub_call(f"{name}_float32", x, cub_out, result=cub_out)
    return calls


def keyed_sum(keys: Array, x: Array) -> Calls:
    def with_reduceat() -> Array:
        is_head = xp.ones(keys.size, bool)
        xp.not_equal(keys[1:], keys[:-1], out=is_head[1:])
        return xp.add.reduceat(x, xp.flatnonzero(is_head))

    calls = {ARRAY_LIBRARY: with_reduceat}
    if torch:
        key_tensor, tensor = _tensor(keys), _tensor(x)

        def with_segment_reduce() -> Any:
            _, lengths = torch.unique_consecutive(key_tensor, return_counts=True)
            return torch.segment_reduce(tensor, "sum", lengths=lengths, unsafe=True)

        calls["PyTorch"] = with_segment_reduce
    if cub:
        sums = _blank(x.size)
        calls["CUB"] = _cub_call("sum_by_key", keys, x, xp.empty_like(keys), sums, xp.empty(1, "int32"), result=sums)
    return calls


def atomic_sum(ids: Array, x: Array, groups: int) -> Calls:
    if not torch:
        return {}
    id_tensor, tensor = _tensor(ids), _tensor(x)
    return {"PyTorch, index_add_": lambda: tensor.new_zeros(groups).index_add_(0, id_tensor, tensor)}


def segment_sum(x: Array, offsets: Array, expected: Array) -> Calls:
    """No segment may be empty, since `reduceat` would not give it 0."""
    calls = {ARRAY_LIBRARY: lambda: xp.add.reduceat(x, offsets[:-1])}
    if torch:
        tensor, offset_tensor = _tensor(x), _tensor(offsets)
        calls["PyTorch"] = lambda: torch.segment_reduce(tensor, "sum", offsets=offset_tensor, unsafe=True)
    if cub:
        out = _blank(expected.size)
        calls["CUB"] = _cub_call("segment_sum", x, offsets, out, result=out, numbers=(out.size,))
        calls |= _hinted_segment_sum(x, offsets, expected)
    return calls


def _hinted_segment_sum(x: Array, offsets: Array, expected: Array) -> Calls:
    """CUB with the quickest `max_segment_size` that still gives right sums."""
    right = []
    for hint in (4, 64) if int(xp.diff(offsets).max()) <= LONGEST_HINTED_SEGMENT else ():
        out = _blank(expected.size)
        call = _cub_call("hinted_segment_sum", x, offsets, out, result=out, numbers=(out.size, hint))
        if xp.array_equal(call(), expected):
            right.append(call)
    return {"CUB, hinted": min(right, key=seconds_per_call)} if right else {}


def sum_by_pytorch() -> dict[str, Callable[[Any], Any]]:
    """Of a NumPy array."""
    return {"PyTorch": lambda x: _tensor(x).sum()} if torch else {}
