"""Cross-fitting: each half of the table gets its twins from a causal model of the other half."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from fairtwin.arrays import Flags, Floats, Integers
from fairtwin.assumptions import Assumptions
from fairtwin.causal.draws import free_draws
from fairtwin.causal.engine import Noise, TwinSource
from fairtwin.causal.fitting import design_of, learned_from
from fairtwin.causal.structure import Structure
from fairtwin.gam.design import Design
from fairtwin.measure.replicates import FITTED, Sample, Version
from fairtwin.measure.results import Subject
from fairtwin.running import BATCH_CELLS, Mapper, progress
from fairtwin.tables.groups import Groups
from fairtwin.tables.persons import one_row_each, persons_at
from fairtwin.tables.rows import Rows
from fairtwin.tables.schema import Table
from fairtwin.tables.splits import deal

FOLDS = 2
LEAST_SAMPLED = 200  # rows of a group
Made = TypeVar("Made")


@dataclass(frozen=True, eq=False)
class Fold:
    """What makes the twins of one half."""

    released: TwinSource  # with nothing held
    structure: Structure

    @property
    def held(self) -> TwinSource:
        return self.released.under(self.structure)

    def noise(self, rows: Rows, rng: np.random.Generator, draws: int = 1) -> Noise:
        return self.released.abduct(rows, free_draws(rng, rows.shape[0], draws, self.released.uniforms))


Work = Callable[[Fold, Table, np.random.Generator], Made]


@dataclass(frozen=True, eq=False)
class Halves:
    """A table's people, dealt into two folds."""

    table: Table
    groups: Groups
    seed: int
    weight: Floats | None = None

    @cached_property
    def members(self) -> Integers:
        return self.groups.of(self.table.values)

    @cached_property
    def fold_of(self) -> Integers:
        return deal(FOLDS, self.seed, self.members, person=self.table.person)

    @cached_property
    def is_independent(self) -> Flags:
        """Marks one row of each person, for a fit or a test that takes rows to be independent."""
        flags = np.zeros(len(self.table), dtype=bool)
        flags[one_row_each(self.table.person, self.members, self.seed)] = True
        return flags

    def training(self, fold: int) -> tuple[Table, Design]:
        """The rows from which a fold's twins are learned."""
        index = learned_from(self.table, self.members, self.seed, self.weight, self.fold_of != fold)
        rows = replace(self.table.take(index), person=None)
        return rows, design_of(rows)

    def fold(
        self, number: int, stated: Assumptions, model: Any, structure: Structure, *, releasable: bool = True
    ) -> Fold:
        """Unless it is to be `releasable`, only the columns that move in `structure` are fitted."""
        rows, design = self.training(number)
        fitted = structure.released() if releasable else structure
        return Fold(model.fit_source(stated, rows, design, self.seed, fitted), structure)

    def fitted(self, stated: Assumptions, model: Any, structure: Structure, *, releasable: bool = True) -> "CrossFit":
        folds = (self.fold(number, stated, model, structure, releasable=releasable) for number in range(FOLDS))
        return CrossFit(self, tuple(folds))


@dataclass(frozen=True, eq=False)
class CrossFit:
    halves: Halves
    folds: tuple[Fold, ...]
    mapper: Mapper = map  # runs the pieces of a large job, here or on a cluster
    _versions: dict[Version, tuple[Fold, ...]] = field(default_factory=dict, init=False)

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process needs only this much to do a piece of the work."""
        return CrossFit, (self.halves, self.folds)

    @property
    def structure(self) -> Structure:
        return self.folds[0].structure

    @property
    def uniforms(self) -> int:
        """The most that a draw of noise takes. The halves may keep different effects."""
        return max(fold.released.uniforms for fold in self.folds)

    def released(self) -> "CrossFit":
        return replace(self, folds=tuple(replace(fold, structure=fold.structure.released()) for fold in self.folds))

    def under(self, version: Version) -> tuple[Fold, ...]:
        if version not in self._versions:
            sources = [fold.released for fold in self.folds[:: -1 if version.swapped else 1]]
            if version.draw is not None:
                rng = np.random.default_rng([self.halves.seed, version.draw])
                sources = [source.redrawn(rng, version.sign) for source in sources]
            self._versions[version] = tuple(Fold(source, self.structure) for source in sources)
        return self._versions[version]

    def subject_under(self, subject: Subject, version: Version) -> Subject:
        if version.draw is None:
            return subject
        return subject.redrawn(np.random.default_rng([self.halves.seed, version.draw, FOLDS]), version.sign)

    def sample(self, size: int, least: int | None = None, among: Flags | None = None) -> Sample:
        """About `size` rows, from each group in proportion, but at least `least` of each."""
        halves = self.halves
        members = halves.members
        among = np.ones(len(members), dtype=bool) if among is None else among
        if least is None:
            least = int(np.clip(5 * LEAST_SAMPLED // (len(halves.groups.seen) - 1), 50, LEAST_SAMPLED))
        rng = np.random.default_rng(halves.seed)
        weight = np.zeros(len(members))
        total = int(among.sum())
        for group in np.unique(members[among]):
            rows = np.flatnonzero(among & (members == group))
            taken = min(len(rows), max(-(-size * len(rows) // total), least))
            weight[rng.permutation(rows)[:taken]] = len(rows) / taken
        index = np.flatnonzero(weight)
        weight = weight if halves.weight is None else weight * halves.weight
        return Sample(
            index, weight[index], members[index], halves.fold_of[index], persons_at(halves.table.person, index)
        )

    def run(self, work: Work[Floats], sample: Sample, cost: int, task: str = "", version: Version = FITTED) -> Floats:
        """`work` on a sample. The random numbers repeat, so that two runs differ by their `version` alone."""
        parts, order = self.in_pieces(work, sample, cost, task, version)
        return np.concatenate(parts)[order]

    def in_pieces(
        self, work: Work[Made], sample: Sample, cost: int, task: str, version: Version
    ) -> tuple[list[Made], Integers]:
        """As `run`: the pieces, and the order that puts their rows back in the sample's. A row takes `cost` twins."""
        table = self.halves.table
        size = max(2 * BATCH_CELLS // (cost * (len(table.values) + self.uniforms) + 2), 1)
        places = []
        pieces = []
        for number in range(FOLDS):
            mine = np.flatnonzero(sample.fold == number)
            for start in range(0, len(mine), size):
                places.append(mine[start : start + size])
                pieces.append((number, start, sample.index[places[-1]]))
        job = partial(_run_piece, work, self.under(version), table, self.halves.seed)
        parts = []
        for part in (self.mapper if len(pieces) > FOLDS else map)(job, pieces):
            parts.append(part)
            progress(task, len(parts), len(pieces))
        return parts, np.argsort(np.concatenate(places))


def _run_piece(
    work: Work[Made], folds: Sequence[Fold], table: Table, seed: int, piece: tuple[int, int, Integers]
) -> Made:
    number, start, index = piece
    return work(folds[number], table.take(index), np.random.default_rng([seed, number, start]))
