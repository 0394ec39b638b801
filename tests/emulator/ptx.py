"""Stands in for `_device.ptx`. Asynchronous copies land as late as they may."""

import math
import sys
from types import SimpleNamespace

import numpy as np
from greenlet import getcurrent

from gpuprims._backends.cpu.compiler import COMPILER as CPU
from gpuprims._model import dtypes
from gpuprims._model.functions import Function
from gpuprims._model.operands import Access
from gpuprims._model.rebuild import Compiler
from gpuprims._model.tiles import overlay

from . import heap, scheduler
from .memory import Column, cast, decode, encode, load, make_at, store


def device(function):
    return function


def _return_type(function, arguments):
    return CPU.return_type(Function.of(function).compiled(CPU, len(arguments)), arguments)


def _call_site():
    frame = sys._getframe(2)
    return frame.f_code, frame.f_lasti


def _syncthreads():
    scheduler.meet(_call_site(), getcurrent().block.size)


def _syncthreads_or(vote):
    return any(scheduler.meet(_call_site(), getcurrent().block.size, vote).values())


def _declare(function, typing):
    raise NotImplementedError("the emulator runs helpers as plain Python, which has no declared types")


COMPILER = Compiler(device, _return_type, _declare, 64 << 10, on_gpu=True)
cuda = SimpleNamespace(
    jit=lambda function=None, **_: function or device,
    syncthreads=_syncthreads,
    syncthreads_or=_syncthreads_or,
    threadIdx=scheduler.thread_index,
    blockIdx=scheduler.block_index,
    blockDim=scheduler.block_size,
    gridDim=scheduler.grid_size,
)


def load_relaxed(address):
    return int.from_bytes(heap.read(address, 8, 8), "little", signed=True)


def store_relaxed(address, word):
    scheduler.give_way()  # so that readers can catch a state half written
    heap.write(address, word.to_bytes(8, "little", signed=True), 8)
    scheduler.announce_change()


def take_ticket(address, limit):
    old = int.from_bytes(heap.read(address, 4, 4), "little")
    heap.write(address, (0 if old >= limit else old + 1).to_bytes(4, "little"))
    return old


def pause(_):
    scheduler.await_change()


def i32(number):
    assert -(2**31) <= number < 2**31
    return number


opaque = i32


def make_retyped(name):
    return lambda columns: [columns[0]._replace(access=columns[0].access._replace(type=name))]


def sync_warp():
    scheduler.meet_warp(_call_site())


def ballot(vote):
    return sum(1 << (thread & 31) for thread, cast in scheduler.meet_warp(_call_site(), vote).items() if cast)


def make_same_lanes(_bits):
    def same_lanes(value):
        values = scheduler.meet_warp(_call_site(), value)
        return sum(1 << (thread & 31) for thread, other in values.items() if other == value)

    return same_lanes


def add_atomically(target, index, item):
    store(target, index, (load(target, index)[0] + cast(item[0], target[0].access.type),))


def count_bits(mask):
    return (mask & 0xFFFFFFFF).bit_count()


def lowest_bit(mask):
    assert mask & 0xFFFFFFFF
    return (mask & -mask).bit_length() - 1


def shuffle(state, lane):
    return scheduler.meet_warp(_call_site(), state)[getcurrent().number & ~31 | lane & 31]


def shuffle_up(state, distance):
    thread = getcurrent().number
    return scheduler.meet_warp(_call_site(), state)[thread - distance if thread & 31 >= distance else thread]


def make_word_codec(names):
    def to_words(state):
        padded = (encode(v, name).ljust(4, b"\0") for v, name in zip(state, names, strict=True))
        return tuple(np.frombuffer(b"".join(padded), np.uint32).tolist())

    def from_words(words):
        data, state = np.array([word & 0xFFFFFFFF for word in words], np.uint32).tobytes(), []
        for name in names:
            state.append(decode(data[: dtypes.SIZES[name]], name))
            data = data[4 * dtypes.word_count([name]) :]
        return tuple(state)

    return to_words, from_words


def _reserve(key, size):
    shared = getcurrent().block.shared
    if key not in shared:
        shared[key] = heap.allocate(size, shared=True)
    return shared[key]


def _shared_column(name, address):
    return Column(Access(name, shared=True), (address,))


def make_shared(names, count):
    def shared():
        return [_shared_column(n, _reserve((shared, k), count * dtypes.SIZES[n])) for k, n in enumerate(names)]

    return shared


make_large_shared = make_shared


def make_shared_over(names, count):
    def shared_over(tile):
        stored = [column for column in tile if not column.access.is_scalar]
        places = overlay(tuple(column.access.type for column in stored), names)
        return [
            _shared_column(n, _reserve((shared_over, k), count * dtypes.SIZES[n]) if p is None else stored[p].words[0])
            for k, (n, p) in enumerate(zip(names, places, strict=True))
        ]

    return shared_over


def make_mirror(count):
    def mirror_one(place, column, begin):
        offset = column.address(begin) & 15 if column.is_dense else 0
        return _shared_column(column.access.type, _reserve((mirror_one, place), count * column.size + 16) + offset)

    return lambda source, begin: [c if c.access.is_scalar else mirror_one(k, c, begin) for k, c in enumerate(source)]


