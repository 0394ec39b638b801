"""A program that was planned for other sizes does just what a fresh plan would."""

import contextlib
import ctypes
import operator
import random
from functools import partial
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

import gpuprims as gp
from gpuprims import _tuning as tuning
from gpuprims._backends.cuda.setup import typical_chip
from gpuprims._backends.protocol import Context, CpuLauncher, Prepared
from gpuprims._model import sizes
from gpuprims._model.traces import Trace
from gpuprims._runtime import families, program
from gpuprims._runtime.arguments import read_arguments
from gpuprims._runtime.arrays import BY_TYPE, READERS
from gpuprims._runtime.arrays.library import Kind, Library, Viewed
from gpuprims._runtime.runner import code, instructions, writer


class Array(SimpleNamespace):
    """It has a layout and an address, and no memory."""


class Recorder(Library):
    """An array library and a backend in one, which writes down all that it is asked to do."""

    context, activated = Context(), contextlib.nullcontext

    def __init__(self, device):
        self.device, self.chip, self.log, self.length = device, typical_chip((9, 0)) if device == 0 else None, [], 0
        self.mailbox = (ctypes.c_int64 * 8)()

    def view(self, value, argument):
        kind = Kind(argument, self, self.device, value.dtype, len(value.shape), value.strides is None, True)
        return Viewed(kind, value, value.address, value.shape, value.strides)

    def note(self, *event):
        self.log.append(event)
        return None, len(self.log) << 44

    def allocator(self, name, order, device):
        return lambda shape, strides, *_: self.note("allocate", name, order and tuple(order), shape, strides)

    def launcher(self, launch):
        name, count = (repr(launch.kernel), int(launch.shared)), len(launch.words)

        def share_out(parameters, tasks, size):
            self.note(name, tasks, size, *(ctypes.c_int64 * count).from_address(parameters))

        return CpuLauncher(0, -1, share_out, None, None)

    def prepare(self, plan, *_):
        launchers = list(map(self.launcher, plan.launches))
        return Prepared(launchers, self.scratch)

    def scratch(self, workspace, status, *_):
        return None, self.note(workspace, status)[1] if workspace or status else 0, 1 << 60, 1

    def open_mailbox(self, _):
        return self.note("mailbox")[1], ctypes.addressof(self.mailbox)

    def read_mailbox(self, _, count, __):
        return [self.length, self.length, 0, 0, 0][:count]

    copy_bytes = upload = close_mailbox = note

    def present(self, array):
        return array


def _size(chance, bits):
    return chance.choice([0, 1, 2]) if chance.random() < 0.05 else int(2 ** chance.uniform(1, bits))


def _array(chance, shape, dtype="float32"):
    """Dense, or a slice, perhaps transposed or flipped. Arrays lie close enough that some overlap."""
    strides = None
    if chance.random() < 0.3:
        strides, step = [0] * len(shape), np.dtype(dtype).itemsize * chance.choice([1, 1, 2])
        for axis in chance.sample(range(len(shape)), len(shape)):
            strides[axis], step = (
                step * chance.choice([1, 1, 1, -1]),
                step * (max(shape[axis], 1) + chance.choice([0, 3])),
            )
    address = chance.choice([1 << 40, 1 << 41, 1 << 42, (1 << 40) + 64])
    return Array(shape=tuple(shape), strides=strides and tuple(strides), dtype=dtype, address=address)


