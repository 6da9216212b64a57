"""The losses of Appendix D of Zuo, Khalili and Zhang (NeurIPS 2023), as means over a batch."""

from collections.abc import Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from fairtwin.causal.neural.networks import (
    DISCRIMINATOR,
    GROUP,
    LABEL,
    Architecture,
    Array,
    Layers,
    Weights,
    decode,
    encode,
    forward,
)
from fairtwin.causal.neural.settings import Costs


class Batch(NamedTuple):
    inputs: Mapping[str, Array]  # by block
    other_group: Array  # the inputs of a group that the row is not in
    normals: Array


def divergence(mean: Array, log_variance: Array) -> Array:
    """Each row's KL divergence from the standard normal, in closed form."""
    return 0.5 * jnp.sum(mean**2 + jnp.exp(log_variance) - log_variance - 1, axis=-1)


def misfit(outputs: Array, wanted: Array, indicators: tuple[bool, ...]) -> Array:
    """Each row's cross-entropy on indicators and squared error on numbers, over the cells that it has."""
    known = ~jnp.isnan(wanted)
    wanted = jnp.where(known, wanted, 0)
    # Only the losses that the block needs are traced: the exponentials are much of a small network's cost.
    losses = (outputs - wanted) ** 2
    if any(indicators):
        losses = jnp.where(np.array(indicators), jax.nn.softplus(outputs) - wanted * outputs, losses)
    return jnp.sum(losses * known, axis=-1)


def fit_loss(shape: Architecture, weights: Weights, batch: Batch, costs: Costs) -> tuple[Array, Array]:
    """The loss without its adversarial terms, which is what early stopping watches; and the latent codes."""
    mean, log_variance = encode(shape, weights, batch.inputs, jnp)
    code = mean + jnp.exp(log_variance / 2) * batch.normals
    loss = costs.kl * divergence(mean, log_variance)
    for block in shape.decoded:
        outputs = decode(shape, weights, block, code, batch.inputs[GROUP], jnp)
        loss += getattr(costs, block) * misfit(outputs, batch.inputs[block], shape.indicators(block))
        if block == LABEL:
            other = decode(shape, weights, block, code, batch.other_group, jnp)
            squares = jnp.sum((jax.nn.sigmoid(outputs) - jax.nn.sigmoid(other)) ** 2, axis=-1)
            loss += costs.fairness * jnp.sqrt(squares + 1e-12)  # the root has no slope at zero
    return loss.mean(), code


def adversarial_losses(shape: Architecture, critic: Layers, code: Array, group: Array) -> tuple[Array, Array]:
    """The total correlation, whose gradient reaches only the code; and the discriminator's loss, only its weights.

    The discriminator tells real rows from rows given a neighbour's affected code. Batches are
    shuffled, so its log odds estimate how far that code depends on the other code and the group.
    """

    def log_odds(layers: Layers, codes: Array) -> Array:
        return forward(layers, [codes, group], "leaky_relu", jnp)

    fixed, cut = jax.lax.stop_gradient(code), shape.latent[0]
    swapped = jnp.concatenate([fixed[:, :cut], jnp.roll(fixed[:, cut:], 1, axis=0)], axis=1)
    errors = jax.nn.softplus(-log_odds(critic, fixed)) + jax.nn.softplus(log_odds(critic, swapped))
    return log_odds(jax.lax.stop_gradient(critic), code).mean(), errors.mean() / 2


def training_loss(shape: Architecture, weights: Weights, batch: Batch, costs: Costs) -> Array:
    loss, code = fit_loss(shape, weights, batch, costs)
    if not shape.disentangled:
        return loss
    correlation, errors = adversarial_losses(shape, weights[DISCRIMINATOR], code, batch.inputs[GROUP])
    return loss + costs.correlation * correlation + errors
