"""Table 1's baselines. FIO and PSE-DR are our own versions of their ideas, and not their authors' code."""

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

from experiments.path_specific.cache import cached
from experiments.path_specific.data import numbers, split_of
from experiments.path_specific.effect import Score, Weights, flip
from experiments.path_specific.judging import Figures, held_scores, judge

TOLERATED = 0.05  # PSE-DR's bound on the risk difference
CELLS = 2**8


def logistic(X: pd.DataFrame, y: np.ndarray) -> Score:
    model = LogisticRegression(solver="newton-cholesky").fit(numbers(X), y)
    return lambda rows: model.predict_proba(numbers(rows))[:, 1]


def network(X: pd.DataFrame, y: np.ndarray) -> Score:
    model = MLPClassifier((32, 32), batch_size=512, early_stopping=True, n_iter_no_change=5, random_state=0)
    model.fit(numbers(X), y)
    return lambda rows: model.predict_proba(numbers(rows))[:, 1]


def constrained(X: pd.DataFrame, y: np.ndarray) -> Score:
    """FIO: the likeliest logistic regression whose unfair effect, averaged over the two references, is zero."""

    def matrix(rows: pd.DataFrame) -> np.ndarray:
        return numbers(rows).assign(one=1.0).to_numpy()

    own, both, contrast = matrix(X), matrix(pd.concat([X, flip(X)], ignore_index=True)), _contrasts(X).mean(axis=0)

    def loss(slopes: np.ndarray) -> tuple[float, np.ndarray]:
        logits = own @ slopes
        total = np.sum(np.logaddexp(0, logits) - y * logits) + slopes @ slopes / 2
        return 100 * total / len(y), 100 * ((expit(logits) - y) @ own + slopes) / len(y)

    constraint = {
        "type": "eq",
        "fun": lambda slopes: contrast @ expit(both @ slopes),
        "jac": lambda slopes: (contrast * (chance := expit(both @ slopes)) * (1 - chance)) @ both,
    }
    start = np.zeros(own.shape[1])
    fit = minimize(loss, start, jac=True, method="SLSQP", constraints=constraint, options={"maxiter": 300})
    assert fit.success, fit.message
    return lambda rows: expit(matrix(rows) @ fit.x)


def repaired_table(X: pd.DataFrame, y: np.ndarray) -> Score:
    """PSE-DR: the table of P(income | yes/no columns) that moves the joint distribution least, within the bound.

    The table is the score, being what a classifier would learn from enough rows drawn from it.
    """
    counts = np.bincount(_cells(X), minlength=CELLS) + 1
    table, cost = (np.bincount(_cells(X), y, CELLS) + y.mean()) / counts, (counts / counts.mean()) ** 2
    both = np.concatenate([_cells(X), _cells(flip(X))])
    effects = np.array([np.bincount(both, contrast, CELLS) for contrast in _contrasts(X)])

    def nearest(prices: np.ndarray) -> np.ndarray:
        return np.clip(table - prices @ effects / cost, 0, 1)

    def dual(prices: np.ndarray) -> tuple[float, np.ndarray]:
        excess = effects @ nearest(prices) - TOLERATED
        return -(cost @ (nearest(prices) - table) ** 2 / 2 + prices @ excess), -excess

    repaired = nearest(minimize(dual, np.zeros(2), jac=True, bounds=[(0, None)] * 2).x)
    return lambda rows: repaired[_cells(rows)]


def _cells(X: pd.DataFrame) -> np.ndarray:
    flags = [X.sex, X.age > 37, X.us_born, X.married, X.education > 10, X.workclass == "Private", X.hours > 40]
    flags.append(X.occupation.isin(["Exec-managerial", "Prof-specialty"]))
    return np.column_stack(flags).astype(int) @ 2 ** np.arange(len(flags))


def _contrasts(X: pd.DataFrame) -> np.ndarray:
    """For each reference, what the scores of the rows and then of the flipped rows add to the risk difference."""
    weights, contrasts = Weights.of(X, X), []
    for reference, sign in enumerate((1, -1)):
        own, crossed = (each * (weights.sex == reference) for each in (weights.own, weights.crossed))
        contrasts.append(sign * np.concatenate([-own / own.sum(), crossed / crossed.sum()]))
    return np.array(contrasts)


BASELINES = {"LR": logistic, "NN": network, "FIO": constrained, "PSE-DR": repaired_table}


@cached
def baseline(name: str, fold: int) -> Figures:
    split = split_of(fold)
    return judge(held_scores(BASELINES[name](split.X, split.y), fold), fold)
