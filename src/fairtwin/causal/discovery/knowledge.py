"""What the assumptions settle about a graph, in terms of numbered nodes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import networkx as nx
import numpy as np

from fairtwin.arrays import Flags
from fairtwin.assumptions import Assumptions
from fairtwin.errors import AssumptionsError


@dataclass(frozen=True, eq=False)
class Knowledge:
    """Each matrix is indexed [cause, effect]."""

    permitted: Flags
    required: Flags
    precedes: Flags  # the first must come before the second in a causal order
    protected: Flags  # one flag a node
    pivotal: Flags  # unfair mediators and allowed columns, whose place decides what counts as unfair

    @classmethod
    def of(cls, stated: Assumptions, names: Sequence[str]) -> "Knowledge":
        def flags(chosen: Sequence[str | None]) -> Flags:
            return np.array([name in chosen for name in names])

        def matrix(edges: Sequence[tuple[str, str]]) -> Flags:
            return np.array([[(cause, effect) in edges for effect in names] for cause in names])

        tiers = {name: float(place) for place, tier in enumerate(stated.tiers) for name in tier}
        tier = np.array([tiers.get(name, np.nan) for name in names])
        earlier, required = tier[:, None] < tier, matrix([*stated.required, *(stated.graph or ())])
        protected, target = flags(stated.protected), flags([stated.target])
        stated_causes = _closure(required | earlier)
        unaffected = flags(stated.unaffected)
        leading = protected | unaffected | stated_causes[:, protected | unaffected].any(axis=1)
        following = ~leading & ~stated_causes[:, leading].any(axis=1)
        precedes = _closure(required | earlier | np.outer(leading, following) | np.outer(~target, target))
        if precedes.diagonal().any():
            cycle = [name for name, looped in zip(names, precedes.diagonal(), strict=True) if looped]
            raise AssumptionsError(
                f"The tiers and the required edges make a cycle through {cycle}. Remove one of them."
            )
        permitted = ~precedes.T & ~np.eye(len(names), dtype=bool) & ~matrix(stated.forbidden)
        permitted[:, protected] &= earlier[:, protected]  # a root, unless stated otherwise
        permitted[np.ix_(protected, leading)] = False
        mediators = flags([*stated.allowed, *(effect for _, effect in stated.unfair or ())]) & ~target
        return cls(permitted | required, required, precedes, protected, mediators)

    def order(self, priority: Sequence[float] | np.ndarray) -> list[int]:
        """A causal order that keeps to the knowledge, and otherwise to `priority`."""
        graph = nx.from_numpy_array(self.precedes, create_using=nx.DiGraph, edge_attr=None)
        return list(nx.lexicographical_topological_sort(graph, key=lambda node: priority[node]))

    def order_of(self, adjacency: Flags) -> list[int]:
        """A causal order of a graph."""
        return replace(self, precedes=self.precedes | adjacency).order(range(len(adjacency)))


def _closure(edges: Flags) -> Flags:
    reach = edges.copy()
    for node in range(len(reach)):
        reach |= np.outer(reach[:, node], reach[node])
    return reach
