"""A training table with its assumptions. Models that share one fit its causal model once."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from fairtwin.arrays import Floats, Integers
from fairtwin.assumptions import Assumptions
from fairtwin.causal.discovery.learned import LearnedGraph
from fairtwin.causal.engine import TwinSource
from fairtwin.causal.fitting import design_of, independent_rows, structure_of
from fairtwin.causal.membership import Membership, read_without_groups
from fairtwin.causal.model import require_assumptions, require_causal_model
from fairtwin.causal.structure import Structure, resolve
from fairtwin.gam.design import Design
from fairtwin.running import seed_of, serial_algebra
from fairtwin.tables.columns import Column
from fairtwin.tables.groups import Groups, count_groups
from fairtwin.tables.schema import Schema, Table
from fairtwin.tables.target import as_figure, check_target_absent


@dataclass(eq=False)
class TrainingData:
    stated: Assumptions
    table: Table
    groups: Groups
    model: Any  # a CausalModel
    seed: int
    order: tuple[str, ...] | None = None  # of the columns that the assumptions leave open; None to learn it
    graph: LearnedGraph | None = None  # what `stated.graph` was learned as, if it was
    membership: Membership | None = None  # where the whole table's groups were drawn from, if they are not known
    weight: Floats | None = None  # how many people each row stands for
    under_learned_graph: "TrainingData | None" = field(default=None, init=False)
    _labelled: "TrainingData | None" = field(default=None, init=False)
    _source: TwinSource | None = field(default=None, init=False)

    @classmethod
    def of(
        cls,
        X: Any,
        y: Any,
        assumptions: Any,
        causal_model: Any,
        random_state: Any,
        weight: Floats | None = None,
        *,
        divert: bool = False,
    ) -> Self:
        """Check and encode a user's table. Groups that only have probabilities are drawn, once."""
        stated = require_assumptions(assumptions)
        check_target_absent(X, stated, y)
        table, model = read_without_groups(X, stated), require_causal_model(causal_model, stated)
        seed, membership = seed_of(random_state), None
        if stated.probabilities:
            with serial_algebra():
                figures = {} if y is None else {"outcome": as_figure(y)}
                membership = Membership.of(table, stated, figures, seed, weight)
                membership.require_related()
                table = membership.drawn()
        stated = stated.diverted() if divert else stated
        return cls(stated, table, count_groups(table), model, seed, membership=membership, weight=weight)

    @cached_property
    def design(self) -> Design:
        return design_of(self.table)

    @cached_property
    def structure(self) -> Structure:
        if (order := self.order) is None:
            return structure_of(self.stated, self.table.schema, self.design)
        names = [column.name for column in self.table.schema]
        return resolve(self.stated, names, lambda columns, *_: sorted(columns, key=order.index))

    @property
    def target_name(self) -> str:
        return self.stated.target or "(target)"

    def fit_twins(self) -> TwinSource:
        """Fit the causal model, unless an earlier call did."""
        if self._source is None:
            self._source = self.fit_source(self.structure)
        return self._source

    def fit_source(self, structure: Structure) -> TwinSource:
        """A causal model of the people that the rows stand for."""
        table, design = independent_rows(self.table, self.design, self.seed, self.weight)
        return self.model.fit_source(self.stated, table, design, self.seed, structure)

    def take(self, index: Integers) -> "TrainingData":
        """Some of the rows, with the whole table's structure, bases and causal model."""
        part = replace(self, table=self.table.take(index), weight=None if self.weight is None else self.weight[index])
        part.structure, part._source = self.structure, self._source
        part.design = self.design.select(self.design.rows, index)
        return part

    def with_target(self, column: Column, values: Floats) -> "TrainingData":
        """The same, with the target as one more column, so that it has twins too."""
        if self._labelled is None:
            schema = Schema((*self.table.schema.columns, column), self.table.schema.names)
            table = replace(self.table, schema=schema, values=self.table.values | {column.name: values[:, None]})
            self._labelled = replace(self, stated=replace(self.stated, target=column.name), table=table)
        return self._labelled
