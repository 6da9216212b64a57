"""What a method is given, what it returns, and how rows are fed to it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from fairtwin.arrays import Floats, Integers
from fairtwin.causal.engine import TwinSource
from fairtwin.regression.axes import Rows
from fairtwin.regression.design import Design
from fairtwin.running import BATCH_CELLS, each
from fairtwin.tables.groups import Groups
from fairtwin.tables.schema import Table


@dataclass(frozen=True, eq=False)
class Target:
    values: Floats  # numbers, or places in `classes`
    classes: np.ndarray | None
    weight: Floats | None = None


@dataclass(frozen=True, eq=False)
class Task:
    table: Table
    design: Design
    groups: Groups
    target: Target
    source: TwinSource
    estimator: Any
    symmetric: Any
    uniforms: Floats  # the draws that all rows share
    seed: int


class Scorer(Protocol):
    @property
    def cost(self) -> int:
        """Array cells that one row takes."""

    @property
    def threadsafe(self) -> bool:
        """Whether batches may be scored side by side; a user's estimator makes no such promise."""

    def __call__(self, table: Table, rows: Rows, group: int) -> Floats:
        """Scores of shape (rows, outputs) for rows that are all in `group`.

        The rows are those of `table`, or their twins. There is one output for a number or for
        the second of two classes, and otherwise one for each class.
        """


def by_batch(
    work: Callable[[Table, Rows, int], Floats],
    table: Table,
    rows: Rows,
    groups: Groups,
    *,
    cost: int,
    threads: bool,
    task: str,
) -> Floats:
    """Run `work` on batches from one group each, and put the results back in the rows' order."""

    def run(batch: tuple[int, Integers]) -> Floats:
        group, index = batch
        return work(table.take(index), rows.take(index).replace(groups.codes(group)), group)

    members = np.broadcast_to(groups.of(rows), len(table))
    parts = list(groups.split(members, max(BATCH_CELLS // cost, 1)))
    results: list[Floats] = each(run, parts, task, threads=threads and len(table) * cost > BATCH_CELLS // 20)
    joined = np.empty((len(table), results[0].shape[-1]))
    for (_, index), result in zip(parts, results, strict=True):
        joined[index] = result
    return joined


def score(scorer: Scorer, table: Table, rows: Rows, groups: Groups, task: str = "Scoring") -> Floats:
    return by_batch(scorer, table, rows, groups, cost=scorer.cost, threads=scorer.threadsafe, task=task)


def over_draws(values: Floats) -> Floats:
    """The mean of (rows, draws, outputs) over draws, added in an order that no batch size can change."""
    total = values[:, 0].copy()
    for draw in range(1, values.shape[1]):
        total += values[:, draw]
    return total / values.shape[1]
