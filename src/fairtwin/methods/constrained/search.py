"""The constrained and the blind method: the most accurate model whose rank gap is within a tolerance.

Where a row has many possible twins, averaging over them makes groups' rates level, but does not make a person and
their twin alike. The only cure is to lean less on what differs among them. So `constrained` is the mixture if that
meets the tolerance, and otherwise a penalised scorecard of the columns, the group and the mixture's score. `blind` is
the same scorecard, or the user's own booster, without the last two.
"""

from abc import ABC, abstractmethod
from bisect import bisect_left
from dataclasses import replace
from functools import cached_property, partial
from math import ceil
from typing import Literal

import numpy as np

from fairtwin.arrays import Floats
from fairtwin.causal.structure import leading_columns
from fairtwin.errors import FairtwinError, held_notices, listing, notify, notify_all
from fairtwin.methods.alignment import align
from fairtwin.methods.base import Problem
from fairtwin.methods.constrained.boosted import BoostedFamily, Guide
from fairtwin.methods.constrained.constraints import constraints_of_mixture
from fairtwin.methods.constrained.families import BlindFamily, GroupFamily
from fairtwin.methods.constrained.frontier import LEAST_SKILL, Frontier
from fairtwin.methods.constrained.ratio import RatioGoal, RatioSearch
from fairtwin.methods.constrained.solver import NO_LIMIT, Solver
from fairtwin.methods.learners import is_fitted_model
from fairtwin.methods.mixture import mixture_of
from fairtwin.methods.trial import Fit, Standing, Trial
from fairtwin.running import progress
from fairtwin.scoring.learners import Learner, Ordinary
from fairtwin.scoring.mixture import ROUNDS, Mixture

Tolerance = float | Literal["auto"]

TOLERANCE = 0.03  # what "auto" is, wherever it can be
KEPT_SKILL = 2 / 3  # of the mixture's, for which "auto" gives way
SHOWN = (0.1, 0.05, 0.03, 0.02, 0.01)  # the tolerances in `frontier_`
LITTLE_SKILL = 0.5  # of the gain in likelihood with no penalty
ALIGNMENT_GAIN = 0.015  # the most by which alignment may be hoped to lower a rank gap
MOST_GROUPS = 3
FEW_MOVING, DRAWS_FOR_LEVELS = 8, 4
GUIDE_SHARE = 0.85  # of the tolerance, for the scorecard that trees learn from. The rest is for their own noise.


class Search(ABC):
    """All the tolerances of one problem, which share its twins and its features."""

    trial: Trial

    def fit(self, tolerance: Tolerance, strength: float | None = None, *, frontier: bool = True) -> Fit:
        """`strength`, if given, sets the tolerance: it is the share of an unconstrained model's gap to remove."""
        trial = self.trial
        if strength is not None:
            kept = (1 - strength) * trial.standing(Ordinary(trial.fit_ordinary()), trial.choosing).gap
            fit = replace(self.final(kept), basis="strength")
        elif tolerance == "auto":
            fit = self.automatic()
        else:
            fit = replace(self.final(tolerance), basis="stated")
        if len(trial.orders) > 1:
            leading = leading_columns(trial.problem.data.stated) & set(trial.problem.table.values)
            notify(
                f"Nothing says which columns come before {listing(sorted(leading))}, so the model meets the tolerance "
                f"under {len(trial.orders)} causal orders. Stating `tiers` (--tier) or a graph can gain accuracy."
            )
        return replace(fit, frontier=self._points(fit, SHOWN if frontier else ()))

    def _points(self, fit: Fit, others: tuple[float, ...]) -> tuple[dict[str, float], ...]:
        assert fit.tolerance is not None
        assert fit.rank_gap is not None
        assert fit.unseen is not None
        shown = sorted({fit.tolerance, *others})
        points = []
        for each in shown:
            gap, unseen = (fit.rank_gap, fit.unseen) if each == fit.tolerance else self.tried(each)
            points.append({"tolerance": each, "rank_gap": gap} | self.trial.skill(unseen))
            progress("Trying other tolerances", len(points), len(shown))
        return tuple(points)

    def automatic(self) -> Fit:
        return replace(self.final(TOLERANCE), basis="usual")

    @abstractmethod
    def final(self, tolerance: float) -> Fit:
        """The model to keep, measured. It is an error if only a constant meets the tolerance."""

    @abstractmethod
    def tried(self, tolerance: float) -> tuple[float, Floats]:
        """The gap at a tolerance, and the held-out rows' scores had their targets been unknown."""


def _promised(frontier: Frontier, tolerance: float, remedy: str) -> Fit:
    """The frontier's model, unless the tolerance leaves none worth having."""
    solution = frontier.solution(tolerance)
    skill = frontier.kept_skill(solution)
    if skill < LEAST_SKILL and not frontier.trial.problem.shared.in_comparison:  # which shows what each tolerance costs
        cause = "what tells of the target in these columns also tells of the group"
        raise FairtwinError(
            f"Only a constant, or hardly better, has a rank gap within {tolerance:.3g}: "
            f"{'the trees are too rough for it' if frontier.family.overfits else cause}. "
            f"{_workable(frontier, tolerance)} Raise `tolerance` (--tolerance){remedy}."
        )
    if skill < LITTLE_SKILL and frontier.layout.is_safe(solution.coefficients):
        notify(
            f"A rank gap within {tolerance:.3g} was met only by ignoring every column that the group affects, "
            f"which loses most of the skill. Raise `tolerance`{remedy}."
        )
    return frontier.final(tolerance)


