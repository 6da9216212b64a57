"""Find the terms worth a closer look, out of far more than could be fitted.

The test is a score test that ignores the terms already in use. It needs only sums of the
gradient over grid cells, so a candidate's values on the rows are never formed.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate, combinations
from math import prod
from typing import NamedTuple

import numpy as np

from fairtwin.arrays import Floats
from fairtwin.gam import steps
from fairtwin.gam.bases import Bases, Basis
from fairtwin.gam.design import Design, Term
from fairtwin.gam.evidence import gain_curves

MOST_INTERACTING = 10
WIDEST_TERM = 400
WIDEST_CONTRAST = 24  # among more groups, none has the rows to show a product of two columns of its own
LEAST_GAIN = 0.5
_VARIANCES = np.logspace(-5.5, 1.5, 8)


class ScreenedTerm(NamedTuple):
    term: Term
    gain: float  # log evidence
    variance: float


def screen(
    design: Design, gradient: Floats, weight: Floats, strength: dict[str, float] | None, jumps: int = 0
) -> list[ScreenedTerm]:
    """Rank the candidate terms. `gradient` and `weight` have shape (outputs, rows).

    `strength` says how much each column matters so far. Products of two columns are tried
    among the strongest; with None, they are not tried. The terms of the best `jumps` come first.
    Of many columns, later screens of the same design look only at those that this one found promising.
    """
    if design.linear:  # only a group's own slopes remain: without them, its twins are moved too far or too little
        strength, jumps = None, 0
    found_jumps: list[steps.Jump] | None = [] if jumps else None
    tester = _Tester(design, gradient, weight, found_jumps, WIDEST_TERM)
    found = list(tester.test([], []))
    promise = {}
    for bases in design.shortlist:
        mine = list(tester.test([bases], [[*bases.plain, *bases.flexible]]))
        promise[bases.axis.name] = max([0.0, *(candidate.gain for candidate in mine)])
        found += mine
    if strength is not None:
        ranked = sorted(design.shortlist, key=lambda b: -promise[b.axis.name] - strength.get(b.axis.name, 0))
        promising = sorted(design.shortlist, key=lambda b: -promise[b.axis.name])[:MOST_INTERACTING]
        if len(design.shortlist) > 2 * MOST_INTERACTING:
            design.shortlist = [b for b in design.others if b in promising or b in ranked[:MOST_INTERACTING]]
        if tester.contrasts.shape[1] > WIDEST_CONTRAST:
            tester = _Tester(design, gradient, weight, found_jumps, WIDEST_CONTRAST)
        for pair in combinations([b for b in design.others if b in ranked[:MOST_INTERACTING]], 2):
            found += tester.test(pair, [bases.interacting for bases in pair])
    for jump in sorted(found_jumps or [], key=lambda jump: -jump.statistic)[:jumps]:
        terms = steps.terms_of(jump, design, gradient[0] * jump.contrast)
        found += [ScreenedTerm(term, np.inf, 1.0) for term in terms]
    return sorted(found, key=lambda candidate: -candidate.gain)


class _Tester:
    def __init__(
        self, design: Design, gradient: Floats, weight: Floats, jumps: list[steps.Jump] | None, widest: int
    ) -> None:
        """Jumps are added to `jumps`, unless it is None. Only group terms up to the `widest` take part."""
        self.gradient = gradient
        self.weight = weight
        self.jumps = [] if jumps is None else jumps
        self._tables: dict[tuple[Basis, ...], tuple[Floats, Floats, list[int]]] = {}
        self.group, contrasts = design.contrasts
        contrasts = {factors: table for factors, table in contrasts.items() if table.shape[1] <= widest}
        if len(contrasts) == 1:  # the constant
            self.group, contrasts = 0 * self.group, {(): contrasts[()][:1]}
        self.leading = list(contrasts)
        self.contrasts = np.hstack(list(contrasts.values()))
        self.starts = _starts(list(contrasts.values()))
        self.simple = np.flatnonzero([len(each) <= 1 for each, table in contrasts.items() for _ in table.T])
        self.nearest = {b.axis: design.rows.position(b.axis).nearest.ravel() for b in design.shortlist}
        self.steps = {
            axis: steps.table_of(axis, cell, weight[0])
            for axis, cell in self.nearest.items()
            if jumps is not None and steps.can_jump(axis)
        }

    def test(self, columns: Sequence[Bases], choices: Sequence[Sequence[Basis]]) -> Iterator[ScreenedTerm]:
        """Test each product of one of the `choices` for each column, alone and times each group term."""
        if not all(choices):
            return
        score, information = self._cell_sums(columns)
        if columns and all(bases.axis in self.steps for bases in columns):
            tables = [self.steps[bases.axis] for bases in columns]
            sums = score[0, self.simple], information[0, self.simple]
            self.jumps += filter(None, [steps.scan(columns, tables, *sums, self.contrasts[:, self.simple], self.group)])
        starts = [self.starts]
        for bases in choices:
            table, squares, start = self._joined(tuple(bases))
            score, information = steps.along(score, 2, table), steps.along(information, 2, squares)
            starts.append(start)
        curves = gain_curves(information.ravel(), score.ravel(), _VARIANCES).reshape(*score.shape, -1).sum(axis=0)
        for axis, start in enumerate(starts):
            curves = np.add.reduceat(curves, start, axis=axis)
        gains = curves.max(axis=-1)
        for leading, *chosen in np.argwhere(gains > LEAST_GAIN).tolist():
            term = Term((*self.leading[leading], *(bases[i] for bases, i in zip(choices, chosen, strict=True))))
            if term.factors and term.width <= WIDEST_TERM:
                curve = curves[(leading, *chosen)]
                yield ScreenedTerm(term, float(curve.max()), float(_VARIANCES[curve.argmax()]))

    def _joined(self, bases: tuple[Basis, ...]) -> tuple[Floats, Floats, list[int]]:
        """Their tables side by side, the squares of that, and where each starts."""
        if bases not in self._tables:
            tables = [basis.table for basis in bases]
            self._tables[bases] = (joined := np.hstack(tables)), joined**2, _starts(tables)
        return self._tables[bases]

    def _cell_sums(self, columns: Sequence[Bases]) -> list[Floats]:
        """The score and the information, of shape (outputs, contrasts, *cells)."""
        cell, shape = self.group, [len(self.contrasts)]
        for bases in columns:
            cell = cell * bases.axis.size + self.nearest[bases.axis]
            shape.append(bases.axis.size)
        found = []
        for values, contrasts in ((self.gradient, self.contrasts), (self.weight, self.contrasts**2)):
            sums = np.array([np.bincount(cell, output, prod(shape)) for output in values])
            found.append((contrasts.T @ sums.reshape(len(values), shape[0], -1)).reshape(len(values), -1, *shape[1:]))
        return found


def _starts(tables: Sequence[Floats]) -> list[int]:
    return list(accumulate((table.shape[1] for table in tables[:-1]), initial=0))
