"""A fitted function of some columns, kept as lookup tables and, if they were needed, trees."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from fairtwin.arrays import Floats
from fairtwin.gam.axes import Axis
from fairtwin.gam.boosting import Trees
from fairtwin.gam.design import Term, split_by
from fairtwin.gam.levels import LevelEffects
from fairtwin.gam.varying import VaryingEffects
from fairtwin.tables.rows import Rows


@dataclass(frozen=True, eq=False)
class Lookup:
    """A function tabulated on the grid of `axes`, and linear between its knots."""

    axes: tuple[Axis, ...]
    values: Floats  # (*axis sizes, outputs)

    def __call__(self, rows: Rows) -> Floats:
        return _shaped(self.at(rows), self.values.shape[-1])

    def at(self, rows: Rows) -> Any:
        """As a call, but with no axis for a single output, and a plain number if that is the same in every row."""
        return self._between(rows, 0, 0)

    def _between(self, rows: Rows, place: int, cell: Any) -> Any:
        """Interpolate along the axes from `place` on, within `cell` of those before it."""
        if place == len(self.axes):
            return self._flat[cell] if type(cell) is int else self._flat.take(cell, axis=0)
        lower, upper, lower_share, upper_share = rows.position(self.axes[place]).parts
        if place:
            start = cell * self.values.shape[place]
            lower, upper = start + lower, upper if upper_share is None else start + upper
        low = self._between(rows, place + 1, lower)
        if upper_share is None:
            return low
        if self._flat.ndim > 1:
            lower_share, upper_share = np.expand_dims(lower_share, -1), np.expand_dims(upper_share, -1)
        low = low * lower_share
        low += self._between(rows, place + 1, upper) * upper_share
        return low

    @cached_property
    def _flat(self) -> Floats:
        outputs = self.values.shape[-1]
        return self.values.reshape(-1, outputs) if outputs > 1 else self.values.ravel()


def _shaped(found: Any, outputs: int) -> Floats:
    """What `Lookup.at` gives, with the axes (rows, draws, outputs)."""
    if found.ndim < 2:
        return np.array(found, ndmin=3)
    return found if outputs > 1 else found[..., None]


@dataclass(frozen=True, eq=False)
class Posterior:
    """A normal approximation to what is known of the coefficients."""

    terms: Sequence[Term]
    mean: Floats  # (width, outputs)
    root: Floats  # (outputs, width, width), with covariance root' root for each output
    levels: Sequence[LevelEffects | VaryingEffects] = ()
    omitted: int = 0  # how many of the last terms the fit leaves out
    omitted_shift: Floats | float = 0.0  # how the mean would change if it did not

    def lookups(self) -> tuple[Lookup, ...]:
        terms = self.terms[: len(self.terms) - self.omitted]
        smooth = tabulate(terms, self.mean[: sum(term.width for term in terms)])
        return (*smooth, *(Lookup(each.axes, each.table) for each in self.levels))

    def drawn(self, rng: np.random.Generator, sign: float) -> tuple[Lookup, ...]:
        """Effects that were left out come back at their estimates, since many small ones may point the same way."""
        error = (rng.standard_normal((len(self.root), 1, len(self.mean))) @ self.root)[:, 0].T
        smooth = tabulate(self.terms, self.mean + sign * (self.omitted_shift + error))
        return (*smooth, *(Lookup(each.axes, each.table + sign * each.error(rng)) for each in self.levels))


@dataclass(frozen=True, eq=False)
class GAM:
    lookups: tuple[Lookup, ...]
    trees: Trees | None = None
    posterior: Posterior | None = field(default=None, metadata={"saved": False}, repr=False)

    @classmethod
    def of(cls, posterior: Posterior, trees: Trees | None = None) -> "GAM":
        return cls(posterior.lookups(), trees, posterior)

    @property
    def reads(self) -> set[str]:
        names = {axis.name for lookup in self.lookups for axis in lookup.axes}
        return names.union(self.trees.columns) if self.trees else names

    def __getstate__(self) -> dict[str, object]:
        return {"lookups": self.lookups, "trees": self.trees}  # the posterior is large, and only an audit draws on it

    def redrawn(self, rng: np.random.Generator, sign: float) -> "GAM":
        """A draw from the posterior; the opposite `sign` gives its mirror image."""
        return self if self.posterior is None else GAM(self.posterior.drawn(rng, sign), self.trees)

    def outputs(self, rows: Rows) -> Floats:
        """Every output, of a shape that broadcasts to (rows, draws, outputs).

        Only lookups and elementwise sums are used, so a row's value never depends on its batch.
        """
        total: Any = np.float64(0)
        for lookup in self.lookups:
            part = lookup.at(rows)
            total = np.add(total, part, out=total) if part.ndim > 1 and total.shape == part.shape else total + part
        total = _shaped(total, self.lookups[0].values.shape[-1])
        return total + self.trees(rows) if self.trees else total

    def __call__(self, rows: Rows) -> Floats:
        return self.outputs(rows)[..., 0]


def tabulate(terms: Sequence[Term], coefficients: Floats) -> tuple[Lookup, ...]:
    """Turn terms and their coefficients, of shape (total width, outputs), into as few lookups as hold them."""
    blocks = split_by(terms, coefficients)
    tables: dict[tuple[Axis, ...], Floats] = {}
    homes: dict[tuple[Axis, ...], tuple[Axis, ...]] = {}  # of every part of a table's axes
    for term, values in sorted(zip(terms, blocks, strict=True), key=lambda pair: -len(pair[0].factors)):
        cells = 1
        for factor in term.factors:
            values = factor.table @ values.reshape(cells, factor.table.shape[1], -1)
            cells *= factor.axis.size
        if term.axes not in homes:
            for part in (part for size in range(len(term.axes) + 1) for part in combinations(term.axes, size)):
                homes.setdefault(part, term.axes)
        home = homes[term.axes]
        shape = [axis.size if axis in term.axes else 1 for axis in home]
        tables[home] = tables.get(home, 0) + values.reshape(*shape, -1)
    return tuple(Lookup(axes, values) for axes, values in reversed(tables.items()))
