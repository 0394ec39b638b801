"""Arrays that have a layout and no memory, with which calls are planned for a device that need not be here."""

from collections.abc import Callable
from typing import Any, NamedTuple

from ..._model import dtypes
from ..._model.views import Shape, element_strides
from ..op import Op
from .library import Kind, Library, Viewed


class Described:
    def __init__(self, shape: Shape | int, dtype: str = "float32", step: int = 1, device: int = 0) -> None:
        self.shape = shape if isinstance(shape, tuple) else (shape,)
        self.dtype, self.step, self.device = dtype, step, device
        self.strides = tuple(step * dtypes.SIZES[dtype] * stride for stride in element_strides(self.shape))


class Descriptions(Library):
    def view(self, value: Any, argument: str) -> Viewed:
        is_dense = value.step == 1
        kind = Kind(argument, self, value.device, value.dtype, len(value.shape), is_dense, True)
        return Viewed(kind, value, 0, value.shape, None if is_dense else value.strides)


DESCRIPTIONS = Descriptions()


class Request(NamedTuple):
    """A call, as far as planning needs it."""

    op: Op
    options: tuple
    viewed: list[Viewed]


class CannotRun(Exception):
    """Carries the `Request` out of a call on described arrays."""


def request_of(work: Callable[[], object]) -> Request:
    """The first call that `work` makes on described arrays."""
    try:
        work()
    except CannotRun as stopped:
        return stopped.args[0]
    raise AssertionError("no call was made on described arrays")
