"""Rows set aside, with their twins, on which a method's rank gap and accuracy are measured."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from fairtwin.arrays import Floats, Integers
from fairtwin.causal.engine import TwinSource, other_pairing
from fairtwin.causal.structure import Structure
from fairtwin.measure.balance import Balance, PairedRanks, RankCurve
from fairtwin.measure.figures import Population
from fairtwin.measure.ranks import CutOff, Ranking
from fairtwin.measure.replicates import Sample, posterior_draws
from fairtwin.measure.results import Results
from fairtwin.measure.skill import Predictions
from fairtwin.methods.base import Problem
from fairtwin.methods.learners import fit_learner
from fairtwin.methods.pairs import Pairs, under_each_order
from fairtwin.methods.terms import Terms, characteristics_of
from fairtwin.scoring.base import Scorer, score
from fairtwin.scoring.learners import Learner
from fairtwin.tables.rows import Rows
from fairtwin.tables.splits import validation_folds

ONE_IN = 5
VERSIONS = 6
LEAST_HELD, MOST_HELD = 10, 12_000
CHECKING_PAIRS, CHOOSING_PAIRS, PENALISED_PAIRS, DOUBTED_PAIRS = 4000, 6000, 10_000, 1800
MOST_FITTED = 50_000
LEAST_SELECTED = 0.01  # a threshold that sets fewer apart is not one that anybody uses


def _folds_of(problem: Problem, folds: int) -> Integers:
    members = problem.groups.of(problem.table.values)
    target = problem.target
    return validation_folds(
        members, target.values, folds, problem.seed, classify=bool(target.count), person=problem.table.person
    )


def _is_comparable(structure: Structure) -> bool:
    """Whether a fair score must treat groups alike at the same values of the columns that twins keep."""
    moving = set(structure.moving)
    follows = any(moving.intersection(parents) for name, parents in structure.parents.items() if name not in moving)
    return not structure.own_group_edges and not follows


class Trial:
    """The twins of some people are `penalised`, those of others are for `choosing` a model, and the `checking` ones,
    of the `held` rows, are only reported on. On a tiny table nothing can be spared, and each part is every row.

    Twins keep their rank within a band, unless it is `redrawn`. A score that reads the band needs that: the youngest
    over a cut would otherwise be scored as the youngest under it, and far from those just under it.
    """

    def __init__(self, problem: Problem, redrawn: Sequence[str] = ()) -> None:
        self.problem = problem
        self.redrawn = redrawn
        target = problem.target
        folds = max(ONE_IN, -(-len(problem.table) // MOST_HELD))
        fold_of = _folds_of(problem, folds)
        self.is_apart = bool(np.sum(fold_of == folds - 1) >= LEAST_HELD)
        self.held = np.flatnonzero((fold_of == folds - 1) | (not self.is_apart))
        self.train = np.flatnonzero((fold_of != folds - 1) | (not self.is_apart))
        # The training rows that a penalised model learns from, and then those with the held ones.
        self.fitted = np.sort(np.random.default_rng(problem.seed).permutation(self.train)[:MOST_FITTED])
        self.rows = np.union1d(self.fitted, self.held)
        self._chooses = fold_of[self.fitted] == folds - 2
        self.weight = None if target.weight is None else target.weight[self.held]
        self.orders = under_each_order(problem.data)
        self.rivals = other_pairing(self.orders[0], np.random.default_rng(problem.seed), VERSIONS)
        self.sources = [*([source] for source in self.orders), *([self.rivals] if self.rivals else [])]
        self._ordinary: Learner | None = None

    @cached_property
    def checking(self) -> Pairs:
        return self._pairs(self.sources, self.held, CHECKING_PAIRS)

    @cached_property
    def choosing(self) -> Pairs:
        return self._pairs(self.sources, self.fitted[self._chooses | (not self.is_apart)], CHOOSING_PAIRS)

    @cached_property
    def penalised(self) -> Pairs:
        return self._pairs(self.sources, self.fitted[~self._chooses | (not self.is_apart)], PENALISED_PAIRS)

    @cached_property
    def doubted(self) -> Pairs:
        """The held rows' twins under draws from the causal model's posterior, each for an equal part of the pairs."""
        versions = [
            self.orders[0].redrawn(np.random.default_rng([self.problem.seed, version.draw or 0]), version.sign)
            for version in posterior_draws(VERSIONS // 2, mirrored=True)
        ]
        return self._pairs([versions], self.held, DOUBTED_PAIRS)

    def _pairs(self, sources: list[list[TwinSource]], among: Integers, size: int) -> Pairs:
        return Pairs.draw(self.problem.data, self.problem.target.weight, sources, among, size, self.redrawn)

    def places(self, people: Integers) -> Integers:
        """Among `rows`."""
        return self._place[people]

    @cached_property
    def _place(self) -> Integers:
        place = np.zeros(len(self.problem.table), dtype=np.intp)
        place[self.rows] = np.arange(len(self.rows))
        return place

    @cached_property
    def people(self) -> Sample:
        """Of `rows`."""
        table = self.problem.table.take(self.rows)
        members = self.problem.groups.of(table.values)
        return Sample(self.rows, self.problem.target.share[self.rows], members, 0 * members, table.person)

    @cached_property
    def kept_columns(self) -> list[str]:
        """Those that twins keep by the assumptions, whatever effects the causal model found."""
        changed = {
            *self.problem.table.schema.protected,
            *self.redrawn,
            *(name for each in self.orders for name in each.structure.moving),
        }
        return [name for name in self.problem.table.values if name not in changed]

    @cached_property
    def balance(self) -> Balance | None:
        """The real groups among `rows`. None where even a fair score can set them apart, or they are too small."""
        if not _is_comparable(self.orders[0].structure):
            return None
        table = self.problem.table.take(self.rows)
        rows = Rows({name: table.values[name] for name in self.kept_columns if name not in table.schema.places})
        terms = np.ones((len(table), 1))
        if rows:
            terms = (
                Terms({}, list(characteristics_of(rows, table.schema.categories).values())).features(rows).astype(float)
            )
        found = Balance.of(self.people, len(self.problem.groups.counts), terms)
        return found if len(found.information) else None

    @property
    def balances(self) -> list[Balance | None]:
        """What each set of twins must answer to.

        Under another order, a kept column follows a moving one. Of several classes, no shift moves just one's ranks.
        """
        balance = self.balance if self.problem.target.loss.outputs == 1 else None
        return [balance if _is_comparable(versions[0].structure) else None for versions in self.sources]

    def fit_ordinary(self) -> Learner:
        """The unconstrained model of the training rows, fitted once."""
        if self._ordinary is None:
            self._ordinary = self.fit_learner(self.train)
        return self._ordinary

    def fit_learner(self, index: Integers) -> Learner:
        known = self.problem.target.known
        part = self.problem.take(index if known is None else index[known[index]])
        return fit_learner(part.estimator, part.table, part.design, part.target, part.seed)

    def halves(self) -> list[tuple[Integers, Integers]]:
        """Each half of the training rows, with the rest of them, which holds every group and class."""
        half = _folds_of(self.problem.take(self.train), 2)
        return [(self.train[half == number], self.train[half != number]) for number in (0, 1)]

    def scores(self, scorer: Scorer, people: Integers, rows: Rows | None = None) -> Floats:
        """The scores of some people or, given `rows`, of their twins."""
        table = self.problem.table.take(people)
        return score(scorer, table, Rows(table.values) if rows is None else rows, self.problem.groups, "")

    def standing(self, scorer: Scorer, pairs: Pairs, everyone: Floats | None = None) -> "Standing":
        """`everyone` has its scores of `rows`, if they are at hand."""
        everyone = self.scores(scorer, self.rows) if everyone is None else everyone
        return Standing(self, pairs, everyone, self.scores(scorer, pairs.people, pairs.twins))

    def ordering(self, everyone: Floats) -> float:
        """How well scores of `rows` put the targets in order, from 0 for a guess to 1."""
        target = self.problem.target
        return target.loss.ordering(Predictions.of(target.standard.values[self.rows], everyone, self.people.weight))

    def skill(self, scores: Floats, cut: float | None = None) -> dict[str, float]:
        """The loss's measures of skill, for scores on the held-out rows."""
        target = self.problem.target.take(self.held)
        if cut is None:
            cut = self.problem.threshold_of(Ranking.of(scores[:, 0], target.weight))
        if target.known is not None:
            scores = scores[target.known]
            target = target.take(np.flatnonzero(target.known))
        decision = 1.0 * (scores[:, 0] > cut) if target.loss.is_binary else None
        predictions = Predictions.of(target.values, scores, target.weight, decision)
        return {skill.name: skill.value(predictions) if self.is_apart else np.nan for skill in target.loss.skills}


