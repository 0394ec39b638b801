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
from offline import typing_on_the_cpu
from workload import EXAMPLES, RESULTS, Sizes, layouts

import gpuprims as gp
from gpuprims import _tuning as tuning
from gpuprims._backends.cuda.setup import typical_chip
from gpuprims._backends.protocol import Context, CpuLauncher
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

    def launchers(self, plan):
        return list(map(self.launcher, plan.launches))

    def scratch(self, *_):
        return lambda *sizes: (None, self.note(*sizes[:2])[1] if any(sizes[:2]) else 0, 1 << 60, 1)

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


CALLS = {example.name: example.call for example in EXAMPLES if RESULTS not in example.needs}
CALLS["mismatch"] = lambda d: gp.sum_by_key(d.offsets, d.x)


def _inputs(chance):
    sizes = Sizes(items=_size(chance, 24), rows=_size(chance, 22), width=_size(chance, 9), segments=_size(chance, 20))
    return SimpleNamespace(**{name: _array(chance, *layout) for name, layout in layouts(sizes).items()})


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
        typing_on_the_cpu(),
    ):
        yield recorder


@pytest.mark.parametrize("name", CALLS)
def test_reused_and_fresh_plans_launch_the_same(recorder, name):
    chance, planned = random.Random(name), mock.Mock(wraps=program.trace_program)
    draws = [_inputs(chance) for _ in range(60)]
    draws += [SimpleNamespace(**{key: _nudged(value) for key, value in vars(d).items()}) for d in draws]
    reused = 0
    for data in draws:
        recorder.length = chance.choice([0, data.picks.shape[0], min(data.picks.shape[0], data.x.shape[0])])
        planned.reset_mock()
        with mock.patch.object(families, "trace_program", planned):
            traced = _outcome(recorder, CALLS[name], data)
        reused += not planned.called
        with mock.patch.dict(families.FAMILIES, clear=True), mock.patch.object(program, "read_arguments", _untraced):
            assert _outcome(recorder, CALLS[name], data) == traced
    assert reused >= 10 or name == "mismatch"


def _nudged(value):
    """Sizes near those already seen, which are the likeliest to pass a program's guards wrongly."""
    return Array(**vars(value) | {"shape": tuple(size + 1 if size > 2 else size for size in value.shape)})


@pytest.mark.parametrize("name", [name for name in CALLS if name != "mismatch"])
def test_a_few_programs_serve_a_range_of_sizes(recorder, name):
    def dense(shape, dtype):
        return Array(shape=shape, strides=None, dtype=dtype, address=len(recorder.log) + next(addresses))

    planned, chance = mock.Mock(wraps=program.trace_program), random.Random(0)
    with mock.patch.object(families, "trace_program", planned):
        for turn, n in enumerate(chance.sample(range(20_000, 40_000), 300)):
            addresses, recorder.length = iter(range(1 << 40, 1 << 50, 1 << 40)), n
            sizes = Sizes(items=n, rows=n, width=64, segments=n // 10)
            CALLS[name](SimpleNamespace(**{key: dense(*layout) for key, layout in layouts(sizes).items()}))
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
