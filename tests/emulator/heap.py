"""Emulated memory, which notices every access that a GPU would get away with."""

import ctypes
import itertools

FIRST_ADDRESS = 1 << 60  # above any host address


class Fault(AssertionError):
    pass


class Block:
    def __init__(self, size, shared):
        self.data, self.written, self.shared = bytearray(size), bytearray(size), shared


blocks, pinned = {}, {}
CHECKS_WRITTEN = True  # a test of garbage input may turn it off
limit = None  # bytes that may be allocated at once, if a test sets it
_numbers = itertools.count(FIRST_ADDRESS >> 32)


def allocate(size, shared=False):
    if limit is not None and not shared and size > limit:
        raise MemoryError("the emulated GPU is out of memory")
    number = next(_numbers)
    blocks[number] = Block(size, shared)
    return number << 32


def allocate_pinned(size):
    block = Block(size, shared=False)
    address = ctypes.addressof(ctypes.c_char.from_buffer(block.data))
    pinned[address] = block
    return address


def free(address):
    del blocks[address >> 32]


def locate(address, size, alignment=1, shared=False):
    block, offset = blocks.get(address >> 32), address & 0xFFFFFFFF
    if block is None:
        start = max((start for start in pinned if start <= address), default=0)
        block, offset = pinned.get(start), address - start
    if block is None or offset + size > len(block.data):
        raise Fault(f"out of bounds: {size} bytes at {address:#x}")
    if offset % alignment:
        raise Fault(f"misaligned: {size} bytes at {address:#x}")
    if block.shared != shared:
        raise Fault(f"wrong address space at {address:#x}")
    return block, offset


def read(address, size, alignment=1, shared=False):
    block, offset = locate(address, size, alignment, shared)
    if CHECKS_WRITTEN and block.written.find(0, offset, offset + size) >= 0:
        raise Fault(f"read of unwritten memory: {size} bytes at {address:#x}")
    return block.data[offset : offset + size]


def write(address, data, alignment=1, shared=False):
    block, offset = locate(address, len(data), alignment, shared)
    block.data[offset : offset + len(data)] = data
    block.written[offset : offset + len(data)] = b"\1" * len(data)


def is_shared(address):
    return blocks[address >> 32].shared