def _workable(frontier: Frontier, tolerance: float) -> str:
    """The least tolerance that leaves some skill, the least that costs none, and one between."""
    reaches = (step.reach for step in frontier.solver.path.steps if frontier.kept_skill(step) >= LEAST_SKILL)
    least = _rounded_up(max(min(reaches), tolerance), 100)
    most = _rounded_up(frontier.solver.path.steps[0].reach, 100)
    skill = frontier.trial.problem.target.loss.skills[-1].name
    choices = [
        f"{each:g} ({skill.upper()} {frontier.trial.skill(frontier.unseen(each))[skill]:.2f})"
        for each in sorted({least, _rounded_up((least + most) / 2, 100), most})
    ]
    verb = "should work, though trees are grown anew for each" if frontier.family.overfits else "would work"
    return f"These tolerances {verb}: {', '.join(choices)}."


def _rounded_up(tolerance: float, parts: int) -> float:
    return min(ceil(tolerance * parts) / parts, 1.0)


class ConstrainedSearch(Search):
    def __init__(self, problem: Problem) -> None:
        self.trial = Trial(problem, redrawn=problem.table.schema.places)
        self.problem = replace(problem, draws=_draws(self.trial))

    def automatic(self) -> Fit:
        """The usual tolerance if it keeps enough of the mixture's skill, and otherwise the least that does."""
        if self._is_mixture(TOLERANCE):
            return super().automatic()
        frontier = self._frontier
        learning = frontier.learning
        # Where a column must be monotone, the mixture is no choice, so the scorecard with no penalty stands in.
        rival = frontier.standing(learning.free.coefficients) if self.problem.monotone else self._unaligned
        # Skill on every row is steadier than on a fifth of them, once the part that is chance is taken out.
        wanted = KEPT_SKILL * self.trial.ordering(rival.everyone) * learning.lasting(learning.free)

        def is_enough(solver: Solver, tolerance: float) -> bool:
            solution = solver.solution(tolerance)
            skill = self.trial.ordering(frontier.standing(solution.coefficients).everyone)
            return skill * learning.lasting(solution.fitted) >= wanted and frontier.kept_skill(solution) >= LEAST_SKILL

        if not frontier.has_skill or is_enough(frontier.solver, TOLERANCE):
            return super().automatic()
        # Beyond the mixture's own gap, the mixture is the better choice, if it is one. So it is at once with bands,
        # where a scorecard would spend a looser tolerance on the rank within a band.
        last = 1.0 if self.problem.monotone else 0.0 if self.trial.redrawn else self._unaligned.gap
        choices = [each / 1000 for each in range(round(1000 * TOLERANCE) + 1, ceil(1000 * last) + 1)]
        # Under its own order the mixture has its skill at level rates, so those need not give way. The first walk often
        # keeps them so.
        is_level = not self.problem.monotone and len(self.trial.orders) == 1
        level = frontier.with_rates_within(TOLERANCE) if is_level else frontier.solver
        for solver in dict.fromkeys([frontier.solver, level]):
            place = bisect_left(choices, True, key=partial(is_enough, solver))
            if place < len(choices) or self.problem.monotone:
                tolerance = choices[min(place, len(choices) - 1)]
                solution = solver.solution(tolerance)
                if solver is level or level.program.reach_of(solution.coefficients) <= tolerance:
                    return replace(frontier.fit_of(solution, tolerance), basis="skill")
        kept = max(_rounded_up(self._mixture_reach, 1000), TOLERANCE)
        return replace(self._as_mixture(kept), basis="skill" if kept > TOLERANCE else "usual")

    def final(self, tolerance: float) -> Fit:
        if self._is_mixture(tolerance):
            return self._as_mixture(tolerance)
        return _promised(self._frontier, tolerance, ', or leave it at "auto"')

    def tried(self, tolerance: float) -> tuple[float, Floats]:
        if self._is_mixture(tolerance):
            return self._mixture[0].rank_gap or 0.0, self._unseen
        return self._frontier.tried(tolerance)

    def _is_mixture(self, tolerance: float) -> bool:
        """Above the usual tolerance, a scorecard is more accurate than a mixture that only just meets it.

        A mixture is monotone in no column, so it cannot be the answer where one must be.
        """
        limit = min(tolerance, TOLERANCE)
        if self.problem.monotone or self._unaligned.gap > limit + ALIGNMENT_GAIN:
            return False
        return self._mixture_reach <= limit

    def _as_mixture(self, tolerance: float) -> Fit:
        fit, notices = self._mixture
        notify_all(notices)
        return replace(fit, unseen=self._unseen, tolerance=tolerance)

    def _input_of(self, learner: Learner) -> Mixture:
        """The scorecard's input, over the largest groups alone: any fixed set of groups is alike for twins."""
        groups = self.problem.groups
        largest = np.argsort(np.argsort(-groups.counts, kind="stable")) < MOST_GROUPS
        mixture = mixture_of(self.problem, learner, self.trial.orders[0])
        return replace(mixture, groups=replace(groups, counts=groups.counts * largest))

    @property
    def _unaligned(self) -> Standing:
        return self._family.mixture_standing

    @cached_property
    def _unseen(self) -> Floats:
        """The held-out rows' scores, from the training rows' mixture over every group."""
        trial = self.trial
        return trial.scores(mixture_of(self.problem, trial.fit_ordinary(), trial.orders[0]), trial.held)

    @cached_property
    def _learner(self) -> Learner:
        """Of every row, so that the seed's choice of held-out rows does not sway it."""
        trial = self.trial
        return trial.fit_learner(np.arange(len(self.problem.table))) if trial.is_apart else trial.fit_ordinary()

    @cached_property
    def _mixture(self) -> tuple[Fit, list[str]]:
        """The aligned mixture of every row, and its notices, which matter only if it is the answer."""
        with held_notices() as notices:
            return Fit(align(mixture_of(self.problem, self._learner), self.problem)).measured(self.trial), notices

    @cached_property
    def _mixture_reach(self) -> float:
        """The least tolerance that it meets."""
        fit = self._mixture[0]
        assert fit.standing
        standing = self.trial.standing(fit.scorer, self.trial.choosing, fit.standing.everyone)
        return max(each.limit.reach(each.figures(standing)) for each in constraints_of_mixture(self.trial))

    @cached_property
    def _family(self) -> GroupFamily:
        trial = self.trial
        estimator = self.problem.estimator
        unseen = self._input_of(trial.fit_ordinary())
        cross_fitted = []
        if estimator is not None and not is_fitted_model(estimator) and trial.is_apart:
            # A user's estimator may know its training rows by heart, so each is scored by a fit to the others.
            cross_fitted = [(half, self._input_of(trial.fit_learner(rest))) for half, rest in trial.halves()]
            cross_fitted.append((trial.held, unseen))
        is_sampled = len(trial.rows) < len(self.problem.table)  # so large a table hardly misses the held-out rows
        return GroupFamily(trial, unseen if is_sampled else self._input_of(self._learner), unseen, cross_fitted)

    @cached_property
    def _frontier(self) -> Frontier:
        return Frontier(self.trial, self._family, reads_groups=True)


