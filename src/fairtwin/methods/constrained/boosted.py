"""A blind model from the user's own LightGBM or XGBoost settings.

A penalty alone does not train trees well: a tree cannot see that its step moves a person and their twin alike, and
whatever noise it fits becomes a gap between the two. So the trees, grown on people and twins together, first learn the
fair scorecard's scores. They learn from the targets too, as far as the tolerance leaves room. Their weights are then
solved for like a scorecard's points, so that the tolerance is met and the scores are calibrated.
"""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fairtwin.adapters.growing import Grower, Grown, grower_of, leaves_of, opened
from fairtwin.arrays import Floats, Integers
from fairtwin.errors import FairtwinError
from fairtwin.measure.figures import rank_gap
from fairtwin.methods.base import Problem, Target
from fairtwin.methods.constrained.frontier import Frontier
from fairtwin.methods.terms import CoefficientPrior
from fairtwin.methods.trial import ONE_IN, Trial
from fairtwin.scoring.base import Scorer
from fairtwin.scoring.boosted import Boosted, as_matrix, with_missing
from fairtwin.scoring.learners import Ordinary
from fairtwin.scoring.scorecards import Scorecard
from fairtwin.tables.rows import Rows
from fairtwin.tables.splits import deal

MOST_BLOCKS = 120  # of trees that share a weight
BLANKED_SHARE = 0.15
SAFE_SHARE = 0.2  # of the rounds
SMOOTH_SHARE = 0.4  # of the rounds, which learn from the scorecard alone. A tight tolerance can fall back on those.
WATCHED = 2000  # pairs, by which growing is steered
WEIGHT_PRECISION = 10.0
AIM, RESPONSE = 0.9, 0.1  # the share of the tolerance that growing aims for, and how fast it reacts


class Guide(NamedTuple):
    """Two scorecards of the same rows."""

    fair: Scorecard
    free: Scorecard


class TreeInputs(NamedTuple):
    """What a blind model's trees read, and what grows them."""

    columns: tuple[str, ...]
    categories: tuple[str, ...]
    blanks: Floats
    grower: Grower

    @classmethod
    def of(cls, problem: Problem) -> "TreeInputs":
        schema = problem.table.schema
        columns = tuple(name for name in schema.names if name in problem.table.values and name not in problem.unread)
        categories = tuple(name for name in columns if name in schema.categories)
        levels = (schema[name].levels for name in columns)
        blanks = np.array([each.index(None) if None in each else np.nan for each in levels])
        grower = grower_of(problem.estimator, schema.names, columns, categories, problem.monotone, problem.seed)
        found = cls(columns, categories, blanks, grower)
        return found._replace(grower=replace(grower, rounds=found._best_round(problem))) if grower.patience else found

    def _best_round(self, problem: Problem) -> int:
        """Where ordinary trees with these settings stop, on a fifth of the rows. Fair trees then grow as many."""
        target = problem.target
        is_held = deal(ONE_IN, problem.seed, target.values, person=problem.table.person) == 0
        start = target.loss.link(np.average(target.truth, axis=0, weights=target.loss_weight)[None])
        weight = (target.loss_weight * ~is_held)[:, None]
        losses: list[float] = []

        def objective(raw: Floats) -> tuple[Floats, Floats]:
            losses.append(float((target.loss_weight * is_held) @ target.loss.value(target.truth, raw + start)))
            if len(losses) - 1 - np.argmin(losses) >= self.grower.patience:
                raise StopIteration
            fitted = target.loss.mean(raw + start)
            curvature = weight * target.loss.curvature(target.truth, fitted) + 1e-6
            return weight * target.loss.gradient(target.truth, fitted), curvature

        with suppress(StopIteration):
            stages = [(self.matrix(Rows(problem.table.values)), self.grower.rounds)]
            self.grower.grow(stages, objective, target.loss.outputs)
        return max(int(np.argmin(losses)), 1)

    def matrix(self, rows: Rows) -> Floats:
        return with_missing(as_matrix(rows, self.columns, self.categories), self.blanks)


