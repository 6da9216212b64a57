"""A search for a less discriminatory alternative, in plain sentences and a plain table."""

from collections.abc import Iterator

from fairtwin.report.compare_figures import (
    FINE,
    RANK_GAP,
    WHOLE_SHARE,
    Column,
    number,
    row_named,
    skill,
    skill_column,
)
from fairtwin.report.wording import POINTS, RANKS, SHARE, Data, Unit, counted, excludes_zero, group_name, quoted, series

REFERENCE_RATIO = ("reference_ratio", "Impact ratio", FINE)
BAD_RATE = ("bad_rate", "Bad rate", Unit(2, 100, sign="%"))
OBJECTIONS = {
    "chance": "The gain could be chance. More rows may confirm it; trying other seeds until one does proves nothing.",
    "other rates": "The gain is lost at a nearby selection rate.",
    "rank gap": "Its rank gap is clearly larger.",
    "another group": "Another group is clearly worse off.",
    "cost": "It costs clearly more than the margin, or is no better than a guess.",
    "failure": "",
}


def columns(data: Data) -> list[Column]:
    """The figures that decide the pick, and what it costs."""
    first = data["candidates"][0]
    found = [skill_column(data), *[REFERENCE_RATIO] * bool(first["ratios"]), RANK_GAP]
    found += [BAD_RATE] * bool(first.get("bad_rate"))
    if profit := first.get("profit"):
        found.append(("profit", "Profit a loan", Unit.of_score(is_chance=False, spread=abs(profit["estimate"]) or 1)))
    return found


def harmed(data: Data) -> str:
    """Whose impact ratio the search is about."""
    if not (ratios := data["candidates"][0]["ratios"]):
        return ""
    group, control = (quoted(group_name(ratios[0][key])) for key in ("group", "control"))
    return f"The impact ratio is the selection rate of {group} over that of {control}."


def margin(data: Data) -> str:
    return _amount(data, data["search"]["margin"])


def _amount(data: Data, size: float) -> str:
    is_profit = data["search"]["margin_of"] == "profit_share"
    return f"{100 * size:.3g}% of the profit" if is_profit else f"{size:.3g} of the {skill_column(data)[1]}"


def reference_name(data: Data) -> str:
    return "the model in service" if data["reference"] == "in_service" else "the ordinary model"


def verdict(data: Data, row: Data) -> str:
    if row["name"] == data["reference"]:
        return "reference"
    return "the pick" if row["name"] == data["search"]["pick"] else row["verdict"]


def in_order(data: Data) -> list[Data]:
    """The reference, and then the candidates by what the search aims at, best first."""
    rows = data["candidates"]
    if data["search"]["aim"] == "impact_ratio":
        rows = sorted(rows, key=lambda row: -(row["reference_ratio"] or {"estimate": 0})["estimate"])
    return sorted(rows, key=lambda row: row["name"] != data["reference"])


def text_table(data: Data) -> tuple[list[str], list[list[str]]]:
    shown = columns(data)
    rows = [
        [row["name"], *(number(row[key], unit) for key, _, unit in shown), verdict(data, row)] for row in in_order(data)
    ]
    return ["Model", *(heading for _, heading, _ in shown), "Verdict"], rows


def headline(data: Data) -> str:
    found = data["search"]
    within = f"within {margin(data)} of {reference_name(data)}"
    what = "A less discriminatory alternative" if found["less_discriminatory"] else "A model with a smaller rank gap"
    return {
        "confirmed": f"{what} was found and confirmed: {quoted(found['pick'])}.",
        "unconfirmed": f"The search picked {quoted(found['pick'])}, but could not confirm it.",
        "inconclusive": "The search is inconclusive. It picked nothing, and cannot show that there is nothing to find.",
        "none": f"No candidate was both clearly fairer and {within}.",
    }[found["outcome"]]


def answers(data: Data) -> dict[str, Iterator[str]]:
    return {
        "In service" if data["reference"] == "in_service" else "Reference": _reference(data),
        "Tried": _tried(data),
        "The pick": _pick(data),
        "On new rows": _confirmation(data),
        "At other rates": _nearby(data),
        "Its reasons": _directions(data),
        "Not known": _unbooked(data),
        "At a higher cost" if data["search"]["pick"] else "The nearest": _nearest(data),
        "Take care": _doubts(data),
    }


def _reference(data: Data) -> Iterator[str]:
    row, name = row_named(data["candidates"], data["reference"]), reference_name(data)
    if data["reference"] != "in_service":
        yield "No model in service was given, so an ordinary model without the protected columns stands in for it."
    yield f"{name.capitalize()} has {series([skill(data, row), *_fairness(row)])}."
    yield from filter(None, [harmed(data)])
    if row["needs_protected"]:
        yield "It reads the protected columns."
    if row["gap_left"] is None:
        yield "Its rank gap cannot be told from the judge's own error."


def _tried(data: Data) -> Iterator[str]:
    rows, found = [row for row in data["candidates"] if not row["baseline"]], data["search"]
    used = data["rows"] - found["confirming_rows"]
    blind = "" if any(row["needs_protected"] for row in rows) else " that never read the group"
    yield f"The search tried {counted(len(rows), 'candidate')}{blind}, on {counted(used, 'person', 'people')}."
    if not found["estimator"] and all(row["method"] == "blind" for row in rows):
        yield "All are scorecards: no booster's settings were tried."
    if dropped := max((row["without"] for row in rows), key=len, default=None):
        yield f"The strongest drivers of the gap, dropped in turn, were {series([quoted(name) for name in dropped])}."


