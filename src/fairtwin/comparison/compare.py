"""`compare`: accuracy against unfairness for every method, on the user's own table."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, get_args

import numpy as np

from fairtwin.arrays import Floats, Integers
from fairtwin.assumptions import Assumptions
from fairtwin.auditing.inputs import LEAST_ROWS
from fairtwin.auditing.result import provenance
from fairtwin.causal.model import require_assumptions
from fairtwin.causal.training_data import TrainingData
from fairtwin.comparison import picking
from fairtwin.comparison.contestants import InService
from fairtwin.comparison.folds import Split
from fairtwin.comparison.lineup import contest_of
from fairtwin.comparison.margin import MARGIN, Margin
from fairtwin.comparison.result import Comparison
from fairtwin.comparison.setup import Aim, Setup
from fairtwin.comparison.summary import findings_of
from fairtwin.errors import DataError, FairtwinError, collected_notices, listing, notify
from fairtwin.estimators.choosing import infer_task, prepare
from fairtwin.estimators.leaks import report_leaks
from fairtwin.estimators.losses import as_settings
from fairtwin.estimators.predictors import FairClassifier, FairRegressor
from fairtwin.estimators.settings import checked_monotone
from fairtwin.measure.ranks import NOTABLE_MISS, check_selection_rate
from fairtwin.measure.results import DecisionRule
from fairtwin.running import seed_of, serial_algebra
from fairtwin.tables import frames
from fairtwin.tables.columns import as_numbers
from fairtwin.tables.favourable import merged
from fairtwin.tables.groups import SMALL_GROUP
from fairtwin.tables.persons import one_row_each, persons_at
from fairtwin.tables.splits import NEVER_HELD, validation_folds
from fairtwin.tables.target import Task, aligned, filled, read_target, read_weights


def compare(
    X: Any,
    y: Any,
    assumptions: Assumptions,
    *,
    methods: str | Iterable[str] | None = None,
    estimator: Any = None,
    monotone: Mapping[str, int] | None = None,
    in_service: Any = None,
    blind: bool = False,
    selection_rate: float | None = None,
    reference: Any = None,
    aim: Aim = "impact_ratio",
    margin: float | str = MARGIN,
    profit: tuple[Any, Any] | None = None,
    sample_weight: Any = None,
    causal_model: Any = None,
    task: Task | None = None,
    loss: str = "auto",
    power: float | None = None,
    threshold: float | None = None,
    folds: int = 3,
    random_state: int | None = 0,
) -> Comparison:
    """Cross-validate the methods and their settings, and judge all of them by one independent audit.

    With `in_service` or `blind`, it is a search for a less discriminatory alternative. A quarter of the rows are
    then kept out of it, to confirm its pick.

    Parameters
    ----------
    X, y
        The people, with the protected columns, and their outcomes. In a search with two classes, the outcome may be
        missing for people who were never booked.
    assumptions
        What you believe about the table.
    methods
        Names such as "mixture", "blind" (each usual tolerance), "blind@0.05" (that tolerance) or "cgf:0.6" (that
        strength). By default, all. A blind search takes "scorecard" or "trees", to try only that kind. What the
        others are measured against is always run.
    estimator
        The ordinary model inside every method that takes one. The rest run without it.
    monotone
        As for `FairClassifier`. It holds for "constrained" and "blind".
    in_service
        The fitted model or function to find an alternative to, of any kind that `audit` takes.
    blind
        Try only what never reads the group: scorecards and your own trees along a sweep, and without the
        columns that drive the gap.
    selection_rate
        The share of people that every candidate selects. By default, that of the model they are measured against.
    reference
        The control group, as {column: level}. By default, the most selected level of each protected column.
    aim
        What a search improves: "impact_ratio" or "rank_gap".
    margin
        The most AUC, R squared or Gini that a search's pick may give up. Text such as "2%" is a share of profit.
    profit
        (gain, loss): what a good loan earns and a bad one loses. Each is one amount, or one for each row.
    sample_weight
        How many people each row stands for, in the fits and in every figure.
    causal_model
        The causal model that the methods train with. The judge always uses the default one.
    task
        "classification" or "regression". By default, text or two values are classes. 3 to 10 whole numbers need it.
    loss, power
        As for `FairRegressor`.
    threshold
        With two classes, the score above which the decision is the second. The default is 0.5.
    folds
        How many parts the table is cut into. Each is held out once.
    random_state
        Seeds the folds, the fits and the twins.

    Examples
    --------
    >>> from fairtwin.datasets import simulate
    >>> world = simulate("linear", 600)
    >>> compare(world.X, world.y, world.assumptions, methods=["mixture"]).table.index.tolist()
    ['mixture', 'unconstrained']
    """
    stated, seed, is_search = require_assumptions(assumptions), seed_of(random_state), blind or in_service is not None
    names = None if methods is None else [methods] if isinstance(methods, str) else list(methods)
    labels = merged(read_target(y, X, allow_missing=is_search), stated.favourable).set_axis(frames.as_frame(X).index)
    _check_options(task, folds, len(labels))
    _check_shares(selection_rate, margin, aim, threshold if is_search else None)
    template, labels = prepare(stated, labels, task or infer_task(labels, stated, loss), threshold, loss, power)
    template.set_params(estimator=estimator, monotone=monotone, causal_model=causal_model, random_state=seed)
    template.set_params(reference=reference)
    with collected_notices() as notices, serial_algebra():
        setup = _setup(template, X, labels, sample_weight, in_service)
        if setup.in_service and (read := setup.in_service.ignored_but_read(setup.whole)):
            setup = _setup(_withholding(template, read, blind=blind), X, labels, sample_weight, in_service)
        setup = replace(setup, aim=aim, stated_margin=margin, worth=_worth(profit, setup, X, sample_weight))
        _check_margin(setup)
        if cuts_by_rate := is_search or selection_rate is not None:
            _directed(setup.rule)
        _check_decisions(setup, selection_rate)
        contest = contest_of(setup, names, selection_rate, blind=blind)
        splits, confirming = _splits(setup, int(folds), is_search=is_search)
        contest.run(splits)
        data = findings_of(contest, int(folds))
        data["search"] = confirming and picking.conclude(contest, data["candidates"], confirming)
    options: dict[str, Any] = {"methods": names, "estimator": estimator}
    options |= {"monotone": monotone, "blind": blind or None, "selection_rate": selection_rate}
    options |= {"margin": margin if is_search else None, "causal_model": causal_model, "task": task}
    options |= {"loss": None if loss == "auto" else loss, "power": power}
    options |= {"reference": reference, "aim": None if aim == "impact_ratio" else aim}
    options |= {"threshold": threshold, "folds": folds, "random_state": seed}
    data |= {"notices": notices, "provenance": _provenance(setup, options)}
    return Comparison(data, setup, list(contest.trials), contest.selection_rate if cuts_by_rate else None)


def _setup(template: FairClassifier | FairRegressor, X: Any, y: Any, sample_weight: Any, in_service: Any) -> Setup:
    """The one place where the user's table becomes training data."""
    X, labels, weight = template.weighted_rows(X, y, sample_weight, allow_missing=True)
    whole = TrainingData.of(X, labels, template.assumptions, template.causal_model, template.random_state, weight)
    outcomes, known = filled(labels)
    target = template.target_of(whole, outcomes, weight)
    if isinstance(template, FairRegressor):  # so that no fold chooses another
        template.set_params(**as_settings(template.loss_, template.power_))
    report_leaks(whole.table, target)
    checked_monotone("blind", template.monotone, whole.table.schema)
    rule = _rule_of(template)
    serving = (
        None
        if in_service is None
        else InService.of(in_service, whole, labels, target.values, weight, _directed(rule), target.loss.is_log)
    )
    return Setup(
        whole, labels, target.values, weight, template, rule, serving, target.loss.skills, replace(target, known=known)
    )


