"""The most accurate linear score that meets a list of constraints.

    minimise  loss(score)  subject to  figure(score) <= limit, for each figure of each constraint

No figure changes when scores are squeezed, so the problem is not convex. `walk` therefore starts from no penalty and
tightens it step by step, by dual ascent. Each step bounds the loss and the figures by quadratics, minimises their sum,
and stretches the score until it is calibrated, which changes no rank. The steps do not depend on the tolerance, and the
answer is the best of all that meet it. So a looser tolerance has every choice that a tighter one has.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from fairtwin.arrays import Floats
from fairtwin.methods.constrained.regression import Fitted, Learning

Scores = TypeVar("Scores")
Read = TypeVar("Read", contravariant=True)

NO_LIMIT = 1.0  # a tolerance that every model meets, so it takes no walk
USUAL_END = 0.01  # of a walk
FIRST_PULL = 0.12  # the first step's strength, times the leading figure
# The logarithm of the strength rises by GROWTH, less RESPONSE times the last fall in that of the leading figure.
GROWTH = 0.9
RESPONSE = 3.0
LEAST_PACE = 0.002
STRONGEST = 1e5
MOST_STEPS = 24
LEAST_LEFT = 0.02  # of what the unsafe features can gain. Below that, the safe ones alone will do.
LEAST_SHARE = 0.01  # of the leading constraint's largest multiplier, for its others
AHEAD = 0.9  # of their limits, that the other constraints aim for
BLENDS = 32  # from one step to the next


class Limit(NamedTuple):
    """A figure may reach `fixed + room * tolerance`."""

    room: float = 1.0
    fixed: float = 0.0

    def at(self, tolerance: float) -> float:
        return self.fixed + self.room * tolerance

    def reach(self, figures: Floats) -> float:
        """The least tolerance that allows them all."""
        over = max(float(figures.max()) - self.fixed, 0.0)
        return over / self.room if self.room else np.inf if over else 0.0


class Constraint(Protocol[Read]):
    """Some figures of a score that must all be within one limit."""

    @property
    def limit(self) -> Limit: ...

    def figures(self, scores: Read) -> Floats: ...

    def penalty(self, scores: Read, multipliers: Floats) -> Floats:
        """The matrix of a quadratic in the coefficients that falls as the figures do, each weighed by its multiplier.

        Its value at these scores is of the order of the figures, times the scores' variance.
        """


@dataclass(frozen=True, eq=False)
class Solution:
    fitted: Fitted
    reach: float  # the least tolerance that it meets

    @property
    def coefficients(self) -> Floats:
        return self.fitted.coefficients


@dataclass(frozen=True, eq=False)
class Path:
    """Every step of a walk, from no penalty on, and a last resort that meets any tolerance."""

    steps: Sequence[Solution]
    safe: Solution
    between: Callable[[Solution, Solution, float], Solution]

    def within(self, tolerance: float) -> Solution:
        """The most accurate solution that meets the tolerance."""
        met = [self.safe, *(step for step in self.steps if step.reach <= tolerance)]
        missed: list[Solution] = []
        for step in self.steps:
            if step.reach > tolerance:
                missed.append(step)
            elif missed:  # the last miss need not be the nearest
                nearest = min(missed, key=lambda each: each.reach)
                met += [self._nearer(looser, step, tolerance) for looser in dict.fromkeys([missed[-1], nearest])]
                missed = []
        return min(met, key=lambda solution: solution.fitted.risk)

    def _nearer(self, looser: Solution, tighter: Solution, tolerance: float) -> Solution:
        """The nearest to the looser step that meets the tolerance, of evenly spaced blends, by false position."""
        ends = (looser, tighter)
        missed, met = 0, BLENDS
        while met - missed > 1:
            part = (looser.reach - tolerance) / (looser.reach - tighter.reach) if np.isfinite(looser.reach) else 0.5
            place = int(np.clip(missed + round(part * (met - missed)), missed + 1, met - 1))
            blend = self.between(*ends, place / BLENDS)
            if blend.reach <= tolerance:
                met, tighter = place, blend
            else:
                missed, looser = place, blend
        return tighter


@dataclass(frozen=True, eq=False)
class Program(Generic[Scores]):
    """What is to be solved. The first constraint leads: it sets the walk's pace, and its limit must have room."""

    learning: Learning
    constraints: Sequence[Constraint[Scores]]
    scores_of: Callable[[Floats], Scores]  # coefficients, as the constraints read them

    def figures(self, scores: Scores) -> list[Floats]:
        return [constraint.figures(scores) for constraint in self.constraints]

    def reach(self, figures: Sequence[Floats]) -> float:
        return max(each.limit.reach(found) for each, found in zip(self.constraints, figures, strict=True))

    def reach_of(self, coefficients: Floats) -> float:
        return self.reach(self.figures(self.scores_of(coefficients)))

    def between(self, one: Solution, other: Solution, share: float) -> Solution:
        fitted = self.learning.between(one.fitted, other.fitted, share)
        return Solution(fitted, self.reach_of(fitted.coefficients))


