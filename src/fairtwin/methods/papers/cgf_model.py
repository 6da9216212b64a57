"""CGF's causal model: a learned graph, with linear or neural mechanisms.

"The CGF paper" is Path-Specific Causal Fair Prediction via Auxiliary Graph Structure Learning.
"""

from dataclasses import replace
from functools import partial

from fairtwin.assumptions import Assumptions
from fairtwin.causal.discovery.learned import SEARCHES, LearnedGraph, discover
from fairtwin.causal.engine import TwinSource
from fairtwin.causal.fitting import fit_engine, structure_of
from fairtwin.causal.model import CausalModel
from fairtwin.causal.structure import Structure
from fairtwin.errors import FairtwinError, suggestion
from fairtwin.gam.design import Design
from fairtwin.neural.cgf.mechanisms import fit_network_engine
from fairtwin.neural.cgf.training import find_graph
from fairtwin.tables.schema import Table

FORMS = ("linear", "neural")


class CGF(CausalModel):
    """The causal model of `method="cgf"`. Unless the assumptions hold a graph, it learns one.

    It also learns one when fitted by itself. Given to another method or to `audit`, it supplies only
    the mechanisms, on the structure that those take from the assumptions.

    Parameters
    ----------
    assumptions, random_state
        As in `CausalModel`.
    form
        "linear" or "neural" mechanisms. Fitting the neural ones needs the extra `neural`.
    search
        How the graph is learned, as in `learn_graph`. With the neural form, "continuous" has the network learn it.
    """

    def __init__(
        self,
        assumptions: Assumptions | None = None,
        *,
        form: str = "linear",
        search: str = "order",
        random_state: int | None = 0,
    ) -> None:
        super().__init__(assumptions, random_state=random_state)
        self.form = form
        self.search = search

    def learn(self, stated: Assumptions, table: Table, design: Design, seed: int) -> LearnedGraph:
        """The graph of a table's columns. One that is stated is only measured."""
        self._check()
        if stated.graph is None:
            if (self.form, self.search) == ("neural", "continuous"):
                return discover(design, stated, partial(find_graph, table.schema, design.rows, seed), seed)
            return discover(design, stated, self.search, seed)
        structure = structure_of(stated, table.schema, design)
        edges = [(parent, name) for name, parents in structure.parents.items() for parent in parents]
        whole = replace(stated, graph=tuple({*stated.graph, *edges}))
        return discover(design, whole, lambda _, knowledge: knowledge.required.copy(), seed)

    def fit_source(
        self, stated: Assumptions, table: Table, design: Design, seed: int, structure: Structure | None = None
    ) -> TwinSource:
        self._check()
        if structure is None:
            learned = (
                stated if stated.graph is not None else with_graph(stated, self.learn(stated, table, design, seed))
            )
            structure = structure_of(learned, table.schema, design)
        if self.form == "neural":
            return fit_network_engine(structure, table.schema, design.rows, seed)
        return fit_engine(structure, table.schema, design.straightened(), {}, seed)

    def _check(self) -> None:
        for setting, value, known in (("form", self.form, FORMS), ("search", self.search, SEARCHES)):
            if value not in known:
                raise FairtwinError(f"There is no {setting} {value!r}. {suggestion(str(value), known)}")


def with_graph(stated: Assumptions, graph: LearnedGraph) -> Assumptions:
    """The assumptions with a learned graph. Every protected column is in it, if only as a cause of the target."""
    direct = [(name, stated.target) for name in stated.protected if stated.target]
    edges = [*((edge.cause, edge.effect) for edge in graph.edges), *(e for e in direct if e not in stated.forbidden)]
    return replace(stated, graph=tuple(edges))
