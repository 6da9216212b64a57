"""The terms of a scorecard. They never extrapolate, and can be held monotone."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.special import ndtr, ndtri

from fairtwin.arrays import Flags, Floats, Integers
from fairtwin.gam.axes import Axis, category_axis
from fairtwin.gam.bases import Basis, centred_flags, with_unknown_cell
from fairtwin.gam.design import INTERCEPT, Design, Term, split_by
from fairtwin.gam.model import GAM, Lookup, tabulate
from fairtwin.tables.rows import Rows

MOST_KNOTS, LEAST_KNOTS, NUMERIC_WIDTH = 12, 5, 220
LEVELS_WIDTH, LEAST_OF_LEVEL = 400, 5
GROUP_WIDTH = 100
MOST_SIDES = 20  # groups with points of their own for a column
COARSE_STEPS, COARSE_LEVELS = 3, 8
# Prior precisions, for a logit or a standardised number.
_RAMP, _BY_GROUP = 0.2, 20.0


class Smoothing(NamedTuple):
    """A smoothing penalty on some coefficients, whose weight the data choose."""

    places: slice
    matrix: Floats
    rank: int


@dataclass(frozen=True, eq=False)
class CoefficientPrior:
    """What is believed of the coefficients, for a logit or a standardised number. The first is the intercept."""

    precision: Floats
    smoothings: Sequence[Smoothing]
    signs: Integers  # 1 or -1 where a coefficient must have that sign, and else 0
    signed_output: int = 0  # the output that the signs hold for; in the others those coefficients are zero

    def smoothed(self, weights: Floats) -> Floats:
        """The precision, with each smoothing penalty at its weight."""
        precision = self.precision.copy()
        for (places, matrix, _), weight in zip(self.smoothings, weights, strict=True):
            precision[places, places] += weight * matrix
        return precision


@dataclass(frozen=True, eq=False)
class Characteristic:
    """One column of a scorecard. A number has a ramp between each two knots, and a category a flag for each level."""

    fine: Basis
    coarse: Basis  # a few ramps or the commonest levels, for points that differ by group
    spans: Floats  # each ramp's length in normal scores; empty for a category
    line: Floats  # the ramps' heights in a straight line
    has_unknown: bool  # whether training had rows in the axis's last cell

    @property
    def axis(self) -> Axis:
        return self.fine.axis

    @property
    def width(self) -> int:
        return self.fine.table.shape[1]


def characteristic_of_levels(name: str, values: Floats, most: int, least: int = LEAST_OF_LEVEL) -> Characteristic:
    level_counts = np.unique(values, return_counts=True)[1]
    axis = category_axis(name, values, int(np.clip(np.sum(level_counts >= least), 1, most)))
    counts = np.bincount(axis.locate(values).lower, minlength=axis.size)
    commonest = np.argsort(-counts[:-1], kind="stable")
    table = centred_flags(counts, commonest[:1] if len(level_counts) == 2 else commonest)
    has_unknown = bool(counts[-1])
    coarse = Basis(axis, table[:, :COARSE_LEVELS])
    return Characteristic(Basis(axis, table), coarse, np.empty(0), np.empty(0), has_unknown)


def characteristic_of_numbers(name: str, values: Floats, most: int) -> Characteristic:
    present = values[~np.isnan(values)]
    axis = Axis(name, _knots(present, most), numeric=True)
    knots, ordered = axis.knots, np.sort(present)
    ranks = (np.searchsorted(ordered, knots) + np.searchsorted(ordered, knots, "right") + 1) / (2 * len(ordered) + 2)
    spans = np.maximum(np.diff(ndtri(ranks)), 0.02)
    ramps = np.tri(len(knots), len(spans), -1)
    ramps = ramps - [np.interp(present, knots, ramp).mean() for ramp in ramps.T]
    parts = np.minimum(((np.cumsum(spans) - spans / 2) / spans.sum() * COARSE_STEPS).astype(int), COARSE_STEPS - 1)
    coarse = ramps @ (spans[:, None] * (parts[:, None] == np.unique(parts)))
    has_unknown = 0 < len(present) < len(values)
    blank = np.eye(axis.size)[:, axis.size - has_unknown :] - (1 - len(present) / len(values))
    fine, coarse = (np.hstack([with_unknown_cell(each), blank]) for each in (ramps, coarse))
    line = np.diff(knots) / (np.clip(present, knots[0], knots[-1]).std() if len(spans) else 1)
    return Characteristic(Basis(axis, fine), Basis(axis, coarse), spans, line, has_unknown)


def _knots(values: Floats, most: int) -> Floats:
    """Values at evenly spaced normal scores. The outer ones lie inside the range, so that wild cells are capped."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= 2:
        return distinct if len(distinct) else np.zeros(1)
    below = np.cumsum(counts)
    outside = max(0.002 * len(values), min(5, len(values) / 10))
    first, last = np.searchsorted(below, outside, "right"), np.searchsorted(below, len(values) - outside)
    distinct, counts = (each[first : last + 1] if last > first else each for each in (distinct, counts))
    if len(distinct) <= most + 2:
        return distinct
    capped = np.minimum(counts, 0.1 * counts.sum())  # a heap at zero must not take all the knots
    places = np.searchsorted(np.cumsum(capped) / capped.sum(), ndtr(np.linspace(-2.2, 2.2, most)[1:-1]))
    heaps = np.flatnonzero(counts > capped)[:, None] + np.array([0, 1])
    return distinct[np.unique(np.clip([0, *places, *heaps.ravel(), len(distinct) - 1], 0, len(distinct) - 1))]


