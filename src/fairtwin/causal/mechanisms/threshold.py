"""Ordered, yes/no and count columns, and those with heaps: the rank is known only to an interval."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from fairtwin.arrays import Flags, Floats, Integers, clipped, heaps, interpolate, is_discrete
from fairtwin.causal.mechanisms.base import by_group, first_alike
from fairtwin.causal.mechanisms.continuous import boost_residual, spread_of
from fairtwin.causal.mechanisms.shapes import LEAST_GROUP
from fairtwin.gam.axes import Axis, cells
from fairtwin.gam.design import Design
from fairtwin.gam.model import GAM
from fairtwin.gam.predictor import LinearPredictor
from fairtwin.tables.rows import Rows

_FAR = 40.0  # standard deviations that stand for infinity
_NEGLIGIBLE = 12.0  # the same in a fit, where a density that underflows is slow to compute
SMALLEST_HEAP = 0.001  # round sums and standard fees are small heaps, and twins that miss them look made up
_BAND_EDGES = ndtr(np.linspace(-3.2, 3.2, 33))


@dataclass(frozen=True, eq=False)
class LatentThreshold:
    """`latent = location(parents) + exp(log_spread(parents)) * noise`, with standard normal noise.

    Band k holds the latent values from `cuts[group, k]` to `cuts[group, k + 1]`, and maps them
    linearly onto `low[k]` to `high[k]`. For a level or a heap these two are equal, so the value
    fixes the noise only to an interval.
    """

    low: Floats
    high: Floats
    location: GAM
    log_spread: GAM
    group_axes: tuple[Axis, ...]
    cuts: Floats  # (groups, bands + 1)

    @property
    def uniforms(self) -> int:
        return 1

    @property
    def reads(self) -> set[str]:
        return self.location.reads | self.log_spread.reads

    def abduct(self, parents: Rows, values: Floats, uniforms: Floats) -> Floats:
        band = self._edges.searchsorted(values)
        place = cells(parents, self.group_axes) * self.cuts.shape[1] + band
        start, end = self._open_cuts[place], self._open_cuts[place + 1]
        if not self._is_discrete:
            width = (self.high - self.low)[band]
            is_exact = width > 0
            # Just inside the band, so that rounding never tips its first value into a neighbouring heap.
            point = start + (end - start) * (1e-9 + (1 - 2e-9) * (values - self.low[band]) / (width + ~is_exact))
            start, end = np.where(is_exact, point, start), np.where(is_exact, point, end)
        if np.count_nonzero(unknown := np.isnan(values)):
            start, end = np.where(unknown, -np.inf, start), np.where(unknown, np.inf, end)
        location, spread = self.location(parents), spread_of(self.log_spread(parents))
        return truncated_normal((start - location) / spread, (end - location) / spread, uniforms[..., 0])[..., None]

    def replay(self, parents: Rows, noise: Floats) -> Floats:
        latent = self.location(parents) + spread_of(self.log_spread(parents)) * noise[..., 0]
        return by_group(self._values, latent, self._cuts_of[cells(parents, self.group_axes)])

    def features(self, noise: Floats) -> Floats:
        return noise

    def _values(self, latent: Floats, group: int) -> Floats:
        if self._is_discrete:
            return self.low[self.cuts[group, 1:-1].searchsorted(latent)]
        return interpolate(latent, self.cuts[group].repeat(2)[1:-1], self._heights)

    @cached_property
    def _is_discrete(self) -> bool:
        return np.array_equal(self.low, self.high)

    @cached_property
    def _heights(self) -> Floats:
        return np.column_stack([self.low, self.high]).ravel()

    @cached_property
    def _edges(self) -> Floats:
        return _edges_between(self.low, self.high)

    @cached_property
    def _cuts_of(self) -> Integers:
        return first_alike(self.cuts)

    @cached_property
    def _open_cuts(self) -> Floats:
        """Every group's in a row. A level or heap at either end takes all the noise beyond it."""
        cuts = self.cuts.copy()
        for end, beyond in ((0, -1e30), (-1, 1e30)):
            if self.low[end] == self.high[end]:
                cuts[:, end] = beyond
        return cuts.ravel()

    def redrawn(self, rng: np.random.Generator, sign: float) -> Self:
        return replace(self, location=self.location.redrawn(rng, sign), log_spread=self.log_spread.redrawn(rng, sign))


