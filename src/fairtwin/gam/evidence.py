"""Choose terms, and how far to shrink each, by marginal likelihood.

Each term's coefficients have the prior N(0, v I). With the other terms integrated out, let s be
the eigenvalues of a term's information and q its score along them. The term then adds

    sum over i of  (v q_i^2 / (1 + v s_i) - log(1 + v s_i)) / 2

to the log evidence. This is sparse Bayesian learning, a block at a time.
"""

from typing import NamedTuple

import numpy as np
import scipy  # its parts load on first use, and scoring needs none of `linalg`

from fairtwin.arrays import Floats, Integers

VARIANCES = np.logspace(-7, 6, 40)
WIDEST_WHOLE = 30  # a decomposition costs the cube of a term's width


class TermPrior(NamedTuple):
    """What is believed of each term before the data are seen."""

    widths: Integers
    entry: Floats  # the log evidence that a term must add to be used; -inf if it always is
    least: Floats  # bounds on the variance of its coefficients
    most: float
    usual: Floats | float = np.inf  # a variance far beyond this is unlikely, and needs more evidence to enter


def gain_curves(information: Floats, score: Floats, variances: Floats = VARIANCES) -> Floats:
    """Each component's share of the log evidence, of shape (components, variances)."""
    scaled = information[:, None] * variances
    return (score[:, None] ** 2 * variances / (1 + scaled) - np.log1p(scaled)) / 2


def choose_variances(gram: Floats, score: Floats, prior: TermPrior, variances: Floats) -> Floats:
    """Add and drop terms, one at a time, from a start at `variances`. A dropped term has variance zero."""
    starts = np.cumsum(prior.widths) - prior.widths
    permitted = (prior.least[:, None] <= VARIANCES) & (prior.most >= VARIANCES)
    variances, dropped, settled = variances.copy(), np.zeros(len(variances), dtype=int), False
    spectra = _Spectra(gram, score, prior)
    for _ in range(20 + 2 * len(variances)):
        curves = np.add.reduceat(gain_curves(*spectra.at(variances)), starts)
        curves = np.where(permitted, curves, -np.inf)
        best, used = VARIANCES[curves.argmax(axis=1)], variances > 0
        margin = curves.max(axis=1) - prior.entry - np.log1p(best / prior.usual)
        # Terms move together, so one that has a near copy must not fall far in a single round.
        variances = np.where(used, np.maximum(best, variances / 30), 0)
        weakest = int(np.where(used, margin, np.inf).argmin())
        waiting = np.where(used | (dropped > 1), -np.inf, margin)
        if used[weakest] and margin[weakest] < 0:
            variances[weakest], settled = 0, False
            dropped[weakest] += 1
        elif waiting.max() > 0:
            variances[waiting.argmax()], settled = best[waiting.argmax()], False
        elif settled:
            break
        else:
            settled = True
    return variances


class _Spectra:
    """Every term's s and q, given all the other terms that are in use."""

    def __init__(self, gram: Floats, score: Floats, prior: TermPrior) -> None:
        self.gram = gram
        self.score = score
        self.widths = prior.widths
        starts = np.cumsum(prior.widths) - prior.widths
        # A term that is always used needs only its best variance, and its coefficients one by one lead to the same.
        whole = (prior.widths > 1) & (np.isfinite(prior.entry) | (prior.widths <= WIDEST_WHOLE))
        self.blocks = []
        for width in set(prior.widths[whole].tolist()):
            places = starts[whole & (prior.widths == width), None] + np.arange(width)
            self.blocks.append((places, gram[places[:, :, None], places[:, None]]))

    def at(self, variances: Floats) -> tuple[Floats, Floats]:
        each = np.repeat(variances, self.widths)
        is_used = each > 0
        cross = self.gram[is_used]
        root = inverse_root(posterior_factor(cross[:, is_used], each[is_used]))
        whitened = root @ self.score[is_used]
        # Products of these rows are the posterior covariance of a term in use, and what such terms explain of another.
        rows = np.empty((len(each), len(root)))
        rows[is_used] = root.T
        rows[~is_used] = cross[:, ~is_used].T @ root.T
        vector = np.where(is_used, rows @ whitened, self.score - rows @ whitened)
        squares = np.einsum("ij,ij->i", rows, rows)
        spectrum = np.where(is_used, squares, self.gram.diagonal() - squares)
        for places, own in self.blocks:
            products = (part := rows[places]) @ part.swapaxes(1, 2)
            spectrum[places], directions = np.linalg.eigh(
                np.where(is_used[places[:, :1, None]], products, own - products)
            )
            vector[places] = (vector[places][:, None] @ directions)[:, 0]
        # For a term in use, take its own prior back out.
        precision = 1 / np.maximum(spectrum[is_used], 1e-300)
        spectrum[is_used] = precision - 1 / each[is_used]
        vector[is_used] *= precision
        return np.maximum(spectrum, 0), vector


def posterior_factor(gram: Floats, variances: Floats) -> Floats:
    """The lower Cholesky factor of the coefficients' posterior precision."""
    precision = gram.copy()
    # Terms can be exactly collinear, and a wide prior is then lost in the Gram matrix's rounding.
    precision.flat[:: len(gram) + 1] += 1 / variances + 1e-11 * gram.diagonal()
    return scipy.linalg.cholesky(precision.T, lower=True, overwrite_a=True, check_finite=False)


def inverse_root(lower: Floats) -> Floats:
    return scipy.linalg.lapack.dtrtri(lower, lower=True)[0]
