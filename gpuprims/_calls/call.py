"""A call as its planner sees it: named views of the arguments, and a plan to fill."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._arrays.host import NUMPY
from .._arrays.library import HOST, Layout
from .._core import dtypes
from .._core.dtypes import Types
from .._core.plan import Plan
from .._core.views import Shape, View, Views, Word, collapsed
from .._tasks import copies
from .layouts import OUTPUTS, lead_of, view_of

_KINDS_IN_WORDS = {"b": "bool", "iu": "integers", "biu": "integers", "biuf": "bool, integers or real floats"}


class Hazard(NamedTuple):
    """An input and an output that would overlap if the input's address minus the output's lay in (low, high)."""

    source: int
    target: int
    low: int
    high: int
    in_place: bool  # whether equal addresses are harmless


def _backend(device: int) -> Any:
    if device == HOST:
        from .._cpu.backend import CPU

        return CPU
    from .._cuda.backend import gpu

    return gpu(device)


class Call:
    def __init__(self, layouts: Sequence[Layout], copied: frozenset[int]) -> None:
        self.layouts, self.lead = layouts, lead_of(layouts)
        lead = layouts[self.lead] if layouts else None
        self.library, self.device = (lead.library, lead.device) if lead and lead.device is not None else (NUMPY, HOST)
        self.backend = _backend(self.device)
        self.plan = Plan(self.backend, len(layouts))
        self.scalars: list[tuple[int, int, str, str]] = []  # slots for the two words, the type, the argument
        self.returned: Any = None  # a slot, or nested tuples of slots and None
        self.trimmed: tuple[int, tuple[int, ...]] | None = None  # the slot of a count, and those of arrays to cut to it
        self.reported: tuple[int, int] | None = None  # the slot and length of int64 that the caller gets as a list
        self.uploads: list[tuple[int, int, int, int]] = []  # the target's slot, the source's, its first byte, the size
        self.copied = copied  # inputs that overlap `out`
        self._in_place: set[tuple[int, int]] = set()

    def slots(self, argument: str) -> list[int]:
        return [slot for slot, layout in enumerate(self.layouts) if layout.argument.partition("[")[0] == argument]

    @property
    def outputs(self) -> list[int]:
        return [slot for argument in OUTPUTS for slot in self.slots(argument)]

    def has(self, argument: str) -> bool:
        return bool(self.slots(argument))

    def is_tuple(self, argument: str) -> bool:
        return any(self.layouts[slot].argument != argument for slot in self.slots(argument))

    def types(self, argument: str) -> Types:
        return tuple(view_of(self.layouts[slot], 0).type for slot in self.slots(argument))

    def views(self, argument: str, scalar_types: Types | None = None) -> Views:
        """An input's arrays. Scalars among them arrive as `scalar_types`, by default their own."""
        slots = self.slots(argument)
        if not slots:
            raise TypeError(f"{argument} is None or an empty tuple; it must be an array")
        return tuple(map(self._view, slots, scalar_types or self.types(argument)))

    def _view(self, slot: int, scalar_type: str) -> View:
        layout = self.layouts[slot]
        if layout.device is None:
            name, high = dtypes.working(scalar_type), self.plan.new_slot()
            self.scalars.append((slot, high, name, layout.argument))
            return View.scalar(name, (Word(slot), Word(high)))
        view = view_of(layout, Word(slot))
        if layout.device != self.device:
            low, high = view.extent
            room = _slots_of(self.plan.result("uint8", (high - low,)))
            self.uploads.append((room, slot, low, high - low))
            return view._replace(address=Word(room, -low))
        if slot not in self.copied:
            return view
        (copy,) = self.plan.temporary((view.type,), view.shape)
        copies.copy(self.plan, (view,), (copy,))
        return copy

    def array(self, argument: str, kinds: str = "biufc", ndim: int | None = None) -> View:
        """An argument that must be one array, of these kinds of type."""
        view = self.views(argument)[0]
        self.check_count(argument, 1, tupled=False)
        is_on_host = self.layouts[self.slots(argument)[0]].device == HOST
        if is_on_host and not view.size and view.type == "float64" and "f" not in kinds:  # as NumPy reads []
            view = view._replace(type="int64" if "i" in kinds else "bool")
        if dtypes.kind(view.type) not in kinds:
            raise TypeError(f"{argument} has type {view.type}; it must hold {_KINDS_IN_WORDS[kinds]}")
        if ndim is not None and len(view.shape) != ndim:
            raise ValueError(f"{argument} has shape {view.shape}; it must be {ndim}-D")
        return view

    def values(self, argument: str) -> Views:
        """An input's arrays, broadcast together."""
        return broadcast_together(self.views(argument), argument)

    def targets(self, types: Types, shape: Shape, tupled: bool = False, order: Sequence[int] | None = None) -> Views:
        """Where the result goes: `out` if there is one, else new arrays."""
        if self.has("out"):
            self.check_count("out", len(types), tupled)
            views = self._outs(types, shape)
        else:
            views = tuple(self.plan.result(name, shape, order) for name in types)
        self.returns(views if tupled else views[0])
        return views

    def _outs(self, types: Types, shape: Shape) -> Views:
        views = tuple(view_of(self.layouts[slot], Word(slot)) for slot in self.slots("out"))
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

    def reports(self, numbers: View) -> None:
        """The caller waits for these int64, and gets them as a list."""
        self.reported = _slots_of(numbers), numbers.size

    def trim(self, views: Views, count: View) -> None:
        """Cuts results along their first axis to the length that the kernels leave in `count`."""
        self.trimmed = _slots_of(count), _slots_of(views)

    def check_count(self, argument: str, count: int, tupled: bool) -> None:
        given = len(self.slots(argument))
        if (given, self.is_tuple(argument)) != (count, tupled):
            was = f"a tuple of {given}" if self.is_tuple(argument) else "not a tuple"
            raise TypeError(f"{argument} is {was}; it must be {f'a tuple of {count}' if tupled else 'a single value'}")

    def allow_in_place(self, argument: str, sources: Views, targets: Views) -> None:
        """Notes that each item is read, and then written, by one block alone: `out` may be these very arrays."""

        def places(view: View) -> tuple:
            return getattr(view.address, "offset", 0), dtypes.SIZES[view.type], collapsed(view, range(len(view.shape)))

        for slot, source in zip(self.slots(argument), sources, strict=True):
            self._in_place |= {
                (slot, out)
                for out, target in zip(self.slots("out"), targets, strict=False)
                if places(source) == places(target)
            }

    def hazards(self) -> list[Hazard]:
        outs, found = self.outputs, []
        for source, layout in enumerate(self.layouts if outs else ()):
            if source in outs or source in self.copied or layout.device != self.device:
                continue
            low, high = view_of(layout, 0).extent
            for target in outs:
                out_low, out_high = view_of(self.layouts[target], 0).extent
                if high > low and out_high > out_low:
                    found.append(
                        Hazard(source, target, out_low - high, out_high - low, (source, target) in self._in_place)
                    )
        return found


def _slots_of(views: Any) -> Any:
    if isinstance(views, View):
        assert isinstance(views.address, Word)
        return views.address.slot
    return views and tuple(map(_slots_of, views))


def check_cast(source: str, target: str) -> None:
    if not dtypes.is_same_kind(source, target):
        raise TypeError(f"out has type {target}, to which {source} does not cast without changing kind")


def broadcast_together(views: Views, argument: str) -> Views:
    if len(views) == 1:
        return views
    try:
        shape = np.broadcast_shapes(*(view.shape for view in views))
    except ValueError:
        shapes = ", ".join(str(view.shape) for view in views)
        raise ValueError(f"{argument} have shapes {shapes}; they must broadcast together") from None
    return tuple(view.broadcast(shape, argument) for view in views)