class Solver(Generic[Scores]):
    """A program's solution at any tolerance, from one walk. Only a tolerance under the usual end takes it further."""

    def __init__(self, program: Program[Scores]) -> None:
        self.program = program
        self._solutions: dict[float, Solution] = {}

    @cached_property
    def path(self) -> Path:
        return walk(self.program, USUAL_END)

    def solution(self, tolerance: float) -> Solution:
        if tolerance >= NO_LIMIT:
            return Solution(self.program.learning.free, NO_LIMIT)
        if tolerance not in self._solutions:
            path = self.path if tolerance >= USUAL_END else walk(self.program, tolerance)
            self._solutions[tolerance] = path.within(tolerance)
        return self._solutions[tolerance]


def walk(program: Program[Scores], until: float) -> Path:
    """Tighten the penalty until the tolerance `until` is met, or no more can be gained."""
    lead, *others = program.constraints
    fitted = program.learning.free
    scores = program.scores_of(fitted.coefficients)
    figures = program.figures(scores)
    steps = [Solution(fitted, program.reach(figures))]
    shares = np.ones(len(figures[0]))
    multipliers = [np.zeros(len(found)) for found in figures[1:]]
    pace = max(lead.limit.reach(figures[0]), LEAST_PACE)
    strength = FIRST_PULL / pace
    safe = program.learning.safe
    while steps[-1].reach > until and strength < STRONGEST and len(steps) <= MOST_STEPS:
        # A multiplier rises while its figure is over the limit at the leading one's pace, and falls while it is under.
        shares = shares * _excess(figures[0], lead.limit.at(pace))
        shares = np.maximum(shares / shares.max(), LEAST_SHARE)
        multipliers = [
            np.maximum((1 + old) * _excess(found, AHEAD * each.limit.at(pace)) - 1, 0)
            for each, old, found in zip(others, multipliers, figures[1:], strict=True)
        ]
        active = [each.penalty(scores, own) for each, own in zip(others, multipliers, strict=True) if own.any()]
        fitted = program.learning.step(fitted, strength * sum(active, lead.penalty(scores, shares)))
        scores = program.scores_of(fitted.coefficients)
        figures = program.figures(scores)
        steps.append(Solution(fitted, program.reach(figures)))
        if safe.loss - fitted.loss < LEAST_LEFT * (safe.loss - steps[0].fitted.loss):
            break
        fall = np.log(pace / (pace := max(lead.limit.reach(figures[0]), LEAST_PACE)))
        strength *= np.exp(GROWTH - RESPONSE * np.clip(fall, 0, GROWTH / RESPONSE))
    return Path(steps, Solution(safe, 0.0), cache(program.between))


def _excess(figures: Floats, limit: float) -> Floats:
    return np.clip(figures / max(limit, 1e-9), 0.6, 1.8) ** 2
