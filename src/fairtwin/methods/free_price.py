"""The discrimination-free price of Lindholm, Richman, Tsanakas and Wüthrich (2022).

    price(x) = sum over groups a of  P(a) * E[claims | x, a]

It is the mixture where no column moves, scaled here to add up to the claims. Any price that does not read the group
then has no rank gap, but one that is fitted without the group learns it from the other columns. So a tariff is fitted
to this price, and not to the claims.
"""

from dataclasses import replace

from fairtwin.arrays import Floats
from fairtwin.errors import dropped_notices
from fairtwin.measure.intervals import mean_of
from fairtwin.methods.alignment import totalled
from fairtwin.methods.base import Problem
from fairtwin.methods.constrained.search import BlindSearch, Search
from fairtwin.methods.learners import fit_learner
from fairtwin.methods.trial import Fit, Trial
from fairtwin.scoring.base import Scorer, score
from fairtwin.scoring.learners import Ordinary
from fairtwin.scoring.mixture import Averaged
from fairtwin.tables.rows import Rows


def has_free_price(problem: Problem) -> bool:
    return problem.target.loss.is_log and problem.target.known is None and not problem.data.structure.moving


def fit_free_price(problem: Problem) -> Scorer:
    design = problem.design.without(problem.table.schema.places)
    learner = fit_learner(None, problem.table, design, problem.target, problem.seed)
    return totalled(Ordinary(Averaged(learner, problem.groups)), problem)


def _tariff(problem: Problem, price: Scorer) -> Scorer:
    """The scorecard, or the user's trees, that is nearest to a price."""
    prices = score(price, problem.table, Rows(problem.table.values), None, "Pricing")[:, 0]
    without = (*problem.without, *problem.table.schema.places)
    return (
        BlindSearch(replace(problem, target=replace(problem.target, values=prices), without=without)).final(1.0).scorer
    )


class BlindPriceSearch(Search):
    """One tariff meets every tolerance."""

    def __init__(self, problem: Problem) -> None:
        self.trial = Trial(replace(problem, estimator=None))
        training = problem.take(self.trial.train)
        with dropped_notices():  # the fit to every row gives them
            price = fit_free_price(training)
            by_tariff = self.trial.scores(_tariff(training, price), self.trial.held)
        by_price = self.trial.scores(price, self.trial.held)
        if self._keeps_price(by_price, by_tariff):
            fit = Fit(fit_free_price(problem), unseen=by_price)
        else:
            fit = Fit(_tariff(problem, fit_free_price(problem)), unseen=by_tariff)
        self._fit = fit.measured(self.trial)

    def _keeps_price(self, by_price: Floats, by_tariff: Floats) -> bool:
        return False

    def final(self, tolerance: float) -> Fit:
        return replace(self._fit, tolerance=tolerance)

    def tried(self, tolerance: float) -> tuple[float, Floats]:
        assert self._fit.unseen is not None
        return self._fit.rank_gap or 0.0, self._fit.unseen


class PriceSearch(BlindPriceSearch):
    """The tariff, which exports, unless the price itself is clearly more accurate, as interactions can make it."""

    def _keeps_price(self, by_price: Floats, by_tariff: Floats) -> bool:
        trial = self.trial
        if trial.problem.monotone or not trial.is_apart:
            return False
        loss = trial.problem.target.loss
        truth = trial.problem.target.values[trial.held, None]
        gains = loss.value(truth, loss.link(by_tariff)) - loss.value(truth, loss.link(by_price))
        return mean_of(gains, slice(None), trial.weight).estimate()["low"] > 0
