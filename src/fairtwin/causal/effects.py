"""Which columns the group affects, judged across all of them together.

Estimated freely in every mechanism, the group's effects would add up their errors along a wide table. So each
column first gets quick score tests, whose variances need no model to be right. A prior that is learned from all the
columns then says which effects to fit: thirty weak ones support each other, and a lone one needs more evidence.
"""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, ndtri, softmax

from fairtwin.arrays import Flags, Floats, Integers
from fairtwin.gam.bases import Bases, Basis, with_unknown_cell
from fairtwin.gam.design import INTERCEPT, Design, Term
from fairtwin.gam.subgroups import Finding, find_varying
from fairtwin.tables.rows import Rows

FEW_PARENTS = 4  # with more that can move, each must show that it matters
PARENT_LEVEL = 0.01
MOST_PRODUCTS = 24
CERTAIN = 12.0  # a log Bayes factor that no prior would overturn
_PART = "\0part"  # a name that no table has
# Variances of an effect, in units of its squared standard error.
_WEAK = np.array([0.6, 1.5, 5.0])
_STRONG = np.array([3.0, 10.0, 40.0, 200.0])
# Prior chances. Rows: no weak effects, or one on every column. Columns: no strong effects, or some.
_PRIOR = np.array([[0.48, 0.32], [0.13, 0.07]])
_SHIFT_SHARE = 0.6  # of strong effects, those that show as a plain shift


class Evidence(NamedTuple):
    """Log Bayes factors against no effect."""

    weak: Floats  # for each of `_WEAK`
    strong: float


def irrelevant_parents(
    design: Design, parents: Mapping[str, Sequence[str]], held: Collection[str]
) -> dict[str, set[str]]:
    """For each column, the parents with no effect on it that the data show.

    A `held` parent is never among them: it may be tied to the group, and its effect would then pass for the group's.
    """
    survey = _Survey(design)
    protected = {axis.name for axis in design.group_axes}
    irrelevant, found = {}, {}
    for name, causes in parents.items():
        free = [cause for cause in causes if cause not in held and cause not in protected]
        needless = survey.needless(name, causes, free) if len(free) > FEW_PARENTS else set()
        found[name] = survey.evidence(name, [cause for cause in causes if cause not in needless])
        for term, finding in survey.varying(name, causes, needless, found[name]).items():
            weak, strong = found[name][term]
            found[name][term] = Evidence(weak, float(np.logaddexp(strong, finding.gain)))
            needless -= {axis.name for axis in finding.axes}
        irrelevant[name] = needless | (protected & set(causes))
    for term in design.group_terms():
        tested = [name for name in parents if term in found[name]]
        for name in compress(tested, supported([found[name][term] for name in tested])):
            irrelevant[name] -= {axis.name for axis in term.axes}
    return irrelevant


def narrowed_for(design: Design, classes: Floats) -> Design:
    """The design for one part of a mechanism, such as being blank, which the group may leave alone."""
    if design.linear or not design.protected:
        return design
    names = [axis.name for axis in design.axes]
    part = Design.of(Rows({_PART: classes[:, None]}), [_PART])
    wider = Design(design.rows.replace(part.rows), design.protected, [*design.others, *part.others])
    return design.without(irrelevant_parents(wider, {_PART: names}, names)[_PART])


def supported(evidence: Sequence[Evidence]) -> Flags:
    """Which effects are likelier than not, with the share of strong ones and the size of weak ones averaged over."""
    if not evidence:
        return np.zeros(0, dtype=bool)
    strong = np.array([each.strong for each in evidence])
    weak = np.array([[0, *each.weak] for each in evidence]).T[:, None]
    shares = np.append(0, np.geomspace(min(1 / len(strong), 0.5), 0.95, 6))[:, None]
    with np.errstate(divide="ignore"):
        as_strong = np.log(shares) + strong
    either = np.logaddexp(as_strong, np.log1p(-shares) + weak)  # (weak sizes, shares, columns)
    prior = _PRIOR / np.outer([1, len(_WEAK)], [1, len(shares) - 1])
    prior = prior.repeat([1, len(_WEAK)], axis=0).repeat([1, len(shares) - 1], axis=1)
    posterior = softmax(np.log(prior) + either.sum(axis=-1))
    return posterior[1:].sum() + posterior[0] @ np.exp(as_strong - either[0]) > 0.5


def log_bayes_factor(chi_squared: Floats | float, freedom: int, variance: Floats) -> Floats:
    return (chi_squared * variance / (1 + variance) - freedom * np.log1p(variance)) / 2


