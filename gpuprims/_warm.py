"""`python -m gpuprims warm`: fills the cache for common calls on dense arrays of any size."""

import functools
from collections.abc import Callable, Iterator, Sequence

from tqdm import tqdm

from . import groups, keyed, reductions, scans, segments, selection, sorting, summaries
from ._backends import backend_for, building, guard
from ._backends.cpu import runtime
from ._backends.cuda import kernels, setup
from ._backends.cuda.backend import current_ordinal, gpu
from ._backends.protocol import HOST
from ._call.arrays.described import Described, request_of
from ._call.other_sizes import kernels_for_any_size
from ._model.plan import Chip

_ITEMS, _WIDTH, _GROUPS = 100_000, 64, 1000  # of the examples, from which other sizes are tried

_REDUCTIONS = (
    reductions.sum, reductions.prod, reductions.min, reductions.max, summaries.mean, summaries.var, summaries.std,
    summaries.argmin, summaries.argmax,
)  # fmt: skip
_SCANS = scans.cumsum, scans.cumprod, scans.cummin, scans.cummax
_ALONG_AXES = reductions.sum, reductions.max, summaries.mean, scans.cumsum


def _calls(name: str, device: int) -> Iterator[Callable]:
    call, array = functools.partial, functools.partial(Described, device=device)
    x, rows, ids = array(_ITEMS, name), array((_ITEMS, _WIDTH), name), array(_ITEMS, "int64")
    for function in (*_REDUCTIONS, *_SCANS, sorting.sort, sorting.argsort, sorting.unique):
        yield call(function, x)
    for function in _ALONG_AXES:
        yield from (call(function, rows, axis) for axis in (0, 1))
    yield call(selection.select, x, array(_ITEMS, "bool"))
    yield call(keyed.sum_by_key, ids, x)
    yield call(groups.bincount, ids)
    for values, op in [(x, "add"), (x, "mean"), (x, "min"), (x, "max"), (rows, "add")]:
        yield call(groups.group_reduce, ids, values, op, num_groups=_GROUPS)
        yield call(segments.segment_reduce, values, array(_GROUPS + 1, "int64"), op)


def _target(capability: tuple[int, int] | None) -> tuple[building.Toolchain, Chip | None]:
    if capability:
        setup.require_compiler()
        return kernels.toolchain(capability), setup.typical_chip(capability)
    if setup.gpu_problem():
        return runtime.toolchain(), backend_for(HOST).chip
    present = gpu(current_ordinal())
    return kernels.toolchain(present.capability), present.chip


def warm(types: Sequence[str], capability: tuple[int, int] | None, jobs: int) -> int:
    """For that GPU, else for this machine's, else for its CPU. Returns the number of kernels."""
    toolchain, chip = _target(capability)
    calls = [call for name in types for call in _calls(name, 0 if chip else HOST)]
    wanted = {
        repr(kernel): kernel
        for call in tqdm(calls, "planning", unit="call", leave=False, disable=None)
        for kernel in kernels_for_any_size(request_of(call), chip)
    }
    with guard.lock:
        built = building.fetch_all(
            list(map(toolchain.recipe, wanted.values())), toolchain.warm_up, toolchain.is_portable, jobs
        )
        return sum(1 for _ in tqdm(built, f"compiling for {toolchain.name}", len(wanted), unit="kernel"))
