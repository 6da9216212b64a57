"""One linear predictor, fitted by penalised Newton steps while its terms are being chosen."""

from collections.abc import Callable

import numpy as np
import scipy

from fairtwin.arrays import Floats, gram
from fairtwin.gam.boosting import Trees
from fairtwin.gam.design import INTERCEPT, Design, Term, split_by
from fairtwin.gam.evidence import TermPrior, choose_variances, inverse_root, posterior_factor
from fairtwin.gam.levels import LevelEffects
from fairtwin.gam.model import GAM, Posterior
from fairtwin.gam.screening import screen
from fairtwin.gam.subgroups import MOST_GRIDS, Rival, find_varying
from fairtwin.gam.varying import VaryingEffects

# Log evidence that a term needs. A group term that is wrongly left out is unfairness, so the
# simple ones need less; there are few of them, so few get in by chance.
ENTRY, SIMPLE_GROUP_ENTRY = 3.5, 1.5
PAIR_ENTRY = 1.5  # more for a product of two columns, of which there are many
JUMP_ENTRY = 4.0  # more for each step, whose place was the best of many
# Of a group's own slope or spread, in units of the noise. In a small group, what chance makes look clear is far larger.
USUAL_GROUP_VARIANCE = 0.02
JUMPS = 3
SETTLING = (False, False, True, False)  # whether each step after a new grid searches for terms
FEW_COLUMNS = 8  # with more, a simple group term needs more evidence, as there are more to choose from
USUAL_WIDTH, LEAST_ROOM = 180, 50  # a step's cost is the square of its width, so a wide fit tries few more terms


