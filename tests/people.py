"""A small mixed table for the tests of input."""

import numpy as np
import pandas as pd

from fairtwin import Assumptions

STATED = Assumptions(protected="sex", target="outcome", unaffected=["age"])


def people(rows=200, *, holes=False):
    """The table, and a number that depends on it."""
    rng = np.random.default_rng(0)
    male = np.arange(rows) % 2
    X = pd.DataFrame(
        {
            "sex": np.where(male, "Male", "Female"),
            "age": rng.uniform(20, 60, rows),
            "income": np.exp(rng.normal(3 + 0.5 * male, 0.4)),
            "job": np.array(["care", "desk", "yard"])[rng.binomial(2, 0.3 + 0.4 * male)],
            "owner": rng.random(rows) < 0.3 + 0.4 * male,
            "cards": rng.poisson(1 + male),
        }
    )
    merit = np.log(X["income"]) + X["age"] / 50 + 0.3 * X["owner"] + rng.normal(0, 0.3, rows)
    if holes:
        X = X.assign(**{name: X[name].mask(rng.random(rows) < 0.1 + 0.2 * male) for name in ("income", "job")})
    return X, merit.rename("outcome")


def labels(merit, names=("denied", "approved")):
    return pd.qcut(merit, len(names), labels=names).astype(str)


def scores(model, X):
    method = next(name for name in ("predict_proba", "predict", "transform") if hasattr(model, name))
    return np.asarray(getattr(model, method)(X))
