"""Accuracy against unfairness: what that chart holds, whether a page or a notebook draws it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import isfinite

from fairtwin.errors import FairtwinError
from fairtwin.report import compare_figures as figures
from fairtwin.report import compare_search as search
from fairtwin.report.scales import ChartScale
from fairtwin.report.wording import Data, Estimate, counted


@dataclass(frozen=True)
class Mark:
    name: str
    label: str  # empty if it goes without
    x: Estimate
    y: Estimate
    needs_protected: bool
    is_baseline: bool
    is_ringed: bool


@dataclass(frozen=True)
class Tradeoff:
    marks: list[Mark]
    joins: list[tuple[int, int]]  # the places of neighbouring settings of each dial
    aimed: figures.Column
    skill: figures.Column
    ring: str  # what a ring means
    baseline: str = ""  # what grey means
    margin: float | None = None  # the least skill that is accepted

    @property
    def is_of_ratio(self) -> bool:
        return self.aimed == search.REFERENCE_RATIO

    @property
    def across_name(self) -> str:
        return "Impact ratio" if self.is_of_ratio else "Rank gap, in percentile points"

    @property
    def across(self) -> ChartScale:
        ends = [mark.x[end] for mark in self.marks for end in ("low", "high")]
        if self.is_of_ratio:
            return ChartScale(min([*ends, 1]) - 0.02, max([*ends, 1]) + 0.02)
        return ChartScale.around_zero(ends)

    @property
    def upward(self) -> ChartScale:
        low = min((mark.y["low"] for mark in self.marks), default=0)
        high = max((mark.y["high"] for mark in self.marks), default=1)
        room = 0.08 * (high - low) or 0.01
        return ChartScale(low - room, high + room)


def of_comparison(data: Data) -> Tradeoff:
    skill, found = figures.skill_column(data), data["search"]
    is_of_ratio = bool(found) and found["aim"] == "impact_ratio"
    aimed, measure = search.REFERENCE_RATIO if is_of_ratio else figures.RANK_GAP, skill[0]
    # A model with no skill is at parity by lot, and would squeeze the others into a corner.
    rows = [
        row for row in data["candidates"] if row[measure] and row[aimed[0]] and not (is_of_ratio and row["useless"])
    ]
    marks = [
        Mark(
            row["name"],
            _label(row, rows, found["pick"] if found else None),
            row[aimed[0]],
            row[measure],
            row["needs_protected"],
            row["baseline"],
            row["name"] == found["pick"] if found else row["pareto"],
        )
        for row in rows
    ]
    if not found:
        return Tradeoff(marks, _joins(rows), aimed, skill, "On the front", "a baseline, not fair")
    serving = [mark for mark in marks if mark.name == data["reference"] and found["margin_of"] == measure]
    margin = serving[0].y["estimate"] - found["margin"] if serving else None
    return Tradeoff(marks, _joins(rows), aimed, skill, "The pick", "there to compare with", margin)


def of_frontier(rows: Sequence[Data], kept: float | None, *, needs_protected: bool) -> Tradeoff:
    """From the rows of a model's `frontier_`. Tolerances that gave one model share a mark."""
    measure = list(rows[0])[-1] if rows else ""  # the one that needs no cut-off
    alike: dict[tuple[float, float], list[float]] = {}
    for row in (row for row in rows if measure in figures.HEADINGS and isfinite(row[measure])):
        alike.setdefault((row["rank_gap"], row[measure]), []).append(row["tolerance"])
    if not alike:
        raise FairtwinError(
            'This model has no frontier to plot. It needs method="constrained" or "blind", with no `impact_ratio`, '
            "and enough rows to hold some out."
        )
    marks = []
    for point, tolerances in alike.items():
        name = "tolerance " + " to ".join(dict.fromkeys(f"{pick(tolerances):.3g}" for pick in (min, max)))
        x, y = (dict.fromkeys(("estimate", "low", "high"), value) for value in point)
        marks.append(Mark(name, name, x, y, needs_protected, is_baseline=False, is_ringed=kept in tolerances))
    skill = measure, figures.HEADINGS[measure], figures.FINE
    return Tradeoff(marks, list(pairwise(range(len(marks)))), figures.RANK_GAP, skill, "This model")


def _label(row: Data, rows: Sequence[Data], pick: str | None) -> str:
    """A sweep of ratios is too dense to name every mark, so only its far end is named."""
    goals = [
        each["goal"] or 0 for each in rows if (each["family"], each["monotone"]) == (row["family"], row["monotone"])
    ]
    if row["goal"] and row["goal"] < max(goals) and row["name"] != pick:
        return ""
    return f"without {counted(len(row['without']), 'column')}" if row["without"] else row["name"]


def _joins(rows: Sequence[Data]) -> list[tuple[int, int]]:
    dials = [(row["family"], row["strength"] is None, bool(row["monotone"])) for row in rows]
    settings = [(len(row["without"]), row["goal"] or 0, row["strength"] or row["tolerance"] or 0) for row in rows]
    order = sorted(range(len(rows)), key=lambda place: (dials[place], settings[place]))
    return [(one, other) for one, other in pairwise(order) if dials[one] == dials[other]]
