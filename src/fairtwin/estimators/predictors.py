"""`FairClassifier` and `FairRegressor`."""

from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin

from fairtwin.arrays import Floats
from fairtwin.assumptions import Assumptions
from fairtwin.causal.fitting import design_of
from fairtwin.errors import FairtwinError, suggestion
from fairtwin.estimators.base import TwinEstimator
from fairtwin.methods import METHODS
from fairtwin.methods.base import Target, Task, score
from fairtwin.methods.representation import Symmetric
from fairtwin.regression.axes import Rows
from fairtwin.running import serial_algebra
from fairtwin.tables.schema import Table
from fairtwin.tables.target import encode_classes, encode_numbers, favourable_class, read_target, read_weights

DRAWS = 16


class FairPredictor(TwinEstimator):
    estimator: Any
    method: str
    symmetric: Symmetric

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "scorer_")

    def _fit(self, table: Table, target: Target) -> None:
        if str(self.method) not in METHODS:
            raise FairtwinError(f"There is no method {self.method!r}. {suggestion(str(self.method), METHODS)}")
        self.__dict__.pop("scorer_", None)  # a fit that fails must not leave half of the last one
        with serial_algebra():
            design = design_of(table)
            source, uniforms = self._fit_source(table, design)
            task = Task(
                table, design, self.groups_, target, source, self.estimator, self.symmetric, uniforms, self.seed_
            )
            self.scorer_ = METHODS[self.method](task)
        self.rate_gap_ = getattr(self.scorer_, "rate_gap", 0.0)

    def _scores(self, X: Any, outputs: int) -> Floats:
        table = self._read(X)
        return score(self.scorer_, table, Rows(table.values), self.groups_) if len(table) else np.empty((0, outputs))


class FairClassifier(ClassifierMixin, FairPredictor):
    """A classifier that gives a person and their twins the same score.

    Parameters
    ----------
    assumptions
        What you believe about the table.
    estimator
        The ordinary model inside: any scikit-learn classifier, or a fitted one in a
        `FrozenEstimator`. The default is a smooth model, with trees where they help.
    method
        "mixture" averages the estimator over a person's twins. "representation" fits it on a
        `FairRepresentation`.
    threshold
        With two classes, `predict` gives `classes_[1]` where its probability exceeds this.
    causal_model
        A `CausalModel`, to supply mechanisms of your own. It is fitted here.
    symmetric
        For the "representation" method, as in `FairRepresentation`.
    draws
        Draws of discrete noise that a score averages over. All rows share them.
    random_state
        Seeds the fit. Scoring is never random.

    Attributes
    ----------
    classes_, favourable_
        The labels, and the good one.
    rate_gap_
        The largest gap in selection rate, at any cut-off, that alignment left between everyone's
        twins in one group and in another. It uses the model's own twins, so it is a lower bound.

    Examples
    --------
    >>> from fairtwin.datasets import make_loans
    >>> loans = make_loans(2000)
    >>> FairClassifier(loans.assumptions).fit(loans.X, loans.y).predict_proba(loans.X).shape
    (2000, 2)
    """

    def __init__(
        self,
        assumptions: Assumptions,
        estimator: Any = None,
        *,
        method: str = "mixture",
        threshold: float = 0.5,
        causal_model: Any = None,
        symmetric: Symmetric = "mean",
        draws: int = DRAWS,
        random_state: int | None = 0,
    ) -> None:
        self.assumptions = assumptions
        self.estimator = estimator
        self.method = method
        self.threshold = threshold
        self.causal_model = causal_model
        self.symmetric = symmetric
        self.draws = draws
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit on a table that holds the protected columns. Weights apply to the estimator, not to the twins."""
        labels = read_target(y, X)
        table = self._read_training(X, y)
        classes, codes = encode_classes(labels)
        self._check_threshold(len(classes))
        favourable = classes[favourable_class(classes, self.assumptions.favourable)]
        self._fit(table, Target(codes, classes, read_weights(sample_weight, X)))
        self.classes_ = classes
        self.favourable_ = favourable.item() if isinstance(favourable, np.generic) else favourable
        return self

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each of `classes_`."""
        scores = np.clip(self._scores(X, len(getattr(self, "classes_", ()))), 0, 1)
        return np.hstack([1 - scores, scores]) if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> np.ndarray:
        return self.decide(self.predict_proba(X))

    def decide(self, probabilities: Floats) -> np.ndarray:
        """The labels that `predict` gives for this output of `predict_proba`."""
        self._check_threshold(len(self.classes_))
        if len(self.classes_) == 2:
            return self.classes_[(probabilities[:, 1] > self.threshold).astype(int)]
        return self.classes_[probabilities.argmax(axis=1)]

    def _check_threshold(self, classes: int) -> None:
        if not isinstance(self.threshold, Real) or not 0 <= self.threshold <= 1:
            raise FairtwinError(f"threshold is a probability, so it must be from 0 to 1, and is {self.threshold!r}.")
        if classes > 2 and self.threshold != 0.5:
            raise FairtwinError(f"threshold needs two classes, and the target has {classes}. Leave it out.")


class FairRegressor(RegressorMixin, FairPredictor):
    """A regressor that gives a person and their twins the same prediction.

    The parameters are those of `FairClassifier`, without `threshold`.
    """

    def __init__(
        self,
        assumptions: Assumptions,
        estimator: Any = None,
        *,
        method: str = "mixture",
        causal_model: Any = None,
        symmetric: Symmetric = "mean",
        draws: int = DRAWS,
        random_state: int | None = 0,
    ) -> None:
        self.assumptions = assumptions
        self.estimator = estimator
        self.method = method
        self.causal_model = causal_model
        self.symmetric = symmetric
        self.draws = draws
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit on a table that holds the protected columns. Weights apply to the estimator, not to the twins."""
        numbers = read_target(y, X)
        table = self._read_training(X, y)
        self._fit(table, Target(encode_numbers(numbers), None, read_weights(sample_weight, X)))
        return self

    def predict(self, X: Any) -> Floats:
        return self._scores(X, 1)[:, 0]
