"""Growing trees with a user's LightGBM or XGBoost settings, under an objective of ours."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from fairtwin.adapters.libraries import adapted, library_of
from fairtwin.adapters.settings import CATEGORY_SETTINGS, column_settings, settings_of
from fairtwin.arrays import Floats, Integers
from fairtwin.errors import FairtwinError, listing
from fairtwin.gam.boosting import lightgbm

# From raw scores of shape (rows, outputs) to the gradient and the curvature, of the same shape.
Objective = Callable[[Floats], tuple[Floats, Floats]]

# LightGBM has several names for each of these, and any of them overrules `n_estimators`.
_ROUNDS = (
    "num_iterations", "num_iteration", "n_iter", "num_tree", "num_trees", "num_round", "num_rounds", "nrounds",
    "num_boost_round", "max_iter",
)  # fmt: skip
_PATIENCE = ("early_stopping_rounds", "early_stopping_round", "early_stopping", "n_iter_no_change")
# These describe the loss or the call, which are ours.
_OURS = (
    "objective", "n_estimators", "class_weight", "importance_type", "num_class", "base_score", "eval_metric",
    "callbacks", "enable_categorical", "missing", "feature_types", "metric", "objective_type", "app", "application",
    "loss", "pos_bagging_fraction", "neg_bagging_fraction", *_ROUNDS, *_PATIENCE,
)  # fmt: skip
_MONOTONE = ("monotone_constraints", "monotone_constraint", "monotonic_cst", "mc")
_REFUSED = ("linear_tree", "class_weight", "is_unbalance", "scale_pos_weight")
# What a LightGBM booster calls the settings that shape its trees, and what its estimator does.
_KEPT_IN_FILES = {
    "min_data_in_leaf": "min_child_samples", "min_sum_hessian_in_leaf": "min_child_weight", "lambda_l1": "reg_alpha",
    "lambda_l2": "reg_lambda", "min_gain_to_split": "min_split_gain", "feature_fraction": "colsample_bytree",
    "bagging_fraction": "subsample", "bagging_freq": "subsample_freq",
}  # fmt: skip
_SAME_IN_FILES = (
    "num_leaves", "max_depth", "learning_rate", "max_bin", "monotone_constraints", "interaction_constraints",
    "monotone_constraints_method", "monotone_penalty", "max_delta_step", "feature_fraction_bynode", "extra_trees",
    "path_smooth", "cat_smooth", "cat_l2", "max_cat_threshold", "max_cat_to_onehot", "min_data_per_group",
    "min_data_in_bin",
)  # fmt: skip


class Grown(NamedTuple):
    text: str  # the library's own model format
    values: Floats  # (trees, leaves)
    counts: list[int]  # of trees, after each stage


@dataclass(frozen=True)
class Grower:
    library: str
    settings: dict[str, Any]
    rounds: int
    categorical: list[bool]
    patience: int = 0  # for early stopping, where `rounds` is only the most

    @property
    def is_monotone(self) -> bool:
        return any(self.settings["monotone_constraints"])

    @property
    def learning_rate(self) -> float:
        usual = 0.1 if self.library == "lightgbm" else 0.3
        return float(self.settings.get("learning_rate", self.settings.get("eta", usual)))

    def grow(self, stages: Sequence[tuple[Floats, int]], objective: Objective, outputs: int) -> Grown:
        """Each stage has a matrix of the same rows, and its number of rounds. A round has a tree for each output."""

        def derivatives(raw: Floats, _: Any) -> tuple[Floats, Floats]:
            gradient, curvature = objective(raw.reshape(-1, outputs))
            return gradient.reshape(raw.shape), curvature.reshape(raw.shape)

        grow = self._lightgbm if self.library == "lightgbm" else self._xgboost
        text = None
        counts = []
        for matrix, rounds in stages:
            text, leaves = grow(matrix, derivatives, outputs, rounds, text)
            counts.append(len(leaves))
        assert text is not None
        most = max(map(len, leaves))
        values = np.array([np.pad(np.array(tree, dtype=float), (0, most - len(tree))) for tree in leaves])
        return Grown(text, values, counts)

    def _lightgbm(
        self, matrix: Floats, derivatives: Any, outputs: int, rounds: int, earlier: str | None
    ) -> tuple[str, list[list[Any]]]:
        library, categories = lightgbm(), np.flatnonzero(self.categorical).tolist()
        rows = library.Dataset(matrix, np.zeros(len(matrix)), categorical_feature=categories, free_raw_data=False)
        settings = self.settings | {"objective": derivatives, "num_class": outputs, "feature_pre_filter": False}
        start = opened(self.library, earlier) if earlier else None
        text = library.train(settings, rows, rounds, init_model=start).model_to_string()
        return text, [line.partition("=")[2].split() for line in text.splitlines() if line.startswith("leaf_value=")]

    def _xgboost(
        self, matrix: Floats, derivatives: Any, outputs: int, rounds: int, earlier: str | None
    ) -> tuple[str, list[list[Any]]]:
        import xgboost

        types = ["c" if categorical else "q" for categorical in self.categorical]
        rows = xgboost.DMatrix(matrix, np.zeros((len(matrix), outputs)), feature_types=types, enable_categorical=True)
        settings = self.settings | {"monotone_constraints": tuple(self.settings["monotone_constraints"])}
        settings |= {} if earlier else {"base_score": 0}
        start = opened(self.library, earlier) if earlier else None
        text = xgboost.train(settings, rows, rounds, obj=derivatives, xgb_model=start).save_raw("json").decode()
        trees = json.loads(text)["learner"]["gradient_booster"]["model"]["trees"]
        return text, [tree["split_conditions"] for tree in trees]  # a leaf keeps its value there


def grower_of(
    estimator: Any,
    names: Sequence[str],
    columns: Sequence[str],
    categories: Sequence[str],
    monotone: Mapping[str, int],
    seed: int,
) -> Grower:
    """The estimator's settings refer to a table with `names`, and the trees will read `columns`."""
    library = _library_of(estimator)
    settings = estimator.get_params()
    unusable = [name for name in _REFUSED if settings.get(name) and settings[name] != (name == "scale_pos_weight")]
    if settings.get("booster") in ("gblinear", "dart") or settings.get("multi_strategy") == "multi_output_tree":
        unusable.append("booster" if settings.get("booster") else "multi_strategy")
    unusable += [name for name in ("boosting_type", "boosting", "boost") if settings.get(name) in ("dart", "rf")]
    if unusable:
        raise FairtwinError(
            f'method="blind" grows plain trees and calibrates them, so it cannot use the setting {unusable[0]!r}. '
            "Leave it out. To favour a class, set `threshold` or `selection_rate`."
        )
    rounds = _first(settings, (*_ROUNDS, "n_estimators")) or 100
    settings = {name: value for name, value in _for_columns(estimator, names, columns).items() if value is not None}
    own = settings.get("monotone_constraints") or [0] * len(columns)
    for name, sign in zip(columns, own, strict=True):
        if sign and monotone.get(name, sign) != sign:
            raise FairtwinError(f"`monotone` and the estimator give {name!r} opposite directions. Drop one of them.")
    settings["monotone_constraints"] = [monotone.get(name, sign) for name, sign in zip(columns, own, strict=True)]
    quiet = {"verbose": -1, "deterministic": True, "force_col_wise": True} if library == "lightgbm" else {}
    kept = {name: value for name, value in settings.items() if name not in _OURS}
    return Grower(
        library,
        {"random_state": seed} | quiet | kept,
        rounds,
        [name in categories for name in columns],
        patience_of(estimator),
    )


