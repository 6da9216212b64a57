"""A candidate's selection rates, and every ratio of them.

The lowest ratio is among all groups that an audit does not mark as small, since any of them may be harmed. A search
aims only at the larger levels that `measure/impact.py` gives a fit, since it would otherwise chase noise.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fairtwin.arrays import Floats, Integers
from fairtwin.comparison.setup import Setup
from fairtwin.measure.intervals import Estimate, mean_of_terms
from fairtwin.measure.pooling import spanned
from fairtwin.measure.rates import Rates, WeightedRates, benchmark
from fairtwin.tables.groups import SMALL_GROUP
from fairtwin.tables.persons import persons_at

CROSSED = -1  # in place of a column: the groups of all the protected columns together, as in `Setup.belonging`


class Contrast(NamedTuple):
    column: int  # a place in `Setup.columns`
    level: int
    control: int


@dataclass(frozen=True, eq=False)
class Selection:
    """Whom one model selects among some rows."""

    setup: Setup
    rows: Integers
    selected: Floats

    @cached_property
    def _rates(self) -> list[list[Rates]]:
        """By column and, if an address may feed the probabilities and the table, also at the other extreme."""
        setup, rows = self.setup, self.rows
        kinds = [Rates, WeightedRates] if setup.whole.membership and setup.whole.membership.may_shape_rows else [Rates]
        people = self.selected, setup.weight[rows], persons_at(setup.whole.table.person, rows)
        crossed = setup.belonging[rows]
        levels = (crossed @ column.holds[setup.whole.groups.seen] for column in setup.columns)
        return [[kind(each, *people) for kind in kinds] for each in (*levels, crossed)]

    def rates(self, column: int = CROSSED) -> Rates:
        return self._rates[column][0]

    def rated(self, column: int = CROSSED) -> list[int]:
        """The groups whose rows say as much as a few known people do."""
        return np.flatnonzero(self.rates(column).counts >= SMALL_GROUP).tolist()

    def lowest(self) -> Contrast | None:
        """The least selected group, beside the benchmark. People of unknown group are neither."""
        rates, known = self.rates().rates, self.setup.known
        rated = [group for group in self.rated() if group in known]
        if len(rated) < 2:
            return None
        # A rate that is estimated from weak probabilities is too rough to be anyone's benchmark.
        best = benchmark(rates, self.rates().sizes, rated if self.setup.whole.membership else known)
        least = min([*rated, best], key=lambda group: (rates[group], group == best))
        return Contrast(CROSSED, least, best)

    def contrasts(self) -> list[Contrast]:
        """Each level that can be judged, beside its control group. The one that is most surely harmed is first."""
        found = []
        for place, column in enumerate(self.setup.columns):
            rates, rated = self.rates(place), self.rated(place)
            control = column.control(rates.rates, rates.sizes)
            if control in rated and rates.rates[control]:
                found += [
                    Contrast(place, level, control) for level in column.judged if level in rated and level != control
                ]
        return sorted(found, key=lambda each: (self.ratio(each) or {"high": np.inf})["high"])

    def ratio(self, contrast: Contrast | None) -> Estimate | None:
        if contrast is None:
            return None
        usual, *other = (rates.ratio(contrast.level, contrast.control) for rates in self._rates[contrast.column])
        return spanned(usual, other[0]) if other else usual

    def change(self, contrast: Contrast | None, before: "Selection", then: Contrast | None) -> Estimate | None:
        """From another model's ratio of the groups in `then`, on the same people."""
        if not (contrast and then and self.ratio(contrast) and before.ratio(then)):
            return None
        people = self.rates()
        pairs = zip(self._terms(contrast), before._terms(then), strict=True)
        means = (mean_of_terms(mine - theirs, people.weight, people.person) for mine, theirs in pairs)
        usual, *other = (None if mean is None else mean.estimate() for mean in means)
        return spanned(usual, other[0]) if other else usual

    def _terms(self, contrast: Contrast) -> list[Floats]:
        return [rates.ratio_terms(contrast.level, contrast.control) for rates in self._rates[contrast.column]]

    def described(self, contrast: Contrast, before: "Selection") -> dict[str, object]:
        levels = self.setup.columns[contrast.column].levels
        return {
            "group": levels.labels(contrast.level),
            "control": levels.labels(contrast.control),
            "ratio": self.ratio(contrast),
            "before": before.ratio(contrast),
            "change": self.change(contrast, before, contrast),
        }
