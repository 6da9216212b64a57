"""The scale-free search: move one node at a time to its best place in the causal order.

Given an order, each node takes its best parents from those before it. This is best order score
search, with the BIC of `scores`.
"""

import numpy as np

from fairtwin.arrays import Flags
from fairtwin.causal.discovery.knowledge import Knowledge
from fairtwin.causal.discovery.moments import Moments
from fairtwin.causal.discovery.scores import Family, nodes_of

MOST_SWEEPS = 12
_TIE = 1e-3  # equivalent graphs differ by rounding, which must not decide anything


def search(moments: Moments, knowledge: Knowledge, starts: list[list[int]], reach: int | None = None) -> Flags:
    """The adjacency matrix, indexed [cause, effect], of the best order reached from any of `starts`.

    A move takes a node at most `reach` places.
    """
    families = [Family(node, moments, knowledge) for node in range(len(moments.blocks))]
    best, most = [0], -np.inf
    for start in starts:
        scores, parents = zip(
            *_families_of(_climb(list(start), families, knowledge, reach or len(start)), families), strict=True
        )
        if sum(scores) > most + _TIE:
            best, most = list(parents), sum(scores)
    adjacency = np.zeros_like(knowledge.permitted)
    for node, mask in enumerate(best):
        adjacency[nodes_of(mask), node] = True
    return adjacency


def _families_of(order: list[int], families: list[Family]) -> list[tuple[float, int]]:
    found, earlier = {}, 0
    for node in order:
        found[node], earlier = families[node].best(earlier), earlier | 1 << node
    return [found[node] for node in range(len(order))]


def _climb(order: list[int], families: list[Family], knowledge: Knowledge, reach: int) -> list[int]:
    for _ in range(MOST_SWEEPS):
        before = list(order)
        for node in before:
            place = order.index(node)
            order.remove(node)
            order.insert(_best_place(node, place, order, families, knowledge, reach), node)
        if order == before:
            break
    return order


def _best_place(
    node: int, current: int, rest: list[int], families: list[Family], knowledge: Knowledge, reach: int
) -> int:
    first = int(np.flatnonzero(knowledge.precedes[rest, node]).max(initial=-1)) + 1
    last = int(np.flatnonzero(knowledge.precedes[node, rest]).min(initial=len(rest)))
    first, last = max(first, current - reach), min(last, current + reach)
    earlier, passed, totals = sum(1 << other for other in rest[:first]), 0.0, []
    for place in range(first, last + 1):
        totals.append(passed + families[node].best(earlier)[0])
        if place < last:
            other = families[rest[place]]
            passed += other.best(earlier)[0] - other.best(earlier | 1 << node)[0]
            earlier |= 1 << rest[place]
    if max(totals) <= totals[current - first] + _TIE:
        return current
    return first + next(place for place, total in enumerate(totals) if total > max(totals) - _TIE / 2)
