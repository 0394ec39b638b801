"""The benchmarks of rows of features on graphs. They need PyTorch, for bfloat16 and as the peer."""

import math
from typing import Any, NamedTuple

import pytest
from trials import Trial, case

import gpuprims as gp

SECTION = "Graphs"


class Graph(NamedTuple):
    nodes: int
    edges: int
    features: int
    skewed: bool

    def __str__(self) -> str:
        degrees = "skewed" if self.skewed else "even"
        return f"({self.edges / 1e6:g}M, {self.features}) into {self.nodes // 1000}k, {degrees}"


SIZES = (
    (169_000, 1_170_000, 128),
    (233_000, 10**7, 64),
    (2_400_000, 2 * 10**7, 32),
    (100_000, 10**6, 256),
    (500_000, 5 * 10**6, 8),
)
GRAPHS = [Graph(*sizes, skewed) for sizes in SIZES for skewed in (False, True)]


def drawn(graph: Graph, rows: int, dtype: str = "float32") -> tuple[Any, Any, Any]:
    """PyTorch, each edge's target, and rows of features."""
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    ids = (graph.nodes * torch.rand(graph.edges, dtype=torch.float64, device="cuda") ** (1 + graph.skewed)).long()
    return torch, ids, torch.rand((rows, graph.features), dtype=getattr(torch, dtype), device="cuda")


def sums_of(graph: Graph, ids: Any, items: Any) -> Any:
    def check(result: Any) -> None:
        precise = items().double()
        expected = precise.new_zeros((graph.nodes, graph.features)).index_add_(0, ids, precise)
        assert ((result - expected).abs() <= (4e-3 if result.itemsize == 2 else 2e-6) * expected).all()

    return check


def least_bytes(graph: Graph, x: Any) -> int:
    return x.nbytes + graph.nodes * (8 + graph.features * x.itemsize)


def segment_sum(graph: Graph, dtype: str) -> Trial:
    torch, ids, x = drawn(graph, graph.edges, dtype)
    offsets = gp.Groups(ids, graph.nodes).offsets
    peers = {"PyTorch": lambda: torch.segment_reduce(x, "sum", offsets=offsets, unsafe=True)}
    check = sums_of(graph, ids.sort().values, lambda: x)
    return Trial(lambda: gp.segment_reduce(x, offsets, check=False), check, least_bytes(graph, x), peers)


def unsorted_sum(graph: Graph, is_prepared: bool) -> Trial:
    _, ids, x = drawn(graph, graph.edges)
    groups = gp.Groups(ids, graph.nodes)

    def ours() -> Any:
        return groups.reduce(x) if is_prepared else gp.group_reduce(ids, x, num_groups=graph.nodes, check=False)

    peers = {"PyTorch": lambda: x.new_zeros((graph.nodes, graph.features)).index_add_(0, ids, x)}
    return Trial(ours, sums_of(graph, ids, lambda: x), least_bytes(graph, x), peers)


def sparse_product(graph: Graph) -> Trial:
    torch, ids, x = drawn(graph, graph.nodes)
    offsets, data = gp.Groups(ids, graph.nodes).offsets, torch.rand(graph.edges, device="cuda")
    rows, columns = gp.Groups.from_offsets(offsets), torch.randint(graph.nodes, (graph.edges,), device="cuda")
    matrix = torch.sparse_csr_tensor(offsets, columns, data, (graph.nodes, graph.nodes))
    check = sums_of(graph, rows.ids, lambda: data[:, None] * x[columns])
    return Trial(
        lambda: rows.reduce(x, index=columns, weights=data, check=False), check, 0, {"cuSPARSE": lambda: matrix @ x}
    )


def softmax(graph: Graph) -> Trial:
    """The peer takes the steps that PyTorch Geometric does."""
    torch, ids, x = drawn(graph, graph.edges)
    groups, shape = gp.Groups(ids, graph.nodes), (graph.nodes, graph.features)

    def theirs() -> Any:
        largest = x.new_full(shape, -math.inf).scatter_reduce_(0, ids[:, None].expand_as(x), x, "amax")
        weights = (x - largest.index_select(0, ids)).exp()
        return weights / x.new_zeros(shape).index_add_(0, ids, weights).index_select(0, ids)

    def check(result: Any) -> None:
        torch.testing.assert_close(result, theirs(), rtol=1e-4, atol=0)

    return Trial(lambda: groups.softmax(x), check, 0, {"PyTorch": theirs})


for _work, _setup, *_options in [
    ("segment_reduce of", segment_sum, "float32"),
    ("segment_reduce of bfloat16", segment_sum, "bfloat16"),
    ("Groups.reduce of", unsorted_sum, True),
    ("group_reduce of", unsorted_sum, False),
    ("gathered and weighed,", sparse_product),
]:
    for _graph in GRAPHS:
        case(SECTION, f"{_work} {_graph}", _setup, _graph, *_options)
for _graph in GRAPHS[-2:]:
    case(SECTION, f"Groups.softmax of {_graph}", softmax, _graph)
