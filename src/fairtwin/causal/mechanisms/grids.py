"""Numbers that take only some values: codes, and amounts in whole thousands or cents."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fairtwin.arrays import Flags, Floats, nearest
from fairtwin.causal.mechanisms.base import Learned
from fairtwin.causal.mechanisms.switches import Switch, either
from fairtwin.tables.rows import Rows

MOST_DECIMALS = 6
MOST_NOVEL = 0.1  # the share of rows whose value is theirs alone, above which values are not a closed set
MOST_VALUES = 5000
LEAST_ROUND = 0.15


@dataclass(frozen=True, eq=False)
class OnGrid:
    """A mechanism whose results go to the nearest of `values` or, beyond them, the nearest multiple of `step`."""

    inner: Learned
    values: Floats  # empty unless they are a closed set
    step: float  # 0 if there is none

    @property
    def uniforms(self) -> int:
        return self.inner.uniforms

    @property
    def reads(self) -> set[str]:
        return self.inner.reads

    def abduct(self, parents: Rows, values: Floats, uniforms: Floats) -> Floats:
        return self.inner.abduct(parents, values, uniforms)

    def replay(self, parents: Rows, noise: Floats) -> Floats:
        exact = self.inner.replay(parents, noise)
        rounded = (np.rint(exact / self.step) * self.step).round(MOST_DECIMALS) if self.step else exact
        if not len(self.values):
            return rounded
        inside = (exact >= self.values[0]) & (exact <= self.values[-1])
        return np.where(inside, self.values[nearest(exact, self.values)], rounded)

    def features(self, noise: Floats) -> Floats:
        return self.inner.features(noise)

    def redrawn(self, rng: np.random.Generator, sign: float) -> Self:
        return replace(self, inner=self.inner.redrawn(rng, sign))


@dataclass(frozen=True, eq=False)
class RoundOrExact(Switch):
    """Some people pay a round sum, and others an exact one. A yes/no mechanism says which, and both share one rank."""

    unit: float
    is_round: Learned
    round_sum: Learned
    exact_sum: Learned

    @property
    def parts(self) -> dict[str, Learned]:
        return {"is_round": self.is_round, "round_sum": self.round_sum, "exact_sum": self.exact_sum}

    def choices(self, parents: Rows, values: Floats) -> Floats:
        return np.where(np.isnan(values), np.nan, values % self.unit == 0)

    def branch_noise(self, parents: Rows, values: Floats, is_first: Flags, uniforms: Floats) -> Floats:
        return either(
            is_first[..., None],
            lambda: self.round_sum.abduct(parents, values, uniforms),
            lambda: self.exact_sum.abduct(parents, values, uniforms),
        )

    def branch_values(self, parents: Rows, noise: Floats, is_first: Flags) -> Floats:
        return either(
            is_first, lambda: self.round_sum.replay(parents, noise), lambda: self.exact_sum.replay(parents, noise)
        )


def round_unit(values: Floats) -> float | None:
    """The unit, such as 100, of which far more amounts are multiples than chance would make, but not nearly all."""
    amounts = values[values != 0]
    unit = max(100 * step_of(amounts), 1)
    count = np.sum(amounts % unit == 0)
    rarer = min(count, len(amounts) - count)
    return unit if rarer >= max(LEAST_ROUND * len(amounts), 150) and np.ptp(amounts[amounts % unit == 0]) else None


def on_grid(mechanism: Learned, values: Floats, *, closed: bool = True) -> Learned:
    """The mechanism, kept to any grid that `values` lie on. With `closed`, that may be the values themselves."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    closed = closed and len(distinct) <= MOST_VALUES and np.sum(counts == 1) <= MOST_NOVEL * counts.sum()
    step = step_of(distinct)
    return OnGrid(mechanism, distinct if closed else np.empty(0), step) if closed or step else mechanism


def step_of(values: Floats) -> float:
    """The largest decimal number of which all `values` are multiples, or 0."""
    for decimals in range(MOST_DECIMALS + 1):
        scaled = values * 10**decimals
        if np.abs(scaled).max(initial=0) > 1e13:
            break
        if (np.abs(scaled - np.round(scaled)) <= 1e-14 * np.abs(scaled)).all():
            return float(np.gcd.reduce(np.round(scaled).astype(np.int64)) / 10**decimals)
    return 0.0
