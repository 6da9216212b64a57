"""The unfair effect of a score, measured by weighting and so without any method's graph or weights.

With M for marriage, V for the later columns and C for the background, and women as the reference,

    effect = E f(1, M(1), V(0, M(1))) - E f(0, M(0), V(0, M(0)))

Both terms are means over women. The second weights them by 1 / p(woman | C). The first flips their
sex, and weights them also by p(M | man, C) / p(M | woman, C). Men as the reference is the mirror image.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import SplineTransformer

from experiments.path_specific.data import BACKGROUND

Score = Callable[[pd.DataFrame], np.ndarray]


@dataclass(frozen=True)
class Weights:
    sex: np.ndarray
    own: np.ndarray
    crossed: np.ndarray

    @classmethod
    def of(cls, fitted_on: pd.DataFrame, X: pd.DataFrame) -> "Weights":
        """The weights of the rows of `X`, from regressions on other rows."""
        splines, sex = SplineTransformer(n_knots=7, knots="quantile").fit(fitted_on[["age"]]), X.sex.to_numpy()

        def chance(rows: pd.DataFrame, name: str) -> np.ndarray:
            known, wanted = (np.column_stack([splines.transform(t[["age"]]), t[BACKGROUND[1:]]]) for t in (rows, X))
            one = LogisticRegression(C=100, solver="newton-cholesky").fit(known, rows[name]).predict_proba(wanted)[:, 1]
            return np.where(X[name] == 1, one, 1 - one)

        as_woman, as_man = (chance(fitted_on[fitted_on.sex == level], "married") for level in (0, 1))
        own = 1 / chance(fitted_on, "sex")
        return cls(sex, own, own * np.where(sex == 1, as_woman / as_man, as_man / as_woman))

    def means(self, scores: np.ndarray, flipped: np.ndarray, reference: int) -> Sequence[np.ndarray]:
        """The mean score with the unfair edges set to woman, then to man. Scores may have further axes."""
        mine = self.sex == reference
        own = np.average(scores[mine], axis=0, weights=self.own[mine])
        crossed = np.average(flipped[mine], axis=0, weights=self.crossed[mine])
        return (crossed, own) if reference else (own, crossed)

    def effects(self, scores: np.ndarray, flipped: np.ndarray) -> dict[str, float]:
        found = {}
        for reference, name in enumerate(("women", "men")):
            low, high = self.means(scores, flipped, reference)
            found |= {f"difference_{name}": float(high - low), f"odds_{name}": float(np.exp(logit(high) - logit(low)))}
        return found


def flip(X: pd.DataFrame) -> pd.DataFrame:
    return X.assign(sex=1 - X.sex)
