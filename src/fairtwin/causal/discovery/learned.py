"""`learn_graph`, and the learned graph as data."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from itertools import compress
from numbers import Integral
from typing import Any

import networkx as nx
import numpy as np

from fairtwin.arrays import Flags
from fairtwin.assumptions import Assumptions
from fairtwin.causal.discovery.boss import boss, contest
from fairtwin.causal.discovery.directions import oriented, unsettled
from fairtwin.causal.discovery.knowledge import Knowledge
from fairtwin.causal.discovery.moments import Encoded, Moments
from fairtwin.causal.discovery.notears import notears
from fairtwin.causal.fitting import design_of, independent_rows
from fairtwin.causal.model import require_assumptions, with_target
from fairtwin.errors import DataError, FairtwinError, listing, notify, suggestion
from fairtwin.gam.design import Design
from fairtwin.running import progress, seed_of, serial_algebra
from fairtwin.tables.persons import with_persons
from fairtwin.tables.schema import infer_schema

SEARCHES = ("order", "continuous")
MOST_NODES, LEAST_ROWS = 300, 20
RESAMPLED_REACH = 4  # a resample's search starts from the learned order, and stays near it
Finder = Callable[[Moments, Knowledge], Flags]


@dataclass(frozen=True)
class LearnedEdge:
    cause: str
    effect: str
    weight: float  # the standardised coefficient; for a category, the norm of its block
    settled: bool  # whether the data or the assumptions fix its direction
    found: bool = True  # False for an unfair edge that was stated, and that the data do not show
    stability: float | None = None  # the share of bootstrap samples that link the two, in either direction


@dataclass(frozen=True)
class LearnedGraph:
    nodes: tuple[str, ...]
    edges: tuple[LearnedEdge, ...]
    questions: tuple[str, ...] = ()

    def to_networkx(self) -> nx.DiGraph:
        graph = nx.DiGraph(questions=list(self.questions))
        graph.add_nodes_from(self.nodes)
        for edge in self.edges:
            details = asdict(edge)
            graph.add_edge(details.pop("cause"), details.pop("effect"), **details)
        return graph


def learn_graph(
    table: Any,
    assumptions: Assumptions,
    y: Any = None,
    *,
    search: str = "order",
    bootstrap: int = 20,
    random_state: int | None = 0,
) -> nx.DiGraph:
    """Learn a causal graph from a table with columns of any kind, in any units.

    Protected columns are roots unless stated otherwise, and the target has no effects. Tiers,
    required and forbidden edges are kept to, and the edges of a stated graph count as required.

    Parameters
    ----------
    table
        The rows, with or without the target.
    y
        The target, if it is not in the table.
    search
        "order" is BOSS, a scale-free search over causal orders. "continuous" is NOTEARS, as in the CGF paper.
    bootstrap
        Resamples of the rows from which each edge's stability is measured.

    Returns
    -------
    networkx.DiGraph
        A graph to pass to `Assumptions`. Each edge has a `weight`, a `stability`, whether its direction is
        `settled`, and whether it was `found` or only stated. `graph.graph["questions"]` lists what you should settle.

    Examples
    --------
    >>> from fairtwin.datasets import simulate
    >>> sorted(learn_graph(simulate("linear", 3000).X, Assumptions("group", unaffected="z")).predecessors("x2"))
    ['group', 'x1']
    """
    stated = require_assumptions(assumptions)
    if not isinstance(bootstrap, Integral) or bootstrap < 0:
        raise FairtwinError(f"bootstrap must be a whole number, 0 or more, and is {bootstrap!r}.")
    table = with_target(table, y, stated)
    with serial_algebra():
        encoded = with_persons(infer_schema(table, stated).encode(table), stated)
        design = independent_rows(encoded, design_of(encoded))[1]
        return discover(design, stated, search, seed_of(random_state), bootstrap).to_networkx()


def discover(design: Design, stated: Assumptions, how: str | Finder, seed: int, bootstrap: int = 0) -> LearnedGraph:
    """The graph of a design's columns. `how` names a search, or is one."""
    names, rng = sorted(design.rows), np.random.default_rng(seed)
    _check_size(design, how)
    knowledge, encoded = Knowledge.of(stated, names), Encoded.of(design, names)
    moments = encoded.moments()
    found, open_ = _best_graph(how, moments, knowledge, rng)
    stability, order = np.zeros(found.shape), knowledge.order_of(found)
    for done in range(bootstrap):
        again = _find(how, encoded.moments(rng), knowledge, [order], RESAMPLED_REACH)
        stability += (again | again.T) / bootstrap
        progress("Resampling the graph", done + 1, bootstrap)

    absent = [(names.index(a), names.index(b)) for a, b in stated.unfair or () if b in names]
    absent = [edge for edge in absent if not found[edge]]
    edges = []
    for effect in order:
        causes = sorted([*np.flatnonzero(found[:, effect]).tolist(), *(a for a, b in absent if b == effect)])
        slopes = moments.explained(effect, causes)
        for cause in causes:
            block, at = slopes[moments.blocks[cause]], (cause, effect)
            weight = float(block.item() if block.size == 1 else np.linalg.norm(block))
            share = round(float(stability[at]), 6) if bootstrap else None
            edges.append(LearnedEdge(names[cause], names[effect], weight, not open_[at], bool(found[at]), share))
    graph = LearnedGraph(tuple(names[node] for node in order), tuple(edges), _questions(edges, names, knowledge))
    for question in graph.questions:
        notify(question)
    return graph


