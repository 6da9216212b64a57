"""scikit-learn, and anything else with its methods. It matches names itself, if it was fitted with any."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline

from fairtwin.adapters.base import Adapted, Call, as_chances, from_margins, then
from fairtwin.adapters.levels import Levels
from fairtwin.adapters.lightgbm import gives_margins, respelt


def adapt(model: Any) -> Adapted:
    names = tuple(map(str, getattr(model, "feature_names_in_", ())))
    if names == tuple(f"Column_{place}" for place in range(len(names))):  # invented by LightGBM, for an array
        names = ()
    classes = np.asarray(model.classes_) if hasattr(model, "classes_") else None
    has_tags = hasattr(model, "__sklearn_tags__") and not isinstance(model, type)
    is_regressor = has_tags and model.__sklearn_tags__().estimator_type == "regressor"
    predict = getattr(model, "predict", model if callable(model) else None)
    return Adapted(
        model,
        None if gives_margins(last_step(model)) else predict,
        _chances(model),
        classes,
        is_regressor,
        names or _looked_up(first_step(model)),
        width=None if names else getattr(model, "n_features_in_", None),
        respell=respelt,  # a wrapper takes the names of a LightGBM model inside it
        ranges=_ranges(first_step(model)),
        levels=partial(_stored_levels, model, names) if any(_encoded(model, names)) else None,
    )


def unwrapped(model: Any) -> Any:
    """The model inside a wrapper that only passes calls on."""
    if isinstance(model, FrozenEstimator):
        return unwrapped(model.estimator)
    if isinstance(model, Pipeline) and len(model) == 1:
        return unwrapped(model[0])
    is_search = hasattr(model, "best_estimator_") and hasattr(model, "cv_results_")
    return unwrapped(model.best_estimator_) if is_search else model


def first_step(model: Any) -> Any:
    model = unwrapped(model)
    return first_step(model.steps[0][1]) if isinstance(model, Pipeline) else model


def last_step(model: Any) -> Any:
    model = unwrapped(model)
    return last_step(model.steps[-1][1]) if isinstance(model, Pipeline) else model


def fed_to_last(model: Any, inputs: Any) -> Any:
    """What a fitted pipeline's earlier steps make of the inputs."""
    model = unwrapped(model)
    return fed_to_last(model[-1], model[:-1].transform(inputs)) if isinstance(model, Pipeline) else inputs


def columns_dropped(model: Any) -> set[str]:
    """The named columns that a pipeline's first step throws away, and so need not be given."""
    first = first_step(model)
    if not isinstance(first, ColumnTransformer) or not hasattr(first, "feature_names_in_"):
        return set()
    names = pd.Series(first.feature_names_in_, index=first.feature_names_in_)
    used = [_picked(names, key) for _, step, key in first.transformers_ if step != "drop"]
    return set(names).difference(*used)


def _picked(names: pd.Series, key: Any) -> list[str]:
    """The names that a `ColumnTransformer` selects with a label, a place, a list, a mask or a slice."""
    if isinstance(key, slice):
        by_label = isinstance(key.start, str) or isinstance(key.stop, str)
    else:
        key = [key] if np.isscalar(key) else list(key)
        by_label = any(isinstance(item, str) for item in key)
    return (names.loc if by_label else names.iloc)[key].tolist()


def _stored_levels(model: Any, names: Sequence[str], readings: Sequence[pd.DataFrame]) -> dict[str, Levels]:
    own = dict(zip(names, readings[0].columns, strict=True))
    return Levels.by_name((own[name], levels) for name, levels in _encoded(model, names))


def _encoded(step: Any, names: Sequence[str]) -> Iterator[tuple[str, Any]]:
    """Each of the columns that reaches an encoder unchanged but for its blanks, with the encoder's levels."""
    step = unwrapped(step)
    if not names:
        return
    if isinstance(step, Pipeline):
        parts = (part for _, part in step.steps if not isinstance(part, SimpleImputer))
        yield from _encoded(next(parts, None), names)
    elif isinstance(step, ColumnTransformer):
        for _, part, key in step.transformers_:
            yield from _encoded(part, _picked(pd.Series(names, index=names), key))
    elif hasattr(step, "is_categorical_"):  # histogram boosting has an encoder inside it
        yield from _encoded(getattr(step, "_preprocessor", None), names)
    elif len(getattr(step, "categories_", ())) == len(names):
        yield from zip(names, step.categories_, strict=True)


def _chances(model: Any) -> Call | None:
    if hasattr(model, "predict_proba"):
        return partial(then, model.predict_proba, from_margins if gives_margins(last_step(model)) else as_chances)
    settings = model.get_params().items() if hasattr(model, "get_params") else ()
    pairwise = any(key.endswith("decision_function_shape") and value == "ovo" for key, value in settings)
    if hasattr(model, "classes_") and hasattr(model, "decision_function") and not pairwise:
        return partial(then, model.decision_function, from_margins)
    return None


def _looked_up(first: Any) -> tuple[str, ...]:
    """Fairlearn's `CorrelationRemover` keeps its columns' names in a place of its own."""
    names = tuple(getattr(first, "lookup_", ()))
    return names if all(isinstance(name, str) for name in names) else ()


def _ranges(first: Any) -> tuple[tuple[float, float], ...]:
    """What a scaler remembers of its columns."""
    if hasattr(first, "data_min_"):
        return tuple(zip(first.data_min_, first.data_max_, strict=True))
    return ()
