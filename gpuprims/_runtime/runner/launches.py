"""The steps that start work, in plain Numba. They touch no Python object, so any thread may take them."""

from . import raw
from .instructions import STREAM, LaunchWord, LoopWord
from .raw import halves, jit, stack, words

_PARAMETER_BUFFER, _PARAMETER_BUFFER_SIZE = 1, 2  # of cuda.h


@jit
def term(registers: int, at: int) -> int:
    return words(registers)[words(at)[0]] + words(at)[1]


@jit
def fill_parameters(parameters: int, registers: int, first: int, stop: int) -> int:
    """From the terms between two addresses. It gives how many there are."""
    count = (stop - first) // 16
    for number in range(count):
        words(parameters)[number] = term(registers, first + 16 * number)
    return count


@jit
def launch(registers: int, parameters: int, at: int, stop: int) -> int:
    """Gives the driver's status. `parameters` is room for them."""
    step = words(at)
    count = fill_parameters(parameters, registers, at + 8 * LaunchWord.PARAMETERS.value, stop)

    # A `CUlaunchConfig`: the grid, the block, shared memory, the stream and the attributes.
    config = stack(7)
    for axis in range(6):
        halves(config)[axis] = 1
    halves(config)[0] = term(registers, at + 8 * LaunchWord.BLOCKS.value)
    halves(config)[3] = step[LaunchWord.THREADS.value]
    halves(config)[6] = step[LaunchWord.SHARED_BYTES.value]
    words(config)[4] = words(registers)[STREAM]
    words(config)[5] = step[LaunchWord.ATTRIBUTE.value]
    halves(config)[12] = step[LaunchWord.ATTRIBUTE.value] != 0

    # Every parameter is a word, so they go to the driver as one buffer. The list that says so ends with a zero.
    extra = stack(6)
    words(extra)[0], words(extra)[1] = _PARAMETER_BUFFER, parameters
    words(extra)[2], words(extra)[3] = _PARAMETER_BUFFER_SIZE, extra + 40
    words(extra)[4], words(extra)[5] = 0, 8 * count
    return raw.call_c(step[LaunchWord.LAUNCH.value], (config, step[LaunchWord.FUNCTION.value], 0, extra))


@jit
def loop(registers: int, parameters: int, at: int, stop: int) -> int:
    """Runs all its tasks on this thread, and gives their status."""
    fill_parameters(parameters, registers, at + 8 * LoopWord.PARAMETERS.value, stop)
    tasks = term(registers, at + 8 * LoopWord.TASKS.value)
    unread = stack(2)  # Numba's convention puts places for a result and an exception first
    return raw.call_c(words(at)[LoopWord.LOOP.value], (unread, unread, parameters, 0, tasks))


@jit
def clear(registers: int, at: int) -> int:
    """Gives the driver's status."""
    memory, size = words(registers)[words(at)[1]], words(at)[2]
    return raw.call_c(words(at)[0], (memory, 0, size, words(registers)[STREAM]))
