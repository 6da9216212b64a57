"""From a table and assumptions to a fitted model, with what a user needs in order to check it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from fairtwin.assumptions import Assumptions
from fairtwin.comparison.held_out import HeldOut, check_held_out
from fairtwin.estimators.choosing import infer_task, prepare, task_in_doubt
from fairtwin.estimators.predictors import FairClassifier, FairRegressor
from fairtwin.methods.trial import Fit
from fairtwin.tables.favourable import merged
from fairtwin.tables.target import Task


@dataclass(frozen=True)
class Training:
    model: FairClassifier | FairRegressor  # fitted on every row
    task: Task
    task_in_doubt: bool  # the target is a few whole numbers, and the user did not say what they are
    guessed_order: list[str]  # the affected columns that no graph placed, causes first
    held_out: HeldOut | None
    derived: Mapping[str, Sequence[str]]  # each column that is a function of others, and those


def train(
    table: pd.DataFrame,
    stated: Assumptions,
    *,
    weights: pd.Series | None = None,
    task: Task | None = None,
    threshold: float | None = None,
    loss: str = "auto",
    power: float | None = None,
    **settings: Any,
) -> Training:
    """Fit on a table that holds the target, and measure the same settings on held-out rows.

    `settings` are the estimator's other parameters.
    """
    X, y = table.drop(columns=stated.target), merged(table[stated.target], stated.favourable)
    chosen = task or infer_task(y, stated, loss)
    model, y = prepare(stated, y, chosen, threshold, loss, power)
    fit = model.set_params(**settings).fit_table(X, y, weights)
    in_doubt = task is None and loss == "auto" and task_in_doubt(y)
    return Training(model, chosen, in_doubt, _guessed_order(model), check_held_out(model, fit), _derived(fit))


def _derived(fit: Fit) -> Mapping[str, Sequence[str]]:
    return fit.trial.orders[0].derived if fit.trial else {}


def _guessed_order(model: FairClassifier | FairRegressor) -> list[str]:
    stated = model.assumptions
    placed = set() if stated.graph is None else {name for edge in stated.graph + stated.required for name in edge}
    return [name for name in model.structure_.parents if name not in placed]
