"""Gaps between real groups that are alike in the held columns, and twins that are made to answer to them.

A fair score has the same mean rank in every group, among people who are alike in the columns that twins keep. Twins
can miss a gap there, since each column's effect is shrunk toward zero. What they miss is added to their ranks.

A fit measures this at every step, so the gaps here are fixed weighted sums of the ranks. Those of `bounds` fit a
regression to each score.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import special

from fairtwin.arrays import Floats, Integers
from fairtwin.measure.intervals import Mean, Z, widening
from fairtwin.measure.replicates import Sample
from fairtwin.tables.weights import as_evidence

LEAST_ROWS = 30  # a contrast of groups that rests on fewer is not judged
CURVE_KNOTS = 100
CHANCE_ENTRY = 0.05  # that any feature is taken to tell groups apart, where none does


@dataclass(frozen=True, eq=False)
class Balance:
    """The groups' coefficients in a regression on the group and some terms. Values have shape (rows, outputs)."""

    directions: Floats  # (groups, contrasts), orthonormal: the ways to compare groups that the rows can tell
    information: Floats  # (contrasts,), in rows
    weights: Floats  # (contrasts, rows): a contrast is this weighted sum of the values
    span: Floats  # (terms + contrasts, rows), orthonormal, after each row is scaled by `root`
    root: Floats  # of the rows' weights
    repeats: float  # rows to a person

    @classmethod
    def of(cls, people: Sample, groups: int, terms: Floats) -> Self:
        """`terms`, of shape (rows, terms), include a constant. With that alone, groups are compared as they are."""
        root = np.sqrt(as_evidence(people.weight))[:, None]
        repeats = len(people) / people.count(np.arange(len(people)))
        held = _orthonormal(root * terms, 1e-3)[0]
        flags = root * (people.group[:, None] == np.arange(groups))
        left, directions, information = _orthonormal(flags - held @ (held.T @ flags), LEAST_ROWS * repeats)
        span = np.ascontiguousarray(np.hstack([held, left]).T, dtype=np.float32)
        return cls(directions, information, (root * left / np.sqrt(information)).T, span, root, repeats)

    def means(self, values: Floats) -> Floats:
        """How far each group lies above the groups' mean, of shape (groups, outputs)."""
        return self.directions @ (self.weights @ values)

    def deviation(self, values: Floats) -> Floats:
        """Of the regression's residuals, for each output."""
        scaled = (self.root * values).astype(np.float32)
        residuals = scaled - self.span.T @ (self.span @ scaled)
        return np.sqrt(self.repeats * np.sum(residuals**2, axis=0, dtype=float) / max(len(values) - len(self.span), 1))

    def errors(self, values: Floats) -> Floats:
        """The standard errors of `means`."""
        return np.sqrt(self.directions**2 @ (1 / self.information))[:, None] * self.deviation(values)

    def trust(self, means: Floats, values: Floats) -> float:
        """James and Stein's factor for `means`, which have the errors of `values`. It is 1 for up to three groups."""
        spare = len(self.information) - 2
        if spare <= 0:
            return 1.0
        statistic = self.information @ (self.directions.T @ means) ** 2 / (self.deviation(values) ** 2 + 1e-12)
        return max(1 - spare / max(float(statistic.mean()), 1e-12), 0.0)

    def judged(self, means: Floats) -> Floats:
        """The part of some groups' means that the rows can tell."""
        return self.directions @ (self.directions.T @ means)

    def likely_range(self, values: Floats) -> float:
        """The distance from the lowest group to the highest, without what chance adds to it among many."""
        means = self.means(values)
        return self.trust(means, values) * float(np.ptp(means, axis=0).max())

    def smoothed(self, features: Floats) -> Self:
        """With each row's weights as the few `features` that clearly tell the groups apart predict them.

        Among many features, some differ between the groups by chance. A fit can use those to hide a gap from `means`,
        but not from these.
        """
        held = self.span[: -len(self.information)]
        scaled = np.multiply(features, self.root, dtype=np.float32)
        scaled -= held.T @ (held @ scaled)
        flags = self.span[len(held) :]
        entry = self.repeats * special.chdtri(len(flags), CHANCE_ENTRY / features.shape[1]) / len(features)
        chosen = _stepwise((scaled.T @ scaled).astype(float), (flags @ scaled).astype(float), entry)
        basis = _orthonormal(scaled[:, chosen].astype(float), 1e-3)[0]
        return replace(self, weights=(flags @ basis) @ basis.T * self.root.T / np.sqrt(self.information)[:, None])

    def sure_range(self, values: Floats, share: float = 1.0) -> float:
        """What is left of that distance beyond its sampling error, or a `share` of that."""
        means = self.means(values)
        margins = share * Z * widening(len(self.information), 0.05) * self.errors(values)
        return max(float(np.max((means - margins).max(axis=0) - (means + margins).min(axis=0))), 0.0)


def _stepwise(gram: Floats, moments: Floats, entry: float) -> list[int]:
    """Forward selection, of features that each lower some targets' sum of squares by more than `entry`."""
    least = 1e-3 * gram.diagonal() + 1e-3  # below this, a feature only repeats those that are in
    chosen: list[int] = []
    while True:
        sizes = gram.diagonal()
        gains = np.where(sizes > least, np.sum(moments**2, axis=0) / np.maximum(sizes, least), 0)
        if gains[best := int(gains.argmax())] <= entry:
            return chosen
        chosen.append(best)
        along = gram[best] / gram[best, best]
        moments = moments - np.outer(moments[:, best], along)
        gram = gram - np.outer(gram[best], along)


