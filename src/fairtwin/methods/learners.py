"""The ordinary model inside a fair one: ours by default, or any scikit-learn estimator."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import pandas as pd
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from fairtwin.arrays import Floats
from fairtwin.errors import AssumptionsError, DataError, FairtwinError, listing
from fairtwin.methods.base import Target
from fairtwin.regression.axes import Rows
from fairtwin.regression.design import Design
from fairtwin.regression.outcome import fit_outcome
from fairtwin.regression.surface import Surface
from fairtwin.tables import frames
from fairtwin.tables.columns import level_key, plain
from fairtwin.tables.features import Features, side_by_side
from fairtwin.tables.schema import Schema, Table


class Learner(Protocol):
    def __call__(self, table: Table, rows: Rows) -> Floats:
        """Predictions that broadcast to (rows, draws, outputs), for the rows of `table` or their twins."""


@dataclass(frozen=True, eq=False)
class Smooth:
    """The default learner."""

    surface: Surface
    classes: int
    centre: float = 0.0
    unit: float = 1.0

    def __call__(self, table: Table, rows: Rows) -> Floats:
        raw = self.surface.outputs(rows)
        if self.classes:
            return expit(raw) if self.classes == 2 else softmax(raw, axis=-1)
        return self.centre + self.unit * raw


@dataclass(frozen=True, eq=False)
class OnNumbers:
    """An estimator that is given standardised numbers, so that it needs no text, missing cells or good units."""

    estimator: Any
    classes: tuple[int, ...]
    features: Features | None  # None if the rows are numbers already
    centre: Floats
    unit: Floats

    def __call__(self, table: Table, rows: Rows) -> Floats:
        matrix = (_numbers(self.features, rows) - self.centre) / self.unit
        flat = predictions(self.estimator, matrix.reshape(-1, matrix.shape[-1]), self.classes)
        return flat.reshape(*matrix.shape[:-1], -1)


@dataclass(frozen=True, eq=False)
class OnTable:
    """An estimator that is given the user's own kind of table."""

    estimator: Any
    classes: tuple[int, ...]
    columns: tuple[str, ...]

    def __call__(self, table: Table, rows: Rows) -> Floats:
        absent = [name for name in self.columns if name not in table.frame.columns]
        if absent:
            raise DataError(f"The table lacks {listing(absent)}, which the estimator reads. Add the column.")
        flat = predictions(self.estimator, self._inputs(table, rows), self.classes)
        return flat.reshape(len(table), -1, flat.shape[-1])

    def _inputs(self, table: Table, rows: Rows) -> Any:
        """A table with names or a bare array, whichever the estimator was fitted on."""
        named = bool(_names_read(self.estimator))
        if named and not frames.is_named(table.source):
            table = replace(table, source=table.frame)
        inputs = table.decode(rows, self.columns, as_trained=True)
        if not named and hasattr(self.estimator, "n_features_in_") and frames.is_named(inputs):
            return frames.as_frame(inputs).to_numpy()
        return inputs


def fit_learner(
    estimator: Any, table: Table, design: Design, target: Target, seed: int, *, encoded: bool = False
) -> Learner:
    """Fit on the rows of `design`: those of `table` or, if `encoded`, numbers made from them."""
    if estimator is None:
        return _fit_smooth(design, target, seed)
    _check_estimator(estimator, target, encoded)
    if isinstance(estimator, FrozenEstimator):
        columns = columns_read(estimator, table.schema)
        return OnTable(estimator, class_places(estimator, target.classes), columns)
    estimator, index, options = _prepare(estimator, target, seed)
    labels = (target.values if target.classes is None else target.classes[target.values.astype(int)])[index]
    if _reads_tables(estimator) and not encoded:
        columns = tuple(name for name in table.schema.names if name in table.values)
        rows = table.take(index)
        estimator.fit(rows.decode(rows.values, columns, as_trained=True), labels, **options)
        return OnTable(estimator, class_places(estimator, target.classes), columns)
    features = None if encoded else Features.of([table.schema[axis.name] for axis in design.axes], design.rows)
    matrix = _numbers(features, design.rows)[:, 0]
    flags = ((matrix == 0) | (matrix == 1)).all(axis=0) | (np.ptp(matrix, axis=0) == 0)
    centre, unit = np.where(flags, 0, matrix.mean(axis=0)), np.where(flags, 1, matrix.std(axis=0))
    estimator.fit(((matrix - centre) / unit)[index], labels, **options)
    return OnNumbers(estimator, class_places(estimator, target.classes), features, centre, unit)


