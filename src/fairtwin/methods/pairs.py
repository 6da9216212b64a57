"""The twins that a fit trains and checks on: a set for each causal order that it must hold under."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Self

import numpy as np
from scipy.special import expit

from fairtwin.arrays import Floats, Integers
from fairtwin.causal.discovery.learned import MOST_NODES, likeliest_order
from fairtwin.causal.engine import TwinSource, draw_twins
from fairtwin.causal.structure import leading_columns, open_columns, reordered
from fairtwin.causal.training_data import TrainingData
from fairtwin.measure.balance import Moves, PairedRanks
from fairtwin.measure.figures import Population
from fairtwin.measure.measurement import Measurement, Slice
from fairtwin.measure.rates import rate_shifts
from fairtwin.measure.replicates import Sample
from fairtwin.measure.results import DecisionRule, Results
from fairtwin.measure.twins import KeptTwins, twin_groups
from fairtwin.tables.rows import Rows

MOST_TWINS_EACH = 12
LEAST_PAIRS = 30
MOST_ENUMERATED = 3
GROUP_ROOM = 1.5  # times the tolerance, for one group of several
CUTS = expit(np.linspace(-3.5, 3.5, 15))  # ranks at which rates are compared; even in log odds, so that the tails count


@dataclass(frozen=True, eq=False)
class Pairs:
    """The sets of twins, end to end. They all have the same people, each with one twin a row."""

    sets: Sequence[KeptTwins]
    among: Integers  # the places in the training table of everyone that they were drawn from

    @classmethod
    def draw(
        cls,
        data: TrainingData,
        weight: Floats | None,
        sources: Sequence[Sequence[TwinSource]],
        among: Integers,
        size: int,
        redrawn: Sequence[str] = (),
    ) -> Self:
        """About `size` pairs. Each twin is in one of the person's other known groups, picked with equal chance.

        `sources` has the versions of each causal model, among which its pairs are shared out. A twin has a random
        rank within its band in each `redrawn` column.
        """
        rng = np.random.default_rng([data.seed, len(among)])
        known = np.array(twin_groups(data.groups))
        is_fixed = len(known) == 2 and all(len(versions) == 1 and not versions[0].uniforms for versions in sources)
        is_fixed = is_fixed and not redrawn
        each = min(size // min(len(sources), 2), (1 if is_fixed else MOST_TWINS_EACH) * len(among))
        index = np.resize(rng.permutation(len(among)), each)
        table = data.table.take(among)
        rows = Rows(table.values).take(index)
        own = data.groups.of(rows)
        steps = rng.integers(1, len(known) + ~np.isin(own, known), each)
        other = known[(np.searchsorted(known, own) + steps) % len(known)]
        share = np.ones(each) if weight is None else weight[among[index]] / weight[among].mean()
        person = index if table.person is None else table.person[index]
        people = Sample(index, share, own, np.zeros(each, dtype=int), person)
        codes = data.groups.codes(other[:, None]) | {name: rng.random((each, 1)) for name in redrawn}
        sets = []
        for versions in sources:
            made = [
                draw_twins(version, rows.take(part), [Rows(codes).take(part)], rng)[0]
                for version, part in zip(versions, np.array_split(np.arange(each), len(versions)), strict=True)
            ]
            sets.append(KeptTwins(people, None, table, data.groups, index, _joined(made)))
        return cls(sets, among)

    @cached_property
    def people(self) -> Integers:
        """Places in the training table."""
        return np.concatenate([self.among[each.index] for each in self.sets])

    @cached_property
    def twins(self) -> Rows:
        return _joined([each.twins for each in self.sets])

    @cached_property
    def places(self) -> list[slice]:
        """Where each set's pairs are."""
        size = len(self.sets[0].index)
        return [slice(number * size, (number + 1) * size) for number in range(len(self.sets))]

    def measurements(
        self, own: Results, twins: Results, population: Population, rule: DecisionRule
    ) -> list[Measurement]:
        """Of each set, from the results of the pairs' people and of their twins."""
        pairs = zip(self.sets, self.places, strict=True)
        return [each.measurement(own[part, None], twins[part, None], rule, population) for each, part in pairs]

    def ranked(self, own: Floats, twins: Floats, population: Population) -> list[PairedRanks]:
        """Each set, from the scores of the pairs' people and of their twins."""
        ranks, twin_ranks = population.beside(Results.undecided(own), Results.undecided(twins))
        return [PairedRanks(self.moves, ranks[part], twin_ranks[part]) for part in self.places]

    def bounds(self, ranked: PairedRanks) -> Floats:
        """What must be within a tolerance: one set's rank gap, and then that of each of the `parts`.

        The first has room for these people's luck and for that of the people on whom the gap is then reported.
        """
        gap = ranked.gap()
        parts = (ranked.gap(members) for members in self.parts)
        surely = [(part.value - 2 * part.variance**0.5) / GROUP_ROOM for part in parts]
        return np.array([gap.value + 2 * (2 * gap.variance) ** 0.5, *surely])

    @cached_property
    def moves(self) -> Moves:
        """Which is the same in every set."""
        first = self.sets[0]
        return Moves(first.people, first.sides[1].ravel(), len(first.groups.counts))

    @cached_property
    def toward(self) -> Floats:
        """For each group, 1 where a pair's twin is in it and -1 where its person is. Of two groups, one will do."""
        own = self.moves.people.group
        groups = np.union1d(own, self.moves.into)
        groups = groups[1 if len(groups) == 2 else 0 :, None]
        return (self.moves.into == groups) * 1.0 - (own == groups)

    def rate_gaps(self, ranked: PairedRanks, cuts: Floats) -> tuple[Floats, Floats]:
        """At each of the ranks `cuts`, the most by which being in one group and not another changes a selection rate.

        The second array has what is left of those gaps beyond their sampling error.
        """
        people = self.moves.people
        repeats = len(people) / people.count(np.arange(len(people)))
        shifts, errors = rate_shifts(ranked.own, ranked.twins, self.toward, people.weight, cuts)
        gaps = np.abs(shifts)
        return gaps.max(axis=(0, 2)), (gaps - 2 * np.sqrt(repeats) * errors).max(axis=(0, 2))

    @cached_property
    def slices(self) -> list[Slice]:
        """Among several groups, the pairs between the two largest, and those that involve each."""
        groups = self.sets[0].groups
        if len(groups.seen) < 3:
            return []
        first, second = np.argsort(-groups.counts, kind="stable")[:2].tolist()
        return [Slice(between=(first, second)), *(Slice(involving=group) for group in groups.seen)]

    @cached_property
    def parts(self) -> list[Integers]:
        """The pairs of each of those. A slice with too few to judge stands for everyone."""
        found = (each.narrowed(*self.sets[0].sides)[0] for each in self.slices)
        return [members if len(members) >= LEAST_PAIRS else np.arange(len(self.moves.into)) for members in found]


