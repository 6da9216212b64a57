"""An audit in plain sentences: the report's first screen, and what the command line prints."""

from collections.abc import Iterator

from fairtwin.report.wording import (
    RATIO,
    SHARE,
    Data,
    Unit,
    counted,
    excludes_zero,
    group_name,
    quoted,
    series,
    visible,
)

MOST_NAMED = 3
CANCELLED = 0.25  # parts count as cancelling when their sum is at most this share of their sizes


def findings(data: Data) -> list[str]:
    """What the audit in `data` found, with any failed check first."""
    return [*failures(data), *stand_in(data), *(text for _, text in answers(data))]


def failures(data: Data) -> list[str]:
    return [
        visible(f"A check failed ({check['name']}), so the figures may mislead. {check['finding']}")
        for check in _checks(data, "failed")
    ]


def stand_in(data: Data) -> list[str]:
    found = data["model"]["stand_in"]
    if not found:
        return []
    match = (
        f"it matches {SHARE.full(found['fidelity'])} of the recorded decisions"
        if found["measure"] == "agreement"
        else f"its R squared is {RATIO.full(found['fidelity'])}, where 1 is a perfect match"
    )
    return [
        f"No model was given, so the findings describe a stand-in fitted to imitate {quoted(found['column'])}. "
        f"On rows that it had not seen, {match}."
    ]


def answers(data: Data) -> list[tuple[str, str]]:
    """Each question that the audit can answer, with its answer."""
    parts = {
        "How many": _decisions(data),
        "Who": _who(data),
        "How much": _score_gap(data),
        "Through what": _routes(data),
        "How sure": _confidence(data),
    }
    return [(question, text) for question, sentences in parts.items() if (text := " ".join(sentences))]


def score_unit(data: Data) -> Unit:
    return Unit.of_score(is_chance=data["model"]["is_chance"], spread=data["score_spread"])


def _decisions(data: Data) -> Iterator[str]:
    rate, whose = data["flip_rate"], "the stand-in's " if data["model"]["stand_in"] else ""
    other = "the other group" if len(data["twins"]) == 2 else "another group"
    if rate is None:
        yield "The score has no cut-off, so there are no decisions to compare. Set a threshold to count them."
    elif rate["estimate"] == 0:
        yield f"None of {whose or 'the '}{data['rows']:,} decisions would have differed had the person been in {other}."
        yield f"Among people like these, the share could still be up to {SHARE.number(rate['high']).lstrip('<')}."
    else:
        people = float(f"{rate['estimate'] * data['rows']:.2g}")
        count = f"about {people:,.0f}" if people >= 1 else "fewer than 1"
        averaged = ", averaged over the other groups" * (len(data["twins"]) > 2)
        yield f"{SHARE.number(rate['estimate'])} of {whose}decisions would have differed had the person been in {other}"
        yield f"(95% interval {SHARE.interval(rate)}). That is {count} of {data['rows']:,}{averaged}."
        if not excludes_zero(rate):
            yield "The interval reaches zero, so there may be none."


def _who(data: Data) -> Iterator[str]:
    rows = [row for row in data["twins"] if not row["small"]] or data["twins"]
    if data["flip_rate"] is None:
        yield from _who_by_score(data, rows)
        return
    outcomes = {
        "would_gain": "gain most in another group: {} miss the favourable decision, but their twin gets it.",
        "would_lose": "lose most: {} get the favourable decision, but their twin does not.",
    }
    for key, outcome in outcomes.items():
        row = max(rows, key=lambda row: row[key]["low"])  # so that a noisy group does not lead by chance
        if excludes_zero(row[key]) and excludes_zero(data["flip_rate"]):
            yield f"People in {_name(row)} would {outcome.format(SHARE.number(row[key]['estimate']))}"


def _who_by_score(data: Data, rows: list[Data]) -> Iterator[str]:
    for pick, sign, direction in ((max, 1, "higher"), (min, -1, "lower")):
        row = pick(rows, key=lambda row: row["shift"]["estimate"])
        if excludes_zero(row["shift"]) and sign * row["shift"]["estimate"] > 0:
            size = score_unit(data).amount(abs(row["shift"]["estimate"]))
            yield f"People in {_name(row)} would on average score {size} {direction} in another group."


