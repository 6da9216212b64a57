"""What a regression needs to know of a target's distribution, and the four that most targets have.

Truths, raw scores and means all have the shape (rows, outputs).
"""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np
from scipy.special import expit, log_softmax, softmax, xlogy

from fairtwin.arrays import Floats


class Likelihood(Protocol):
    is_chance: ClassVar[bool] = False  # the means are chances of classes; a number has a dispersion to estimate too
    is_quadratic: ClassVar[bool] = False  # the link is the identity, and one Newton step reaches the minimum
    is_log: ClassVar[bool] = False  # the link is the logarithm, so means are positive and effects multiply

    @property
    @abstractmethod
    def objective(self) -> str:
        """LightGBM's name for it."""

    @property
    def lightgbm_settings(self) -> dict[str, Any]:
        return {"objective": self.objective}

    @property
    def outputs(self) -> int:
        """How many raw scores a row has."""
        return 1

    def truth(self, target: Floats) -> Floats:
        """What the means estimate, given one number or class for each row."""
        return target[:, None]

    @abstractmethod
    def mean(self, raw: Floats) -> Floats:
        """The inverse of the link. The outputs are on the last axis."""

    @abstractmethod
    def value(self, truth: Floats, raw: Floats) -> Floats:
        """Half of each row's deviance: its negative log likelihood, less that of a perfect fit."""

    def gradient(self, truth: Floats, mean: Floats) -> Floats:
        """Of `value`, in the raw scores. This is the one for a canonical link."""
        return mean - truth

    @abstractmethod
    def curvature(self, truth: Floats, mean: Floats) -> Floats:
        """The second derivative of `value` in each raw score, or something positive with the same expectation."""

    def pearson(self, truth: Floats, mean: Floats) -> Floats:
        """The residuals over their standard deviation, at a dispersion of one."""
        return self.gradient(truth, mean) / np.sqrt(self.curvature(mean, mean))


@dataclass(frozen=True)
class Gaussian(Likelihood):
    objective = "regression"
    is_quadratic = True

    def mean(self, raw: Floats) -> Floats:
        return raw

    def value(self, truth: Floats, raw: Floats) -> Floats:
        return (raw - truth)[:, 0] ** 2 / 2

    def curvature(self, truth: Floats, mean: Floats) -> Floats:
        return np.ones(mean.shape)


@dataclass(frozen=True)
class Tweedie(Likelihood):
    """A log link, and a variance that grows as the mean to a `power`, from 1 (Poisson) to 2 (gamma)."""

    power: float
    is_log = True

    @property
    def objective(self) -> str:
        return {1.0: "poisson", 2.0: "gamma"}.get(self.power, "tweedie")

    @property
    def lightgbm_settings(self) -> dict[str, Any]:
        return {"objective": self.objective} | ({"tweedie_variance_power": self.power} if 1 < self.power < 2 else {})

    def mean(self, raw: Floats) -> Floats:
        return np.exp(raw)

    def value(self, truth: Floats, raw: Floats) -> Floats:
        if self.power == 1:
            return (np.exp(raw) - truth * (1 + raw) + xlogy(truth, truth))[:, 0]
        if self.power == 2:
            return (truth * np.exp(-raw) + raw - np.log(truth) - 1)[:, 0]
        lower = 1 - self.power
        upper = 2 - self.power
        return (np.exp(upper * raw) / upper - truth * np.exp(lower * raw) / lower + truth**upper / lower / upper)[:, 0]

    def gradient(self, truth: Floats, mean: Floats) -> Floats:
        return (mean - truth) * mean ** (1 - self.power)

    def curvature(self, truth: Floats, mean: Floats) -> Floats:
        """With it, a step toward r times the mean is 2 (r - 1) / (r + 1): nearly log r, and never past it."""
        return (mean + truth) / 2 * mean ** (1 - self.power)


@dataclass(frozen=True)
class Bernoulli(Likelihood):
    """One logit, for the second of two classes."""

    objective = "binary"
    is_chance = True

    def mean(self, raw: Floats) -> Floats:
        return expit(raw)

    def value(self, truth: Floats, raw: Floats) -> Floats:
        return (np.maximum(raw, 0) + np.log1p(np.exp(-np.abs(raw))) - truth * raw)[:, 0]

    def curvature(self, truth: Floats, mean: Floats) -> Floats:
        return mean * (1 - mean)


@dataclass(frozen=True)
class Multinomial(Likelihood):
    """A logit for each of three or more classes."""

    classes: int
    objective = "multiclass"
    is_chance = True

    @property
    def outputs(self) -> int:
        return self.classes

    def truth(self, target: Floats) -> Floats:
        return np.eye(self.classes)[target.astype(int)]

    def mean(self, raw: Floats) -> Floats:
        return softmax(raw, axis=-1)

    def value(self, truth: Floats, raw: Floats) -> Floats:
        return -(truth * log_softmax(raw, axis=1)).sum(axis=1)

    def curvature(self, truth: Floats, mean: Floats) -> Floats:
        return mean * (1 - mean)
