"""The questions that follow an audit, in sentences: its levels, its outcomes, what it rests on, harm and change."""

from collections.abc import Iterator
from typing import Any

from fairtwin.report.groups import median_side, p_value
from fairtwin.report.scales import ChartScale
from fairtwin.report.wording import (
    MOST_NAMED,
    POINTS,
    RANKS,
    RATIO,
    SHARE,
    Data,
    counted,
    excludes_zero,
    name_of,
    quoted,
    score_unit,
    series,
    visible,
)

MOST_TICKS = 6
_CAUSES = {"model": "the model", "people": "the people in each group", "mix": "the mix of groups"}
_FIGURES = {
    "rank_gap": ("rank gap", RANKS),
    "flip_rate": ("share of decisions that would differ", SHARE),
    "impact_ratio": ("impact ratio", RATIO),
    "scoring_ratio": ("scoring ratio", RATIO),
    "selection_rate": ("selection rate", SHARE),
    "share_of_people": ("share in the table", SHARE),
    "wrongly_refused": ("share wrongly refused", SHARE),
    "wrongly_selected": ("share wrongly selected", SHARE),
    "mean_absolute_error": ("mean error", None),
    "mean_gap": ("mean gap", SHARE),
    "adjusted_mean_gap": ("adjusted mean gap", SHARE),
}
_CHANGES = {
    "stated": "as stated",
    "allowed": "if {} were allowed",
    "not allowed": "if {} were not allowed",
    "affected": "if the group affects {}",
    "all affected": "if the group affects all the unaffected columns",
    "order": "if the causal order is the reverse",
    "pairing afresh": "if twins drew their discrete columns afresh",
    "pairing by rank": "if twins kept their rank among a category's levels",
    "confounded": "if {} of the groups' differences has hidden causes",
    "break-even": "if {} of the groups' differences has hidden causes (break-even)",
    "any pairing": "at least, however twins are paired",
}


def answers(data: Data) -> list[tuple[str, str]]:
    parts = {
        "Outcomes": _outcomes(data),
        "Within levels": _levels(data),
        "Harmed": _harmed(data),
        "Since": _since(data),
        "Rests on": _rests_on(data),
    }
    return [(question, text) for question, sentences in parts.items() if (text := " ".join(sentences))]


def _outcomes(data: Data) -> Iterator[str]:
    rows = data["outcomes"]["groups"] if data["outcomes"] else []
    if not rows:
        return
    is_rate = data["outcomes"]["measure"] == "selection rate"
    unit = (POINTS if is_rate else score_unit(data)).change
    differing = [row for row in rows if "added_gap" in row["clear"]]
    row = max(differing or rows, key=lambda row: max(row["model_gap"]["low"], -row["model_gap"]["high"]))
    model, outcome = (row[key]["estimate"] for key in ("model_gap", "outcome_gap"))
    given, true = ("selection rate", "rate of good outcomes") if is_rate else ("mean score", "mean outcome")
    yield f"Against {name_of(row, 'reference')}, the {given} of {name_of(row)} differs by {unit.amount(model)},"
    yield f"and its {true} by {unit.amount(outcome)}."
    if not differing:
        yield "The two gaps do not clearly differ."
    else:
        whose = "record" if data["model"]["stand_in"] else "model"
        yield f"So the {whose} {_what_it_does(row['model_gap'], row['outcome_gap'])} the outcome's own gap."
    for key, whose in (("wrongly_refused", "good"), ("wrongly_selected", "bad")):
        if clear := [row for row in rows if key in row["clear"]]:
            row = max(clear, key=lambda row: max(row[key]["gap"]["low"], -row[key]["gap"]["high"]))
            yield f"Of those whose outcome was {whose}, {SHARE.number(row[key]['rate'])} of {name_of(row)} were"
            yield f"{key.replace('_', ' ')}, against {SHARE.number(row[key]['reference_rate'])} of"
            yield f"{name_of(row, 'reference')}."