def _first(settings: Mapping[str, Any], names: Sequence[str]) -> int:
    return next((max(int(settings[name]), 0) for name in names if settings.get(name)), 0)


def patience_of(estimator: Any) -> int:
    """The rounds without gain after which it stops early, or 0."""
    return _first(estimator.get_params(), _PATIENCE)


def with_rounds(estimator: Any, rounds: int) -> Any:
    """An unfitted copy that grows just so many, and needs no rows to stop by."""
    others = {
        name: value for name, value in estimator.get_params().items() if name not in (*_ROUNDS, *_PATIENCE, "callbacks")
    }
    return type(estimator)(**others | {"n_estimators": rounds})


def _for_columns(estimator: Any, names: Sequence[str], columns: Sequence[str]) -> dict[str, Any]:
    """The estimator's settings, with those that point at the table's columns pointing at `columns`."""
    settings = estimator.get_params()
    for key, given in column_settings(estimator).items():
        value = _parsed(given)
        del settings[key]
        if key == "interaction_constraints":
            sets = ([names[item] if isinstance(item, int) else item for item in each] for each in value)
            places = ([columns.index(name) for name in each if name in columns] for each in sets)
            kept = [each for each in places if each]
            settings[key] = kept if library_of(estimator) == "lightgbm" else json.dumps(kept)
        elif key in _MONOTONE or key == "feature_contri":
            by_name = value if isinstance(value, Mapping) else _named(key, value, names, columns)
            if unknown := [name for name in by_name if name not in names]:
                raise FairtwinError(f"`{key}` names {listing(unknown)}, which the table lacks. Correct the name.")
            settings[_MONOTONE[0] if key in _MONOTONE else key] = [by_name.get(name, 0) for name in columns]
        else:
            raise FairtwinError(
                f'method="blind" cannot use the setting {key!r}. Leave it out. State categories in `kinds`.'
            )
    return settings


