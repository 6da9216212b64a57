"""Adam on interactions and sampled negatives, in JAX. An epoch is one compiled call."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from fairtwin.arrays import Floats
from fairtwin.recommend.interactions import Interactions

NEGATIVES, LEARNING_RATE = 4, 0.01
# Every step updates all the vectors, so a fixed number of steps keeps an epoch's cost linear.
STEPS, LEAST_BATCH = 64, 64
HIDDEN = (32, 16)
_ADAM = optax.adam(LEARNING_RATE)

Weights = dict[str, Any]
Carried = tuple[Weights, Any, Weights]  # the weights, Adam's state, and the sum of the weights so far
# Takes weights, users, their items (the first column is the positive) and constants.
Loss = Callable[[Weights, jax.Array, jax.Array, Any], jax.Array]


def epochs(
    loss: Loss, weights: Weights, constants: Any, found: Interactions, chances: Floats, rng: np.random.Generator
) -> Iterator[Weights]:
    """Each epoch's mean weights, which are less noisy than its last. Interactions are drawn as `chances` say."""
    shape = (STEPS, max(len(chances) // STEPS, LEAST_BATCH))
    state = _ADAM.init(weights)
    while True:
        times = rng.multinomial(shape[0] * shape[1], chances / chances.sum())
        drawn = rng.permutation(np.repeat(np.arange(len(chances)), times)).reshape(shape)
        items = rng.integers(len(found.item_ids), size=(*shape, 1 + NEGATIVES), dtype=np.int32)
        items[..., 0] = found.items[drawn]
        weights, state, total = _epoch(loss, weights, state, (found.users[drawn].astype(np.int32), items), constants)
        yield jax.tree.map(lambda part: np.asarray(part) / STEPS, total)


@partial(jax.jit, static_argnums=0)
def _epoch(loss: Loss, weights: Weights, state: Any, batches: Any, constants: Any) -> Carried:
    def step(carried: Carried, batch: Any) -> tuple[Carried, None]:
        weights, state, total = carried
        moves, state = _ADAM.update(jax.grad(loss)(weights, *batch, constants), state)
        weights = optax.apply_updates(weights, moves)
        return (weights, state, jax.tree.map(jnp.add, total, weights)), None

    return jax.lax.scan(step, (weights, state, jax.tree.map(jnp.zeros_like, weights)), batches)[0]


def normal(rng: np.random.Generator, *shape: int, scale: float = 0.1) -> Floats:
    return rng.normal(0, scale, shape).astype(np.float32)


def initial_layers(rng: np.random.Generator, inputs: int) -> tuple[tuple[Floats, Floats], ...]:
    sizes = pairwise((inputs, *HIDDEN, 1))
    return tuple((normal(rng, a, b, scale=(2 / a) ** 0.5), np.zeros(b, np.float32)) for a, b in sizes)


def paired_perceptron(layers: Any, users: jax.Array, items: jax.Array) -> jax.Array:
    """`scorers.perceptron`, for users who each have their own few items."""
    (first, bias), width = layers[0], users.shape[1]
    hidden = (users @ first[:width] + bias)[:, None] + items @ first[width:]
    for weight, bias in layers[1:]:
        hidden = jnp.maximum(hidden, 0) @ weight + bias
    return hidden[..., 0]