def _what_it_does(model: Data, outcome: Data) -> str:
    if model["estimate"] * outcome["estimate"] < 0 and excludes_zero(model) and excludes_zero(outcome):
        return "reverses"
    return "widens" if abs(model["estimate"]) > abs(outcome["estimate"]) else "narrows"


def misled_by_pooling(data: Data) -> list[Data]:
    return [row for row in (data["across"] or {}).get("groups", ()) if row["pooling"] in ("hides", "reverses")]


def pooling_fault(data: Data, row: Data) -> str:
    return f"Pooling over {quoted(data['across']['column'])} {row['pooling']} a gap."


def pooling(data: Data) -> list[str]:
    """Where the pooled table misleads. These come before it."""
    return [" ".join([pooling_fault(data, row), *_ratios(data, row)]) for row in misled_by_pooling(data)[:MOST_NAMED]]


def _levels(data: Data) -> Iterator[str]:
    rows = [row for row in (data["across"] or {}).get("groups", ()) if row["pooled_ratio"] and row["overall_ratio"]]
    if rows and not pooling(data):
        row = min(rows, key=lambda row: (not row["differs"], row["pooled_ratio"]["high"]))
        yield from _ratios(data, row)
        if row["pooling"] == "creates":
            yield f"So the overall gap comes from where people are in {quoted(data['across']['column'])}."


def _ratios(data: Data, row: Data) -> Iterator[str]:
    across = data["across"]
    rate = across["measure"].replace("scoring rate", f"rate of scoring {median_side(data)} the median")
    yield f"The {rate} of {name_of(row)} is {RATIO.number(row['overall_ratio']['estimate'])} times that of"
    yield f"{name_of(row, 'reference')} overall, and {RATIO.full(row['pooled_ratio'])} with"
    yield f"{quoted(across['column'])} held fixed."
    each = [(part["level"], ratio) for part, ratio in zip(data["by"], row["level_ratios"], strict=True) if ratio]
    if row["differs"] and each:
        # By their near ends, so that a small level does not lead by chance.
        ends = min(each, key=lambda one: one[1]["high"]), max(each, key=lambda one: one[1]["low"])
        low, high = (f"{RATIO.number(ratio['estimate'])} in {quoted(level)}" for level, ratio in ends)
        yield f"It differs among the levels (p-value {p_value(row['p_value'])}): {low}, and {high}."
    elif row["p_value"] is not None:
        yield f"It does not clearly differ among the levels (p-value {p_value(row['p_value'])})."


def _harmed(data: Data) -> Iterator[str]:
    unit = score_unit(data)
    is_amount = bool(data["model"]["amount"]) and not data["model"]["has_decisions"]
    units = "rows" if data["assumptions"].get("person") else "people"
    for row in sorted(data["harmed"] or (), key=lambda row: -row["harmed"])[:MOST_NAMED]:
        yield f"{row['harmed']:,.0f} of the {row['people']:,.0f} {units} in {name_of(row)} would more likely than not"
        better = "done better" if data["model"]["favourable"] is None else "had the favourable decision"
        yield f"have {better} in {name_of(row, 'reference')}."
        if is_amount:
            yield f"Their shortfalls come to {unit.amount(row['shortfall'])} in {visible(data['model']['amount'])}."
            yield f"For the whole group, the cost of closing the gap is {unit.full(row['net_shortfall'])}."
        if row["harmed"] and row["net_shortfall"]["low"] <= 0:
            yield "The group as a whole is not clearly worse off, so the list may be only the audit's own error."


def movement(data: Data, row: Data) -> Data:
    """A row of `since`, with its name and its unit."""
    name, unit = _FIGURES[row["figure"]]
    whose = f" of {name_of(row)}" if row["group"] else f" by {series(list(map(quoted, row['protected'])))}"
    return {**row, "name": name + whose, "unit": unit or score_unit(data)}


def changes(data: Data) -> Iterator[str]:
    """Those for the worse, or else any."""
    rows = data["since"]["figures"]
    shown = [row for row in rows if row["worse"]] or [row for row in rows if row["changed"]]
    for row in (movement(data, row) for row in shown[:MOST_NAMED]):
        yield f"the {row['name']} went from {row['unit'].number(row['then'])} to {row['unit'].amount(row['now'])}"


