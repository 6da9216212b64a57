"""Increasing changes of scale, under which a continuous column's noise may simply add."""

from dataclasses import dataclass

import numpy as np

from fairtwin.arrays import Floats, Integers, gram, interpolate
from fairtwin.gam.axes import coordinate, spread_evenly

KNOTS = 300
_SHIFTS = (0.001, 0.02, 0.3)  # how far beyond the data a bound may lie, as shares of their range
_BUMPS = 9


@dataclass(frozen=True, eq=False)
class Scale:
    name: str
    knots: Floats
    heights: Floats

    def __call__(self, values: Floats) -> Floats:
        return interpolate(values, self.knots, self.heights)

    def inverse(self, heights: Floats) -> Floats:
        return interpolate(heights, self.heights, self.knots)

    def log_slope(self, values: Floats) -> Floats:
        return np.log(np.diff(self.heights) / np.diff(self.knots))[_segments(self.knots, values)]

    def standardised(self, centre: float, unit: float) -> "Scale":
        return Scale(self.name, self.knots, (self.heights - centre) / unit)


def fixed_scales(values: Floats) -> list[Scale]:
    """The column as it is and, if it is positive, its logarithm."""
    low, high = values.min(), values.max()
    scales = [Scale("linear", np.array([low, high]), np.array([0.0, 1.0]))]
    if low > 0 and high > 1.5 * low:
        # Knots run far beyond the data, so that a new extreme still has a twin in proportion.
        knots = np.geomspace(low / 100, high * 100, 3 * KNOTS)
        scales.append(Scale("log", knots, np.log(knots / low)))
    return scales


def learn_scale(values: Floats, predictors: Floats, groups: Integers, *, bumps: bool) -> tuple[Scale, int]:
    """The scale that makes `values` most like a regression on `predictors` plus normal noise.

    It maximises the likelihood of a transformation model, with a variance for each group, over
    sums of logarithms of the distance to a lower and an upper bound, and of smooth steps if
    `bumps`. Returns the scale and its number of parameters.
    """
    distinct, counts = np.unique(values, return_counts=True)
    chosen = spread_evenly(distinct, counts, KNOTS)
    knots = distinct[chosen]
    shapes = _shapes(knots, coordinate(distinct, counts)[chosen] if bumps else None)
    segment = _segments(knots, values)
    rises = np.diff(shapes, axis=0)
    at_rows = shapes[segment] + rises[segment] * ((values - knots[segment]) / np.diff(knots)[segment])[:, None]
    in_segment = np.bincount(segment, minlength=len(rises)).astype(float)
    weight, mix = np.ones(len(values)), np.full(shapes.shape[1], 0.3)
    for _ in range(3 if np.ptp(groups) else 1):
        slopes = np.linalg.solve(
            gram(predictors.T, weight) + 1e-4 * np.eye(len(predictors)), predictors @ (weight[:, None] * at_rows)
        )
        residuals = at_rows - predictors.T @ slopes
        mix = _most_likely((residuals.T * weight) @ residuals, rises, in_segment, mix)
        squares = (residuals @ mix) ** 2
        weight = ((np.bincount(groups) + 30) / (np.bincount(groups, squares) + 30 * squares.mean()))[groups]
        weight /= weight.mean()
    return Scale("learned", knots, shapes @ mix), shapes.shape[1] - 1


def _shapes(knots: Floats, place: Floats | None) -> Floats:
    unit = (knots - knots[0]) / np.ptp(knots)
    # With a long tail, the lower bound's distance is a share of the bulk and not of the range.
    below, above = (min(1.0, 2 * float(np.median(side))) for side in (unit, 1 - unit))
    shapes = [unit]
    for shift in _SHIFTS:
        shapes += [np.log(unit + shift * below), -np.log(1 - unit + shift * above)]
    if place is not None:
        shapes += [np.tanh((place - centre) * _BUMPS / 1.5) for centre in np.linspace(0, 1, _BUMPS)]
    table = np.column_stack(shapes)
    return (table - table.mean(axis=0)) / table.std(axis=0)


def _most_likely(squares: Floats, rises: Floats, counts: Floats, mix: Floats) -> Floats:
    """Minimise the convex `mix' squares mix / 2 - counts . log(rises mix)` by damped Newton steps."""
    squares = squares + 1e-6 * counts.sum() * np.eye(len(mix))
    counts = counts + 0.1
    for _ in range(60):
        relative = rises / (rises @ mix)[:, None]
        gradient = squares @ mix - counts @ relative
        step = np.linalg.solve(squares + (relative.T * counts) @ relative, gradient)
        mix = mix - step * min(1.0, 0.7 / max(float((relative @ step).max()), 1e-9))
        if gradient @ step < 1e-8:
            break
    return mix


def _segments(knots: Floats, values: Floats) -> Integers:
    return np.searchsorted(knots[1:-1], values, side="right")
