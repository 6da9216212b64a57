"""Which columns carry a gap between groups, in sentences."""

from collections.abc import Iterator

from fairtwin.report.split import LEFT_OVER
from fairtwin.report.wording import (
    MOST_NAMED,
    Data,
    Unit,
    excludes_zero,
    group_name,
    name_of,
    quoted,
    score_unit,
    series,
)

CANCELLED = 0.25  # parts count as cancelling when their sum is at most this share of their sizes


def leading_split(data: Data) -> str:
    """The split by causal route needs an order of the columns, and the one by the columns that are read does not."""
    return "drivers" if data["order"]["open"] else "paths"


def leading_gap(data: Data) -> Data:
    """Parts can cancel, so the group to describe is the one with the most in unfair parts, whatever its gap."""
    small = [row["group"] for row in data["twins"] if not row["judged"]]
    gaps = [gap for gap in data["gaps"] if gap["group"] not in small] or data["gaps"]
    return max(gaps, key=lambda gap: (sum(abs(p["estimate"]) for p in suspect(data, gap)), abs(gap["estimate"])))


def suspect(data: Data, gap: Data) -> list[Data]:
    """The parts of a gap that are at least partly unfair and clearly not zero, largest first."""
    return [part for part in _unfair(data, gap) if excludes_zero(part)]


def rival(data: Data, parts: list[Data]) -> Data | None:
    """A part that is larger than all these clear ones of its gap, but too unsure to be among them."""
    gap = next(gap for gap in data["gaps"] if gap["group"] in (parts[0]["group"], parts[0]["reference"]))
    largest = _unfair(data, gap)[0]
    return None if excludes_zero(largest) else largest


def _unfair(data: Data, gap: Data) -> list[Data]:
    parts = (
        part for part in data[leading_split(data)] if part["group"] == gap["group"] and part["status"] != "allowed"
    )
    routed = (part for part in parts if part["is_column"] or part["through"] == "direct")
    return sorted(routed, key=lambda part: -abs(part["estimate"]))


def cancel(parts: list[Data]) -> bool:
    return abs(sum(part["estimate"] for part in parts)) <= CANCELLED * sum(abs(part["estimate"]) for part in parts)


def is_left_over(data: Data, part: Data) -> bool:
    """A stand-in reads the group for whatever else the real decisions went by."""
    return bool(data["model"]["stand_in"]) and not part["is_column"]


def routes(data: Data) -> Iterator[str]:
    if not data["gaps"]:
        return
    gap = leading_gap(data)
    unit, parts, reference = score_unit(data), suspect(data, gap), quoted(group_name(gap["reference"]))
    if excludes_zero(gap):
        side = "below" if gap["estimate"] < 0 else "above"
        yield f"The mean score of {name_of(gap)} is {unit.amount(abs(gap['estimate']))} {side} that of {reference}."
    else:
        yield f"The mean scores of {name_of(gap)} and {reference} do not clearly differ."
    if data["withheld"]:
        return
    if not parts:
        yield "No part that counts as unfair is clearly different from zero."
        return
    if left_over := [part for part in parts if is_left_over(data, part)]:
        parts = [part for part in parts if part not in left_over]
        yield f"A part is {_route(data, left_over[0], unit.change)}."
        yield "It may come from the group itself, or from something that the table lacks."
        if not parts:
            return
    named = series([_route(data, part, unit.change) for part in parts[:MOST_NAMED]])
    if cancel(parts):
        yield f"The group's effects largely cancel on average: {named}."
        yield "In a fair model they cancel for each person too, and the rank gap shows how far they do."
        return
    largest = "largest " * (len(parts) > MOST_NAMED)
    subject = "parts that count as unfair come" if parts[1:] else "part that counts as unfair comes"
    by = "By the columns that the model reads, the" if leading_split(data) == "drivers" else "The"
    yield f"{by} {largest}{subject} {named}."
    if other := rival(data, parts):
        yield f"A larger part may be {_route(data, other, unit.change)}, but its interval reaches zero."


def main_route(data: Data) -> Iterator[str]:
    parts = suspect(data, leading_gap(data)) if not data["withheld"] and excludes_zero(data["rank_gap"]) else []
    if not cancel(parts):
        verb = "is" if is_left_over(data, parts[0]) else "comes"
        subject = "The clearest part" if rival(data, parts) else "Most"
        yield f"{subject} {verb} {_route(data, parts[0], score_unit(data).change)} for {name_of(parts[0])}."


def _route(data: Data, part: Data, unit: Unit) -> str:
    if is_left_over(data, part):
        return f"{LEFT_OVER} ({unit.amount(part['estimate'])})"
    way = f"through {quoted(part['through'])}" if part["is_column"] else "directly from the group"
    return f"{way} ({unit.amount(part['estimate'])}{', partly allowed' * (part['status'] == 'mixed')})"