def _score_gap(data: Data) -> Iterator[str]:
    gap, model, unit = data["twin_gap"], data["model"], score_unit(data)
    whose = "The stand-in's" if model["stand_in"] else "The"
    scale = "in percentage points" if model["is_chance"] else f"with a spread of {unit.number(data['score_spread'])}"
    yield f"{whose} score is {visible(model['score'])}, {scale}."
    if not model["higher_is_better"]:
        yield "A lower score is better."
    if gap["estimate"] == 0:
        yield "Every person got the same score as their twins."
        return
    yield f"A person and their twin differ by {unit.full(gap)} on average."
    if (classes := len(model["classes"])) > 2:
        yield f"That counts chance that moves between any of the {classes} classes."
    if not excludes_zero(gap):
        yield "The interval reaches zero, so this may be only the audit's own error."


def _routes(data: Data) -> Iterator[str]:
    small = [row["group"] for row in data["twins"] if row["small"]]
    gaps = [gap for gap in data["gaps"] if gap["group"] not in small] or data["gaps"]
    if not gaps:
        return
    # Parts can cancel, so the group to describe is the one with the most in unfair parts, whatever its gap.
    gap = max(gaps, key=lambda gap: (sum(abs(p["estimate"]) for p in _suspect(data, gap)), abs(gap["estimate"])))
    unit, parts, reference = score_unit(data), _suspect(data, gap), quoted(group_name(gap["reference"]))
    if excludes_zero(gap):
        side = "below" if gap["estimate"] < 0 else "above"
        yield f"The mean score of {_name(gap)} is {unit.amount(abs(gap['estimate']))} {side} that of {reference}."
    else:
        yield f"The mean scores of {_name(gap)} and {reference} do not clearly differ."
    if not parts:
        yield "No part that counts as unfair is clearly different from zero."
        return
    named = series([_route(part, unit.change) for part in parts[:MOST_NAMED]])
    largest = "largest " * (len(parts) > MOST_NAMED)
    subject = "parts that count as unfair come" if parts[1:] else "part that counts as unfair comes"
    yield f"The {largest}{subject} {named}."
    if abs(sum(part["estimate"] for part in parts)) <= CANCELLED * sum(abs(part["estimate"]) for part in parts):
        yield "The parts largely cancel on average. Whether they do for each person shows in the gap between twins."


def _suspect(data: Data, gap: Data) -> list[Data]:
    """The parts of a gap that are at least partly unfair and clearly not zero, largest first."""
    parts = (part for part in data["paths"] if part["group"] == gap["group"] and part["status"] != "allowed")
    clear = (part for part in parts if excludes_zero(part) and (part["is_column"] or part["through"] == "direct"))
    return sorted(clear, key=lambda part: -abs(part["estimate"]))


def _route(part: Data, unit: Unit) -> str:
    way = f"through {quoted(part['through'])}" if part["is_column"] else "directly from the group"
    return f"{way} ({unit.amount(part['estimate'])}{', partly allowed' * (part['status'] == 'mixed')})"


def _confidence(data: Data) -> Iterator[str]:
    counts = {word: len(_checks(data, word)) for word in ("passed", "warning", "failed")}
    yield f"{counts['passed']} of {counted(sum(counts.values()), 'check')} passed."
    if counts["warning"]:
        names = series([quoted(check["name"]) for check in _checks(data, "warning")])
        yield f"{'There is a warning' if counts['warning'] == 1 else 'There are warnings'} from {names}."
    if small := sum(row["small"] for row in data["twins"]):
        yield f"{counted(small, 'group is', 'groups are')} too small for firm figures."
    if not data["graph"]["stated"]:
        yield "No graph of causes was stated, so one was filled in."
    yield "Every figure about twins rests on the stated assumptions, and no interval covers their being wrong."


def _checks(data: Data, status: str) -> list[Data]:
    return [check for check in data["checks"] if check["status"] == status]


def _name(row: Data) -> str:
    return quoted(group_name(row["group"]))