def likeliest_order(design: Design, stated: Assumptions, seed: int) -> list[str]:
    """A causal order of the design's columns, from the graph that fits best. It asks no questions."""
    names = sorted(design.rows)
    knowledge, moments = Knowledge.of(stated, names), Encoded.of(design, names).moments()
    found = _best_graph("order", moments, knowledge, np.random.default_rng(seed))[0]
    return [names[node] for node in knowledge.order_of(found)]


def _best_graph(
    how: str | Finder, moments: Moments, knowledge: Knowledge, rng: np.random.Generator
) -> tuple[Flags, Flags]:
    """The edges, and those whose direction is in doubt."""
    nodes = len(moments.blocks)
    restarts = int(np.clip(1200 // nodes**2, 1, 6))
    found = _find(how, moments, knowledge, [knowledge.order(rng.random(nodes)) for _ in range(restarts)])
    found, close = contest(found, moments, knowledge) if how == "order" else (found, np.zeros_like(found))
    open_ = unsettled(found, knowledge)
    # Where the data are silent, a pivotal column leads, so that nothing can carry its effect past a twin.
    return oriented(found, open_, map(tuple, np.argwhere(open_ & knowledge.pivotal[:, None]))), open_ | close


def _check_size(design: Design, how: str | Finder) -> None:
    if isinstance(how, str) and how not in SEARCHES:
        raise FairtwinError(f"There is no search {how!r}. {suggestion(how, SEARCHES)}")
    if len(design.rows) > MOST_NODES:
        raise DataError(f"A graph is learned on up to {MOST_NODES} columns, not {len(design.rows)}. Ignore some.")
    if design.size < LEAST_ROWS:
        raise DataError(f"A graph cannot be learned from {design.size} rows. Add rows, or state the graph.")


def _find(
    how: str | Finder, moments: Moments, knowledge: Knowledge, starts: list[list[int]], reach: int | None = None
) -> Flags:
    if callable(how):
        return how(moments, knowledge)
    return boss(moments, knowledge, starts, reach) if how == "order" else notears(moments, knowledge)


def _questions(edges: list[LearnedEdge], names: list[str], knowledge: Knowledge) -> tuple[str, ...]:
    """Paths that cancel can fake any direction, so a pivotal column's place is asked for however well it fits."""
    questions = [
        f"The edge {edge.cause} -> {edge.effect} is named unfair, but the data do not show it. It is kept, and cut, "
        "all the same. The group may act by another route: check the edges that count as fair."
        for edge in edges
        if not edge.found
    ]
    unstated = [e for e in edges if e.found and not knowledge.precedes[names.index(e.cause), names.index(e.effect)]]
    for name in compress(names, knowledge.pivotal):
        mine = [edge for edge in unstated if name in (edge.cause, edge.effect)]
        remedy = f"State its tier, as in tiers=[[columns before], [{name!r}], [columns after]]."
        if others := [edge.effect if edge.cause == name else edge.cause for edge in mine if not edge.settled]:
            questions.append(
                f"The data cannot say whether {name!r} comes before or after {listing(others)}, and the unfair effect "
                f"depends on it. {name!r} was put first where it could be. {remedy}"
            )
        elif mine:
            sides = {
                "before": [edge.cause for edge in mine if edge.effect == name],
                "after": [edge.effect for edge in mine if edge.cause == name],
            }
            places = ", and ".join(f"{listing(some)} {side} {name!r}" for side, some in sides.items() if some)
            questions.append(
                f"The data put {places}, and the unfair effect depends on it. A hidden cause, or two paths that "
                f"cancel, can fake that order. {remedy}"
            )
    return tuple(questions)
