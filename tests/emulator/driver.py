"""Stands in for `_backends.cuda.driver`: one GPU on which work is done as soon as it is queued."""

import ctypes
import itertools

from . import heap, scheduler
from .memory import Column

capturing = set()  # streams that a test has declared to be in capture


class DriverError(RuntimeError):
    pass


def _ignore(*_):
    pass


initialize = set_context = synchronize = order = _ignore
allocate, allocate_pinned, free = heap.allocate, heap.allocate_pinned, heap.free


def version():
    return 13, 0


def device_count():
    return 1


def capability(_):
    return 9, 0


def multiprocessors(_):
    return 1


def shared_bytes(_):
    return 228 << 10


def current_context():
    return 1


def make_is_current(_):
    return lambda: True


def primary_context(_):
    return 1


def current_device():
    return 0


def allocate_in_stream(size, _):
    return heap.allocate(size)


def free_in_stream(address, _):
    heap.free(address)


def clear(address, size, _):
    heap.write(address, bytes(size))


def copy(target, source, size, _):
    if not size:
        return
    if source < heap.FIRST_ADDRESS:
        return heap.write(target, ctypes.string_at(source, size))
    block, offset = heap.locate(source, size)  # results may have unwritten places past their count
    data = bytes(block.data[offset : offset + size])
    return ctypes.memmove(target, data, size) if target < heap.FIRST_ADDRESS else heap.write(target, data)


def stream_identity(stream):
    return stream


def is_capturing(stream):
    return stream in capturing


def is_idle(_):
    return True


def is_pinned(_):
    return False


def make_launcher(function, launch, _overlap):
    def launcher(blocks, threads, _stream, *given):
        assert blocks > 0
        assert all(type(word) is int and -(2**63) <= word < 2**63 for word in given)
        words = iter(given)

        def take(count):
            return tuple(itertools.islice(words, count))

        def argument(kind):
            if kind is None:
                return next(words)
            if hasattr(kind, "fields"):
                return kind.kind(*map(argument, kind.fields))
            return [Column(access, take(access.words)) for access in kind]

        scheduler.run(function, [argument(kind) for kind in launch.kernel.signature], blocks, threads)

    return launcher
