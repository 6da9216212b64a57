"""Scores as percentile ranks, which no rescaling of the scores can change."""

from collections.abc import Iterable

import numpy as np
from scipy.special import ndtri

from fairtwin.arrays import Floats


def mid_ranks(scores: Floats, ordered: Floats) -> Floats:
    """Ranks from 0 to 1 among the sorted scores `ordered`. Ties share the middle of their range."""
    return (np.searchsorted(ordered, scores, "left") + np.searchsorted(ordered, scores, "right")) / (2 * len(ordered))


def normal_scores(values: Floats) -> Floats:
    """The values' mid-ranks among themselves, as quantiles of a standard normal."""
    _, place, counts = np.unique(values, return_inverse=True, return_counts=True)
    return ndtri((np.cumsum(counts) - counts / 2) / len(values))[place]


def weighted_quantiles(values: Floats, weight: Floats, shares: Iterable[float]) -> Floats:
    """As if each value were repeated by its weight. One that falls between two values is their mean, as a median is.

    >>> weighted_quantiles(np.array([1.0, 2, 9]), np.array([1.0, 1, 2]), [0.1, 0.5]).tolist()
    [1.0, 5.5]
    """
    order, wanted = np.argsort(values), np.fromiter(shares, float)
    reached = np.cumsum(weight[order]) / weight.sum()
    sides = [np.searchsorted(reached[:-1], wanted + nudge) for nudge in (-1e-11, 1e-11)]
    return np.mean([values[order[side]] for side in sides], axis=0)
