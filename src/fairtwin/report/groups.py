"""The tables by group, in sentences and laid out. None of it rests on twins."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from fairtwin.report.wording import (
    POINTS,
    RATIO,
    SHARE,
    Data,
    Unit,
    counted,
    group_name,
    name_of,
    quoted,
    series,
    visible,
)

QUARTILES = ("Lower", "Lower middle", "Upper middle", "Upper")
_PAY = re.compile("pay|salar|wage|earn|bonus|income|compensation|remuneration|hourly", re.IGNORECASE)


@dataclass(frozen=True)
class Division:
    """The people by one protected column, or by an intersection."""

    columns: list[str]
    rows: list[Data]  # of known groups
    unknown_rows: list[Data]
    unknown: int

    @property
    def reference(self) -> Data | None:
        return next((row for row in self.rows if row["is_reference"]), None)


def divisions(data: Data) -> list[Division]:
    found = []
    for each in data["unknown"]:
        rows = [row for row in data["groups"] if list(row["group"]) == each["columns"]]
        known, unknown = ([row for row in rows if row["unknown"] == flag] for flag in (False, True))
        found.append(Division(each["columns"], known, unknown, each["count"]))
    return found


def groups_laid_out(data: Data, level: Unit) -> dict[str, Any]:
    """What the page's tables by group need. `level` is the unit of the score."""
    calibration = data["calibration"] or {"groups": [], "bands": []}
    ranges = [dict.fromkeys(level.number(band[end]) for end in ("from", "to")) for band in calibration["bands"]]
    sizes = [abs(row["observed"]["estimate"]) for row in calibration["groups"] if row["observed"]]
    return {
        "divisions": divisions(data),
        "median_side": median_side(data),
        "beside_weighted": partial(beside_weighted, data),
        "calibration_rows": [row | dict(enumerate(row["by_band"])) for row in calibration["groups"]],
        "calibration_columns": lambda unit: [(at, " to ".join(ends), unit) for at, ends in enumerate(ranges)],
        "outcome_unit": Unit.of_score(is_chance=False, spread=max(sizes, default=1)),
        "p_value": p_value,
        "QUARTILES": QUARTILES,
    }


def beside_weighted(data: Data, attribute: Data) -> list[Data]:
    return [
        row | {f"weighted_{key}": value for key, value in usual.items()}
        for usual in attribute["weighted"]
        for row in data["groups"]
        if row["group"] == usual["group"]
    ]


def least(rows: list[Data], key: str) -> Data | None:
    """The known group with the lowest ratio, leaving out small ones if there are others."""
    rows = [row for row in rows if _is_ranked(row, key)]
    return min([row for row in rows if not row["small"]] or rows, key=lambda row: row[key]["estimate"], default=None)


def clearly_under(rows: list[Data], key: str, lowest: Data) -> Data | None:
    """A small or unknown group whose whole interval lies under four fifths, and under the `least` of the others."""
    bar = min(0.8, lowest[key]["estimate"])
    under = (row for row in rows if row[key] and row[key]["low"] < row[key]["high"] < bar)
    return min(under, key=lambda row: row[key]["high"], default=None)


def _is_ranked(row: Data, key: str) -> bool:
    return bool(row[key] and not row["unknown"] and row[key]["low"] < row[key]["high"])


def is_below_four_fifths(ratio: Data) -> bool:
    return ratio["estimate"] < 0.8 - 1e-12


def median_side(data: Data) -> str:
    return "below" if data["model"]["higher_is_better"] is False else "above"


def lowest_ratio(data: Data, rows: list[Data], among: str = "") -> Iterator[str]:
    """Of selection or, where there are no decisions, of scoring better than the median. A stated reference leads."""
    stated = [row for row in rows if set(row["group"]) <= set(data["reference_stated"])]
    if row := least(stated, "reference_ratio"):
        control = {name: data["reference"][name] for name in row["group"]}
        yield f"Against the reference, {quoted(group_name(control))}, the lowest ratio of selection rates{among} is"
        yield f"that of {name_of(row)}: {RATIO.full(row['reference_ratio'])}."
    for key, what in (("impact_ratio", ""), ("scoring_ratio", f" for scoring {median_side(data)} the median")):
        if row := least(rows, key):
            line = ", which is below four fifths" * is_below_four_fifths(row[key])
            lower = any(other[key]["estimate"] < row[key]["estimate"] for other in rows if _is_ranked(other, key))
            yield f"{'Small groups aside, the' if lower else 'The'} lowest impact ratio{what}{among} is that of"
            yield f"{name_of(row)}: {RATIO.full(row[key])}{line}."
            if other := clearly_under(rows, key, row):
                yield f"That of {name_of(other)} is {RATIO.full(other[key])}."
            return


