"""The classifier or the regressor, as a target calls for."""

import pandas as pd
from pandas.api import types

from fairtwin.assumptions import Assumptions
from fairtwin.errors import FairtwinError
from fairtwin.estimators.losses import loss_for
from fairtwin.estimators.predictors import FairClassifier, FairRegressor
from fairtwin.tables.favourable import stated_end
from fairtwin.tables.target import Task

MOST_NUMBERED_CLASSES = 10


def prepare(
    stated: Assumptions,
    y: pd.Series,
    task: Task,
    threshold: float | None,
    loss: str = "auto",
    power: float | None = None,
) -> tuple[FairClassifier | FairRegressor, pd.Series]:
    """An unfitted model for the task, and the target as it takes it."""
    model = _estimator(stated, task, threshold)
    if isinstance(model, FairRegressor):
        model.set_params(loss=loss, power=power)
    elif loss != "auto" or power is not None:
        raise FairtwinError("A loss, its power and an exposure are for a number, and the task is classification.")
    if task == "classification" and _is_number(y) and y.nunique() == 2 and not _is_whole(y):
        y = y.map(str, na_action="ignore")  # A classifier takes no fractions as labels.
    return model, y


def loss_of_rates(loss: str, rates: pd.Series, exposure: pd.Series | None) -> str:
    """With an exposure the target is claims, which get a log link whatever their spread."""
    if loss != "auto" or exposure is None:
        return loss
    return loss_for(rates.to_numpy(), exposure.to_numpy()).objective


def infer_task(y: pd.Series, stated: Assumptions, loss: str = "auto") -> Task:
    if loss != "auto":
        return "regression"
    if not _is_number(y) or y.nunique() <= 2:
        return "classification"
    if not _is_whole(y) or y.nunique() > MOST_NUMBERED_CLASSES:
        return "regression"
    if stated.favourable is None or stated_end(stated.favourable) is not None:  # only a class can be named
        raise FairtwinError(
            f"{stated.target or 'y'!r} holds {y.nunique()} whole numbers, which may be a quantity, such as a count of "
            'claims, or the codes of classes. State `task` (--task) as "regression" or "classification".'
        )
    return "classification"


def task_in_doubt(y: pd.Series) -> bool:
    """A few more whole numbers are taken for a quantity, but may be classes."""
    return _is_number(y) and _is_whole(y) and MOST_NUMBERED_CLASSES < y.nunique() <= 2 * MOST_NUMBERED_CLASSES


def _is_number(y: pd.Series) -> bool:
    return types.is_numeric_dtype(y) and not types.is_bool_dtype(y)


def _is_whole(y: pd.Series) -> bool:
    return bool((y.dropna() % 1 == 0).all())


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
