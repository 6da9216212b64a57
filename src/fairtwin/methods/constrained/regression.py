"""Fitting a linear score to a `Loss` under a quadratic penalty, and calibrating it. It knows nothing of fairness."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls

from fairtwin.arrays import Flags, Floats, Integers, gram
from fairtwin.gam.evidence import inverse_root
from fairtwin.methods.terms import CoefficientPrior, Smoothing
from fairtwin.scoring.losses import Loss

STRETCHES = (1e-3, 20.0)  # the spread of raw scores, which separated classes would make infinite
NEAR = 0.1
LEAST_KEPT = 0.1  # of a stretch, however much of the fit is chance
MOST_NEWTON_STEPS = 20
SETTLED = 1e-4  # a fall in the mean loss
_PRECISIONS = (0.5, 40.0)  # the fair score needs curves that the target alone would not call for


class Information(NamedTuple):
    curvature: Floats  # of each row's loss
    matrix: Floats


@dataclass(frozen=True, eq=False)
class Regression:
    """Rows to fit to."""

    features: Floats  # (rows, features), best in single precision. The first is 1.
    truth: Floats  # (rows, outputs): a standardised number, a flag, or a flag for each class
    weight: Floats
    loss: Loss

    def take(self, rows: Integers) -> "Regression":
        return Regression(self.features[rows], self.truth[rows], self.weight[rows], self.loss)

    def raw(self, coefficients: Floats) -> Floats:
        return (self.features @ coefficients.astype(self.features.dtype)).astype(float)

    def total_loss(self, raw: Floats) -> float:
        with np.errstate(over="ignore", invalid="ignore"):  # a step that overflows is halved
            return float(self.weight @ self.loss.value(self.truth, raw))

    def dispersion(self, raw: Floats) -> float:
        """The variance of the gradient, over the information that the weights claim.

        That is right for survey weights, which leave a row's variance alone, and for exposures, which divide it.
        """
        residuals = self.loss.pearson(self.truth, self.loss.mean(raw))[:, 0]
        return float(np.sum((self.weight * residuals) ** 2) / self.weight.sum())

    def quadratic(self, raw: Floats, last: Information | None) -> tuple[Information, Floats]:
        """The normal equations of a Newton step from `raw`. All outputs share one curvature, so one matrix serves."""
        fitted = self.loss.mean(raw)
        curvature = self.loss.curvature(self.truth, fitted).max(axis=1) + (0 if self.loss.is_quadratic else 0.005)
        curvature *= 1.5 if self.loss.outputs > 1 else 1
        # The matrix is most of the cost, and one for nearly the same curvature leads to the same minimum.
        if last is None or np.abs(last.curvature - curvature).mean() > NEAR * curvature.mean():
            last = Information(curvature, gram(self.features, self.weight * curvature))
        response = self.weight[:, None] * (last.curvature[:, None] * raw - self.loss.gradient(self.truth, fitted))
        return last, (self.features.T @ response.astype(self.features.dtype)).astype(float)

    def line(self, offset: Floats, terms: Floats, start: Floats) -> tuple[Floats, float]:
        """The best weights on a few `terms`, of shape (terms, rows or 1, outputs), and the loss there."""

        def loss_at(point: Floats) -> float:
            return self.total_loss(offset + (point @ flat).reshape(self.truth.shape))

        terms = np.ascontiguousarray(np.broadcast_to(terms, (len(terms), *self.truth.shape)))
        flat = terms.reshape(len(terms), -1)
        weighted = (terms * self.weight[:, None]).reshape(len(terms), -1)
        point = start
        value = loss_at(point)
        for _ in range(MOST_NEWTON_STEPS):
            fitted = self.loss.mean(offset + (point @ flat).reshape(self.truth.shape))
            gradient = weighted @ self.loss.gradient(self.truth, fitted).ravel()
            if self.loss.outputs > 1:
                bent = np.array([self.loss.through_link(term, fitted) for term in terms])
            else:
                bent = terms * self.loss.curvature(self.truth, fitted)
            step = np.linalg.lstsq(weighted @ bent.reshape(len(terms), -1).T, gradient, rcond=1e-9)[0]
            point, value = damped(loss_at, point, point - step, value)
            if gradient @ step < SETTLED * self.weight.sum():
                break
        return point, value

    @cached_property
    def constant(self) -> tuple[Floats, float]:
        """The best intercepts alone, and their loss."""
        outputs = self.truth.shape[1]
        mean = np.average(self.truth, axis=0, weights=self.weight)
        return self.line(np.zeros(1), np.eye(outputs)[:, None], self.loss.link(mean[None])[0])


class Fitted(NamedTuple):
    """A calibrated score."""

    coefficients: Floats  # (features, outputs)
    loss: float
    freedom: float  # to fit the rows that the loss is of
    penalty: Floats  # that led to it
    information: Information
    optimism: float = 0.0  # by how much `loss` flatters it, after Akaike

    @property
    def risk(self) -> float:
        """The loss to expect on as many new rows."""
        return self.loss + self.optimism


@dataclass(frozen=True, eq=False)
class Learning:
    """A regression with its prior. `calibration` has other rows to calibrate on, where its own would flatter."""

    regression: Regression
    prior: CoefficientPrior
    is_safe: Flags  # the features that are fair whatever their coefficients
    calibration: Regression | None
    precision: Floats  # the prior's, with its smoothing as the data chose it
    noise: float  # the variance of a number's residuals, which the loss leaves out
    start: Fitted  # with no penalty, and not calibrated

    @classmethod
    def of(
        cls, regression: Regression, prior: CoefficientPrior, is_safe: Flags, calibration: Regression | None = None
    ) -> "Learning":
        """Each smoothing penalty's weight is learned on the way, by Fellner and Schall's update."""
        coefficients = _constant(regression)
        weights = np.full(len(prior.smoothings), 20.0)
        noise = 1.0
        last = None
        for step in range(2 if regression.loss.is_quadratic else 5):
            raw = regression.raw(coefficients)
            if step and not regression.loss.is_chance:
                noise = max(regression.dispersion(raw), 1e-3)
            last, moments = regression.quadratic(raw, last)
            for _ in range(2):
                precision = noise * prior.smoothed(weights)
                aim = _minimum(last.matrix + precision, moments, prior)
                covariance = _inverse(last.matrix + precision)
                pairs = zip(prior.smoothings, weights, strict=True)
                weights = np.array([_reweighed(*pair, aim, noise * covariance) for pair in pairs])
            coefficients = _toward(regression, precision, coefficients, aim)
        assert last is not None
        loss = regression.total_loss(regression.raw(coefficients))
        freedom = _freedom(last.matrix, precision, regression.loss)
        start = Fitted(coefficients, loss, freedom, np.zeros(precision.shape), last, noise * freedom)
        return cls(regression, prior, is_safe, calibration, precision, noise, start)

    @cached_property
    def free(self) -> Fitted:
        """With no penalty."""
        return self._calibrated(self.start) if self.calibration else self.start

    @cached_property
    def safe(self) -> Fitted:
        """The best score from the safe features alone."""
        kept = np.flatnonzero(self.is_safe)
        regression = replace(self.regression, features=self.regression.features[:, kept])
        prior = replace(self.prior, signs=self.prior.signs[kept])
        precision = self.precision[np.ix_(kept, kept)]
        fitted = _constant(regression)
        last = None
        for _ in range(1 if regression.loss.is_quadratic else 4):
            last, moments = regression.quadratic(regression.raw(fitted), last)
            fitted = _toward(regression, precision, fitted, _minimum(last.matrix + precision, moments, prior))
        assert last is not None
        coefficients = np.zeros(self.start.coefficients.shape)
        coefficients[kept] = fitted
        freedom = _freedom(last.matrix, precision, regression.loss)
        penalty = np.diag(1e6 * ~self.is_safe)
        return self._calibrated(self.start._replace(coefficients=coefficients, freedom=freedom, penalty=penalty))

    def step(self, start: Fitted, penalty: Floats) -> Fitted:
        """One Newton step. The penalty counts against a loss whose curvature adds up to 1."""
        raw = self.regression.raw(start.coefficients)
        information, moments = self.regression.quadratic(raw, start.information)
        precision = self.precision + information.matrix[0, 0] * penalty
        precision[np.diag_indices_from(precision)] *= 1 + 1e-9  # so that rounding leaves it positive definite
        coefficients = _minimum(information.matrix + precision, moments, self.prior)
        freedom = _freedom(information.matrix, precision, self.regression.loss)
        return self._calibrated(Fitted(coefficients, np.nan, freedom, penalty, information))

    def between(self, one: Fitted, other: Fitted, share: float) -> Fitted:
        """`share` of the way from one to the other, were their scores equally spread."""
        spreads = [float(self.regression.raw(each.coefficients).std(axis=0).mean()) for each in (one, other)]
        share = share * spreads[0] / (share * spreads[0] + (1 - share) * spreads[1] + 1e-300)
        blend = other._replace(
            coefficients=one.coefficients + share * (other.coefficients - one.coefficients),
            freedom=one.freedom + share * (other.freedom - one.freedom),
            penalty=one.penalty + share * (other.penalty - one.penalty),
        )
        return self._calibrated(blend)

    def without(self, rows: Integers, fitted: Fitted) -> Floats:
        """The coefficients that its penalty would have given, had the targets of `rows` been unknown."""
        weight = self.regression.weight.copy()
        weight[rows] = 0
        curvature, matrix = fitted.information
        lost = gram(self.regression.features[rows], (self.regression.weight * curvature)[rows])
        fewer = replace(self, regression=replace(self.regression, weight=weight))
        start = fitted._replace(information=Information(curvature, matrix - lost))
        # A further step moves a score even with every row, so only the difference between the two is their doing.
        change = fewer.step(start, fitted.penalty).coefficients - self.step(fitted, fitted.penalty).coefficients
        return np.asarray(fitted.coefficients + change)

    def gain(self, fitted: Fitted) -> float:
        """The likelihood ratio statistic against a constant."""
        return 2 * ((self.calibration or self.regression).constant[1] - fitted.loss) / self.noise

    def lasting(self, fitted: Fitted) -> float:
        """The share of its fit that is not chance: van Houwelingen and le Cessie's shrinkage factor."""
        return max(1 - fitted.freedom / max(self.gain(fitted), 1e-9), LEAST_KEPT)

    def evidence(self, fitted: Fitted) -> float:
        """What is left of that after Akaike's allowance for fitting the very same rows."""
        return self.gain(fitted) - 2 * fitted.optimism / self.noise

    def _calibrated(self, fitted: Fitted) -> Fitted:
        """With the stretch and the intercepts that would fit new rows best."""
        regression = self.calibration or self.regression
        slopes = fitted.coefficients.copy()
        slopes[0] = 0
        raw = regression.raw(slopes)
        centre = raw.mean(axis=0)
        spread = max(float(raw.std(axis=0).mean()), 1e-12)
        raw = (raw - centre) / spread
        ones = np.broadcast_to(np.eye(raw.shape[1])[:, None], (raw.shape[1], *raw.shape))
        start = np.append(0.0, regression.constant[0])
        (stretch, *intercepts), loss = regression.line(np.zeros(1), np.concatenate([raw[None], ones]), start)
        if not self.calibration:
            stretch *= self.lasting(fitted._replace(loss=loss))
        stretch = float(np.clip(stretch, *STRETCHES))
        slopes *= stretch / spread
        slopes[0], loss = regression.line(stretch * raw, ones, np.array(intercepts))
        slopes[0] -= stretch * centre / spread
        optimism = self.noise * (1 if self.calibration else fitted.freedom)
        return fitted._replace(coefficients=slopes, loss=loss, optimism=optimism)


