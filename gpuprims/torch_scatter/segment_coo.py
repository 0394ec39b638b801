"""Scatters and gathers along the last axis of a sorted index."""

from torch import Tensor

from gpuprims._interop.torch.scatters import check_range

from ._indices import gathered
from ._reductions import by_index, check_out, check_reduce, mean
from .scatter import scatter, scatter_max, scatter_min, scatter_sum


def _size(src: Tensor, index: Tensor, dim_size: int | None) -> int | None:
    """The index tells it even if `src` has no features, unlike a scatter's."""
    return int(index.max()) + 1 if dim_size is None and index.numel() and not src.numel() else dim_size


def segment_sum_coo(src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None) -> Tensor:
    """Each segment's sum."""
    return scatter_sum(src, index, index.ndim - 1, out, _size(src, index, dim_size))


def segment_add_coo(src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None) -> Tensor:
    """Another name for `segment_sum_coo`."""
    return segment_sum_coo(src, index, out, dim_size)


def segment_mean_coo(src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None) -> Tensor:
    """Each segment's mean, or 0 for an empty one. Integers round towards zero."""
    return mean(by_index(src, index, index.ndim - 1, out, _size(src, index, dim_size)), src, out, "trunc")


def segment_min_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> tuple[Tensor, Tensor]:
    """As `scatter_min`."""
    return scatter_min(src, index, index.ndim - 1, out, _size(src, index, dim_size))


def segment_max_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> tuple[Tensor, Tensor]:
    """As `scatter_max`."""
    return scatter_max(src, index, index.ndim - 1, out, _size(src, index, dim_size))


def segment_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None, reduce: str = "sum"
) -> Tensor:
    """The reduction that `reduce` names. A minimum or maximum comes without its places."""
    check_reduce(reduce)
    if reduce == "mean":
        return segment_mean_coo(src, index, out, dim_size)
    return scatter(src, index, index.ndim - 1, out, _size(src, index, dim_size), reduce)


def gather_coo(src: Tensor, index: Tensor, out: Tensor | None = None) -> Tensor:
    """Each item's row of `src`."""
    dim = index.ndim - 1
    check_out(out, src, dim, index.shape[-1])
    check_range(index, src.shape[dim])
    found = gathered(src, index)
    return found if out is None else out.copy_(found)
