"""The audit of one protected column: a subject, the people, and what makes their twins."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from fairtwin.adapters.subject import Audited
from fairtwin.arrays import Floats, Integers
from fairtwin.assumptions import Assumptions
from fairtwin.auditing.format import Group
from fairtwin.auditing.stages import begin
from fairtwin.auditing.stand_in import Record
from fairtwin.causal.fitting import design_of, structure_of
from fairtwin.causal.structure import Structure
from fairtwin.gam.design import Design
from fairtwin.measure.crossfit import FOLDS, CrossFit, Fold, Halves
from fairtwin.measure.figures import Population
from fairtwin.measure.measurement import Measurement
from fairtwin.measure.replicates import FITTED, OTHER_HALF, Parts, Sample, Version, posterior_draws
from fairtwin.measure.results import DecisionRule, Results, Subject
from fairtwin.measure.twins import Pairing, Replication, StreamedTwins, judged_groups, twin_groups
from fairtwin.running import progress
from fairtwin.tables.groups import LEAST_REFERENCE, Groups
from fairtwin.tables.schema import Table

REDRAWS = 10
FEW_REDRAWS = 5  # fewer only widen an interval, so lesser figures make do with them
LEAST_PROBED = 16  # rows of a group
MOST_PROBED = 2000
PerRow = Callable[[Subject, Fold, Table, np.random.Generator], Floats]


@dataclass(frozen=True, eq=False)
class Study:
    source: CrossFit
    design: Design
    reference: int
    subject: Subject
    population: Population  # the subject's results
    given: tuple[str, ...]  # the columns that the subject is given
    alongside: tuple[str, ...] = ()  # protected columns that have audits of their own, and stay as they are in this one
    has_intervals: bool = True  # without them, nothing is redrawn

    @property
    def table(self) -> Table:
        return self.source.halves.table

    @property
    def groups(self) -> Groups:
        return self.source.halves.groups

    @property
    def members(self) -> Integers:
        return self.source.halves.members

    @property
    def seed(self) -> int:
        return self.source.halves.seed

    @property
    def weight(self) -> Floats | None:
        return self.source.halves.weight

    @property
    def structure(self) -> Structure:
        return self.source.structure

    @property
    def rule(self) -> DecisionRule:
        return self.subject.rule

    @property
    def own(self) -> Results:
        return self.population.results

    @property
    def others(self) -> list[int]:
        return [group for group in self.groups.seen if group != self.reference]

    @cached_property
    def known(self) -> list[int]:
        """The groups that twins are made in."""
        return twin_groups(self.groups)

    @property
    def unknown(self) -> tuple[int, ...]:
        """Empty if they have too few people between them to compare."""
        groups = [group for group in self.groups.seen if group not in self.known]
        return tuple(groups) if self.groups.counts[groups].sum() >= LEAST_REFERENCE else ()

    @cached_property
    def judged(self) -> tuple[int, ...]:
        once = self.source.halves.is_independent
        return judged_groups(self.groups, np.bincount(self.members[once], minlength=len(self.groups.counts)))

    @property
    def anchor(self) -> int:
        """The reference, unless it is too small or unknown to test the others against."""
        return self.reference if self.reference in self.judged else max(self.judged, key=self.groups.counts.__getitem__)

    @cached_property
    def weights(self) -> Floats:
        return np.ones(len(self.table)) if self.weight is None else self.weight

    @property
    def discrete(self) -> tuple[str, ...]:
        """The moving columns for which no data can say exactly which value a twin would have."""
        if not self.source.uniforms:
            return ()
        return tuple(name for name in self.structure.moving if self.table.schema[name].discrete)

    def local(self) -> "Study":
        """For work after the audit has ended, and has let go of any cluster."""
        return replace(self, source=replace(self.source, mapper=map))

    def labels(self, group: int) -> Group:
        return self.groups.labels(group)

    def comparable(self, names: Iterable[str]) -> list[str]:
        """Without ranks within a band. They are spread evenly in every band, but their ties would give it away."""
        return [name for name in names if name not in self.table.schema.places]

    def released(self) -> "Study":
        return replace(self, source=self.source.released())

    def affordable(self, scorings: int, each: int) -> int:
        """How many times `each` rows can be scored within a budget."""
        return scorings // (each * self.subject.effort)

    def run(self, work: PerRow, sample: Sample, cost: int, task: str = "", version: Version = FITTED) -> Floats:
        return self.source.run(
            partial(work, self.source.subject_under(self.subject, version)), sample, cost, task, version
        )

    def measure(
        self, pairing: Pairing, sample: Sample, task: str, *, probing: int, is_rough: bool = False
    ) -> Measurement:
        """The sample against its twins, with replicates within `probing` scorings. A rough one is of everyone only."""
        replication = None
        if self.has_intervals:
            cost = (1 + pairing.each) * (1 if is_rough else 2)
            probes = self._probes(sample, self.affordable(probing, cost * REDRAWS), by_group=not is_rough)
            if is_rough:
                replication = Replication(probes, posterior_draws(FEW_REDRAWS, mirrored=False))
            else:
                replication = Replication(probes, [*posterior_draws(REDRAWS, mirrored=True), OTHER_HALF])
        return StreamedTwins(sample, replication, self.source, pairing, task).measure(self.subject, self.population)

    def parts(
        self,
        work: PerRow,
        sample: Sample,
        cost: int,
        task: str,
        *,
        probing: int,
        by_group: bool = True,
        redraws: int = REDRAWS,
    ) -> Parts:
        """`work` on a sample, and on a few of its rows under each redraw, within `probing` scorings."""
        values = self.run(work, sample, cost, task)
        if not self.has_intervals:
            return Parts(sample, values, sample, np.empty((0, *values.shape)))
        probes = self._probes(sample, self.affordable(probing, cost * REDRAWS), by_group=by_group)
        fitted = self.run(work, probes, cost)
        changes = []
        for version in posterior_draws(redraws, mirrored=False):
            changes.append(self.run(work, probes, cost, "", version) - fitted)
            progress(f"{task}: intervals", len(changes), redraws)
        return Parts(sample, values, probes, np.array(changes))

    def _probes(self, sample: Sample, affordable: int, *, by_group: bool) -> Sample:
        # The fewer the rows, the more the causal model's error stands out from the probes' own noise.
        most = min(affordable, len(sample) // 6 + 40, MOST_PROBED)
        least = int(np.clip(5 * LEAST_PROBED // len(self.others), 5, LEAST_PROBED)) if by_group else 2
        return self.source.sample(most, least, np.isin(self.members, sample.group))


def plan_study(
    halves: Halves,
    reference: int,
    stated: Assumptions,
    audited: Audited | Record,
    observed: Population,
    model: Any,
    structure: Structure | None = None,
) -> Study:
    design = design_of(halves.table)
    structure = structure or structure_of(stated, halves.table.schema, design)
    folds = []
    for number in range(FOLDS):
        begin(f"Fitting twins to {'the other' if number else 'one'} half")
        folds.append(halves.fold(number, stated, model, structure))
    source = CrossFit(halves, tuple(folds))
    if isinstance(audited, Audited):
        return Study(source, design, reference, audited, observed, audited.columns)
    stand_in = audited.imitated(halves)
    imitated = Population(stand_in.own(halves.table), halves.weight)
    return Study(source, design, reference, stand_in, imitated, tuple(halves.table.values))
