"""Twins answer to the table: their shift must agree with the gap between real groups that are alike otherwise."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, Self

import numpy as np

from fairtwin.auditing.checks.base import FAILED, NOT_APPLICABLE, PASSED, WARNING, check, grade
from fairtwin.auditing.format import Check, Status, UnseenGap
from fairtwin.auditing.observed import Observed
from fairtwin.auditing.propensity import Propensity
from fairtwin.auditing.stand_in import Record
from fairtwin.auditing.study import Study
from fairtwin.auditing.twins import TwinFigures, group_pairs
from fairtwin.errors import listing
from fairtwin.measure.bounds import Adjusted, LowerBound
from fairtwin.measure.figures import FLIP_RATE, RANK_GAP, Paired
from fairtwin.measure.intervals import Estimate, widening
from fairtwin.measure.measurement import GroupContrasts
from fairtwin.tables.groups import SMALL_GROUP

NAME = "agreement with the table"
FALSE_ALARMS = 0.005
MISS_ALARMS = 0.05  # a false one only widens an interval
SLACK = 0.05  # in standard deviations of the ranks or the decisions
RELATIVE_SLACK = 0.15  # of the table's gap
_WORDS = {"rank_gap": "percentile points", "flip_rate": "points in the rate of a decision"}


@dataclass(frozen=True, eq=False)
class TableAndTwins:
    """Ranks, or decisions, by group: as the table has them, and as the twins do."""

    figure: str  # the one that it bears on
    table: Adjusted
    twins: GroupContrasts


@dataclass(frozen=True, eq=False)
class Agreement:
    study: Study
    contrasts: tuple[TableAndTwins, ...]  # of ranks first
    is_record: bool

    @classmethod
    def of(cls, twins: TwinFigures, alike: Propensity, observed: Observed, *, is_record: bool = False) -> Self:
        """`twins` are alike in the columns of `alike`."""
        study = twins.study
        groups = len(study.groups.counts)
        ranks = alike.adjusted(observed.population.ranking.ranks(observed.scores))
        contrasts = [TableAndTwins(RANK_GAP.name, ranks, twins.measured.contrasts(attrgetter("score_ranks"), groups))]
        if study.rule.classes:
            counted = alike.adjusted(1.0 * (observed.results.decision == study.rule.counted))
            contrasts.append(TableAndTwins(FLIP_RATE.name, counted, twins.measured.contrasts(Paired.selected, groups)))
        return cls(study, tuple(contrasts), is_record)

    def bounds(self) -> dict[str, LowerBound]:
        """They hold only where a fair model's groups could not differ. Decisions take their signs from the ranks."""
        signs = {pair: self.contrasts[0].table.signs(*pair) for pair in group_pairs(self.study)}
        rule = self.study.rule
        sides = {RANK_GAP.name: 1, FLIP_RATE.name: 1 if rule.counted == rule.scored else -1}
        return {
            each.figure: LowerBound(each.table, {pair: sides[each.figure] * sign for pair, sign in signs.items()})
            for each in self.contrasts
        }

    def contradicted(self, figures: Mapping[str, Any]) -> list[str]:
        """The figures whose whole interval lies under their lower bound's."""
        bounds = figures["lower_bounds"]
        return [
            each.figure
            for each in self.contrasts
            if each.figure in bounds
            and bounds[each.figure]["low"] - figures[each.figure]["high"] > SLACK * each.table.spread
        ]

    def missed(self) -> tuple[dict[str, float], UnseenGap | None]:
        """For each figure, the twins' clearest error between two judged groups; and the most that could go unseen."""
        study = self.study
        if self.is_record or len(self.contrasts[0].twins.people) < len(study.table):
            return {}, None
        pairs = [pair for pair in group_pairs(study) if set(pair) <= set(study.judged)]
        found = {
            each.figure: [each.table.missed(*pair, each.twins.leads(*pair), MISS_ALARMS / len(pairs)) for pair in pairs]
            for each in self.contrasts
        }
        sizes = [study.groups.counts[list(pair)].sum() for pair in pairs]
        in_ranks = found[RANK_GAP.name]
        unseen: list[UnseenGap] = [
            {
                "columns": list(names),
                "high": float(np.average([miss.possible[names] for miss in in_ranks], weights=sizes)),
            }
            for names in in_ranks[0].possible
        ]
        clear = {figure: max(miss.clear for miss in misses) for figure, misses in found.items()}
        return clear, max(unseen, key=lambda each: each["high"], default=None)

    def check(self, read: Sequence[str], missed: Mapping[str, float], *, contradicted: bool) -> Check:
        question = "Do the twins agree with the gaps between real groups?"
        found = list(self._disagreements())
        if not found:
            return check(NAME, question, NOT_APPLICABLE, f"It needs two groups of at least {SMALL_GROUP} people.")
        excess, finding, difference = max(found, key=lambda each: each[0])
        status: Status = FAILED if contradicted or excess > 1 else WARNING if excess > 0 else PASSED
        if (miss := missed.get(RANK_GAP.name, 0)) > SLACK * self.contrasts[0].table.spread:
            status = FAILED if status == FAILED else WARNING
            finding += f" From place to place, the twins are off by up to {100 * miss:.1f} {_WORDS[RANK_GAP.name]}."
        if status != PASSED:
            finding += f" {self._remedy(read)}"
        return check(NAME, question, status, finding, difference, columns=read if status != PASSED else ())

    def _disagreements(self) -> Iterator[tuple[float, str, Estimate]]:
        """For each group and measure: the disagreement beyond chance, as a share of what is tolerated."""
        study = self.study
        groups = [
            group for group in study.judged if group != study.anchor and study.groups.counts[group] >= SMALL_GROUP
        ]
        allowance = widening(len(groups) * len(self.contrasts), FALSE_ALARMS)
        for each in self.contrasts:
            for group in groups:
                real = each.table.gap(group, study.anchor)
                shift = each.twins.between(group, study.anchor)
                apart = real - shift
                # A stand-in has none of the record's noise, so its gaps may well be the larger.
                size = apart.value * np.sign(real.value) if self.is_record else abs(apart.value)
                tolerated = max(SLACK * each.table.spread, RELATIVE_SLACK * abs(real.value), 1e-9)
                finding = (
                    f"Among people alike in any held columns, {study.groups.name(group)!r} differs from "
                    f"{study.groups.name(study.anchor)!r} by {100 * real.value:+.1f} {_WORDS[each.figure]}. "
                    f"The twins give {100 * shift.value:+.1f}."
                )
                yield (size - allowance * apart.margin) / tolerated, finding, apart.estimate(-1, 1)

    def _remedy(self, read: Sequence[str]) -> str:
        if self.is_record:
            return "The stand-in misses part of the recorded gap. Audit the model itself, or add the columns it read."
        if not read:
            return (
                "The model reads no column that twins change, so the group reaches it another way. Add what it reads "
                "to the table, and take it out of `ignore`."
            )
        return (
            f"The twins are wrong in what the model reads: {listing(read, 5)}. Check those columns' `kinds`, merge "
            "their rare levels, and see that a stated graph lets the group affect them."
        )


def faithful_stand_in(record: Record, study: Study) -> Check:
    """A stand-in must explain most of what a constant guess leaves."""
    found = record.fidelity(study.own, study.weight)
    value = found["fidelity"]
    left = 1 - value["estimate"]
    if record.target.classes is not None:
        left /= 1 - np.unique(record.target.values, return_counts=True)[1].max() / len(record.target.values)
    status = grade(left, 0.2, 0.6)
    finding = f"On held-out rows, its {found['measure']} with {record.name!r} is {value['estimate']:.2f}."
    if status != PASSED:
        finding += (
            " The stand-in does not imitate the past decisions: they used something that the table lacks, or were "
            "partly chance. Audit the model itself, or add the columns that it read."
        )
    return check("faithful stand-in", "Does the stand-in imitate the past decisions?", status, finding, value)
