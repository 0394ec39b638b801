"""Element types, known by their NumPy names, and the rules that relate them."""

import struct
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

Types = tuple[str, ...]

SIZES = {
    "bool": 1,
    "int8": 1, "int16": 2, "int32": 4, "int64": 8,
    "uint8": 1, "uint16": 2, "uint32": 4, "uint64": 8,
    "float16": 2, "bfloat16": 2, "float32": 4, "float64": 8,
    "complex64": 8, "complex128": 16,
}  # fmt: skip
HALVES = ("float16", "bfloat16")
_KINDS = "buifc"  # a same-kind cast may only move to the right
_TWO_WORDS = struct.Struct("qq")


def kind(name: str) -> str:
    return "f" if name == "bfloat16" else name[0]


def size_of(types: Iterable[str]) -> int:
    return sum(SIZES[name] for name in types)


def word_count(types: Iterable[str]) -> int:
    """How many 32-bit words carry one value of each type."""
    return sum(-(-SIZES[name] // 4) for name in types)


def name_of(dtype: Any, argument: str) -> str:
    """The name of a NumPy, CuPy, PyTorch or Numba type, or of anything `np.dtype` accepts."""
    if type(dtype).__module__.partition(".")[0] in ("torch", "numba"):
        name = str(dtype).removeprefix("torch.")
    elif isinstance(dtype, str) and dtype in SIZES:
        name = dtype
    else:
        try:
            name = np.dtype(dtype).name
        except (TypeError, ValueError):
            name = repr(dtype)
    if name not in SIZES:
        raise TypeError(f"{argument} has type {name}; the supported types are {', '.join(SIZES)}")
    return name


def numpy_dtype(name: str) -> np.dtype:
    if name != "bfloat16":
        return np.dtype(name)
    try:
        import ml_dtypes
    except ImportError:
        raise TypeError("dtype is bfloat16, which NumPy and CuPy only have once ml_dtypes is installed") from None
    return np.dtype(ml_dtypes.bfloat16)


def working(name: str) -> str:
    """The type in which values of this type are combined."""
    return "float32" if name in HALVES else name


def widened(name: str) -> str:
    """NumPy's type for a sum or product."""
    return {"b": "int64", "i": "int64", "u": "uint64"}.get(kind(name), name)


def inexact(name: str) -> str:
    """NumPy's type for a mean."""
    return name if kind(name) in "fc" else "float64"


def real_part(name: str) -> str:
    return {"complex64": "float32", "complex128": "float64"}.get(name, name)


def promoted(first: str, second: str) -> str:
    if first == second:
        return first
    if "bfloat16" not in (first, second):
        return np.promote_types(first, second).name
    other = second if first == "bfloat16" else first
    return "bfloat16" if SIZES[other] == 1 else promoted("float32", other)


def is_same_kind(source: str, target: str) -> bool:
    return _KINDS.index(kind(source)) <= _KINDS.index(kind(target))


def limits(name: str) -> tuple[Any, Any]:
    """The lowest and the highest value."""
    match kind(name):
        case "b":
            return False, True
        case "f":
            return -np.inf, np.inf
        case "c":
            return complex(-np.inf, -np.inf), complex(np.inf, np.inf)
    return np.iinfo(name).min, np.iinfo(name).max


def encode(value: Any, name: str, argument: str) -> tuple[int, int]:
    """A scalar's bits in a working type, as two 64-bit kernel arguments."""
    return _TWO_WORDS.unpack(as_scalar(value, name, argument).tobytes().ljust(16, b"\0"))


def make_encode(name: str, argument: str) -> Callable[[Any], tuple]:
    """`encode` for every call of a program. Plain numbers that fit are spared NumPy, which takes microseconds."""
    plain = {"f": (int, float), "i": (int,), "u": (int,)}.get(kind(name), ())
    layout = f"{np.dtype(name).char}{16 - SIZES[name]}x"

    def encode_quickly(value: Any) -> tuple:
        try:
            if type(value) in plain:
                return _TWO_WORDS.unpack(struct.pack(layout, value))
        except (struct.error, OverflowError):
            pass
        return encode(value, name, argument)

    return encode_quickly


def as_scalar(value: Any, name: str, argument: str) -> Any:
    """A number in a working type. It may be rounded but not altered."""
    if isinstance(value, np.generic):
        value = value.item()
    if not isinstance(value, int | float | complex):
        raise TypeError(f"{argument} is {value!r}; it must be a number")
    if isinstance(value, complex) and kind(name) != "c":
        raise TypeError(f"{argument} is the complex number {value!r}; it must be real to be used as {name}")
    if kind(name) in "biu":
        low, high = limits(name)
        if not low <= value <= high or value.real % 1:
            raise ValueError(f"{argument} is {value!r}; as {name} it must be a whole number from {low:d} to {high:d}")
    try:
        with np.errstate(over="ignore"):
            return np.array(value, name)[()]
    except OverflowError:
        raise ValueError(f"{argument} is {value!r}, which is too large for {name}") from None
