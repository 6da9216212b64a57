"""Find jumps, such as an effect that holds only past an age and below an income.

Smooth terms can only ring around a jump, and the ringing would be passed on to twins.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from fairtwin.arrays import Floats, Integers
from fairtwin.gam.axes import Axis
from fairtwin.gam.bases import Bases, Basis
from fairtwin.gam.design import Design, Term

LEAST_STATISTIC = 30.0
LEAST_SHARE = 0.01


class Jump(NamedTuple):
    statistic: float
    columns: tuple[Bases, ...]
    cells: tuple[int, ...]  # in each column, the last cell before the jump
    contrast: Floats  # for each row, its group's


def can_jump(axis: Axis) -> bool:
    return axis.numeric and len(axis.knots) > 8


def table_of(axis: Axis, cell: Integers, weight: Floats) -> Floats:
    """A centred step after each knot, of shape (axis.size, steps)."""
    totals = np.bincount(cell, weight, axis.size)[:-1]
    below = (np.cumsum(totals) / (totals.sum() + 1e-300))[:-1]
    steps = np.zeros((axis.size, len(below)))
    steps[:-1] = (np.tri(len(totals), len(below), -1) - (1 - below)) * (np.minimum(below, 1 - below) > LEAST_SHARE)
    return steps


def along(sums: Floats, first: int, table: Floats) -> Floats:
    """Turn the cells on axis `first`, one of the last two, into the columns of `table` on the last."""
    turned = sums if first == sums.ndim - 1 else sums.swapaxes(-1, -2)
    return (turned.reshape(-1, len(table)) @ table).reshape(*turned.shape[:-1], -1)


def scan(
    columns: Sequence[Bases],
    tables: Sequence[Floats],
    score: Floats,
    information: Floats,
    contrasts: Floats,
    group: Integers,
) -> Jump | None:
    """The best product of a step in each column and a group contrast, from sums of shape (contrasts, *cells)."""
    for table in tables:
        score, information = along(score, 1, table), along(information, 1, table**2)
    statistics = score**2 / (information + 1)
    contrast, *cells = np.unravel_index(statistics.argmax(), statistics.shape)
    if statistics.max() < LEAST_STATISTIC:
        return None
    return Jump(float(statistics.max()), tuple(columns), tuple(map(int, cells)), contrasts[group, contrast])


def terms_of(jump: Jump, design: Design, pull: Floats) -> Iterator[Term]:
    """Place a jump exactly between two rows, and offer every term that it can take part in.

    `pull` is each row's gradient times its group's contrast.
    """
    values = [design.rows[bases.axis.name].ravel() for bases in jump.columns]
    edges = [bases.axis.knots[cell : cell + 2].mean() for bases, cell in zip(jump.columns, jump.cells, strict=True)]
    options: list[list[tuple[Basis, ...]]] = []
    for place, (bases, cell) in enumerate(zip(jump.columns, jump.cells, strict=True)):
        others = [(other > edge) - np.mean(other > edge) for other, edge in zip(values, edges, strict=True)]
        others[place] = pull
        step = _place(bases.axis, cell, values[place], np.prod(others, axis=0))
        edges[place] = step.axis.knots[0]
        options.append([(), (step,), (bases.plain[0],)])
    for leading, parts in product([Term(()), *design.group_terms()], product(*options)):
        factors = [factor for part in parts for factor in part]
        if any(factor.axis.is_step for factor in factors):
            yield Term((*leading.factors, *factors))


def _place(axis: Axis, cell: int, values: Floats, pull: Floats) -> Basis:
    near = (values >= axis.knots[max(cell - 1, 0)]) & (values <= axis.knots[min(cell + 2, len(axis.knots) - 1)])
    present = ~np.isnan(values)
    near = near if len(np.unique(values[near])) > 1 else present  # the knots may be those of a larger table
    distinct, place = np.unique(values[near], return_inverse=True)
    pull = pull - pull[present].mean()
    above = pull[values >= distinct[0]].sum() - np.cumsum(np.bincount(place, pull[near]))[:-1]
    best = int(np.abs(above).argmax())
    share = np.mean(values[present] > distinct[best])
    table = np.array([[-share], [1 - share], [0]]) / np.sqrt(share * (1 - share))
    return Basis(Axis(axis.name, distinct[best : best + 2], numeric=True, is_step=True), table)
