"""What a fair score is held to. Each constraint has figures, a limit, and a penalty that lowers them.

Figures are read off a `Standing`, so that any model can be judged by them. Penalties are for a linear score, and come
from other people's twins than the figures do.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import expit

from fairtwin.arrays import Flags, Floats, Integers, gram
from fairtwin.measure.balance import Balance
from fairtwin.methods.constrained.solver import Limit
from fairtwin.methods.pairs import CUTS, Pairs
from fairtwin.methods.trial import Standing, Trial

SOFTNESS = 0.05  # of the spread: a gap below this is penalised by its square
BALANCE = 14.0  # the weight of gaps in selection rate, without which what is left of the pairs' gaps favours one group
CUT_WIDTH = 0.1  # of the spread: how near a cut-off a score must be for a small change to cross it
RANK_NOISE = np.sqrt(1 - 3 / np.pi)  # of a mean rank's sampling error, the part that a normal score's mean lacks
FEW_GROUPS = 5  # of more, each is in so few of the pairs that it pays to pick those out
WHOLE = Limit()
RATIO = Limit(3.0)  # at the usual tolerance, two groups' rates may differ by 9% of the share that is selected
LOOSE_RATIO = Limit(5.0)  # 15%, for a blind score at a threshold that the user may never have chosen
FLIPS = Limit(5 / 3)  # a cut-off in a tail has about half as much again, however evenly the gap is spread
FAINT = Limit(1.2)  # where twins see a gap well, that figure is the rank gap over again, and must not lead
LEVEL = Limit(1 / 3)  # a score that reads the group can close the gap between real groups at next to no cost


@dataclass(frozen=True, eq=False)
class TrialFeatures:
    """A trial as the features of a linear score see it. Only those that are not safe are penalised."""

    trial: Trial
    everyone: Floats  # (rows, features)
    unsafe: Integers
    unsafe_features: Floats  # (rows, unsafe), centred
    penalised: Floats  # (pairs, unsafe): the twin's features, less the person's
    choosing: Floats  # (pairs, unsafe)

    @classmethod
    def of(cls, trial: Trial, everyone: Floats, is_safe: Flags, penalised: Floats, choosing: Floats) -> Self:
        """From the features of the trial's rows, and of the twins in its two sets of pairs."""
        unsafe = np.flatnonzero(~is_safe)
        features = everyone.take(unsafe, axis=1)

        def apart(twins: Floats, pairs: Pairs, dtype: type) -> Floats:
            return np.subtract(twins.take(unsafe, axis=1), features[trial.places(pairs.people)], dtype=dtype)

        centred = np.subtract(features, features.mean(axis=0, dtype=float), dtype=np.float32)
        rough = apart(penalised, trial.penalised, np.float32)
        return cls(
            trial, everyone.astype(float, copy=False), unsafe, centred, rough, apart(choosing, trial.choosing, float)
        )

    def scores(self, coefficients: Floats) -> "LinearScores":
        trial = self.trial
        raw = self.everyone @ coefficients
        twins = raw[trial.places(trial.choosing.people)] + self.choosing @ coefficients[self.unsafe]
        everyone, twins = (trial.problem.target.loss.mean(each.round(9)) for each in (raw, twins))  # ties stay ties
        return LinearScores(
            trial, trial.choosing, everyone, twins, self, coefficients, raw, is_safe=self.is_safe(coefficients)
        )

    def is_safe(self, coefficients: Floats) -> bool:
        return not coefficients[self.unsafe].any()

    def whole(self, matrix: Floats) -> Floats:
        """A penalty on the unsafe features, as one on them all."""
        found = np.zeros((self.everyone.shape[1],) * 2)
        found[np.ix_(self.unsafe, self.unsafe)] = matrix
        return found


