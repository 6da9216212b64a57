"""The figures on twins. Each is a function of a person's and a twin's results, and is reported as its mean.

The twin gap is TE in Zuo, Khalili and Zhang, and by group it is their TE_a.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from fairtwin.arrays import Floats, Integers
from fairtwin.measure.ranks import CutOff, Ranking
from fairtwin.measure.results import DecisionRule, Results, differences, is_rounding


@dataclass(frozen=True, eq=False)
class Population:
    """Everyone's own results, among which ranks are taken."""

    results: Results
    weight: Floats | None = None

    @cached_property
    def rankings(self) -> list[Ranking]:
        """Of each output."""
        return [Ranking.of(scores, self.weight) for scores in self.results.outputs.T]

    @property
    def ranking(self) -> Ranking:
        """Of the score."""
        return self.rankings[self.results.scored]

    def ranks(self, results: Results) -> Floats:
        """With a last axis of outputs."""
        outputs = np.moveaxis(results.outputs, -1, 0)
        return np.stack([ranking.ranks(each) for ranking, each in zip(self.rankings, outputs, strict=True)], axis=-1)

    def beside(self, own: Results, twins: Results) -> tuple[Floats, Floats]:
        """The ranks of people and of their twins. Rounding alone does not part them, as it would within a tie."""
        ranks = self.ranks(own)
        return ranks, np.where(is_rounding(twins.outputs, own.outputs, self._spread), ranks, self.ranks(twins))

    @cached_property
    def _spread(self) -> Floats:
        return self.results.outputs.std(axis=0)


@dataclass(frozen=True, eq=False)
class TwinResults:
    """What a subject gives some people, and their twins."""

    own: Results  # (people, 1)
    twins: Results  # (people, twins)
    group: Integers  # (people,)
    into: Integers  # (people, twins): each twin's group

    @classmethod
    def joined(cls, parts: Sequence["TwinResults"]) -> Self:
        return cls(
            Results.joined([part.own for part in parts]),
            Results.joined([part.twins for part in parts]),
            np.concatenate([part.group for part in parts]),
            np.concatenate([part.into for part in parts]),
        )

    def __getitem__(self, people: Any) -> "TwinResults":
        return TwinResults(self.own[people], self.twins[people], self.group[people], self.into[people])


@dataclass(frozen=True, eq=False)
class Paired:
    """Those results, with what a figure needs in order to read them."""

    results: TwinResults
    rule: DecisionRule
    population: Population
    _values: dict[tuple["Figure", CutOff | None], Floats] = field(default_factory=dict, init=False)
    _means: dict[tuple["Figure", CutOff | None], Floats] = field(default_factory=dict, init=False)

    @cached_property
    def ranks(self) -> tuple[Floats, Floats]:
        """Of the people and of their twins, in each output."""
        return self.population.beside(self.results.own, self.results.twins)

    @property
    def score_ranks(self) -> tuple[Floats, Floats]:
        own, twins = self.ranks
        return own[..., self.results.own.scored], twins[..., self.results.own.scored]

    def selected(self, cut: CutOff | None = None) -> tuple[Floats, Floats]:
        """The chance of the counted decision, for the people and for their twins. By default, it is the rule's own."""
        if cut is None:
            return self.rule.counts(self.results.own), self.rule.counts(self.results.twins)
        own, twins = self.score_ranks
        return cut.chances(own), cut.chances(twins)

    def values(self, figure: "Figure", cut: CutOff | None = None) -> Floats:
        """Of shape (people, twins, outputs)."""
        if (figure, cut) not in self._values:
            self._values[figure, cut] = np.atleast_3d(figure.of(self, cut))
        return self._values[figure, cut]

    def means(self, figure: "Figure", cut: CutOff | None = None) -> Floats:
        """Each person's mean over their twins, of shape (people, outputs)."""
        if (figure, cut) not in self._means:
            self._means[figure, cut] = self.values(figure, cut).mean(axis=1)
        return self._means[figure, cut]

    def in_every_group(self, own: Floats, twins: Floats, groups: int) -> Floats:
        """Each person's mean value in each group, which in their own group is their own value."""
        people = np.arange(len(own))
        cells = (people[:, None] * groups + self.results.into).ravel()
        counts = np.bincount(cells, minlength=len(own) * groups)
        means = (np.bincount(cells, twins.ravel(), len(counts)) / np.maximum(counts, 1)).reshape(-1, groups)
        means[people, self.results.group] = own[:, 0]
        return means


