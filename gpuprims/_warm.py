"""`python -m gpuprims warm`: fills the cache for common calls on dense arrays of any size."""

import functools
import pickle
from collections.abc import Callable, Iterator, Sequence

from numba import cloudpickle
from tqdm import tqdm

from . import groups, keyed, logits, quantiles, reductions, scans, segments, selection, sorting, summaries, windows
from ._algorithms.keys.packing import layout_size
from ._backends import backend_for, building, guard
from ._backends.cpu import runtime
from ._backends.cuda import kernels, setup
from ._backends.cuda.backend import current_ordinal, gpu
from ._backends.protocol import HOST
from ._backends.worker import POOL
from ._model import dtypes
from ._model.plan import Chip, Kernel
from ._ops import keys
from ._ops.numbering import Place
from ._runtime.arrays.described import Described, request_of
from ._runtime.other_sizes import kernels_for_any_size
from ._runtime.runner import code
from .keys import isin

_ITEMS, _WIDTH, _GROUPS = 100_000, 64, 1000  # of the examples, from which other sizes are tried

_REDUCTIONS = (
    reductions.sum, reductions.prod, reductions.min, reductions.max, summaries.mean, summaries.var, summaries.std,
    summaries.argmin, summaries.argmax,
)  # fmt: skip
_SCANS = scans.cumsum, scans.cumprod, scans.cummin, scans.cummax
_ALONG_AXES = reductions.sum, reductions.max, summaries.mean, scans.cumsum


def _steps_of_unique_by_table(x: Described, array: Callable) -> Iterator[Callable]:
    """Each is given the last one's results, so a described call cannot reach them."""
    step = functools.partial(functools.partial, Place(None, None).run)
    layout, table = array(layout_size(1), "int64"), array(_GROUPS, "int32")
    yield step(keys.lay_out, {"keys": x}, 0, 0)
    yield step(keys.count_bits, {"layout": layout})
    yield step(keys.fill_table, {"keys": x, "layout": layout, "bits": 8}, 0)
    codes = array(_ITEMS, "int32")  # which are not read, unless an extra is asked for
    yield step(keys.number_by_table, {"codes": codes, "numbers": table, "witnesses": table}, False, False)
    yield step(keys.take_distinct, {"x": x, "places": table}, 0, False, False)


def _calls(name: str, device: int) -> Iterator[Callable]:
    call, array = functools.partial, functools.partial(Described, device=device)
    x, rows, ids = array(_ITEMS, name), array((_ITEMS, _WIDTH), name), array(_ITEMS, "int64")
    for function in (*_REDUCTIONS, *_SCANS, sorting.sort, sorting.argsort):
        yield call(function, x)
    yield call(sorting.unique, array(_GROUPS, name))
    if dtypes.kind(name) in "biu":
        yield from _steps_of_unique_by_table(x, array)
    for function in _ALONG_AXES:
        yield from (call(function, rows, axis) for axis in (0, 1))
    if dtypes.kind(name) == "f":
        yield from (call(function, x) for function in (quantiles.median, logits.softmax))
        yield call(windows.rolling, x, _WIDTH)
        yield call(logits.softmax, rows)
        yield call(logits.sample, rows, ids)
    yield call(isin, x, x)
    yield call(selection.select, x, array(_ITEMS, "bool"))
    yield call(keyed.sum_by_key, ids, x)
    yield call(groups.bincount, ids)
    for values, op in [(x, "add"), (x, "mean"), (x, "min"), (x, "max"), (rows, "add")]:
        yield call(groups.group_reduce, ids, values, op, num_groups=_GROUPS)  # its kernels carry the check of ids
        yield call(groups.group_reduce, ids, values, op)
        yield call(segments.segment_reduce, values, array(_GROUPS + 1, "int64"), op)


def _target(capability: tuple[int, int] | None) -> tuple[building.Toolchain, Chip | None]:
    if capability:
        setup.require_compiler()
        return kernels.toolchain(capability), setup.typical_chip(capability)
    if setup.gpu_problem():
        return runtime.toolchain(), backend_for(HOST).chip
    present = gpu(current_ordinal())
    return kernels.toolchain(present.capability), present.chip


def _pickled_kernels(name: str, number: int, chip: Chip | None) -> bytes:
    call = list(_calls(name, 0 if chip else HOST))[number]
    return cloudpickle.dumps(kernels_for_any_size(request_of(call), chip))


def wanted_kernels(types: Sequence[str], chip: Chip | None, warm_up: Callable, jobs: int) -> list[Kernel]:
    """Planning for every size takes about as long as compiling, so the same workers share it."""
    plannings = [
        functools.partial(_pickled_kernels, name, number, chip)
        for name in types
        for number, _ in enumerate(_calls(name, 0))
    ]
    shares = POOL.share(plannings, min(jobs, len(plannings)) - 1, warm_up, joins_in=True)
    found: dict[str, Kernel] = {}
    for number, done in tqdm(shares, "planning", len(plannings), leave=False, unit="call"):
        found |= {repr(kernel): kernel for kernel in pickle.loads(done.content if done else plannings[number]())}
    return list(found.values())


def warm(types: Sequence[str], capability: tuple[int, int] | None, jobs: int) -> int:
    """For that GPU, else for this machine's, else for its CPU. Returns the number of kernels."""
    toolchain, chip = _target(capability)
    with guard.lock:
        recipes = list(map(toolchain.recipe, wanted_kernels(types, chip, toolchain.warm_up, jobs)))
        building.fetch(code.recipe())
        built = building.fetch_all(recipes, toolchain.warm_up, toolchain.is_portable, jobs)
        return sum(1 for _ in tqdm(built, f"compiling for {toolchain.name}", len(recipes), unit="kernel"))
