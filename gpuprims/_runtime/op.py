"""The record by which an op declares itself to the runtime and to other frameworks."""

import collections
import enum
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any


class Role(enum.Enum):
    """What an argument is to its op."""

    INPUT = "an array, or a tuple of them"
    ALONG = "an input that lies along the op's `axis`"
    INDICES = "an input that is uploaded if it is on the host and the others are on a GPU"
    NUMBERS = "an input of which a tuple has one for each value, and is never read as one array"
    OUTPUT = "an array that is written, or a tuple of them"
    LENGTH = "an integer that is planned like the size of an axis"


INPUT, ALONG, INDICES, NUMBERS, OUTPUT, LENGTH = Role

MEASURED = "measured"  # a length that every op takes: the one that its own look at the data has found


class Batching(enum.Enum):
    """How `vmap` serves a batch."""

    ONE_BY_ONE = "a call for each member"
    ALONG_AXIS = "one more axis, beside the option `axis`; None there stands for the flattened array"
    REDUCTION = "one more axis, beside the several that the option `axis` names"
    LEADING = "one more axis in front, which the op takes for batches"


@dataclass(frozen=True, eq=False, repr=False)
class Op:
    """What a call means. Arguments may change from call to call, and options choose the code that runs."""

    name: str
    declare: Callable[..., None]  # (call, **options): see `Call`
    roles: Mapping[str, Role]  # of its arguments
    lengths: frozenset[str]  # the arguments with that role
    Options: Any  # a named tuple. Calls carry plain ones, in its order, which are quicker to make
    batching: Batching
    batched: tuple[str, ...]  # the arguments that get that axis

    def role_of(self, argument: str) -> Role:
        """Of "x", or of a tuple's member "x[0]"."""
        if role := self.roles.get(parameter_of(argument)):
            return role
        raise LookupError(f"{self.name} has no argument {argument!r}; it has {', '.join(self.roles)}")

    def named(self, options: tuple) -> dict[str, Any]:
        return self.Options(*options)._asdict()

    def check_hashable(self, options: tuple) -> None:
        for name, option in self.named(options).items():
            try:
                hash(option)
            except TypeError:
                message = f"{name} is {option!r}; it must be a plain value or a tuple, not a list or array"
                raise TypeError(message) from None

    def __repr__(self) -> str:
        return f"<op {self.name}>"

    def __reduce__(self) -> tuple:
        return _op_named, (self.name,)


OPS: dict[str, Op] = {}  # by name
ARGUMENT_NAMES: set[str] = set()  # of them all


def _op_named(name: str) -> Op:
    return OPS[name]


def declare_op(
    batching: Batching = Batching.ONE_BY_ONE, batched: tuple[str, ...] = (), /, **roles: Role
) -> Callable[[Callable[..., None]], Op]:
    """Makes an op of `function(call, *, option, ...)`. `roles` names every argument that it takes.

    Those that a batch widens are the ones that lie along its axis, unless `batched` names others.
    """

    def as_op(function: Callable[..., None]) -> Op:
        name = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"
        options = [one.name for one in inspect.signature(function).parameters.values() if one.kind is one.KEYWORD_ONLY]
        all_roles = roles | {MEASURED: LENGTH}
        lengths = frozenset(argument for argument, role in all_roles.items() if role is LENGTH)
        along = tuple(argument for argument, role in roles.items() if role is ALONG)
        record = collections.namedtuple("Options", options)  # type: ignore[misc]
        op = OPS[name] = Op(name, function, all_roles, lengths, record, batching, batched or along)
        for argument in op.batched:
            op.role_of(argument)  # it raises for a misspelt one
        ARGUMENT_NAMES.update(all_roles)
        return op

    return as_op


def parameter_of(argument: str) -> str:
    return argument.partition("[")[0]