def _orthonormal(columns: Floats, least: float) -> tuple[Floats, Floats, Floats]:
    """A basis of the columns' span, with its directions among them and their sums of squares, of at least `least`."""
    sizes, directions = np.linalg.eigh(columns.T @ columns)
    kept = sizes >= least
    return columns @ (directions[:, kept] / np.sqrt(sizes[kept])), directions[:, kept], sizes[kept]


@dataclass(frozen=True, eq=False)
class Moves:
    """People who each have one twin, in the group `into`."""

    people: Sample
    into: Integers
    groups: int

    def across(self, by_group: Floats) -> Floats:
        """Each twin's group's values, less the person's group's."""
        starts, ends, kind = self._kinds
        return (by_group[ends] - by_group[starts]).take(kind, axis=0)

    def by_group(self, changes: Floats, scale: Floats | float = 1.0) -> Floats:
        """The values for each group from which `across` comes nearest to each pair's `changes`, times its `scale`."""
        return (self._least_squares * scale).astype(changes.dtype) @ changes

    @cached_property
    def _kinds(self) -> tuple[Integers, Integers, Integers]:
        """The two groups of each kind of move, and each pair's kind."""
        kinds, kind = np.unique(self.people.group * self.groups + self.into, return_inverse=True)
        return kinds // self.groups, kinds % self.groups, kind

    @cached_property
    def _least_squares(self) -> Floats:
        """Of shape (groups, pairs)."""
        steps = self.across(np.eye(self.groups))
        weighted = steps.T * self.people.weight
        return np.linalg.pinv(weighted @ steps, 1e-9, hermitian=True) @ weighted


@dataclass(frozen=True, eq=False)
class RankCurve:
    """Ranks as a continuous function of raw scores, so that a slight shift does not move people across a whole tie."""

    raw: Floats  # increasing
    ranks: Floats

    @classmethod
    def of(cls, raw: Floats, ranks: Floats) -> Self:
        """From everyone's. Both rise together, so their quantiles match."""
        some = slice(None, None, -(-len(raw) // (20 * CURVE_KNOTS)))
        places = np.linspace(0, len(raw[some]) - 1, CURVE_KNOTS).astype(int)
        knots, first = np.unique(np.sort(raw[some])[places], return_index=True)
        return cls(knots, np.sort(ranks[some])[places][first])

    @cached_property
    def density(self) -> float:
        """The mean slope, over the people."""
        reach = max(float(np.ptp(self.raw)), 1e-9) / CURVE_KNOTS
        shifted = self.shifting(self.ranks)
        moved = shifted(reach) - shifted(-reach)
        return max(float(np.average(moved, weights=np.gradient([0, *self.ranks, 1])[1:-1])), 1e-3) / (2 * reach)

    def shifting(self, ranks: Floats) -> Callable[[Floats | float], Floats]:
        """What these ranks become when their raw scores move by so much."""
        raw = np.interp(ranks, self.ranks, self.raw)
        beyond = ranks - np.clip(ranks, self.ranks[0], self.ranks[-1])
        return lambda by: beyond + np.interp(raw + by, self.raw, self.ranks)


@dataclass(frozen=True, eq=False)
class PairedRanks:
    """The ranks of those people and of their twins, each of shape (pairs, outputs)."""

    moves: Moves
    own: Floats
    twins: Floats

    def gap(self, members: Integers | slice = slice(None)) -> Mean:
        """The rank gap, in the worst output."""
        return max((self.moves.people.mean(each, members) for each in self._distances.T), key=lambda mean: mean.value)

    def flips(self, cut: float) -> float:
        """The share of decisions that flip at cut-offs near this rank, as the rank gap that usually goes with it."""
        reach = min(cut, 1 - cut) / 2
        own, twins = (np.clip(each[:, 0], cut - reach, cut + reach) for each in (self.own, self.twins))
        return self.moves.people.mean(np.abs(twins - own)).value / (2 * reach) / (6 * cut * (1 - cut))

    @cached_property
    def shifts(self) -> Floats:
        """How far being in each group raises a twin's rank, of shape (groups, outputs)."""
        return self.moves.by_group(self.twins - self.own)

    def moved(self, by_group: Floats, curves: Sequence[RankCurve]) -> "PairedRanks":
        """With `shifts` raised by these, through one shift of the raw scores for each group."""
        outputs = [curve.shifting(ranks) for curve, ranks in zip(curves, self.twins.T, strict=True)]

        def at(raw: Floats) -> PairedRanks:
            moved = zip(outputs, self.moves.across(raw).T, strict=True)
            return replace(self, twins=np.column_stack([shifted(by) for shifted, by in moved]))

        density = np.array([curve.density for curve in curves])
        first = by_group / density
        return at(first + (self.shifts + by_group - at(first).shifts) / density)

    def missed(self, balance: Balance, ranks: Floats) -> tuple[Floats, float]:
        """What the twins miss of the real groups' gaps in `ranks`, and how far that is to be trusted."""
        missed = balance.means(ranks) - balance.judged(self.shifts)
        return missed, balance.trust(missed, ranks)

    def answering(self, balance: Balance, ranks: Floats, curves: Sequence[RankCurve]) -> "PairedRanks":
        missed, trust = self.missed(balance, ranks)
        return self.moved(trust * missed, curves)

    def highest_gap(self, balance: Balance, ranks: Floats, curves: Sequence[RankCurve]) -> float:
        """The top of the rank gap's interval, with the real groups' gaps at the worse end of theirs."""
        lean = np.sign(balance.judged(self.shifts).round(12))
        return self.moved(Z * lean * balance.errors(ranks), curves).gap().estimate()["high"]

    @cached_property
    def _distances(self) -> Floats:
        return np.abs(self.twins - self.own)
