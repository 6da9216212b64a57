"""A comparison in plain sentences and a plain table: the report's first screen, and what is printed."""

from collections.abc import Iterator

from fairtwin.report.wording import SHARE, Data, Unit, quoted, series, visible

FINE, WHOLE_SHARE = Unit(3), Unit(0, 100, sign="%")
TABLE_KEY = "* A baseline, which is not fair. On the front, no other is both more accurate and smaller in gap."
HEADINGS = {"accuracy": "Accuracy", "auc": "AUC", "rmse": "RMSE", "r2": "R squared"}


def gap_unit(data: Data) -> Unit:
    return Unit.of_score(is_chance=data["task"] == "classification", spread=data["constant_guess"])


def columns(data: Data) -> list[tuple[str, str, Unit]]:
    """The key, heading and unit of each figure that has an interval. The first is the chart's measure."""
    gap, units = gap_unit(data), {"accuracy": SHARE, "rmse": gap_unit(data)}
    skill = [(key, HEADINGS[key], units.get(key, FINE)) for key in data["measures"]]
    flips = [("flip_rate", "Flip rate", SHARE)] * (data["task"] == "classification")
    return [*skill, ("twin_gap", f"Twin gap, {gap.word}" if gap.word else "Twin gap", gap), *flips]


def text_table(data: Data) -> tuple[list[str], list[list[str]]]:
    shown = columns(data)
    header = ["Method", *(heading for _, heading, _ in shown), "Gap left", "Needs group", "Front"]
    rows = [
        [
            row["name"] + "*" * row["baseline"],
            *(unit.number(row[key]["estimate"]) if row[key] else "n/a" for key, _, unit in shown),
            "n/a" if row["gap_left"] is None else WHOLE_SHARE.number(row["gap_left"]),
            "yes" if row["needs_protected"] else "no",
            "yes" * row["pareto"],
        ]
        for row in data["candidates"]
    ]
    return header, rows


def findings(data: Data) -> list[str]:
    return [*failures(data), *(text for _, text in answers(data))]


def failures(data: Data) -> list[str]:
    return [visible(f"{quoted(each['name'])} could not run. {each['reason']}") for each in data["failed"]]


def answers(data: Data) -> list[tuple[str, str]]:
    parts = {
        "Doing nothing": _reference(data),
        "With the group": _smallest_gap(data, needs_protected=True),
        "Without it": _smallest_gap(data, needs_protected=False),
        "How sure": _confidence(data),
    }
    return [(question, text) for question, sentences in parts.items() if (text := " ".join(sentences))]


def _reference(data: Data) -> Iterator[str]:
    row = next(row for row in data["candidates"] if row["method"] == "unconstrained")
    gap = gap_unit(data).full(row["twin_gap"])
    yield f"An unconstrained model has {_skill(data, row)}, and its scores for a person and their twin differ by {gap}."
    yield from _flips(row)
    if row["gap_left"] is None:
        yield "That gap cannot be told from the judge's own error, so this table cannot show which method is fairer."


def _smallest_gap(data: Data, *, needs_protected: bool) -> Iterator[str]:
    rows = [row for row in data["candidates"] if row["needs_protected"] == needs_protected and not row["baseline"]]
    if not rows:
        return
    best, unit = rows[0], gap_unit(data)
    which = "read the protected columns" if needs_protected else "score without the protected columns"
    opening = f"Of the methods that {which}, baselines aside, {quoted(best['name'])} has the smallest gap:"
    if len(rows) == 1:
        opening = f"{quoted(best['name'])}, which {'needs' if needs_protected else 'scores without'} "
        opening += "the protected columns, has a gap of"
    left = "" if best["gap_left"] is None else f", or {WHOLE_SHARE.number(best['gap_left'])} of the unconstrained one"
    yield f"{opening} {unit.full(best['twin_gap'])}{left}. It has {_skill(data, best)}."
    yield from _flips(best)
    measure, _, form = columns(data)[0]
    guess = data["constant_guess"]
    if best[measure]["high"] >= guess if measure == "rmse" else best[measure]["low"] <= guess:
        yield f"It is not clearly more accurate than one guess for everyone ({form.number(guess)})."
    if close := [quoted(row["name"]) for row in rows[1:] if row["twin_gap"]["low"] <= best["twin_gap"]["high"]]:
        yield f"The gap's interval overlaps that of {series(close)}."


def _confidence(data: Data) -> Iterator[str]:
    yield (
        "The judge's twins are estimates, which puts a floor under every gap: even a perfectly fair model would "
        "show one. The low end of each interval allows for that, and a low end of zero does not show that a model "
        "is fair."
    )
    if own := dict.fromkeys(quoted(row["method"]) for row in data["candidates"] if row["without_estimator"]):
        yield f"Your estimator is not used by {series(list(own))}, which can only fit a built-in model."


def _skill(data: Data, row: Data) -> str:
    measure, _, unit = columns(data)[0]
    return f"an {'RMSE' if measure == 'rmse' else measure} of {unit.number(row[measure]['estimate'])}"


def _flips(row: Data) -> Iterator[str]:
    if row["flip_rate"]:
        yield f"{SHARE.number(row['flip_rate']['estimate'])} of its decisions would differ for a twin."
