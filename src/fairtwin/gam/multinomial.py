"""Softmax regression on terms that are added as the data call for them."""

from collections.abc import Collection

import numpy as np
import scipy  # its parts load on first use, and scoring needs none of `optimize`

from fairtwin.arrays import Floats, Integers, gram
from fairtwin.gam.design import INTERCEPT, Design, Term, split_by
from fairtwin.gam.evidence import inverse_root, posterior_factor
from fairtwin.gam.levels import LevelEffects
from fairtwin.gam.model import GAM, Posterior
from fairtwin.gam.predictor import ENTRY, rivals_among, strengths
from fairtwin.gam.screening import ScreenedTerm, screen
from fairtwin.gam.subgroups import MOST_GRIDS, find_varying
from fairtwin.gam.varying import VaryingEffects

SEARCHES = 2
MOST_NEW_WIDTH = 60
CURVATURE_ROWS = 6000
PLAIN_VARIANCE = 2.0


def fit_multinomial(design: Design, classes: Integers, count: int, weight: Floats) -> GAM:
    """The logits of `count` classes."""
    fit = _SoftmaxFit(design, np.eye(count)[:, classes] * weight, weight)
    for _ in range(SEARCHES):
        fit.solve(last=False)
        fit.update_variances()
        fit.fit_tables()
        fit.search()
    fit.solve(last=True)
    fit.vary()
    return fit.fitted()


class _SoftmaxFit:
    """Arrays have the classes on their first axis."""

    def __init__(self, design: Design, observed: Floats, weight: Floats) -> None:
        self.design = design
        self.observed = observed
        self.weight = weight
        self.variances = {INTERCEPT: 100.0} | dict.fromkeys(design.plain_terms(), PLAIN_VARIANCE)
        self.matrix = design.matrix(self.variances, np.float32)
        self.coefficients: Floats = np.zeros((len(observed), len(self.matrix)))
        self.coefficients[:, 0] = np.log((observed.sum(axis=1) + 0.5) / weight.sum())
        self.levels = [LevelEffects([axis], design.rows, len(observed)) for axis in design.level_axes]
        self.varying: list[VaryingEffects] = []
        self.offset = np.zeros(observed.shape)  # the sum of those two

    @property
    def terms(self) -> list[Term]:
        return list(self.variances)

    @property
    def priors(self) -> Floats:
        """Each coefficient's variance."""
        return np.repeat(list(self.variances.values()), [term.width for term in self.variances])

    def solve(self, *, last: bool) -> None:
        self.coefficients, self.roots = _solve(
            self.matrix, self.offset, self.observed, self.weight, self.priors, self.coefficients, last=last
        )

    def update_variances(self) -> None:
        size = self._by_term(self.coefficients**2)
        freedom = self._by_term(1 - (self.roots**2).sum(axis=1) / self.priors)
        updated = np.clip((size + 0.1) / (freedom + 0.1), 1e-4, 25)
        self.variances |= dict(zip(self.terms[1:], updated[1:], strict=True))

    def fit_tables(self) -> None:
        """A few Newton steps for the effects that are not terms."""
        logits = self.coefficients @ self.matrix
        for _ in range(4):
            for by_group in self.varying:
                error, curvature = _derivatives(logits + self.offset, self.observed, self.weight)
                self.offset -= by_group.values
                by_group.fit(error, curvature)
                self.offset += by_group.values
            for effects in self.levels:
                error, curvature = _derivatives(logits + self.offset, self.observed, self.weight)
                self.offset -= effects.values
                effects.fit(effects.values + error / curvature, curvature, most_variance=10)
                self.offset += effects.values

    def search(self) -> None:
        chances = _softmax(self.coefficients @ self.matrix + self.offset)[0]
        strength = strengths(self.terms, self.coefficients.T, self.weight.sum())
        expected = self.weight * chances
        found = screen(self.design, self.observed - expected, expected * (1 - chances), strength)
        self._add(_admit([candidate for candidate in found if candidate.term not in self.variances]))

    def vary(self) -> None:
        """Let the group's effect vary across subgroups, if the data call for it."""
        count = len(self.observed)
        overlap = 1 - 1 / count
        while self.design.protected and len(self.varying) < MOST_GRIDS:
            posterior = np.diagonal(self.roots, axis1=1, axis2=2) ** 2
            complexities = self._by_term(np.log(self.priors / posterior) + self.coefficients**2 / self.priors) / 2
            rivals = rivals_among(self.design, self.terms, self.coefficients.T, complexities)
            derivatives = _derivatives(self.coefficients @ self.matrix + self.offset, self.observed, self.weight)
            if not (found := find_varying(self.design, *derivatives, rivals, overlap)):
                return
            effects, levels = found.effects(self.design.rows, count, overlap)
            self.varying.append(effects)
            self.levels += levels
            self._drop(found.replaces)
            for last in (False, True):
                self.fit_tables()
                self.solve(last=last)

    def fitted(self) -> GAM:
        replaced = [term for term in self.design.plain_terms() if term not in self.variances]
        omitted = self.design.omitted_terms() + replaced
        self._add(dict.fromkeys(omitted, PLAIN_VARIANCE))
        mean = self.coefficients
        if omitted:
            self.solve(last=False)
        # Independent classes have the right contrasts at curvature p, and the blocks have p (1 - p).
        roots = self.roots * np.sqrt(1 - self.observed.sum(axis=1) / self.weight.sum())[:, None, None]
        tables = [effects for effects in self.levels if effects.variances.any()] + self.varying
        return GAM.of(Posterior(self.terms, mean.T, roots, tables, len(omitted), (self.coefficients - mean).T))

    def _add(self, variances: dict[Term, float]) -> None:
        if variances:
            self.variances |= variances
            self.matrix = self.design.matrix(self.variances, np.float32)
            self.coefficients = np.pad(self.coefficients, [(0, 0), (0, sum(term.width for term in variances))])

    def _drop(self, terms: Collection[Term]) -> None:
        kept = np.repeat([term not in terms for term in self.terms], [term.width for term in self.terms])
        self.variances = {term: variance for term, variance in self.variances.items() if term not in terms}
        self.matrix = self.matrix[kept]
        self.coefficients = self.coefficients[:, kept]

    def _by_term(self, values: Floats) -> Floats:
        """Sums over the classes and each term's coefficients."""
        return np.array([part.sum() for part in split_by(self.terms, values.T)])


