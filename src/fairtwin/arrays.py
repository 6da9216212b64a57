"""Array types, and the few array operations that several layers share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[Any]  # float64; NumPy's stubs lose the dtype too often to say so
Integers = NDArray[np.integer]
Flags = NDArray[np.bool_]


def interpolate(at: Floats, xs: Floats, ys: Floats) -> Floats:
    """The piecewise-linear curve through (xs, ys), continued in a straight line at both ends."""
    left, right = (ys[1] - ys[0]) / (xs[1] - xs[0]), (ys[-1] - ys[-2]) / (xs[-1] - xs[-2])
    return np.interp(at, xs, ys) + left * np.minimum(at - xs[0], 0) + right * np.maximum(at - xs[-1], 0)


def clipped(values: Floats, least: Floats | float, most: Floats | float) -> Floats:
    """As `np.clip`, whose checks take longer than the work on a few rows."""
    return np.minimum(np.maximum(values, least), most)


def gram(features: Floats, weight: Floats) -> Floats:
    """X' W X for `features` of shape (rows, width), in single precision, at twice the speed.

    That is enough for the direction of a Newton step, and for what is known of its coefficients.
    """
    found = np.zeros((features.shape[1],) * 2)
    root = np.sqrt(weight, dtype=np.float32)[:, None]
    size = max(150_000 // max(features.shape[1], 1), 1000)  # blocks that stay in the processor's cache
    for start in range(0, len(features), size):
        block = np.multiply(features[start : start + size], root[start : start + size], dtype=np.float32)
        found += block.T @ block
    found.flat[:: len(found) + 1] *= 1 + 1e-5  # so that rounding leaves it positive definite
    return found


def nearest(at: Floats, xs: Floats) -> Integers:
    """The place of the nearest of the increasing `xs`."""
    return np.searchsorted((xs[:-1] + xs[1:]) / 2, at)


def differs(first: Floats, second: Floats) -> Flags:
    """Where two arrays differ; a missing cell equals a missing cell."""
    return (first != second) & ~(np.isnan(first) & np.isnan(second))


def heaps(counts: Integers, least_share: float = 0.01) -> Flags:
    """Which distinct values hold a mass of their own, as zero does in a column of bonuses."""
    return counts >= max(least_share * counts.sum(), 5, 8 * float(np.median(counts)))


def is_discrete(counts: Integers) -> bool:
    """Whether distinct values with these counts are a set of levels, and not a continuum."""
    levels, rows = len(counts), int(counts.sum())
    return levels <= 2 or (levels <= 200 and 3 * levels <= rows and (counts == 1).sum() <= 0.1 * rows)
