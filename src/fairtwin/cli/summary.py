"""What `fit` prints. Other commands can show the columns, groups and edges in the same way."""

from datetime import date, timedelta
from shlex import quote

from fairtwin.assumptions import Assumptions
from fairtwin.causal.structure import Structure
from fairtwin.cli.printing import say, show_table
from fairtwin.comparison.held_out import HeldOut
from fairtwin.errors import listing
from fairtwin.estimators.predictors import FairClassifier, FairRegressor
from fairtwin.jobs.fit import Training
from fairtwin.methods import METHODS, method_name
from fairtwin.methods.constrained.search import TOLERANCE
from fairtwin.tables.columns import Column
from fairtwin.tables.groups import Groups
from fairtwin.tables.schema import Schema

LEVELS_WIDTH = 28
ALMOST_ALL = 0.97
MEASURES = {"rank_gap": "Rank gap", "accuracy": "Accuracy", "auc": "AUC", "rmse": "RMSE", "r2": "R squared"}
MEASURES |= {"deviance_explained": "Deviance explained", "gini": "Gini"}


def show_training(training: Training, exposure: str | None = None) -> None:
    model = training.model
    if model.tolerance_ is not None:
        say(_tolerance_line(model))
    show_columns(model.schema_, model.structure_, model.assumptions)
    show_groups(model.groups_)
    if model.assumptions.probabilities:
        say("The groups were drawn from their probabilities and each row. The model needs neither to score.")
    show_edges(model.structure_, training.guessed_order)
    for name, sources in training.derived.items():
        say(f"{name!r} is taken to be derived from {listing(sources)}, and is worked out again for each twin.")
    say(*_target_lines(training, exposure))
    if training.held_out is None:
        say(f"The rank gap is {model.rank_gap_:.3f}. The table is too small to hold rows out and measure accuracy.")
    else:
        _show_held_out(training.held_out, model)
        _show_frontier(model)
    say(*_cautions(model))


def show_columns(schema: Schema, structure: Structure, stated: Assumptions) -> None:
    apart = dict.fromkeys(stated.ignore, "ignored") | dict.fromkeys(stated.probability_columns, "probability")
    rows = [
        (name, "", apart[name], "", "") if name in apart else _column_row(schema[name], structure)
        for name in schema.names
    ]
    show_table(["Column", "Kind", "Role", "Levels or range", "Missing"], rows, text_columns=4)


def show_groups(groups: Groups) -> None:
    rows = [(groups.name(group), f"{groups.counts[group]:,}", f"{groups.shares[group]:.1%}") for group in groups.seen]
    show_table([f"Group ({', '.join(column.name for column in groups.columns)})", "Rows", "Share"], rows)


def show_edges(structure: Structure, guessed_order: list[str]) -> None:
    if len(guessed_order) > 1:
        say(f"Causal order, guessed from the data (state it with --graph): {', '.join(guessed_order)}.")
    edges = "; ".join(f"{cause} -> {effect}" for cause, effect in structure.fair_edges)
    say(f"Edges that count as fair: {edges or 'none'}.")


def _column_row(column: Column, structure: Structure) -> tuple[str, ...]:
    kind = "date" if column.dates else "banded" if column.cuts else column.kind
    values = _levels(column) if column.levels else f"{_value(column.low, column)} to {_value(column.high, column)}"
    if not column.levels and column.missing and column.kind == "constant" and not column.high:
        values = ""  # It may have no values at all.
    return column.name, kind, structure.role(column.name), values, f"{column.missing:,}"


def _levels(column: Column) -> str:
    labels = [str(level) for level in column.levels if level is not None]
    text = (" < " if column.kind == "ordered" else ", ").join(labels)
    # A stated order is there to be checked, so it is shown whole.
    if len(text) <= LEVELS_WIDTH or column.kind == "ordered" or column.cuts:
        return text
    return f"{len(labels):,}: {text}"[: LEVELS_WIDTH - 3] + "..."


def _value(number: float, column: Column) -> str:
    if column.dates:
        return str(date(1970, 1, 1) + timedelta(days=number))
    return f"{number:,.0f}" if 1000 <= abs(number) < 1e15 else f"{number:.4g}"


def _tolerance_line(model: FairClassifier | FairRegressor) -> str:
    why = {
        "stated": "as stated",
        "strength": "which follows from the strength",
        "usual": "the usual one",
        "ratio": "about the gap of a model with no constraint",
        "skill": f"raised from {TOLERANCE:g}, which would keep under two thirds of the mixture's skill",
    }
    return (
        f"Tolerance: {model.tolerance_:.3g}, {why[model.tolerance_basis_ or 'stated']}. The rank gap is "
        f"{model.rank_gap_:.3f}, and at most {model.rank_gap_high_:.3f} given the twins' own error."
    )


