"""`CVAE` and `DCEVAE`, the causal models of Zuo, Khalili and Zhang (NeurIPS 2023)."""

from collections.abc import Collection
from dataclasses import KW_ONLY, dataclass
from numbers import Real

import numpy as np

from fairtwin.assumptions import Assumptions
from fairtwin.causal.draws import free_draws
from fairtwin.causal.engine import Engine, TwinSource
from fairtwin.causal.fitting import imputation_quantiles, structure_of
from fairtwin.causal.model import CausalModel
from fairtwin.causal.structure import Structure
from fairtwin.errors import FairtwinError, suggestion
from fairtwin.gam.design import Design
from fairtwin.neural import require_jax
from fairtwin.neural.vae.coding import SCALES, coding_of
from fairtwin.neural.vae.networks import (
    ACTIVATIONS,
    AFFECTED,
    GROUP,
    LABEL,
    UNAFFECTED,
    Architecture,
    LossWeights,
    Schedule,
)
from fairtwin.neural.vae.source import Autoencoder, Layout
from fairtwin.running import check_count
from fairtwin.tables.schema import Table


@dataclass(eq=False, repr=False)
class VAE(CausalModel):
    """What the two VAEs share. They differ in their architecture alone."""

    mechanisms = None
    assumptions: Assumptions | None = None
    _: KW_ONLY
    activation: str = "tanh"
    scaling: str = "rank"
    keep_residual: bool = True
    unaffected_weight: float = 1.0
    affected_weight: float = 1.0
    label_weight: float = 1.0
    kl_weight: float = 1.0
    learning_rate: float = 0.003
    batch_size: int = 256
    epochs: int = 500
    patience: int = 30
    validation_fraction: float = 0.25
    random_state: int | None = 0

    def fit_source(
        self, stated: Assumptions, table: Table, design: Design, seed: int, structure: Structure | None = None
    ) -> TwinSource:
        self._check_options()
        costs, schedule = self._costs(), self._schedule()
        require_jax("a VAE")
        from fairtwin.neural.vae.training import train

        structure = structure or structure_of(stated, table.schema, design)
        if not structure.parents:
            return Engine(structure, {})
        layout, rng = layout_of(table, structure, stated.target, self.scaling), np.random.default_rng(seed)
        shape, lots = self._architecture(layout), layout.deal(free_draws(rng, len(table), 1, layout.uniforms))
        inputs = {block: layout.inputs(block, table.values, lots)[:, 0] for block in layout.blocks}
        inputs = {block: np.broadcast_to(values, (len(table), values.shape[1])) for block, values in inputs.items()}
        weights, losses = train(shape, inputs, costs, schedule, rng)
        quantiles = imputation_quantiles(design.rows, table.schema, structure.moving)
        return Autoencoder(structure, layout, shape, weights, bool(self.keep_residual), losses, quantiles)

    def _architecture(self, layout: Layout) -> Architecture:
        raise NotImplementedError

    def _check_options(self) -> None:
        _check_choice(self.activation, "activation", ACTIVATIONS)
        _check_choice(self.scaling, "scaling", tuple(SCALES))

    def _costs(self) -> LossWeights:
        raise NotImplementedError

    def _costs_with(self, fairness: float, correlation: float) -> LossWeights:
        return LossWeights(
            unaffected=_weight(self.unaffected_weight, "unaffected_weight"),
            affected=_weight(self.affected_weight, "affected_weight"),
            label=_weight(self.label_weight, "label_weight"),
            kl=_weight(self.kl_weight, "kl_weight"),
            fairness=_weight(fairness, "fairness_weight"),
            correlation=_weight(correlation, "correlation_weight"),
        )

    def _schedule(self) -> Schedule:
        return Schedule(
            _fraction(self.learning_rate, "learning_rate"),
            _count(self.batch_size, "batch_size"),
            _count(self.epochs, "epochs"),
            _count(self.patience, "patience"),
            _fraction(self.validation_fraction, "validation_fraction"),
        )


