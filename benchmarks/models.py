"""Four ordinary models in plain PyTorch, for timing and for the tests of `reproducible(strict=True)`.

Calling a model on one of its batches gives its loss. `batch` draws from PyTorch's seed, at about the size it is given.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

Batch = tuple[Tensor, ...]
WIDTH, HEADS = 128, 4


class EdgeAttention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        from torch_geometric.utils import softmax

        self.softmax = softmax
        self.query, self.key, self.value, self.output = (nn.Linear(WIDTH, WIDTH) for _ in range(4))
        self.norm = nn.LayerNorm(WIDTH)

    def forward(self, x: Tensor, bonds: Tensor, edges: Tensor) -> Tensor:
        sources, targets = edges[0], edges[1]
        queries = self.query(x).index_select(0, targets)
        keys = self.key(x).index_select(0, sources) + bonds
        scores = (queries * keys).unflatten(1, (HEADS, -1)).sum(-1) / (WIDTH // HEADS) ** 0.5
        weights = self.softmax(scores, targets, num_nodes=x.shape[0])
        messages = (self.value(x)[sources].unflatten(1, (HEADS, -1)) * weights[..., None]).flatten(1)
        gathered = messages.new_zeros(x.shape).index_add_(0, targets, messages)
        return self.norm(x + self.output(gathered).relu())


class GraphNetwork(nn.Module):
    """Kinds of atom and bond are embedded, pass three layers of attention, and are pooled by mean and maximum."""

    def __init__(self) -> None:
        super().__init__()
        from torch_geometric.utils import scatter

        self.scatter = scatter
        self.atoms, self.bonds = nn.Embedding(20, WIDTH), nn.Embedding(5, WIDTH)
        self.layers = nn.ModuleList(EdgeAttention() for _ in range(3))
        self.head = nn.Linear(2 * WIDTH, 1)

    def forward(self, atoms: Tensor, bonds: Tensor, edges: Tensor, graphs: Tensor, wanted: Tensor) -> Tensor:
        x, embedded = self.atoms(atoms), self.bonds(bonds)
        for layer in self.layers:
            x = layer(x, embedded, edges)
        pooled = [self.scatter(x, graphs, 0, wanted.shape[0], how) for how in ("mean", "max")]
        return functional.mse_loss(self.head(torch.cat(pooled, 1))[:, 0], wanted)

    @staticmethod
    def batch(edges: int) -> Batch:
        nodes, graphs = edges // 15, 64
        atoms, bonds, ends = torch.randint(20, (nodes,)), torch.randint(5, (edges,)), torch.randint(nodes, (2, edges))
        return atoms, bonds, ends, torch.randint(graphs, (nodes,)).sort().values, torch.randn(graphs)


class ExpertBlock(nn.Module):
    """Causal attention, and then each token's best 4 of 16 experts. An expert drops the tokens beyond its room."""

    vocabulary, width, experts, chosen, length = 1000, 256, 16, 4, 256

    def __init__(self) -> None:
        super().__init__()
        self.tokens, self.head = nn.Embedding(self.vocabulary, self.width), nn.Linear(self.width, self.vocabulary)
        self.attention, self.router = nn.Linear(self.width, 3 * self.width), nn.Linear(self.width, self.experts)
        self.up = nn.Parameter(torch.randn(self.experts, self.width, 2 * self.width) / self.width)
        self.down = nn.Parameter(torch.randn(self.experts, 2 * self.width, self.width) / self.width)
        self.norm = nn.LayerNorm(self.width)

    def forward(self, tokens: Tensor) -> Tensor:
        x = self.tokens(tokens)
        heads = self.attention(x).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(*heads, is_causal=True)
        x = self.norm(x + attended.transpose(1, 2).flatten(2)).flatten(0, 1)
        return functional.cross_entropy(self.head(x + self.mix(x)), tokens.roll(1, 1).flatten())

    def mix(self, x: Tensor) -> Tensor:
        gates, experts = (found.flatten() for found in self.router(x).softmax(-1).topk(self.chosen))
        owners, room = torch.arange(len(experts), device=x.device) // self.chosen, x.shape[0] // 2
        queues = experts == torch.arange(self.experts, device=x.device)[:, None]
        places = queues.cumsum(1).gather(0, experts[None])[0] - 1
        slots = experts * (room + 1) + places.clamp(max=room)  # the last slot takes all that are dropped
        inputs = x.new_zeros(self.experts * (room + 1), self.width).index_copy(0, slots, x[owners])
        outputs = (functional.gelu(inputs.unflatten(0, (self.experts, -1)) @ self.up) @ self.down).flatten(0, 1)
        weighted = outputs[slots] * (gates * (places < room))[:, None]
        return torch.zeros_like(x).index_add(0, owners, weighted.to(x.dtype))

    @classmethod
    def batch(cls, tokens: int) -> Batch:
        return (torch.randint(cls.vocabulary, (max(tokens // cls.length, 2), cls.length)),)


class Recommender(nn.Module):
    """A bag of the items that each user has seen, of which a few are popular, and the user's kind."""

    items, width = 100_000, 64

    def __init__(self) -> None:
        super().__init__()
        self.seen, self.kinds = nn.EmbeddingBag(self.items, self.width), nn.Embedding(10, self.width)
        self.head = nn.Sequential(nn.Linear(2 * self.width, self.width), nn.ReLU(), nn.Linear(self.width, 1))

    def forward(self, seen: Tensor, starts: Tensor, kinds: Tensor, clicks: Tensor) -> Tensor:
        scores = self.head(torch.cat([self.seen(seen, starts), self.kinds(kinds)], 1))
        return functional.binary_cross_entropy_with_logits(scores[:, 0], clicks)

    @classmethod
    def batch(cls, users: int) -> Batch:
        seen = (cls.items * torch.rand(20 * users) ** 4).long()
        return seen, 20 * torch.arange(users), torch.randint(10, (users,)), torch.rand(users).round()


class ConvolutionalNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        stages = [
            (nn.Conv2d(before, after, 3, padding=1), nn.BatchNorm2d(after), nn.ReLU(), nn.MaxPool2d(2))
            for before, after in ((3, 32), (32, 64), (64, 64))
        ]
        self.layers = nn.Sequential(*(layer for stage in stages for layer in stage), nn.Flatten(), nn.Linear(1024, 10))

    def forward(self, images: Tensor, labels: Tensor) -> Tensor:
        return functional.cross_entropy(self.layers(images), labels)

    @staticmethod
    def batch(images: int) -> Batch:
        return torch.randn(images, 3, 32, 32), torch.randint(10, (images,))


class Model(NamedTuple):
    kind: type[nn.Module]
    size: int  # of a batch


MODELS = {
    "graph-60k": Model(GraphNetwork, 60_000),
    "graph-1M": Model(GraphNetwork, 1_000_000),
    "experts": Model(ExpertBlock, 4096),
    "recommender": Model(Recommender, 8192),
    "convolutions": Model(ConvolutionalNetwork, 128),
}


class Training:
    """From one seed, with Adam. Every step has a new copy of a batch, and the next batch has another size."""

    def __init__(self, model: Model, device: str, is_compiled: bool = False, autocast: bool = False) -> None:
        torch.manual_seed(0)
        self.device, self.autocast, self.steps = device, autocast, 0
        self.model = model.kind().to(device)
        self.loss_of = torch.compile(self.model, dynamic=True) if is_compiled else self.model
        self.optimiser = torch.optim.Adam(self.model.parameters(), 1e-3)
        with torch.device(device):
            self.batches = [model.kind.batch(model.size + model.size * turn // 80) for turn in (1, -2, 5, -4, 3, -3)]

    def step(self) -> Tensor:
        batch = [tensor.clone() for tensor in self.batches[self.steps % len(self.batches)]]
        self.steps += 1
        self.optimiser.zero_grad()
        with torch.autocast(self.device, torch.bfloat16, self.autocast):
            loss = self.loss_of(*batch)
        loss.backward()
        self.optimiser.step()
        return loss.detach()

    def weights(self) -> bytes:
        return b"".join(tensor.cpu().numpy().tobytes() for tensor in self.model.state_dict().values())
