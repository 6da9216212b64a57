"""Which alternative a search picks, and whether the pick holds on rows that no model of it was fitted to."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from fairtwin.comparison.figures import Row
from fairtwin.comparison.folds import Contest, Split
from fairtwin.comparison.margin import Margin
from fairtwin.comparison.setup import Aim
from fairtwin.comparison.summary import rows_of
from fairtwin.measure.intervals import Estimate, bounded, widening
from fairtwin.methods.constrained.solver import NO_LIMIT

CONFIRMING_ONE_IN = 4
WORTHWHILE = 0.05  # a gain in rank gap or impact ratio that a search must rule out, to say that it found none
UNMATCHED = 0.005  # the least shortfall in skill worth a word
PROMISING = 0.5  # of its 95% margin, which a gain in ratio must exceed to be worth confirming
FALSE_CONFIRMATIONS = 0.05
MARGIN_WORTH = 0.25  # of the best gain, in choosing between two candidates that qualify
NEARLY = 0.8  # of the best gain, for which a model whose columns all run the right way is preferred


def conclude(contest: Contest, rows: list[Row], confirming: Split) -> dict[str, Any]:
    """The record of a search. It also gives each of `rows` its `verdict`."""
    margin = contest.setup.margin
    aim: Aim = contest.setup.aim if contest.contrasts else "rank_gap"
    for row in rows:
        row["verdict"] = verdict_of(row, margin, aim)
    pick = _pick(_with(rows, "qualifies"), aim, margin)
    nearest = max(_with(rows, "too costly"), key=lambda row: margin.change(row["difference"]), default=None)
    shortfall = _shortfall(rows, margin) if contest.setup.in_service else None
    doubts = [] if pick else [*_doubts(rows, margin, aim, shortfall), *["failures"] * bool(contest.failures)]
    found = {
        "outcome": "inconclusive" if doubts else "none",
        "aim": aim,
        "less_discriminatory": False,
        "pick": pick and pick["name"],
        "nearest": nearest and nearest["name"],
        "doubts": doubts,
        "shortfall": shortfall,
        "margin": margin.size,
        "margin_of": margin.of,
        "worthwhile": WORTHWHILE,
        "confirming_rows": len(confirming[1]),
        "confirmation": [],
        "overall": [],
        "objections": [],
        "wrong_way": {},
        "unrated": len(contest.setup.whole.groups.seen) - len(rows[0]["selection_rates"]),
        "drivers": contest.drivers,
    }
    template = contest.setup.template
    found["estimator"] = None if template.estimator is None else " ".join(repr(template.estimator).split())
    found["monotone"] = {str(name): int(sign) for name, sign in (template.monotone or {}).items() if sign}
    kinds = len({_kind(row) for row in rows if not row["baseline"]})
    return found | (_confirmed(contest, pick["name"], confirming, aim, kinds) if pick else {})


def verdict_of(row: Row, margin: Margin, aim: Aim) -> str:
    if row["baseline"]:
        return "baseline"
    if row["useless"]:
        return "no skill"
    if not (has_smaller_gap(row) if aim == "rank_gap" else _gains(row, PROMISING)):
        return "not clearly fairer"
    if aim == "impact_ratio" and any(harms(row)):
        return "worse elsewhere"
    return "qualifies" if margin.allows(row["difference"]) else "too costly"


def has_smaller_gap(row: Row) -> bool:
    """Clearly, with no impact ratio that is clearly worse."""
    return row["difference"]["rank_gap"]["high"] < 0 and not any(harms(row))


def harms(row: Row) -> Iterator[str]:
    """What is clearly worse than under the reference. A group that is still ahead of its control is not harmed."""
    if row["difference"]["rank_gap"]["low"] > 0:
        yield "rank gap"
    is_lower = (
        each["change"]["high"] < 0 and each["ratio"]["estimate"] < 1 for each in row["ratios"] if each["change"]
    )
    if _change(row, "impact_ratio")["high"] < 0 or any(is_lower):
        yield "another group"


def _gains(row: Row, allowance: float) -> bool:
    """Whether the harmed group's ratio rises by more than so many 95% margins.

    Where that group was not clearly behind, it was the lowest by chance, and any other model would seem to help it.
    """
    change = _change(row, "reference_ratio")
    is_behind = bool(row["ratios"]) and row["ratios"][0]["before"]["high"] < 1
    return is_behind and change["estimate"] > allowance * (change["estimate"] - change["low"])


def _change(row: Row, figure: str) -> Estimate:
    return row["difference"].get(figure) or bounded(0, 0, 0)


def _with(rows: Sequence[Row], verdict: str) -> list[Row]:
    return [row for row in rows if row["verdict"] == verdict]


def _kind(row: Row) -> tuple[str, bool]:
    return row["family"], bool(row["monotone"])


def _pick(qualified: Sequence[Row], aim: Aim, margin: Margin) -> Row | None:
    if aim == "rank_gap" or not qualified:
        return min(qualified, key=lambda row: row["rank_gap"]["estimate"], default=None)

    def gain(row: Row) -> float:
        """Beyond parity, there is nothing more to gain."""
        harmed = row["ratios"][0]
        return min(harmed["ratio"]["estimate"], 1) - harmed["before"]["estimate"]

    best = max(map(gain, qualified))
    monotone = [row for row in qualified if row["monotone"] and gain(row) >= NEARLY * best]
    # Without a price, accuracy would be spent on a last sliver of ratio that is only noise.
    price = MARGIN_WORTH * best / max(margin.size, UNMATCHED)
    return max(monotone or qualified, key=lambda row: gain(row) + price * margin.change(row["difference"]))


def _confirmed(contest: Contest, name: str, confirming: Split, aim: Aim, kinds: int) -> dict[str, Any]:
    """A quarter of a small group shows little. So the pick is judged on everyone, each by a fit that never saw them."""
    both = [each for each in contest.trials if each.name in (name, contest.reference.name)]
    final = contest.among(both)
    final.run([confirming])
    if final.failures:
        return {"outcome": "unconfirmed", "confirmation": rows_of(final), "objections": ["failure"]}
    everyone = replace(final, trials={each: [*contest.trials[each], *final.trials[each]] for each in both})
    confirmation = rows_of(final)
    overall = rows_of(everyone)
    new, pooled = (next(row for row in rows if row["name"] == name) for rows in (confirmation, overall))
    of_ratio = list(_ratio_objections(new, pooled, kinds))
    objections = of_ratio.copy() if aim == "impact_ratio" else ["chance"] * (not has_smaller_gap(new))
    if new["useless"] or not contest.setup.margin.allows(pooled["difference"], "high"):
        objections.append("cost")
    return {
        "outcome": "unconfirmed" if objections else "confirmed",
        "less_discriminatory": not objections and not of_ratio,
        "confirmation": confirmation,
        "overall": overall,
        "objections": objections,
        "wrong_way": final.wrong_way,
    }


def _ratio_objections(new: Row, pooled: Row, kinds: int) -> Iterator[str]:
    """The test is one-sided, and allows for having chosen the best of several `kinds` of model."""
    allowance = max(widening(kinds, 2 * FALSE_CONFIRMATIONS), 1)
    if not _gains(pooled, allowance) or _change(new, "reference_ratio")["estimate"] <= 0:
        yield "chance"
    elif any(each["change"] and each["change"]["estimate"] <= 0 for each in pooled["nearby"]):
        yield "other rates"
    yield from harms(pooled)


def _shortfall(rows: Sequence[Row], margin: Margin) -> float | None:
    """How far even a candidate with no limit on its gap falls clearly short of the model in service, if it does."""
    free = [row for row in rows if row["tolerance"] == NO_LIMIT or row["method"] in ("unconstrained", "unaware")]
    best = max((row["difference"] for row in free), key=margin.change, default=None)
    is_short = best and margin.change(best, "high") < 0 and margin.change(best) < -UNMATCHED
    return -margin.change(best) if best and is_short else None


def _doubts(rows: Sequence[Row], margin: Margin, aim: Aim, shortfall: float | None) -> Iterator[str]:
    """Why finding nothing would not show that there is nothing to find."""
    costs = [-margin.change(row["difference"]) for row in _with(rows, "too costly")]
    if shortfall and (shortfall > margin.size or any(cost - shortfall <= margin.size for cost in costs)):
        yield "unmatched"
    if all(row["useless"] for row in rows if not row["baseline"]):
        yield "no skill"
    elif any(_may_qualify(row, margin, aim) for row in rows if not row["baseline"]):
        yield "few rows"


def _may_qualify(row: Row, margin: Margin, aim: Aim) -> bool:
    """Whether its intervals leave room for a gain that matters, within the margin."""
    if aim == "rank_gap":
        gain = -row["difference"]["rank_gap"]["low"]
    else:
        gain = min(_change(row, "reference_ratio")["high"], 1 - row["ratios"][0]["before"]["estimate"])
    return margin.allows(row["difference"], "high") and gain >= WORTHWHILE and not any(harms(row))