def truncated_normal(start: Floats, end: Floats, uniform: Floats) -> Floats:
    """The `uniform` quantile of a standard normal that is held between `start` and `end`."""
    start, end = clipped(start, -_FAR, _FAR), clipped(end, -_FAR, _FAR)
    sign = np.copysign(1.0, 0.0 - (start + end))  # work in the lower tail, where ndtr keeps its precision
    first, last = ndtr(sign * start), ndtr(sign * end)
    return clipped(sign * ndtri(first + uniform * (last - first)), start, end)


def fit_latent_threshold(
    design: Design, values: Floats, seed: int, *, levels: bool = False, brief: bool = False
) -> LatentThreshold:
    """Fit by turns: location and spread by likelihood, and the cuts so that each band has its observed share.

    With `levels`, every distinct value is a band, however many there are. A `brief` fit, for one of the many parts
    of an amount's mechanism, searches for terms once and has no trees.
    """
    low, high = _make_bands(values, levels)
    fit = _ThresholdFit(design, _edges_between(low, high).searchsorted(values), len(low))
    for search in (False, False, True, False, False) if brief else (False, False, True, False, True, False):
        fit.move(search=search)
    fit.location.vary(fit.location_derivatives, fit.move)
    if fit.cut_by_group():
        fit.move(search=not brief)
    trees = None if brief else boost_residual(design, *fit.location_derivatives(), seed)
    if trees:
        fit.offset = trees(design.rows).ravel()
        fit.move(search=False)
    fit.cut_by_group()
    return LatentThreshold(low, high, fit.location.fitted(trees), fit.log_spread.fitted(), design.group_axes, fit.cuts)


def _make_bands(values: Floats, levels: bool) -> tuple[Floats, Floats]:
    """A band for each level or heap, and the continuum between them cut at evenly spaced normal scores."""
    distinct, counts = np.unique(values, return_counts=True)
    if levels or is_discrete(counts):
        return distinct, distinct
    heaped = heaps(counts, SMALLEST_HEAP)
    edges = _BAND_EDGES[:: 1 if len(values) > 4000 else 2]
    edges = edges[np.minimum(edges, 1 - edges) * len(values) >= 5]
    stretch = np.searchsorted(edges, (np.cumsum(counts) - counts / 2) / len(values))
    first = np.flatnonzero(np.concatenate([[True], (np.diff(stretch) > 0) | heaped[1:] | heaped[:-1]]))
    low, high = distinct[first], distinct[np.append(first[1:], len(distinct)) - 1]
    joined = np.flatnonzero(~heaped[first[1:]] & ~heaped[first[:-1]])
    high[joined] = low[joined + 1] = (high[joined] + low[joined + 1]) / 2
    return low, high


def _edges_between(low: Floats, high: Floats) -> Floats:
    return (high[:-1] + low[1:]) / 2


