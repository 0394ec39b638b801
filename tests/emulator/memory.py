"""Stands in for `_device.memory`. Integers are Python's, so they widen as Numba's do, and wrap when they are cast."""

import functools
from typing import NamedTuple

import numpy as np

from gpuprims._model import dtypes
from gpuprims._model.operands import COUNTING, DENSE, Access, walk_words

from . import heap

_dtype = functools.cache(dtypes.numpy_dtype)


def cast(value, name):
    kind = dtypes.kind(name)
    if kind == "b":
        return bool(value)
    if kind in "iu":
        half = 1 << 8 * dtypes.SIZES[name] - 1
        shift = half if kind == "i" else 0
        return (int(value) + shift) % (2 * half) - shift
    return _dtype(dtypes.working(name)).type(value)


def decode(data, name):
    kind = dtypes.kind(name)
    if kind in "iu":
        return int.from_bytes(data[: dtypes.SIZES[name]], "little", signed=kind == "i")
    value = np.frombuffer(data, _dtype(name))[0]
    return bool(value) if kind == "b" else np.float32(value) if name in dtypes.HALVES else value


def encode(value, name):
    return np.array(cast(value, name), _dtype(name)).tobytes()


def divide(number, divisor):
    assert number >= 0
    quotient = number * (divisor[1] % 2**64) >> 64
    quotient += number - quotient * divisor[0] >= divisor[0]
    return quotient, number - quotient * divisor[0]


def _walk(words, number):
    offset = 0
    for at in range(0, len(words) - 1, 3):
        number, place = divide(number, words[at : at + 2])
        offset += place * words[at + 2]
    return offset + number * words[-1]


class Column(NamedTuple):
    access: tuple
    words: tuple

    @property
    def size(self):
        return dtypes.SIZES[self.access.type]

    @property
    def is_dense(self):
        return self.access.item_rank == DENSE

    def address(self, index):
        if self.is_dense:
            return self.words[0] + index * self.size
        return self.words[0] + _walk(self.words[1 + walk_words(self.access.row_rank) :], index)

    def read(self, index):
        if self.access.item_rank == COUNTING:
            return encode(index, self.access.type)
        if self.access.is_scalar:
            return np.array(self.words, np.int64).tobytes()[: self.size]
        return heap.read(self.address(index), self.size, self.size if self.access.aligned else 1, self.access.shared)

    def write(self, index, data):
        heap.write(self.address(index), data, self.size if self.access.aligned else 1, self.access.shared)

    def at_row(self, row):
        if not self.access.row_rank:
            return self
        offset = _walk(self.words[1 : 1 + walk_words(self.access.row_rank)], row)
        return Column(self.access, (self.words[0] + offset, *self.words[1:]))


def load(source, index):
    return tuple([decode(column.read(index), column.access.type) for column in source])


def store(target, index, item):
    for column, value in zip(target, item, strict=True):
        column.write(index, encode(value, column.access.type))


def load_one(source, index):
    return decode(source[0].read(index), source[0].access.type)


def load_index(source, index):
    return cast(load_one(source, index), "int64")


def store_one(target, index, value):
    store(target, index, (value,) * len(target))


def move(target, place, source, index):
    for written, column in zip(target, source, strict=True):
        written.write(place, column.read(index))


def at_row(columns, row):
    return [column.at_row(row) for column in columns]


def make_cast(name):
    return lambda value: cast(value, name)


def make_convert(names):
    return lambda item: tuple([cast(value, name) for value, name in zip(item, names, strict=True)])


def make_from_bits(name):
    return lambda integer: decode(encode(integer, f"int{8 * dtypes.SIZES[name]}"), name)


truncated = int


def whole_units(magnitude, unit):
    assert 0 <= magnitude / unit < 2**23
    return int(magnitude / unit), np.trunc(magnitude / unit) * unit


def make_blank(names):
    blank = tuple(cast(0, name) for name in names)
    return lambda: blank


def shifted(group, item):
    return (*group[1:], item)


def make_load_group(width):
    return lambda source, start, count: tuple(load(source, start + k) if k < count else None for k in range(width))


def make_load_rows(width):
    return lambda source, rows, start: tuple(
        tuple(load(at_row(source, row), start + k) for k in range(width)) for row in rows
    )


def store_group(target, start, count, group):
    for k, item in enumerate(group[: max(count, 0)]):
        store(target, start + k, item)


def make_repeat(width):
    return lambda item: (item,) * width


def address_of(columns):
    return columns[0].words[0]


def make_at(name, generic=False):
    return lambda address: [Column(Access(name, shared=generic and heap.is_shared(address)), (address,))]
