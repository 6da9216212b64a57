"""`FairClassifier` and `FairRegressor`."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, Self

import networkx as nx
import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from fairtwin.arrays import Floats
from fairtwin.assumptions import Assumptions
from fairtwin.causal.model import require_assumptions
from fairtwin.causal.training_data import TrainingData
from fairtwin.errors import DataError, FairtwinError, listing, notify
from fairtwin.estimators.base import TwinEstimator
from fairtwin.estimators.leaks import report_leaks
from fairtwin.estimators.losses import chosen_loss, named
from fairtwin.estimators.settings import (
    checked_goal,
    checked_monotone,
    checked_strength,
    checked_tolerance,
    checked_without,
)
from fairtwin.measure.figures import RANK_GAP
from fairtwin.measure.ranks import NOTABLE_MISS, check_selection_rate
from fairtwin.methods import METHODS, method_for, method_name
from fairtwin.methods.base import Problem, Target
from fairtwin.methods.constrained.search import BlindSearch, Tolerance
from fairtwin.methods.directions import inherited_monotone, wrong_way
from fairtwin.methods.sharing import Shared
from fairtwin.methods.trial import Fit, Trial
from fairtwin.running import batches, serial_algebra
from fairtwin.scoring.edge_cut import EdgeCut
from fairtwin.scoring.models import Classifier, Predictor, Regressor
from fairtwin.scoring.representation import Symmetric
from fairtwin.tables import frames
from fairtwin.tables.favourable import favourable_class, merged
from fairtwin.tables.rows import Rows
from fairtwin.tables.schema import Table
from fairtwin.tables.target import encode_classes, encode_numbers, filled, read_target, read_weights

DRAWS = 16
UNEVEN = 1.5  # class weights that differ by less hardly change who the people are
BALANCED = 0.005  # sampling weights seldom make the classes so nearly equal, and a stratified fold keeps them so
REFERENCE_ROWS = 1500  # the fewest to choose the people just above the cut-off from, where the table has them


def _cut_off(problem: Problem, fit: Fit) -> float | None:
    """The score that selects the stated share of the training rows."""
    if problem.selection_rate is None or fit.standing is None:
        return None
    ranking = fit.standing.population.rankings[0]
    cut = ranking.cut_off(problem.selection_rate, high=problem.selects_high)
    if cut is None or abs(cut.share - problem.selection_rate) > max(NOTABLE_MISS, 1 / ranking.counts.sum()):
        selected = f"{cut.share:.0%}" if cut else "everyone or no one"
        notify(f"So many scores tie at the cut-off that it selects {selected}, not {problem.selection_rate:.0%}.")
    return problem.threshold_of(ranking)


def _highest_rank_gap(data: TrainingData, fit: Fit) -> float | None:
    high = fit.highest_rank_gap()
    if high is None or data.membership is None:
        return high
    return min(high + data.membership.hidden_share(data.stated.protected) * RANK_GAP.parted(0), 1.0)


class FairPredictor(Predictor, TwinEstimator):
    estimator: Any
    method: str
    tolerance: Tolerance
    selection_rate: float | None
    impact_ratio: float | None
    reference: Any
    monotone: Mapping[str, int] | None
    without: Sequence[str] | None
    strength: float | None
    symmetric: Symmetric

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit on a table that holds the protected columns. A weight is how many people a row stands for."""
        self.fit_table(X, y, sample_weight)
        return self

    def fit_table(self, X: Any, y: Any, sample_weight: Any = None, *, nearest: bool = False) -> Fit:
        """As `fit`, but it returns what was measured on the way. With `nearest`, a ratio out of reach is no error."""
        allow_missing = self.impact_ratio is not None and isinstance(self, Classifier)
        X, labels, weight = self.weighted_rows(X, y, sample_weight, allow_missing=allow_missing)
        unknown = require_assumptions(self.assumptions).probabilities
        if unknown and METHODS[method_name(self.method)].reads_groups:
            raise FairtwinError(
                f"method={self.method!r} reads each person's {listing(unknown)}, and there are only probabilities. "
                'Use method="blind" (--method blind), which needs neither to score.'
            )
        return self.fit_in(self._training_data(X, labels, weight), labels, weight, nearest=nearest)

    def weighted_rows(
        self, X: Any, y: Any, sample_weight: Any, *, allow_missing: bool = False
    ) -> tuple[Any, pd.Series, Floats | None]:
        """The table, the target and the weights, without the rows of weight zero."""
        labels, weight = (
            merged(read_target(y, X, allow_missing=allow_missing), require_assumptions(self.assumptions).favourable),
            read_weights(sample_weight, X),
        )
        if weight is not None:
            self._check_weighted(filled(labels)[0], weight)
        if weight is not None and not weight.all():
            names, kept = list(frames.as_frame(X).columns), np.flatnonzero(weight)
            X, labels, weight = frames.rebuild(X, names, kept, {}, names), labels.iloc[kept], weight[kept]
        return X, labels, weight

    def fit_in(
        self,
        data: TrainingData,
        labels: pd.Series,
        weight: Floats | None = None,
        shared: Shared | None = None,
        *,
        nearest: bool = False,
    ) -> Fit:
        """Fit on training data that several models may share, so that its causal model is fitted once.

        A comparison measures models itself. It passes `shared`, which keeps the work that they have in common.
        """
        name = method_name(self.method)
        method, strength = METHODS[name], checked_strength(name, self.strength)
        tolerance = checked_tolerance(name, self.tolerance, strength)
        if self.estimator is not None and not method.takes_estimator:
            raise FairtwinError(f"method={name!r} fits a penalised model of its own. Leave `estimator` out.")
        with suppress(AttributeError):
            del self.scorer_  # a fit that fails must not leave half of the last one
        labels, known = filled(labels)
        target = replace(self.target_of(data, labels, weight), known=known)
        problem = self._problem(data, target, name, strength or 0.0)
        goal = checked_goal(self, name, problem.target.loss.outputs, is_binding=shared is None and not nearest)
        if goal:
            self._require_direction()
        if shared is None:
            report_leaks(data.table, problem.target)
        else:
            problem = replace(problem, shared=shared)
        with serial_algebra():
            problem = method.prepare(problem) if method.prepare else problem
            method = method if goal else method_for(name, problem)
            self._note_layout(problem.data)
            if method.search:
                key = (method.search, self.estimator is None, problem.without, tuple(problem.monotone.items()))
                search = problem.shared.once(key, partial(method.search, problem))
                if goal:
                    assert isinstance(search, BlindSearch)
                    fit = search.fit_ratio(goal, tolerance)
                else:
                    fit = search.fit(tolerance, strength, frontier=shared is None)
            else:
                assert method.fit
                fit = Fit(method.fit(problem))
                fit = fit.measured(Trial(problem)) if shared is None else fit
            self.rank_gap_high_ = _highest_rank_gap(data, fit) if shared is None else None
            self.wrong_way_ = (
                wrong_way(fit.trial, fit.scorer) if name == "blind" and fit.trial and shared is None else {}
            )
        self.impact_ratio_ = fit.impact_ratio
        self.reads_groups_ = method.reads_groups
        self.rank_gap_ = fit.rank_gap
        self.tolerance_ = fit.tolerance
        self.tolerance_basis_ = fit.basis
        self.floor_ = problem.target.floor
        self.cut_off_ = _cut_off(problem, fit)
        self.frontier_points_ = fit.frontier
        self.rate_gap_ = fit.scorer.rate_gap
        self.scorer_ = fit.scorer
        self.without_ = problem.without
        self.reference_ = self._first_reference(data.table, fit) if shared is None else None
        if method.baseline:
            notify(f"method={name!r} is a baseline to compare with, and is not fair. For a fair model, leave it out.")
        return fit

    def _problem(self, data: TrainingData, target: Target, name: str, strength: float) -> Problem:
        monotone = checked_monotone(name, self.monotone, data.table.schema)
        if name == "constrained" and self.estimator is not None:
            signs = inherited_monotone(self.estimator, data, target, self.monotone)
            monotone = checked_monotone(name, signs, data.table.schema)
        found = Problem(data, target, self.estimator, self.symmetric, strength, self.draws, self.causal_model, monotone)
        places = () if METHODS[name].reads_groups else data.table.schema.places
        without = (*checked_without(name, self.without, data.table.schema), *places)
        check_selection_rate(self.selection_rate)
        return replace(found, without=without, selection_rate=self.selection_rate, selects_high=self._selects_high)

    @property
    def _selects_high(self) -> bool:
        return self.high_is_good is not False

    @property
    def _is_directed(self) -> bool:
        return self.high_is_good is not None

    def _require_direction(self) -> None:
        if not self._is_directed:
            raise FairtwinError(
                "Nothing says which outcome is good, so there is no impact ratio. "
                'State `favourable` (--favourable) as the good label, or as "low" or "high".'
            )

    def _first_reference(self, table: Table, fit: Fit) -> dict[str, Any] | None:
        if (explainer := self._explainer()) is None:
            return None
        if fit.trial and fit.standing and len(fit.trial.held) >= REFERENCE_ROWS:
            return explainer.reference(table.take(fit.trial.held), fit.standing.held)._asdict()
        some = np.random.default_rng(self.seed_).permutation(len(table))[:REFERENCE_ROWS]
        return explainer.reference(table.take(some))._asdict()

    def _check_weighted(self, labels: pd.Series, weight: Floats) -> None:
        """A number needs no check: any of its values may go without weight."""

    @property
    def takes_codes(self) -> bool:
        is_plain = type(self) in (FairClassifier, FairRegressor) and self.estimator is None
        return is_plain and self.__sklearn_is_fitted__()

    @property
    def frontier_(self) -> pd.DataFrame:
        """What other tolerances would have given on held-out rows. It is empty for a method that has no tolerance."""
        return pd.DataFrame(list(self.frontier_points_) or {"tolerance": [], "rank_gap": []})

    @property
    def observed_graph_(self) -> nx.DiGraph:
        """For "cgf": the graph of the data, with each edge marked `unfair` or not. The marks are the fairness mask."""
        return self._cut().observed_graph()

    @property
    def fair_graph_(self) -> nx.DiGraph:
        """For "cgf": the observed graph without its unfair edges."""
        return self._cut().fair_graph()

    @property
    def model_graph_(self) -> nx.DiGraph:
        """For "cgf": the paths that reach the score, at this `strength`."""
        return self._cut().model_graph()

    def corrected(self, X: Any) -> Any:
        """For "cgf": the table without the unfair edges' effect. Never refit on it with the protected columns."""
        cut, table = self._cut(), self._read(X)
        values = {name: column.copy() for name, column in table.values.items()}
        for part in batches(len(table), cut.cost, "Correcting the table"):
            for name, column in cut.corrected(table, Rows(table.values).take(part), self.seed_).items():
                values[name][part] = column
        return table.decode(values)

    def _cut(self) -> EdgeCut:
        check_is_fitted(self)
        if not isinstance(self.scorer_, EdgeCut):
            raise AttributeError(f'Only method="cgf" has graphs and a corrected table, and this is {self.method!r}.')
        return self.scorer_

    @abstractmethod
    def target_of(self, data: TrainingData, labels: pd.Series, weight: Floats | None) -> Target:
        """The target with its loss. It also sets the attributes that describe them."""


