"""The weighting estimator against a simulation whose answer is known."""

import numpy as np
import pandas as pd
from scipy.special import expit

from experiments.path_specific.cache import cached
from experiments.path_specific.effect import Weights, flip

ROWS = 48_842


def world(unfair: int | None = None, fair: int | None = None) -> pd.DataFrame:
    """The same people, with sex set along the unfair edges and along the fair one. Age goes with sex, as in Adult."""
    rng = np.random.default_rng(0)
    age, us_born, (first, second) = rng.uniform(17, 80, ROWS), rng.random(ROWS) < 0.9, rng.normal(size=(2, ROWS))
    years, sex = (age - 45) / 18, rng.random(ROWS)
    sex = (sex < expit(0.7 + 0.3 * years)).astype(int)
    unfair, fair = (sex if level is None else np.full(ROWS, level) for level in (unfair, fair))
    married = (first < -0.7 + 1.3 * unfair + 0.5 * unfair * years - 0.3 * years**2).astype(int)
    hours = 0.3 * fair + married * (0.8 * fair - 0.3) + second
    return pd.DataFrame({"sex": unfair, "age": age, "us_born": us_born * 1, "married": married, "hours": hours})


def score(X: pd.DataFrame) -> np.ndarray:
    return expit(-3 + 0.4 * X.sex + 2 * X.married + X.hours * (0.5 + 0.5 * X.married) + X.age / 80).to_numpy()


@cached
def check() -> dict[str, list[float]]:
    """For each reference, the true risk difference and the mean of its estimates on five folds."""
    X, found = world(), []
    for fold in range(5):
        held = X[X.index % 5 == fold]
        found.append(Weights.of(X.drop(held.index), held).effects(score(held), score(flip(held))))
    return {
        name: [
            float(np.mean(score(world(1, reference)) - score(world(0, reference)))),
            float(np.mean([each[f"difference_{name}"] for each in found])),
        ]
        for reference, name in enumerate(("women", "men"))
    }
