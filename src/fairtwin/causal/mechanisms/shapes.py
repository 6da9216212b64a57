"""The shape of a continuous column's noise: its tails, and how it differs between groups.

A shape is a quantile function, tabulated at the normal scores `SCORES`.
"""

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.special import gammaln, ndtr, ndtri

from fairtwin.arrays import Floats, Integers, interpolate

SCORES = np.linspace(-4.5, 4.5, 37)
NORMAL = 1e6  # degrees of freedom at which Student's t is normal
LEAST_GROUP = 50
_FREEDOMS = np.array([1.0, 1.5, 2, 3, 4, 6, 10, 20, NORMAL])
_ORDERS = 6
_SIGNIFICANT = 20.0  # for a chi-squared with up to `_ORDERS` degrees of freedom, p < 0.003


def fit_tails(residuals: Floats) -> tuple[float, float]:
    """The degrees of freedom and scale of the Student's t that fits best; normal unless clearly not."""
    stride = -(-len(residuals) // 1500)
    squares = np.sort(residuals**2)[stride // 2 :: stride]
    freedom = _FREEDOMS[:, None]
    variance = np.full(freedom.shape, 2 * np.median(squares) + 1e-12)
    for _ in range(8):
        trust = (freedom + 1) / (freedom + squares / variance)
        variance = np.maximum((trust * squares).sum(axis=1) / trust.sum(axis=1), 1e-12)[:, None]
    fit = len(residuals) * (student_log_density(squares / variance, freedom) - np.log(variance) / 2).mean(axis=1)
    fit[-1] += 3
    return float(_FREEDOMS[fit.argmax()]), float(np.sqrt(variance[fit.argmax(), 0]))


def student_log_density(squares: Floats, freedom: Floats | float) -> Floats:
    constant = gammaln((freedom + 1) / 2) - gammaln(freedom / 2) - np.log(np.pi * freedom) / 2
    return constant - (freedom + 1) / 2 * np.log1p(squares / freedom)


def log_evidence(residuals: Floats, groups: Integers, freedom: float) -> float:
    """How well the best of three noise models explains the residuals: t, any shape, or a shape a group."""
    student = student_log_density(residuals**2, freedom).sum() - (3 if freedom < NORMAL else 0)
    large = np.where(np.bincount(groups)[groups] >= 10 * LEAST_GROUP, groups, np.bincount(groups).argmax())
    apart = sum(_any_shape(residuals[large == group]) for group in np.unique(large)) if np.ptp(large) else -np.inf
    return float(max(student, _any_shape(residuals), apart))


def _any_shape(residuals: Floats) -> float:
    ordered = np.sort(residuals)
    scores, quantiles = _quantile_curve(ordered)
    slope = np.diff(quantiles) / np.diff(scores)
    counts = np.diff(np.searchsorted(ordered, quantiles[1:-1]), prepend=0, append=len(ordered))
    normal = -(np.interp(ordered, quantiles, scores) ** 2 + np.log(2 * np.pi)) / 2
    return float(normal.sum() - counts @ np.log(slope) - 1.5 * len(scores))


def _quantile_curve(ordered: Floats) -> tuple[Floats, Floats]:
    size = len(ordered)
    inner = SCORES[:: 1 if size > 1000 else 2]
    inner = inner[np.abs(inner) < -ndtri(min(4 / size, 0.49))]
    scores = np.concatenate([[ndtri(0.5 / size)], inner, [-ndtri(0.5 / size)]])
    return scores, np.interp(ndtr(scores) * size - 0.5, np.arange(size), ordered) + 1e-6 * scores


def _shape(ordered: Floats) -> Floats:
    scores, quantiles = _quantile_curve(ordered)
    # Beyond the data, go on at the slope of the outer quarter: the last gap alone is too noisy.
    reach = max(len(scores) // 4, 1)
    below, above = (interpolate(SCORES, scores[e], quantiles[e]) for e in ([0, reach], [-1 - reach, -1]))
    inside = np.interp(SCORES, scores, quantiles)
    return np.where(scores[0] > SCORES, below, np.where(scores[-1] < SCORES, above, inside))


def fit_shapes(residuals: Floats, groups: Integers, count: int) -> Floats:
    """A shape for each of `count` groups: the pooled one, moved toward the group's own as far as is warranted.

    The warrant is Neyman's smooth test of the group's ranks among all the residuals.
    """
    order = np.argsort(residuals)
    ordered, groups = residuals[order], groups[order]
    shapes = np.tile(_shape(ordered), (count, 1))
    ranks = (2 * np.arange(len(order)) + 1) / len(order) - 1
    components = legvander(ranks, _ORDERS)[:, 1:] * np.sqrt(2 * np.arange(1, _ORDERS + 1) + 1)
    for group, size in enumerate(np.bincount(groups)):
        if LEAST_GROUP <= size < len(order):
            mine = groups == group
            statistic = size * np.sum(components[mine].mean(axis=0) ** 2) / (1 - size / len(order))
            if statistic > _SIGNIFICANT:
                shapes[group] += (1 - _ORDERS / statistic) * (_shape(ordered[mine]) - shapes[group])
    return shapes