class FairClassifier(ClassifierMixin, Classifier, FairPredictor):
    """A classifier that ranks each person close to their twins, and is as accurate as it can be within that.

    Parameters
    ----------
    assumptions
        What you believe about the table.
    estimator
        The ordinary model inside: any scikit-learn classifier, or a fitted one in a
        `FrozenEstimator`. The default is a smooth model, with trees where they help.
    method
        "constrained" gives up accuracy only until its rank gap is within `tolerance`. "blind" is the same
        without reading the protected columns: a scorecard or, given one as `estimator`, LightGBM or XGBoost.
        "mixture" averages the estimator over a person's twins. "representation" fits it on a
        `FairRepresentation`, and "noise" on the unaffected columns and the noise. "cgf" learns
        a graph and cuts its unfair edges. The baselines, which are not fair, are "unconstrained", "unaware",
        "augmentation", "improved_augmentation" and "regulariser".
    tolerance
        For "constrained" and "blind", the largest rank gap to accept: the mean distance in percentile rank
        between a person and their twin, from 0 to 1. If only a constant can keep it, the fit is an error.
        "auto" is 0.03. For "constrained", it rises as far as it must to keep two thirds of the mixture's skill.
    selection_rate
        The share of people who get the favourable decision, such as 0.05 for a shortlist. It sets the cut-off in
        place of `threshold`, and "constrained" and "blind" keep the groups' rates level there.
    impact_ratio
        For "blind", with `selection_rate`: the least that any group's selection rate may be, as a share of its control
        group's, such as 0.8. A `tolerance` of "auto" then means that the rank gap may not rise. With two classes, `y`
        may be missing for people who were never booked.
    reference
        That control group, as {column: level}. By default, the most selected level of each protected column.
    monotone
        For "constrained" and "blind", {column: 1 or -1}. The score never falls, or never rises, as that column
        rises. The score is the chance of `classes_[1]` or, of several classes, of the favourable one.
    without
        For "blind", columns that the score may not read. Unlike ignored ones, they still shape the twins.
    strength
        The dial of a method that has one. For "blind", in place of `tolerance`, the share of an unconstrained
        model's rank gap to remove. For "cgf", the share of the unfair effect to cut.
    threshold
        With two classes, `predict` gives `classes_[1]` where its probability exceeds this.
    causal_model
        What makes the twins: a `CausalModel` with mechanisms of your own, a `CVAE`, a `DCEVAE` or a `CGF`.
        It is fitted here.
    divert
        Where a protected column has causes, also cut the part of each cause that predicts it.
    symmetric
        For the "representation" method, as in `FairRepresentation`.
    draws
        Draws of discrete noise that a score averages over. All rows share them.
    random_state
        Seeds the fit. Scoring is never random.

    Attributes
    ----------
    classes_, favourable_
        The labels, and the good one. That is None unless the assumptions, the labels or the target's name say which.
    schema_, structure_, groups_
        Each column's kind; its causes and role, and the fair edges; and the groups with their counts.
    rank_gap_, rank_gap_high_
        The rank gap of this very model, on a fifth of the people, whose twins neither trained nor chose it; and a
        95% upper bound that allows for the twins' own error.
    tolerance_, tolerance_basis_
        The tolerance that it kept, and why: "stated", "strength", "usual", "ratio", or "skill" if "auto" had to rise.
    impact_ratio_
        The lowest impact ratio among the training rows. None if none was asked for.
    wrong_way_
        For "blind", the columns whose points run against their plain relation to the outcome. Pass it as `monotone`.
    cut_off_
        The score that selects `selection_rate` of the training rows. None if no rate was stated.
    frontier_
        A data frame of what other tolerances would have given.
    rate_gap_
        The largest gap in selection rate, at any cut-off, that is left between everyone's
        twins in one group and in another. It uses the model's own twins, so it is a lower bound.
        None for a method that does not level the rates.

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
        method: str = "constrained",
        tolerance: Tolerance = "auto",
        selection_rate: float | None = None,
        impact_ratio: float | None = None,
        reference: Any = None,
        monotone: Mapping[str, int] | None = None,
        without: Sequence[str] | None = None,
        strength: float | None = None,
        threshold: float = 0.5,
        causal_model: Any = None,
        divert: bool = False,
        symmetric: Symmetric = "mean",
        draws: int = DRAWS,
        random_state: int | None = 0,
    ) -> None:
        self.assumptions = assumptions
        self.estimator = estimator
        self.method = method
        self.tolerance = tolerance
        self.selection_rate = selection_rate
        self.impact_ratio = impact_ratio
        self.reference = reference
        self.monotone = monotone
        self.without = without
        self.strength = strength
        self.threshold = threshold
        self.causal_model = causal_model
        self.divert = divert
        self.symmetric = symmetric
        self.draws = draws
        self.random_state = random_state

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. Several favourable labels count as one class, as they did in `fit`."""
        good = require_assumptions(self.assumptions).favourable
        return super().score(X, merged(read_target(y, X), good) if isinstance(good, tuple) else y, sample_weight)

    def target_of(self, data: TrainingData, labels: pd.Series, weight: Floats | None) -> Target:
        classes, codes = encode_classes(labels)
        self._check_threshold(len(classes))
        place = favourable_class(classes, self.assumptions.favourable, self.assumptions.target or labels.name)
        self.classes_ = classes
        self.favourable_ = None if place is None else classes.tolist()[place]
        return Target(codes, classes, weight)

    def _problem(self, data: TrainingData, target: Target, name: str, strength: float) -> Problem:
        if self.selection_rate is not None and len(self.classes_) > 2:
            raise FairtwinError(
                f"selection_rate needs two classes, and the target has {len(self.classes_)}. Leave it out."
            )
        if self.selection_rate is not None and self.threshold != 0.5:
            raise FairtwinError("`selection_rate` sets the threshold, so the two cannot both be given. Leave one out.")
        scored = 0 if len(self.classes_) == 2 else self.scored_class
        return replace(super()._problem(data, target, name, strength), scored_output=scored, threshold=self.threshold)

    @property
    def _selects_high(self) -> bool:
        return self.favourable_ is None or self.favourable_ != self.classes_.tolist()[0]

    @property
    def _is_directed(self) -> bool:
        return self.favourable_ is not None

    def _check_weighted(self, labels: pd.Series, weight: Floats) -> None:
        classes, codes = encode_classes(labels)
        totals = np.bincount(codes.astype(int), weight)
        if len(absent := classes[totals == 0]):
            raise DataError(
                f"Every row of the class {listing(absent.tolist())} has weight zero, so nothing can be learned of it. "
                "Give those rows weight, or drop them."
            )
        each = totals / np.bincount(codes.astype(int))
        is_by_class = np.allclose(weight, each[codes.astype(int)], atol=0) and each.max() > UNEVEN * each.min()
        if is_by_class and np.ptp(totals) < BALANCED * totals.mean():
            raise DataError(
                "These weights balance the classes. A weight is how many people a row stands for, so the model would "
                "be fair to people who do not exist, and not to yours. Leave them out. To choose the rare class more "
                "often, set `threshold` or `selection_rate`."
            )