def _since(data: Data) -> Iterator[str]:
    if not (found := data["since"]):
        return
    rows = found["figures"]
    changed, worse = (sum(row[key] for row in rows) for key in ("changed", "worse"))
    yield f"Since {visible(found['date'])}, {changed or 'none'} of {counted(len(rows), 'figure')} changed beyond"
    if not changed:
        yield "chance."
    else:
        yield f"chance, and {worse or 'none'} for the worse: {series(list(changes(data)))}."
        if found["causes"]:
            yield f"What changed is {series([_CAUSES[cause] for cause in found['causes']])}."
        if found["shifts"] is None and "model" not in found["causes"]:
            yield "The earlier audit has no summary of these columns, so the model and the people cannot be told apart."
        elif not found["causes"]:
            yield "The data do not say whether the model or the people changed."
    yield from map(visible, found["caveats"])


def variation(row: Data) -> str:
    subject = quoted(row["column"]) if row["share"] is None else f"{row['share']:.0%}"
    return _CHANGES[row["change"]].format(subject) + (f" ({row['detail']})" if row["detail"] else "")


def _rests_on(data: Data) -> Iterator[str]:
    if not (found := data["sensitivity"]):
        return
    word = {"pass": "pass", "fail": "failure", "inconclusive": "inconclusive verdict"}[found["verdict"]]
    subject = f"The {word} at {found['limit']:g}"
    if not found["is_decisive"]:
        yield f"{subject} rests on real groups or on a subgroup, which other assumptions here do not measure again."
        return
    # Even a fair model's twins part when they are paired afresh, so that is named last.
    rows = [row for row in found["rows"] if row["overturns"] and row["change"] not in ("confounded", "break-even")]
    rows.sort(key=lambda row: row["change"] == "pairing afresh")
    ways = [f"{variation(row)} ({RANKS.number(row['rank_gap'])})" for row in rows[:MOST_NAMED]]
    ways += [f"in {counted(len(rows) - MOST_NAMED, 'other case')}"] * (len(rows) > MOST_NAMED)
    ways += [variation({**row, "change": "confounded"}) for row in found["rows"] if row["change"] == "break-even"]
    if ways:
        side = "come within" if found["is_over"] else "go over"
        yield f"{subject} rests on the assumptions: the rank gap would {side} the limit {', or '.join(ways)}."
    else:
        yield f"{subject} holds under each other assumption that was tried."
    for row in found["rows"]:
        if row["change"] == "any pairing" and row["worst_slice"] > found["limit"]:
            yield f"However twins are paired, the gap is at least {RANKS.amount(row['worst_slice'])}."


def review_laid_out(data: Data) -> dict[str, Any]:
    """What the page's sections on these questions need."""
    across = data["across"] or {"groups": [], "are_periods": False}
    return {
        "pooling": pooling(data),
        "review_answers": answers(data),
        "variation": variation,
        "movements": [movement(data, row) for row in (data["since"] or {}).get("figures", ())],
        "trends": [_trend(data, row) for row in across["groups"] if across["are_periods"] and any(row["level_ratios"])],
    }


def _trend(data: Data, row: Data) -> Data:
    """A group's ratio in each period, as places in percent. The axis is cut where an interval is very wide."""
    ratios = [ratio for ratio in row["level_ratios"] if ratio]
    top = 1.5 * max(1, *(ratio["estimate"] for ratio in ratios))
    axis = ChartScale(0, 1.06 * min(max(1, *(ratio["high"] for ratio in ratios)), top))
    step = -(-len(data["by"]) // MOST_TICKS)
    points = [
        {
            "x": round(100 * (at + 0.5) / len(data["by"]), 2),
            "label": "" if at % step else part["level"],
            "y": ratio and {end: round(100 - axis.place(value), 2) for end, value in ratio.items()},
        }
        for at, (part, ratio) in enumerate(zip(data["by"], row["level_ratios"], strict=True))
    ]
    return {"row": row, "axis": axis, "points": points}
