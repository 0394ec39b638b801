"""Reductions of the values that share an index along `dim`. `out` is the starting value, and takes the result."""

from torch import Tensor

from gpuprims._interop.torch.scatters import wide_type

from ._reductions import by_index, check_reduce, extreme, mean, total


def scatter_sum(
    src: Tensor, index: Tensor, dim: int = -1, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    """Each group's sum."""
    return total(by_index(src, index, dim, out, dim_size), src, out)


def scatter_add(
    src: Tensor, index: Tensor, dim: int = -1, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    """Another name for `scatter_sum`."""
    return scatter_sum(src, index, dim, out, dim_size)


def scatter_mul(
    src: Tensor, index: Tensor, dim: int = -1, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    """Each group's product. An empty group gives 1, or 0 if all of `src` is empty."""
    reducer = by_index(src, index, dim, out, dim_size)
    if out is not None:
        return out.mul_(reducer("mul", dtype=wide_type(src)))
    return reducer("mul" if src.numel() else "add", dtype=src.dtype)


def scatter_mean(
    src: Tensor, index: Tensor, dim: int = -1, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    """Each group's mean, or 0 for an empty one. Integers round down."""
    return mean(by_index(src, index, dim, out, dim_size), src, out, "floor")


def scatter_min(
    src: Tensor, index: Tensor, dim: int = -1, out: Tensor | None = None, dim_size: int | None = None
) -> tuple[Tensor, Tensor]:
    """Each group's minimum and its place. With nothing but NaN and inf, those are 0 and `src.size(dim)`."""
    return extreme(by_index(src, index, dim, out, dim_size), "min", src, dim, out)


def scatter_max(
    src: Tensor, index: Tensor, dim: int = -1, out: Tensor | None = None, dim_size: int | None = None
) -> tuple[Tensor, Tensor]:
    """Each group's maximum and its place. With nothing but NaN and -inf, those are 0 and `src.size(dim)`."""
    return extreme(by_index(src, index, dim, out, dim_size), "max", src, dim, out)


def scatter(
    src: Tensor, index: Tensor, dim: int = -1, out: Tensor | None = None, dim_size: int | None = None,
    reduce: str = "sum",
) -> Tensor:  # fmt: skip
    """The reduction that `reduce` names. A minimum or maximum comes without its places."""
    check_reduce(reduce, "mul")
    if reduce in ("min", "max"):
        return extreme(by_index(src, index, dim, out, dim_size), reduce, src, dim, out, with_places=False)
    function = scatter_mul if reduce == "mul" else scatter_mean if reduce == "mean" else scatter_sum
    return function(src, index, dim, out, dim_size)
