"""Grids on which a function of a column is tabulated."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fairtwin.arrays import Floats, Integers, clipped, heaps, is_discrete
from fairtwin.tables.rows import Position, Rows

KNOTS = 48
MOST_LEVELS = 200
REACH = 2.0


@dataclass(frozen=True, eq=False)
class Axis:
    """One cell for each knot, and a last one for values that are missing, rare or unseen."""

    name: str
    knots: Floats
    numeric: bool
    flat_below: bool = True
    flat_above: bool = True
    is_step: bool = False
    reach: float = np.inf  # how many outer segments a line runs on for, at an end that is not flat

    @cached_property
    def size(self) -> int:
        return len(self.knots) + 1

    @cached_property
    def key(self) -> bytes:
        return self.knots.tobytes() + np.array([self.flat_below, self.flat_above, self.reach]).tobytes()

    @cached_property
    def _widths(self) -> Floats:
        return np.diff(self.knots)

    def locate(self, values: Floats) -> Position:
        last = len(self.knots) - 1
        if not self.numeric or last == 0:
            cell = self.knots[:-1].searchsorted(values)
            cell = np.where(self.knots[cell] == values, cell, last + 1)
            return Position(cell, cell, None)
        lower = self.knots[1:-1].searchsorted(values, "right")
        least, most = 0 if self.flat_below else -self.reach, 1 if self.flat_above else 1 + self.reach
        fraction = clipped((values - self.knots[lower]) / self._widths[lower], least, most)
        if np.count_nonzero(missing := np.isnan(values)):
            lower[missing], fraction[missing] = last + 1, 0
        whole = fraction == 1
        if np.count_nonzero(fraction) == np.count_nonzero(whole):
            return Position(cell := lower + whole, cell, None)
        return Position(lower, lower + ~missing, fraction)


def cells(rows: Rows, axes: Sequence[Axis]) -> Integers:
    """Each row's nearest cell in the grid of `axes`, as one number."""
    flat = rows.position(axes[0]).nearest if axes else np.zeros((1, 1), dtype=np.intp)
    for axis in axes[1:]:
        flat = flat * axis.size + rows.position(axis).nearest
    return flat


def category_axis(name: str, codes: Floats, most: int = MOST_LEVELS) -> Axis:
    levels, counts = np.unique(codes, return_counts=True)
    return Axis(name, np.sort(levels[np.argsort(-counts, kind="stable")[:most]]), numeric=False)


def numeric_axis(name: str, values: Floats) -> Axis:
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(distinct) == 0:
        return Axis(name, np.zeros(1), numeric=True)
    if is_discrete(counts):
        return Axis(name, distinct, numeric=True)
    heaped = heaps(counts)
    # A knot on each side of a heap lets the function jump there.
    beside = np.flatnonzero(heaped)[:, None] + np.array([-1, 0, 1])
    chosen = np.clip(np.concatenate([spread_evenly(distinct, counts, KNOTS), beside.ravel()]), 0, len(distinct) - 1)
    return Axis(name, distinct[np.unique(chosen)], True, bool(heaped[0]), bool(heaped[-1]), reach=REACH)


def spread_evenly(distinct: Floats, counts: Integers, knots: int) -> Integers:
    """Positions in `distinct` of up to `knots` values that cover both the bulk and the tails."""
    wanted = np.linspace(0, 1, knots)[1:-1] + 1e-9
    return np.unique([0, *np.searchsorted(coordinate(distinct, counts), wanted), len(distinct) - 1])


def coordinate(distinct: Floats, weights: Floats | Integers) -> Floats:
    """Map increasing values to [0, 1], partly by size and partly by rank, whatever their units."""
    size, rank = compress(distinct, weights), np.cumsum(weights) - weights / 2
    return 0.65 * (size - size[0]) / np.ptp(size) + 0.35 * (rank - rank[0]) / np.ptp(rank)


def compress(distinct: Floats, weights: Floats | Integers) -> Floats:
    """Pull in long tails: the logarithm where that suits the values, or else an inverse hyperbolic sine."""
    if suits_logarithm(distinct, weights):
        return np.log(distinct)
    low, middle, high = _quantiles(distinct, weights, [0.1, 0.5, 0.9])
    return np.arcsinh((distinct - middle) / (high - low))


def suits_logarithm(distinct: Floats, weights: Floats | Integers) -> bool:
    """Whether values are positive, skewed to the right, and far more symmetric as logarithms."""
    if distinct[0] <= 0 or len(distinct) < 8:
        return False
    points = _quantiles(distinct, weights, [0.02, 0.5, 0.98])
    raw, logged = ((low + high - 2 * middle) / (high - low) for low, middle, high in (points, np.log(points)))
    return bool(raw > 0.15 and abs(logged) < 0.6 * raw)


def _quantiles(distinct: Floats, weights: Floats | Integers, shares: list[float]) -> Floats:
    # Capping the weights stops one heap from making all the quantiles equal.
    capped = np.clip(weights, 1e-9, max(0.05, 1 / len(weights)) * weights.sum())
    rank = np.cumsum(capped) - capped / 2
    return np.interp(shares, (rank - rank[0]) / np.ptp(rank), distinct)
