"""How a group's result depends on each of its items, for every differentiable statistic.

Items have the shape (items, heads, depth), and results (groups, heads, depth).
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from .arithmetic import exp_of_gap, ratio
from .membership import Membership, padded

LINEAR, EXTREMES = ("add", "mean"), ("min", "max")
NAMES = (*LINEAR, *EXTREMES, "mul", "var", "std", "logaddexp")


class Statistic(NamedTuple):
    name: str
    members: Membership
    initial: Any
    skipna: bool
    ddof: float

    def of(self, values: Tensor, name: str, **keywords: Any) -> Tensor:
        return self.members.reduce(values, name, skipna=self.skipna, **keywords)

    def count(self, values: Tensor, index: Tensor | None = None) -> Tensor:
        return self.of(values.detach(), "count", index=index) if self.skipna else self.members.counts[:, None, None]

    def numbers(self, values: Tensor, filler: float = 0) -> Tensor:
        """With a filler for what is skipped."""
        return torch.where(values.isnan(), filler, values) if self.skipna else values

    def for_each_member(self, grad: Tensor, values: Tensor, index: Tensor | None = None) -> Tensor:
        """Of a sum or a mean, what each of a group's items gets. With an index, it is padded."""
        if self.name == "mean" and not self.skipna:
            return self.members.shares(grad, index is not None)
        grad = grad if self.name == "add" else grad / self.count(values, index).clamp(min=1)
        return grad if index is None else padded(grad)

    def winners(self, values: Tensor, **gathering: Any) -> Tensor:
        """Of a minimum or a maximum, the first item that attains it, or -1."""
        found = self.of(values, f"arg{self.name}", **gathering)
        if self.initial is None:
            return found
        best = self.of(values, self.name, **gathering)
        return torch.where(best < self.initial if self.name == "max" else best > self.initial, -1, found)

    def pull(self, items: Tensor, grad: Tensor) -> Tensor:
        """A linear one reads its items only for what is skipped."""
        gather = self.members.gather
        if self.name in LINEAR:
            found = gather(self.for_each_member(grad, items))
        elif self.name in EXTREMES:
            numbers = torch.arange(1, items.shape[0] + 1, device=items.device)[:, None, None]
            found = torch.where(gather(self.winners(items.detach()) + 1) == numbers, gather(grad), 0)
        elif self.name == "logaddexp":  # the exponent is never positive, but for an item of no group
            totals = gather(self.of(items, "logaddexp", initial=self.initial))
            found = gather(grad) * exp_of_gap(torch.where(items <= totals, items, -torch.inf), totals)
            found = torch.where(totals.isnan(), totals, found)
        elif self.name == "mul":
            found = self._pull_product(self.numbers(items, 1), grad)
        else:
            divisor = self.count(items) - self.ddof
            scale = ratio(grad, self.of(items, "std", ddof=self.ddof, fill_value=0)) if self.name == "std" else 2 * grad
            deviations = self.numbers(items) - gather(self.of(items, "mean", fill_value=0))
            found = deviations * gather(ratio(scale, divisor))
        return torch.where(items.isnan(), 0, found) if self.skipna else found

    def _pull_product(self, items: Tensor, grad: Tensor) -> Tensor:
        """The product of the other items. A lone other zero enters as a sum of zeros, to keep its derivative."""
        members, is_zero = self.members, items == 0
        factors, zeros = torch.where(is_zero, 1, items), torch.where(is_zero, items, 0)
        product = members.reduce(factors, "mul") * (1 if self.initial is None else self.initial)
        other_zeros = members.gather(members.reduce(is_zero)) - is_zero.long()
        their_product = torch.where(other_zeros == 1, members.gather(members.reduce(zeros)) - zeros, other_zeros == 0)
        return members.gather(grad) * (members.gather(product) / factors * their_product).conj()
