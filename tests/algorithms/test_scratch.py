"""Holds the table of scratch memory in docs/streams.md to the plans. Its figures are read from the page."""

import math
import re
from pathlib import Path

import pytest
from offline import plan_of

import gpuprims as gp
from gpuprims._runtime.arrays.described import Described
from gpuprims.grouped import _Held

PAGE = (Path(__file__).parents[2] / "docs" / "streams.md").read_text()
TABLE = dict(re.findall(r"^\| ([^|-]+) \| (.+) \|$", PAGE.partition("| scratch memory on a GPU |")[2], re.MULTILINE))
WIDTHS = {"uint8": 8, "bfloat16": 4, "float32": 4, "int64": 8, "float64": 8}  # as the page says to count them
N = 1 << 26
FIXED = 1 << 16  # bytes that any call may take: alignment, tickets and the like
CHECKS = {}


def row(work):
    """For a generator of (call, the most that it may take). It gets the values, their bytes and the row's figures."""
    return lambda cases: CHECKS.setdefault(work, cases)


def figures_in(text):
    numbers = re.findall(r"(?<![\w.])(\d[\d,]*(?:\.\d+)?)(%| MiB)?", text)
    return [float(digits.replace(",", "")) * {"": 1, "%": 0.01, " MiB": 2**20}[unit] for digits, unit in numbers]


def ids(length):
    return Described(length, "int32")


