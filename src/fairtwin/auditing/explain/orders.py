"""Where the assumptions leave the causal order open: what other orders would have found."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Any, Self

import numpy as np
from scipy import linalg, stats

from fairtwin.arrays import Floats
from fairtwin.assumptions import Assumptions
from fairtwin.auditing.checks.base import PASSED, WARNING, check
from fairtwin.auditing.format import Check, Figures, Part, Status
from fairtwin.auditing.study import Study
from fairtwin.auditing.twins import TwinFigures
from fairtwin.causal.structure import leading_columns, open_columns, reordered
from fairtwin.errors import listing
from fairtwin.measure.intervals import bounded

MOST_LISTED, RANDOM_ORDERS = 4, 12
MOST_ROWS, MOST_LEVELS = 20_000, 12
NOTABLE_CHANGE = 0.01  # in the rank gap


@dataclass(frozen=True, eq=False)
class Orders:
    """Some of the orders of the open columns that the assumptions permit. The audit's own is the first."""

    study: Study
    stated: Assumptions
    orders: list[tuple[str, ...]]

    @classmethod
    def of(cls, study: Study, stated: Assumptions) -> Self:
        columns = list(study.table.values)
        unplaced = set(open_columns(stated, columns))
        own = tuple(name for name in study.structure.parents if name in unplaced)
        wanted = _varied(own, np.random.default_rng(study.seed))
        if stated.tiers or stated.required:
            structures = (reordered(stated, columns, order) for order in wanted)
            wanted = [tuple(name for name in each.parents if name in unplaced) for each in structures]
        return cls(study, stated, list(dict.fromkeys([own, *wanted])))

    @property
    def open(self) -> list[str]:
        """The columns that have other causes under another order."""
        own = self.orders[0]
        return [n for at, n in enumerate(own) if any(set(o[: o.index(n)]) != set(own[:at]) for o in self.orders)]

    def spanning(self, parts: list[Part], scores: Floats) -> list[Part]:
        """The parts of the gaps, with intervals that also hold what the other orders give."""
        names = self.open
        if not any(part["low"] or part["high"] for part in parts if part["is_column"] and part["through"] in names):
            return parts
        found, spanned = _Regressions(self.study, self.orders[0], scores).parts(self.orders), []
        for at, group in enumerate(self.study.others):
            labels = self.study.labels(group)
            mine = [part for part in parts if part["group"] == labels]
            margin = max(part["high"] - part["low"] for part in mine if part["is_column"]) / 2
            for part in mine:
                if part["is_column"] and part["through"] in names:
                    linear = found[part["through"]][:, at]
                    both = np.concatenate([linear, linear - linear[0] + part["estimate"]])
                    ends = min(part["low"], both.min() - margin), max(part["high"], both.max() + margin)
                    part = {**part, **bounded(part["estimate"], *ends, *self.study.rule.difference_bounds)}
                spanned.append(part)
        return spanned

    def other_extreme(self, causal_model: Any) -> Figures | None:
        """The figures with allowed columns last. The audit puts them first, which decides what twins keep."""
        leading = [name for name in self.open if name in leading_columns(self.stated)]
        if not leading:
            return None
        order = sorted(self.orders[0], key=lambda name: name in leading)
        structure = reordered(self.stated, list(self.study.table.values), order)
        source = self.study.source.halves.fitted(self.stated, causal_model, structure, releasable=False)
        study = replace(self.study, source=replace(source, mapper=self.study.source.mapper))
        return {"columns": leading} | TwinFigures.sampled(study, "Another order").headline()


def order_check(other: Figures, rank_gap: float) -> Check:
    theirs = other["rank_gap"]["estimate"]
    finding = (
        f"No order is stated for {listing(other['columns'])}. The rank gap is {100 * rank_gap:.1f} percentile points "
        f"if that comes before the other columns, and {100 * theirs:.1f} if it comes after them."
    )
    status: Status = WARNING if abs(theirs - rank_gap) > NOTABLE_CHANGE else PASSED
    if status != PASSED:
        finding += " Say which with `tiers` or a graph."
    question = "Do the figures hold under another causal order?"
    return check("causal order", question, status, finding, other["rank_gap"], columns=other["columns"])


def _varied(names: tuple[str, ...], rng: np.random.Generator) -> list[tuple[str, ...]]:
    """Every order of a few columns. Of more, one with each first, one with each last, and some at random."""
    if len(names) <= MOST_LISTED:
        return list(permutations(names))
    turned = [names[at:] + names[:at] for at in range(len(names))]
    return turned + [tuple(names[at] for at in rng.permutation(len(names))) for _ in range(RANDOM_ORDERS)]


class _Regressions:
    """A column's part is how far the group's coefficient falls when it joins the regression of the score on the
    columns before it. One Gram matrix gives that under every order, so no causal model is fitted again.
    """

    def __init__(self, study: Study, names: Sequence[str], scores: Floats) -> None:
        rows = study.source.sample(MOST_ROWS).index
        self.fixed = [name for name in (*study.structure.unaffected, *study.structure.parents) if name not in names]
        blocks = {name: _basis(study, name, rows, scores[rows]) for name in [*self.fixed, *names]}
        ends = np.cumsum([block.shape[1] for block in blocks.values()])
        self.places = dict(zip(blocks, np.split(np.arange(ends[-1]), ends[:-1]), strict=True))
        inputs = np.hstack(list(blocks.values()))
        inputs = (inputs - inputs.mean(axis=0)) / np.maximum(inputs.std(axis=0), 1e-12)
        outputs = np.column_stack([study.members[rows, None] == study.others, scores[rows]])
        outputs = outputs - outputs.mean(axis=0)
        self.gram = inputs.T @ inputs + np.eye(inputs.shape[1])
        self.cross = inputs.T @ outputs
        self.total = outputs.T @ outputs

    def parts(self, orders: Sequence[Sequence[str]]) -> dict[str, Floats]:
        """For each column, of shape (orders, other groups)."""
        found = [dict(zip(order, self._falls(order), strict=True)) for order in orders]
        return {name: np.array([each[name] for each in found]) for name in orders[0]}

    def _falls(self, order: Sequence[str]) -> Floats:
        blocks = [self.places[name] for name in [*self.fixed, *order]]
        places = np.concatenate(blocks)
        root = linalg.cholesky(self.gram[np.ix_(places, places)], lower=True)
        steps = linalg.solve_triangular(root, self.cross[places], lower=True)
        ends = np.cumsum([0, *map(len, blocks)])[len(self.fixed) :]
        left = np.array([self.total - steps[:end].T @ steps[:end] for end in ends])
        return -np.diff(np.linalg.solve(left[:, :-1, :-1], left[:, :-1, -1:])[..., 0], axis=0)


def _basis(study: Study, name: str, rows: np.ndarray, scores: Floats) -> Floats:
    values = study.table.values[name][rows, 0]
    levels, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(levels) <= MOST_LEVELS:
        return 1.0 * (codes[:, None] == np.arange(len(levels)))
    if study.table.schema[name].kind == "category":  # each level's mean score, shrunk by its count
        return (np.bincount(codes, scores - scores.mean()) / (counts + 10))[codes, None]
    missing = np.isnan(values)
    filled = np.where(missing, np.nanmedian(values), values)
    return np.column_stack([filled, stats.rankdata(filled), *[missing] * int(missing.any())])
