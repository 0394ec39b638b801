"""The emulator has to catch what it claims to."""

import pytest

pytest.importorskip("greenlet")
from emulator import heap, ptx, scheduler
from emulator.ptx import cuda

pytestmark = pytest.mark.emulator


def diverging_barrier(_):
    if cuda.threadIdx.x:
        cuda.syncthreads()


def waiting_for_nobody(memory):
    while not ptx.load_relaxed(memory):
        ptx.pause(1)


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (lambda memory: ptx.load_relaxed(memory + 32), "out of bounds"),
        (lambda memory: ptx.load_relaxed(memory + 4), "misaligned"),
        (lambda memory: ptx.load_relaxed(memory + 16), "unwritten"),
        (diverging_barrier, "not all threads reach"),
        (waiting_for_nobody, "deadlock"),
    ],
)
def test_faults(kernel, message):
    memory = heap.allocate(32)
    heap.write(memory, bytes(16))
    with pytest.raises(heap.Fault, match=message):
        scheduler.run(kernel, [memory], blocks=2, threads=32)
