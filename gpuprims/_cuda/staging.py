"""Moving tiles between global and shared memory. Nothing here combines values, so no path can change a result.

A dense array keeps its offset from 16 bytes in shared memory. Its aligned middle then moves in bulk or in 16-byte
words whatever its address, and the few bytes at each end move singly. Other arrays move item by item.
"""

from collections.abc import Callable
from typing import NamedTuple

from .._core.operands import Columns
from .._jit.memory import address_of, load, move, store
from . import hardware
from .hardware import cuda, device, make_copy, small, spans
from .tiling import TileConfig

Arrival = tuple[int, int]  # the address and phase of the barrier that counts a tile's bytes


class Staging(NamedTuple):
    claim: Callable
    fetch: Callable
    await_fetches: Callable


def make_staging(config: TileConfig) -> Staging:
    return Staging(_make_claim(config), make_fetch(config), _make_await_fetches(config))


@device
def _split(address: int, size: int) -> tuple[int, int, int]:
    """The bytes before the aligned middle and in it, and the end byte for this thread, if that is below `size`."""
    thread, lead = cuda.threadIdx.x, small(-address & 15)
    middle = small((size - lead) & ~15 if small(size) > lead else 0)
    return lead, middle, small(thread if thread < lead else thread + middle)


def _make_claim(config: TileConfig) -> Callable:
    bulk, shared = config.loading.bulk, hardware.make_shared(("int64",), 2)

    @device
    def claim(board: tuple, turn: int) -> tuple[int, Arrival]:
        """This block's next tile, after `turn` others, and where to wait for it.

        Where tiles wait on each other they are taken by ticket, so that every earlier tile has a running block.
        The counter wraps to zero with the last ticket.
        """
        cells = shared()
        arrival = address_of(cells), turn & 1
        if bulk:
            if turn:
                hardware.fence_before_bulk_copy()
            elif cuda.threadIdx.x == 0:
                hardware.open_arrival(arrival[0])
        if not board[0]:
            return cuda.blockIdx.x, arrival
        if cuda.threadIdx.x == cuda.blockDim.x - 1:
            store(cells, 1, (hardware.take_ticket(board[0], board[3]),))
        cuda.syncthreads()
        return small(load(cells, 1)[0]), arrival

    return claim


def make_fetch(config: TileConfig) -> Callable:
    threads, (asynchronous, bulk) = config.threads, config.loading
    mirror, gather = hardware.make_mirror(config.capacity), hardware.make_gather(asynchronous)
    copy_word, copy_byte = make_copy(16, True, asynchronous), make_copy(1, True)

    @device
    def fetch(source: Columns, begin: int, count: int, arrival: Arrival, ahead: int) -> Columns:
        """Starts `count` items on their way to shared memory, and those `ahead` of them on theirs to L2."""
        tile, thread = mirror(source, begin), cuda.threadIdx.x + 0
        for near, far, item_size in spans(tile, source, begin):
            lead, middle, end_byte = _split(far, count * item_size)
            if bulk:
                if (thread == 0) & (middle > 0):
                    hardware.bulk_load(near + lead, far + lead, middle, arrival[0])
                    if ahead:
                        hardware.prefetch(far + lead + ahead * item_size, middle)
            else:
                at = lead + 16 * thread
                while at < lead + middle:
                    copy_word(near + at, far + at)
                    at += 16 * threads
            if end_byte < small(count * item_size):
                copy_byte(near + end_byte, far + end_byte)
        at = thread
        while at + 3 * threads < count:  # four at a time, to have several loads in flight
            for step in range(4):
                gather(tile, at + step * threads, source, begin + at + step * threads)
            at += 4 * threads
        while at < count:
            gather(tile, at, source, begin + at)
            at += threads
        return tile

    return fetch


def _make_await_fetches(config: TileConfig) -> Callable:
    asynchronous, bulk = config.loading

    @device
    def await_fetches(arrival: Arrival) -> None:
        if bulk:
            if cuda.threadIdx.x == 0:
                hardware.close_arrival(arrival[0])
        if asynchronous:
            hardware.await_copies()
        cuda.syncthreads()
        if bulk:
            hardware.await_arrival(arrival[0], arrival[1])

    return await_fetches


def make_flush(config: TileConfig) -> Callable:
    threads, bulk = config.threads, config.loading.bulk
    copy_word, copy_byte = make_copy(16, False), make_copy(1, False)

    @device
    def flush(target: Columns, begin: int, count: int, tile: Columns) -> None:
        """Writes a tile out, once every thread has finished with it."""
        thread = cuda.threadIdx.x + 0
        if bulk:
            hardware.fence_before_bulk_copy()
        cuda.syncthreads()

        in_step = True
        for near, far, item_size in spans(tile, target, begin):
            in_step &= (item_size > 0) & ((near - far) & 15 == 0)
        if not in_step:
            at = thread
            while at < count:
                move(target, begin + at, tile, at)
                at += threads
            return

        for near, far, item_size in spans(tile, target, begin):
            lead, middle, end_byte = _split(far, count * item_size)
            if bulk:
                if (thread == 0) & (middle > 0):
                    hardware.bulk_store(far + lead, near + lead, middle)
            else:
                at = lead + 16 * thread
                while at < lead + middle:
                    copy_word(far + at, near + at)
                    at += 16 * threads
            if end_byte < small(count * item_size):
                copy_byte(far + end_byte, near + end_byte)
        if bulk:
            if thread == 0:
                hardware.await_bulk_stores()

    return flush