@dataclass(eq=False, repr=False, kw_only=True)
class CVAE(VAE):
    """A conditional VAE: all columns are decoded from one latent code, and the affected ones from the group too.

    "The paper" below is Zuo, Khalili and Zhang, "Counterfactually Fair Representation" (NeurIPS 2023).

    Fitting needs the extra `neural`; a fitted or saved model does not. Fitted with the target, it
    encodes and decodes that too, and `twins` then needs `y`. The estimators do so only for the two
    augmentation baselines.

    Twins hold only levels and ranges that training saw. Being blank is modelled like any other value, if training
    had blanks. Otherwise `twins` leaves a blank as it is, as it does a level beyond a category's 100 commonest.

    The defaults are the paper's, apart from `hidden`, `scaling`, `keep_residual` and the following. It trains at a
    rate of 0.001 for 2,000 epochs on Law School, and at 0.0001 for 500 on Adult. On Adult without the target, its
    `kl_weight` is 0.3, and 0.5 for `DCEVAE`.

    After `fit`, `engine_.losses` holds each epoch's held-out loss. One seed gives the same weights on one machine;
    another processor or release of JAX may round differently. Inside an estimator or an audit, their seed is used.

    Parameters
    ----------
    assumptions, random_state
        As in `CausalModel`.
    latent
        The size of the latent code. Raise it if many columns are affected.
    hidden
        The width of each network's hidden layer. None is the paper's: the encoder as wide as its
        input, and the decoders as wide as the code.
    activation
        "tanh" or "leaky_relu".
    scaling
        "rank" gives the networks a number's normal score, and "standard" its z-score, as the paper does.
    keep_residual
        Whether a twin keeps what the decoder does not reconstruct of the person. The paper's do not: their
        number is the decoder's mean, their yes/no is drawn, and their category is the likeliest level.
    unaffected_weight, affected_weight, label_weight, kl_weight
        The weights of the three reconstruction losses, and of the code's divergence from its prior.
    fairness_weight
        The weight of the distance, after a sigmoid, between the target decoded under the person's group and under
        a random other one.
    learning_rate, batch_size, epochs
        For Adam.
    patience, validation_fraction
        Training stops after `patience` epochs without a lower loss on this share of the rows, and keeps the best.
    """

    latent: int = 7
    hidden: int | None = 32
    fairness_weight: float = 0.15

    def _costs(self) -> LossWeights:
        return self._costs_with(self.fairness_weight, correlation=0.0)

    def _architecture(self, layout: Layout) -> Architecture:
        blocks = {block: layout.indicators(block) for block in layout.blocks}
        latent = _count(self.latent, "latent")
        encoder = sum(map(len, blocks.values())) if self.hidden is None else _count(self.hidden, "hidden")
        decoder = latent if self.hidden is None else encoder
        return Architecture(
            **blocks, latent=(latent,), encoder_hidden=(encoder,), decoder_hidden=decoder, activation=self.activation
        )


@dataclass(eq=False, repr=False, kw_only=True)
class DCEVAE(VAE):
    """A disentangled VAE: the unaffected and the affected columns have a latent code each.

    The unaffected columns give one code, and are decoded from it. The affected ones and the group give the other,
    and are decoded from it and the group. The target is decoded from both and the group.
    A discriminator keeps the affected columns' code independent of the other code and of the group.

    Parameters
    ----------
    unaffected_latent, affected_latent
        The sizes of the two codes.
    hidden
        The width of every hidden layer: two in an encoder and in the discriminator, and one in a decoder.
        The paper's is 100.
    correlation_weight
        The weight of the total correlation, which the discriminator estimates.

    The other parameters are those of `CVAE`.
    """

    unaffected_latent: int = 3
    affected_latent: int = 4
    hidden: int = 32
    activation: str = "leaky_relu"
    fairness_weight: float = 0.2
    correlation_weight: float = 0.4

    def _costs(self) -> LossWeights:
        return self._costs_with(self.fairness_weight, self.correlation_weight)

    def _architecture(self, layout: Layout) -> Architecture:
        blocks = {block: layout.indicators(block) for block in layout.blocks}
        hidden = _count(self.hidden, "hidden")
        latent = (
            _count(self.unaffected_latent, "unaffected_latent") * bool(blocks[UNAFFECTED]),
            _count(self.affected_latent, "affected_latent"),
        )
        return Architecture(
            **blocks, latent=latent, encoder_hidden=(hidden, hidden), decoder_hidden=hidden, activation=self.activation
        )


def layout_of(table: Table, structure: Structure, target: str | None, scaling: str) -> Layout:
    """Held columns count as affected, so that one fit serves any choice of them."""
    blocks = {
        UNAFFECTED: tuple(sorted(structure.unaffected)),
        AFFECTED: tuple(sorted(name for name in structure.parents if name != target)),
        LABEL: tuple(name for name in structure.parents if name == target),
        GROUP: tuple(sorted(structure.protected)),
    }
    names = [name for block in blocks.values() for name in block]
    return Layout(blocks, {name: coding_of(table.schema[name], table.values[name].ravel(), scaling) for name in names})


def _check_choice(value: str, name: str, known: Collection[str]) -> None:
    if value not in known:
        raise FairtwinError(f"There is no {name} {value!r}. {suggestion(str(value), known)}")


def _weight(value: object, name: str) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) < np.inf:
        raise FairtwinError(f"{name} must be a number of at least 0, and is {value!r}.")
    return float(value)


def _fraction(value: object, name: str) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise FairtwinError(f"{name} must be a number between 0 and 1, and is {value!r}.")
    return float(value)


def _count(value: int, name: str) -> int:
    check_count(value, name)
    return int(value)