class FairRegressor(RegressorMixin, Regressor, FairPredictor):
    """A regressor that ranks each person close to their twins, and is as accurate as it can be within that.

    The parameters are those of `FairClassifier`, without `threshold`. Predictions add up to the target's total, and
    none is negative if no target was. For a rate, such as claims a year, pass the exposure as `sample_weight`.

    Parameters
    ----------
    loss
        "squared_error" or, for positive predictions whose effects multiply, "poisson" (counts), "gamma" (positive
        amounts) or "tweedie" (amounts that are often zero). "auto" is an `estimator`'s own. With none, it is one of
        the last three for a target that is never negative and has a long tail, unless that predicts worse.
    power
        For "tweedie", the power of the mean that the variance grows as, between 1 and 2. The default is 1.5.

    Attributes
    ----------
    loss_, power_
        The loss that it used, and its power: 0 for squared error, 1 for "poisson" and 2 for "gamma".
    """

    def __init__(
        self,
        assumptions: Assumptions,
        estimator: Any = None,
        *,
        method: str = "constrained",
        loss: str = "auto",
        power: float | None = None,
        tolerance: Tolerance = "auto",
        selection_rate: float | None = None,
        impact_ratio: float | None = None,
        reference: Any = None,
        monotone: Mapping[str, int] | None = None,
        without: Sequence[str] | None = None,
        strength: float | None = None,
        causal_model: Any = None,
        divert: bool = False,
        symmetric: Symmetric = "mean",
        draws: int = DRAWS,
        random_state: int | None = 0,
    ) -> None:
        self.assumptions = assumptions
        self.estimator = estimator
        self.method = method
        self.loss = loss
        self.power = power
        self.tolerance = tolerance
        self.selection_rate = selection_rate
        self.impact_ratio = impact_ratio
        self.reference = reference
        self.monotone = monotone
        self.without = without
        self.strength = strength
        self.causal_model = causal_model
        self.divert = divert
        self.symmetric = symmetric
        self.draws = draws
        self.random_state = random_state

    def target_of(self, data: TrainingData, labels: pd.Series, weight: Floats | None) -> Target:
        target = Target(encode_numbers(labels), None, weight)
        regrows = method_name(self.method) == "blind"
        loss = chosen_loss(self.loss, self.power, self.estimator, data, target, regrows=regrows)
        self.target_name_ = str(labels.name)
        self.loss_, self.power_ = named(loss)
        return replace(target, stated_loss=loss)