def _worth(profit: Any, setup: Setup, X: Any, sample_weight: Any) -> Floats | None:
    """What approving each row gained or lost."""
    if profit is None:
        return None
    if not isinstance(profit, tuple | list) or len(profit) != 2 or len(_directed(setup.rule).classes) != 2:
        raise FairtwinError("profit is a pair, (gain, loss), and needs a target with a good class and a bad one.")
    weight = read_weights(sample_weight, X)
    kept = slice(None) if weight is None else np.flatnonzero(weight)
    rows = len(frames.as_frame(X))
    amounts = (np.full(rows, each) if np.isscalar(each) else each for each in profit)
    gain, loss = (as_numbers(aligned(each, X, "profit"))[kept] for each in amounts)
    is_good = setup.truth == setup.rule.counted
    if not (np.where(is_good, gain, loss)[setup.has_outcome] >= 0).all():
        raise DataError(
            "A good loan's gain and a bad one's loss are amounts, none blank or negative. Write a loss as positive."
        )
    return np.where(is_good, gain, -loss)


def _check_margin(setup: Setup) -> None:
    if setup.margin.is_of_profit and setup.worth is None:
        raise FairtwinError(
            "A margin in percent is a share of profit. State `profit` (--gain and --loss-given-default)."
        )
    if setup.margin.is_of_profit and not setup.has_outcome.all():
        raise FairtwinError(
            "A candidate approves some people who have no outcome, so its profit is not known. State the margin in AUC."
        )


def _withholding(template: Any, read: list[str], *, blind: bool) -> Any:
    """Twins must change what the model in service reads, or it would look fair. The candidates still do without it."""
    stated = template.assumptions
    if not (blind or stated.probabilities):
        raise FairtwinError(
            f"The model in service reads {listing(read)}, which the candidates may not, and only a blind search can "
            "judge that. Make it one (--blind), or neither ignore that nor leave it out of --only."
        )
    notify(f"No candidate reads {listing(read)}. The model in service does, so that counts in its gap.")
    ignored = tuple(name for name in stated.ignore if name not in read)
    return template.set_params(assumptions=replace(stated, ignore=ignored), without=tuple(read))


