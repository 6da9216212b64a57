"""A model's settings, and those of an unfitted one that point at columns, by their place or their name."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from fairtwin.adapters.libraries import library_of
from fairtwin.errors import FairtwinError, listing

# With an entry for each column. LightGBM has several names for each.
_FOR_EACH = (
    "monotone_constraints monotone_constraint monotonic_cst mc feature_weights feature_contri feature_contrib fc fp "
    "feature_penalty max_bin_by_feature cegb_penalty_feature_lazy cegb_penalty_feature_coupled feature_types"
)
_CATEGORIES = "categorical_feature categorical_features cat_feature cat_features categorical_column cat_column"
CATEGORY_SETTINGS = tuple(_CATEGORIES.split())
_OTHERS = (
    "interaction_constraints interaction_cst forcedsplits_filename forcedbins_filename ignored_features "
    "per_float_feature_quantization first_feature_use_penalties per_object_feature_penalties"
)


def settings_of(model: Any) -> Mapping[str, Any]:
    """Those of an estimator and all its parts, or of a booster. Empty for anything else."""
    if hasattr(model, "get_params") and not isinstance(model, type):
        return model.get_params()
    if library_of(model) == "xgboost":
        return dict(re.findall(r'"(\w+)":"([^"]*)"', model.save_config()))
    return model.params if library_of(model) == "lightgbm" else {}


def column_settings(estimator: Any) -> dict[str, Any]:
    """Those that are set, in the estimator or any part of it."""
    known = f"{_FOR_EACH} {_CATEGORIES} {_OTHERS}".split()
    return {
        key: value
        for key, value in estimator.get_params().items()
        if key.rpartition("__")[2] in known and value is not None and not _is_general(value)
    }


def _is_general(value: Any) -> bool:
    return isinstance(value, str) and value in ("auto", "from_dtype", "pairwise", "no_interactions")


def check_lengths(estimator: Any, columns: Sequence[str]) -> None:
    """XGBoost and CatBoost pad a list that is too short, so it could point at the wrong columns in silence."""
    for key, value in column_settings(estimator).items():
        if key not in _FOR_EACH.split() or isinstance(value, Mapping) or (isinstance(value, str) and ":" in value):
            continue
        entries = value.strip("()[], ").split(",") if isinstance(value, str) else value
        if len(entries) != len(columns):
            raise FairtwinError(
                f"`{key}` has {len(entries)} entries, and the table has {len(columns)} columns. Give one for each, "
                f"the protected and ignored ones too, in this order: {listing(columns, 40)}."
            )


def finds_categories(estimator: Any) -> bool:
    """Whether it takes pandas categories as such, and has no list of its own that they would overrule."""
    if isinstance(estimator, Pipeline) or set(column_settings(estimator)) & {*CATEGORY_SETTINGS, "feature_types"}:
        return False
    settings = estimator.get_params()
    by_dtype = settings.get("enable_categorical") or settings.get("categorical_features") == "from_dtype"
    return bool(by_dtype) or library_of(estimator) == "lightgbm"


def needs_whole_table(estimator: Any, withheld: Sequence[str]) -> bool:
    """Whether leaving these columns out would move or break what a setting or a `ColumnTransformer` points at."""
    keys = list(_picking_keys(estimator))
    return bool(column_settings(estimator)) or any(not isinstance(key, str) or key in withheld for key in keys)


def _picking_keys(estimator: Any) -> Iterator[Any]:
    for part in (estimator, *estimator.get_params().values()):
        for _, _, key in part.transformers if isinstance(part, ColumnTransformer) else ():
            if not callable(key):
                yield from [key] if isinstance(key, slice) or np.isscalar(key) else key