CALLS = {
    "sum": lambda d: gp.sum(d.x),
    "recursive": lambda d: gp.sum(d.rows, 1, method="recursive"),
    "columns": lambda d: (gp.sum(d.rows, 0), gp.cumsum(d.rows, 0)),
    "axes": lambda d: (gp.var(d.cube, (0, 2)), gp.argmax(d.cube, 1, keepdims=True)),
    "cumsum": lambda d: (gp.cumsum(d.x, include_initial=True), gp.cumsum(d.rows, 1, reverse=True)),
    "blelloch": lambda d: gp.cumsum(d.x, method="blelloch"),
    "out": lambda d: gp.cumsum(d.rows, 1, out=d.other_rows),
    "recurrence": lambda d: gp.linear_recurrence(d.rows, d.other_rows, axis=0),
    "packed": lambda d: gp.linear_recurrence(0.5, d.rows, axis=0, offsets=d.offsets, reverse=True),
    "monotone": lambda d: (gp.cumsum(d.x, monotone=True), gp.cumsum(d.rows, 1, monotone=True)),
    "runs": lambda d: (gp.sum_by_key(d.ids, d.rows), gp.run_length_encode(d.ids), gp.scan_by_key(d.ids, d.x)),
    "segments": lambda d: (gp.segment_reduce(d.rows, d.offsets), gp.segment_scan(d.x, d.offsets)),
    "groups": lambda d: (gp.group_reduce(d.ids, d.x, num_groups=d.m), gp.group_reduce(d.ids, d.rows, "max")),
    "gathered": lambda d: gp.segment_reduce(d.rows, d.offsets, ["var", "last"], index=d.ids, weights=d.x),
    "medians": lambda d: gp.group_reduce(d.ids, d.x, "median", num_groups=d.m, skipna=True),
    "bincount": lambda d: (gp.bincount(d.ids, size=d.m), gp.bincount(d.ids, minlength=d.m)),
    "select": lambda d: (gp.select(d.rows, d.keep), gp.select(d.x, d.keep, trim=False), gp.flatnonzero(d.keep)),
    "repeat": lambda d: (gp.repeat(d.rows, d.ids), gp.repeat(d.x, d.m), gp.repeat(d.x, d.ids, size=d.m)),
    "sorts": lambda d: (gp.argsort(d.ids), gp.sort(d.rows), gp.sort(d.rows, 0), gp.unique(d.ids, return_inverse=True)),
    "top": lambda d: (gp.topk(d.x, d.m // 50), gp.topk(d.rows, min(d.m, 3), 0)),
    "searches": lambda d: (gp.searchsorted(d.offsets, d.rows), gp.histogram(d.x, d.offsets, weights=d.x)),
    "merges": lambda d: (gp.merge(d.ids, d.offsets), gp.segment_sort(d.x, d.offsets, return_indices=True)),
    "strings": lambda d: (
        gp.take_strings(d.text, d.offsets, d.ids),
        gp.copy_ranges(d.text, d.ids, d.target, d.ids, d.ids),
    ),
    "mismatch": lambda d: gp.sum_by_key(d.offsets, d.x),
}


def _inputs(chance):
    n, m, width = _size(chance, 24), _size(chance, 20), _size(chance, 9)
    arrays = {
        "x": ([n],), "rows": ([n, width],), "other_rows": ([n, width],), "cube": ([width, n, _size(chance, 6)],),
        "ids": ([n], "int64"), "keep": ([n], "bool"), "offsets": ([m + 1], "int64"), "text": ([m], "uint8"),
        "target": ([n], "uint8"),
    }  # fmt: skip
    return SimpleNamespace(m=m, **{name: _array(chance, *layout) for name, layout in arrays.items()})


def _untraced(op, viewed, trace):
    """Plain integers, but for the addresses."""
    return read_arguments(op, viewed)


def _outcome(recorder, call, data):
    recorder.log = []
    try:
        call(data)
    except (ValueError, IndexError, MemoryError) as error:
        recorder.log.append(repr(error))
    return recorder.log


@pytest.fixture(params=[0, -1], ids=["gpu plans", "cpu plans"])
def recorder(request):
    recorder = Recorder(request.param)
    with (
        mock.patch.dict(BY_TYPE, {Array: recorder}),
        mock.patch.dict(READERS, {Array: recorder.view}),
        mock.patch.dict(families.FAMILIES, clear=True),
        mock.patch.object(families, "backend_for", return_value=recorder),
    ):
        yield recorder


@pytest.mark.parametrize("name", CALLS)
def test_reused_and_fresh_plans_launch_the_same(recorder, name):
    chance, planned = random.Random(name), mock.Mock(wraps=program.trace_program)
    draws = [_inputs(chance) for _ in range(60)]
    draws += [SimpleNamespace(**{key: _nudged(value) for key, value in vars(d).items()}) for d in draws]
    reused = 0
    for data in draws:
        recorder.length = chance.choice([0, data.m, min(data.m, data.x.shape[0])])
        planned.reset_mock()
        with mock.patch.object(families, "trace_program", planned):
            traced = _outcome(recorder, CALLS[name], data)
        reused += not planned.called
        with mock.patch.dict(families.FAMILIES, clear=True), mock.patch.object(program, "read_arguments", _untraced):
            assert _outcome(recorder, CALLS[name], data) == traced
    assert reused >= 10 or name == "mismatch"


def _nudged(value):
    """Sizes near those already seen, which are the likeliest to pass a program's guards wrongly."""
    if not isinstance(value, Array):
        return value + 1 if value > 2 else value
    return Array(**vars(value) | {"shape": tuple(size + 1 if size > 2 else size for size in value.shape)})


@pytest.mark.parametrize("name", [name for name in CALLS if name not in ("mismatch", "axes")])
def test_a_few_programs_serve_a_range_of_sizes(recorder, name):
    def dense(*shape, dtype="float32"):
        return Array(shape=shape, strides=None, dtype=dtype, address=len(recorder.log) + next(addresses))

    planned, chance = mock.Mock(wraps=program.trace_program), random.Random(0)
    with mock.patch.object(families, "trace_program", planned):
        for turn, n in enumerate(chance.sample(range(20_000, 40_000), 300)):
            addresses, recorder.length = iter(range(1 << 40, 1 << 50, 1 << 40)), n // 10
            data = SimpleNamespace(
                m=n // 10, x=dense(n), rows=dense(n, 64), other_rows=dense(n, 64), ids=dense(n, dtype="int64"),
                keep=dense(n, dtype="bool"), offsets=dense(n // 10, dtype="int64"), text=dense(n, dtype="uint8"),
                target=dense(n, dtype="uint8"),
            )  # fmt: skip
            CALLS[name](data)
            if turn == 100:
                planned.reset_mock()
    assert planned.call_count <= 1


def test_memory_is_bounded(recorder, monkeypatch):
    monkeypatch.setattr(tuning.runtime, "PROGRAMS_IN_A_FAMILY", 3)
    monkeypatch.setattr(tuning.runtime, "FAMILIES_WEIGHT", 40)
    for bits in range(30):
        gp.sum(Array(shape=(1 << bits,), strides=None, dtype="float32", address=64), method="recursive")
    assert [len(family.programs.executables) for family in families.FAMILIES.values()] == [3]
    for number in range(10):
        gp.reduce(Array(shape=(9,), strides=None, dtype="float32", address=64), lambda a, b: a + number)  # noqa: B023
    assert len(families.FAMILIES) == 2


_ARITHMETIC = [operator.add, operator.sub, operator.mul, operator.mul, sizes.smaller, sizes.larger, min]
_ARITHMETIC += [lambda a, b: a // b if b else 0, lambda a, b: a % b if b > 0 else a, lambda a, b: abs(a).bit_length()]
_ARITHMETIC += [lambda a, b: a if a == b else -a, lambda a, b: a >> 2 if a >= b else b << 1]


def test_traced_arithmetic_agrees_with_integers_wherever_its_guards_pass():
    chance, passed = random.Random(0), 0
    for _ in range(400):
        steps = [(chance.choice(_ARITHMETIC), chance.randrange(6 + k), chance.randrange(6 + k)) for k in range(8)]

        def arithmetic(*numbers, steps=steps):
            numbers = [*numbers, 1, 2, -3]
            for function, left, right in steps:
                numbers.append(function(numbers[left], numbers[right]))
            return tuple(numbers)

        def inputs():
            return chance.randrange(9), chance.randrange(9), chance.randrange(-5, 9)

        trace, (a, b, c) = Trace(), inputs()
        traced = _natively(trace, arithmetic(*map(partial(sizes.traced, trace), "abc", (a, b, c), (0, 0, -(2**63)))))
        assert traced(a, b, c) == arithmetic(a, b, c)
        for other in [inputs() for _ in range(50)] + [(a << 40, b << 50, c << 59), (2**63 - 1, 2**62, -(2**63))]:
            assert traced(*other) is None or traced(*other) == arithmetic(*other)
            passed += traced(*other) is not None
    assert passed > 4000


def _natively(trace, results):
    """A function of the trace's inputs, which gives None for a miss."""
    written = writer.Writer(trace, "abc", 0)
    written.step(instructions.Step.RETURN, written.numbers(results))
    shortcut = instructions.Shortcut(Context(), int, (written.finished(),), None)
    runner = code.make_runner(instructions.Settings(None, None, None, None, None))
    return lambda *inputs: runner(shortcut, (0, 0, *inputs), {}, None)
