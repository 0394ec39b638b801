import itertools
import sysconfig
from pathlib import Path

import numpy as np
import pytest
from oracles import check, sample


def copied(source, starts, target, places, lengths):
    expected = target.copy()
    for start, place, length in zip(starts, places, lengths, strict=True):
        expected[place : place + length] = source[start : start + length]
    return expected


def test_every_pair_of_alignments_and_length(gp, rng):
    cases = np.array(list(itertools.product(range(16), range(16), range(71))))
    skews, shifts, lengths = cases[:: 7 if gp.name == "emulator" else 1].T
    source, starts = sample(rng, 400, "uint8"), 16 * rng.integers(0, 19, len(skews)) + skews
    places = 96 * np.arange(len(skews)) + shifts  # which leaves guard bytes round each
    target = np.full(96 * len(skews), 0xAA, np.uint8)
    expected = copied(source, starts, target, places, lengths)
    assert gp.copy_ranges(source, starts, target, places, lengths) is target
    check(target, expected)


@pytest.mark.parametrize("step", [1, 2])
def test_long_and_short_ranges_to_the_very_ends(gp, rng, step):
    size = 8 * gp.long
    source, target = sample(rng, step * size + 3, "uint8")[3::step], np.zeros(size + 5, np.uint8)[5:]
    lengths = np.diff(np.r_[0, 0, 3, np.sort(rng.integers(3, size, 5)), size])
    starts = lengths.cumsum() - lengths
    expected = copied(source, starts, target, size - starts - lengths, lengths)
    check(gp.copy_ranges(source, starts, target, size - starts - lengths, lengths), expected)


def test_bad_ranges_write_nothing(gp):
    source, target = np.ones(8, np.uint8), np.zeros(8, np.uint8)
    for start, place, length, error, message in [
        (5, 0, 4, IndexError, r"source_starts\[1\] is 5"),
        (0, -1, 1, IndexError, r"target_starts\[1\] is -1"),
        (1, 1, 2**63 - 1, IndexError, "source_starts"),
        (0, 0, -2, ValueError, r"lengths\[1\] is -2"),
    ]:
        with pytest.raises(error, match=message):
            gp.copy_ranges(source, np.int64([0, start]), target, np.int64([7, place]), np.int64([1, length]))
    assert not target.any()
    with pytest.raises(ValueError, match="share memory"):
        gp.copy_ranges(source[:5], np.int64([0]), source[4:], np.int64([2]), np.int64([1]))
    with pytest.raises(TypeError, match="source has type int8"):
        gp.copy_ranges(source.view(np.int8), 0, target, 0, 1)


def test_unchecked_garbage_stays_inside_the_arrays(gp, rng):
    source, memory = np.ones(100, np.uint8), np.zeros(300, np.uint8)
    numbers = rng.choice([-(2**62), -7, 0, 30, 90, 101, 2**62], (3, 60))
    gp.copy_ranges(source, numbers[0], memory[100:200], numbers[1], numbers[2], check=False)
    assert not memory[:100].any()
    assert not memory[200:].any()
    assert gp.take_strings(source, numbers[0], numbers[1], size=40, check=False)[0].shape == (40,)


@pytest.mark.parametrize("width", [np.int32, np.int64])
def test_take_agrees_with_arrow(gp, rng, width):
    pa = pytest.importorskip("pyarrow")
    library = Path(sysconfig.get_path("stdlib"))
    lines = [
        line for name in ("shlex.py", "html/entities.py") for line in (library / name).read_text("utf-8").splitlines()
    ]
    assert not all(line.isascii() for line in lines)
    column = pa.array(lines, pa.string() if width is np.int32 else pa.large_string())[11:-7]
    _, offsets, data = column.buffers()
    offsets = np.frombuffer(offsets, width)[column.offset :][: len(column) + 1].copy()
    indices = np.r_[:100, rng.integers(-len(column), len(column), gp.long // 20)]
    data, offsets = gp.take_strings(np.frombuffer(data, np.uint8).copy(), offsets, indices)
    taken = pa.LargeStringArray.from_buffers(len(indices), pa.py_buffer(offsets), pa.py_buffer(data))
    assert offsets[0] == 0
    assert taken.to_pylist() == column.take(indices % len(column)).to_pylist()


def test_take_refusals_and_nothing(gp):
    data, offsets = np.ones(4, np.uint8), np.int64([0, 1, 4])
    for bad in (2, -3):
        with pytest.raises(IndexError, match=rf"indices\[1\] is {bad}"):
            gp.take_strings(data, offsets, np.int64([0, bad]))
    with pytest.raises(ValueError, match="offsets decrease or lie outside"):
        gp.take_strings(data, np.int64([0, 5]), np.int64([0]))
    with pytest.raises(ValueError, match="size is 9"):
        gp.take_strings(data, offsets, np.int64([0]), size=9)
    taken, ends = gp.take_strings(data, offsets, np.int64([]))
    assert (taken.size, ends.tolist()) == (0, [0])


def test_offsets_beyond_32_bits(gp):
    if gp.name == "emulator":
        pytest.skip("too long to emulate")
    data = np.arange(1 << 20).astype(np.uint8)
    taken, offsets = gp.take_strings(data, np.int32([0, data.size]), np.zeros(4097, np.int64))
    assert offsets[-1] == 4_296_015_872
    check(taken[-data.size :], data)
