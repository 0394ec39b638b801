"""What Numba's CUDA target lacks. Kernels take all of it from here, so the emulator has one module to stand in for."""

from typing import Any

from ..._model.captures import Typing
from ..._model.rebuild import Compiler
from ..declarations import restrict
from ..numba_cuda import compile_device, cuda
from .assertions import make_fail_assertion
from .elements import (
    as_element,
    broadcast_among,
    compare_and_swap_32,
    compare_and_swap_64,
    fetch_add_32,
    fetch_add_64,
    fetch_decrement,
    fetch_increment,
    lanes_sharing,
    load_volatile_32,
    load_volatile_64,
    make_locate,
)
from .instructions import (
    add_atomically,
    add_shared,
    await_arrival,
    await_bulk_stores,
    await_copies,
    ballot,
    bulk_load,
    bulk_store,
    claim_shared,
    close_arrival,
    count_bits,
    fence_before_bulk_copy,
    fence_for_gpu,
    fence_for_host,
    flip_bits,
    i32,
    load_relaxed,
    lowest_bit,
    make_same_lanes,
    opaque,
    open_arrival,
    pause,
    prefetch,
    set_bits,
    store_relaxed,
    swap_shared,
    sync_warp,
    take_ticket,
)
from .shared import (
    advanced,
    make_copy,
    make_gather,
    make_large_shared,
    make_mirror,
    make_retyped,
    make_shared,
    make_shared_over,
    spans,
)
from .words import make_word_codec, shuffle, shuffle_up

device = cuda.jit(device=True, forceinline=True)
_CONSTANT_BYTES = 64 << 10  # captured arrays lie in a GPU's constant memory


def _declare(function: Any, typing: Typing) -> None:
    if typing.locals:
        raise TypeError(f"its helper {function.__name__} declares locals=, which a GPU's functions cannot")
    restrict(function, typing, lambda signature: compile_device(function, signature.args, signature.return_type))


COMPILER = Compiler(device, compile_device, _declare, _CONSTANT_BYTES, on_gpu=True)
