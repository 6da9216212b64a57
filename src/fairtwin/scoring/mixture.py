"""The mixture: an ordinary model, averaged over a person's twins in every group.

    score(x) = sum over groups a of  P(a) * E[ g(twin of x in group a) ]

A person and their twin have the same twins, so they get the same score.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from fairtwin.arrays import Floats, Integers
from fairtwin.causal.engine import TwinSource
from fairtwin.scoring.base import over_draws
from fairtwin.scoring.blanks import score_filled
from fairtwin.scoring.learners import Learner
from fairtwin.tables.groups import Groups
from fairtwin.tables.rows import Rows
from fairtwin.tables.schema import Table

ROUNDS = 2  # how many times the other groups, between them, go through the draws


@dataclass(frozen=True, eq=False)
class Mixture:
    source: TwinSource
    groups: Groups
    learner: Learner
    uniforms: Floats
    deals_draws: bool = False  # whether the other groups share the draws out, or each takes them all
    # Ranks within a band. Everyone is scored as at its middle, since a rank falls from 1 to 0 at each cut.
    centred: tuple[str, ...] = ()
    effort = 1
    rate_gap = 0.0  # where draws would leave one, it is `Aligned`

    @property
    def cost(self) -> int:
        _, draws, uniforms = self.uniforms.shape
        twins = max(len(self._dealt(self.groups.seen[0], draws)[0]), draws)
        return twins * (uniforms + 2 * len(self.source.moving) + 20)

    @property
    def threadsafe(self) -> bool:
        return self.learner.threadsafe and self.source.threadsafe

    def __call__(self, table: Table, rows: Rows, group: int) -> Floats:
        return score_filled(partial(self._averaged, group), self.source, self.uniforms, table, rows)

    def _averaged(self, group: int, table: Table, rows: Rows) -> Floats:
        noise = self.source.abduct(rows, self.uniforms)
        if self.centred:
            middles = dict.fromkeys(self.centred, np.full((1, 1), 0.5))
            rows = self.source.twin(rows, noise, self.groups.codes(group) | middles)
        others, draws = self._dealt(group, max(rows.shape[1], self.uniforms.shape[1]))
        if others[0] == others[-1]:
            twins = self.source.twin(rows, noise, self.groups.codes(others[0]))
        else:
            twins = self.source.twin(Rows(_picked(rows, draws)), _picked(noise, draws), self.groups.codes(others))
        scores = self.learner(table, twins)
        scores = np.broadcast_to(scores, (len(scores), len(others), scores.shape[-1]))
        weights = self.groups.shares[others] / np.bincount(others)[others] * len(others)
        own = self.groups.shares[group] * over_draws(self.learner(table, rows))
        return own + over_draws(scores * weights[:, None])

    def _dealt(self, group: int, draws: int) -> tuple[Integers, Integers]:
        """The group and the draw of each twin. Among many groups, each takes draws in proportion to its size."""
        others = [other for other in self.groups.seen if other != group]
        shares = self.groups.shares[others]
        counts = np.minimum(np.ceil(ROUNDS * draws * shares / shares.sum()).astype(int), draws)
        twins = np.repeat(others, counts if self.deals_draws else draws)
        return twins, np.arange(len(twins)) % draws


@dataclass(frozen=True, eq=False)
class Averaged:
    """The mixture where no column moves: a learner averaged over the groups. It does not read a row's own."""

    learner: Learner
    groups: Groups

    @property
    def threadsafe(self) -> bool:
        return self.learner.threadsafe

    def __call__(self, table: Table, rows: Rows) -> Floats:
        groups = self.groups
        parts = (groups.shares[each] * self.learner(table, rows.replace(groups.codes(each))) for each in groups.seen)
        total = sum(parts, np.zeros((1, 1, 1)))
        return np.broadcast_to(total, (len(table), *total.shape[1:]))


def _picked(columns: Mapping[str, Floats], draws: Integers) -> dict[str, Floats]:
    return {name: values[:, draws] if values.shape[1] > 1 else values for name, values in columns.items()}
