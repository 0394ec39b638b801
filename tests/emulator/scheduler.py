"""Runs a grid in a hostile order: blocks start in any order, and a few at a time take turns of random length."""

import math
import random
from types import SimpleNamespace

import numpy as np
from greenlet import getcurrent, greenlet

from . import heap

chance = random.Random(0)
thread_index, block_index, block_size, grid_size = (SimpleNamespace(x=0, y=0, z=0) for _ in range(4))
_polling = []


class Block:
    def __init__(self, index, threads, body):
        self.index, self.size, self.alive = index, threads, threads
        self.ready = [Thread(self, number, body) for number in range(threads)]
        self.meetings = {}  # threads waiting at a barrier or a shuffle
        self.shared = {}
        self.in_flight = []  # bulk copies
        self.phase = None  # of the barrier at which they arrive


class Thread(greenlet):
    def __init__(self, block, number, body):
        super().__init__(body)
        self.block, self.number = block, number
        self.in_flight = []  # asynchronous copies


def run(kernel, arguments, blocks, threads):
    def body():
        with np.errstate(all="ignore"):
            kernel(*arguments)

    shape = threads if isinstance(threads, tuple) else (threads,)
    block_size.x, block_size.y, block_size.z = (*shape, 1, 1)[:3]
    threads, grid_size.x = math.prod(shape), blocks
    waiting, resident, room = chance.sample(range(blocks), blocks), [], chance.choice([1, 3, 8])
    _polling.clear()
    while waiting or resident:
        while waiting and len(resident) < room:
            resident.append(Block(waiting.pop(), threads, body))
        runnable = [block for block in resident if block.ready]
        if not runnable:
            raise heap.Fault("deadlock" if _polling else "a barrier or shuffle that not all threads reach")
        block = chance.choice(runnable)
        _take_turn(block, chance.choice([5, 100, 2000]))
        if not block.alive:
            resident.remove(block)
            for address in block.shared.values():
                heap.free(address)


def _take_turn(block, steps):
    ready, block_index.x = block.ready, block.index
    while ready and steps:
        place = int(chance.random() * len(ready))
        thread, ready[place] = ready[place], ready[-1]
        ready.pop()
        rest, thread_index.x = divmod(thread.number, block_size.x)
        thread_index.z, thread_index.y = divmod(rest, block_size.y)
        thread.switch()
        block.alive -= thread.dead
        steps -= 1


def give_way():
    thread = getcurrent()
    thread.block.ready.append(thread)
    thread.parent.switch()


def meet(key, size, value=None):
    """Waits until `size` threads of the block have come with this key; returns their values by thread number."""
    thread = getcurrent()
    waiting, values = thread.block.meetings.setdefault(key, ([], {}))
    waiting.append(thread)
    values[thread.number] = value
    if len(waiting) == size:
        del thread.block.meetings[key]
        thread.block.ready += waiting
    thread.parent.switch()
    return values


def meet_warp(key, value=None):
    thread = getcurrent()
    return meet((key, thread.number >> 5), min(32, thread.block.size - (thread.number & ~31)), value)


def await_change():
    _polling.append(getcurrent())
    getcurrent().parent.switch()


def announce_change():
    for thread in _polling:
        thread.block.ready.append(thread)
    _polling.clear()
