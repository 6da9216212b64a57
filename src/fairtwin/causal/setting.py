"""A training table with its assumptions, and the causal models of it, each fitted when first needed."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from fairtwin.arrays import Floats
from fairtwin.assumptions import Assumptions
from fairtwin.causal.engine import TwinSource
from fairtwin.causal.fitting import design_of, structure_of
from fairtwin.causal.structure import Structure
from fairtwin.regression.design import Design
from fairtwin.tables.columns import Column
from fairtwin.tables.groups import Groups
from fairtwin.tables.schema import Schema, Table


@dataclass(frozen=True, eq=False)
class Setting:
    stated: Assumptions
    table: Table
    groups: Groups
    model: Any  # a CausalModel
    seed: int
    derived: dict[str, Any] = field(default_factory=dict)  # what methods have worked out, for the next to reuse

    @cached_property
    def design(self) -> Design:
        return design_of(self.table)

    @cached_property
    def structure(self) -> Structure:
        return structure_of(self.stated, self.table.schema, self.design)

    @cached_property
    def source(self) -> TwinSource:
        return self.model.fit_source(self.stated, self.table, self.design, self.seed, self.structure)

    @property
    def target_name(self) -> str:
        return self.stated.target or "(target)"

    def with_target(self, column: Column, values: Floats) -> "Setting":
        """The same, with the target as one more column, so that it has twins too."""
        if "labelled" not in self.derived:
            schema = Schema((*self.table.schema.columns, column), self.table.schema.names)
            table = replace(self.table, schema=schema, values=self.table.values | {column.name: values[:, None]})
            stated = replace(self.stated, target=column.name)
            self.derived["labelled"] = Setting(stated, table, self.groups, self.model, self.seed)
        return self.derived["labelled"]