def _pick(data: Data) -> Iterator[str]:
    if name := data["search"]["pick"]:
        row = row_named(data["candidates"], name)
        yield f"In the search, against {reference_name(data)}, {quoted(name)} {_changes(data, row)}."
        if row["needs_protected"]:
            yield "It reads the protected columns."


def _confirmation(data: Data) -> Iterator[str]:
    found = data["search"]
    if found["pick"]:
        rows = [row for row in found["confirmation"] if row["name"] == found["pick"]]
        did = _changes(data, rows[0]) if rows else "could not be fitted"
        yield f"On {counted(found['confirming_rows'], 'person', 'people')} whom the search never used, it {did}."
        if row := _overall(data):
            yield f"On all {data['rows']:,}, each scored by a fit that never saw them, it has {series(_fairness(row))}."
            if change := row["difference"].get("reference_ratio"):
                yield f"That ratio changes by {FINE.change.full(change)}."
        if found["objections"]:
            yield "That does not confirm it."
            yield from filter(None, (OBJECTIONS[each] for each in found["objections"]))
        elif not found["less_discriminatory"]:
            yield "No higher impact ratio was confirmed, so it is not shown to be less discriminatory."


def _overall(data: Data) -> Data | None:
    return next((row for row in data["search"]["overall"] if row["name"] == data["search"]["pick"]), None)


def _nearby(data: Data) -> Iterator[str]:
    for each in (_overall(data) or {"nearby": []})["nearby"]:
        before, after = (number(each[key], FINE) for key in ("before", "ratio"))
        yield f"With {WHOLE_SHARE.number(each['selection_rate'])} selected, the ratio goes from {before} to {after}."


def _directions(data: Data) -> Iterator[str]:
    found = data["search"]
    if held := found["pick"] and row_named(data["candidates"], found["pick"])["monotone"]:
        names = series([quoted(name) for name in held])
        yield f"The pick is held monotone in {names}, whose points ran against the plain relation to the outcome."
    if found["wrong_way"]:
        ways = [f"{'falls' if sign > 0 else 'rises'} with {quoted(name)}" for name, sign in found["wrong_way"].items()]
        yield f"The pick's score {series(ways)}, against the plain relation to the outcome, so the reasons"
        yield "that it gives refused people may read oddly. To forbid that, state `monotone` and search again."


def _unbooked(data: Data) -> Iterator[str]:
    if not data["without_outcome"]:
        return
    yield f"There is no outcome for {counted(data['without_outcome'], 'person', 'people')}. Selection is measured on"
    yield "everyone, and accuracy and the bad rate only on the rest. That flatters any model that differs from the one"
    yield "that booked the loans: it is credited for bad loans that it drops, and not charged for those that it adds."
    if row := _overall(data):
        yield f"Of those whom the pick approves, {SHARE.number(row['approved_unknown'])} have no outcome."


def _nearest(data: Data) -> Iterator[str]:
    if name := data["search"]["nearest"]:
        row = row_named(data["candidates"], name)
        yield f"Of the fairer candidates beyond the margin, {quoted(name)} costs least. It {_changes(data, row)}."


def _doubts(data: Data) -> Iterator[str]:
    found = data["search"]
    if found["outcome"] == "none":
        size = found["worthwhile"]
        gain = f"{size:g} in impact ratio" if found["aim"] == "impact_ratio" else f"{RANKS.amount(size)} in rank gap"
        yield (
            f"Within the margin, the intervals rule out a gain of {gain} for these candidates, unless something else "
            "gets worse. A smaller gain may exist, and this does not clear the model."
        )
    if found["shortfall"]:
        yield (
            f"Even with no limit on its gap, the best candidate is short by {_amount(data, found['shortfall'])}. "
            f"If the model in service was trained on these people, its accuracy here is "
            "too high, and every cost is overstated: search again on people it never saw. Otherwise it may have "
            "learned from more rows or other columns."
        )
    reasons = {
        "unmatched": "That shortfall may be all that keeps a fairer candidate out of the margin.",
        "no skill": "No candidate is clearly better than a guess. Search again with more rows.",
        "few rows": "The intervals leave room for a much fairer model within the margin. Search again with more rows.",
        "failures": "Some candidates could not run.",
    }
    yield from (reasons[doubt] for doubt in found["doubts"])
    if found["unrated"]:
        yield f"The impact ratio leaves out {counted(found['unrated'], 'group')} with too few people for a rate."


def _fairness(row: Data) -> list[str]:
    ratio = [f"an impact ratio of {FINE.full(row['reference_ratio'])}"] if row["reference_ratio"] else []
    return [*ratio, f"a rank gap of {RANKS.full(row['rank_gap'])}"]


def _changes(data: Data, row: Data) -> str:
    parts = []
    for key, heading, unit in columns(data):
        name, change = heading if heading in ("AUC", "R squared", "Gini") else heading.lower(), row["difference"][key]
        unit = POINTS if key == "bad_rate" else unit
        if change:
            clear = "" if excludes_zero(change) else ", which could be chance"
            interval = f"95% interval {unit.change.interval(change)}{clear}"
            parts.append(f"the {name} by {unit.change.amount(change['estimate'])} ({interval})")
    return f"changes {series(parts)}"
