"""A candidate's figures over the folds, their differences from another's, and how candidates stand together."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fairtwin.arrays import Floats, Integers
from fairtwin.comparison.ratios import Contrast, Selection
from fairtwin.comparison.setup import Setup
from fairtwin.measure.figures import RANK_GAP, TWIN_GAP, Figure, headline_figures
from fairtwin.measure.intervals import Estimate, bounded, mean_of_terms, spanning
from fairtwin.measure.measurement import Measurement, Slice
from fairtwin.measure.replicates import Distance, pooled_mean
from fairtwin.measure.skill import Predictions, Skill
from fairtwin.measure.stakes import among_approved
from fairtwin.tables.persons import persons_at

Row = dict[str, Any]
LEAST_SKILL = 0.1  # of the best candidate's gain over a guess


@dataclass(frozen=True, eq=False)
class FoldResult:
    """One candidate on one fold."""

    rows: Integers
    predictions: Predictions
    selected: Floats | None  # None if nobody can be said to be
    measured: Measurement | None  # None if the fold holds only one group
    everyone: Slice  # at the cut-off of the comparison
    nearby: dict[float, Floats]  # `selected`, at other selection rates


class CrossValidated:
    """One candidate on every fold."""

    def __init__(self, folds: Sequence[FoldResult], setup: Setup) -> None:
        self.setup = setup
        rows = np.concatenate([fold.rows for fold in folds])
        person = persons_at(setup.whole.table.person, rows)
        self.folds = folds
        self.rows = rows
        self.known = setup.has_outcome[rows]
        self.predictions = Predictions.joined([fold.predictions for fold in folds], persons_at(person, self.known))
        self.judged = [(fold.measured, fold.everyone) for fold in folds if fold.measured]
        self.sizes = [float(setup.weight[fold.rows].sum()) for fold in folds if fold.measured]
        selected = [fold.selected for fold in folds if fold.selected is not None]
        self.selection = Selection(setup, rows, np.concatenate(selected)) if selected else None

    @cached_property
    def nearby(self) -> dict[float, Selection]:
        return {
            rate: Selection(self.setup, self.rows, np.concatenate([fold.nearby[rate] for fold in self.folds]))
            for rate in self.folds[0].nearby
        }

    def ratios(self, contrasts: Sequence[Contrast], other: "CrossValidated") -> Row:
        """Each group's ratio beside that under another candidate, and the first group's at nearby selection rates."""
        if not (contrasts and self.selection and other.selection):
            return {"reference_ratio": None, "ratios": [], "nearby": []}
        return {
            "reference_ratio": self.selection.ratio(contrasts[0]),
            "ratios": [self.selection.described(each, other.selection) for each in contrasts],
            "nearby": [
                {"selection_rate": rate} | each.described(contrasts[0], other.nearby[rate])
                for rate, each in self.nearby.items()
            ],
        }

    @cached_property
    def _stakes(self) -> dict[str, Floats]:
        """The terms of each figure of the approved people who have an outcome."""
        setup = self.setup
        if self.selection is None or len(setup.rule.classes) != 2:
            return {}
        values = {"bad_rate": 1.0 * (self.predictions.truth != setup.rule.counted)}
        if setup.worth is not None:
            values["profit"] = setup.worth[self.rows[self.known]]
        selected = self.selection.selected[self.known]
        return {name: among_approved(each, selected, self.predictions.weight) for name, each in values.items()}

    def _mean(self, terms: Floats) -> Estimate | None:
        mean = mean_of_terms(terms, self.predictions.weight, self.predictions.person)
        return None if mean is None else mean.estimate()

    def costs_less(self, other: "CrossValidated") -> dict[str, Estimate | None]:
        skill = self.setup.skill
        found = {skill.name: skill.difference(self.predictions, other.predictions)}
        changes = {name: terms - other._stakes[name] for name, terms in self._stakes.items()}
        found |= {name: self._mean(terms) for name, terms in changes.items()}
        if "profit" in changes:
            whole = np.average(other._stakes["profit"], weights=self.predictions.weight)
            found["profit_share"] = self._mean(changes["profit"] / whole) if whole > 0 else None
        return found

    def figures(self) -> Row:
        found: Row = {skill.name: skill.estimate(self.predictions) for skill in self.setup.skills}
        found |= {figure.name: self._estimate(figure) for figure in headline_figures()}
        found |= {name: self._mean(terms) for name, terms in self._stakes.items()}
        if bad := found.get("bad_rate"):
            found["bad_rate"] = bounded(bad["estimate"], bad["low"], bad["high"], 0, 1)
        if self.selection and not self.known.all():
            approved = self.setup.weight[self.rows] * self.selection.selected
            found["approved_unknown"] = float(np.average(~self.known, weights=approved))
        found["judge_error"] = self._twin_error(TWIN_GAP)
        found["rank_error"] = self._twin_error(RANK_GAP)
        found["impact_ratio"] = self.selection and self.selection.ratio(self.selection.lowest())
        return found

    def less(self, other: "CrossValidated") -> dict[str, Estimate | None]:
        """The differences from another candidate, on the same people and twins."""
        now, before = self.selection, other.selection
        pairs = zip(self.judged, other.judged, strict=True)
        gap = pooled_mean(
            [mine.difference(theirs, RANK_GAP, where) for (mine, where), (theirs, _) in pairs], self.sizes
        )
        # A gap that is the judge's error is no gap, so a model is not fairer for having less of that error.
        excess = self._twin_error(RANK_GAP) - other._twin_error(RANK_GAP)
        low = gap.value - gap.margin - max(excess, 0)
        high = gap.value + gap.margin - min(excess, 0)
        return self.costs_less(other) | {
            "impact_ratio": now.change(now.lowest(), before, before.lowest()) if now and before else None,
            "rank_gap": self._spanning_plain(bounded(gap.value, low, high, -1, 1)),
        }

    def _estimate(self, figure: Figure) -> Estimate | None:
        rule = self.setup.rule
        if not figure.applies(rule, self.judged[0][1].cut):
            return None
        found = self._distance(figure).estimate(figure.bounds(rule)[1], is_share=figure.unit == "share")
        return self._spanning_plain(found)

    def _spanning_plain(self, found: Estimate) -> Estimate:
        """Had an address caused all that the probabilities show, a gap would be only this share of its estimate."""
        whole = self.setup.whole
        share = 1 - whole.membership.hidden_share(whole.stated.protected) if whole.membership else 1.0
        return spanning(found, bounded(share * found["estimate"], share * found["low"], share * found["high"]))

    def _distance(self, figure: Figure) -> Distance:
        return Distance.pooled([measured.distance(figure, where) for measured, where in self.judged], self.sizes)

    def _twin_error(self, figure: Figure) -> float:
        distance = self._distance(figure)
        return min(distance.twin_error, distance.mean.value)


def ranked(rows: list[Row], reference: str, skill: Skill) -> list[Row]:
    """The rows by rank gap, smallest first. A constant has no gap, so those with no skill come last."""
    whole = next(row["rank_gap"] for row in rows if row["name"] == reference)
    best = max(gain(row, skill) for row in rows)
    for row in rows:
        row["useless"] = gain(row, skill, "low") <= 0 or gain(row, skill) < LEAST_SKILL * best
    for row in rows:
        # A share of what may be the judge's error alone would mean nothing.
        row["gap_left"] = row["rank_gap"]["estimate"] / whole["estimate"] if whole["low"] > 0 else None
        row["pareto"] = not row["useless"] and not any(_beats(other, row, skill) for other in rows)
    return sorted(rows, key=lambda row: (row["useless"], row["rank_gap"]["estimate"]))


def sensible_picks(rows: list[Row], skill: Skill) -> list[str]:
    """Those, baselines and useless ones aside, that no other beats without needing more columns."""
    meant = [row for row in rows if not row["baseline"] and not row["useless"]]
    return [
        row["name"]
        for row in meant
        if not any(_beats(other, row, skill) and other["needs_protected"] <= row["needs_protected"] for other in meant)
    ]


def gain(row: Row, skill: Skill, end: str = "estimate") -> float:
    """Over one guess for everyone."""
    return row[skill.name][end] - skill.guess if row[skill.name] else 0.0


def _beats(one: Row, other: Row, skill: Skill) -> bool:
    mine, theirs = ((row["rank_gap"]["estimate"], -gain(row, skill)) for row in (one, other))
    return not one["useless"] and mine != theirs and mine[0] <= theirs[0] and mine[1] <= theirs[1]
