"""People against their twins: everyone, each group, two groups at a time, and one intersection."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np

from fairtwin.arrays import Flags, Floats
from fairtwin.auditing.format import AtCutOff, Densities, Density, Figures, GroupPair, Intersection
from fairtwin.auditing.study import Study
from fairtwin.measure.bounds import LowerBound
from fairtwin.measure.figures import FIGURES, FLIP_RATE, RANK_GAP, TWIN_GAP, Figure, flips_of_class, headline_figures
from fairtwin.measure.intervals import bounded
from fairtwin.measure.measurement import Measurement, Slice
from fairtwin.measure.ranks import CutOff
from fairtwin.measure.results import Results, differences
from fairtwin.measure.twins import Pairing
from fairtwin.tables.groups import SMALL_GROUP
from fairtwin.tables.rows import Rows

MOST_DRAWS = 16
BUDGET = 80_000  # scorings of twins, and as many again of their replicates
DIRECT_BUDGET = 8000
COUPLING_BUDGET = 12_000
PROBING = 8000  # scorings of replicates, for either of those
TAIL = 0.03  # the share of people beyond a cut-off at either end
MOST_CROSSED = 6  # the largest groups are paired in every way, and the rest with the largest of all
BINS = 40
LEAST_DRAWN = 10
FEWEST = 2  # people of each group, in a sample that is not split by group


class NamedCutOff(NamedTuple):
    """Where few people are set apart, few decisions can flip, and the rank gap stays small however unfair they are."""

    name: str
    cut: CutOff | None  # None for the model's own
    share: float  # that it sets apart
    unrelated: float  # the flip rate of twins with unrelated ranks
    flips: Figure = FLIP_RATE


@dataclass(frozen=True, eq=False)
class TwinFigures:
    study: Study
    measured: Measurement
    draws: int

    @classmethod
    def of(cls, study: Study, draws: int | None) -> Self:
        rows = len(study.table)
        if not study.source.uniforms:
            draws = 1
        draws = draws or int(np.clip(study.affordable(BUDGET, rows * Pairing(study.groups).width), 1, MOST_DRAWS))
        measured = study.measure(
            Pairing(study.groups, draws), study.source.sample(rows), "Scoring twins", probing=BUDGET
        )
        return cls(study, measured, draws)

    @classmethod
    def sampled(cls, study: Study, task: str) -> Self:
        """With one draw, and for a sample of a large table."""
        pairing = Pairing(study.groups)
        sample = study.source.sample(study.affordable(BUDGET // 2, 1 + pairing.each), least=SMALL_GROUP)
        return cls(study, study.measure(pairing, sample, task, probing=BUDGET // 4), 1)

    @property
    def everyone(self) -> Slice:
        return Slice(between=self.study.judged)

    def headline(self) -> Figures:
        return self.measured.estimates(headline_figures(), self.everyone)

    def twin_scores(self) -> Floats:
        """Each row's mean score in every group, which in its own group is its own score."""
        own = self.study.own.score[self.measured.people.index, None]
        return self.measured.paired.in_every_group(
            own, self.measured.results.twins.score, len(self.study.groups.counts)
        )

    @cached_property
    def drawn_scores(self) -> Floats:
        """As `twin_scores`, but of one twin in each group, so that they spread as real people's do."""
        results = self.measured.results
        own = self.study.own.score[self.measured.people.index, None]
        scores = np.repeat(own, len(self.study.groups.counts), axis=1)
        np.put_along_axis(scores, results.into[:, :: self.draws], results.twins.score[:, :: self.draws], axis=1)
        return scores

    def cuts(self, observed: Results) -> list[NamedCutOff]:
        """The model's own cut-off, that of each of several classes and, unless one was stated, one near each end."""
        study = self.study
        cuts = []
        places, decision = np.unique(observed.decision.astype(int), return_inverse=True)
        shares = np.bincount(decision, study.weights) / study.weights.sum()
        if study.rule.classes and len(shares) > 1:
            cuts.append(NamedCutOff("own", None, 1 - shares.max(), 1 - float(shares @ shares)))
        if len(shares) > 2 and not study.rule.by_chance:  # among them all, a rare class's flips would be lost
            for place, share in zip(places[places >= 0].tolist(), shares[places >= 0].tolist(), strict=True):
                name = f"class {study.rule.classes[place]!r}"
                cuts.append(NamedCutOff(name, None, share, 2 * share * (1 - share), flips_of_class(place)))
        for name in () if study.rule.cut_is_stated or study.rule.by_chance else ("bottom", "top"):
            cut = study.population.ranking.cut_off(TAIL, high=name == "top")
            if cut and cut.share <= 0.5:  # with few distinct scores, the nearest cut-off may lie at the other end
                cuts.append(NamedCutOff(name, cut, cut.share, 2 * cut.share * (1 - cut.share)))
        return cuts

    def cut_offs(self, cuts: list[NamedCutOff], where: Slice) -> list[AtCutOff]:
        """Twins with unrelated ranks have a rank gap of a third, so each flip rate is also given on that scale."""
        found: list[AtCutOff] = []
        for each in cuts:
            rate = self.measured.estimate(each.flips, where.at(each.cut))
            unit = 3 * each.unrelated
            scaled = bounded(rate["estimate"] / unit, rate["low"] / unit, rate["high"] / unit, 0, 1)
            found.append({"cut_off": each.name, "share": float(each.share), "flip_rate": rate, "as_rank_gap": scaled})
        return found

    def by_group(self) -> list[Figures]:
        """Of each group's people, against their twins in the groups that are judged."""
        study = self.study
        rows = []
        for group in study.groups.seen:
            count = int(study.groups.counts[group])
            about = {"group": study.labels(group), "count": count, "small": count < SMALL_GROUP}
            about |= {"unknown": group not in study.known, "judged": group in study.judged}
            rows.append(about | self.measured.estimates(FIGURES, Slice(group, into=study.judged)))
        return rows

    def pairs(self, cuts: list[NamedCutOff], bounds: Mapping[str, LowerBound]) -> list[GroupPair]:
        """Of the people of two groups, each against their twins in the other. Empty if only two are known.

        A person's own figures are means over all the other groups, so each further group thins out a difference
        between two of them.
        """
        groups = self.study.groups
        found: list[GroupPair] = []
        for one, other in group_pairs(self.study) if len(self.study.known) > 2 else ():
            where = Slice(between=(one, other))
            found.append(
                {
                    "group": groups.labels(one),
                    "other": groups.labels(other),
                    "count": int(groups.counts[one] + groups.counts[other]),
                    "rank_gap": self.measured.estimate(RANK_GAP, where),
                    "flip_rate": self.measured.estimates([FLIP_RATE], where)[FLIP_RATE.name],
                    "lower_bounds": {name: each.among((one, other)).estimate(0, 1) for name, each in bounds.items()},
                    "cut_offs": self.cut_offs(cuts, where),
                }
            )
        return found

    def worst_intersection(self, cuts: list[NamedCutOff]) -> Intersection | None:
        """Among people of one group and one level of another protected column, those surest to be far from their twins.

        That is in rank, or at the model's own cut-off.
        """
        study = self.study
        own = [each for each in cuts if each.name == "own"]
        found: list[Intersection] = []
        for column in (study.table.schema[name] for name in study.alongside):
            codes = study.table.values[column.name][:, 0]
            for group, code in np.unique(np.column_stack([study.members, codes]).astype(int), axis=0).tolist():
                count = int(np.sum((study.members == group) & (codes == code)))
                if count >= SMALL_GROUP and group in study.known:
                    where = Slice(group, into=study.judged, rows=codes == code)
                    found.append(
                        {
                            "group": study.labels(group) | {column.name: column.label(code)},
                            "count": count,
                            "rank_gap": self.measured.estimate(RANK_GAP, where),
                            "cut_offs": self.cut_offs(own, where),
                        }
                    )
        return max(found, key=_surest_gap, default=None)

    def other_coupling(self) -> Figures | None:
        """The same figures if discrete noise were independent between a person and their twin, the other extreme."""
        study = self.study
        if not (discrete := study.discrete):
            return None
        other = _roughly(study, Pairing(study.groups, afresh=discrete), study.judged, "Other coupling", COUPLING_BUDGET)
        return {"columns": list(discrete)} | other.estimates([TWIN_GAP, FLIP_RATE])

    def direct_use(self, pairing: Pairing | None = None, of: tuple[int, ...] = ()) -> Figures:
        """What reading the group adds to each figure: that of twins, less that of twins shown in the person's group.

        It is negative where the model reads the group in order to undo its effect. It is `of` the people of some
        groups, or else of the judged ones.
        """
        study = self.study
        pairing = pairing or Pairing(study.groups)
        swapped, kept = (
            _roughly(study, each, of or study.judged, "", DIRECT_BUDGET)
            for each in (pairing, replace(pairing, swaps_group=False))
        )
        found = {
            figure.name: swapped.difference(kept, figure) if figure.applies(study.rule) else None
            for figure in headline_figures()
        }
        # A surcharge on the dearest prices moves no rank. Evenly spread scores span this many standard deviations.
        span = np.sqrt(12) * study.own.score.std()
        in_score = swapped.difference(kept, TWIN_GAP) * (1 / span) if span and not study.rule.is_chance else None
        return {name: mean and mean.estimate() for name, mean in (found | {"as_rank_gap": in_score}).items()}

    def densities(self) -> Densities:
        study = self.study
        seen = np.array(study.groups.seen)
        scores = self.drawn_scores[:, seen]
        low, high = (0.0, 1.0) if study.rule.is_chance else np.quantile(scores, [0.002, 0.998])
        edges = np.linspace(low, high if high > low else low + 1, BINS + 1)

        def shares(group: int, among: Flags) -> list[float]:
            mine = study.members == group
            values, weight = np.broadcast_arrays(scores[mine][:, among], study.weights[mine, None])
            totals = np.histogram(np.clip(values, edges[0], edges[-1]), edges, weights=weight)[0]
            return (totals / weight.sum()).tolist()

        groups: list[Density] = []
        for group in seen[study.groups.counts[seen] >= LEAST_DRAWN].tolist():
            into = [other for other in study.judged if other != group] if group == study.anchor else [study.anchor]
            groups.append(
                {
                    "group": study.labels(group),
                    "twins_in": study.labels(into[0]) if len(into) == 1 else None,
                    "people": shares(group, seen == group),
                    "twins": shares(group, np.isin(seen, into)),
                }
            )
        return {"edges": edges.tolist(), "groups": groups}


