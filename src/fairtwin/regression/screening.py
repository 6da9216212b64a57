"""Find the terms worth a closer look, out of far more than could be fitted.

The test is a score test that ignores the terms already in use. It needs only sums of the
gradient over grid cells, so a candidate's values on the rows are never formed.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, product
from math import prod
from typing import NamedTuple

import numpy as np

from fairtwin.arrays import Floats
from fairtwin.regression.bases import Bases, Basis
from fairtwin.regression.design import Design, Term
from fairtwin.regression.evidence import gain_curves

MOST_INTERACTING = 10
WIDEST_TERM = 400
_VARIANCES = np.logspace(-5.5, 1.5, 8)


class Candidate(NamedTuple):
    term: Term
    gain: float  # log evidence
    variance: float


def screen(design: Design, gradient: Floats, weight: Floats, strength: dict[str, float] | None) -> list[Candidate]:
    """Rank the candidate terms. `gradient` and `weight` have shape (outputs, rows).

    `strength` says how much each column matters so far. Products of two columns are tried
    among the strongest; with None, they are not tried.
    """
    tester = _Tester(design, gradient, weight)
    found = list(tester.test([], [()]))
    promise = {}
    for bases in design.others:
        mine = list(tester.test([bases], [(basis,) for basis in [*bases.plain, *bases.flexible]]))
        promise[bases.axis.name] = max([0.0, *(candidate.gain for candidate in mine)])
        found += mine
    if strength is not None:
        ranked = sorted(design.others, key=lambda b: -promise[b.axis.name] - strength.get(b.axis.name, 0))
        for pair in combinations([b for b in design.others if b in ranked[:MOST_INTERACTING]], 2):
            found += tester.test(pair, list(product(pair[0].interacting, pair[1].interacting)))
    return sorted(found, key=lambda candidate: -candidate.gain)


class _Tester:
    def __init__(self, design: Design, gradient: Floats, weight: Floats) -> None:
        self.gradient, self.weight = gradient, weight
        present, self.group = np.unique(design.groups(), return_inverse=True)
        self.groups = len(present)
        self.nearest = {b.axis: design.rows.position(b.axis).nearest().ravel() for b in design.others}
        sizes = [axis.size for axis in design.group_axes]
        levels = dict(zip(design.group_axes, np.unravel_index(present, sizes) if sizes else (), strict=True))
        self.contrasts: dict[tuple[Basis, ...], Floats] = {}
        for term in [Term(()), *design.group_terms()]:
            table = np.ones((self.groups, 1))
            for factor in term.factors:
                table = (table[:, :, None] * factor.table[levels[factor.axis]][:, None]).reshape(self.groups, -1)
            self.contrasts[term.factors] = table

    def test(self, columns: Sequence[Bases], products: list[tuple[Basis, ...]]) -> Iterator[Candidate]:
        """Test each product of the columns' bases, alone and times each group term."""
        if not products:
            return
        gradient, weight = self._cell_sums(columns)
        for factors in products:
            score, information = gradient, weight
            for factor in factors:
                score = np.tensordot(score, factor.table, axes=(2, 0))
                information = np.tensordot(information, factor.table**2, axes=(2, 0))
            for leading, contrast in self.contrasts.items():
                term = Term((*leading, *factors))
                if term.factors and term.width <= WIDEST_TERM:
                    s = np.tensordot(information, contrast**2, axes=(1, 0)).ravel()
                    q = np.tensordot(score, contrast, axes=(1, 0)).ravel()
                    curve = gain_curves(s, q, _VARIANCES).sum(axis=0)
                    yield Candidate(term, float(curve.max()), float(_VARIANCES[curve.argmax()]))

    def _cell_sums(self, columns: Sequence[Bases]) -> list[Floats]:
        cell, shape = self.group, [self.groups]
        for bases in columns:
            cell = cell * bases.axis.size + self.nearest[bases.axis]
            shape.append(bases.axis.size)
        return [
            np.stack([np.bincount(cell, output, prod(shape)) for output in values]).reshape(-1, *shape)
            for values in (self.gradient, self.weight)
        ]