class _Survey:
    """Linear regressions among the columns' normal scores and levels, all from one matrix."""

    def __init__(self, design: Design) -> None:
        self.design = design
        self.bases = {bases.axis.name: bases for bases in [*design.protected, *design.others]}
        self.raw = {name: self._block(bases) for name, bases in self.bases.items()}
        blocks = {name: _whitened(block) for name, block in self.raw.items()}
        self.own = {name: len(block) for name, block in blocks.items()}
        for name, bases in self.bases.items():
            blocks[name] = np.vstack([blocks[name], _whitened(self._as_cause(bases, blocks[name]))])
        ends = np.cumsum([len(block) for block in blocks.values()])
        self.places = dict(zip(blocks, np.split(np.arange(ends[-1]), ends[:-1]), strict=True))
        self.features = np.concatenate(list(blocks.values()))
        self.covariance = self.features @ self.features.T / design.size + 1e-8 * np.eye(ends[-1])

    def needless(self, name: str, causes: Sequence[str], free: Sequence[str]) -> set[str]:
        """Those of the `free` causes that forward selection leaves out, and that change no spread or group effect."""
        mine = self.places[name][: self.own[name]]
        left = _given(self.covariance, self._places([cause for cause in causes if cause not in free]))
        waiting = [cause for cause in free if len(self.places[cause])]
        while waiting and len(mine):
            widths = np.array([len(self.places[cause]) for cause in waiting])
            theirs = self._places(waiting)
            variances = left.diagonal() + 1e-6
            squares = (left[np.ix_(theirs, mine)] ** 2 / np.outer(variances[theirs], variances[mine])).sum(axis=1)
            statistics = self.design.size * np.add.reduceat(squares, np.cumsum(widths) - widths)
            margins = statistics / chdtri(widths * len(mine), PARENT_LEVEL)
            if margins.max() < 1:
                break
            left = _given(left, self.places[waiting.pop(int(margins.argmax()))])
        if not waiting or not len(mine):
            return set(waiting)
        given = self._places([cause for cause in causes if cause not in waiting])
        residuals = self._residuals(self.features[mine], given)
        group = self.features[self._places([axis.name for axis in self.design.group_axes])]
        subtle = self._residuals(np.vstack([np.abs(residuals[:1]), _products(residuals, group)]), given)
        theirs = self._places(waiting)
        scores = _squared_scores(subtle, self.features[theirs], floor=True).max(axis=0)
        significant = set(theirs[scores > chdtri(1, 5 * PARENT_LEVEL / len(theirs) / len(subtle))])
        return {c for c in waiting if not self.bases[c].every_level and significant.isdisjoint(self.places[c])}

    def evidence(self, name: str, causes: Sequence[str]) -> dict[Term, Evidence]:
        """For each group term among the `causes`, the evidence that it changes the column in any way."""
        found = {}
        terms = self.design.select(causes).group_terms()
        for term in terms if self.own[name] else ():
            tested = {axis.name for axis in term.axes}
            given = self._places([c for c in causes if c not in tested or len(tested) > 1])
            modifiers = self.features[self._places([cause for cause in causes if cause not in tested])]
            found[term] = self._test(name, term, given, modifiers)
        return found

    def varying(
        self, name: str, causes: Sequence[str], needless: Collection[str], known: Mapping[Term, Evidence]
    ) -> dict[Term, Finding]:
        """Subgroups with a group effect of their own, which may cancel overall or rest on `needless` causes."""
        terms = [term for term in known if len(term.factors) == 1 and (needless or known[term].strong < CERTAIN)]
        if not terms:
            return {}
        given = self._places([cause for cause in causes if cause not in needless])
        noise = _whitened(self._residuals(self.features[self.places[name][: self.own[name]]], given))
        found = {}
        for term in terms if len(noise) else ():
            others = [bases.axis.name for bases in self.design.others if bases.axis.name in causes]
            design = self.design.select([term.axes[0].name, *others])
            if finding := find_varying(design, noise, np.ones(noise.shape), {}):
                found[term] = finding
        return found

    def _test(self, name: str, term: Term, given: Integers, modifiers: Floats) -> Evidence:
        residuals = partial(self._residuals, given=given)
        group = _whitened(residuals(_whitened(self.design.matrix([term]))))
        own = self.features[self.places[name][: self.own[name]]]
        shifts = _whitened(residuals(own))
        if not len(group) or not len(shifts):  # the other parents give the group away, so the data cannot tell
            return Evidence(np.zeros(len(_WEAK)), 0.0 if len(group) else 50.0)
        shift = _squared_scores(shifts, group)
        others = [shift, _squared_scores(_products(shifts, group), modifiers, floor=True)]
        if self.bases[name].axis.numeric:
            scores = self.raw[name][:1]
            shapes = np.vstack([np.abs(residuals(scores)), scores > np.array([[-1.3], [-0.5], [0.5], [1.3]])])
            others.append(_squared_scores(residuals(shapes), group))
        elif len(np.unique(self.design.rows[name])) > 24:
            others.append(_clustering(np.unique(self.design.rows[name].ravel(), return_inverse=True)[1], group))
        plain = _averaged(log_bayes_factor(shift.sum(), shift.size, _STRONG / np.sqrt(shift.size)))
        rest = _averaged([_averaged(log_bayes_factor(s.reshape(-1, 1), 1, _STRONG[1:])) for s in others if s.size])
        strong = np.logaddexp(np.log(_SHIFT_SHARE) + plain, np.log(1 - _SHIFT_SHARE) + rest)
        return Evidence(log_bayes_factor(shift.sum(), shift.size, _WEAK / np.sqrt(shift.size)), float(strong))

    def _residuals(self, values: Floats, given: Integers) -> Floats:
        known = self.features[given]
        values = values - values.mean(axis=1, keepdims=True)
        slopes = np.linalg.solve(self.covariance[np.ix_(given, given)], known @ values.T / self.design.size)
        return values - slopes.T @ known

    def _places(self, names: Sequence[str]) -> Integers:
        return np.concatenate([np.zeros(0, dtype=np.intp), *(self.places[name] for name in names)])

    def _block(self, bases: Bases) -> Floats:
        if not bases.axis.numeric:
            return self.design.matrix([INTERCEPT, *(Term((basis,)) for basis in bases.plain)])[1:]
        position = self.design.rows.position(bases.axis)
        counts = np.bincount(position.nearest.ravel(), minlength=bases.axis.size)[:-1] + 1e-3
        scores = with_unknown_cell(ndtri((np.cumsum(counts) - counts / 2) / counts.sum())[:, None])
        return np.vstack([Basis(bases.axis, scores).at(position), len(counts) == position.lower.T], dtype=float)

    def _as_cause(self, bases: Bases, block: Floats) -> Floats:
        """What more a column offers as a cause: a number's square, and the group encodings of many levels."""
        if bases.axis.numeric and len(bases.axis.knots) > 2:
            square = self.raw[bases.axis.name][:1] ** 2
            return square - square @ block.T @ block / self.design.size
        return self.design.matrix([INTERCEPT, *(Term((encoding,)) for encoding in bases.encodings)])[1:]


