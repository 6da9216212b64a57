"""One family of models at any tolerance, from one walk of the solver."""

from dataclasses import replace
from functools import cached_property
from typing import Protocol

import numpy as np

from fairtwin.arrays import Flags, Floats, Integers
from fairtwin.methods.constrained.constraints import (
    FaintGap,
    Fixed,
    Flips,
    Held,
    RankGap,
    TrialFeatures,
    constraints_of,
)
from fairtwin.methods.constrained.regression import Learning, Regression
from fairtwin.methods.constrained.solver import Program, Solution, Solver
from fairtwin.methods.terms import CoefficientPrior
from fairtwin.methods.trial import Fit, Standing, Trial
from fairtwin.running import progress
from fairtwin.scoring.base import Scorer
from fairtwin.tables.rows import Rows

LEAST_SKILL = 0.02  # of the gain in likelihood that the same family has with no penalty
LEAST_EVIDENCE = 6.0  # chi squared, by which a table has any skill to lose
TASK = "Meeting the tolerance"


class ScoreFamily(Protocol):
    """Models whose raw score is linear in some features. The first feature is 1."""

    @property
    def prior(self) -> CoefficientPrior: ...

    @property
    def is_safe(self) -> Flags:
        """The features that read only columns that twins keep."""

    @property
    def overfits(self) -> bool:
        """Whether the features were fitted to the training rows' targets, so that only other rows can calibrate."""

    def features(self, people: Integers, twins: Rows | None = None) -> Floats:
        """The features of some people or, given `twins`, of those."""

    def unseen_features(self) -> Floats:
        """Those of the held-out rows, had their targets played no part in making them."""

    def scorer(self, coefficients: Floats, frontier: "Frontier", tolerance: float) -> Scorer: ...

    def everyone(self, scorer: Scorer) -> Floats:
        """One of its scorers' results for the trial's rows."""


class Frontier:
    def __init__(self, trial: Trial, family: ScoreFamily, *, reads_groups: bool = False) -> None:
        self.trial = trial
        self.family = family
        progress(TASK, 0, 2)
        target = trial.problem.target
        weight = target.loss_weight[trial.rows]
        features = family.features(trial.rows)
        everyone = Regression(features.astype(np.float32, copy=False), target.truth[trial.rows], weight, target.loss)
        twins = [family.features(pairs.people, pairs.twins) for pairs in (trial.penalised, trial.choosing)]
        self.layout = TrialFeatures.of(trial, features, family.is_safe, *twins)
        progress(TASK, 1, 2)
        self._held = trial.places(trial.held)
        if family.overfits:
            training = everyone.take(trial.places(trial.fitted))
            self.learning = Learning.of(training, family.prior, family.is_safe, everyone.take(self._held))
        else:
            self.learning = Learning.of(everyone, family.prior, family.is_safe)
        self.reads_groups = reads_groups
        self.solver = Solver(Program(self.learning, self.constraints(self.layout), self.layout.scores))

    def constraints(self, layout: TrialFeatures) -> list[Held]:
        found = constraints_of(self.trial, reads_groups=self.reads_groups)
        if self.trial.balance and not self.reads_groups:
            found.append(FaintGap.of(self.trial.balance, layout, self.learning.free.coefficients))
        return found

    def with_rates_within(self, tolerance: float) -> Solver:
        """For the same models, where a looser tolerance lets people differ from their twins, but not groups' rates."""
        held = [
            each if isinstance(each, RankGap | Flips) else Fixed(each, tolerance)
            for each in self.constraints(self.layout)
        ]
        return Solver(replace(self.solver.program, constraints=held))

    def solution(self, tolerance: float) -> Solution:
        return self.solver.solution(tolerance)

    def standing(self, coefficients: Floats) -> Standing:
        """On the pairs that choose."""
        return self.layout.scores(coefficients)

    def in_own_units(self, coefficients: Floats) -> Floats:
        """For the target itself. Predictions of a number then add up to its total."""
        target = self.trial.problem.target
        own = target.in_own_units(coefficients)
        if not target.loss.is_chance:
            own[0] += target.shift_to_total(self.layout.everyone @ own, self.trial.rows)
        return own

    @property
    def has_skill(self) -> bool:
        """Whether the family clearly beats a constant, with no penalty."""
        return self.learning.evidence(self.learning.free) >= LEAST_EVIDENCE

    def kept_skill(self, solution: Solution) -> float:
        """Its gain over a constant, as a share of the gain with no penalty. It is 1 where there is none to lose."""
        if not self.has_skill:
            return 1.0
        return self.learning.gain(solution.fitted) / self.learning.gain(self.learning.free)

    def unseen(self, tolerance: float) -> Floats:
        """The held-out rows' scores, had their targets played no part."""
        return self._unseen(self.solution(tolerance))

    def _unseen(self, solution: Solution) -> Floats:
        fitted = solution.fitted
        knows_them = self.trial.is_apart and not self.family.overfits
        coefficients = self.learning.without(self._held, fitted) if knows_them else fitted.coefficients
        coefficients = coefficients * (fitted.coefficients != 0)  # a trace of an unused feature would rank people
        target = self.trial.problem.target
        return target.loss.mean((self._unseen_features @ target.in_own_units(coefficients)).round(9))

    @cached_property
    def _unseen_features(self) -> Floats:
        return self.family.unseen_features().astype(float)

    def tried(self, tolerance: float) -> tuple[float, Floats]:
        """The gap, and the held-out rows' scores."""
        return self.standing(self.solution(tolerance).coefficients).gap, self.unseen(tolerance)

    def final(self, tolerance: float) -> Fit:
        return self.fit_of(self.solution(tolerance), tolerance)

    def fit_of(self, solution: Solution, tolerance: float) -> Fit:
        """The scorer itself is measured, and not the solver's account of it."""
        scorer = self.family.scorer(solution.coefficients, self, tolerance)
        fit = Fit(scorer).measured(
            self.trial, self.family.everyone(scorer), is_safe=self.layout.is_safe(solution.coefficients)
        )
        progress(TASK, 2, 2)
        return replace(fit, unseen=self._unseen(solution), tolerance=tolerance)
