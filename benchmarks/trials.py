"""What a benchmark is, and the data that benchmarks share."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

N = 1 << 28


@dataclass
class Trial:
    ours: Callable[[], Any]
    check: Callable[[Any], None]  # of what `ours` returns
    moved: int = 0  # bytes that the work must read and write
    peers: dict[str, Callable[[], Any]] = field(default_factory=dict)


# (section, work) -> a function that sets the trial up
CASES: dict[tuple[str, str], Callable[[], Trial]] = {}


def case(section: str, work: str, setup: Callable[..., Trial], *arguments: Any) -> None:
    CASES[section, work] = functools.partial(setup, *arguments)


def power(number: int) -> str:
    is_power = number >= 4096 and not number & (number - 1)
    return f"2^{number.bit_length() - 1}" if is_power else str(number)


def spell(shape: tuple[int, ...]) -> str:
    return f"({', '.join(map(power, shape))})"


def uniform(shape: Any, dtype: str = "float32", seed: int = 0) -> Any:
    import cupy

    generator = cupy.random.default_rng(seed)
    return generator.integers(0, 8, shape, dtype) if "int" in dtype else generator.random(shape, dtype)


def with_torch(function: Callable, *arrays: Any) -> dict[str, Callable]:
    """The peer "PyTorch" on the same memory, if it is installed."""
    try:
        import torch
    except ImportError:
        return {}
    tensors = [torch.as_tensor(array, device="cuda") for array in arrays]
    return {"PyTorch": lambda: function(torch, *tensors)} if torch.cuda.is_available() else {}


def matches(reference: Callable[[], Any], tolerance: float = 2e-6) -> Callable[[Any], None]:
    """A check against a reference in double precision."""

    def check(result: Any) -> None:
        expected = reference()
        assert result.shape == expected.shape
        if expected.dtype.kind in "biu":
            assert (result == expected).all()
        else:
            assert (abs(result - expected) <= tolerance * abs(expected) + 1e-6).all()

    return check