def advanced(shared, count):
    return [c if c.access.is_scalar else c._replace(words=(c.address(count),)) for c in shared]


def spans(tile, array, begin):
    pairs = zip(tile, array, strict=True)
    return [(near.words[0], far.address(begin), far.size) if far.is_dense else (0, 0, 0) for near, far in pairs]


def _copy(target, source, size, alignment, inward):
    heap.write(target, heap.read(source, size, alignment, shared=not inward), alignment, shared=inward)


def _land(copies):
    while copies:
        _copy(*copies.pop())


def make_copy(size, inward, asynchronous=False):
    if asynchronous:
        return lambda target, source: getcurrent().in_flight.append((target, source, size, size, inward))
    return lambda target, source: _copy(target, source, size, size, inward)


def make_gather(asynchronous):
    def gather(tile, place, source, index):
        for near, far in zip(tile, source, strict=True):
            if far.is_dense or far.access.is_scalar:
                continue
            if asynchronous and far.access.aligned and far.size >= 4:
                make_copy(far.size, True, True)(near.address(place), far.address(index))
            else:
                near.write(place, far.read(index))

    return gather


def await_copies():
    _land(getcurrent().in_flight)


def open_arrival(_):
    getcurrent().block.phase = 0


def bulk_load(target, source, size, _):
    assert getcurrent().block.phase is not None
    assert size % 16 == 0
    getcurrent().block.in_flight.append((target, source, size, 16, True))


def close_arrival(_):
    getcurrent().block.phase ^= 1


def await_arrival(_, phase):
    assert getcurrent().block.phase == phase ^ 1
    _land(getcurrent().block.in_flight)


def prefetch(address, size):
    assert size % 16 == 0
    heap.locate(address, size, 16)


def fence_before_bulk_copy():
    pass


fence_for_gpu = fence_for_host = fence_before_bulk_copy


def bulk_store(target, source, size):
    assert size % 16 == 0
    getcurrent().in_flight.append((target, source, size, 16, False))


await_bulk_stores = await_copies


def _atomic(size, change):
    def instruction(address, *operands):
        scheduler.give_way()
        shared = heap.is_shared(address)
        block, offset = heap.locate(address, size, size, shared)  # a narrow value's neighbours may be unwritten
        old = int.from_bytes(block.data[offset : offset + size], "little")
        new = change(old, *(operand % 2 ** (8 * size) for operand in operands))
        heap.write(address, (new % 2 ** (8 * size)).to_bytes(size, "little"), size, shared)
        return cast(old, "int64")

    return instruction


load_volatile_32, load_volatile_64 = (_atomic(size, lambda old: old) for size in (4, 8))
compare_and_swap_32, compare_and_swap_64 = (_atomic(size, lambda old, a, b: b if old == a else old) for size in (4, 8))
fetch_add_32, fetch_add_64 = (_atomic(size, lambda old, amount: old + amount) for size in (4, 8))
flip_bits = _atomic(4, lambda old, mask: old ^ mask)
add_shared, claim_shared = fetch_add_32, compare_and_swap_32
swap_shared = _atomic(8, lambda old, new: new)
set_bits = _atomic(8, lambda old, mask: old | mask)
fetch_increment = _atomic(4, lambda old, limit: 0 if old >= limit else old + 1)
fetch_decrement = _atomic(4, lambda old, limit: limit if old == 0 or old > limit else old - 1)


def lanes_sharing(value):
    """Whichever lanes happen to arrive before the first of them goes on."""
    thread = getcurrent()
    key = "sharing", thread.number >> 5, value
    lanes = thread.block.meetings.setdefault(key, [])
    lanes.append(thread.number & 31)
    scheduler.give_way()
    if thread.block.meetings.get(key) is lanes:
        del thread.block.meetings[key]
    return sum(1 << lane for lane in lanes)


def broadcast_among(lanes, value, lane):
    warp = getcurrent().number & ~31
    return scheduler.meet((warp, lanes), lanes.bit_count(), value)[warp + lane]


def make_locate(names, caller):
    def locate(array, index):
        assert array.dtype.name in names, caller
        return array.address_of(index), array.dtype.itemsize, int(array.dtype.kind == "i")

    return locate


class Array:
    """A C-ordered array in a user's kernel."""

    def __init__(self, address, shape, dtype):
        self.address, self.shape, self.dtype, self.size = address, shape, np.dtype(dtype), math.prod(shape)
        self.strides = tuple(self.dtype.itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
        self._items = make_at(self.dtype.name, generic=True)

    def address_of(self, index):
        places = zip(index if isinstance(index, tuple) else (index,), self.shape, self.strides, strict=True)
        return self.address + sum((place + size * (place < 0)) * stride for place, size, stride in places)

    def __getitem__(self, index):
        return load(self._items(self.address_of(index)), 0)[0]

    def __setitem__(self, index, value):
        store(self._items(self.address_of(index)), 0, (value,))


def _shared_array(size, dtype):
    return Array(_reserve(_call_site(), -(-size * np.dtype(dtype).itemsize // 4) * 4), (size,), dtype)


cuda.shared = SimpleNamespace(array=_shared_array)
cuda.grid = lambda _: cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x


def as_element(array, number):
    return cast(number, array.dtype.name)
