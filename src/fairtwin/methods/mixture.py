"""The mixture: an ordinary model, averaged over a person's twins in every group.

    score(x) = sum over groups a of  P(a) * E[ g(twin of x in group a) ]

A person and their twin have the same twins, so they get the same score.
"""

from dataclasses import dataclass

from fairtwin.arrays import Floats
from fairtwin.causal.engine import TwinSource
from fairtwin.methods.alignment import align
from fairtwin.methods.base import Scorer, Task, over_draws
from fairtwin.methods.learners import Learner, Smooth, fit_learner
from fairtwin.regression.axes import Rows
from fairtwin.tables.groups import Groups
from fairtwin.tables.schema import Table


@dataclass(frozen=True, eq=False)
class Mixture:
    source: TwinSource
    groups: Groups
    learner: Learner
    uniforms: Floats

    @property
    def cost(self) -> int:
        return self.uniforms.shape[1] * (self.uniforms.shape[2] + 2 * len(self.source.structure.parents) + 20)

    @property
    def threadsafe(self) -> bool:
        return isinstance(self.learner, Smooth)

    def __call__(self, table: Table, rows: Rows, group: int) -> Floats:
        noise, shares = self.source.abduct(rows, self.uniforms), self.groups.shares
        parts = []
        for other in self.groups.seen:
            twin = rows if other == group else self.source.twin(rows, noise, self.groups.codes(other))
            parts.append(shares[other] * over_draws(self.learner(table, twin)))
        return sum(parts[1:], parts[0])


def fit_mixture(task: Task) -> Scorer:
    learner = fit_learner(task.estimator, task.table, task.design, task.target, task.seed)
    return align(Mixture(task.source, task.groups, learner, task.uniforms), task)
