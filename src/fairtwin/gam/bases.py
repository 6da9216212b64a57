"""The functions of one column from which terms are made.

A basis is a table of shape (axis.size, k). Its columns are centred on the training rows, and
scaled so that a prior of equal variance on every coefficient favours smooth functions.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fairtwin.arrays import Floats, heaps
from fairtwin.gam.axes import Axis, compress, coordinate, suits_logarithm
from fairtwin.tables.rows import Position, Rows

SMOOTH_RANK = 12
CURVE_RANK = 6
INTERACTING_LEVELS = 8


@dataclass(frozen=True, eq=False)
class Basis:
    axis: Axis
    table: Floats

    def at(self, position: Position) -> Floats:
        """The basis at each row, of shape (k, rows), in single precision."""
        values = self._columns.take(position.lower.ravel(), axis=1)
        if position.fraction is not None:
            rises = np.diff(self._columns, append=np.zeros_like(self._columns[:, :1])).take(
                position.lower.ravel(), axis=1
            )
            rises *= position.fraction.ravel().astype(np.float32)
            values += rises
        return values

    @cached_property
    def _columns(self) -> Floats:
        return np.ascontiguousarray(self.table.T, dtype=np.float32)

    def in_training(self, rows: Rows) -> Floats:
        return self.at(rows.position(self.axis))


@dataclass(frozen=True, eq=False)
class GroupEncoding(Basis):
    """A target encoding of a category, with the group as the target: each level's shrunk mean of the group's basis.

    Without it, what the levels of one group have in common would be shrunk away, and pass for the group's own effect.
    """

    group: Basis
    own_weight: Floats  # in each level, that of one row against all the rest

    def in_training(self, rows: Rows) -> Floats:
        """Each row's own group is left out, as a new row's would be."""
        position = rows.position(self.axis)
        means = self.at(position)
        means += (means - self.group.in_training(rows)) * self.own_weight[position.lower.ravel()]
        return means


@dataclass(frozen=True, eq=False)
class Bases:
    """What one column offers to a regression."""

    axis: Axis
    plain: list[Basis]  # a straight line or one effect a level, and an effect of being missing
    flexible: list[Basis]  # departures from that, used where the data call for them
    interacting: list[Basis]  # small bases for products with another column, the simplest first
    every_level: Axis | None = None  # for a category with so many levels that `axis` has only the commonest
    encodings: tuple[GroupEncoding, ...] = ()


def bases_of(axis: Axis, counts: Floats) -> Bases:
    """Build the bases of a column that has `counts` rows in the cells of `axis`."""
    if not axis.numeric:
        return _category_bases(axis, counts)
    missing = [Basis(axis, centred_flags(counts, np.array([axis.size - 1])))] if 0 < counts[-1] < counts.sum() else []
    if len(axis.knots) < 2:
        return Bases(axis, missing, [], missing)
    line, flexible = _numeric_tables(axis.knots, counts[:-1] + 1e-3)
    straight = Basis(axis, with_unknown_cell(line))
    interacting = [straight, *missing]
    if flexible:
        curve = np.hstack([line, *(table[:, :CURVE_RANK] for name, table in flexible.items() if name != "steps")])
        interacting.append(Basis(axis, with_unknown_cell(curve)))
    return Bases(
        axis, [straight, *missing], [Basis(axis, with_unknown_cell(table)) for table in flexible.values()], interacting
    )


def straight(bases: Bases) -> Bases:
    """Only the plain bases, with the line in the column's own values and never their logarithm."""
    if not bases.axis.numeric or len(bases.axis.knots) < 3:
        return replace(bases, flexible=[], interacting=[])
    knots, line = bases.axis.knots, bases.plain[0].table[:-1, 0]
    centre = np.interp(0, line, knots)
    table = (knots - centre) * np.ptp(line) / np.ptp(knots)
    return Bases(bases.axis, [Basis(bases.axis, with_unknown_cell(table[:, None])), *bases.plain[1:]], [], [])


def _category_bases(axis: Axis, counts: Floats) -> Bases:
    seen = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    if len(seen) < 2:
        return Bases(axis, [], [], [])
    every = centred_flags(counts, seen[:1] if len(seen) == 2 else seen)
    return Bases(axis, [Basis(axis, every)], [], [Basis(axis, every[:, :INTERACTING_LEVELS])])


def centred_flags(counts: Floats, cells: np.ndarray) -> Floats:
    """A flag for each of `cells`, less its mean, given the rows in every cell of an axis."""
    table = np.eye(len(counts))[:, cells] - counts[cells] / counts.sum()
    if counts[-1] == 0:
        table[-1] = 0  # an unseen level gets the average effect
    return table


def _numeric_tables(knots: Floats, counts: Floats) -> tuple[Floats, dict[str, Floats]]:
    share, constant = counts / counts.sum(), np.ones((len(knots), 1))
    raw, compressed = ((knots - knots[0]) / np.ptp(knots))[:, None], compress(knots, counts)[:, None]
    first, second = (compressed, raw) if suits_logarithm(knots, counts) else (raw, compressed)
    line = _remainder(first, constant, share)
    if len(knots) == 2:
        return line, {}
    known = np.hstack([constant, line])
    flexible = {"smooth": _remainder(_spline(knots, counts, known), known, share)}
    if len(knots) > 8:
        flexible["other scale"] = _remainder(second, known, share)
    heaped = np.flatnonzero(heaps(counts.astype(int)) | (share > 0.15) | (len(knots) <= 20))
    if len(knots) > 3 and len(heaped):
        flexible["steps"] = _remainder(np.eye(len(knots))[:, heaped], known, share)
    return line, flexible


def _spline(knots: Floats, counts: Floats, known: Floats) -> Floats:
    """The leading components of a cubic smoothing spline's prior, beyond the `known` functions."""
    place = coordinate(knots, counts)
    hinges = np.maximum(place[:, None] - place[:-1], 0) * np.sqrt(np.diff(place))
    share = 0.9 * counts / counts.sum() + 0.1 / len(knots)
    hinges = _remainder(hinges, known, share)
    directions = np.linalg.svd(np.sqrt(share)[:, None] * hinges, full_matrices=False)[2]
    return hinges @ directions[: min(SMOOTH_RANK, len(knots) - 2)].T


def _remainder(table: Floats, known: Floats, share: Floats) -> Floats:
    """What is left of `table` after a weighted regression on `known`, with a total variance of one."""
    root = np.sqrt(share)[:, None]
    left = table - known @ np.linalg.lstsq(root * known, root * table)[0]
    return left / max(float(np.linalg.norm(root * left)), 1e-9)


def with_unknown_cell(table: Floats) -> Floats:
    """A table for an axis's knots, with zeros for its last cell."""
    return np.vstack([table, np.zeros((1, table.shape[1]))])