def damped(objective: Callable[[Floats], float], start: Floats, aim: Floats, value: float) -> tuple[Floats, float]:
    """A step from `start`, where the objective is `value`, halved until it gains, as a log link needs."""
    for halvings in range(12):
        point = start + (aim - start) / 2**halvings
        if (found := objective(point)) <= value + 1e-9 * abs(value):
            return point, found
    return start, value


def _constant(regression: Regression) -> Floats:
    coefficients = np.zeros((regression.features.shape[1], regression.truth.shape[1]))
    coefficients[0] = regression.constant[0]
    return coefficients


def _toward(regression: Regression, precision: Floats, start: Floats, aim: Floats) -> Floats:
    def objective(coefficients: Floats) -> float:
        prior = np.sum(coefficients * (precision @ coefficients)) / 2
        return regression.total_loss(regression.raw(coefficients)) + float(prior)

    return damped(objective, start, aim, objective(start))[0]


def _freedom(information: Floats, precision: Floats, loss: Loss) -> float:
    """The effective number of coefficients, without the intercepts."""
    return (float(np.vdot(_inverse(information + precision), information)) - 1) * max(loss.outputs - 1, 1)


def _inverse(matrix: Floats) -> Floats:
    """Of a positive definite matrix."""
    root = inverse_root(cholesky(matrix.T, lower=True, check_finite=False))
    return root.T @ root


