"""Gradients of the softmax, along an axis and within groups."""

from collections.abc import Callable

from .. import _ops, logits
from .._model import dtypes
from .._model.aliases import Array
from .._ops.options import one_axis
from .._runtime.op import Op
from .membership import Membership
from .reductions import Along
from .rules import RESULT, Asked, Gradient, Saved, gradient_of
from .statistics import Members


def _pull_shares(saved: Saved, members: Members, grad: Array, result: Array) -> Array:
    if saved.options.log:
        return grad - saved.xp.exp(result) * members.gather(members.reduce(grad))
    return result * (grad - members.gather(members.reduce(grad * result)))


def _pull_rows(saved: Saved, grad: Array, result: Array | None) -> Array:
    xp, options = saved.xp, saved.options
    if result is None:
        result = logits.softmax(saved.x, options.axis, log=options.log, dtype=xp.type_of(grad))
    return _pull_shares(saved, Along(grad.shape, (one_axis(options.axis, grad.ndim),)), grad, result)


def _pull_groups(saved: Saved, grad: Array, result: Array | None) -> Array:
    """A dropped item's share is zero, and so is what it gathers."""
    xp, members = saved.xp, Membership.of_held(saved, saved.options.is_whole)
    if result is None:
        result = members.groups.softmax(saved.values, log=saved.options.log, dtype=xp.type_of(grad))
    return _pull_shares(saved, members, xp.only(members.mask(xp, grad.ndim), grad), result)


def _register(op: Op, name: str, pull: Callable[[Saved, Array, Array | None], Array]) -> None:
    from_result = Gradient((name,), lambda saved, grad: {name: pull(saved, grad, saved.result)}, (RESULT,))
    afresh = Gradient((name,), lambda saved, grad: {name: pull(saved, saved.xp.working(grad), None)}, (name,))

    @gradient_of(op)
    def choose(asked: Asked) -> Gradient:
        """A rounded result has too few digits to subtract with, so it is worked out again."""
        return afresh if asked.options.dtype is not None or asked.types[name] in dtypes.HALVES else from_result


_register(_ops.logits.softmax, "x", _pull_rows)
_register(_ops.held_groups.softmax, "values", _pull_groups)