class _ThresholdFit:
    def __init__(self, design: Design, band: Integers, bands: int) -> None:
        self.band, self.bands, self.groups = band, bands, design.groups()
        self.location = LinearPredictor(design, most_variance=30)
        self.log_spread = LinearPredictor(design, keep_plain=False, pairs=False, most_variance=1)
        self.offset: Floats | float = 0.0
        self.own_weight = np.zeros(prod(axis.size for axis in design.group_axes))
        self.cuts = np.zeros((len(self.own_weight), bands + 1))
        self._place_cuts()

    def move(self, *, search: bool) -> None:
        self.location.step(*self.location_derivatives(), search=search)
        if self.bands > 2:  # two bands cannot tell spread from location
            self.log_spread.step(*self._spread_derivatives(), search=search)
            self._place_cuts()

    def location_derivatives(self) -> tuple[Floats, Floats]:
        """The log likelihood's gradient and curvature."""
        location, spread = self._latent()
        a, b, at_a, at_b = self._ends(location, spread)
        first = at_a - at_b
        return first / spread, np.clip(first**2 - (a * at_a - b * at_b), 1e-4, 1) / spread**2

    def _spread_derivatives(self) -> tuple[Floats, Floats]:
        a, b, at_a, at_b = self._ends(*self._latent())
        second = a * at_a - b * at_b
        curvature = np.clip(second**2 + second - (a * a * a * at_a - b * b * b * at_b), 0, 100)
        return second, (curvature + curvature.mean()) / 2 + 1e-6

    def _ends(self, location: Floats, spread: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """The noise at each end of a row's band, and the density at each over the band's chance."""
        cuts = self.cuts.copy()
        cuts[:, 0] = -np.inf
        cuts[:, -1] = np.inf
        start = self.groups * cuts.shape[1] + self.band
        a = np.clip((cuts.take(start) - location) / spread, -_NEGLIGIBLE, 7)
        b = np.clip((cuts.take(start + 1) - location) / spread, -7, _NEGLIGIBLE)
        # Work in the lower tail, where ndtr keeps its precision. Of two bands, each has an open end.
        lower, upper = np.minimum(a, -b), np.minimum(b, -a)
        chance = np.sqrt(2 * np.pi) * np.maximum(ndtr(upper) - (ndtr(lower) if self.bands > 2 else 0), 1e-300)
        return a, b, np.exp(-(a**2) / 2) / chance, np.exp(-(b**2) / 2) / chance

    def cut_by_group(self) -> bool:
        """Give a group cuts of its own, as far as its counts depart from those that the shared cuts predict."""
        if self.bands > 2:
            self.own_weight[:] = 0
            self._place_cuts()
            for group, size in enumerate(np.bincount(self.groups)):
                if LEAST_GROUP <= size < len(self.band):
                    self.own_weight[group] = self._departure(self.groups == group, self.cuts[group])
            self._place_cuts()
        return bool(self.own_weight.any())

    def _departure(self, mine: Flags, cuts: Floats) -> float:
        size = mine.sum()
        expected = size * np.diff(np.interp(cuts[1:-1], *self._marginal(mine)), prepend=0, append=1)
        observed = np.bincount(self.band[mine], minlength=self.bands)
        pool = (np.cumsum(expected) - expected / 2) // max(size / 25, 10)
        expected, observed = (np.bincount(np.unique(pool, return_inverse=True)[1], c) for c in (expected, observed))
        statistic = np.sum((observed - expected) ** 2 / (expected + 1)) / (1 - mine.mean())
        freedom = max(len(expected) - 2, 1)
        return float(1 - freedom / statistic) if statistic > freedom + 3.5 * np.sqrt(2 * freedom) + 2 else 0.0

    def _place_cuts(self) -> None:
        everyone = slice(None)
        grid, share = self._marginal(everyone)
        pooled = np.interp(ndtri(self._shares(everyone)), ndtri(share), grid)
        self.cuts[:] = pooled
        for group in np.flatnonzero(self.own_weight):
            mine, weight = self.groups == group, min(self.own_weight[group], 0.995)
            grid, share = self._marginal(mine)
            wanted = weight * self._shares(mine) + (1 - weight) * np.interp(pooled, grid, share)
            self.cuts[group] = np.interp(ndtri(wanted), ndtri(share), grid)
        self.cuts += 1e-7 * np.arange(self.bands + 1)

    def _shares(self, mine: Flags | slice) -> Floats:
        """The share of these rows below each cut; the outer cuts lie a quarter of a row inside 0 and 1."""
        below = np.concatenate([[0], np.cumsum(np.bincount(self.band[mine], minlength=self.bands))])
        return np.clip(below, 0.25, below[-1] - 0.25) / below[-1]

    def _marginal(self, mine: Flags | slice) -> tuple[Floats, Floats]:
        """A grid of latent values, and the share of these rows that the model puts below each."""
        location, spread = (part[mine] for part in self._latent())
        cell = _coarse(location, 32) * 5 + _coarse(spread, 5)
        counts = np.bincount(cell)
        parts = (location, spread**2 + location**2)
        location, squares = (np.bincount(cell, part)[counts > 0] / counts[counts > 0] for part in parts)
        spread = np.sqrt(squares - location**2)  # with that of the locations in a cell
        grid = np.linspace((location - 5 * spread).min(), (location + 5 * spread).max(), 128)
        share = ndtr((grid[:, None] - location) / spread) @ counts[counts > 0] / counts.sum()
        return grid, np.clip(share, 1e-15, 1 - 1e-15)

    def _latent(self) -> tuple[Floats, Floats]:
        return self.location.values + self.offset, spread_of(self.log_spread.values)


def _coarse(values: Floats, steps: int) -> Integers:
    return ((values - values.min()) * ((steps - 1e-3) / (np.ptp(values) + 1e-9))).astype(np.intp)
