"""From a table and assumptions to a fitted model, with what a user needs in order to check it."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import pandas as pd
from pandas.api import types

from fairtwin.assumptions import Assumptions
from fairtwin.errors import FairtwinError
from fairtwin.estimators.predictors import FairClassifier, FairRegressor
from fairtwin.workflows.held_out import HeldOut, check_held_out

Task = Literal["classification", "regression"]
MOST_NUMBERED_CLASSES = 10


@dataclass(frozen=True)
class Training:
    model: FairClassifier | FairRegressor  # fitted on every row
    task: Task
    task_in_doubt: bool  # the target is a few whole numbers, and the user did not say what they are
    guessed_order: list[str]  # the affected columns that no graph placed, causes first
    held_out: HeldOut | None


def train(
    table: pd.DataFrame,
    stated: Assumptions,
    *,
    task: Task | None = None,
    threshold: float | None = None,
    **settings: Any,
) -> Training:
    """Fit on a table that holds the target, and measure the same settings on held-out rows.

    `settings` are the estimator's other parameters.
    """
    X, y = table.drop(columns=stated.target), table[stated.target]
    chosen = task or infer_task(y)
    model, y = prepare(stated, y, chosen, threshold)
    # All rows come first, so that an error or a notice is about the user's own table.
    model.set_params(**settings).fit(X, y)
    in_doubt = task is None and _is_number(y) and _is_whole(y) and 2 < y.nunique() <= 2 * MOST_NUMBERED_CLASSES
    return Training(model, chosen, in_doubt, _guessed_order(model), check_held_out(model, X, y))


def prepare(
    stated: Assumptions, y: pd.Series, task: Task, threshold: float | None
) -> tuple[FairClassifier | FairRegressor, pd.Series]:
    """An unfitted model for the task, and the target as it takes it."""
    model = _estimator(_with_numeric_favourable(stated, y), task, threshold)
    if task == "classification" and _is_number(y) and y.nunique() == 2 and not _is_whole(y):
        y = y.map(str, na_action="ignore")  # A classifier takes no fractions as labels.
    return model, y


def infer_task(y: pd.Series) -> Task:
    if not _is_number(y) or y.nunique() <= 2 or (_is_whole(y) and y.nunique() <= MOST_NUMBERED_CLASSES):
        return "classification"
    return "regression"


def _is_number(y: pd.Series) -> bool:
    return types.is_numeric_dtype(y) and not types.is_bool_dtype(y)


def _is_whole(y: pd.Series) -> bool:
    return bool((y.dropna() % 1 == 0).all())


def _with_numeric_favourable(stated: Assumptions, y: pd.Series) -> Assumptions:
    """A command line gives only text, and "1.0" must name the class 1."""
    if not isinstance(stated.favourable, str) or not _is_number(y):
        return stated
    named = y[y.isin([pd.to_numeric(stated.favourable, errors="coerce")])].dropna()
    return replace(stated, favourable=named.iloc[0]) if len(named) else stated


def _estimator(stated: Assumptions, task: Task, threshold: float | None) -> FairClassifier | FairRegressor:
    if task == "classification":
        model = FairClassifier(stated)
        return model if threshold is None else model.set_params(threshold=threshold)
    if threshold is not None:
        raise FairtwinError(
            f"{stated.target or 'y'!r} is predicted as a number, so there is no decision for --threshold to set. "
            "Leave it out, or pass --task classification."
        )
    return FairRegressor(stated)


def _guessed_order(model: FairClassifier | FairRegressor) -> list[str]:
    stated = model.assumptions
    placed = set() if stated.graph is None else {name for edge in stated.graph + stated.required for name in edge}
    return [name for name in model.structure_.parents if name not in placed]
