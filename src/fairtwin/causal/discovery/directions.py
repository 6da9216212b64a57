"""Which directions the data settle: those shared by every graph with the same independences and knowledge."""

from collections.abc import Iterable

import numpy as np

from fairtwin.arrays import Flags
from fairtwin.causal.discovery.knowledge import Knowledge


def unsettled(adjacency: Flags, knowledge: Knowledge) -> Flags:
    """The edges that could as well run the other way, flagged in both directions."""
    linked = adjacency | adjacency.T
    apart = ~linked & ~np.eye(len(linked), dtype=bool)
    in_collider = (apart.astype(int) @ adjacency > 0) & adjacency
    directed = _propagate(linked, adjacency & (in_collider | ~knowledge.permitted.T))
    return linked & ~directed & ~directed.T


def oriented(adjacency: Flags, open_: Flags, preferred: Iterable[tuple[int, int]]) -> Flags:
    """An equivalent graph that has as many of the `preferred` directions as it can, the first ones first."""
    linked, directed = adjacency | adjacency.T, adjacency & ~open_
    for cause, effect in [*preferred, *map(tuple, np.argwhere(adjacency & open_))]:
        if open_[cause, effect] and not directed[cause, effect] and not directed[effect, cause]:
            directed[cause, effect] = True
            directed = _propagate(linked, directed)
    return directed


def _propagate(linked: Flags, directed: Flags) -> Flags:
    """Meek's four rules: direct an edge wherever the other way would make a cycle or a new collider."""
    directed, apart = directed.copy(), ~linked & ~np.eye(len(linked), dtype=bool)
    while True:
        open_ = linked & ~directed & ~directed.T
        forced = next(((a, b) for a, b in np.argwhere(open_) if _is_forced(a, b, directed, open_, apart)), None)
        if forced is None:
            return directed
        directed[forced[0], forced[1]] = True


def _is_forced(a: int, b: int, directed: Flags, open_: Flags, apart: Flags) -> bool:
    into_b = directed[:, b]
    return bool(
        (directed[:, a] & apart[b]).any()
        or (directed[a] & into_b).any()
        or apart[np.ix_(open_[a] & into_b, open_[a] & into_b)].any()
        or directed[np.ix_(open_[a] & apart[b], into_b & ~apart[a])].any()
    )
