"""Trains a small graph network with attention under `jax.jit`. Its weights have the same bits on every run.

Each node belongs to one of four communities, which its own features barely show and its neighbours' do.
"""

import functools
import zlib

import jax
import jax.numpy as jnp
import numpy as np

import gpuprims as gp

NODES, EDGES, CLASSES, WIDTH, STEPS = 2000, 40_000, 4, 16, 60


def make_graph() -> tuple[np.ndarray, ...]:
    chance = np.random.default_rng(0)
    labels, receivers = np.arange(NODES) % CLASSES, chance.integers(NODES, size=EDGES)
    strangers = chance.integers(NODES, size=EDGES)
    friends = strangers - strangers % CLASSES + receivers % CLASSES
    senders = np.where(chance.random(EDGES) < 0.8, friends, strangers)
    features = np.eye(CLASSES, WIDTH)[labels] + chance.normal(size=(NODES, WIDTH))
    return features.astype(np.float32), labels, senders, receivers


def predict(weights: dict, features: jax.Array, incoming: gp.Groups, outgoing: gp.Groups) -> jax.Array:
    hidden = features
    for layer in weights["layers"]:
        scores = outgoing.gather(hidden @ layer["attention"])  # one for each edge
        messages = incoming.reduce(hidden, index=outgoing, weights=incoming.softmax(scores))
        hidden = hidden + jax.nn.relu(messages @ layer["mixing"])
    return hidden @ weights["output"]


# Otherwise XLA times several matrix products as it compiles, and two runs may choose differently.
@functools.partial(jax.jit, compiler_options={"xla_gpu_deterministic_ops": True})
def step(weights: dict, labels: jax.Array, *graph: jax.Array | gp.Groups) -> tuple[dict, jax.Array]:
    def loss(weights: dict) -> tuple[jax.Array, jax.Array]:
        logits = predict(weights, *graph)
        right = jax.nn.log_softmax(logits) * jax.nn.one_hot(labels, CLASSES)
        return -gp.mean(right.sum(1)), jnp.mean(logits.argmax(1) == labels)

    gradients, accuracy = jax.grad(loss, has_aux=True)(weights)
    return jax.tree.map(lambda weight, gradient: weight - 0.5 * gradient, weights, gradients), accuracy


def main() -> None:
    features, labels, senders, receivers = map(jnp.asarray, make_graph())
    incoming, outgoing = gp.jax.Groups(receivers, NODES), gp.jax.Groups(senders, NODES)  # sorted once

    def random(*shape: int) -> jax.Array:
        return jnp.asarray(chance.normal(size=shape) / WIDTH**0.5, jnp.float32)

    chance = np.random.default_rng(1)
    layers = [{"attention": random(WIDTH) / 10, "mixing": random(WIDTH, WIDTH)} for _ in range(2)]
    weights = {"layers": layers, "output": random(WIDTH, CLASSES)}
    for _ in range(STEPS):
        weights, accuracy = step(weights, labels, features, incoming, outgoing)
    checksum = zlib.crc32(b"".join(np.asarray(weight).tobytes() for weight in jax.tree.leaves(weights)))
    print(f"after {STEPS} steps: accuracy {accuracy:.3f}, and the weights' checksum is {checksum:08x}")


if __name__ == "__main__":
    main()