def _reweighed(smoothing: Smoothing, weight: float, coefficients: Floats, covariance: Floats) -> float:
    places, matrix, rank = smoothing
    freedom = rank - weight * np.sum(covariance[places, places] * matrix)
    size = np.mean(np.sum(coefficients[places] * (matrix @ coefficients[places]), axis=0))
    return float(np.clip((max(freedom, 0) + 0.1) / (size + 0.001), *_PRECISIONS))


def _minimum(matrix: Floats, moments: Floats, prior: CoefficientPrior) -> Floats:
    """The minimum of `w' matrix w / 2 - moments' w`, with the prior's signs. The free part is solved out first."""
    order = np.argsort(prior.signs != 0, kind="stable")
    free = int(np.sum(prior.signs == 0))
    matrix = matrix[np.ix_(order, order)] if free < len(order) else matrix
    upper = cholesky(matrix, check_finite=False)
    whitened = solve_triangular(upper, moments[order], trans="T", check_finite=False)
    held = np.zeros((len(order) - free, moments.shape[1]))
    if len(held):
        sign = prior.signs[order[free:]]
        output = prior.signed_output
        held[:, output] = sign * nnls(upper[free:, free:] * sign, whitened[free:, output], maxiter=5000)[0]
    rest = solve_triangular(upper[:free, :free], whitened[:free] - upper[:free, free:] @ held, check_finite=False)
    return np.vstack([rest, held])[np.argsort(order)]
