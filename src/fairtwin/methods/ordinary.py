"""Models that use no twins: the unconstrained one (the paper's UF), and one without the protected columns."""

from dataclasses import dataclass, replace

from fairtwin.arrays import Floats
from fairtwin.methods.base import Scorer, Task
from fairtwin.methods.learners import Learner, OnNumbers, OnTable, fit_learner
from fairtwin.regression.axes import Rows
from fairtwin.tables.schema import Table


@dataclass(frozen=True, eq=False)
class Ordinary:
    """A learner that scores the row as it is."""

    learner: Learner

    @property
    def cost(self) -> int:
        return 50

    @property
    def threadsafe(self) -> bool:
        return not isinstance(self.learner, OnNumbers | OnTable)

    def __call__(self, table: Table, rows: Rows, group: int) -> Floats:
        return self.learner(table, rows)[:, 0]


def fit_unconstrained(task: Task) -> Scorer:
    return Ordinary(fit_learner(task.estimator, task.table, task.design, task.target, task.seed))


def fit_unaware(task: Task) -> Scorer:
    schema = task.table.schema.without(*task.table.schema.protected)
    table = replace(task.table, schema=schema, values={c.name: task.table.values[c.name] for c in schema})
    return Ordinary(fit_learner(task.estimator, table, task.design.select(table.values), task.target, task.seed))
