"""The two scorecards: one of the columns alone, and one that also reads the group and the mixture's score."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from fairtwin.arrays import Floats, Integers
from fairtwin.gam.axes import Axis
from fairtwin.gam.model import GAM, Lookup
from fairtwin.methods.base import Problem
from fairtwin.methods.constrained.constraints import largest_rate_gap
from fairtwin.methods.constrained.frontier import Frontier
from fairtwin.methods.terms import Characteristic, Terms, characteristic_of_levels, characteristics_of
from fairtwin.methods.trial import Standing, Trial
from fairtwin.scoring.base import Scorer
from fairtwin.scoring.learners import Ordinary
from fairtwin.scoring.mixture import Mixture
from fairtwin.scoring.scorecards import GROUP, MIXTURE, Constrained, Scorecard, at_typical, with_inputs
from fairtwin.tables.rows import Rows

NEEDED_ABOVE = 1.5  # times the tolerance


def _unprotected(problem: Problem, rows: Rows) -> dict[str, Characteristic]:
    schema = problem.table.schema
    inputs = Rows({name: values for name, values in rows.items() if name not in (*problem.unread, GROUP)})
    return characteristics_of(inputs, schema.categories)


class BlindFamily:
    overfits = False

    def __init__(self, trial: Trial) -> None:
        self.trial = trial
        self.problem = problem = trial.problem
        self.columns = _unprotected(problem, Rows(problem.table.values).take(trial.rows))
        self.terms = Terms(problem.monotone, list(self.columns.values()))
        self.prior = self.terms.prior(problem.scored_output)
        self.is_safe = self.terms.reading_only(trial.kept_columns)

    def features(self, people: Integers, twins: Rows | None = None) -> Floats:
        return self.terms.features(Rows(self.problem.table.values).take(people) if twins is None else twins)

    def unseen_features(self) -> Floats:
        return self.features(self.trial.held)

    def scorer(self, coefficients: Floats, frontier: Frontier, tolerance: float) -> Scorer:
        return Ordinary(self.card(coefficients, frontier, tolerance))

    def everyone(self, scorer: Scorer) -> Floats:
        return self.trial.scores(scorer, self.trial.rows)

    def card(self, coefficients: Floats, frontier: Frontier, tolerance: float) -> Scorecard:
        target, needed = self.problem.target, []
        for column, places in zip(self.columns.values(), self.terms.places[1:], strict=True):
            without = coefficients.copy()
            without[places] = 0  # an unknown cell gets no points
            if not column.has_unknown and frontier.standing(without).gap > NEEDED_ABOVE * tolerance + 0.005:
                needed.append(column.axis)
        fallback = self.terms.points(target.in_own_units(frontier.learning.safe.coefficients)) if needed else None
        points = self.terms.points(frontier.in_own_units(coefficients))
        return Scorecard(points, target.loss, tuple(needed), fallback)


class GroupFamily:
    """`cross_fitted` are mixtures that score some rows in place of `mixture`, since they never saw them.

    `unseen` never saw the held-out rows, and scores them where skill is measured.
    """

    overfits = False

    def __init__(
        self, trial: Trial, mixture: Mixture, unseen: Mixture, cross_fitted: Sequence[tuple[Integers, Mixture]]
    ) -> None:
        self.trial, self.problem, self.training = trial, trial.problem, trial.rows
        self.mixtures = [mixture, *(each for _, each in cross_fitted), unseen]
        self.scored_by = np.zeros(len(self.problem.table), dtype=int)
        for place, (index, _) in enumerate(cross_fitted, 1):
            self.scored_by[index] = place
        self.typical = {name: self._medians(name) for name in self.problem.monotone}
        self.rows = self._inputs(trial.rows, None)
        self.columns = _unprotected(self.problem, self.rows)
        members = self.problem.groups.of(self.problem.table.values)
        self.group = characteristic_of_levels(GROUP, members * 1.0, len(self.problem.groups.counts), least=1)
        self.terms = Terms(self.problem.monotone, list(self.columns.values()))
        self.terms.add_by_group(self.group, sorted(self.columns.values(), key=self._need, reverse=True))
        self.prior = self.terms.prior(self.problem.scored_output)
        self.is_safe = self.terms.reading_only(trial.kept_columns)

    def features(self, people: Integers, twins: Rows | None = None) -> Floats:
        if people is self.training:
            return self.terms.features(self.rows)
        return self.terms.features(
            self._choosing if twins is self.trial.choosing.twins else self._inputs(people, twins)
        )

    def unseen_features(self) -> Floats:
        return self.terms.features(self._inputs(self.trial.held, None, np.full(len(self.trial.held), -1)))

    def scorer(self, coefficients: Floats, frontier: Frontier, tolerance: float) -> Scorer:
        base, *lookups = self.terms.points(frontier.in_own_units(coefficients)).lookups
        tables: dict[Axis, Floats] = {}
        for lookup in lookups:
            axis = lookup.axes[-1]
            shape = (self.group.axis.size, axis.size, -1)
            tables[axis] = tables.get(axis, 0 if axis is self.group.axis else np.zeros((*shape[:2], 1))) + lookup.values
        merged = [self._by_group(axis, values) for axis, values in tables.items()]
        card = Scorecard(GAM((base, *merged)), self.problem.target.loss)
        return Constrained(self.mixtures[0], card, self.typical, largest_rate_gap(frontier.standing(coefficients)))

    def everyone(self, scorer: Scorer) -> Floats:
        assert isinstance(scorer, Constrained)
        return scorer.card(self.problem.table, self.rows)[:, 0]

    @cached_property
    def mixture_standing(self) -> Standing:
        """Of the mixture that the scorecard reads, on the pairs that choose."""
        loss = self.problem.target.loss
        everyone, twins = (
            loss.mean(np.hstack([rows[f"{MIXTURE}{output}"] for output in range(loss.outputs)]))
            for rows in (self.rows, self._choosing)
        )
        return Standing(self.trial, self.trial.choosing, everyone, twins)

    @cached_property
    def _choosing(self) -> Rows:
        return self._inputs(self.trial.choosing.people, self.trial.choosing.twins)

    def _by_group(self, axis: Axis, values: Floats) -> Lookup:
        """An unknown cell gets the mean points of the values that it may have had.

        In an affected column those are its group's: a shared value is high for one group, and low for another.
        """
        if axis is self.group.axis:
            return Lookup((axis,), values)
        lookup = Lookup((self.group.axis, axis), values)
        if not self.columns[axis.name].has_unknown:
            cells = self.rows.position(self.group.axis).lower.ravel()
            is_affected = axis.name in self.problem.data.structure.moving
            for cell in np.unique(cells):
                points = Lookup((axis,), values[cell])(self.rows)[:, 0]
                values[cell, -1] = (points[cells == cell] if is_affected else points).mean(axis=0)
        return lookup

    def _inputs(self, people: Integers, twins: Rows | None, scored_by: Integers | None = None) -> Rows:
        scored_by = self.scored_by[people] if scored_by is None else scored_by
        rows = Rows(self.problem.table.values).take(people) if twins is None else twins
        groups = self.problem.groups.of(rows)[:, None]
        typical = at_typical(rows, self.typical, groups)
        scores = np.empty((len(people), self.problem.target.loss.outputs))
        for place in np.unique(scored_by):
            mine = np.flatnonzero(scored_by == place)
            scores[mine] = self.trial.scores(self.mixtures[place], people[mine], typical.take(mine))
        return with_inputs(rows, groups, scores, self.problem.target.loss)

    def _medians(self, name: str) -> Floats:
        values, groups = self.problem.table.values[name].ravel(), self.problem.groups
        members, known = groups.of(self.problem.table.values), ~np.isnan(values)
        among = (known & (members == group) for group in range(len(groups.counts)))
        return np.array([np.quantile(values[m if m.any() else known], 0.5, method="lower") for m in among])

    def _need(self, column: Characteristic) -> tuple[bool, bool, float]:
        """Room for each group's own points goes to the mixture's score, then to affected columns, strongest first."""
        basis, truth = column.coarse.at(self.rows.position(column.axis)), self.problem.target.truth[self.training]
        moments = basis @ (truth - truth.mean(axis=0))
        explained = np.sum(moments * np.linalg.solve(basis @ basis.T + np.eye(len(basis)), moments))
        name = column.axis.name
        return name.startswith(MIXTURE), name in self.problem.data.structure.moving, float(explained)