@dataclass(frozen=True, eq=False)
class Standing:
    """Where one model's scores, each of shape (rows, outputs), put a trial's people and the twins of some pairs."""

    trial: Trial
    pairs: Pairs
    everyone: Floats  # of the trial's `rows`
    twins: Floats
    is_safe: bool = field(default=False, kw_only=True)  # it reads only columns that twins keep, so they miss nothing

    @property
    def own(self) -> Floats:
        """Of the pairs' people."""
        return self.everyone[self.trial.places(self.pairs.people)]

    @property
    def held(self) -> Floats:
        return self.everyone[self.trial.places(self.trial.held)]

    @cached_property
    def population(self) -> Population:
        return Population(Results.undecided(self.everyone), self.trial.people.weight)

    @cached_property
    def ranks(self) -> Floats:
        return self.population.ranks(self.population.results)

    @cached_property
    def curves(self) -> list[RankCurve]:
        raw = self.trial.problem.target.loss.link(self.everyone)
        return [RankCurve.of(*output) for output in zip(raw.T, self.ranks.T, strict=True)]

    @cached_property
    def as_drawn(self) -> list[PairedRanks]:
        """Each set of twins, as the causal model has it."""
        return self.pairs.ranked(self.own, self.twins, self.population)

    @cached_property
    def sets(self) -> list[PairedRanks]:
        """Each set, with what it misses of the gaps between real groups."""
        if self.is_safe:
            return self.as_drawn
        found = zip(self.as_drawn, self.trial.balances, strict=True)
        return [each.answering(balance, self.ranks, self.curves) if balance else each for each, balance in found]

    @property
    def gap(self) -> float:
        """The rank gap, in the worst set."""
        return max(each.gap().value for each in self.sets)

    @cached_property
    def cut_off(self) -> CutOff | None:
        """Where the model decides, if it does."""
        problem = self.trial.problem
        ranking = self.population.rankings[0]
        if problem.selection_rate:
            return ranking.cut_off(problem.selection_rate, high=problem.selects_high)
        below = ranking.below[np.searchsorted(ranking.distinct, problem.threshold, "right")]
        decides = problem.target.loss.is_binary and LEAST_SELECTED <= below <= 1 - LEAST_SELECTED
        return CutOff(float(below), problem.selects_high) if decides else None