class LinearPredictor:
    """A sum of terms. The caller owns the likelihood, and passes in its derivatives.

    Parameters
    ----------
    design
        The rows and the columns' bases.
    keep_plain
        Whether each column's plain effect is always in the sum, or must earn its place.
    pairs
        Whether to look for products of two columns, besides products with the group.
    most_variance
        The widest prior on a coefficient. A narrow one keeps separated classes finite.
    """

    def __init__(
        self, design: Design, *, keep_plain: bool = True, pairs: bool = True, most_variance: float = 1e6
    ) -> None:
        self.design, self.pairs, self.most_variance = design, pairs, most_variance
        self.kept = [INTERCEPT, *(design.plain_terms() if keep_plain else [])]
        self.variances = dict.fromkeys(self.kept, most_variance)
        self.values: Floats = np.zeros(design.size)
        self.coefficients: Floats = np.zeros(sum(term.width for term in self.kept))
        self.searches = 0
        self.levels = [LevelEffects([axis], design.rows) for axis in design.level_axes if keep_plain]
        self.varying: list[VaryingEffects] = []
        self._entries: dict[Term, float] = {}  # the log evidence that each needed
        self._matrix: Floats = np.zeros(0)  # the values of the terms `_in_matrix`
        self._in_matrix: list[Term] = []
        self._factor: Floats = np.zeros((0, 0))
        self._last: tuple[Floats, Floats] | None = None  # the weight and working response of the last step

    @property
    def terms(self) -> list[Term]:
        return list(self.variances)

    def start_from(self, other: "LinearPredictor") -> None:
        """Before the first step, take the terms that were found for a like target."""
        self.variances = dict(other.variances)
        self.coefficients = np.zeros(len(other.coefficients))
        self.searches = other.searches
        self._entries = other._entries

    def step(self, gradient: Floats, weight: Floats, *, search: bool = False) -> None:
        """Take a Newton step, given the log likelihood's gradient and curvature at `values`.

        With `search`, first add the terms that the data call for, and drop those that they do not.
        """
        terms = self.terms + (self._candidates(gradient, weight) if search else [])
        response = self.values + gradient / np.maximum(weight, 1e-300)
        if self._last is not None:
            self._fit_levels(weight, response)
        self._last = weight, response
        matrix = self._matrix if terms == self._in_matrix else self.design.matrix(terms, np.float32)
        information, score = self._normal_equations(matrix, weight, response)
        widths = [term.width for term in terms]
        variances = np.array([self.variances.get(term, 0.0) for term in terms])
        if search:
            prior = self._prior(terms)
            variances = choose_variances(information, score, prior, variances)
            self.variances = {term: variance for term, variance in zip(terms, variances, strict=True) if variance}
            self._entries = dict(zip(terms, np.maximum(prior.entry, 0), strict=True))
        each = np.repeat(variances, widths)
        used = np.flatnonzero(each)
        if len(used) < len(each):
            information, score, each, matrix = information[used][:, used], score[used], each[used], matrix[used]
        self._matrix, self._in_matrix = matrix, self.terms
        self._factor = posterior_factor(information, each)
        self.coefficients = scipy.linalg.lapack.dpotrs(self._factor, score, lower=True)[0]
        self.values = (self.coefficients.astype(np.float32) @ matrix).astype(float)
        self.values += sum(each.values[0] for each in self._tables)
        for level in self._absorbed():
            rest = self.values - level.values[0]
            level.effects = level.variances * level.sums((response - rest)[None], weight)
            self.values = rest + level.values[0]

    @property
    def complexity(self) -> float:
        """Log likelihood minus log evidence."""
        return float(self._complexities().sum()) + sum(each.complexity for each in self.levels)

    def _complexities(self) -> Floats:
        """Of each term."""
        each = np.repeat(list(self.variances.values()), [term.width for term in self.variances])
        occam = np.log(self._factor.diagonal() ** 2 * each) + self.coefficients**2 / each
        parts = zip(self.terms, split_by(self.terms, occam), strict=True)
        return np.array([part.sum() / 2 + self._entries.get(term, 0) for term, part in parts])

    def vary(self, derivatives: Callable[[], tuple[Floats, Floats]], move: Callable[..., None]) -> bool:
        """Let the group's effect vary across subgroups, if the data call for it, and say whether they did.

        `derivatives` gives the arguments of `step`, and `move(search=...)` takes one with all that depends on it.
        """
        while self.design.protected and len(self.varying) < MOST_GRIDS:
            gradient, weight = derivatives()
            rivals = rivals_among(self.design, self.terms, self.coefficients[:, None], self._complexities())
            if not (found := find_varying(self.design, gradient[None], weight[None], rivals)):
                break
            effects, levels = found.effects(self.design.rows)
            replaced = sum(rivals[term].values for term in found.replaces)
            effects.fit(gradient + weight * (replaced + np.zeros((1, 1))), weight[None])
            self.values = self.values + (effects.values - replaced)[0]
            self.varying.append(effects)
            self.levels = levels + self.levels
            stays = np.repeat([term not in found.replaces for term in self.terms], [term.width for term in self.terms])
            self.coefficients = self.coefficients[stays]
            self.kept = [term for term in self.kept if term not in found.replaces]
            self.variances = {term: each for term, each in self.variances.items() if term not in found.replaces}
            for search in SETTLING:
                move(search=search)
        return bool(self.varying)

    def fitted(self, trees: Trees | None = None) -> GAM:
        if self._last is None:
            return GAM.of(
                Posterior(self.terms, self.coefficients[:, None], np.zeros((1, *self.coefficients.shape * 2)))
            )
        levels = [each for each in self.levels if each.variances.any()] + self.varying
        replaced = [term for term in self.design.plain_terms() if self.varying and term not in self.variances]
        omitted = self.design.omitted_terms() + replaced
        if not omitted:
            root = inverse_root(self._factor)
            return GAM.of(Posterior(self.terms, self.coefficients[:, None], root[None], levels), trees)
        terms = self.terms + omitted
        information, score = self._normal_equations(self.design.matrix(terms, np.float32), *self._last)
        variances = [self.variances.get(term, 1.0) for term in terms]
        root = inverse_root(posterior_factor(information, np.repeat(variances, [term.width for term in terms])))
        mean = np.pad(self.coefficients, (0, len(score) - len(self.coefficients)))
        omitted_shift = root.T @ (root @ score) - mean
        return GAM.of(Posterior(terms, mean[:, None], root[None], levels, len(omitted), omitted_shift[:, None]), trees)

    @property
    def _tables(self) -> list[LevelEffects | VaryingEffects]:
        """The effects that are fitted by turns with the terms."""
        return [*self.levels, *self.varying]

    def _fit_levels(self, weight: Floats, response: Floats) -> None:
        for effects in self.varying:
            rest = self.values - effects.values[0]
            effects.fit((weight * (response - self.values))[None], weight[None])
            self.values = rest + effects.values[0]
        for each in self.levels:
            rest = self.values - each.values[0]
            each.fit((response - rest)[None], weight[None], self.most_variance)
            self.values = rest + each.values[0]

    def _absorbed(self) -> list[LevelEffects]:
        """The widest category in use. It is solved for together with the terms, and any others by turns."""
        return [each for each in self.levels if each.variances.any()][-1:]

    def _normal_equations(self, matrix: Floats, weight: Floats, response: Floats) -> tuple[Floats, Floats]:
        """For the terms in `matrix`, of which those in use come first.

        They are for a step from the present coefficients, so rounding can slow the steps, but not move their end.
        """
        absorbed = self._absorbed()
        left = response - sum(each.values[0] for each in self._tables if each not in absorbed)
        left -= self.coefficients.astype(np.float32) @ matrix[: len(self.coefficients)]
        information = gram(matrix.T, weight)
        score = (matrix @ (weight * left).astype(np.float32)).astype(float)
        for each in absorbed:
            cross = each.sums(matrix, weight)
            information -= cross.T @ (each.variances * cross)
            score -= cross.T @ (each.variances * each.sums(left[None], weight))[:, 0]
        return information, score + information[:, : len(self.coefficients)] @ self.coefficients

    def _candidates(self, gradient: Floats, weight: Floats) -> list[Term]:
        # Among many columns, curves come first: wide products would fill the room, and approximate them badly.
        products = self.pairs and (self.searches > 0 or len(self.design.others) <= FEW_COLUMNS)
        self.searches += 1
        strength = strengths(self.terms, self.coefficients[:, None], weight.sum()) if products else None
        chosen: list[Term] = []
        usual = USUAL_WIDTH if self.pairs else USUAL_WIDTH // 2
        room = max(usual - len(self.coefficients), LEAST_ROOM)
        for term, _, _ in screen(self.design, gradient[None], weight[None], strength, JUMPS if self.pairs else 0):
            if term not in self.variances and (term.width <= room or not chosen):
                chosen.append(term)
                room -= term.width
        return chosen

    def _prior(self, terms: list[Term]) -> TermPrior:
        groups = set(self.design.group_axes)
        kept = set(self.kept)
        entry, least = np.full(len(terms), ENTRY), np.zeros(len(terms))
        usual = np.array([np.inf if groups.isdisjoint(term.axes) else USUAL_GROUP_VARIANCE for term in terms])
        for place, term in enumerate(terms):
            others = [factor for factor in term.factors if factor.axis not in groups]
            if term in kept:
                entry[place], least[place] = -np.inf, 1e-3 if others else 0.05
            elif jumps := sum(factor.axis.is_step for factor in others):
                entry[place] += jumps * JUMP_ENTRY
            elif len(others) < len(term.factors) and sum(factor.table.shape[1] for factor in others) <= 1:
                entry[place] = SIMPLE_GROUP_ENTRY + len(others) * np.log(max(len(self.design.others) / FEW_COLUMNS, 1))
            elif len(others) == 2:
                entry[place] += PAIR_ENTRY
        least[0] = self.most_variance / 3
        return TermPrior(np.array([term.width for term in terms]), entry, least, self.most_variance, usual)


def rivals_among(design: Design, terms: list[Term], coefficients: Floats, complexities: Floats) -> dict[Term, Rival]:
    """The terms of the group, given coefficients of shape (width, outputs) and each term's complexity."""
    return {
        term: Rival(block.T @ design.matrix([term]), complexity)
        for term, block, complexity in zip(terms, split_by(terms, coefficients), complexities, strict=True)
        if set(term.axes) & set(design.group_axes)
    }


def strengths(terms: list[Term], coefficients: Floats, information: float) -> dict[str, float]:
    """Roughly how much log likelihood each column accounts for."""
    found: dict[str, float] = {}
    blocks = split_by(terms, coefficients)
    for term, block in zip(terms, blocks, strict=True):
        for axis in term.axes:
            found[axis.name] = found.get(axis.name, 0) + information * float(np.mean(block**2)) / 2
    return found
