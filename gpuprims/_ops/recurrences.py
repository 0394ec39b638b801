"""The linear recurrence as a scan: each item is a step `h -> a * h + b`, and two steps in a row make another."""

from dataclasses import replace

from .._algorithms.copy.items import copy
from .._algorithms.scan.choose import scan
from .._algorithms.segments.heads import mark_heads
from .._model import dtypes
from .._model.aliases import DType
from .._model.axes import arrange, memory_order
from .._model.folds import Fold
from .._model.functions import Function
from .._model.plan import Plan
from .._model.problem import Problem
from .._model.views import View, Views, constants
from .._runtime.arrays.host import PYTHON_SCALARS
from .._runtime.call import Call, broadcast_together
from .._runtime.op import ALONG, INDICES, NUMBERS, OUTPUT, Batching, declare_op
from .along_axes import declare_scan, scan_axes, scan_targets
from .offsets import check_offsets, offsets_of
from .options import one_axis
from .rules import initial_views, single_type

_NUMBERS = ("a", "b", "initial")


def _compose(first: tuple, then: tuple) -> tuple:
    return first[0] * then[0], then[0] * first[1] + then[1]


def _compose_packed(first: tuple, then: tuple) -> tuple:
    """Of (a, b, whether a sequence starts among them). What came before a start is dropped, not multiplied by zero."""
    return first[0] * then[0], then[1] if then[2] else then[0] * first[1] + then[1], first[2] | then[2]


def _begin_sequence(item: tuple) -> tuple:
    a, b, is_head, initial = item
    return a, a * initial + b if is_head else b, is_head


@declare_op(Batching.ALONG_AXIS, a=ALONG, b=ALONG, initial=NUMBERS, offsets=INDICES, out=OUTPUT)
def recurrence(call: Call, *, axis: int, reverse: bool, check: bool, dtype: DType) -> None:
    for argument in (*_NUMBERS, "out"):
        if call.has(argument):
            call.check_count(argument, 1, tupled=False)
    result = single_type(call, _common_type(call), dtype)
    types = (dtypes.working(result),) * 2
    source, _ = scan_axes(broadcast_together(call.views("a", types) + call.views("b", types), "a and b"), None)
    along = (one_axis(axis, len(source[0].shape), "an integer"),)
    rows = tuple(size for other, size in enumerate(source[0].shape) if other not in along)

    one, zero = (view.broadcast(rows, "initial") for view in constants(types, (1, 0)))
    (start,) = initial_views(call, types[:1], rows) if call.has("initial") else (zero,)
    offset = Function.of(lambda step, count: (step[1],))
    fold = Fold(types, Function.of(_compose), tupled=True, seeded=call.has("initial"), finish=offset, results=(result,))
    target, _ = scan_targets(call, source, fold, axis, None)
    for name, view in zip("ab", source, strict=True):
        call.allow_in_place(name, (view,), target)
    problem = Problem(fold, arrange(source, along), source, target, (one.with_axes(along), start.with_axes(along)))
    if not call.has("offsets"):
        return declare_scan(call, problem, reverse)

    offsets = offsets_of(call)
    if check:
        check_offsets(call, offsets, problem.length, must_cover=True, named="the length of the axis")
    declare_scan(
        call, problem, reverse, algorithm=lambda plan, flipped, _: _scan_packed(plan, flipped, offsets, reverse)
    )


def _scan_packed(plan: Plan, problem: Problem, offsets: View, reverse: bool) -> None:
    """The marks of the sequences' heads are one more array to read, and so is the initial value."""
    shape, fold, (axis,) = problem.source[0].shape, problem.fold, problem.axes.along
    (heads,) = plan.temporary(("uint8",), (problem.length,))
    mark_heads(plan, offsets, heads, reverse)
    heads = (heads.flipped([0]) if reverse else heads).with_axes(
        [other for other in range(len(shape)) if other != axis]
    )
    source = *problem.source, heads.broadcast(shape, "offsets")
    fold = replace(fold, types=(*fold.types, "int32"), combine=Function.of(_compose_packed), seeded=False)
    if problem.fold.seeded:
        source += (problem.initial[1].broadcast(shape, "initial"),)
        read = (*fold.types, fold.types[0])
        fold = replace(fold, lift=Function.of(_begin_sequence), read=read, lift_tupled=True)
    scan(plan, replace(problem, fold=fold, source=source, initial=tuple(map(View.scalar, fold.types))))


