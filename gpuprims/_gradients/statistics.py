"""How a variance or a sum of exponentials depends on each of its items, along axes and in groups alike.

Neither reads the forward pass's result. That is rounded at the items' size, and their gradients follow from their gaps.
"""

import math
from typing import Any, Protocol

from .._model.aliases import Array
from .arrays import Arrays


class Members(Protocol):
    """Which items go into which result."""

    def reduce(self, values: Array, op: str = "add") -> Array: ...

    def gather(self, table: Array) -> Array:
        """What broadcasts to the items, and gives each its result's entry."""


def pull_variance(
    xp: Arrays, members: Members, items: Array, counted: Array | None, grad: Array, count: Array, ddof: float,
    root: bool,
) -> Array:  # fmt: skip
    """`counted` masks the items, and `count` is how many each result has. With `root`, of the standard deviation."""
    count = xp.like(count, grad.real)
    size, divisor = xp.positive(count), xp.positive(count - ddof)

    # The mean is rounded too, so what is left after subtracting it is centred once more.
    gaps = xp.only(counted, items)
    gaps = xp.only(counted, gaps - members.gather(members.reduce(xp.detach(gaps)) / size))
    gaps = xp.only(counted, gaps - members.gather(members.reduce(gaps) / size))

    if root:
        squares = members.reduce((gaps * gaps.conj()).real)
        scale = grad / xp.sqrt(divisor) / xp.sqrt(xp.positive(squares))
    else:
        scale = 2 * grad / divisor
    return xp.only(counted, gaps * members.gather(scale))


def pull_logsumexp(
    xp: Arrays, members: Members, items: Array, counted: Array | None, grad: Array, initial: Any
) -> Array:
    """Each item's share of its sum of exponentials. `initial` broadcasts to the results."""
    items = xp.only(counted, items, -math.inf)
    largest = members.reduce(xp.detach(items), "max")
    if initial is not None:
        initial = xp.like(initial, items)
        largest = xp.where(initial > largest, xp.detach(initial), largest)
    largest = xp.finite(largest)

    terms = xp.exp(items - members.gather(largest))
    total = members.reduce(terms) if initial is None else members.reduce(terms) + xp.exp(initial - largest)
    return xp.only(counted, terms * members.gather(grad / xp.positive(total)))
