"""A causal order for columns that the assumptions leave open, from the data alone.

Any order gives twins with the right distribution. Which person gets which twin depends on the
order where noise is not normal, groups differ in spread, or relations are nonlinear. Those are the very
cases in which the data can tell: the true order has simpler mechanisms than any other.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial

import networkx as nx
import numpy as np

from fairtwin.arrays import Floats
from fairtwin.causal.derivation import find_derived
from fairtwin.causal.mechanisms.continuous import evidence_of
from fairtwin.gam.design import Design, Term
from fairtwin.running import progress
from fairtwin.tables.rows import Rows
from fairtwin.tables.schema import Schema

Fit = Callable[[str, frozenset[str]], float]  # how well a column is explained by those before it
Swap = Callable[[str, str, frozenset[str]], float]  # the gain from swapping two neighbours, after those before them
LEAST_TOLD = 0.01  # log likelihood a row, or 2% of the variance
MOST_ROWS = 7000
MOST_REFINED = 8
MOST_GROUPS = 12
SWEEPS = 4
_GROUP = "\0group"  # a name that no table has
# Levels first: a number given a category is an easy regression, and the reverse is not.
_KIND_ORDER = {"constant": 0, "binary": 1, "ordered": 1, "count": 1, "category": 2, "continuous": 3, "heaped": 4}


def guess_order(
    design: Design, schema: Schema, columns: Sequence[str], before: Sequence[str], precedence: nx.DiGraph
) -> list[str]:
    """Derived columns come after their sources, and as late as `precedence` lets them. The data order the rest."""
    precedence = precedence.copy()
    candidates = {name: [*before, *sorted(set(columns) - nx.descendants(precedence, name))] for name in columns}
    derived = find_derived(design.rows, schema, candidates) if columns else {}
    for name, function in derived.items():
        sources = set(function.sources) & set(columns) - nx.descendants(precedence, name)
        precedence.add_edges_from((source, name) for source in sorted(sources))
    noisy = [name for name in columns if name not in derived]
    among_noisy = nx.transitive_closure_dag(precedence).subgraph(noisy) if derived else precedence
    order = [*_order_noisy(design, schema, noisy, before, among_noisy), *derived]
    return list(nx.lexicographical_topological_sort(precedence, key=order.index))


def _order_noisy(
    design: Design, schema: Schema, columns: Sequence[str], before: Sequence[str], precedence: nx.DiGraph
) -> list[str]:
    """Search by quick normal regressions and then, if the columns are few, by the mechanisms themselves."""
    order = list(nx.lexicographical_topological_sort(precedence, key=lambda n: (_KIND_ORDER[schema[n].kind], n)))
    movable = [name for name in order if schema[name].kind == "continuous"]
    if len(movable) < 2:
        return order
    sample = design.select([*before, *columns], np.arange(0, design.size, -(-design.size // MOST_ROWS)))
    sample = _with_few_groups(sample)
    before = [axis.name for axis in sample.axes if axis.name not in columns]
    is_narrow = len(order) <= 2 * MOST_REFINED
    quick = _Fits(sample, before, curved=is_narrow)
    likelihood = cache(quick.likelihood)
    order = _search(order, movable, partial(_gain_of_swap, likelihood), precedence, reach=2)
    if len(movable) > MOST_REFINED or not is_narrow:
        return order

    @cache
    def evidence(name: str, earlier: frozenset[str]) -> float:
        values = sample.rows[name].ravel()
        present = np.flatnonzero(~np.isnan(values))
        if len(np.unique(values[present])) < 10:
            return 0.0
        return evidence_of(
            sample.select([*before, *earlier], present if np.isnan(values).any() else None), values[present]
        )

    def refined(first: str, second: str, earlier: frozenset[str]) -> float:
        """Two columns that tell little of each other give the same twins in either order."""
        pairs = ((first, second), (second, first))
        told = max(likelihood(one, earlier | {other}) - likelihood(one, earlier) for one, other in pairs)
        return _gain_of_swap(evidence, first, second, earlier) if told > LEAST_TOLD * sample.size else 0.0

    return _search(order, movable, refined, precedence, reach=3 if len(movable) <= 4 else 1)


def _with_few_groups(design: Design) -> Design:
    """With all but the largest groups as one. Each tells little of the order, and would widen every fit."""
    _, group, sizes = np.unique(design.groups(), return_inverse=True, return_counts=True)
    if len(sizes) <= MOST_GROUPS:
        return design
    place = np.minimum(np.argsort(np.argsort(-sizes, kind="stable")), MOST_GROUPS - 1)
    pooled = Design.of(Rows({_GROUP: 1.0 * place[group, None]}), (), [_GROUP])
    return Design(design.rows.replace(pooled.rows), pooled.protected, design.others, linear=design.linear)


def _gain_of_swap(fit: Fit, first: str, second: str, earlier: frozenset[str]) -> float:
    swapped = fit(second, earlier) + fit(first, earlier | {second})
    return swapped - fit(first, earlier) - fit(second, earlier | {first})


def _search(order: list[str], movable: list[str], swap: Swap, precedence: nx.DiGraph, reach: int) -> list[str]:
    for sweep in range(SWEEPS):
        start = order
        for name in movable:
            order = _best_insertion(order, name, movable, swap, precedence, reach)
        progress("Ordering columns", SWEEPS if order == start else sweep + 1, SWEEPS)
        if order == start:
            break
    return order


def _best_insertion(
    order: list[str], name: str, movable: list[str], swap: Swap, precedence: nx.DiGraph, reach: int
) -> list[str]:
    """Move one column up to `reach` places, if the whole order is then clearly more likely."""
    best, most = order, 3.0
    for direction in (-1, 1):
        trial, place, gain = list(order), order.index(name), 0.0
        for _ in range(reach):
            left = min(place, place + direction)
            if left < 0 or left + 1 == len(trial):
                break
            first, second = trial[left : left + 2]
            if precedence.has_edge(first, second) or not {first, second} <= set(movable):
                break
            gain += swap(first, second, frozenset(trial[:left]))
            trial[left : left + 2], place = (second, first), place + direction
            if gain > most:
                best, most = list(trial), gain
    return best


class _Fits:
    """Regressions among the columns, all from one Gram matrix for each group."""

    def __init__(self, design: Design, before: Sequence[str], *, curved: bool) -> None:
        self.before = ["", *before]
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

    def likelihood(self, name: str, earlier: frozenset[str]) -> float:
        inputs = [self.places[other] for other in [*self.before, *sorted(earlier)] if other in self.places]
        used = np.concatenate([*inputs, self.places[name][:1]])
        grams, variance = self.grams[:, used[:, None], used], np.ones(len(self.sizes))
        for _ in range(2):
            gram = np.tensordot(1 / variance, grams, axes=1)
            residual = np.append(-np.linalg.solve(gram[:-1, :-1] + np.eye(len(used) - 1), gram[:-1, -1]), 1)
            squares = np.maximum(grams @ residual @ residual, 1e-6)
            variance = (squares + 10 * squares.sum() / self.sizes.sum()) / (self.sizes + 10)
        return float(-self.sizes @ np.log(variance) / 2)
