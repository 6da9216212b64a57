"""What every candidate of a comparison is given, and the parts of it that make a fold."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from fairtwin.arrays import Flags, Floats, Integers
from fairtwin.causal.membership import Membership
from fairtwin.causal.training_data import TrainingData
from fairtwin.comparison.contestants import InService
from fairtwin.comparison.margin import MARGIN, Margin
from fairtwin.errors import DataError
from fairtwin.measure.impact import ProtectedColumn
from fairtwin.measure.results import DecisionRule
from fairtwin.measure.skill import Skill
from fairtwin.methods.base import Target
from fairtwin.tables.groups import count_groups
from fairtwin.tables.probabilities import information
from fairtwin.tables.schema import Table

Aim = Literal["impact_ratio", "rank_gap"]
MANY_GROUPS = 6
MANY_MOVING = 20


@dataclass(frozen=True, eq=False)
class Setup:
    """What every candidate is given."""

    whole: TrainingData
    labels: pd.Series
    truth: Floats  # numbers, or places among the classes
    sample_weight: Floats | None
    template: Any
    rule: DecisionRule  # of the candidates' scores
    in_service: InService | None
    skills: tuple[Skill, ...]
    target: Target
    aim: Aim = "impact_ratio"  # of a search
    stated_margin: float | str = MARGIN
    worth: Floats | None = None  # what approving each row gained or lost

    @cached_property
    def has_outcome(self) -> Flags:
        """For the other rows, `truth` holds only a filler."""
        return self.labels.notna().to_numpy()

    @property
    def outcomes(self) -> Floats:
        return np.where(self.has_outcome, self.truth, np.nan)

    @property
    def margin(self) -> Margin:
        return Margin.stated(self.stated_margin, self.skill.name)

    @cached_property
    def columns(self) -> list[ProtectedColumn]:
        return ProtectedColumn.each(self.whole.groups, self.template.reference)

    @property
    def weight(self) -> Floats:
        return np.ones(len(self.truth)) if self.sample_weight is None else self.sample_weight

    def weight_of(self, index: Integers) -> Floats | None:
        return None if self.sample_weight is None else self.sample_weight[index]

    @property
    def skill(self) -> Skill:
        """The measure that says whether a model orders people well, at any cut-off."""
        return self.skills[-1]

    @property
    def variance(self) -> float:
        return float(np.cov(self.truth, aweights=self.weight, ddof=0))

    @property
    def is_wide(self) -> bool:
        return len(self.whole.structure.moving) > MANY_MOVING or len(self.whole.groups.seen) > MANY_GROUPS

    @cached_property
    def belonging(self) -> Floats:
        """Each row's stated chance of being in each group that was seen. It is 0 or 1 where the groups are known."""
        table, groups, given = self.whole.table, self.whole.groups, self._given
        found = np.ones((len(table), len(groups.seen)))
        for place, group in enumerate(groups.seen):
            for name, code in groups.codes(group).items():
                level = int(np.ravel(code)[0])
                found[:, place] *= given[name][:, level] if name in given else table.values[name][:, 0] == level
        return found

    @property
    def known(self) -> list[int]:
        """The places in `belonging` of all groups but those that say only that a person did not tell."""
        groups = self.whole.groups
        return [place for place, group in enumerate(groups.seen) if not groups.is_unknown(group)]

    @property
    def error_scale(self) -> float:
        """How many times larger the error in a group's effect is than it would be, were the groups known."""
        return max((float(information(given)[0].mean()) ** -0.5 for given in self._given.values()), default=1.0)

    @property
    def _given(self) -> dict[str, Floats]:
        membership = self.whole.membership
        return {each.column.name: each.given for each in membership.attributes} if membership else {}

    def part(self, index: Integers) -> TrainingData:
        """Some rows to train on. They keep the whole table's causal order, which the saved model will have."""
        table = self.rows(index, {})
        order = tuple(self.whole.structure.parents)
        return replace(self.whole, table=table, groups=count_groups(table), order=order, weight=self.weight_of(index))

    def rows(self, index: Integers, figures: Mapping[str, Floats]) -> Table:
        """Some rows as a table of their own.

        Groups that only have probabilities are estimated from these rows alone. A model and a judge that shared one
        estimate would share its error, and the model would look fairer than it is.
        """
        whole = self.whole
        if whole.membership is None:
            return _subset(whole.table, index)
        table, figures = _subset(whole.membership.table, index), {"outcome": self.outcomes[index], **figures}
        try:
            return Membership.of(table, whole.stated, figures, whole.seed, self.weight[index]).drawn()
        except DataError as error:
            raise DataError(f"Each part of a comparison places its people in groups anew. {error}") from None


def _subset(table: Table, index: Integers) -> Table:
    """It keeps the whole table's schema, so no level is new to a fold."""
    part = table.take(index)
    source = part.decode(part.values)
    return replace(part, index=np.arange(len(index)), frame=table.schema.frame_of(source), source=source)
