"""A group effect of its own in each cell of a grid: each branch, or each region on either side of an age.

In a share of the cells, each group's effect is drawn from N(0, v). In the rest it is zero. With a share of one, every
branch has its own bias; with a small share, one subgroup is marked down. The evidence sets both the share and v.

Groups are only compared within a cell, so nothing that its people have in common can pass for the group's effect.
Arrays have the shape (outputs, groups, grids, cells), so that many grids are weighed at once.
"""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from fairtwin.arrays import Flags, Floats, Integers
from fairtwin.gam.axes import Axis, cells
from fairtwin.tables.rows import Rows

# Variances of an effect, in units of one row's noise.
ROUGH_VARIANCES = np.geomspace(0.005, 3, 5)
FINE_VARIANCES = np.geomspace(0.002, 20, 21)
_SPARSENESS = np.linspace(0, 1, 4).reshape(-1, 1, 1, 1)  # from effects in every cell to effects in one
LEAST_DISPERSION = 0.25  # below it, the classes are separated and the residuals say nothing of the noise
_SURE = 50.0  # log evidence
FEW_ROWS = 10  # what so few have in common may be chance, and still counts as noise


class Residuals:
    """A log likelihood's gradient and curvature, of shape (outputs, rows), ready to be summed over cells."""

    def __init__(self, gradient: Floats, weight: Floats, group: Integers, groups: int) -> None:
        self.gradient = gradient
        self.weight = weight
        self.group = group
        self.groups = groups
        self._moments = np.vstack([gradient, gradient**2, weight, np.ones(weight.shape)]).T.copy()

    def sums(self, cell: Integers, size: int) -> Floats:
        """The gradient, its square, the curvature and the count, of shape (4, outputs, groups, grids, cells).

        `cell` has shape (rows,) for one grid, or (rows, grids).
        """
        cell = cell.reshape(len(cell), -1)
        grids = cell.shape[1]
        places = np.add(cell, np.arange(grids) * size, dtype=np.int32)
        places += (self.group * (grids * size)).astype(np.int32)[:, None]
        entries = (np.ones(cell.size), places.ravel(), np.arange(0, cell.size + 1, grids, dtype=np.int32))
        totals = sparse.csc_array(entries, shape=(self.groups * grids * size, len(cell))) @ self._moments
        return np.ascontiguousarray(totals.T).reshape(4, -1, self.groups, grids, size)


class Scores(NamedTuple):
    """What the rows say of each group's difference from the rest of its cell."""

    score: Floats
    information: Floats
    trust: Floats  # what a unit of log likelihood counts for, given how the rows scatter
    noise: Floats  # the variance of one row's working response
    is_large: Flags  # of shape (grids, cells): whether a cell has the rows to be singled out

    @classmethod
    def of(cls, sums: Floats) -> "Scores":
        """The noise is measured within cells and groups, so it is right however much a fit has taken out."""
        score, squares, information, count = sums
        filled = np.maximum(count, 1)
        freedom = filled - 1
        within = _total(squares - score**2 / filled) / (_total(information * freedom / filled) + 1e-12)
        dispersion = np.maximum(within, LEAST_DISPERSION) * (1 + np.sqrt(2 / (_total(freedom) + 1)))
        noise = dispersion * _total(count) / (_total(information) + 1e-12)
        mean = _pooled(score) / np.maximum(_pooled(count), 1)
        scatter = squares - 2 * mean * score + count * mean**2 - (score - count * mean) ** 2 / (count + FEW_ROWS)
        score = score - information * _pooled(score) / (_pooled(information) + 1e-12)
        # Rows that scatter more than they should count for less: in a noisy cell, or around one rare event.
        is_large = count[0].sum(axis=0) >= FEW_ROWS
        excess = is_large * _pooled(scatter) / (_pooled(information) + 1e-12) / dispersion
        variance = np.maximum(information * np.maximum(excess, 1), scatter / dispersion / (1 + np.sqrt(8 / filled)))
        trust = information / (variance + 1e-12) / dispersion
        return cls(score / dispersion, variance / dispersion, trust, noise, is_large)

    def slab(self, variance: Floats) -> "Slab":
        shrinkage = 1 / (1 + variance * self.information)
        information = _pooled(shrinkage * self.information) + 1e-9
        score = _pooled(shrinkage * self.score)
        plain = _pooled(self.information) + 1e-9
        gain = _pooled(variance * shrinkage * self.score**2 + np.log(shrinkage))
        gain += score**2 / information - _pooled(self.score) ** 2 / plain - np.log(information / plain)
        return Slab(gain.sum(axis=(-4, -3)) / 2, variance * shrinkage, score / information, information)

    def evidence(self, variances: Floats, overlap: float = 1.0) -> tuple[Floats, Floats]:
        """The log evidence, of shape (shares, variances, grids), and each cell's chance under those shares."""
        gain = overlap * self.slab(variances.reshape(-1, 1, 1, 1, 1) * self.noise).gain
        shares = np.maximum(self.is_large.sum(axis=-1, keepdims=True), 2.0) ** -_SPARSENESS
        # Among small cells, noise with long tails would pass for a few strong effects.
        shares = shares * (self.is_large | (_SPARSENESS == 0))
        # Far beyond any share's odds, a gain simply adds.
        near = np.clip(gain, -_SURE, _SURE)
        mixed = np.log(1 - shares + shares * np.exp(near))
        beyond = gain - near
        return (mixed + beyond * np.where(beyond > 0, shares > 0, shares == 1)).sum(axis=-1), shares


