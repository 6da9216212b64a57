"""Continuous columns: a twin keeps the person's conditional rank."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from math import prod
from typing import Self

import numpy as np
from scipy.special import ndtri

from fairtwin.arrays import Floats, Integers, clipped, interpolate
from fairtwin.causal.mechanisms.base import by_group, first_alike
from fairtwin.causal.mechanisms.scales import Scale, fixed_scales, learn_scale
from fairtwin.causal.mechanisms.shapes import NORMAL, SCORES, fit_shapes, fit_tails, log_evidence
from fairtwin.gam.axes import Axis, cells
from fairtwin.gam.boosting import Trees, boost
from fairtwin.gam.design import Design
from fairtwin.gam.model import GAM
from fairtwin.gam.outcome import fit_gam
from fairtwin.gam.predictor import LinearPredictor
from fairtwin.gam.varying import LEAST_DISPERSION
from fairtwin.tables.rows import Rows

LEAST_TREE_GAIN = 0.002
LEAST_ROWS_TO_LEARN_SCALE = 300
HOPELESS = 0.12  # log likelihood a row, by which a scale is too far behind to be worth a full fit
SPREAD_LIMIT = 4.0


@dataclass(frozen=True, eq=False)
class LocationScale:
    """`h(value) = location(parents) + exp(log_spread(parents)) * Q_group(noise)`, with standard normal noise.

    The scale `h` and each group's shape `Q` are increasing, so the value fixes the noise.
    """

    scale: Scale
    location: GAM
    log_spread: GAM
    group_axes: tuple[Axis, ...]
    shapes: Floats  # (groups, len(SCORES))

    @property
    def uniforms(self) -> int:
        return 0

    @property
    def reads(self) -> set[str]:
        return self.location.reads | self.log_spread.reads

    @cached_property
    def _shape_of(self) -> Integers:
        return first_alike(self.shapes)

    def abduct(self, parents: Rows, values: Floats, uniforms: Floats) -> Floats:
        residual = (self.scale(values) - self.location(parents)) / spread_of(self.log_spread(parents))
        groups = self._shape_of[cells(parents, self.group_axes)]
        noise = by_group(lambda r, group: interpolate(r, self.shapes[group], SCORES), residual, groups)
        if uniforms.shape[-1]:
            noise = np.where(np.isnan(values), ndtri(uniforms[..., 0]), noise)
        return noise[..., None]

    def replay(self, parents: Rows, noise: Floats) -> Floats:
        groups = self._shape_of[cells(parents, self.group_axes)]
        residual = by_group(lambda z, group: interpolate(z, SCORES, self.shapes[group]), noise[..., 0], groups)
        return self.scale.inverse(self.location(parents) + spread_of(self.log_spread(parents)) * residual)

    def features(self, noise: Floats) -> Floats:
        return noise

    def redrawn(self, rng: np.random.Generator, sign: float) -> Self:
        return replace(self, location=self.location.redrawn(rng, sign), log_spread=self.log_spread.redrawn(rng, sign))


def spread_of(log_spread: Floats) -> Floats:
    return np.exp(clipped(log_spread, -SPREAD_LIMIT, SPREAD_LIMIT))


def fit_location_scale(design: Design, values: Floats, seed: int) -> LocationScale:
    best = _on_best_scale(design, values, (False, True))
    best.finish(seed)
    shapes = fit_shapes(best.residuals, best.groups, prod(axis.size for axis in design.group_axes))
    location, log_spread = best.location.fitted(best.trees), best.log_spread.fitted()
    return LocationScale(best.scale, location, log_spread, design.group_axes, shapes)


def fit_additive_noise(design: Design, values: Floats) -> LocationScale:
    """Least squares, with one spread and one shape for everyone."""
    scale = fixed_scales(values)[0]
    scale = scale.standardised(float(scale(values).mean()), float(scale(values).std()))
    spread = LinearPredictor(design, keep_plain=False).fitted()
    return LocationScale(scale, fit_gam(design, scale(values), 0), spread, (), SCORES[None])


def evidence_of(design: Design, values: Floats) -> float:
    """How well the mechanism explains `values`: a log likelihood, less the cost of its complexity."""
    return _on_best_scale(design, values, (False,)).evidence


def _on_best_scale(design: Design, values: Floats, learned: tuple[bool, ...]) -> "_LocationScaleFit":
    """Fit on the fixed scales and then, unless one of them leaves plain normal noise, on learned ones."""
    scales = [_in_units_of_noise(design, values, scale) for scale in fixed_scales(values)]
    rough = np.array([scale.log_slope(values).mean() for scale in scales])  # a plain regression's log likelihood
    fits = (_LocationScaleFit(design, values, scale) for scale in compress(scales, rough > rough.max() - HOPELESS))
    best = max(fits, key=lambda fit: fit.evidence)
    for bumps in learned:
        if len(values) >= LEAST_ROWS_TO_LEARN_SCALE and not best.is_plain:
            scale, parameters = learn_scale(values, design.matrix(best.location.terms), best.groups, bumps=bumps)
            scale = _in_units_of_noise(design, values, scale)
            rival = _LocationScaleFit(design, values, scale, 4 + 2 * parameters, after=best)
            best = max(best, rival, key=lambda fit: fit.evidence)
    return best


class _LocationScaleFit:
    """Location and spread on one scale, by Fisher scoring under Student's t.

    Derivatives are rescaled by their sandwich factor, so that terms are chosen at the right
    rate when the noise is not t at all. A fit that comes `after` one on another scale starts from its terms.
    """

    def __init__(
        self, design: Design, values: Floats, scale: Scale, cost: float = 0, after: Self | None = None
    ) -> None:
        self.design, self.groups = design, design.groups()
        self.scale = scale
        self.target = self.scale(values)
        self.location = LinearPredictor(design)
        self.log_spread = LinearPredictor(design, keep_plain=False, pairs=False, most_variance=10)
        self.trees: Trees | None = None
        self.freedom, self.width = NORMAL, 1.0
        if after:
            self.location.start_from(after.location)
        self.location.step(_winsorised(self.target), np.ones(design.size))
        for _ in range(2):
            self._move_location(search=not after)
        self._move_spread(search=True)
        if after or len(self.log_spread.terms) > 1 or self.freedom < NORMAL:
            self._move_spread(search=False)
            self._move_location(search=True)
            self._move_spread(search=True)
        residuals = self._standardised()
        noise = log_evidence(residuals, self.groups, self.freedom)
        jacobian = self.scale.log_slope(values).sum() - np.log(self.width * spread_of(self.log_spread.values)).sum()
        self.evidence = noise + jacobian - self.location.complexity - self.log_spread.complexity - cost
        normal = -np.sum(residuals**2 + np.log(2 * np.pi)) / 2
        spread_by_group = all(set(term.axes) <= set(design.group_axes) for term in self.log_spread.terms)
        self.is_plain = spread_by_group and noise < normal + 1  # no other scale could do better

    @property
    def residuals(self) -> Floats:
        return (self.target - self.location.values) / spread_of(self.log_spread.values)

    def finish(self, seed: int) -> None:
        if len(self.location.terms) > len(self.location.kept) or not self.is_plain:
            self._move_location(search=True)
            self._move_spread(search=True)
            self._move_location(search=False)
        if self.location.vary(self._location_derivatives, self._move_location):
            for search in (True, True, False):
                self._move_spread(search=search)
                self._move_location(search=False)
        gradient, weight = self._location_derivatives()
        self.trees = boost_residual(self.design, gradient, weight, seed)
        if self.trees:
            self.target = self.target - self.trees(self.design.rows).ravel()
            for search in (True, False, True):
                self._move_spread(search=search)

    def _standardised(self) -> Floats:
        residuals = self.residuals
        self.freedom, self.width = fit_tails(residuals)
        self.width = max(self.width, 1e-3)
        return residuals / self.width

    def _location_derivatives(self) -> tuple[Floats, Floats]:
        r = self._standardised()
        nu, spread = self.freedom, self.width * spread_of(self.log_spread.values)
        pull = (nu + 1) * r / (nu + r**2)
        slope = max(float(np.mean((nu + 1) * (nu - r**2) / (nu + r**2) ** 2)), 0.1)
        sandwich = slope / max(float(np.mean(pull**2)), 0.1)
        return sandwich * pull / spread, sandwich * slope / spread**2

    def _move_location(self, *, search: bool) -> None:
        self.location.step(*self._location_derivatives(), search=search)

    def _move_spread(self, *, search: bool) -> None:
        squares = self._standardised() ** 2
        nu = min(self.freedom, 30)  # one wild row must not decide the spread
        pull = (nu + 1) * squares / (nu + squares)
        slope = max(float(np.mean(2 * nu * pull / (nu + squares))), 0.1)
        sandwich = slope / max(float(pull.var()), 0.1)
        self.log_spread.step(sandwich * (pull - pull.mean()), np.full(len(pull), sandwich * slope), search=search)


def boost_residual(design: Design, gradient: Floats, weight: Floats, seed: int) -> Trees | None:
    """Trees for one more Newton step of a location."""
    axes = design.tree_axes
    if design.linear or len(axes) < 2 or np.mean(gradient**2 / weight) < LEAST_DISPERSION:
        return None
    start = np.zeros((design.size, 1))
    return boost(
        design.rows, axes, gradient / weight, start=start, weight=weight, least_gain=LEAST_TREE_GAIN, seed=seed
    )


def _in_units_of_noise(design: Design, values: Floats, scale: Scale) -> Scale:
    """Centre and stretch a scale so that the priors on coefficients mean the same in any units."""
    heights = scale(values)
    centre, deviation = float(np.median(heights)), float(_winsorised(heights).std() or heights.std())
    target, rough = _winsorised((heights - centre) / deviation), LinearPredictor(design)
    rough.step(target, np.ones(design.size))
    return scale.standardised(centre, deviation * max(float(np.std(target - rough.values)), 0.01))


def _winsorised(values: Floats) -> Floats:
    low, high = np.quantile(values, [0.02, 0.98])
    return np.clip(values, 1.5 * low - 0.5 * high, 1.5 * high - 0.5 * low)
