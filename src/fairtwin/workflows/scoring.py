"""Scoring a file with a saved model."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from fairtwin.errors import ModelFileError
from fairtwin.estimators.predictors import FairClassifier, FairRegressor
from fairtwin.storage import load
from fairtwin.tables.reading import FileTable
from fairtwin.workflows.outputs import check_unused


def load_predictor(path: Path, trusted: Sequence[str] = ()) -> FairClassifier | FairRegressor:
    model = load(path, trusted=trusted)
    if not isinstance(model, FairClassifier | FairRegressor):
        raise ModelFileError(f"{path} holds a {type(model).__name__}, which gives no scores. Run `fairtwin fit`.")
    return model


def with_scores(model: FairClassifier | FairRegressor, source: FileTable, prefix: str = "") -> pd.DataFrame:
    """Every cell of the file as it was, then `score`, any score for each class, and a classifier's `decision`."""
    names = [prefix + name for name in _added_names(model)]
    check_unused(names, source.cells)
    added = dict(zip(names, _added_values(model, source.table), strict=True))
    return pd.concat([source.cells, pd.DataFrame(added, index=source.cells.index)], axis="columns")


def scored_class(model: FairClassifier) -> int:
    """The place in `classes_` of the label whose probability is `score`."""
    return 1 if len(model.classes_) == 2 else model.classes_.tolist().index(model.favourable_)


def _added_names(model: FairClassifier | FairRegressor) -> list[str]:
    if not isinstance(model, FairClassifier):
        return ["score"]
    each = [f"score_{label}" for label in model.classes_] if len(model.classes_) > 2 else []
    return ["score", *each, "decision"]


def _added_values(model: FairClassifier | FairRegressor, table: pd.DataFrame) -> list[np.ndarray]:
    if not isinstance(model, FairClassifier):
        return [model.predict(table)]
    chances = model.predict_proba(table)
    each = list(chances.T) if len(model.classes_) > 2 else []
    return [chances[:, scored_class(model)], *each, model.decide(chances)]