def rows_of(x, width):
    return Described((N // width, width), x.dtype)


def groups(items, count, is_sorted=False):
    order = None if is_sorted else ids(items)
    return gp.Groups._holding(_Held(ids(count + 1), order, order, items))


@row("reductions, scans, runs, selection, `repeat`, `merge`")
def _(x, size, share):
    for function in (gp.sum, gp.var, gp.argmax, gp.cumsum, gp.run_length_encode):
        yield lambda f=function: f(x), share * size
    for function in (gp.sum_by_key, gp.scan_by_key):
        yield lambda f=function: f(ids(N), x), share * size
    yield lambda: gp.select(x, Described(N, "bool")), share * size
    yield lambda: gp.repeat(x, ids(N), size=N), share * size
    yield lambda: gp.merge(x, x), share * size


@row("reductions and scans down columns")
def _(x, size, share):
    for width in (3, 31, 128, 1 << 14):
        for function in (gp.sum, gp.cumsum):
            yield lambda f=function, w=width: f(rows_of(x, w), 0), share * size


@row("`var` and recurrences down columns")
def _(x, size, share):
    for width in (3, 128):
        yield lambda w=width: gp.var(rows_of(x, w), 0), share * size
        yield lambda w=width: gp.linear_recurrence(rows_of(x, w), rows_of(x, w), axis=0), 2 * share * size


@row("packed recurrences")
def _(x, size, for_a_step):
    yield lambda: gp.linear_recurrence(0.5, x, offsets=ids(999)), for_a_step * N + size / 100


@row("Blelloch's scan")
def _(x, size, share):
    yield lambda: gp.cumsum(x, method="blelloch"), share * size


@row("segments, and `Groups.reduce` of rows or by an index")
def _(x, size, share):
    for values in (x, rows_of(x, 3), rows_of(x, 64)):
        items = values.shape[0]
        for op in ("add", "var"):
            yield lambda v=values, op=op: gp.segment_reduce(v, ids(N // 1024), op), share * size
        yield lambda v=values, n=items: gp.segment_reduce(v, ids(99), index=ids(n)), share * size
        yield lambda v=values: gp.segment_scan(v, ids(N // 1024)), share * size
        if items < N:
            yield lambda v=values, n=items: groups(n, N // 1024).reduce(v), share * size


@row("`Groups.reduce` of millions of single values")
def _(x, size, tables, copies, for_an_item):
    for count in (99, 10**7):
        yield lambda m=count: groups(N, m).reduce(x), tables
    yield lambda: groups(N, 10**5).reduce(x), tables + copies * size + for_an_item * N


@row("`Groups.scan`")
def _(x, size, copies, for_an_item):
    for width in (1, 3, 64):
        yield lambda w=width: groups(N // w, 99).scan(rows_of(x, w)), copies * size + for_an_item * N / width


@row("`Groups.softmax`, `Groups.gather`")
def _(x, size, share, rows, for_an_item):
    for count in (99, N // 2):
        yield lambda m=count: groups(N, m).softmax(x), share * size + rows * count * size / N
    yield lambda: groups(N, 99, is_sorted=True).softmax(x), share * size + for_an_item * N
    yield lambda: groups(N, 99, is_sorted=True).gather(Described(99, x.dtype)), share * size + for_an_item * N


@row("quantiles and medians of groups")
def _(x, size, share, copies, for_an_item, selected, sorted_copies):
    yield lambda: gp.segment_reduce(x, ids(9999), "median"), share * size
    gathered = (share + copies) * size
    yield lambda: groups(N, N // 64).quantile(x, [0.5] * int(selected)), gathered
    yield lambda: groups(N, N // 64).quantile(x, [0.5] * int(selected + 1)), gathered + sorted_copies * size
    yield lambda: gp.segment_reduce(rows_of(x, 64), ids(99), "median"), gathered
    for count in (99, N // 8):
        yield lambda m=count: gp.group_reduce(ids(N), x, "median", num_groups=m), gathered + size + for_an_item * N


@row("selection of rows, runs of features")
def _(x, size, for_a_row, share):
    for width in (3, 64):
        values, most = rows_of(x, width), for_a_row * N / width + share * size
        yield lambda v=values: gp.select(v, Described(v.shape[0], "bool"), trim=False), most
        yield lambda v=values: gp.sum_by_key(ids(v.shape[0]), v, trim=False), most


@row("sorts of rows up to 4,096 long")
def _(x, size, copies):
    for width in (3, 4096):
        yield lambda w=width: gp.sort(rows_of(x, w)), 0
        yield lambda w=width: gp.argsort(rows_of(x, w)), copies * size


@row("longer sorts")
def _(x, size, copies, of_short_rows):
    yield lambda: gp.sort(x), copies * size
    yield lambda: gp.sort_by_key(ids(N), x), copies * (size + 4 * N)
    yield lambda: gp.argsort(x), copies * (size + 8 * N) + size
    yield lambda: gp.sort(rows_of(x, 4097)), of_short_rows * size


@row("`topk` of under half a long row")
def _(x, size, share, copies):
    for k in (10, N // 64, N // 4):
        yield lambda k=k: gp.topk(x, k), share * size + copies * k * (size / N + 8)


@row("`topk` of more")
def _(x, size, copies):
    yield lambda: gp.topk(x, N // 2), copies * (size + 8 * N)


@row("`segment_sort`")
def _(x, size, copies):
    for indices in (False, True):
        most = copies * (size + 8 * N * indices)
        yield lambda i=indices: gp.segment_sort(x, ids(99), return_indices=i, check=False), most


@row("`searchsorted`")
def _(x, size, share):
    yield lambda: gp.searchsorted(x, x), share * size


@row("`histogram`")
def _(x, size, for_an_item):
    yield lambda: gp.histogram(x, 99, (0, 1)), 0
    yield lambda: gp.histogram(x, 99, (0, 1), weights=x), for_an_item * N


@row("counts")
def _(x, size, for_a_bin):
    for count, most in ((16, 0), (10**6, 0), (10**7, for_a_bin * 10**7)):
        yield lambda m=count: gp.bincount(ids(N), size=m), most


@row("integer sums of many groups, and `deterministic=False` with float32 or float64")
def _(x, size):
    for count in (16, 10**7):
        if x.dtype != "bfloat16":
            yield lambda m=count: gp.group_reduce(ids(N), x, num_groups=m, deterministic=False), 0
    if "int" in x.dtype:
        yield lambda: gp.group_reduce(ids(N), x, num_groups=4097), 0


@row("other groups with up to 4,096 results")
def _(x, size, most):
    for op in ("add", "max", "mean"):
        for count in (16, 4096):
            yield lambda op=op, m=count: gp.group_reduce(ids(N), x, op, num_groups=m), most


@row("float32 and half sums into more, if they are not sorted")
def _(x, size, for_a_result):
    if x.dtype in ("float32", "bfloat16"):
        for count in (4097, 10**5, 10**6):
            yield lambda m=count: gp.group_reduce(ids(N), x, num_groups=m), for_a_result * count


@row("sums in any order into groups, if they are not sorted")
def _(x, size, for_a_result, for_a_double, for_an_item):
    if "float" in x.dtype:
        most = (for_a_double if x.dtype == "float64" else for_a_result) * 10**5
        yield lambda: gp.group_reduce(ids(N), x, num_groups=10**5, any_order=True), min(most, for_an_item * N)


@row("groups that are sorted or partitioned")
def _(x, size, copies, for_a_group):
    for count in (10**5, 10**7):
        most = copies * (size + 4 * N) + for_a_group * count
        yield lambda m=count: gp.group_reduce(ids(N), x, "max", num_groups=m), most
    yield lambda: gp.group_reduce(ids(N // 64), rows_of(x, 64), "max", num_groups=999), copies * N / 8 + size / 50


@row("`copy_ranges`, `take_strings`")
def _(x, size, for_a_range, for_a_string, share):
    text = Described(N, "uint8")
    for ranges in (Described(99, "int64"), Described(N // 16, "int64")):
        count = math.prod(ranges.shape)
        yield lambda r=ranges: gp.copy_ranges(text, r, text, r, r), for_a_range * count + share * N
        yield lambda r=ranges: gp.take_strings(text, r, r, size=N), for_a_string * count + share * N


@pytest.mark.parametrize("work", TABLE | CHECKS)
def test_the_figures_are_what_plans_take(work):
    """None is exceeded, and the row is not far too cautious either."""
    shares = []
    for dtype, width in WIDTHS.items():
        for number, (call, most) in enumerate(CHECKS[work](Described(N, dtype), N * width, *figures_in(TABLE[work]))):
            plan = plan_of(call)
            taken = plan.workspace + plan.status_bytes
            assert taken <= most + FIXED, f"case {number} of {dtype} takes {taken / N:.3f} bytes for each of N items"
            shares.append(taken / most if most else 0)
    assert max(shares) > 0.7 or TABLE[work].startswith(("under", "none"))


@pytest.mark.parametrize("count", [16, 10**6, 10**7])
def test_half_types_have_no_atomics(count):
    x = Described(N, "bfloat16")
    plans = [plan_of(lambda d=d: gp.group_reduce(ids(N), x, num_groups=count, deterministic=d)) for d in (True, False)]
    assert plans[0].workspace == plans[1].workspace > 0