def _rule_of(template: FairClassifier | FairRegressor) -> DecisionRule:
    if isinstance(template, FairRegressor):
        high = template.high_is_good
        return DecisionRule("", False, None, (), None if high is None else int(high))
    labels, good = tuple(template.classes_.tolist()), template.favourable_
    threshold = float(template.threshold) if len(labels) == 2 else None
    return DecisionRule("", True, threshold, labels, None if good is None else labels.index(good))


def _directed(rule: DecisionRule) -> DecisionRule:
    if rule.favourable is None:
        raise FairtwinError(
            "Nothing says which outcome is good, so nobody can be said to be selected. "
            'State `favourable` (--favourable) as the good label, or as "low" or "high".'
        )
    return rule


def _check_decisions(setup: Setup, rate: float | None) -> None:
    """A model in service that gives only decisions could select another share only by lot."""
    if setup.in_service is None or setup.in_service.is_graded:
        return
    own = setup.in_service.own_rate(setup.whole.table, setup.weight)
    if rate is not None and abs(rate - own) > NOTABLE_MISS:
        raise FairtwinError(
            f"The model in service gives only decisions, and selects {own:.1%}, so it cannot be cut off at {rate:.1%}. "
            "Leave the selection rate out, or give a model that scores."
        )
    notify("The model in service gives only decisions, so every figure of every candidate is of its decisions too.")


def _splits(setup: Setup, folds: int, *, is_search: bool) -> tuple[list[Split], Split | None]:
    """The folds and, for a search, all of their rows beside those that confirm its pick."""
    whole, everyone = setup.whole, np.arange(len(setup.truth))
    members, confirming = whole.groups.of(whole.table.values), None
    deal = partial(validation_folds, seed=whole.seed, classify=bool(setup.rule.classes))
    strata = np.where(setup.has_outcome, setup.truth, -1)
    if is_search:
        kept = deal(members, strata, picking.CONFIRMING_ONE_IN, person=whole.table.person) == 0
        _check_folds(members, np.where(kept, 0, NEVER_HELD), 1)
        confirming = everyone[~kept], everyone[kept]
    used = confirming[0] if confirming else everyone
    fold_of = deal(members[used], strata[used], folds, person=persons_at(whole.table.person, used))
    _check_folds(members[used], fold_of, folds)
    counts = np.bincount(
        members[used][one_row_each(persons_at(whole.table.person, used), members[used])],
        minlength=len(whole.groups.counts),
    )
    # The judge learns each half of a fold from the other half.
    if few := [whole.groups.name(group) for group in whole.groups.seen if counts[group] < 2 * folds * SMALL_GROUP]:
        notify(
            f"The judge learns {listing(few)} from under {SMALL_GROUP} rows at a time, "
            "so every gap is rough, and may be too high or too low."
        )
    return [(used[fold_of != number], used[fold_of == number]) for number in range(folds)], confirming


def _check_options(task: object, folds: object, rows: int) -> None:
    if task is not None and task not in get_args(Task):
        raise FairtwinError(f"task must be one of {listing(get_args(Task))}, and is {task!r}.")
    if not isinstance(folds, Integral) or int(folds) < 2:
        raise FairtwinError(f"folds must be a whole number of at least 2, and is {folds!r}.")
    if rows < LEAST_ROWS * int(folds):
        raise DataError(
            f"Each fold needs at least {LEAST_ROWS} rows, and the table has {rows:,} for {folds} folds. "
            "Add more people, or use fewer folds."
        )


def _check_shares(selection_rate: object, margin: object, aim: object, threshold: float | None) -> None:
    check_selection_rate(selection_rate)
    Margin.stated(margin, "")
    if aim not in get_args(Aim):
        raise FairtwinError(f"aim must be one of {listing(get_args(Aim))}, and is {aim!r}.")
    if threshold is not None:
        raise FairtwinError("A search cuts every model off at one `selection_rate`. Give that, and no `threshold`.")


def _check_folds(members: Integers, fold_of: Integers, folds: int) -> None:
    if all(len(np.unique(members[fold_of == number])) < 2 for number in range(folds)):
        raise DataError("No two groups have rows to hold out, so no gap can be judged. Add people of another group.")
    if np.bincount(fold_of[fold_of != NEVER_HELD], minlength=folds).min() < LEAST_ROWS // 2:
        raise DataError("Most rows are alone in their class or group, so too few can be held out. Merge rare ones.")


def _provenance(setup: Setup, options: dict[str, Any]) -> dict[str, Any]:
    contents = {
        "table": np.hstack([*setup.whole.table.values.values(), setup.outcomes[:, None]]).tobytes(),
        "assumptions": setup.whole.stated.to_toml().encode(),
    }
    arguments = "X, y, assumptions"
    if setup.in_service:
        arguments += ", in_service=model"
        contents["scores in service"] = setup.in_service.own(setup.whole.table).score.tobytes()
    if setup.worth is not None:
        arguments += ", profit=(gain, loss)"
        contents["gains and losses"] = setup.worth.tobytes()
    if setup.sample_weight is not None:
        arguments += ", sample_weight=weights"
        contents["weights"] = setup.sample_weight.tobytes()
    return provenance("compare", arguments, options, contents, seed=setup.whole.seed)
