"""Trees on what a smooth fit has left, kept only when they help on rows they did not see."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from types import ModuleType
from typing import Any

import numpy as np

from fairtwin.arrays import Floats, Integers
from fairtwin.gam.axes import Axis
from fairtwin.gam.likelihoods import Gaussian, Likelihood
from fairtwin.tables.rows import Rows

LEAST_ROWS = 500
LEAST_SQUARES = Gaussian()
_SETTINGS = {
    "learning_rate": 0.15,
    "num_leaves": 12,
    "min_data_in_leaf": 30,
    "min_data_in_bin": 30,  # on a small table, most of the time goes on trying splits
    "lambda_l2": 5.0,
    "cat_smooth": 30.0,
    "deterministic": True,
    "force_col_wise": True,
    "boost_from_average": False,
    "verbosity": -1,
    "num_threads": 1,
}


def lightgbm() -> ModuleType:
    try:
        import lightgbm
    except OSError as error:
        raise ImportError(
            "LightGBM could not load its OpenMP library. Install libgomp (Debian and Ubuntu: "
            "`apt install libgomp1`) or libomp (macOS: `brew install libomp`)."
        ) from error
    return lightgbm


@dataclass(frozen=True, eq=False)
class Trees:
    columns: tuple[str, ...]
    text: str  # LightGBM's own model format

    @cached_property
    def booster(self) -> Any:
        return lightgbm().Booster(model_str=self.text)

    def __call__(self, rows: Rows) -> Floats:
        features = _features(rows, self.columns)
        raw = self.booster.predict(features.reshape(-1, len(self.columns)), raw_score=True, num_threads=1)
        return raw.reshape(*features.shape[:-1], -1)


def boost(
    rows: Rows,
    axes: Sequence[Axis],
    target: Floats,
    *,
    start: Floats,
    weight: Floats,
    likelihood: Likelihood = LEAST_SQUARES,
    least_gain: float,
    seed: int,
    person: Integers | None = None,
) -> Trees | None:
    """Boost from `start`, of shape (rows, outputs).

    The trees must cut the held-out loss by three standard errors, and by the share `least_gain`:
    their noise becomes a gap between a person and their twin, so a slight gain is not worth it.
    """
    if len(target) < LEAST_ROWS or not axes:
        return None
    lgb = lightgbm()
    columns = tuple(axis.name for axis in axes)
    features = _features(rows, columns)[:, 0]
    settings = _SETTINGS | likelihood.lightgbm_settings | {"num_class": start.shape[1], "seed": seed}
    categories = [place for place, axis in enumerate(axes) if not axis.numeric]
    whole = lgb.Dataset(features, target, weight=weight, init_score=start.squeeze(), categorical_feature=categories)
    person = np.arange(len(target)) if person is None else person
    held = np.random.default_rng(seed).random(person.max() + 1)[person] < 0.25
    if held.all() or not held.any():
        return None
    train, check = (whole.subset(np.flatnonzero(part).tolist()) for part in (~held, held))
    whole.params = dict(settings)
    truth = likelihood.truth(target)
    metric = likelihood.value(truth, start).mean() * (2 if likelihood.is_quadratic else 1)  # its l2 is not halved
    stop = lgb.early_stopping(6, verbose=False, min_delta=least_gain / 100 * metric)
    trial = lgb.train(settings, train, 300, valid_sets=[check], callbacks=[stop])
    added = trial.predict(features[held], raw_score=True, num_threads=1).reshape(held.sum(), -1)
    before = weight[held] * likelihood.value(truth[held], start[held])
    gain = before - weight[held] * likelihood.value(truth[held], start[held] + added)
    if gain.mean() <= max(3 * gain.std() / np.sqrt(len(gain)), least_gain * before.mean()):
        return None
    return Trees(columns, lgb.train(settings, whole, trial.best_iteration).model_to_string())


def _features(rows: Rows, columns: Sequence[str]) -> Floats:
    return np.stack(np.broadcast_arrays(*(rows[name] for name in columns)), axis=-1)


def held_out_chances(
    features: Floats, labels: np.ndarray, folds: np.ndarray, seed: int, weight: Floats | None = None
) -> Floats:
    """Each row's chance of the label 1, from trees that did not see its fold."""
    lgb = lightgbm()
    chances = np.empty(len(labels))
    for fold in np.unique(folds):
        held = folds == fold
        train = lgb.Dataset(features[~held], labels[~held], weight=None if weight is None else weight[~held])
        trees = lgb.train(_SETTINGS | {"objective": "binary", "seed": seed}, train, 60)
        chances[held] = trees.predict(features[held], num_threads=1)
    return chances