def _compose_keeping(first: tuple, then: tuple) -> tuple:
    """Of (a, b, a factor that belongs to the last item alone)."""
    return first[0] * then[0], then[0] * first[1] + then[1], then[2]


def _one_step_back(given: tuple, _: int) -> tuple:
    a, following, grad, earlier = given
    of_b = a * following + grad
    return of_b, of_b * earlier


def _one_step_back_to_nothing(given: tuple, _: int) -> tuple:
    """With no initial value the first a is never read, so its gradient is zero, whatever that of b is."""
    a, following, grad, zero = given
    return a * following + grad, zero


@declare_op(Batching.ALONG_AXIS, grad=ALONG, a=ALONG, result=ALONG, initial=NUMBERS)
def recurrence_gradients(call: Call, *, axis: int, reverse: bool) -> None:
    """Of a real recurrence of two steps or more, the gradients of b and of a, in one pass.

    `db[t] = a[t + 1] * db[t + 1] + grad[t]` is the recurrence run backwards, and `da[t] = db[t] * result[t - 1]`.
    """
    grad, result = call.array("grad"), call.array("result")
    shape, length, along, working = grad.shape, grad.shape[axis], (axis,), dtypes.working(grad.type)
    a, rows = call.views("a", (working,))[0].broadcast(shape, "a"), shape[:axis] + shape[axis + 1 :]
    zero = View.scalar(working).broadcast(rows, "initial").with_axes(along)
    start = initial_views(call, (working,), rows)[0].with_axes(along) if call.has("initial") else zero
    target = call.targets((grad.type,) * 2, shape, tupled=True, order=memory_order((grad,)))

    def steps(first: int, size: int, *views: View) -> Views:
        """Counted from the recurrence's last step."""
        return tuple((view if reverse else view.flipped(along)).sliced(axis, first, size) for view in views)

    # The steps between the ends are a scan, which starts from the last step's gradient.
    finish = Function.of(lambda step, _: (step[1], step[1] * step[2]))
    fold = Fold((working,) * 3, Function.of(_compose_keeping), tupled=True, seeded=True, finish=finish)
    source = steps(0, length - 2, a) + steps(1, length - 2, grad) + steps(2, length - 2, result)
    between = Problem(
        fold, arrange((grad,), along), source, steps(1, length - 2, *target), (zero, *steps(0, 1, grad), zero)
    )
    declare_scan(call, between, reverse=False)

    # Each end lacks a neighbour.
    alone = replace(fold, finish=Function.of(_one_step_back))
    last = zero, zero, *steps(0, 1, grad), *steps(1, 1, result)
    first = *steps(length - 2, 1, a, target[0]), *steps(length - 1, 1, grad), start
    call.then(copy, last, steps(0, 1, *target), alone)
    if not call.has("initial"):
        alone = replace(fold, finish=Function.of(_one_step_back_to_nothing))
    call.then(copy, first, steps(length - 1, 1, *target), alone)


def _common_type(call: Call) -> str:
    """NumPy's promotion of all the numbers: a Python number raises the kind, never the width."""
    result, arguments = "bool", (argument for argument in call.arguments if argument.parameter in _NUMBERS)
    for argument in sorted(arguments, key=lambda argument: argument.library is PYTHON_SCALARS):
        name = argument.view.type
        if argument.library is PYTHON_SCALARS:
            if dtypes.is_same_kind(name, result) or {dtypes.kind(name), dtypes.kind(result)} == {"i", "u"}:
                continue
            name = "complex64" if dtypes.kind(result) == "f" else name
        result = dtypes.promoted(result, name)
    return "int64" if result == "bool" else result
