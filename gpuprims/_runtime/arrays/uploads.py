"""Host arrays taken to a GPU and back for `device="cuda"`, which needs no other array library."""

import functools
import weakref
from collections.abc import Sequence
from typing import Any

from ..._backends.cuda import driver
from ..._backends.cuda.backend import gpu
from ..._backends.protocol import HOST, Allocator
from ..._model.views import Shape, View, element_strides
from .library import Kind, Library, Viewed


class DeviceArray:
    """Memory of our own on a GPU, standing for an array of the library `home`."""

    def __init__(self, view: View, device: int, home: Any, order: Sequence[int] | None = None) -> None:
        low, high = view.extent
        with gpu(device).activated():
            self.memory = driver.allocate(max(high - low, 1))
        weakref.finalize(self, _free, device, self.memory).atexit = False
        self.view, self.address, self.size = view, self.memory - low, high - low
        self.device, self.home, self.order = device, home, order

    @property
    def shape(self) -> Shape:
        return self.view.shape

    @classmethod
    def upload(cls, view: View, address: int, device: int, home: Any, stream: int) -> "DeviceArray":
        """Keeps the strides, so that the result has the same bits as for that array on the GPU."""
        array = cls(view, device, home)
        with gpu(device).activated():
            driver.copy(array.memory, address + view.extent[0], array.size, stream)
            driver.synchronize(stream)
        return array

    def download(self, stream: int) -> Any:
        """A dense array, as its home library's."""
        shape, allocate = self.view.shape, self.home.allocator(self.view.type, self.order, HOST)
        array, address = allocate(shape, element_strides(shape, self.order), None, 0)
        with gpu(self.device).activated():
            driver.copy(address, self.memory, self.size, stream)
            driver.synchronize(stream)
        return array


def _free(device: int, memory: int) -> None:
    with gpu(device).activated():
        driver.free(memory)


class Uploaded(Library):
    name = "an uploaded array"

    def __init__(self, home: Library) -> None:
        self.home, self.uint8_widens_to = home, home.uint8_widens_to

    def view(self, value: DeviceArray, argument: str) -> Viewed:
        view = value.view
        is_dense = view.strides == View.dense(view.type, view.shape, 0).strides
        kind = Kind(argument, self, value.device, view.type, len(view.shape), is_dense, view.aligned)
        return Viewed(kind, value, value.address, view.shape, None if is_dense else view.strides)

    def allocator(self, name: str, order: Sequence[int] | None, device: int) -> Allocator:
        def allocate(shape: Shape, _: Shape, __: Any, ___: int) -> tuple[Any, int]:
            array = DeviceArray(View.dense(name, shape, 0, order), device, self.home, order)
            return array, array.address

        return allocate


uploaded = functools.cache(Uploaded)