def _draws(trial: Trial) -> int:
    """Where many columns move, the one twin with median noise serves as well as an average, at a fraction of the cost.

    A category of many levels has no such central twin.
    """
    if len(trial.orders[0].moving) * min(len(trial.problem.groups.seen) - 1, ROUNDS) <= FEW_MOVING:
        return trial.problem.draws
    return min(trial.problem.draws, DRAWS_FOR_LEVELS if trial.rivals else 1)


class BlindSearch(Search):
    def __init__(self, problem: Problem) -> None:
        problem.target.report_wild()
        self.problem = problem
        self.trial = Trial(replace(problem, estimator=None))
        self.family = BlindFamily(self.trial)
        self.scorecards = Frontier(self.trial, self.family)
        self.frontier = self.scorecards  # or the trees of the latest fit
        self._ratios: RatioSearch | None = None

    def fit_ratio(self, goal: RatioGoal, tolerance: Tolerance) -> Fit:
        """Later calls may differ from the first only in the ratio."""
        limit = None if tolerance == "auto" else tolerance
        self._ratios = self._ratios or RatioSearch(self.problem, self.family, self.scorecards, goal, limit)
        return self._ratios.fit(goal)

    def final(self, tolerance: float) -> Fit:
        if self.problem.estimator is None:
            return _promised(self.scorecards, tolerance, ', or let the model read the group with method="constrained"')
        self.frontier = self._trees(tolerance)
        return _promised(self.frontier, tolerance, ", grow more trees, or leave `estimator` out for a smooth scorecard")

    def _trees(self, tolerance: float) -> Frontier:
        scorecards = self.scorecards
        fair = scorecards.solution(GUIDE_SHARE * tolerance if tolerance < NO_LIMIT else NO_LIMIT)
        if scorecards.kept_skill(fair) < LEAST_SKILL:  # there would be nothing to learn
            skilled = (step for step in scorecards.solver.path.steps if scorecards.kept_skill(step) >= LEAST_SKILL)
            fair = min(skilled, key=lambda step: step.reach)
        guide = Guide(
            self.family.card(fair.coefficients, scorecards, tolerance),
            self.family.card(scorecards.learning.free.coefficients, scorecards, 1.0),
        )
        return Frontier(self.trial, BoostedFamily(self.problem, self.trial, tolerance, guide))

    def tried(self, tolerance: float) -> tuple[float, Floats]:
        return self.frontier.tried(tolerance)