def _check_estimator(estimator: Any, target: Target, encoded: bool) -> None:
    if isinstance(estimator, type) or not all(hasattr(estimator, name) for name in ("fit", "predict", "get_params")):
        raise FairtwinError(
            f"estimator must be a scikit-learn estimator, such as LogisticRegression(), not {estimator!r}."
        )
    inner = estimator.estimator if isinstance(estimator, FrozenEstimator) else estimator
    if isinstance(inner, BaseEstimator) and (is_classifier if target.classes is None else is_regressor)(inner):
        kind, home = ("classifier", "FairClassifier") if target.classes is None else ("regressor", "FairRegressor")
        raise FairtwinError(f"{type(inner).__name__} is a {kind}. Use it in {home}, or pass another estimator.")
    if encoded and any(isinstance(part, FrozenEstimator | ColumnTransformer) for part in _parts(estimator)):
        raise FairtwinError(
            "An estimator that is already fitted, or that picks columns, knows only the original ones. "
            'Use method="mixture" with it.'
        )
    if inner is not estimator:
        try:
            check_is_fitted(inner)
        except NotFittedError as error:
            raise FairtwinError("The FrozenEstimator is not fitted. Fit it first, or pass it unfrozen.") from error


def _parts(estimator: Any) -> list[Any]:
    return [estimator, *estimator.get_params().values()]


def _fit_smooth(design: Design, target: Target, seed: int) -> Smooth:
    weight = np.ones(design.size) if target.weight is None else target.weight
    if target.classes is not None:
        return Smooth(fit_outcome(design, target.values, len(target.classes), weight, seed), len(target.classes))
    centre, unit = float(target.values.mean()), float(target.values.std())
    return Smooth(fit_outcome(design, (target.values - centre) / unit, 0, weight, seed), 0, centre, unit)


def _numbers(features: Features | None, rows: Mapping[str, Floats]) -> Floats:
    return features(rows) if features else side_by_side([values[..., None] for values in rows.values()])


def _prepare(estimator: Any, target: Target, seed: int) -> tuple[Any, np.ndarray, dict[str, Floats]]:
    """A seeded clone, the rows to fit it on, and the options that carry the weights."""
    estimator, everyone = clone(estimator), np.arange(len(target.values))
    unseeded = [key for key, value in estimator.get_params().items() if key.endswith("random_state") and value is None]
    estimator.set_params(**dict.fromkeys(unseeded, seed))
    if target.weight is None:
        return estimator, everyone, {}
    prefix, last = "", estimator
    while isinstance(last, Pipeline):
        prefix, last = f"{prefix}{last.steps[-1][0]}__", last.steps[-1][1]
    if has_fit_parameter(last, "sample_weight"):
        return estimator, everyone, {f"{prefix}sample_weight": target.weight}
    # Systematic resampling: each row appears within one of its expected number of times.
    marks = (everyone + 0.5) / len(everyone) * target.weight.sum()
    return estimator, np.searchsorted(np.cumsum(target.weight), marks), {}


def _reads_tables(estimator: Any) -> bool:
    """Whether it picks columns, encodes text itself, or has a part that was fitted on the original table."""
    own = (ColumnTransformer, OneHotEncoder, OrdinalEncoder, TargetEncoder, FrozenEstimator)
    return any(isinstance(part, own) for part in _parts(estimator))


def columns_read(estimator: Any, schema: Schema) -> tuple[str, ...]:
    """The columns that an already fitted estimator takes, in its order. None of them may be ignored."""
    columns, modelled = _columns_taken(estimator, schema), {column.name for column in schema}
    dropped = _columns_dropped(estimator) - modelled
    ignored = [name for name in columns if name not in modelled and name not in dropped]
    if ignored:
        raise AssumptionsError(
            f"The fitted model reads {listing(ignored)}, which the assumptions ignore. An ignored column is the same "
            "in every twin, so any influence of the group on it would reach the score. Take it out of `ignore` (and "
            "name it in `unaffected` or `allowed` if that is what you mean), or fit the model again without it."
        )
    return tuple(name for name in columns if name not in dropped)