def characteristics_of(rows: Rows, categories: Sequence[str]) -> dict[str, Characteristic]:
    """Each column that varies, as finely as there is room for."""
    size = rows.shape[0]
    many = {name: len(np.unique(values)) > LEAST_KNOTS for name, values in rows.items()}
    numbers = sum(many[name] for name in rows if name not in categories)
    knots = int(np.clip(min(NUMERIC_WIDTH // max(numbers, 1), size // 50), LEAST_KNOTS, MOST_KNOTS))
    counts = np.array([len(np.unique(rows[name])) for name in categories if name in rows])
    levels = next((most for most in range(LEVELS_WIDTH, 10, -5) if np.minimum(counts, most).sum() <= LEVELS_WIDTH), 10)
    found = {
        name: characteristic_of_levels(name, values.ravel(), levels)
        if name in categories
        else characteristic_of_numbers(name, values.ravel(), knots)
        for name, values in rows.items()
    }
    return {name: each for name, each in found.items() if each.fine.table.any()}


class Terms:
    """The terms of a scorecard, and the prior on their coefficients."""

    def __init__(self, monotone: Mapping[str, int], columns: Sequence[Characteristic]) -> None:
        self.monotone = monotone
        self.terms = [INTERCEPT]
        self._precisions: list[Floats] = [np.full((1, 1), 1e-3)]
        self._signs: list[Integers] = [np.zeros(1, dtype=int)]
        self._smoothings: list[Smoothing] = []
        for column in columns:
            self._add(column)

    @property
    def width(self) -> int:
        return sum(term.width for term in self.terms)

    @property
    def places(self) -> list[Integers]:
        """Where each term's coefficients are."""
        return split_by(self.terms, np.arange(self.width))

    def reading_only(self, names: Collection[str]) -> Flags:
        """The coefficients whose terms read no other columns."""
        flags = [all(axis.name in names for axis in term.axes) for term in self.terms]
        return np.repeat(flags, [term.width for term in self.terms])

    def _add(self, column: Characteristic) -> None:
        """A column's own points: a straight line or nothing, and departures from it as far as the data call for."""
        ramps, start = len(column.spans), self.width
        scale = np.append(1 / column.spans, np.ones(column.width - ramps))
        if ramps:
            lines = np.linalg.svd(np.sqrt(scale[:ramps, None]) * np.column_stack([column.line, column.spans]))
            off_line = lines[0][:, int(np.sum(lines[1] > 1e-6)) :] * np.sqrt(scale[:ramps, None])
            if off_line.size:
                places = slice(start, start + ramps)
                self._smoothings.append(Smoothing(places, off_line @ off_line.T, off_line.shape[1]))
        else:
            self._smoothings.append(Smoothing(slice(start, start + column.width), np.eye(column.width), column.width))
        sign = self.monotone.get(column.axis.name, 0)
        self._append(Term((column.fine,)), _RAMP * scale, sign * (np.arange(column.width) < ramps))

    def add_by_group(self, group: Characteristic, columns: Sequence[Characteristic]) -> None:
        """Each group's own departure from each column's points, for the first columns that there is room for."""
        seen = len(group.axis.knots)
        flags = Basis(group.axis, np.eye(group.axis.size, seen))
        self._append(Term((flags,)), np.full(seen, 0.1), np.zeros(seen, dtype=int))
        sides = 1 if seen == 2 else min(seen, MOST_SIDES)
        largest = Basis(group.axis, group.fine.table[:, :sides])
        room = GROUP_WIDTH
        for place, column in enumerate(columns):
            # A sum of rising parts rises, so a monotone column has one for each group, and not their difference.
            sign = self.monotone.get(column.axis.name, 0)
            leading = flags if sign else largest
            later = sides * sum(other.coarse.table.shape[1] for other in columns[place + 1 :])
            basis = column.fine if not place or sides * column.width + later <= room else column.coarse
            term = Term((leading, basis))
            if term.width <= room or not place:
                rising = np.arange(basis.table.shape[1]) < basis.table.shape[1] - column.has_unknown
                self._append(term, np.full(term.width, _BY_GROUP), np.tile(sign * rising, leading.table.shape[1]))
                room -= term.width

    def prior(self, signed_output: int) -> CoefficientPrior:
        return CoefficientPrior(
            block_diag(*self._precisions), self._smoothings, np.concatenate(self._signs), signed_output
        )

    def features(self, rows: Rows) -> Floats:
        """The terms at each row, of shape (rows, width), in single precision."""
        return np.ascontiguousarray(Design(rows, [], []).matrix(self.terms, np.float32).T)

    def points(self, coefficients: Floats) -> GAM:
        """A lookup for the base points, and one for each set of columns that has any."""
        tables: dict[tuple[Axis, ...], Floats] = {}
        for term, block in zip(self.terms, split_by(self.terms, coefficients), strict=True):
            if block.any() or not term.factors:
                tables[term.axes] = tables.get(term.axes, 0) + tabulate([term], block)[0].values
        return GAM(tuple(Lookup(axes, values) for axes, values in tables.items()))

    def _append(self, term: Term, precisions: Floats, signs: Integers) -> None:
        self.terms.append(term)
        self._precisions.append(np.diag(precisions))
        self._signs.append(signs)