def _target_lines(training: Training, exposure: str | None) -> list[str]:
    model = training.model
    dial = "" if model.strength is None else f", at strength {model.strength:g}"
    lines = [f"Task: {training.task} of {model.assumptions.target!r}, by the {model.method} method{dial}."]
    if training.task_in_doubt:
        lines.append("The target is a few whole numbers. If they are classes, pass --task classification.")
    if not isinstance(model, FairClassifier):
        cut = (
            "" if model.cut_off_ is None else f" A cut-off of {model.cut_off_:.6g} selects {model.selection_rate:.1%}."
        )
        power = f", of power {model.power_:g}" * (model.loss_ == "tweedie")
        unit = "" if exposure is None else f" for one unit of {exposure!r}"
        return [*lines, f"The loss is {model.loss_}{power}.", f"`score` is the predicted value{unit}.{cut}"]
    labels = model.classes_.tolist()
    hint = " Change it with --favourable." if model.assumptions.favourable is None else ""
    good = f"The favourable one is {model.favourable_!r}.{hint}"
    good = "Nothing says which is favourable: state it with --favourable." if model.favourable_ is None else good
    rule = f"that label where `score` is over {model.own_threshold:g}" if len(labels) == 2 else "the likeliest label"
    return [
        *lines,
        f"Labels: {listing(labels)}. {good}",
        f"`score` is the probability of {labels[model.scored_class]!r}. `decision` is {rule}.",
    ]


def _cautions(model: FairClassifier | FairRegressor) -> list[str]:
    method = METHODS[method_name(model.method)]
    lines = [] if model.reads_groups_ else ["Scoring does not need the protected columns."]
    if model.impact_ratio_ is not None:
        lines.append(
            f"The lowest impact ratio is {model.impact_ratio_:.3f} on these rows. Expect a little less on new ones."
        )
    lines += [
        f"The score {'falls' if sign > 0 else 'rises'} with {name!r}, against that column's plain relation to the "
        f"outcome, so reasons may read oddly. To forbid that, pass --monotone {quote(f'{name}={sign}')}."
        for name, sign in model.wrong_way_.items()
    ]
    if method.baseline:
        return [*lines, f"This model is not fair: {model.method} is a baseline to compare with. Leave --method out."]
    if not method.search and (model.rank_gap_ or 0) > TOLERANCE:
        lines.append(
            f"People and their twins are still {100 * (model.rank_gap_ or 0):.1f} percentile points apart. "
            f"The default method holds that to {100 * TOLERANCE:g} where it can: leave --method out."
        )
    return [
        *lines,
        "The rank gap rests on this model's own twins. Check it on new rows with `fairtwin audit`.",
        "Observed rates can still differ, through unaffected and allowed columns.",
    ]


def _show_held_out(held: HeldOut, model: FairClassifier | FairRegressor) -> None:
    both, total = (held.fair, held.unconstrained), f"{sum(held.counts.values()):,}"
    rows = [("Rank gap", total, *(f"{each.rank_gap:.3f}" for each in both))]
    what, form, note = "Mean prediction", ",.3f", ""
    if isinstance(model, FairClassifier):
        rows.append(("Decisions that flip", total, *(f"{each.flip_rate:.1%}" for each in both)))
        label = model.classes_.tolist()[model.scored_class]
        what, form = f"Predicted {label!r}" if model.favourable_ is None else "Selection rate", ".1%"
        note = " The unconstrained model is cut off at the same selection rate." * (len(model.classes_) == 2)
    rows += [(MEASURES[key], total, *(f"{each.skill[key]:,.3f}" for each in both)) for key in held.fair.skill]
    for group, count in held.counts.items():
        rates = (f"{each.by_group[group]:{form}}" for each in both)
        rows.append((f"{what}: {model.groups_.name(group)}", f"{count:,}", *rates))
    show_table(["Held out", "Rows", model.method, "Unconstrained"], rows)
    say(f"The rank gap is the mean distance in rank, from 0 to 1, between a person and their twin.{note}")
    shares = held.fair.by_group.values()
    if note and model.selection_rate is None and (min(shares) > ALMOST_ALL or max(shares) < 1 - ALMOST_ALL):
        say("Nearly everyone gets the same decision. To select a given share, pass --selection-rate.")


def _show_frontier(model: FairClassifier | FairRegressor) -> None:
    frontier = model.frontier_.set_index("tolerance")
    if len(frontier.drop_duplicates()) < 2 or frontier["rank_gap"].max() < frontier.index.min():
        return
    rows = [
        (f"--tolerance {tolerance:.3g}", *(f"{value:,.3f}" for value in figures))
        for tolerance, *figures in frontier.itertuples()
    ]
    show_table(["Other choices", *(MEASURES[name] for name in frontier)], rows)