def _whitened(block: Floats) -> Floats:
    """Uncorrelated rows of variance one that span the same, less any that hardly vary."""
    block = block - block.mean(axis=1, keepdims=True)
    variances, directions = np.linalg.eigh(block @ block.T / block.shape[1])
    kept = np.flatnonzero(variances > 1e-7)[::-1]
    return (directions[:, kept] / np.sqrt(variances[kept])).T @ block


def _given(covariance: Floats, places: Integers) -> Floats:
    cross = covariance[places]
    return covariance - cross.T @ np.linalg.solve(cross[:, places] + 1e-6 * np.eye(len(places)), cross)


def _products(residuals: Floats, group: Floats) -> Floats:
    return (residuals[: max(MOST_PRODUCTS // max(len(group), 1), 1), None] * group).reshape(-1, residuals.shape[1])


def _squared_scores(first: Floats, second: Floats, *, floor: bool = False) -> Floats:
    """The squared z score of each sum of products, with a variance between the sandwich's and the permutations'.

    The first alone is blind to a tiny group, and the second is fooled by a rare level. With `floor`, it is the larger.
    """
    first_squares, second_squares = first**2, second**2
    sandwich = first_squares @ second_squares.T
    permuted = np.outer(first_squares.sum(axis=1), second_squares.mean(axis=1))
    return (first @ second.T) ** 2 / ((np.maximum(sandwich, permuted) if floor else (sandwich + permuted) / 2) + 1e-9)


def _clustering(level: Integers, group: Floats) -> Floats:
    """For each group contrast, the squared z score for two rows of one level being alike in it."""
    sizes = np.bincount(level)
    sums, squares, fourths = (np.array([np.bincount(level, row**power) for row in group]) for power in (1, 2, 4))
    alike = ((sums**2 - squares) / sizes).sum(axis=1)
    scores = alike / np.sqrt(2 * ((squares**2 - fourths) / sizes**2).sum(axis=1) + 1e-9)
    return np.maximum(np.append(scores, scores.sum() / np.sqrt(len(scores))), 0) ** 2


def _averaged(log_factors: Floats | list[float]) -> float:
    return float(np.logaddexp.reduce(np.ravel(log_factors)) - np.log(np.size(log_factors)))
