"""A causal order for columns that the assumptions leave open, from the data alone.

Any order gives twins with the right distribution. Which person gets which twin depends on the
order only where groups differ in spread or relations bend, and there the data can tell: in the
true order, one regression with a variance for each group explains each column best.
"""

from collections.abc import Sequence
from functools import cache

import networkx as nx
import numpy as np

from fairtwin.arrays import Floats
from fairtwin.regression.design import Design, Term
from fairtwin.tables.schema import Schema

MOST_ROWS = 20_000
MOST_SEARCHED = 16
# Levels first: a number given a category is an easy regression, and the reverse is not.
_KIND_ORDER = {"constant": 0, "binary": 1, "ordered": 1, "count": 1, "category": 2, "continuous": 3, "heaped": 4}


def guess_order(
    design: Design, schema: Schema, columns: Sequence[str], before: Sequence[str], precedence: nx.DiGraph
) -> list[str]:
    order = list(nx.lexicographical_topological_sort(precedence, key=lambda n: (_KIND_ORDER[schema[n].kind], n)))
    movable = [name for name in order if schema[name].kind == "continuous"]
    if len(movable) < 2:
        return order
    sample = design.select([*before, *columns], np.arange(0, design.size, -(-design.size // MOST_ROWS)))
    fit = _Fits(sample, before, movable, curved=len(order) <= MOST_SEARCHED)
    for _ in range(3 if len(order) <= MOST_SEARCHED else 1):
        start = order
        for name in movable:
            order = _best_insertion(
                order, name, fit, precedence, reach=len(order) if len(order) <= MOST_SEARCHED else 2
            )
        if order == start:
            break
    return order


def _best_insertion(order: list[str], name: str, fit: "_Fits", precedence: nx.DiGraph, reach: int) -> list[str]:
    """Move one column past its continuous neighbours, to where the whole order is clearly most likely."""
    best, most = order, 3.0
    for direction in (-1, 1):
        trial, place, gain = list(order), order.index(name), 0.0
        for _ in range(reach):
            left = min(place, place + direction)
            if left < 0 or left + 1 == len(trial):
                break
            first, second = trial[left : left + 2]
            if precedence.has_edge(first, second) or not {first, second} <= set(fit.scored):
                break
            earlier = frozenset(trial[:left])
            gain += fit.likelihood(second, earlier) + fit.likelihood(first, earlier | {second})
            gain -= fit.likelihood(first, earlier) + fit.likelihood(second, earlier | {first})
            trial[left : left + 2], place = (second, first), place + direction
            if gain > most:
                best, most = list(trial), gain
    return best


class _Fits:
    """Regressions among the columns, all from one Gram matrix for each group."""

    def __init__(self, design: Design, before: Sequence[str], scored: Sequence[str], *, curved: bool) -> None:
        self.scored, self.before = scored, ["", *before]
        contrasts = [Term(()), *design.group_terms()]
        terms = {"": contrasts}
        for bases in design.others:
            simple = bases.plain or bases.interacting
            mine = [Term((b,)) for b in [*simple, *(bases.interacting[-1:] if curved and bases.flexible else [])]]
            if curved and bases.axis.name in before and bases.axis.numeric:
                mine += [Term((basis, *mine[-1].factors)) for p in design.protected for basis in p.plain if mine]
            terms[bases.axis.name] = mine
        ends = np.cumsum([sum(term.width for term in mine) for mine in terms.values()])
        self.places = dict(zip(terms, np.split(np.arange(ends[-1]), ends[:-1]), strict=True))
        matrix, groups = design.matrix(term for mine in terms.values() for term in mine), design.groups()
        self.sizes = np.unique(groups, return_counts=True)[1]
        self.grams: Floats = np.stack([(part := matrix[:, groups == group]) @ part.T for group in np.unique(groups)])
        self.likelihood = cache(self._likelihood)

    def _likelihood(self, name: str, earlier: frozenset[str]) -> float:
        inputs = [self.places[other] for other in [*self.before, *sorted(earlier)] if other in self.places]
        used = np.concatenate([*inputs, self.places[name][:1]])
        grams, variance = self.grams[:, used[:, None], used], np.ones(len(self.sizes))
        for _ in range(2):
            gram = np.tensordot(1 / variance, grams, axes=1)
            residual = np.append(-np.linalg.solve(gram[:-1, :-1] + np.eye(len(used) - 1), gram[:-1, -1]), 1)
            squares = np.maximum(grams @ residual @ residual, 1e-6)
            variance = (squares + 10 * squares.sum() / self.sizes.sum()) / (self.sizes + 10)
        return float(-self.sizes @ np.log(variance) / 2)
