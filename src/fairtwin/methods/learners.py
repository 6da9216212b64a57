"""Fitting the ordinary model inside a fair one: ours by default, or any scikit-learn estimator."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from fairtwin.adapters.fitted import (
    are_places,
    class_places,
    columns_read,
    inputs_for,
    labels_of,
    outputs_of,
)
from fairtwin.adapters.libraries import adapted, library_of
from fairtwin.adapters.positions import check_positions
from fairtwin.adapters.settings import check_lengths, column_settings, finds_categories, needs_whole_table
from fairtwin.adapters.sklearn import last_step
from fairtwin.arrays import Floats, Integers
from fairtwin.errors import DataError, FairtwinError, listing
from fairtwin.gam.design import Design
from fairtwin.gam.outcome import fit_outcome
from fairtwin.methods.base import Target
from fairtwin.scoring.learners import GAMLearner, Learner
from fairtwin.scoring.wrapped import OnNumbers, OnTable, feature_matrix, laid_out, padded
from fairtwin.tables import frames
from fairtwin.tables.features import Features
from fairtwin.tables.rows import Rows
from fairtwin.tables.schema import Table

MOST_CHECKED = 20_000


def is_fitted_model(estimator: Any) -> bool:
    """Whether it is repaired as it is: a `FrozenEstimator`, or a booster or the like, which cannot be refitted."""
    return isinstance(estimator, FrozenEstimator) or (bool(library_of(estimator)) and not hasattr(estimator, "fit"))


def fit_learner(
    estimator: Any, table: Table, design: Design, target: Target, seed: int, *, encoded: bool = False
) -> Learner:
    """Fit on the rows of `design`: those of `table` or, if `encoded`, numbers made from them."""
    if estimator is None:
        return _fit_gam(design, target, seed, None if encoded else table.person)
    learner = _wrapped(estimator, table, design, target, seed, encoded)
    if target.loss.is_log:
        some = np.arange(min(len(table), design.size, MOST_CHECKED))
        if learner(table.take(some), design.rows.take(some)).min() <= 0:
            raise FairtwinError(
                f"The estimator predicts zero or less for some rows, and loss={target.loss.objective!r} needs positive "
                "predictions. It keeps its own objective, so give it that one too, or leave `estimator` out."
            )
    return learner


def _wrapped(estimator: Any, table: Table, design: Design, target: Target, seed: int, encoded: bool) -> Learner:
    _check_estimator(estimator, target, encoded)
    if is_fitted_model(estimator):
        return as_it_is(estimator, table, target)
    layout = tuple(table.frame.columns)
    if _reads_tables(estimator) and not encoded:
        columns = tuple(name for name in table.schema.names if name in table.values)
        withheld = [name for name in layout if name not in columns]
        layout = layout if withheld and needs_whole_table(estimator, withheld) else ()
        inputs = padded(table.decode(design.rows, columns, as_trained=True), columns, layout)
        return OnTable(*_fitted(estimator, inputs, target, seed), columns, layout)
    features = None if encoded else Features.of([table.schema[axis.name] for axis in design.axes], design.rows)
    if features and column_settings(estimator):
        check_lengths(estimator, layout)
        categories = finds_categories(estimator)
        frame = laid_out(features, layout, design.rows, categories=categories)
        return OnNumbers(
            *_fitted(estimator, frame, target, seed), features, np.zeros(0), np.ones(0), layout, categories
        )
    matrix = feature_matrix(features, design.rows)[:, 0]
    flags = ((matrix == 0) | (matrix == 1)).all(axis=0) | (np.ptp(matrix, axis=0) == 0)
    centre = np.where(flags, 0, matrix.mean(axis=0))
    unit = np.where(flags, 1, matrix.std(axis=0))
    return OnNumbers(*_fitted(estimator, (matrix - centre) / unit, target, seed), features, centre, unit)


def as_it_is(estimator: Any, table: Table, target: Target) -> OnTable:
    model = adapted(estimator)
    columns = columns_read(model, table.schema)
    check_positions(model, table, pd.Series(target.values))
    if target.classes is None or model.classes is not None or model.chances is None:
        return OnTable(estimator, class_places(model, target.classes), columns)
    chances = outputs_of(model, inputs_for(model, table, Rows(table.values), columns))
    codes = labels_of(chances, pd.Series(target.values))
    if codes is None and not (are_places(target.classes) and chances.shape[1] == len(target.classes)):
        raise DataError(
            f"The fitted model does not name its {chances.shape[1]} classes, and they do not clearly match "
            f"{listing(target.classes.tolist())}. Give y as the model was trained on it: 0, 1 and so on."
        )
    places = np.arange(len(target.classes)) if codes is None else np.argsort(codes)
    return OnTable(estimator, tuple(places.tolist()), columns)


def _fitted(estimator: Any, inputs: Any, target: Target, seed: int) -> tuple[Any, tuple[int, ...]]:
    """A fitted clone, and where each of our classes is among its own."""
    estimator, index, options = _prepare(estimator, target, seed)
    classes = target.classes
    if classes is not None and library_of(last_step(estimator)) == "xgboost":
        classes = np.arange(len(classes))  # it takes no other labels
    labels = target.values if classes is None else classes[target.values.astype(int)]
    if index is not None:
        names = list(frames.as_frame(inputs).columns)
        inputs, labels = frames.rebuild(inputs, names, index, {}, names), labels[index]
    # The weights are addressed to a step by name, which metadata routing would refuse.
    with config_context(enable_metadata_routing=False if options else None):
        estimator.fit(inputs, labels, **options)
    return estimator, class_places(estimator, classes)


def _check_estimator(estimator: Any, target: Target, encoded: bool) -> None:
    is_fitted = is_fitted_model(estimator)
    can_fit = all(hasattr(estimator, name) for name in ("fit", "predict", "get_params"))
    if isinstance(estimator, type) or not (is_fitted or can_fit):
        raise FairtwinError(
            f"estimator must be a scikit-learn estimator, such as LogisticRegression(), not {estimator!r}."
        )
    inner = estimator.estimator if isinstance(estimator, FrozenEstimator) else estimator
    if isinstance(inner, BaseEstimator) and (is_classifier if target.classes is None else is_regressor)(inner):
        kind, home = ("classifier", "FairClassifier") if target.classes is None else ("regressor", "FairRegressor")
        raise FairtwinError(f"{type(inner).__name__} is a {kind}. Use it in {home}, or pass another estimator.")
    if encoded and (is_fitted or column_settings(estimator) or _holds(estimator, FrozenEstimator, ColumnTransformer)):
        raise FairtwinError(
            "An estimator that is already fitted, that picks columns, or whose settings point at them, knows only "
            'the original ones. Use method="mixture" with it.'
        )
    if inner is not estimator and hasattr(inner, "fit"):
        try:
            check_is_fitted(inner)
        except NotFittedError as error:
            raise FairtwinError("The FrozenEstimator is not fitted. Fit it first, or pass it unfrozen.") from error


def _holds(estimator: Any, *kinds: type) -> bool:
    return any(isinstance(part, kinds) for part in [estimator, *estimator.get_params().values()])


def _fit_gam(design: Design, target: Target, seed: int, person: Integers | None) -> GAMLearner:
    weight = np.ones(design.size) if target.weight is None else target.weight
    target.report_wild()
    surface = fit_outcome(design, target.standard.values, target.loss, weight, seed, person)
    return GAMLearner(surface, target.loss, target.standard.centre, target.standard.unit)


def _prepare(estimator: Any, target: Target, seed: int) -> tuple[Any, np.ndarray | None, dict[str, Floats]]:
    """A seeded clone, the rows to fit it on (None for all), and the options that carry the weights."""
    # CatBoost copies the lists that it is given, which `clone` takes for a fault.
    is_catboost = library_of(estimator) == "catboost"
    estimator = type(estimator)(**estimator.get_params()) if is_catboost else clone(estimator)
    unseeded = [key for key, value in estimator.get_params().items() if key.endswith("random_state") and value is None]
    estimator.set_params(**dict.fromkeys(unseeded, seed))
    if target.weight is None:
        return estimator, None, {}
    prefix, last = "", estimator
    while isinstance(last, Pipeline):
        prefix, last = f"{prefix}{last.steps[-1][0]}__", last.steps[-1][1]
    if has_fit_parameter(last, "sample_weight"):
        return estimator, None, {f"{prefix}sample_weight": target.weight}
    # Systematic resampling: each row appears within one of its expected number of times.
    marks = (np.arange(len(target.weight)) + 0.5) / len(target.weight) * target.weight.sum()
    return estimator, np.searchsorted(np.cumsum(target.weight), marks), {}


def _reads_tables(estimator: Any) -> bool:
    """Whether it picks columns, encodes text itself, or has a part that was fitted on the original table."""
    return _holds(estimator, ColumnTransformer, OneHotEncoder, OrdinalEncoder, TargetEncoder, FrozenEstimator)