@dataclass(frozen=True, eq=False)
class LinearScores(Standing):
    """With the slopes that penalties are made of. Raw scores are in units of their spread, which no figure reads."""

    layout: TrialFeatures
    coefficients: Floats
    raw: Floats

    @cached_property
    def spread(self) -> Floats:
        return np.maximum(self.raw.std(axis=0), 1e-12)

    @cached_property
    def standard(self) -> Floats:
        return self.raw / self.spread

    @cached_property
    def penalised(self) -> list["_Penalised"]:
        """Each set of the penalised pairs."""
        pairs = self.trial.penalised
        own = self.standard[self.trial.places(pairs.people)]
        found = []
        for place, balance, drawn in zip(pairs.places, self.trial.balances, self.as_drawn, strict=True):
            apart = self.layout.penalised[place]
            if balance:  # as `PairedRanks.answering` does in ranks
                density = self.density(own[place], self.changes(apart))[0].mean(axis=1)
                missed = self.rank_slopes(balance) - balance.judged(pairs.moves.by_group(apart, density))
                trust = drawn.missed(balance, self.ranks)[1]
                shifted = pairs.moves.across((trust * missed / density.mean()).astype(np.float32))
                apart = np.add(shifted, apart, out=shifted)
            found.append(_Penalised(self, pairs, own[place], apart, self.changes(apart)))
        return found

    def changes(self, apart: Floats) -> Floats:
        return apart @ (self.coefficients[self.layout.unsafe] / self.spread).astype(np.float32)

    def density(self, start: Floats, change: Floats | float) -> tuple[Floats, Floats]:
        """The density of scores over each move, which turns a gap in score into one in rank; and the rank midway."""
        low = start + np.minimum(change, 0) - SOFTNESS
        high = start + np.maximum(change, 0) + SOFTNESS
        below, above = (
            np.column_stack([np.searchsorted(ordered, end[:, output]) for output, ordered in enumerate(self._some.T)])
            / len(self._some)
            for end in (low, high)
        )
        return (above - below + 0.5 / len(self._some)) / (high - low), (below + above) / 2

    def rank_slopes(self, balance: Balance) -> Floats:
        """`slopes` of each group's mean rank."""
        return self.slopes(balance, self.ranks, self._own_density)

    def slopes(self, balance: Balance, values: Floats, derivative: Floats) -> Floats:
        """Of shape (groups, unsafe): times these coefficients, over their spread, they give the groups' mean `values`.

        For coefficients nearby they do so nearly, given each value's `derivative` in the row's standard score.
        """
        features = self.layout.unsafe_features
        weights = balance.weights * derivative
        tangent = balance.directions @ (weights.astype(np.float32) @ features)
        part = self.changes(features)
        missing = balance.means(values) - tangent @ (self.coefficients[self.layout.unsafe] / self.spread)
        moments = part.T @ part + len(part) * SOFTNESS**2 * np.eye(part.shape[1])
        return tangent + missing @ np.linalg.solve(moments, part.T @ features)

    def at(self, ranks: Floats) -> Floats:
        """The standard scores at these ranks, in the output that cut-offs apply to."""
        return np.quantile(self._some[:, self.trial.problem.scored_output], ranks)

    @cached_property
    def _some(self) -> Floats:
        return np.sort(self.standard[:: -(-len(self.standard) // 1000)], axis=0)

    @cached_property
    def _own_density(self) -> Floats:
        return self.density(self.standard, 0.0)[0].mean(axis=1)


@dataclass(frozen=True, eq=False)
class _Penalised:
    scores: LinearScores
    pairs: Pairs
    own: Floats  # standard scores
    apart: Floats
    change: Floats

    def distances(self, weight: Floats) -> Floats:
        """The matrix of a quadratic that touches the weighted rank gap (iteratively reweighted least squares).

        It is raised toward the ends, where a cut-off selects few people and each flip is a larger share of them. That
        costs next to no accuracy.
        """
        density, middle = self.scores.density(self.own, self.change)
        middle = np.clip(middle, 0.04, 0.96)
        reweighted = (density / (4 * middle * (1 - middle)) / (np.abs(self.change) + SOFTNESS)).mean(axis=1)
        share = self.pairs.moves.people.weight
        return gram(self.apart, weight * reweighted * share / share.sum())

    def flips(self, cut: float) -> Floats:
        """As `distances`, for the flips at one rank."""
        reweighted = self._crossings(np.array([cut]))[0] / (np.abs(self.change[:, 0]) + SOFTNESS)
        share = self.pairs.moves.people.weight
        return gram(self.apart, np.maximum(reweighted, 0) * share / share.sum() / (6 * cut * (1 - cut)))

    def _crossings(self, cuts: Floats) -> Floats:
        """For each of these ranks and each pair, the change in being above it, per unit of change in score."""
        output = self.scores.trial.problem.scored_output
        start = (self.own[:, output] - self.scores.at(cuts)[:, None]).astype(np.float32)
        change = np.where(np.abs(self.change[:, output]) < 1e-3, 1e-3, self.change[:, output])
        return (expit((start + change) / CUT_WIDTH) - expit(start / CUT_WIDTH)) / change

    def rate_slopes(self, cuts: Floats) -> Floats:
        """Of shape (cuts, groups, unsafe): how being in each group changes the share above each of these ranks."""
        weight = self.pairs.moves.people.weight
        toward = self.pairs.toward * (weight / weight.sum())
        toward = (toward / np.sqrt(np.abs(toward).sum(axis=1, keepdims=True))).astype(np.float32)
        crossings = self._crossings(cuts)
        if len(toward) <= FEW_GROUPS:
            return ((crossings[:, None] * toward).reshape(-1, len(weight)) @ self.apart).reshape(
                len(cuts), len(toward), -1
            )
        slopes = [
            (crossings.take(mine, axis=1) * each[mine]) @ self.apart.take(mine, axis=0)
            for each, mine in zip(toward, map(np.flatnonzero, toward), strict=True)
        ]
        return np.stack(slopes, axis=1)

    @cached_property
    def usual_rate_slopes(self) -> Floats:
        return self.rate_slopes(CUTS)


def _squares(slopes: Floats, weights: Any) -> Floats:
    """The matrix of a weighted sum of squares. The weights go with the first axis of `slopes`."""
    rows = (slopes.T * np.sqrt(BALANCE * weights)).T.reshape(-1, slopes.shape[-1]).astype(float)
    return rows.T @ rows


@dataclass(frozen=True)
class RankGap:
    """In each set of twins, for everyone and for each of several groups."""

    limit: Limit = WHOLE

    def figures(self, scores: Standing) -> Floats:
        return np.concatenate([scores.pairs.bounds(each) for each in scores.sets])

    def penalty(self, scores: LinearScores, multipliers: Floats) -> Floats:
        matrices = []
        for each, (overall, *by_part) in zip(scores.penalised, np.split(multipliers, len(scores.sets)), strict=True):
            weight = np.full(len(each.own), overall)
            for members, multiplier in zip(each.pairs.parts, by_part, strict=True):
                weight[members] += multiplier * len(weight) / len(members) / len(by_part)
            matrices.append(each.distances(weight) + _squares(each.usual_rate_slopes, overall / len(CUTS)))
        return scores.layout.whole(np.sum(matrices, axis=0))


@dataclass(frozen=True)
class LevelRates:
    """People's and their twins' selection rates at many cut-offs, as a mean could hide a wide gap at the top."""

    limit: Limit = WHOLE

    def figures(self, scores: Standing) -> Floats:
        return np.concatenate([scores.pairs.rate_gaps(each, CUTS)[1] for each in scores.sets])

    def penalty(self, scores: LinearScores, multipliers: Floats) -> Floats:
        slopes = np.concatenate([each.usual_rate_slopes for each in scores.penalised])
        return scores.layout.whole(_squares(slopes, multipliers / len(CUTS)))


@dataclass(frozen=True)
class Flips:
    """The decisions that flip at the model's own cut-off, as the rank gap that usually goes with so many."""

    limit: Limit = FLIPS

    def figures(self, scores: Standing) -> Floats:
        return np.array([each.flips(scores.cut_off.rank) if scores.cut_off else 0.0 for each in scores.sets])

    def penalty(self, scores: LinearScores, multipliers: Floats) -> Floats:
        if (cut := scores.cut_off) is None:
            return scores.layout.whole(np.zeros(1))
        weighed = zip(scores.penalised, multipliers, strict=True)
        return scores.layout.whole(np.sum([weight * each.flips(cut.rank) for each, weight in weighed], axis=0))


@dataclass(frozen=True)
class TwinRatio:
    """The gap between those rates at the model's own cut-off, over the share that it selects."""

    limit: Limit = RATIO

    def figures(self, scores: Standing) -> Floats:
        if (cut := scores.cut_off) is None:
            return np.zeros(len(scores.sets))
        return (
            np.concatenate([scores.pairs.rate_gaps(each, np.array([cut.rank]))[1] for each in scores.sets]) / cut.share
        )

    def penalty(self, scores: LinearScores, multipliers: Floats) -> Floats:
        if (cut := scores.cut_off) is None:
            return scores.layout.whole(np.zeros(1))
        slopes = np.concatenate([each.rate_slopes(np.array([cut.rank])) for each in scores.penalised])
        return scores.layout.whole(_squares(slopes / cut.share / self.limit.room, multipliers))


@dataclass(frozen=True)
class GroupRatio:
    """The gap between real groups' selection rates at the model's own cut-off, over the share that it selects."""

    balance: Balance
    limit: Limit = RATIO

    def figures(self, scores: Standing) -> Floats:
        if (cut := scores.cut_off) is None:
            return np.zeros(1)
        return np.array([self.balance.sure_range(cut.chances(scores.ranks)) / cut.share])

    def penalty(self, scores: LinearScores, multipliers: Floats) -> Floats:
        if (cut := scores.cut_off) is None:
            return scores.layout.whole(np.zeros(1))
        above = expit((scores.standard[:, 0] - scores.at(np.array(cut.rank))) / CUT_WIDTH)
        slopes = scores.slopes(self.balance, 1.0 * (scores.ranks > cut.rank), above * (1 - above) / CUT_WIDTH)
        return scores.layout.whole(_squares(slopes / cut.share / self.limit.room, multipliers))


@dataclass(frozen=True)
class GroupGap:
    """The gap between real groups' mean ranks."""

    balance: Balance
    limit: Limit = LEVEL
    chance: float = 0.0  # the share of its sampling error that is let pass

    def figures(self, scores: Standing) -> Floats:
        # The classes' ranks pull against each other, so gaps that are only chance cannot all be closed.
        found = self.balance.sure_range if scores.ranks.shape[1] > 1 else self.balance.likely_range
        return np.array([min(found(scores.ranks), self.balance.sure_range(scores.ranks, self.chance))])

    def penalty(self, scores: LinearScores, multipliers: Floats) -> Floats:
        return scores.layout.whole(_squares(scores.rank_slopes(self.balance) / self.limit.room, multipliers))


@dataclass(frozen=True, eq=False)
class FaintGap:
    """The rank gap that real groups show, without the chance differences that a blind score could hide it behind.

    Such a gap is spread over many columns, so the penalty is also on all that the score takes from the unsafe features.
    """

    smoothed: Balance
    covariance: Floats  # of the unsafe features
    limit: Limit = FAINT

    @classmethod
    def of(cls, balance: Balance, layout: TrialFeatures, free: Floats) -> Self:
        """A gap can be too faint to see in any one column, and still be plain in the `free` coefficients' score."""
        features = layout.unsafe_features
        smoothed = balance.smoothed(np.hstack([layout.everyone @ free, features], dtype=np.float32))
        return cls(smoothed, gram(features, np.full(len(features), 1 / len(features))))

    def figures(self, scores: Standing) -> Floats:
        moves = scores.pairs.moves
        gaps = np.abs(moves.across(self.smoothed.means(scores.ranks)))
        return np.average(gaps, axis=0, weights=moves.people.weight).max(keepdims=True)

    def penalty(self, scores: LinearScores, multipliers: Floats) -> Floats:
        variance = float(scores.changes(scores.layout.unsafe_features).var(axis=0).mean()) + SOFTNESS**2
        along = _squares(scores.rank_slopes(self.smoothed), multipliers)
        return scores.layout.whole(along + multipliers * self.figures(scores) / variance * self.covariance)


Held = RankGap | Flips | LevelRates | TwinRatio | GroupRatio | GroupGap | FaintGap


@dataclass(frozen=True)
class Fixed:
    """A constraint at one tolerance, however far a walk has come."""

    held: Held
    tolerance: float

    @property
    def limit(self) -> Limit:
        return Limit(0, self.held.limit.at(self.tolerance))

    def figures(self, scores: LinearScores) -> Floats:
        return self.held.figures(scores)

    def penalty(self, scores: LinearScores, multipliers: Floats) -> Floats:
        return self.held.penalty(scores, multipliers)


def constraints_of(trial: Trial, *, reads_groups: bool) -> list[Held]:
    """All that a tolerance stands for."""
    ratio = RATIO if reads_groups or trial.problem.selection_rate else LOOSE_RATIO
    found: list[Held] = [RankGap(), Flips(), TwinRatio(ratio)]
    if trial.balance:
        found.append(GroupRatio(trial.balance, ratio))
    if reads_groups:
        found.append(LevelRates())
    if reads_groups and trial.balance:
        found.append(GroupGap(trial.balance))
    return found


def constraints_of_mixture(trial: Trial) -> list[Held]:
    """Its groups are level in mean score, so their mean ranks still differ by chance.

    To close that gap would only trade one estimate of the group's effect for a noisier one.
    """
    found = constraints_of(trial, reads_groups=True)
    return [replace(each, chance=RANK_NOISE) if isinstance(each, GroupGap) else each for each in found]


def largest_rate_gap(scores: Standing) -> float:
    return max(float(scores.pairs.rate_gaps(each, CUTS)[0].max()) for each in scores.sets)
