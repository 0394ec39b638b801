"""What the runner and Python agree on: a program's encoding, and the records that the runner reads by position.

Code is a header, operations, and then steps, all 64-bit words. It works on two arrays:

- registers hold integers. A *term* is two words, a register and a constant to add to it
- objects hold Python objects, each written once. An *object* is one word: a place there, or if it is negative, its
  complement is a place among the program's constants
"""

import enum
from collections.abc import Callable
from typing import Any, NamedTuple

from ..._backends.protocol import Context
from ..arrays.exchange import Exchange

ZERO, STREAM, FIRST_INPUT = range(3)  # registers. Each argument's address, sizes and strides follow
ARGUMENTS, FIRST_ARRAY = range(2)  # objects: the arguments by name, and then each one's array

OPERATION_WORDS = 6  # its `Arithmetic` or `Guard`, the register for its result, and two terms


class Header(enum.IntEnum):
    REGISTERS = 0  # how many there are
    GIVEN_REGISTERS = 1  # how many of them the caller fills
    OBJECTS = 2
    GIVEN_OBJECTS = 3
    OPERATIONS = 4
    LONGEST_STEP = 5
    LENGTH = 6


class Step(enum.IntEnum):
    """A step is its kind, its length in words, and then these."""

    BOX = 0  # object, term: makes a Python integer
    UNBOX = 1  # register, object
    PACK = 2  # object, members...: makes a tuple
    ITEM = 3  # object, a tuple, an index
    CALL = 4  # object, a function, arguments...
    LAUNCH = 5  # see `LaunchWord`
    LOOP = 6  # see `LoopWord`
    AWAIT = 7  # register, the register of a mailbox's address, the index of its fault: notes any trouble there
    SKIP_IF_ZERO = 8  # register, how many words of steps
    ADD = 9  # register, two registers
    TRY = 10  # object, an exception's type, what to call instead after that one, a function, arguments...
    IDENTIFY = 11  # register, a `Context`: the stream's identity, as `Scratch` takes it
    CLEAR = 12  # the address of `cuMemsetD8Async`, register, how many bytes. Only other frameworks' programs have it
    RETURN = 13  # object


class LaunchWord(enum.IntEnum):
    """Places in a step. The first is a `GpuLauncher`, and its numbers follow, so that they can be read with no GIL."""

    LAUNCHER, LAUNCH, FUNCTION, THREADS, SHARED_BYTES, ATTRIBUTE = range(6)
    BLOCKS = 6  # a term
    PARAMETERS = 8  # terms


class LoopWord(enum.IntEnum):
    """Likewise, of a `CpuLauncher`."""

    LAUNCHER, LOOP, MOST_ALONE = range(3)
    TASKS, SIZE = 3, 5  # terms
    PARAMETERS = 7  # terms


class Executable(NamedTuple):
    code: bytes
    constants: tuple


class Shortcut(NamedTuple):
    """What the runner needs in order to serve a family with no help."""

    context: Context
    current_stream: Callable[[], int | None]  # None if the library is not on this device
    executables: tuple[Executable, ...]
    promote: Callable[[Executable], None]  # for one that stood far down that list


class Settings(NamedTuple):
    """The `self` of the runner's builtin."""

    miss: Any  # what it returns, having done nothing, if no program fits
    find_family: Callable[[tuple], Any]  # by its key, or None
    find_reader: Callable[[type], Any]  # by an argument's type: an `Exchange`, a library's `view`, or None
    lengths_of: Callable[[Any], frozenset[str]]  # an op's
    view_length: Callable
    shortcut_name: str = "shortcut"  # of a family's attribute, which has None while Python must see each call
    int_type: type = int
    type_error: type = TypeError
    exchange_type: type = Exchange
    none: None = None
    false: bool = False
    true: bool = True