def own_monotone(model: Any, names: Sequence[str] = ()) -> dict[str, int]:
    """The directions that a model, fitted or not, states for the columns that it is given, which have `names`."""
    settings = settings_of(model)
    given = next((settings[key] for key in _MONOTONE if settings.get(key) is not None), ())
    if isinstance(given, str) and ":" in given:  # CatBoost's "income:1,debt:-1"
        given = dict(entry.strip().rsplit(":", 1) for entry in given.split(","))
    signs = given.items() if isinstance(given, Mapping) else enumerate(_parsed(given))
    places = {str(place): name for place, name in enumerate(names)}
    places |= {name: name for name in names}
    return {places.get(str(key), str(key)): int(sign) for key, sign in signs if int(sign)}


def has_monotone(model: Any) -> bool:
    """Whether it, or any part of it, states a direction."""
    return any(own_monotone(part) for part in (model, *settings_of(model).values()))


def _parsed(value: Any) -> Any:
    """Both libraries also take lists as text, with or without the outer brackets."""
    if not isinstance(value, str):
        return value
    items = json.loads(f"[{value.replace('(', '[').replace(')', ']').replace(',]', ']')}]")
    return items[0] if len(items) == 1 and value.lstrip().startswith(("(", "[[")) else items


def _named(key: str, values: Sequence[Any], names: Sequence[str], columns: Sequence[str]) -> dict[str, Any]:
    if len(values) not in (len(names), len(columns)):
        raise FairtwinError(
            f"`{key}` has {len(values)} entries. Give one for each of the table's columns ({listing(names, 40)}), or "
            "for each that is neither protected nor ignored."
        )
    return dict(zip(names if len(values) == len(names) else columns, values, strict=True))


def grows_trees(estimator: Any) -> bool:
    return library_of(estimator) in ("lightgbm", "xgboost") and hasattr(estimator, "fit")


def unfitted_like(model: Any) -> Any:
    """An estimator with a booster's settings and as many rounds as it scores with, less its class weights.

    None if it keeps no settings that we can use.
    """
    if grows_trees(model):
        unwanted = (*_REFUSED, *CATEGORY_SETTINGS)
        found = clone(model).set_params(**{name: None for name in unwanted if model.get_params().get(name)})
        return with_rounds(found, _rounds_used(model)) if model.__sklearn_is_fitted__() else found
    if library_of(model) != "lightgbm":
        return None
    booster = opened("lightgbm", model.model_to_string())  # which has each setting under its main name
    names = _KEPT_IN_FILES | {name: name for name in _SAME_IN_FILES}
    settings = {ours: booster.params[theirs] for theirs, ours in names.items() if theirs in booster.params}
    kind = lightgbm().LGBMClassifier if adapted(model).chances else lightgbm().LGBMRegressor
    return kind(verbose=-1, n_estimators=booster.current_iteration(), **settings)


def _rounds_used(model: Any) -> int:
    if library_of(model) == "lightgbm":
        return int(model.n_estimators_)
    best = model.get_booster().attr("best_iteration")
    return model.get_booster().num_boosted_rounds() if best is None else int(best) + 1


def _library_of(estimator: Any) -> str:
    library = library_of(estimator)
    if library is None or not grows_trees(estimator):
        raise FairtwinError(
            f'method="blind" trains a scorecard, LightGBM or XGBoost, and not {type(estimator).__name__}. '
            'Leave `estimator` out, or use method="constrained", which takes any.'
        )
    return library


def opened(library: str, text: str) -> Any:
    if library == "lightgbm":
        return lightgbm().Booster(model_str=text)
    import xgboost

    return xgboost.Booster(model_file=bytearray(text.encode()))


def leaves_of(booster: Any, matrix: Floats) -> Integers:
    """The leaf that each row falls in, of shape (rows, trees)."""
    if isinstance(booster, lightgbm().Booster):
        return booster.predict(matrix, pred_leaf=True, num_threads=1).reshape(len(matrix), -1)
    import xgboost

    rows = xgboost.DMatrix(matrix, feature_types=booster.feature_types, enable_categorical=True, nthread=1)
    return booster.predict(rows, pred_leaf=True).astype(np.intp).reshape(len(matrix), -1)
