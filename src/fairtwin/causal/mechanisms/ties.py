"""Amounts that follow another column: exactly, as a payment in full does the bill, or closely, as balances do."""

from dataclasses import dataclass

import numpy as np

from fairtwin.arrays import Flags, Floats, heaps
from fairtwin.causal.mechanisms.base import Learned
from fairtwin.causal.mechanisms.switches import Composite, Switch, either
from fairtwin.causal.mechanisms.threshold import SMALLEST_HEAP
from fairtwin.gam.design import Design
from fairtwin.tables.ranks import normal_scores
from fairtwin.tables.rows import Rows

LEAST_SHARE, LEAST_ROWS = 0.03, 30
TIMES_CHANCE = 10
LEAST_GAIN, LEAST_FOLLOWING, ENOUGH_FOLLOWING = 0.1, 300, 5000
MOST_ROUND = 0.2  # the share of amounts in heaps, such as round sums, that a ratio may smooth away


@dataclass(frozen=True, eq=False)
class Tied(Switch):
    """A yes/no mechanism says whether the cell copies `source`, and another gives its value if not."""

    source: str
    copies: Learned
    value: Learned

    @property
    def parts(self) -> dict[str, Learned]:
        return {"copies": self.copies, "value": self.value}

    @property
    def reads(self) -> set[str]:
        return {self.source} | super().reads

    def choices(self, parents: Rows, values: Floats) -> Floats:
        return np.where(np.isnan(values), np.nan, values == parents[self.source])

    def branch_noise(self, parents: Rows, values: Floats, is_first: Flags, uniforms: Floats) -> Floats:
        return self.value.abduct(parents, np.where(is_first, np.nan, values), uniforms)

    def branch_values(self, parents: Rows, noise: Floats, is_first: Flags) -> Floats:
        source = parents[self.source]
        is_copy = is_first & ~np.isnan(source)  # a blank is never copied
        return either(is_copy, lambda: source, lambda: self.value.replay(parents, noise))


@dataclass(frozen=True, eq=False)
class Proportional(Composite):
    """`value = source * ratio` where `source` exceeds `floor`, and elsewhere a mechanism of its own.

    Both have the same noise, so a twin keeps the person's rank across the floor. A regression of the value itself
    would smooth away the small steps from one month's balance to the next.
    """

    source: str
    floor: float
    ratio: Learned
    otherwise: Learned

    @property
    def parts(self) -> dict[str, Learned]:
        return {"ratio": self.ratio, "otherwise": self.otherwise}

    @property
    def uniforms(self) -> int:
        return 1

    @property
    def reads(self) -> set[str]:
        return {self.source} | super().reads

    def abduct(self, parents: Rows, values: Floats, uniforms: Floats) -> Floats:
        source = parents[self.source]
        return either(
            source[..., None] > self.floor,
            lambda: self.ratio.abduct(parents, values / np.fmax(source, self.floor), uniforms),
            lambda: self.otherwise.abduct(parents, values, uniforms),
        )

    def replay(self, parents: Rows, noise: Floats) -> Floats:
        source = parents[self.source]
        return either(
            source > self.floor,
            lambda: source * self.ratio.replay(parents, noise),
            lambda: self.otherwise.replay(parents, noise),
        )


def followed_parent(design: Design, values: Floats) -> tuple[str, float] | None:
    """The parent to which `values` have a sharper ratio than a regression could give, and the floor for that."""
    place, counts = np.unique(values, return_inverse=True, return_counts=True)[1:]
    positive = values > 0
    if np.sum(heaps(counts, SMALLEST_HEAP)[place] & positive) > MOST_ROUND * positive.sum():
        return None
    best, most = None, LEAST_GAIN
    for name in (axis.name for axis in design.axes if axis.numeric and len(axis.knots) > 20):
        theirs = design.rows[name].ravel()
        floor = float(np.quantile(theirs[theirs > 0], 0.2)) if (theirs > 0).any() else np.inf
        above = theirs > floor
        if (above & positive).sum() >= LEAST_FOLLOWING and len(np.unique(values[~above])) >= LEAST_ROWS:
            some = np.flatnonzero(above & positive)
            some = some[:: -(-len(some) // ENOUGH_FOLLOWING)]
            gain = _gain_of_ratio(values[some], theirs[some])
            if gain > most:
                best, most = (name, floor), gain
    return best


def _gain_of_ratio(values: Floats, source: Floats) -> float:
    """In log likelihood a row: what the ratio explains, less what a regression among normal scores does."""
    first, second = normal_scores(values), normal_scores(source)
    unexplained = 1 - (first @ second) ** 2 / ((first @ first) * (second @ second) + 1e-9)
    return _entropy(np.log(values)) - _entropy(np.log(values / source)) + float(np.log(unexplained + 1e-12)) / 2


def _entropy(values: Floats) -> float:
    """Up to a constant, from the spacings of quantiles."""
    return float(np.log(np.diff(np.quantile(values, np.linspace(0.01, 0.99, 40))) + 1e-4).mean())


def copied_parent(design: Design, values: Floats) -> str | None:
    """The parent that `values` most often equal, if that is frequent and neither a shared heap nor chance."""
    place, counts = np.unique(values, return_inverse=True, return_counts=True)[1:]
    rare = counts[place] < 0.02 * len(values)
    best, most = None, max(LEAST_SHARE * len(values), LEAST_ROWS)
    for name in (axis.name for axis in design.axes if axis.numeric):
        theirs = design.rows[name].ravel()
        tied = theirs == values
        count = np.sum(tied & rare)
        by_chance = np.sum((np.roll(theirs, len(values) // 2) == values) & rare)
        if count > max(most, TIMES_CHANCE * by_chance) and len(np.unique(values[~tied])) >= LEAST_ROWS:
            best, most = name, count
    return best
