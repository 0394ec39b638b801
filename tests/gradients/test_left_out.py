"""What the forward pass left out has a gradient of exactly 0, and touches no other, whatever it holds.

The shapes and types are those of `test_gradients.py`, so that the two share their kernels.
"""

from types import SimpleNamespace
from typing import NamedTuple

import pytest

import gpuprims as gp

torch = pytest.importorskip("torch")
NAN, INF = float("nan"), float("inf")
ANYTHING = (NAN, INF, -INF)
STATISTICS = ["add", "mul", "mean", "average", "var", "std", "min", "max", "logaddexp"]
ROUNDS = 4


class Input(NamedTuple):
    shape: tuple
    left_out: object = False  # a mask of its first axes
    poisons: tuple = ANYTHING  # what may stand there and still be left out


def draw(device):
    """Seven items in three groups of two, and one that is dropped. It alone reads row 3. Groups 3 and 4 are empty."""
    shuffle, places = torch.randperm(7, device=device), torch.arange(7, device=device)
    ids = torch.tensor([0, 0, 1, 1, 2, 2, -1], device=device)[shuffle]
    index = torch.tensor([0, 1, 1, 2, 2, 0, 3], device=device)[shuffle]
    groups = gp.Groups(ids, 5, drop_negative=True)
    return SimpleNamespace(
        ids=ids, index=index, places=places, groups=groups, out=ids < 0, unread=places[:4] == 3, empty=places[:5] > 2
    )


def random(shape, device):
    return torch.randn(shape, dtype=torch.float64, device=device)


def widened(mask, tensor):
    mask = torch.as_tensor(mask, device=tensor.device)
    return mask.reshape(mask.shape + (1,) * (tensor.ndim - mask.ndim)).expand(tensor.shape)


def planted(tensor, mask, poisons=ANYTHING):
    poison = tensor.new_tensor(poisons)[torch.randint(len(poisons), tensor.shape, device=tensor.device)]
    return torch.where(widened(mask, tensor), poison, tensor)


def derivatives(function, inputs, upstream, directions):
    """The first, for each input. The second, along `directions`, for each input and for the upstream gradient."""
    *inputs, upstream = variables = [one.clone().requires_grad_() for one in (*inputs, upstream)]
    first = torch.autograd.grad(function(*inputs), inputs, upstream, create_graph=True)
    torch.testing.assert_close(torch.autograd.grad(function(*inputs), inputs, upstream), first)  # with no graph
    return first, torch.autograd.grad(first, variables, directions, materialize_grads=True)


def check(device, function, *given, void=False, reference=None):
    """`void` masks the results that depend on no input. `reference` is the same function of inputs with no poison."""
    clean = [random(one.shape, device) for one in given]
    poisoned = [planted(tensor, one.left_out, one.poisons) for tensor, one in zip(clean, given, strict=True)]
    reference = reference or function
    upstream, directions = random(reference(*clean).shape, device), [random(one.shape, device) for one in given]
    expected = derivatives(reference, clean, upstream, directions)
    assert all(one.isfinite().all() for some in expected for one in some)

    directions = [planted(tensor, one.left_out) for tensor, one in zip(directions, given, strict=True)]
    found = derivatives(function, poisoned, planted(upstream, void), directions)
    torch.testing.assert_close(found, expected, rtol=1e-12, atol=1e-12)

    # Nor does a NaN reach it from the results.
    inputs = [one.requires_grad_() for one in poisoned]
    nans = torch.full_like(upstream, NAN)
    from_nan = [torch.autograd.grad(function(*inputs), inputs, nans, create_graph=graph) for graph in (False, True)]
    for gradients in (*found, *from_nan):
        for gradient, one in zip(gradients, given, strict=False):
            assert (gradient[widened(one.left_out, gradient)] == 0).all()


@pytest.fixture(params=range(ROUNDS))
def d(device):
    return draw(device)


@pytest.mark.parametrize("name", ["sum", "prod", "mean", "var", "std", "min", "max", "minmax", "logsumexp"])
def test_masked_items(device, d, name):
    start = {"initial": 0.5} if name in ("min", "max", "minmax", "logsumexp") else {}

    def reduce(x):
        found = getattr(gp, name)(x, 0, keepdims=True, where=~d.out[:, None], **start)
        return torch.cat(found) if name == "minmax" else found

    check(device, reduce, Input((7, 3), d.out))


@pytest.mark.parametrize("name", ["cumsum", "cumprod", "cummax", "logcumsumexp"])
def test_the_last_item_of_an_exclusive_scan(device, d, name):
    def scan(x, start):
        return getattr(gp, name)(x, 0, initial=start, exclusive=True)

    check(device, scan, Input((7, 3), d.places == 6), Input((3,)))


def test_the_last_item_of_each_exclusive_sum(device, d):
    keys, cuts = d.places // 3, d.places.new_tensor([0, 3, 6, 7])
    last = Input((7, 3), (d.places % 3 == 2) | (d.places == 6))
    check(device, lambda x, start: gp.scan_by_key(keys, x, initial=start, exclusive=True), last, Input(()))
    check(device, lambda x: gp.segment_scan(x, cuts, exclusive=True), last)


