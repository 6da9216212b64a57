"""Scoring a file with a saved model."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from fairtwin.errors import ModelFileError
from fairtwin.estimators.predictors import FairClassifier, FairRegressor
from fairtwin.storage import load
from fairtwin.tables.interpreting import FileTable, Interpretation, interpret, with_reason
from fairtwin.tables.naming import column_names
from fairtwin.tables.options import NO_OPTIONS, ReadOptions
from fairtwin.tables.parquet import arrow_cells
from fairtwin.workflows.inputs import expected_by_model
from fairtwin.workflows.outputs import check_unused

Predictor = FairClassifier | FairRegressor
Batch = TypeVar("Batch", pa.RecordBatch, pa.Table)


def load_predictor(path: Path, trusted: Sequence[str] = ()) -> Predictor:
    model = load(path, trusted=trusted)
    if not isinstance(model, FairClassifier | FairRegressor):
        raise ModelFileError(f"{path} holds a {type(model).__name__}, which gives no scores. Run `fairtwin fit`.")
    return model


def score_batch(
    model: Predictor,
    batch: Batch,
    prefix: str = "",
    *,
    options: ReadOptions = NO_OPTIONS,
    interpretation: Interpretation | None = None,
) -> Batch:
    """The batch, with the columns that `fairtwin predict` adds. Their types depend on the model alone.

    Where numbers or dates are stored as text, the batch's own cells decide the decimal mark and the
    date order, unless `options` states them or `interpretation` is that of the whole file.
    """
    expected = expected_by_model(model.scoring_schema)
    cells = arrow_cells(batch, pd.RangeIndex(1, len(batch) + 1, name="row"))
    cells.columns = column_names(batch.schema.names, expected)
    added = added_fields(model, prefix)
    check_unused([field.name for field in added], cells)
    source, reasons = (interpretation or interpret([cells], expected, options)).apply(cells)
    columns = [*batch.columns, *_added_columns(model, source, reasons)]
    return type(batch).from_arrays(columns, schema=pa.schema([*batch.schema, *added]))


def added_fields(model: Predictor, prefix: str = "") -> list[pa.Field]:
    """`score`, any score for each class, a classifier's `decision`, and `reason`."""
    types = {"score": pa.float64()}
    if isinstance(model, FairClassifier):
        if len(model.classes_) > 2:
            types |= {f"score_{label}": pa.float64() for label in model.classes_}
        types["decision"] = pa.array(model.classes_.tolist()).type
    return [pa.field(prefix + name, kind) for name, kind in (types | {"reason": pa.string()}).items()]


def _added_columns(model: Predictor, source: FileTable, reasons: pd.Series) -> list[pa.Array]:
    schema = model.scoring_schema
    for name in schema.protected:
        if (unseen := schema[name].encode(source.table[name])[1]).any():
            reasons = with_reason(reasons, source.cells[name][unseen], "not a group that training saw")
    usable = reasons.isna().to_numpy()
    values = _added_values(model, source.table.loc[usable, [column.name for column in schema]])
    places = pa.array(np.cumsum(usable) - 1, mask=~usable)
    columns = [
        pa.array(v, field.type).take(places) for v, field in zip(values, added_fields(model), strict=False)
    ]
    return [*columns, pa.array(reasons.to_numpy(object, na_value=None), pa.string())]


def with_scores(model: Predictor, source: FileTable, prefix: str = "") -> pd.DataFrame:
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


def _added_values(model: Predictor, table: pd.DataFrame) -> list[np.ndarray]:
    if not isinstance(model, FairClassifier):
        return [model.predict(table)]
    chances = model.predict_proba(table)
    each = list(chances.T) if len(model.classes_) > 2 else []
    return [chances[:, scored_class(model)], *each, model.decide(chances)]
