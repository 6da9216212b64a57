"""The most accurate blind model whose impact ratio reaches a stated figure, while its rank gap stays within a limit.

A scorecard comes from the solver's walk, led by the ratio. Trees are grown on the loss and the ratio's slopes together.
Either can raise a ratio by rewarding a proxy for the group, which is unfair the other way, and twins show that. Trees
that break the limit are grown again, from the scorecard that keeps it.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fairtwin.arrays import Floats
from fairtwin.errors import FairtwinError, notify
from fairtwin.methods.base import Problem
from fairtwin.methods.constrained.boosted import BoostedFamily, Guide, TreeInputs
from fairtwin.methods.constrained.constraints import Fixed, Held, RankGap, TrialFeatures
from fairtwin.methods.constrained.families import BlindFamily
from fairtwin.methods.constrained.frontier import LEAST_SKILL, Frontier
from fairtwin.methods.constrained.impact import Impact, Shortfall
from fairtwin.methods.constrained.solver import NO_LIMIT, Path, Program, Solution, walk
from fairtwin.methods.trial import Fit, Standing
from fairtwin.scoring.boosted import Boosted
from fairtwin.scoring.learners import Ordinary
from fairtwin.tables.rows import Rows

PARITY = 0.01  # a shortfall from 1 that counts as none
AIM_ABOVE = 0.005  # what growing steers for, so that most rounds end above the ratio
RESPONSE = 3.0  # of a multiplier, to the shortfall that it would take one whole Newton step to close
STRONGEST = 1.5  # multiplier: the most mean loss that a whole unit of one group's ratio is worth
LATE_ROUNDS = 0.7  # from this share of the rounds on, growing may end at the last that met the ratio
RETRIES = 2  # of growing, with a higher aim, where steering lagged
UNKNOWN_WEIGHT = 0.5  # of a guess at a missing target


@dataclass(frozen=True)
class RatioGoal:
    ratio: float
    selection_rate: float
    reference: Any
    is_binding: bool = True  # if not, the nearest model will do where none reaches the ratio


class RatioSearch:
    """All the ratios of one problem, at one selection rate. `tolerance` is None where the gap may just not rise."""

    def __init__(
        self, problem: Problem, family: BlindFamily, scorecards: Frontier, goal: RatioGoal, tolerance: float | None
    ) -> None:
        self.problem = problem
        self.family = family
        self.scorecards = scorecards
        self.trial = scorecards.trial
        self.tolerance = tolerance
        self.free = scorecards.standing(scorecards.learning.free.coefficients)
        self.impact = Impact(self.trial, goal.selection_rate, goal.reference, self.free.everyone[:, 0])

    def fit(self, goal: RatioGoal) -> Fit:
        wanted = min(goal.ratio, 1 - PARITY)
        if self.problem.estimator is None:
            fit = self._measured(self.scorecards, self._solution(self.scorecards, self._paths, wanted))
        else:
            fit = self._trees(wanted)
        assert fit.standing
        ratios = self.impact.ratios(fit.standing.everyone[:, 0]).values
        if ratios.min() < wanted:
            self._fall_short(goal, ratios)
        basis = "ratio" if self.tolerance is None else "stated"
        return replace(fit, impact_ratio=float(ratios.min()), tolerance=self._limit, basis=basis)

    def _fall_short(self, goal: RatioGoal, ratios: Floats) -> None:
        found = (
            f"No blind model with skill was found that has an impact ratio of {goal.ratio:g} and a rank gap within "
            f"{self._limit:.3g}. The nearest gives {self.impact.name(int(ratios.argmin()))!r} {ratios.min():.3f}."
        )
        if goal.is_binding:
            raise FairtwinError(f"{found} Lower `impact_ratio` (--impact-ratio), or raise `tolerance` (--tolerance).")
        notify(found)

    @cached_property
    def _limit(self) -> float:
        """On the rank gap. By default, that of the same kind of model with no constraint."""
        if self.tolerance is not None:
            return self.tolerance
        free = self.free if self.problem.estimator is None else self._grown(0.0, self.problem.target.loss_weight)[1]
        return float(RankGap().figures(free).max())

    @cached_property
    def _paths(self) -> list[Path]:
        return self._walks(self.scorecards)

    def _walks(self, frontier: Frontier) -> list[Path]:
        """One led by the ratio, and the usual one, led by the rank gap, as measured by the ratio.

        Where every useful column tells of the group alike, the ratio has next to no slope, and only the second gains.
        """
        trial = self.trial
        # A column that twins keep can still differ between real groups, so no feature is safe from this penalty.
        is_safe = np.arange(len(frontier.family.is_safe)) == 0
        twins = [frontier.family.features(pairs.people, pairs.twins) for pairs in (trial.penalised, trial.choosing)]
        layout = TrialFeatures.of(trial, frontier.layout.everyone, is_safe, *twins)
        held = [Fixed(each, self._limit) for each in self._held(frontier, layout)]
        learning = replace(frontier.learning, is_safe=is_safe)
        program = Program(learning, [Shortfall(self.impact), *held], layout.scores)
        led = walk(program, PARITY)
        usual = [
            Solution(each.fitted, program.reach(program.figures(layout.scores(each.coefficients))))
            for each in (*frontier.solver.path.steps, frontier.solver.path.safe)
        ]
        return [led, replace(led, steps=usual)]

    def _held(self, frontier: Frontier, layout: TrialFeatures) -> list[Held]:
        """A stated tolerance promises all that it does without a ratio."""
        return [RankGap()] if self.tolerance is None else frontier.constraints(layout)

    def _solution(self, frontier: Frontier, paths: list[Path], ratio: float) -> Solution:
        """The most accurate that reaches the ratio or, if none with skill does, the nearest."""
        found = [path.within(1 - ratio) for path in paths]
        nearest = [step for path in paths for step in path.steps if np.isfinite(step.reach)]
        if self.tolerance is not None or not nearest:  # it may lie between two steps
            plain = frontier.solution(self._limit)
            shortfall = Shortfall(self.impact).figures(frontier.standing(plain.coefficients))
            nearest.append(Solution(plain.fitted, float(shortfall.max())))
        skilled = [each for each in [*found, *nearest] if frontier.kept_skill(each) >= LEAST_SKILL]
        if not skilled and not self.problem.shared.in_comparison:
            raise FairtwinError(
                f"Only a constant, or hardly better, has a rank gap within {self._limit:.3g}. "
                "Raise `tolerance` (--tolerance), or leave it out."
            )
        return min(skilled or found, key=lambda each: (max(each.reach, 1 - ratio), each.fitted.risk))

    def _measured(self, frontier: Frontier, solution: Solution) -> Fit:
        return frontier.fit_of(solution, NO_LIMIT if self.tolerance is None else self.tolerance)

    def _trees(self, ratio: float) -> Fit:
        trial = self.trial
        weight = self.problem.target.loss_weight
        aim = ratio
        scorer, standing = self._grown(aim, weight)
        for _ in range(0 if self.problem.shared.in_comparison else RETRIES):
            if (miss := ratio - self.impact.ratios(standing.everyone[:, 0]).values.min()) > 0:
                aim += miss + AIM_ABOVE
                scorer, standing = self._grown(aim, weight)
        held = self._held(self.scorecards, self.scorecards.layout)
        if any(each.limit.reach(each.figures(standing)) > self._limit for each in held):
            frontier = self._guided(ratio)
            return self._measured(frontier, self._solution(frontier, self._walks(frontier), ratio))
        fit = Fit(scorer).measured(trial, standing.everyone)
        if self.problem.shared.in_comparison or not trial.is_apart:
            return replace(fit, unseen=standing.held)
        is_held = np.isin(np.arange(len(weight)), trial.held)
        return replace(fit, unseen=self._grown(aim, weight * ~is_held)[1].held)

    @cached_property
    def _inputs(self) -> TreeInputs:
        return TreeInputs.of(self.problem)

    def _guided(self, ratio: float) -> Frontier:
        scorecards = self.scorecards
        fair = self._solution(scorecards, self._paths, ratio)
        cards = (self.family.card(each.coefficients, scorecards, NO_LIMIT) for each in (fair, scorecards.learning.free))
        return Frontier(self.trial, BoostedFamily(self.problem, self.trial, self._limit, Guide(*cards)))

    def _grown(self, ratio: float, weight: Floats) -> tuple[Ordinary, Standing]:
        """With `weight` on each row's target."""
        trial = self.trial
        target = self.problem.target
        inputs = self._inputs
        objective = _RatioObjective(self, ratio, weight[trial.rows], inputs.grower.learning_rate)
        matrix = inputs.matrix(Rows(self.problem.table.values).take(trial.rows))
        text, values, _ = inputs.grower.grow([(matrix, inputs.grower.rounds)], objective, 1)
        leaves = values[..., None] * target.standard.unit
        leaves[0] += target.standard.centre + target.standard.unit * objective.start

        def first(count: int) -> tuple[Ordinary, Floats]:
            kept = leaves * (np.arange(len(leaves)) < count)[:, None, None]
            trees = Boosted(
                inputs.grower.library, text, inputs.columns, inputs.categories, kept, target.loss, inputs.blanks
            )
            return Ordinary(trees), trial.scores(Ordinary(trees), trial.rows)

        count = len(leaves)
        scorer, everyone = first(count)
        if self.impact.ratios(everyone[:, 0]).values.min() < ratio and objective.met >= LATE_ROUNDS * objective.rounds:
            count = objective.met * max(len(leaves) // objective.rounds, 1)
            scorer, everyone = first(count)
        if not target.loss.is_chance:
            leaves[0] += target.shift_to_total(target.loss.link(everyone), trial.rows)
            scorer, everyone = first(count)
        return scorer, trial.standing(scorer, trial.choosing, everyone)


class _RatioObjective:
    """The loss, less each group's ratio times a multiplier, which follows its shortfall and their running sum."""

    def __init__(self, search: RatioSearch, ratio: float, weight: Floats, learning_rate: float) -> None:
        target = search.problem.target
        self.impact = search.impact
        self.ratio = ratio
        self.loss = target.loss
        self.truth = target.truth[search.trial.rows]
        self.weight = weight[:, None]
        self.start = float(self.loss.link(np.average(self.truth, axis=0, weights=weight)[None])[0, 0])
        self.pace = min(learning_rate, 0.5)
        self.response = min(RESPONSE, 0.5 / self.pace)
        self.summed = np.zeros(len(self.impact.levels))
        self.rounds = 0
        self.met = 0  # the most rounds after which every group reached the ratio
        if target.known is not None:
            # Nothing else would hold a row with no target in place, so it is held to the free scorecard.
            known = target.known[search.trial.rows, None]
            self.truth = np.where(known, self.truth, search.free.everyone)
            self.weight = np.where(known, self.weight, UNKNOWN_WEIGHT * self.impact.weight[:, None])

    def __call__(self, raw: Floats) -> tuple[Floats, Floats]:
        fitted = self.loss.mean(raw + self.start)
        gradient = self.weight * self.loss.gradient(self.truth, fitted)
        curvature = self.weight * self.loss.curvature(self.truth, fitted) + 1e-3 * self.impact.weight[:, None]
        if self.ratio and raw.any():
            gradient[:, 0] -= self._pull(raw[:, 0], curvature[:, 0])
        self.rounds += 1
        return gradient, curvature

    def _pull(self, scores: Floats, curvature: Floats) -> Floats:
        weight = self.impact.weight
        ratios = self.impact.ratios(scores)
        if ratios.values.min() >= self.ratio:
            self.met = self.rounds
        slopes = weight[:, None] * self.impact.slopes(scores, ratios)
        steps = slopes / _blurred(curvature, weight)[:, None]
        gains = np.maximum(
            np.einsum("ij,ij->j", slopes, steps) / weight.sum(), 1e-12
        )  # in ratio, for a multiplier of 1
        wanted = self.response * (self.ratio + AIM_ABOVE - ratios.values) / gains
        self.summed = np.clip(self.summed + self.pace * wanted, 0, STRONGEST)
        return slopes @ np.clip(self.summed + wanted, 0, STRONGEST)


def _blurred(curvature: Floats, weight: Floats) -> Floats:
    """A leaf holds many rows, so one with next to no curvature does not move any further for that."""
    return (curvature + weight * curvature.sum() / weight.sum()) / 2