def _derivatives(logits: Floats, observed: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """The log likelihood's gradient and curvature in each logit."""
    chances = _softmax(logits)[0]
    error = observed - weight * chances
    # The floor bounds the step of a rare class that fills a level.
    return error, np.maximum(weight * chances * (1 - chances), 0.2 * np.abs(error)) + 1e-9


def _admit(found: list[ScreenedTerm]) -> dict[Term, float]:
    """The best terms that fit in the budget: one for each set of columns, since they overlap."""
    chosen: dict[Term, float] = {}
    room = MOST_NEW_WIDTH
    for term, gain, variance in sorted(found, key=lambda c: -c.gain / (c.term.width + 5)):
        if gain > ENTRY and term.width <= room and all(term.axes != other.axes for other in chosen):
            chosen[term] = 3 * variance
            room -= term.width
    return chosen


def _softmax(logits: Floats) -> tuple[Floats, Floats]:
    """The chances of the classes, which are on the first axis, and the log of their normaliser."""
    top = logits.max(axis=0)
    chances = np.exp(np.maximum(logits - top, -50))  # numbers that underflow are slow to compute with
    total = chances.sum(axis=0)
    chances /= total
    return chances, top + np.log(total)


def _solve(
    matrix: Floats, offset: Floats, observed: Floats, weight: Floats, variances: Floats, start: Floats, *, last: bool
) -> tuple[Floats, Floats]:
    """The posterior mode, of shape (classes, width), and a root of each class's covariance.

    The full Hessian is too large to form, so L-BFGS runs in coordinates that whiten each class's block.
    """
    whiten = _whiteners(matrix, weight, variances, start)
    totals = observed @ matrix.T
    offset = offset.astype(np.float32)
    single_weight = weight.astype(np.float32)

    def at(step: Floats) -> Floats:
        return start + (step.reshape(len(start), 1, -1) @ whiten)[:, 0]

    def loss(step: Floats) -> tuple[float, Floats]:
        coefficients = at(step)
        chances, normaliser = _softmax(coefficients.astype(np.float32) @ matrix + offset)
        chances *= single_weight
        value = weight @ normaliser - np.sum(coefficients * (totals - coefficients / variances / 2))
        gradient = chances @ matrix.T - totals + coefficients / variances
        return float(value), (whiten @ gradient[:, :, None]).ravel()

    options = {"maxiter": 40 if last else 15, "gtol": 0.1, "ftol": 1e-6}
    found = scipy.optimize.minimize(loss, np.zeros(start.size), jac=True, method="L-BFGS-B", options=options)
    return at(found.x), whiten


def _whiteners(matrix: Floats, weight: Floats, variances: Floats, coefficients: Floats) -> Floats:
    """Each class's inverse Cholesky factor of its own block of the Hessian, from a share of the rows."""
    stride = -(-matrix.shape[1] // CURVATURE_ROWS)
    some = np.ascontiguousarray(matrix[:, ::stride])
    # A rare level may be absent from the share, so the diagonal is topped up from all the rows.
    absent = np.maximum(
        np.einsum("ij,ij->i", matrix, matrix, dtype=float) - stride * np.einsum("ij,ij->i", some, some, dtype=float), 0
    )
    inverses = []
    for chance in _softmax(coefficients @ some)[0]:
        curvature = weight[::stride] * chance * (1 - chance)
        lower = posterior_factor(gram(some.T, stride * curvature) + np.diag(absent * curvature.mean()), variances)
        inverses.append(inverse_root(lower))
    return np.stack(inverses)
