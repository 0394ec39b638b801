"""A call as its op sees it.

An op's function takes a `Call` and the options. It checks the arguments, declares the results, and names the
algorithms that will fill them. It plans no launch, so it also tells what a call would return.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .._backends.protocol import HOST
from .._model import dtypes
from .._model.dtypes import Types
from .._model.plan import Plan
from .._model.views import Shape, View, Views, Word, collapsed
from .arguments import Argument, Read, home_of
from .op import ARGUMENT_NAMES, MEASURED, OUTPUT, Op
from .validation import Validation

_KINDS_IN_WORDS = {
    "b": "bool", "iu": "integers", "biu": "integers", "f": "real floats", "biuf": "bool, integers or real floats",
}  # fmt: skip


class _Unknown(int):
    """A length that the data has yet to give."""


UNKNOWN = _Unknown(0)


class Result(NamedTuple):
    """An array to allocate at each call."""

    shape: Shape
    type: str
    order: tuple[int, ...] | None = None  # of its axes in memory, if not C order


class Scalar(NamedTuple):
    """A number that travels as two words, in these slots."""

    low: int
    high: int
    type: str
    name: str


class Upload(NamedTuple):
    """A host array that goes to the GPU for the call."""

    room: int  # slots
    source: int
    first: int  # bytes, from the source's address
    size: int


class Call:
    """Arrays and numbers have slots, the arguments' first, which hold their addresses or values as the call runs."""

    def __init__(
        self, arguments: Sequence[Argument], sizes: dict[str, int], copied: frozenset[int] = frozenset()
    ) -> None:
        self.arguments, self.sizes = arguments, sizes
        self.lead, self.library, self.device = home_of(arguments)
        self.copied = copied  # inputs that overlap `out`
        self.slot_count = len(arguments)
        self.results: dict[int, Result] = {}
        self.scalars: list[Scalar] = []
        self.uploads: list[Upload] = []
        self.copies: list[tuple[View, View]] = []  # of those inputs, made before anything else
        self.returned: Any = None  # a slot, or nested tuples of slots and None
        self.trimmed: tuple[int, ...] = ()  # results to cut along their first axis...
        self.trimmed_to: View | None = None  # ...to the count in this mailbox
        self.in_place: set[tuple[int, int]] = set()  # inputs and outputs that may be the same array
        self.validations: list[Validation] = []
        self.measuring = False  # whether the last validation gives a length, without which nothing else can run
        self._steps: list[tuple[Callable[..., object], tuple]] = []

    # The arguments

    def slots(self, name: str) -> list[int]:
        if name not in ARGUMENT_NAMES:  # rules that ops share may ask after an argument that this one lacks
            raise LookupError(f"no op has an argument {name!r}")
        return [slot for slot, argument in enumerate(self.arguments) if argument.parameter == name]

    @property
    def outputs(self) -> list[int]:
        return [slot for slot, argument in enumerate(self.arguments) if argument.role is OUTPUT]

    def has(self, name: str) -> bool:
        return bool(self.slots(name)) or name in self.sizes

    def length(self, name: str, default: Any) -> Any:
        return self.sizes[name] if self.has(name) else default

    def is_tuple(self, name: str) -> bool:
        return any(self.arguments[slot].name != name for slot in self.slots(name))

    def types(self, name: str) -> Types:
        return tuple(self.arguments[slot].view.type for slot in self.slots(name))

    def check_count(self, name: str, count: int, tupled: bool) -> None:
        given = len(self.slots(name))
        if (given, self.is_tuple(name)) != (count, tupled):
            was = f"a tuple of {given}" if self.is_tuple(name) else "not a tuple"
            raise TypeError(f"{name} is {was}; it must be {f'a tuple of {count}' if tupled else 'a single value'}")

    def views(self, name: str, scalar_types: Types | None = None) -> Views:
        """An input's arrays. Numbers among them arrive as `scalar_types`, by default their own."""
        slots = self.slots(name)
        if not slots:
            raise TypeError(f"{name} is None or an empty tuple; it must be an array")
        return tuple(map(self._view, slots, scalar_types or self.types(name)))

    def _view(self, slot: int, scalar_type: str) -> View:
        name, _, device, view, _ = self.arguments[slot]
        if device is None:
            self.scalars.append(scalar := Scalar(slot, self._new_slot(), dtypes.working(scalar_type), name))
            return View.scalar(scalar.type, (Word(scalar.low), Word(scalar.high)))
        if device != self.device:
            low, high = view.extent
            room = _slots_of(self.result("uint8", (high - low,)))
            self.uploads.append(Upload(room, slot, low, high - low))
            return view._replace(address=Word(room, -low))
        if slot not in self.copied:
            return view
        apart = self.result(view.type, view.shape)
        self.copies.append((view, apart))
        return apart

    def array(self, name: str, kinds: str = "biufc", ndim: int | None = None) -> View:
        """An argument that must be one array, of these kinds of type."""
        view = self.views(name)[0]
        self.check_count(name, 1, tupled=False)
        is_on_host = self.arguments[self.slots(name)[0]].device == HOST
        if is_on_host and view.type == "float64" and "f" not in kinds and not view.size:  # as NumPy reads []
            view = view._replace(type="int64" if "i" in kinds else "bool")
        if dtypes.kind(view.type) not in kinds:
            raise TypeError(f"{name} has type {view.type}; it must hold {_KINDS_IN_WORDS[kinds]}")
        if ndim is not None and len(view.shape) != ndim:
            raise ValueError(f"{name} has shape {view.shape}; it must be {ndim}-D")
        return view

    def values(self, name: str) -> Views:
        """An input's arrays, broadcast together."""
        return broadcast_together(self.views(name), name)

    # The results

    def _new_slot(self) -> int:
        self.slot_count += 1
        return self.slot_count - 1

    def result(self, name: str, shape: Shape, order: Sequence[int] | None = None) -> View:
        """A new array of the caller's kind."""
        slot = self._new_slot()
        self.results[slot] = Result(shape, name, tuple(order) if order and list(order) != sorted(order) else None)
        return View.dense(name, shape, Word(slot), order)

    def targets(self, types: Types, shape: Shape, tupled: bool = False, order: Sequence[int] | None = None) -> Views:
        """Where the result goes, which is also what the caller gets: `out` if there is one, else new arrays."""
        if self.has("out") and not self.measuring:
            self.check_count("out", len(types), tupled)
            views = self._outs(types, shape)
        else:
            views = tuple(self.result(name, shape, order) for name in types)
        self.returns(views if tupled else views[0])
        return views

    def _outs(self, types: Types, shape: Shape) -> Views:
        views = tuple(self.arguments[slot].view for slot in self.slots("out"))
        for view, name in zip(views, types, strict=True):
            if view.shape != shape:
                raise ValueError(f"out has shape {view.shape}; the result has shape {shape}")
            check_cast(name, view.type)
            if view.size and any(size > 1 and not stride for size, stride in zip(shape, view.strides, strict=True)):
                raise ValueError(f"out has strides {view.strides}; its elements must not share memory")
        return views

    def returns(self, views: Any) -> None:
        """Says what the caller gets: a view's array, or nested tuples of those and None."""
        self.returned = _slots_of(views)

    def mailbox(self, shape: Shape = ()) -> View:
        """A few int64 that the host waits for."""
        return View.dense("int64", shape, Word(self._new_slot()))

    def count(self, trimmed: Views) -> Views:
        """Two places for the length that the kernels find: a result, and what tells the host to cut these to it."""
        if trimmed:
            self._require_waiting()
        total = self.result("int64", ())
        self.trimmed, self.trimmed_to = _slots_of(trimmed), self.mailbox() if trimmed else None
        return total, self.trimmed_to or total

    def _require_waiting(self) -> None:
        if not self.library.can_wait:
            raise TypeError(
                "the length of this call's result depends on the data, which is being traced; "
                "pass whichever it takes of size=, num_groups= and trim=False, or make the call outside"
            )

    def allow_in_place(self, name: str, sources: Views, targets: Views) -> None:
        """Notes that each item is read, and then written, by one block alone: `out` may be these very arrays."""

        def places(view: View) -> tuple:
            return getattr(view.address, "offset", 0), dtypes.SIZES[view.type], collapsed(view, range(len(view.shape)))

        for slot, source in zip(self.slots(name), sources, strict=True):
            outs = zip(self.slots("out"), targets, strict=False)
            self.in_place |= {(slot, out) for out, target in outs if places(source) == places(target)}

    # The work

    def validate(self, validation: Validation) -> None:
        """Has the data looked through, and the call refused if it is bad."""
        if self.library.can_wait and not self.measuring:
            self.validations.append(validation)

    def measure(self, validation: Validation) -> int:
        """The length that a validation finds. At first that is UNKNOWN: the call runs only this, and starts again."""
        if MEASURED in self.sizes:
            return self.sizes[MEASURED]
        self._require_waiting()
        self.validate(validation)
        self.measuring = True
        return UNKNOWN

    def then(self, algorithm: Callable[..., object], *arguments: Any) -> None:
        """Adds a step, which will be planned as `algorithm(plan, *arguments)`."""
        self._steps.append((algorithm, arguments))

    def plan(self, plan: Plan) -> None:
        for algorithm, arguments in self._steps:
            algorithm(plan, *arguments)