class Slab(NamedTuple):
    """The posterior of the cells that do have effects, with each cell's own level integrated out."""

    gain: Floats  # log evidence, of shape (grids, cells)
    variance: Floats  # of each effect, given its cell's level
    level: Floats
    level_information: Floats


class VaryingEffects:
    """The effects on a grid of `axes`, of which the first is the group's.

    `overlap` is the share of the outputs that are free: the logits of k classes have only k - 1 differences.
    """

    def __init__(self, axes: Sequence[Axis], rows: Rows, outputs: int = 1, overlap: float = 1.0) -> None:
        self.axes = tuple(axes)
        self.overlap = overlap
        self.group = rows.position(axes[0]).lower.ravel()
        self.cell = cells(rows, axes[1:]).ravel()
        self.size = prod(axis.size for axis in axes[1:])
        self.effects = np.zeros((outputs, axes[0].size, 1, self.size))

    @property
    def values(self) -> Floats:
        """Of shape (outputs, rows)."""
        return self.effects[:, self.group, 0, self.cell]

    @property
    def table(self) -> Floats:
        return self._tabulated(self.effects)

    def fit(self, gradient: Floats, weight: Floats) -> None:
        """Take a Newton step, given derivatives of shape (outputs, rows) at the effects as they are."""
        scores = Scores.of(Residuals(gradient, weight, self.group, self.axes[0].size).sums(self.cell, self.size))
        scores = scores._replace(score=scores.score + scores.information * self.effects)
        variance, share = self._prior(scores)
        self._information = scores.information
        self._slab = scores.slab(variance)
        self._chance = expit(self.overlap * self._slab.gain + logit(share))
        self._mean = self._slab.variance * (scores.score - scores.information * self._slab.level)
        self.effects += self.overlap * (self._centred(self._chance * self._mean) - self.effects)

    def error(self, rng: np.random.Generator) -> Floats:
        """A draw from the posterior, less its mean, in the shape of `table`."""
        level = rng.standard_normal(self._slab.level.shape) / np.sqrt(self._slab.level_information)
        own = np.sqrt(self._slab.variance) * rng.standard_normal(self._mean.shape)
        drawn = self._mean + own - self._slab.variance * self._information * level
        has_effects = rng.random(self._chance.shape) < self._chance
        return self._tabulated(self._centred(has_effects * drawn - self._chance * self._mean))

    def _prior(self, scores: Scores) -> tuple[Floats, Floats]:
        """Each group's variance, and each cell's chance. Of several groups, it may be only one whose effect varies."""
        departure = (scores.score**2 / (scores.information + 1e-9) - (scores.information > 0)).sum(axis=(0, 2, 3))
        patterns = [np.ones(len(departure))]
        if len(self.axes[0].knots) > 2:
            patterns.append(np.eye(len(departure))[departure.argmax()])
        found = []
        for pattern in patterns:
            noise = scores.noise * pattern[:, None, None]
            evidence, shares = scores._replace(noise=noise).evidence(FINE_VARIANCES, self.overlap)
            share, variance, _ = np.unravel_index(evidence.argmax(), evidence.shape)
            found.append((evidence.max(), FINE_VARIANCES[variance] * noise, shares[share, 0]))
        return max(found, key=lambda each: each[0])[1:]

    def _centred(self, effects: Floats) -> Floats:
        """With a mean of zero in each cell, whose level is left to the other terms."""
        return effects - _pooled(self._information * effects) / (_pooled(self._information) + 1e-9)

    def _tabulated(self, effects: Floats) -> Floats:
        return np.moveaxis(effects, 0, -1).reshape(*(axis.size for axis in self.axes), -1).copy()


def _pooled(values: Floats) -> Floats:
    """Summed over the groups."""
    return values.sum(axis=-3, keepdims=True)


def _total(values: Floats) -> Floats:
    """Summed over the groups and cells."""
    return _pooled(values).sum(axis=-1, keepdims=True)