@dataclass(frozen=True, eq=False)
class Figure:
    """`of` gives a value for each person and twin. If it has a last axis of outputs, the figure is the worst one's."""

    name: str
    of: Callable[[Paired, CutOff | None], Floats]
    unit: Literal["score", "rank", "share"]
    needs: Literal["scores", "decisions", "selection"] = "scores"
    is_signed: bool = False  # if not, it is a distance
    is_headline: bool = False  # given for everyone, in audits and comparisons, and not only by group

    def bounds(self, rule: DecisionRule) -> tuple[float, float]:
        most = rule.difference_bounds[1] if self.unit == "score" else 1.0
        return -most if self.is_signed else 0.0, most

    def parted(self, spread: float) -> float:
        """Its size between two groups of which one has all the high scores, at the most."""
        return {"rank": 0.5, "share": 1.0, "score": 2 * spread}[self.unit]

    def applies(self, rule: DecisionRule, cut: CutOff | None = None) -> bool:
        if self.needs == "scores" or cut is not None:
            return True
        return bool(rule.classes) if self.needs == "decisions" else rule.selects


def _rank_gaps(paired: Paired, _: CutOff | None) -> Floats:
    own, twins = paired.ranks
    return np.abs(twins - own)


def _twin_gaps(paired: Paired, _: CutOff | None) -> Floats:
    """Beyond two classes it is the total variation distance, since one class's chance can stay while others move."""
    gaps = np.abs(differences(paired.results.twins.outputs, paired.results.own.outputs))
    return gaps.sum(axis=-1) / min(gaps.shape[-1], 2)


def _flips(paired: Paired, cut: CutOff | None) -> Floats:
    if cut is not None:
        own, twins = paired.selected(cut)
        return np.abs(twins - own)
    if paired.rule.by_chance:  # with the same luck, drawn decisions differ as their chances do
        return _twin_gaps(paired, cut)
    return 1.0 * (paired.results.twins.decision != paired.results.own.decision)


def _shifts(paired: Paired, _: CutOff | None) -> Floats:
    return differences(paired.results.twins.score, paired.results.own.score)


def _gains(paired: Paired, cut: CutOff | None) -> Floats:
    own, twins = paired.selected(cut)
    return np.maximum(differences(twins, own), 0)


def _losses(paired: Paired, cut: CutOff | None) -> Floats:
    own, twins = paired.selected(cut)
    return np.maximum(differences(own, twins), 0)


RANK_GAP = Figure("rank_gap", _rank_gaps, "rank", is_headline=True)
TWIN_GAP = Figure("twin_gap", _twin_gaps, "score", is_headline=True)
FLIP_RATE = Figure("flip_rate", _flips, "share", "decisions", is_headline=True)
SHIFT = Figure("shift", _shifts, "score", is_signed=True)
WOULD_GAIN = Figure("would_gain", _gains, "share", "selection")
WOULD_LOSE = Figure("would_lose", _losses, "share", "selection")
FIGURES = [RANK_GAP, TWIN_GAP, FLIP_RATE, SHIFT, WOULD_GAIN, WOULD_LOSE]


def flips_of_class(place: int) -> Figure:
    """The flip rate of one class against the rest."""

    def flips(paired: Paired, _: CutOff | None) -> Floats:
        return 1.0 * ((paired.results.twins.decision == place) != (paired.results.own.decision == place))

    return replace(FLIP_RATE, of=flips)


def headline_figures() -> list[Figure]:
    return [figure for figure in FIGURES if figure.is_headline]


def rank_gap(own: Floats, twins: Floats, among: Floats, weight: Floats | None = None) -> float:
    """Straight from the scores of some people, of one twin of each, and of everyone, each of shape (rows, outputs).

    >>> scores = np.array([[1.0], [2], [3], [4]])
    >>> rank_gap(scores, scores[::-1], scores)
    0.5
    """
    ranks, twin_ranks = Population(Results.undecided(among), weight).beside(*map(Results.undecided, (own, twins)))
    return float(np.abs(twin_ranks - ranks).mean(axis=0).max())