def _columns_dropped(estimator: Any) -> set[str]:
    """The named columns that a pipeline's first step throws away, and so need not be given."""
    while isinstance(estimator, FrozenEstimator | Pipeline):
        estimator = estimator.steps[0][1] if isinstance(estimator, Pipeline) else estimator.estimator
    if not isinstance(estimator, ColumnTransformer) or not hasattr(estimator, "feature_names_in_"):
        return set()
    names = pd.Series(estimator.feature_names_in_, index=estimator.feature_names_in_)
    used = [_picked(names, key) for _, step, key in estimator.transformers_ if step != "drop"]
    return set(names).difference(*used)


def _picked(names: pd.Series, key: Any) -> list[str]:
    """The names that a `ColumnTransformer` selects with a label, a place, a list, a mask or a slice."""
    if isinstance(key, slice):
        by_label = isinstance(key.start, str) or isinstance(key.stop, str)
    else:
        key = [key] if np.isscalar(key) else list(key)
        by_label = any(isinstance(item, str) for item in key)
    return (names.loc if by_label else names.iloc)[key].tolist()


def _names_read(estimator: Any) -> list[str]:
    names = [str(name) for name in getattr(estimator, "feature_names_in_", ())]
    invented = names == [f"Column_{place}" for place in range(len(names))]  # by LightGBM, for an array
    return [] if invented else names


def _columns_taken(estimator: Any, schema: Schema) -> tuple[str, ...]:
    # LightGBM writes spaces in names as underscores.
    known = {name.replace(" ", "_"): name for name in schema.names} | {name: name for name in schema.names}
    if names := _names_read(estimator):
        absent = [name for name in names if name not in known]
        if absent:
            raise DataError(f"The fitted model reads {listing(absent)}, which the table lacks. Add the column.")
        return tuple(known[name] for name in names)
    count = getattr(estimator, "n_features_in_", len(schema.names))
    if count != len(schema.names):
        raise DataError(
            f"The fitted model takes {count} unnamed columns, and the table has {len(schema.names)}, so it is unclear "
            "which it reads. Fit it on a data frame, or put it in a pipeline that selects its columns."
        )
    return schema.names


def class_places(estimator: Any, classes: np.ndarray | None) -> tuple[int, ...]:
    """Where each of our classes is among the estimator's; empty for a regression."""
    if classes is None:
        return ()
    if not hasattr(estimator, "classes_"):
        raise FairtwinError(f"{type(estimator).__name__} is not a fitted classifier. For a number, use FairRegressor.")
    ours, theirs = ([level_key(plain(label)) for label in labels] for labels in (classes, estimator.classes_))
    if sorted(ours) != sorted(theirs):
        raise DataError(
            f"The estimator knows the classes {listing(theirs)}, but y has {listing(ours)}. Make them agree."
        )
    return tuple(theirs.index(key) for key in ours)


def predictions(estimator: Any, inputs: Any, places: Sequence[int]) -> Floats:
    """An estimator's predictions, of shape (rows, outputs)."""
    raw = _chances(estimator, inputs) if places else estimator.predict(inputs)
    scores = np.asarray(raw, dtype=float).reshape(len(inputs), -1)
    if scores.shape[1] != max(len(places), 1):
        raise FairtwinError(f"The estimator gives {scores.shape[1]} numbers for a row. Use one with a single target.")
    if not np.isfinite(scores).all():
        raise DataError("The estimator gave a missing or infinite score. Make it impute the table's missing cells.")
    return scores[:, list(places[1:] if len(places) == 2 else places)] if places else scores


def _chances(estimator: Any, inputs: Any) -> Any:
    if hasattr(estimator, "predict_proba"):
        return estimator.predict_proba(inputs)
    inner = estimator.estimator if isinstance(estimator, FrozenEstimator) else estimator
    settings = inner.get_params().items() if hasattr(inner, "get_params") else ()
    pairwise = any(key.endswith("decision_function_shape") and value == "ovo" for key, value in settings)
    if hasattr(estimator, "decision_function") and not pairwise:
        margin = np.asarray(estimator.decision_function(inputs), dtype=float)
        return softmax(np.column_stack([np.zeros(len(margin)), margin]) if margin.ndim == 1 else margin, axis=1)
    return np.asarray(estimator.predict(inputs))[:, None] == np.asarray(estimator.classes_)
