"""Adult in the columns and tiers of Nabi and Shpitser's graph, and its five folds."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold

from fairtwin import Assumptions
from fairtwin.datasets import load_adult

FOLDS = range(5)
BACKGROUND, LATER = ["age", "us_born"], ["education", "workclass", "occupation", "hours"]
STATED = Assumptions(
    "sex",
    "income",
    unaffected=BACKGROUND,
    tiers=[["sex", *BACKGROUND], ["married"], LATER[:1], LATER[1:]],
    unfair=["sex -> income", "sex -> married"],
)


@dataclass(frozen=True)
class Split:
    X: pd.DataFrame
    y: np.ndarray
    held_X: pd.DataFrame
    held_y: np.ndarray


@cache
def adult() -> tuple[pd.DataFrame, np.ndarray]:
    """All 48,842 rows. `sex` is 1 for men. `relationship` is left out, as it all but repeats `married`."""
    parts = [load_adult("train"), load_adult("test")]
    raw = pd.concat([part.X for part in parts], ignore_index=True)
    columns = {
        "sex": (raw.sex == "Male").astype(int),
        "age": raw.age,
        "us_born": (raw.native_country == "United-States").astype(int),
        "married": raw.marital_status.isin(["Married-civ-spouse", "Married-AF-spouse"]).astype(int),
        "education": raw.education_num,
        "workclass": raw.workclass.fillna("?"),
        "occupation": raw.occupation.fillna("?"),
        "hours": raw.hours_per_week,
    }
    return pd.DataFrame(columns), np.concatenate([part.y == ">50K" for part in parts]).astype(int)


def split_of(fold: int) -> Split:
    X, y = adult()
    used, held = list(StratifiedKFold(len(FOLDS), shuffle=True, random_state=0).split(X, 2 * y + X.sex))[fold]
    return Split(X.iloc[used], y[used], X.iloc[held], y[held])


def numbers(X: pd.DataFrame) -> pd.DataFrame:
    """Indicators for the categories, and the three numbers in round units near their spread."""
    blocks = [
        pd.get_dummies(pd.Categorical(X[name], levels), prefix=name, prefix_sep="=").set_index(X.index)
        for name, levels in _levels().items()
    ]
    scaled = X.assign(age=(X.age - 40) / 14, education=(X.education - 10) / 2.5, hours=(X.hours - 40) / 12)
    return pd.concat([scaled.drop(columns=list(_levels())), *blocks], axis=1).astype(float)


@cache
def _levels() -> dict[str, list[str]]:
    return {name: sorted(adult()[0][name].unique()) for name in ("workclass", "occupation")}
