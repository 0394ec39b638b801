"""Copying ranges of bytes, and gathering strings."""

from ._model.aliases import Array, Device, Stream
from ._ops import strings as ops
from ._ops.options import size_argument
from ._runtime.dispatch import dispatch
from ._runtime.public import public

__all__ = ["copy_ranges", "take_strings"]


@public
def copy_ranges(
    source: Array, source_starts: Array, target: Array, target_starts: Array, lengths: Array, *, check: bool = True,
    device: Device = None, stream: Stream = None,
) -> Array:  # fmt: skip
    """Copy `lengths[i]` bytes from `source_starts[i]` in `source` to `target_starts[i]` in `target`, which is returned.

    Both are 1-D uint8 arrays that share no memory. Target ranges must not overlap each other; that is not detected.

    >>> copy_ranges(np.frombuffer(b"abcdef", np.uint8), [4, 0], np.full(5, 46, np.uint8), [0, 3], [2, 1]).tobytes()
    b'ef.a.'
    """
    arrays = {"source": source, "target": target}
    arguments = arrays | {"source_starts": source_starts, "target_starts": target_starts, "lengths": lengths}
    return dispatch(ops.copy_ranges, arguments, (check,), device, stream)


@public
def take_strings(
    data: Array, offsets: Array, indices: Array, *, size: int | None = None, check: bool = True,
    device: Device = None, stream: Stream = None,
) -> tuple[Array, Array]:  # fmt: skip
    """Rows `indices` of an Arrow string column, as `(data, offsets)` with int64 offsets that start at 0.

    `size` is the result's length in bytes. With it and `check=False`, the call does not wait for the GPU.

    >>> data, offsets = take_strings(np.frombuffer(b"onetwothree", np.uint8), [0, 3, 6, 11], [-1, 0])
    >>> data.tobytes(), offsets
    (b'threeone', array([0, 5, 8]))
    """
    arguments = {"data": data, "offsets": offsets, "indices": indices, "size": size_argument("size", size)}
    return dispatch(ops.take_strings, arguments, (check,), device, stream)