def on_cut_off(data: Data) -> Iterator[str]:
    if not (tied := data["on_cut_off"]):
        return
    yield f"{SHARE.number(tied['share'])} of people score exactly the cut-off, and count as below it, so"
    yield f"{SHARE.number(tied['selection_rate'])} are selected. If it is a pass mark, state it as `at_least`:"
    row = least(tied["groups"], "impact_ratio")
    ratio = f", and the lowest impact ratio is {RATIO.number(row['impact_ratio']['estimate'])}" if row else ""
    yield f"then {SHARE.number(tied['as_pass_mark'])} are{ratio}."


def intersections(data: Data) -> Iterator[str]:
    rows = [row for row in data["groups"] if len(row["group"]) > 1]
    yield from lowest_ratio(data, rows, " among the intersections")
    if small := sum(row["small"] and not row["unknown"] for row in rows):
        yield f"{counted(small, 'intersection is', 'intersections are')} too small for firm figures."


def who_counts(data: Data) -> Iterator[str]:
    """What the reader must know of the groups and the weights."""
    if where := data["where"]:
        yield f"Only rows where {quoted(where['condition'])} count, which left out {where['left_out']:,}"
        yield f"of {where['rows']:,}."
    for each in data["probabilities"]:
        yield f"Nobody's {quoted(each['column'])} is known. It was estimated from its probabilities and each row,"
        yield "and the intervals allow for that. The estimates assume that the probabilities are calibrated, and tied"
        yield "to the other columns only through the group. If an address feeds both, they usually overstate the gaps."
        if not each["from_names"]:
            yield "The intervals allow for that too, if the address and the group pull the same way. If only names"
            yield "went into the probabilities, state `probabilities_from` to narrow them."
        yield from _weighted(data, each)
    if weights := data["weights"]:
        unit = "units of exposure" if data.get("premiums") else "people"
        yield f"The rows are weighted to {weights['total']:{',.0f' if weights['total'] >= 1000 else '.3g'}} {unit},"
        yield f"and say as much as {weights['effective_rows']:,.0f} rows of equal weight."
    yield from of_unknown_group(data)


def of_unknown_group(data: Data) -> Iterator[str]:
    unknown = [each for each in divisions(data) if each.unknown and len(each.columns) == 1]
    if counts := [f"{each.unknown:,} for {quoted(each.columns[0])} ({_levels(each.unknown_rows)})" for each in unknown]:
        yield f"People of unknown group: {series(counts)}."


def _levels(rows: list[Data]) -> str:
    return ", ".join(name_of(row) for row in rows)


def _weighted(data: Data, attribute: Data) -> Iterator[str]:
    row = least([row for row in data["groups"] if list(row["group"]) == [attribute["column"]]], "impact_ratio")
    usual = next(
        (each["impact_ratio"] for each in attribute["weighted"] if row and each["group"] == row["group"]), None
    )
    if row and usual is not None:
        yield "Weighting by the probabilities, which understates gaps where that assumption holds, gives"
        yield f"{name_of(row)} an impact ratio of {RATIO.number(usual)},"
        yield f"against {RATIO.number(row['impact_ratio']['estimate'])} here."


def is_pay(data: Data) -> bool:
    """Whether gaps in percent should lead. The report has them for any amount."""
    return bool(data["pay"] and (data["model"]["is_pay"] or _PAY.search(data["model"]["amount"] or "")))


def widest_pay_gap(data: Data) -> Data | None:
    rows = [row for row in (data["pay"] or {}).get("groups", ()) if row["mean_gap"]]
    return max(rows, key=lambda row: max(row["mean_gap"]["low"], -row["mean_gap"]["high"]), default=None)


def pay_gap(data: Data) -> Iterator[str]:
    if not (row := widest_pay_gap(data)):
        return
    median = f", and the median gap {SHARE.number(row['median_gap']['estimate'])}" if row["median_gap"] else ""
    yield f"For {name_of(row)} the mean gap in {visible(data['model']['amount'] or 'score')} is"
    yield f"{SHARE.full(row['mean_gap'])}{median}."
    if row["adjusted_mean_gap"]:
        columns = series([quoted(name) for name in data["pay"]["adjusted_for"][:4]])
        more = " among others" * (len(data["pay"]["adjusted_for"]) > 4)
        yield f"Adjusted for {columns}{more}, the mean gap is {SHARE.full(row['adjusted_mean_gap'])}."
    if row["unexplained_gap"]:
        yield f"Of the whole gap, {POINTS.amount(row['explained_gap']['estimate'])} are explained by the groups' mix,"
        yield f"and {POINTS.amount(row['unexplained_gap']['estimate'])} are unexplained."
    if row["mean_gap_if_paid"]:
        theirs = next(each for each in data["pay"]["groups"] if not each["mean_gap"])
        yield f"{SHARE.number(row['share_paid']['estimate'])} of them get any, against"
        yield f"{SHARE.number(theirs['share_paid']['estimate'])} of {quoted(group_name(theirs['group']))}."
        yield f"Among those who do, the mean gap is {SHARE.full(row['mean_gap_if_paid'])}."


def p_value(value: float) -> str:
    return "<0.001" if value < 0.001 else f"{value:.3f}"
