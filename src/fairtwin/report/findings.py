"""An audit's findings in plain sentences, for the report and the command line."""

from collections.abc import Iterator

from fairtwin.report import groups, review
from fairtwin.report.premiums import in_money
from fairtwin.report.recorded import least_selected, recorded
from fairtwin.report.routes import main_route, routes
from fairtwin.report.trust import confidence, failures, stand_in
from fairtwin.report.views import own_groups, views
from fairtwin.report.wording import (
    RANKS,
    SHARE,
    Data,
    excludes_zero,
    favourable,
    group_name,
    in_score,
    name_of,
    quoted,
    score_unit,
    size_of,
    visible,
)

LEAST_TOLD = 0.01  # of a rank gap. The clearest of many pairs may clear zero by chance.
WITHHELD = "The gaps between real groups show that. The twins gave less, so their figure is withheld."


def findings(data: Data) -> list[str]:
    """What the audit in `data` found. What was recorded, and any failed check, come first."""
    further = [text for _, text in review.answers(data)]
    if data["attributes"]:
        return [*review.pooling(data), *failures(data), *stand_in(data), *_overview_lines(data), *further]
    leading = [*recorded(data), *review.pooling(data), *failures(data), *stand_in(data)]
    return [*leading, *(text for _, text in answers(data)), *further]


def overview(data: Data) -> list[tuple[str, str]]:
    """Of several protected columns: a few sentences on each, and then what they share."""
    parts = [(", ".join(view["reference"]), _in_brief(view)) for view in views(data)]
    parts += [("Intersections", groups.intersections(data)), ("Reading", _reading(data))]
    parts += [("Groups", groups.who_counts(data)), ("How sure", confidence(data))]
    return [(question, text) for question, sentences in parts if (text := " ".join(sentences))]


def _overview_lines(data: Data) -> Iterator[str]:
    for place, (heading, text) in enumerate(overview(data)):
        yield f"By {quoted(heading)}: {text}" if place < len(data["attributes"]) else text


def _in_brief(data: Data) -> Iterator[str]:
    yield from in_money(data)
    yield from _rates(data)
    rank, flips, under = (
        data["rank_gap"],
        data["flip_rate"],
        "Under the stand-in, t" if data["model"]["stand_in"] else "T",
    )
    if rank is None:
        yield from _rank_gap(data)
        yield from subgroup(data)
        return
    differ = f", and {SHARE.number(flips['estimate'])} of decisions would differ in another group" if flips else ""
    yield f"{under}he rank gap is {RANKS.full(rank)}{differ}."
    yield from _widest_pair(data)
    yield from subgroup(data)
    yield from main_route(data)


def _rates(data: Data) -> Iterator[str]:
    return groups.pay_gap(data) if groups.is_pay(data) else groups.lowest_ratio(data, own_groups(data))


def answers(data: Data) -> list[tuple[str, str]]:
    """Each question that the audit can answer, with its answer."""
    leading = [("How many", _decisions(data)), ("How far", _rank_gap(data))]
    parts = dict(leading if data["model"]["has_decisions"] else leading[::-1]) | {
        "In money": in_money(data),
        "Who": _who(data),
        "Where": subgroup(data),
        "Reading": _reading(data),
        "Through what": routes(data),
        "Rates": iter(()) if data["model"]["stand_in"] and least_selected(data) else _rates(data),
        "Groups": groups.who_counts(data),
        "How sure": confidence(data),
    }
    if data.get("is_part"):  # the overview has said these
        del parts["Reading"], parts["Groups"]
    return [(question, text) for question, sentences in parts.items() if (text := " ".join(sentences))]


def _decisions(data: Data) -> Iterator[str]:
    rate, whose = data["flip_rate"], "the stand-in's " if data["model"]["stand_in"] else ""
    judged = [row for row in data["twins"] if row["judged"]]
    rows = sum(row["count"] for row in judged) if len(judged) < len(data["twins"]) else data["rows"]
    other = "the other group" if len(judged) == 2 else "another group"
    if "flip_rate" in data["withheld"]:
        least = SHARE.number(data["lower_bounds"]["flip_rate"]["low"])
        yield f"At least {least} of decisions would have differed had the person been in {other}."
        yield WITHHELD
    elif rate is None:
        yield "The score has no cut-off, so there are no decisions to compare. Set a threshold to count them."
    elif rate["estimate"] == 0:
        yield f"None of {whose or 'the '}{rows:,} decisions would have differed had the person been in {other}."
        yield f"Among people like these, the share could still be up to {SHARE.number(rate['high']).lstrip('<')}."
    else:
        people = float(f"{rate['estimate'] * rows:.2g}")
        count = f"about {people:,.0f}" if people >= 1 else "fewer than 1"
        averaged = ", averaged over the other groups" * (len(judged) > 2)
        yield f"{SHARE.number(rate['estimate'])} of {whose}decisions would have differed had the person been in {other}"
        yield f"(95% interval {SHARE.interval(rate)}). That is {count} of {rows:,}{averaged}."
        if not excludes_zero(rate) and not hidden_pair(data):
            yield "The interval reaches zero, so there may be none."