def declared(op: Op, options: tuple, read: Read, copied: frozenset[int] = frozenset()) -> Call:
    call = Call(read.arguments, read.sizes, copied)
    op.declare(call, **op.named(options))
    return call


def mapped(function: Callable, nested: Any) -> Any:
    """Applies `function` throughout nested tuples, leaving None alone."""
    if type(nested) is tuple:
        return tuple([mapped(function, member) for member in nested])
    return None if nested is None else function(nested)


def _slots_of(views: Any) -> Any:
    return mapped(lambda view: view.address.slot, views)


def check_cast(source: str, target: str) -> None:
    if not dtypes.is_same_kind(source, target):
        raise TypeError(f"out has type {target}, to which {source} does not cast without changing kind")


def broadcast_together(views: Views, name: str) -> Views:
    shape: list[int] = []
    for axis in range(-max(len(view.shape) for view in views), 0):
        sizes = [view.shape[axis] for view in views if len(view.shape) >= -axis]
        shape.append(next((size for size in sizes if size != 1), 1))
        if any(size not in (1, shape[-1]) for size in sizes):
            shapes = ", ".join(str(view.shape) for view in views)
            raise ValueError(f"{name} have shapes {shapes}; they must broadcast together")
    return tuple(view.broadcast(tuple(shape), name) for view in views)