@pytest.mark.parametrize("packed", [False, True])
def test_the_first_factor_of_a_recurrence_from_nothing(device, d, packed):
    cuts = d.places.new_tensor([0, 3, 3, 4, 7]) if packed else None
    heads = torch.isin(d.places, cuts) if packed else d.places == 0
    check(device, lambda a, b: gp.linear_recurrence(a, b, axis=0, offsets=cuts), Input((7, 3), heads), Input((7, 3)))


@pytest.mark.parametrize("op", STATISTICS)
def test_dropped_items(device, d, op):
    def reduce(x, weights=None, **keywords):
        return d.groups.reduce(x, op, weights=weights, fill_value=0, **keywords)

    def gathered(x, weights):
        return reduce(x, weights, index=gp.Groups(d.index, 4))

    check(device, reduce, Input((7, 2), d.out), void=d.empty)
    check(device, gathered, Input((4, 2, 2), d.unread), Input((7, 2), d.out), void=d.empty)
    if op in ("add", "max", "var"):
        check(device, reduce, Input((7, 2), d.out), Input((7,), d.out), void=d.empty)


def test_items_that_the_other_ways_in_leave_out(device, d):
    outside, offsets = (d.places == 0) | (d.places == 6), d.places.new_tensor([1, 3, 3, 6])
    batched, is_empty = torch.stack([d.ids, d.ids.flip(0)]), d.places[:3] == 1

    def segments(x, weights):
        return gp.segment_reduce(x, offsets, index=d.places, weights=weights)

    check(device, segments, Input((7, 2), outside), Input((7,), outside), void=is_empty)
    check(device, lambda x: gp.segment_reduce(x, offsets, "mean", fill_value=0), Input((7, 2), outside), void=is_empty)
    check(device, lambda x: gp.group_reduce(d.ids, x, "var", drop_negative=True), Input((7, 2), d.out))
    check(device, lambda x: gp.group_reduce(batched, x, drop_negative=True), Input((2, 7, 2), batched < 0))
    check(device, lambda x: gp.sum_by_key(d.places // 3, x, trim=False).values, Input((7, 2)), void=d.places > 2)


@pytest.mark.parametrize("op", STATISTICS)
def test_skipped_items(device, d, op):
    """They are as if dropped. A NaN in the value or in the weight skips an item, whatever the other holds."""
    with_all = gp.Groups(d.ids.clamp(min=0), 5)

    def skipping(x, weights=None):
        return with_all.reduce(x, op, weights=weights, skipna=True, fill_value=0, index=d.index)

    def dropping(x, weights=None):
        return d.groups.reduce(x, op, weights=weights, fill_value=0, index=d.index)

    for values, weights in ((NAN,), ANYTHING), (ANYTHING, (NAN,)):
        given = Input((4, 2), d.unread, values), Input((7,), d.out, weights)
        check(device, skipping, *given, void=d.empty, reference=dropping)
    if op in ("mean", "std", "min"):
        check(device, skipping, Input((4, 2), d.unread, (NAN,)), void=d.empty, reference=dropping)


def test_a_dropped_item_among_results_for_each_item(device, d):
    check(device, d.groups.softmax, Input((7, 2), d.out), void=d.out)
    check(device, lambda x: d.groups.softmax(x, log=True), Input((7, 2), d.out), void=d.out)
    check(device, lambda x, start: d.groups.scan(x, initial=start), Input((7, 3), d.out), Input(()), void=d.out)
    check(device, d.groups.gather, Input((5, 2), d.empty), void=d.out)


def test_what_is_not_selected(device, d):
    check(device, lambda x: gp.select(x, ~d.out), Input((7, 3), d.out))
    check(device, lambda x: gp.select(x, ~d.out, trim=False)[0], Input((7, 3), d.out), void=d.places == 6)
    check(device, lambda x: gp.repeat(x, d.ids + 1), Input((7, 3), d.out))

    losers, handicap = Input((7, 3), d.out, (-INF,)), 99 * d.out[:, None]
    for choose in (lambda x: gp.topk(x, 2, 0)[0], lambda x: gp.max(x, 0), lambda x: gp.sort(x, 0, descending=True)[:6]):
        check(device, choose, losers, reference=lambda x, choose=choose: choose(x - handicap))


@pytest.mark.parametrize("op", ["max", "logaddexp"])
def test_the_weight_of_an_item_that_is_minus_infinity(device, d, op):
    with_all = gp.Groups(d.ids.clamp(min=0), 5)
    x, weights = planted(random((7, 2), device), d.out, (-INF,)), random((7,), device).abs()
    upstream, directions = random((5, 2), device), [random((7, 2), device), random((7,), device)]
    found, expected = (
        derivatives(lambda x, w, g=groups: g.reduce(x, op, weights=w, fill_value=0), (x, weights), upstream, directions)
        for groups in (with_all, d.groups)
    )
    torch.testing.assert_close(found, expected)