class BoostedFamily:
    overfits = True

    def __init__(self, problem: Problem, trial: Trial, tolerance: float, guide: Guide) -> None:
        self.trial = trial
        self.guide = guide
        self.problem = problem
        self.columns, self.categories, self.blanks, grower = TreeInputs.of(problem)
        if grower.is_monotone and problem.target.loss.outputs > 1:
            raise FairtwinError(
                "With several classes, a booster cannot keep a class's chance monotone. "
                "Leave `estimator` out, and state `monotone` for the scorecard."
            )
        self.library = grower.library
        self.text, self.values, counts = self._grow(grower, tolerance)
        self.booster = opened(self.library, self.text)
        trees = len(self.values)
        outputs = problem.target.loss.outputs
        rounds = -(-trees // outputs)
        blocks = min(rounds, max(MOST_BLOCKS // outputs, 1))
        self.block = np.arange(trees) // outputs * blocks // rounds * outputs + np.arange(trees) % outputs
        self.values /= max(float(self.features(trial.fitted)[:, 1::outputs].sum(axis=1).std()), 1e-12)
        # The weights may all move together, as calibration needs, but only evidence pulls them apart.
        apart = np.kron(np.eye(blocks) - 1 / blocks, np.eye(outputs))
        precision = np.pad(WEIGHT_PRECISION * apart, (1, 0)) + 1e-3 * np.eye(len(apart) + 1)
        self.prior = CoefficientPrior(precision, [], np.array([0, *[grower.is_monotone] * len(apart)], dtype=int))
        self.is_safe = ~np.isin(np.arange(len(precision)), 1 + self.block[sum(counts[:-1]) :])

    def everyone(self, scorer: Scorer) -> Floats:
        return self.trial.scores(scorer, self.trial.rows)

    def features(self, people: Integers, twins: Rows | None = None) -> Floats:
        rows = Rows(self.problem.table.values).take(people) if twins is None else twins
        found = leaves_of(self.booster, with_missing(as_matrix(rows, self.columns, self.categories), self.blanks))
        features = np.zeros((self.block.max() + 2, len(people)))
        features[0] = 1
        for block, values, leaf in zip(self.block, self.values, found.T, strict=True):
            features[block + 1] += values[leaf]
        return np.ascontiguousarray(features.T)

    def unseen_features(self) -> Floats:
        return self.features(self.trial.held)

    def scorer(self, coefficients: Floats, frontier: Frontier, tolerance: float) -> Scorer:
        target = self.problem.target
        weights = frontier.in_own_units(coefficients)
        leaves = self.values[..., None] * weights[self.block + 1, None]
        leaves[0] += weights[0]
        return Ordinary(
            Boosted(self.library, self.text, self.columns, self.categories, leaves, target.loss, self.blanks)
        )

    def _grow(self, grower: Grower, tolerance: float) -> Grown:
        training = self.trial.fitted
        choosing = self.trial.choosing
        some = np.arange(0, len(choosing.people), -(-len(choosing.people) // WATCHED))
        problem, rng = self.problem, np.random.default_rng(self.problem.seed)
        rows = Rows(problem.table.values).take(training)
        parts = (rows, self.trial.penalised.twins, choosing.twins.take(some))
        people, twins, watched = (as_matrix(each, self.columns, self.categories) for each in parts)
        # Some people come again with one cell blank. Otherwise a blank that training lacks would be read as zero.
        blanked = people[rng.permutation(len(people))[: int(BLANKED_SHARE * len(people))]]
        blanked[np.arange(len(blanked)), rng.integers(len(self.columns), size=len(blanked))] = np.nan
        matrix = np.vstack([people, twins, blanked, watched])
        seen = Rows({name: matrix[:, [place]] for place, name in enumerate(self.columns)})
        fair, free = (
            problem.target.standardised(card.raw(each)[:, 0])
            for card, each in zip(self.guide, (seen, rows), strict=True)
        )
        paired = np.searchsorted(training, choosing.people[some])
        objective = _Objective(
            problem.target, training, fair, free, paired, tolerance, int(SMOOTH_SHARE * grower.rounds)
        )
        return grower.grow(self._stages(with_missing(matrix, self.blanks), grower.rounds), objective, fair.shape[1])

    def _stages(self, matrix: Floats, rounds: int) -> list[tuple[Floats, int]]:
        """The first trees see only the columns that twins keep, so that some skill is left at any tolerance."""
        kept = np.isin(self.columns, self.trial.kept_columns)
        first = int(SAFE_SHARE * rounds) if kept.any() else 0
        return [(np.where(kept, matrix, 0), first)] * (first > 0) + [(matrix, rounds - first)]


class _Objective:
    """A blend of two losses, over rows that are the people, then others, then the twins of `paired` people.

    One is the distance to the fair scorecard. The other is the loss of the targets, offset by what that scorecard gave
    up to be fair. After the `smooth_rounds`, its share rises in each round that ends within the tolerance, and falls in
    the others. Those last twins only measure the gap: trees that learned from them would look smoother than they are.
    """

    def __init__(
        self,
        target: Target,
        people: Integers,
        fair: Floats,
        free: Floats,
        paired: Integers,
        tolerance: float,
        smooth_rounds: int,
    ) -> None:
        self.truth = target.truth[people]
        self.weight = target.loss_weight[people, None]
        self.loss = target.loss
        self.paired = paired
        self.aim = max(AIM * tolerance, 1e-3)
        self.fair = fair - fair[: len(people)].mean(axis=0)
        self.offset = free - self.fair[: len(people)]
        self.share = 0.0
        self.smooth_rounds = smooth_rounds

    def __call__(self, raw: Floats) -> tuple[Floats, Floats]:
        people = raw[: len(self.truth)]
        watched = slice(-len(self.paired), None)
        self.smooth_rounds -= 1
        if self.smooth_rounds < 0:
            gap = rank_gap(people[self.paired], raw[watched], people[:: -(-len(people) // WATCHED)])
            self.share = float(np.clip(self.share + RESPONSE * (1 - gap / self.aim), 0, 1))
        fitted = self.loss.mean(people + self.offset)
        floor = 0 if self.loss.is_quadratic else 1e-3
        own_curvature = self.weight * (self.loss.curvature(self.truth, fitted) + floor)
        curvature = np.tile((1.02 - self.share) * own_curvature.mean(axis=0), (len(raw), 1))
        curvature[watched] *= 1e-6
        gradient = curvature * (raw - self.fair)
        gradient[: len(people)] += self.share * self.weight * self.loss.gradient(self.truth, fitted)
        curvature[: len(people)] += self.share * own_curvature
        return gradient, curvature