def _who(data: Data) -> Iterator[str]:
    rows = [row for row in data["twins"] if not row["small"] and not row["unknown"]] or data["twins"]
    if rows[0]["would_gain"] is None:
        yield from _who_by_score(data, rows) if rows[0]["shift"] else ()
        return
    outcomes = {
        "would_gain": "gain most in another group: {} miss the favourable decision, but their twin gets it.",
        "would_lose": "lose most: {} get the favourable decision, but their twin does not.",
    }
    # By the low end, so that a noisy group does not lead by chance.
    most = {key: max(rows, key=lambda row: row[key]["low"]) for key in outcomes}
    most = {key: row for key, row in most.items() if excludes_zero(row[key]) and excludes_zero(data["flip_rate"])}
    shares = {key: SHARE.number(row[key]["estimate"]) for key, row in most.items()}
    if len(most) == 2 and most["would_gain"] is most["would_lose"]:
        yield f"Decisions change both ways, and most in {name_of(most['would_gain'])}: in another group,"
        yield f"{shares['would_gain']} would gain the favourable decision and {shares['would_lose']} would lose it."
        return
    for key, row in most.items():
        yield f"People in {name_of(row)} would {outcomes[key].format(shares[key])}"


def _who_by_score(data: Data, rows: list[Data]) -> Iterator[str]:
    for pick, sign in ((max, 1), (min, -1)):
        row = pick(rows, key=lambda row: row["shift"]["estimate"])
        if excludes_zero(row["shift"]) and sign * row["shift"]["estimate"] > 0:
            change, higher = in_score(data, row["shift"]["estimate"]), data["model"]["higher_is_better"]
            effect = "" if higher is None else f", which is {'better' if higher == (sign > 0) else 'worse'} for them"
            yield f"People in {name_of(row)} would on average have {change} in another group{effect}."


def _rank_gap(data: Data) -> Iterator[str]:
    rank, gap = data["rank_gap"], data["twin_gap"]
    if rank is None:
        yield f"A person and their twin are at least {RANKS.amount(data['lower_bounds']['rank_gap']['low'])} apart."
        yield WITHHELD
    elif gap["estimate"] == rank["estimate"] == 0:
        among = "" if all(row["judged"] for row in data["twins"]) else " in the groups that are judged"
        yield f"Every person{among} got the same score as their twins."
        if (bound := data["lower_bounds"].get("rank_gap")) and bound["low"] > 0:
            yield "But real groups differ, so the twins may have missed an effect."
    else:
        yield f"The rank gap is {RANKS.full(rank)}: the mean distance between a person and their twin."
        yield f"In score they differ by {score_unit(data).full(gap)}."
        if (classes := len(data["model"]["classes"])) > 2:
            yield f"That counts chance that moves between any of the {classes} classes."
        if not excludes_zero(rank) and not hidden_pair(data):
            yield "The interval reaches zero, so this may be only the audit's own error."
        yield from _widest_pair(data)
    yield from _direct_use(data)


def hidden_pair(data: Data) -> Data | None:
    """Two groups whose gap is clearly larger than the mean over all, or is clear where that mean is not."""
    if not data["pairs"]:
        return None
    pair, whole = max(data["pairs"], key=lambda pair: pair["rank_gap"]["low"]), data["rank_gap"]
    return pair if pair["rank_gap"]["low"] > (whole["estimate"] if excludes_zero(whole) else LEAST_TOLD) else None


def _widest_pair(data: Data) -> Iterator[str]:
    if pair := hidden_pair(data):
        flips = f", and {SHARE.number(pair['flip_rate']['estimate'])} of decisions differ" if pair["flip_rate"] else ""
        yield f"Between {name_of(pair)} and {quoted(group_name(pair['other']))} alone,"
        yield f"the rank gap is {RANKS.full(pair['rank_gap'])}{flips}."


def clearest_subgroup(data: Data) -> Data | None:
    """None if its shift is slight."""
    return next((row for row in data["subgroups"][:1] if size_of(row["shift"])["low"] > LEAST_TOLD), None)


def subgroup(data: Data) -> Iterator[str]:
    if row := clearest_subgroup(data):
        other = name_of(row, "other")
        whom = (
            f"their twins in {other}" if row["source"] == "twins" else f"people in {other} with the same held columns"
        )
        yield f"The gap is clearest for the {row['count']:,} in {name_of(row)} where {visible(row['where'])}."
        side = "below" if data["model"]["higher_is_better"] is None else "worse than"
        yield f"They rank {RANKS.full(size_of(row['shift']))} {side} {whom}."


def _direct_use(data: Data) -> Iterator[str]:
    for key, whose in (("direct_use", ""), ("direct_use_of_unknown", " of those whose group is unknown")):
        if data[key] and data[key]["rank_gap"]["low"] > 0:
            yield f"The model reads the group, which adds {RANKS.full(data[key]['rank_gap'])} to the rank gap{whose}."


def _reading(data: Data) -> Iterator[str]:
    model = data["model"]
    yield f"The score is {visible(model['score'])}{', in percentage points' * model['is_chance']}."
    if model["higher_is_better"] is None:
        yield "Nothing says which way is good, so no group is called favoured."
        yield "State `favourable`: a label, “low” or “high”."
        return
    yield from groups.on_cut_off(data)
    better = f"{'higher' if model['higher_is_better'] else 'lower'} score is better"
    if model["favourable"] is None or str(model["favourable"]).endswith("the cut-off"):
        yield f"A {better}, {visible(model['basis'])}."
        yield from [f"The favourable decision is {favourable(data)}."] if model["favourable"] else []
    else:
        yield f"The favourable decision is {favourable(data)}, {visible(model['basis'])}. A {better}."
        if model["is_chance"] and model["threshold"] not in (None, 0.5):
            yield f"The cut-off is {SHARE.number(model['threshold'])}."
