"""The terms that a regression on some columns may use, and their values on the training rows."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import accumulate, combinations, pairwise
from math import prod

import numpy as np

from fairtwin.arrays import Flags, Floats, Integers
from fairtwin.errors import notify
from fairtwin.gam.axes import Axis, category_axis, cells, numeric_axis
from fairtwin.gam.bases import Bases, Basis, bases_of, straight
from fairtwin.gam.levels import with_every_level
from fairtwin.tables.rows import Rows

MOST_CELLS, MOST_ROWS, LEAST_CAP = 3_000_000, 200_000, 50_000  # of a fit; more rows add time and little else
MANY_LEVELS, COMMONEST = 50, 12  # beyond the first, only the second many levels have terms of their own


@dataclass(frozen=True)
class Term:
    """A product of bases, with those of protected columns first. With none, it is the intercept."""

    factors: tuple[Basis, ...]

    @cached_property
    def width(self) -> int:
        return prod(factor.table.shape[1] for factor in self.factors)

    @cached_property
    def axes(self) -> tuple[Axis, ...]:
        return tuple(factor.axis for factor in self.factors)


INTERCEPT = Term(())


class Design:
    """Training rows, and the bases of the columns that serve as predictors.

    The protected columns are kept apart from the others, because their interactions are what
    turns one person's twin in a different direction from another's.
    """

    def __init__(
        self, rows: Rows, protected: Sequence[Bases], others: Sequence[Bases], *, linear: bool = False
    ) -> None:
        self.linear = linear  # whether fits keep to the plain terms, which may differ by group
        self.rows, self.protected, self.others = rows, list(protected), list(others)
        self.shortlist = self.others  # the columns in which to look for more than a plain effect
        self.omitted: list[Bases] = []  # protected columns that the fit leaves out, and its posterior does not
        self.always_encoded = False  # whether a group encoding serves even where its protected column does not
        self.size = rows.shape[0]
        self._values: dict[Term, Floats] = {}
        self._plain: dict[Term, Floats] = {}  # shared by every design of these rows

    @classmethod
    def of(cls, rows: Rows, categories: Collection[str], protected: Collection[str] = ()) -> "Design":
        def bases(axis: Axis) -> Bases:
            return bases_of(axis, np.bincount(rows.position(axis).nearest.ravel(), minlength=axis.size).astype(float))

        groups = [bases(category_axis(name, rows[name].ravel())) for name in rows if name in protected]
        others = []
        for name in (name for name in rows if name not in protected):
            values = rows[name].ravel()
            if name not in categories:
                others.append(bases(numeric_axis(name, values)))
            elif len(np.unique(values)) <= MANY_LEVELS:
                others.append(bases(category_axis(name, values)))
            else:
                others.append(with_every_level(bases(category_axis(name, values, COMMONEST)), rows, groups))
        return cls(rows, groups, others)

    def select(self, names: Collection[str], index: Integers | None = None) -> "Design":
        """The design of some of the columns and, if `index` is given, some of the rows."""
        protected, others = ([b for b in bases if b.axis.name in names] for bases in (self.protected, self.others))
        design = Design(self.rows if index is None else self.rows.take(index), protected, others, linear=self.linear)
        design.omitted = self.omitted
        design.always_encoded = self.always_encoded
        design._plain = self._plain if index is None else {}
        return design

    def among(self, flags: Flags) -> "Design":
        return self.select([axis.name for axis in self.axes], np.flatnonzero(flags))

    def without(self, names: Collection[str]) -> "Design":
        """The design in which some columns have no effect. The protected ones among them are kept in `omitted`."""
        design = self.select([axis.name for axis in self.axes if axis.name not in names])
        design.omitted = self.omitted + [bases for bases in self.protected if bases.axis.name in names]
        return design

    def capped(self) -> tuple["Design", Integers | slice]:
        """The design and its rows or, if it is very large, a sample in which small groups stay whole."""
        most = int(np.clip(MOST_CELLS // max(len(self.rows), 1), LEAST_CAP, MOST_ROWS))
        if self.size <= most:
            return self, slice(None)
        groups = self.groups()
        sizes = np.bincount(groups)
        quota = next(q for q in np.geomspace(most, 1, 200) if np.minimum(sizes, q).sum() <= most)
        index = np.flatnonzero(np.random.default_rng(0).random(self.size) * sizes[groups] < 0.98 * quota)
        notify(
            f"The table has {self.size:,} rows, so fairtwin's own regressions are fitted on a sample of about {most:,}."
        )
        return self.select(self.rows, index), index

    def straightened(self) -> "Design":
        """The design of a linear model: a straight line in each number as it is, and one effect a level."""
        return Design(self.rows, self.protected, [straight(bases) for bases in self.others], linear=True)

    @property
    def axes(self) -> tuple[Axis, ...]:
        return tuple(bases.axis for bases in [*self.protected, *self.others])

    @property
    def group_axes(self) -> tuple[Axis, ...]:
        return tuple(bases.axis for bases in self.protected)

    def groups(self) -> Integers:
        return np.broadcast_to(cells(self.rows, self.group_axes), (self.size, 1)).ravel()

    def group_terms(self) -> list[Term]:
        """Each protected column, each pair of them, and all together."""
        singles = [basis for bases in self.protected for basis in bases.plain]
        sizes = sorted({1, 2, max(len(singles), 1)})
        return [Term(factors) for size in sizes for factors in combinations(singles, size)]

    @cached_property
    def contrasts(self) -> tuple[Integers, dict[tuple[Basis, ...], Floats]]:
        """Each row's place among the groups present, and the values in those groups of 1 and of each group term."""
        first, place = np.unique(self.groups(), return_index=True, return_inverse=True)[1:]
        return place, {
            term.factors: self._of(term)[:, first].T.astype(float) for term in [INTERCEPT, *self.group_terms()]
        }

    def plain_terms(self) -> list[Term]:
        plain = [basis for bases in [*self.protected, *self.others] for basis in bases.plain]
        encodings = [encoding for bases in self.others for encoding in bases.encodings]
        encodings = [
            encoding for encoding in encodings if self.always_encoded or encoding.group.axis in self.group_axes
        ]
        return [Term((basis,)) for basis in [*plain, *encodings]]

    def omitted_terms(self) -> list[Term]:
        return [Term((basis,)) for bases in self.omitted for basis in bases.plain]

    @property
    def level_axes(self) -> list[Axis]:
        """Those of the categories with many levels, the widest last."""
        return sorted((bases.every_level for bases in self.others if bases.every_level), key=lambda axis: axis.size)

    @property
    def tree_axes(self) -> list[Axis]:
        """What trees may split on. Among many levels they would only find noise."""
        return [bases.axis for bases in [*self.protected, *self.others] if not bases.every_level]

    def matrix(self, terms: Iterable[Term], dtype: type = np.float64) -> Floats:
        """The terms' values, of shape (total width, rows). They are exact in single precision."""
        return np.concatenate([self._of(term) for term in terms], dtype=dtype)

    def _of(self, term: Term) -> Floats:
        is_plain = len(term.factors) == 1 and term.width == 1 and not term.axes[0].is_step
        known = self._plain if is_plain else self._values
        if term not in known:
            first, *rest = [factor.in_training(self.rows) for factor in term.factors] or [
                np.ones((1, self.size), np.float32)
            ]
            known[term] = reduce(lambda left, right: (left[:, None] * right).reshape(-1, self.size), rest, first)
        return known[term]


def split_by(terms: Sequence[Term], coefficients: Floats) -> list[Floats]:
    return [coefficients[start:end] for start, end in pairwise(accumulate((term.width for term in terms), initial=0))]
