"""The gradient of the linear recurrence."""

from .. import groups, reductions, scans
from .._model import dtypes
from .._model.aliases import Array
from .._ops.options import one_axis
from .._ops.recurrences import recurrence, recurrence_gradients
from .._runtime.dispatch import dispatch
from .arrays import narrow
from .rules import RESULT, Asked, Gradient, Gradients, Saved, gradient_of


def _pull_recurrence(saved: Saved, grad: Array) -> Gradients:
    """The gradient of b is the recurrence run backwards, each step by the next item's a."""
    xp, reverse, axis = saved.xp, saved.options.reverse, one_axis(saved.options.axis, grad.ndim)
    is_real = dtypes.kind(xp.type_of(grad)) == "f"
    if saved.wanted["a"] and saved.offsets is None and grad.shape[axis] > 1 and is_real and xp.is_last(grad):
        return _pull_in_one_pass(saved, grad, axis)

    step = -1 if reverse else 1
    a = xp.broadcast_to(saved.a.conj(), grad.shape) if xp.is_array(saved.a) else saved.a.conjugate()
    following = xp.roll(a, -step, axis) if xp.is_array(a) else a
    of_b = scans.linear_recurrence(
        following, grad, axis=axis, reverse=not reverse, offsets=saved.offsets, check=False, dtype=xp.type_of(grad)
    )
    found = {"b": of_b}
    if not (saved.wanted["a"] or saved.wanted["initial"]):
        return found

    is_head = _heads(saved, grad, axis)
    if saved.wanted["a"]:
        earlier = xp.roll(_result(saved, grad).conj(), step, axis)
        if saved.initial is None:  # a sequence's first a is never read
            found["a"] = xp.where(is_head, 0, of_b * xp.where(is_head, 0, earlier))
        else:
            start = xp.broadcast_to(xp.like(saved.initial, grad).conj(), grad.shape[:axis] + grad.shape[axis + 1 :])
            found["a"] = of_b * xp.where(is_head, xp.moveaxis(start[None], 0, axis), earlier)
    if saved.wanted["initial"]:
        found["initial"] = reductions.sum(xp.where(is_head, of_b * a, 0), axis)
    return found


def _heads(saved: Saved, grad: Array, axis: int) -> Array:
    """Which items come first in their sequences."""
    length, reverse = grad.shape[axis], saved.options.reverse
    if saved.offsets is None:
        is_head = saved.xp.arange(length, grad) == (length - 1 if reverse else 0)
    else:
        is_cut = groups.bincount(saved.offsets, size=length + 1, check=False) > 0
        is_head = is_cut[1:] if reverse else is_cut[:-1]
    return is_head.reshape((length, *[1] * (grad.ndim - 1 - axis)))


def _result(saved: Saved, grad: Array) -> Array:
    """Worked out again if `dtype` rounded it to fewer digits than the gradient has."""
    options, name = saved.options, saved.xp.type_of(grad)
    if options.dtype is None or saved.xp.type_of(saved.result) == name:
        return saved.result
    return scans.linear_recurrence(
        saved.a, saved.b, axis=options.axis, initial=saved.initial, reverse=options.reverse, offsets=saved.offsets,
        check=False, dtype=name,
    )  # fmt: skip


def _pull_in_one_pass(saved: Saved, grad: Array, axis: int) -> Gradients:
    """By an op that has no gradient of its own."""
    arguments = {"grad": grad, "a": saved.a, "result": _result(saved, grad), "initial": saved.initial}
    of_b, of_a = dispatch(recurrence_gradients, arguments, (axis, saved.options.reverse), None, None)
    if not saved.wanted["initial"]:
        return {"a": of_a, "b": of_b}
    first = (-1, None) if saved.options.reverse else (None, 1)
    of_initial = narrow(of_b, axis, *first) * narrow(saved.xp.broadcast_to(saved.a, grad.shape), axis, *first)
    return {"a": of_a, "b": of_b, "initial": of_initial.reshape(grad.shape[:axis] + grad.shape[axis + 1 :])}


@gradient_of(recurrence)
def _of_recurrence(asked: Asked) -> Gradient:
    for_a = ("initial", RESULT) if asked.options.dtype is None else ("initial", RESULT, "b")
    return Gradient(("a", "b", "initial"), _pull_recurrence, ("a", *for_a) if asked.wanted["a"] else ("a",))