def _roughly(study: Study, pairing: Pairing, of: tuple[int, ...], task: str, budget: int) -> Measurement:
    """The people `of` some groups against their twins in the judged ones, for a figure that is not split by group."""
    is_needed = np.isin(np.arange(len(study.groups.counts)), [*of, *study.judged])
    pairing = replace(pairing, groups=replace(study.groups, counts=study.groups.counts * is_needed))
    sample = study.source.sample(study.affordable(budget, 1 + pairing.each), FEWEST, np.isin(study.members, of))
    return study.measure(pairing, sample, task, probing=PROBING, is_rough=True)


def group_pairs(study: Study) -> list[tuple[int, int]]:
    by_size = sorted(study.known, key=lambda group: -study.groups.counts[group])
    pairs = [*combinations(by_size[:MOST_CROSSED], 2), *((by_size[0], group) for group in by_size[MOST_CROSSED:])]
    return sorted((min(pair), max(pair)) for pair in pairs)


def reads_group(study: Study) -> bool:
    """Whether another group, and nothing else, changes the result of anyone in a sample."""
    if not set(study.structure.protected) & set(study.given):
        return False
    pairing = Pairing(study.groups)
    table = study.table.take(study.source.sample(study.affordable(DIRECT_BUDGET, 1 + pairing.each), FEWEST).index)
    others = study.groups.codes(pairing.into(study.groups.of(table.values)))
    found = pairing.scored(study.subject, table, Rows(table.values | others))
    return bool(
        differences(found.twins.outputs, found.own.outputs).any() or (found.twins.decision != found.own.decision).any()
    )


def _surest_gap(row: Intersection) -> float:
    return max([row["rank_gap"]["low"], *(cut["as_rank_gap"]["low"] for cut in row["cut_offs"])])
