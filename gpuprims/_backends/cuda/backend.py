"""A GPU as a place to run plans."""

import contextlib
import ctypes
import functools
from collections.abc import Iterator, Sequence

from ..._model.errors import NoDeviceError
from ..._model.plan import Kernel, Plan
from ..protocol import Allocator, Context, GraphMemory, Launcher, OpenCompiler, Scratch
from . import driver, kernels, mailboxes, setup
from .scratch import StatusBuffers, make_scratch


class Gpu:
    def __init__(self, ordinal: int) -> None:
        setup.require_gpu()
        if not ordinal < driver.device_count():
            raise NoDeviceError(f"there is no GPU {ordinal}; they are numbered from 0 to {driver.device_count() - 1}")
        self.capability = driver.capability(ordinal)
        if self.capability < setup.OLDEST_CAPABILITY:
            raise NoDeviceError(setup.too_old(ordinal))
        questions = map(driver.address_of, ("cuCtxGetCurrent", "cuStreamIsCapturing", "cuStreamGetId"))
        self.context = Context(driver.primary_context(ordinal), *questions)  # CuPy, PyTorch, JAX and Numba share it
        self.chip = setup.chip_of(self.capability, driver.multiprocessors(ordinal), driver.shared_bytes(ordinal))
        self.overlaps = self.capability >= setup.OVERLAPPING_CAPABILITY and driver.version() >= setup.OVERLAPPING_DRIVER
        self.statuses = StatusBuffers(self.activated)

    @property
    def compiler(self) -> OpenCompiler:
        return functools.partial(kernels.compiler, self.capability)

    def activated(self) -> contextlib.AbstractContextManager[None]:
        previous = driver.current_context()
        return contextlib.nullcontext() if previous == self.context.handle else self._in_place_of(previous)

    @contextlib.contextmanager
    def _in_place_of(self, previous: int) -> Iterator[None]:
        driver.set_context(self.context.handle)
        try:
            yield
        finally:
            if previous:  # a thread that had none keeps ours, as it would after any CUDA library's call
                driver.set_context(previous)

    def load(self, wanted: Sequence[Kernel]) -> list:
        with self.activated():
            return kernels.load(wanted, self.capability, self.context.handle)

    def launchers(self, plan: Plan) -> list[Launcher]:
        with self.activated():
            loaded = self.load([launch.kernel for launch in plan.launches])
            return [driver.make_launcher(*pair, self.overlaps) for pair in zip(loaded, plan.launches, strict=True)]

    def scratch(self, launchers: Sequence[Launcher], allocate: Allocator, graph_memory: GraphMemory) -> Scratch:
        return make_scratch([launcher.keeps for launcher in launchers], self.statuses, allocate, graph_memory)

    open_mailbox = staticmethod(mailboxes.open_mailbox)
    read_mailbox = staticmethod(mailboxes.read_mailbox)
    close_mailbox = staticmethod(mailboxes.close_mailbox)

    def upload(self, target: int, source: int, size: int, stream: int) -> None:
        if driver.is_capturing(stream):
            raise ValueError(
                "a host array cannot be uploaded while a CUDA graph is being captured; copy it to the GPU first"
            )
        # The driver reads ordinary memory before it returns, but pinned memory only when the stream gets there.
        if size and driver.is_pinned(source):
            ordinary = (ctypes.c_char * size).from_buffer_copy((ctypes.c_char * size).from_address(source))
            source = ctypes.addressof(ordinary)
        driver.copy(target, source, size, stream)

    def copy_bytes(self, target: int, source: int, size: int, stream: int) -> None:
        driver.copy(target, source, size, stream)


gpu = functools.cache(Gpu)


def current_ordinal() -> int:
    setup.require_gpu()
    return driver.current_device() if driver.current_context() else 0