@dataclass(frozen=True, eq=False)
class Fit:
    """A method's scorer, with what was measured of it."""

    scorer: Scorer
    standing: Standing | None = None  # of this very scorer, on the checking pairs; None if nothing was measured
    unseen: Floats | None = None  # the held-out rows' scores from before they joined training, if the method has them
    frontier: tuple[dict[str, float], ...] = ()
    tolerance: float | None = None  # that it kept
    basis: str | None = None  # why that one: "stated", "strength", "usual", "skill" or "ratio"
    impact_ratio: float | None = None  # the lowest among the trial's rows, if one was asked for

    def measured(self, trial: Trial, everyone: Floats | None = None, *, is_safe: bool = False) -> "Fit":
        return replace(self, standing=replace(trial.standing(self.scorer, trial.checking, everyone), is_safe=is_safe))

    @property
    def trial(self) -> Trial | None:
        return self.standing.trial if self.standing else None

    @property
    def rank_gap(self) -> float | None:
        return self.standing.gap if self.standing else None

    def highest_rank_gap(self) -> float | None:
        """The most that sampling and the twins' own error leave likely.

        The real groups bound the error in the score's total shift. The posterior shows that in single effects.
        """
        if (standing := self.standing) is None:
            return None
        trial = standing.trial
        highs = [
            each.highest_gap(balance, standing.ranks, standing.curves) if balance else each.gap().estimate()["high"]
            for each, balance in zip(standing.sets, trial.balances, strict=True)
        ]
        doubted = trial.standing(self.scorer, trial.doubted, standing.everyone).as_drawn[0]
        draws = [doubted.gap(part).value for part in np.array_split(np.arange(len(doubted.own)), VERSIONS)]
        return min(max(standing.gap, *highs, *draws), 1.0)