def _joined(parts: Sequence[Rows]) -> Rows:
    return Rows({name: np.concatenate([part[name] for part in parts]) for name in parts[0] if name in parts[-1]})


def under_each_order(data: TrainingData) -> list[TwinSource]:
    """The causal model and, if the place of an allowed column is open, one for each other place that it may have.

    Twins keep an allowed column. The columns before it then move by the group's whole effect, and those after it
    by the part that does not pass through it. The data cannot say which are which.
    """
    names = [column.name for column in data.table.schema]
    unplaced = set(open_columns(data.stated, names))
    order = [name for name in data.structure.parents if name in unplaced]
    leading = [name for name in order if name in leading_columns(data.stated)]
    rest = [name for name in order if name not in leading]
    if len(rest) <= MOST_ENUMERATED:
        earlier = [list(some) for count in range(1, len(rest) + 1) for some in combinations(rest, count)]
    else:
        earlier = [rest, rest[: len(rest) // 2], rest[len(rest) // 2 :]]
    structures = [data.structure]
    for before in earlier if leading else ():
        rival = reordered(data.stated, names, [*before, *leading, *(name for name in rest if name not in before)])
        structures += [rival] * (rival not in structures)
    if leading and len(rest) > MOST_ENUMERATED and len(names) <= MOST_NODES:
        rival = reordered(data.stated, names, likeliest_order(data.design, data.stated, data.seed))
        structures += [rival] * (rival not in structures)
    rivals = (data.fit_source(each) for each in structures[1:])
    return [data.fit_twins(), *rivals]
