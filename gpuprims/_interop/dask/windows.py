"""Rolling windows of Dask arrays: each chunk borrows from its neighbours what its windows reach."""

from functools import partial
from typing import Any

import dask.array as da
from dask.array.utils import meta_from_array

from ... import _ops
from ..._model import dtypes
from ..._model.operators import Resolved
from ..._ops.options import one_axis
from ..._runtime.dispatch import dispatch
from .builders import Context, builds, unsupported
from .graphs import Lazy


@builds(_ops.windows.rolling)
def rolling(
    context: Context, *, x: Any, op: Resolved, axis: int, center: bool, skipna: bool, ddof: float, min_count: int,
    window: int = 0, fill_value: Any = None,
) -> Lazy:  # fmt: skip
    if isinstance(x, tuple) or isinstance(fill_value, da.Array):
        raise unsupported("a tuple of values" if isinstance(x, tuple) else "a lazy fill_value")
    along, result = one_axis(axis, x.ndim), context.results.type
    arguments = {"window": window, "min_count": min_count, "fill_value": fill_value}
    roll = partial(_roll_chunk, arguments, (op, along, center, skipna, ddof, result, False), context.device)
    meta = meta_from_array(x, x.ndim, dtypes.numpy_dtype(result))
    if x.numblocks[along] == 1:
        return x.map_blocks(roll, meta=meta)
    depth = tuple(min(reach, x.shape[along]) for reach in _ops.windows.reach_of(window, center))
    return x.map_overlap(roll, depth={along: depth}, boundary="none", meta=meta)


def _roll_chunk(arguments: dict[str, Any], options: tuple, device: Any, block: Any) -> Any:
    return dispatch(_ops.windows.rolling, {"x": block, **arguments}, options, device, None)
