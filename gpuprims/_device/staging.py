"""Moving tiles between global and shared memory. Nothing here combines values, so no path can change a result.

A dense array keeps its offset from 16 bytes in shared memory. Its aligned middle then moves in bulk or in 16-byte
words whatever its address, and the few bytes at each end move singly. Other arrays move item by item.
"""

from collections.abc import Callable
from typing import NamedTuple

from .._model.operands import Operand
from .._model.tiles import TileConfig, TileStatus
from . import ptx
from .memory import address_of, load_one, move, store_one
from .ptx import cuda, device, i32, make_copy, spans


class Arrival(NamedTuple):
    """The barrier in shared memory that counts a tile's bytes as they land."""

    address: int
    phase: int


@device
def _split(address: int, size: int) -> tuple[int, int, int]:
    """The bytes before the aligned middle and in it, and the end byte for this thread, if that is below `size`."""
    thread = cuda.threadIdx.x
    lead = i32(-address & 15)
    middle = i32((size - lead) & ~15 if i32(size) > lead else 0)
    return lead, middle, i32(thread if thread < lead else thread + middle)


def make_claim(config: TileConfig) -> Callable:
    bulk = config.loading.bulk
    shared = ptx.make_shared(("int64",), 2)

    @device
    def claim(status: TileStatus, turn: int) -> tuple[int, Arrival]:
        """This block's next tile, after `turn` others, and where to wait for it.

        Where tiles wait on each other they are taken by ticket, so that every earlier tile has a running block.
        The counter wraps to zero with the last ticket.
        """
        cells = shared()
        arrival = Arrival(address_of(cells), turn & 1)
        if bulk:
            if turn:
                ptx.fence_before_bulk_copy()
            elif cuda.threadIdx.x == 0:
                ptx.open_arrival(arrival.address)
        if not status.address:
            return cuda.blockIdx.x, arrival
        if cuda.threadIdx.x == cuda.blockDim.x - 1:
            store_one(cells, 1, ptx.take_ticket(status.address, status.last_ticket))
        cuda.syncthreads()
        return i32(load_one(cells, 1)), arrival

    return claim


def make_fetch(config: TileConfig) -> Callable:
    threads, (asynchronous, bulk) = config.threads, config.loading
    mirror = ptx.make_mirror(config.capacity)
    gather = ptx.make_gather(asynchronous)
    copy_word = make_copy(16, True, asynchronous)
    copy_byte = make_copy(1, True)

    @device
    def fetch(source: Operand, begin: int, count: int, arrival: Arrival, ahead: int) -> Operand:
        """Starts `count` items on their way to shared memory, and those `ahead` of them on theirs to L2."""
        tile = mirror(source, begin)
        thread = cuda.threadIdx.x + 0  # adding makes it an int64, like the counters that start from it
        for near, far, item_size in spans(tile, source, begin):
            lead, middle, end_byte = _split(far, count * item_size)
            if bulk:
                if (thread == 0) & (middle > 0):
                    ptx.bulk_load(near + lead, far + lead, middle, arrival.address)
                    if ahead:
                        ptx.prefetch(far + lead + ahead * item_size, middle)
            else:
                at = lead + 16 * thread
                while at < lead + middle:
                    copy_word(near + at, far + at)
                    at += 16 * threads
            if end_byte < i32(count * item_size):
                copy_byte(near + end_byte, far + end_byte)

        # The arrays that are not dense.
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


def make_await_fetches(config: TileConfig) -> Callable:
    asynchronous, bulk = config.loading

    @device
    def await_fetches(arrival: Arrival) -> None:
        if bulk:
            if cuda.threadIdx.x == 0:
                ptx.close_arrival(arrival.address)
        if asynchronous:
            ptx.await_copies()
        cuda.syncthreads()
        if bulk:
            ptx.await_arrival(arrival.address, arrival.phase)

    return await_fetches


def make_flush(config: TileConfig) -> Callable:
    threads, bulk = config.threads, config.loading.bulk
    copy_word, copy_byte = make_copy(16, False), make_copy(1, False)

    @device
    def flush(target: Operand, begin: int, count: int, tile: Operand) -> None:
        """Writes a tile out, once every thread has finished with it."""
        thread = cuda.threadIdx.x + 0  # an int64, as in `fetch`
        if bulk:
            ptx.fence_before_bulk_copy()
        cuda.syncthreads()

        # Wide copies need dense arrays, at the same offset from 16 bytes on both sides.
        in_step = True
        for near, far, item_size in spans(tile, target, begin):
            in_step &= (item_size > 0) & (((near - far) & 15) == 0)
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
                    ptx.bulk_store(far + lead, near + lead, middle)
            else:
                at = lead + 16 * thread
                while at < lead + middle:
                    copy_word(far + at, near + at)
                    at += 16 * threads
            if end_byte < i32(count * item_size):
                copy_byte(far + end_byte, near + end_byte)
        if bulk:
            if thread == 0:
                ptx.await_bulk_stores()

    return flush
