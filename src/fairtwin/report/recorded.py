"""An audit with no model, in the sentences that need no stand-in and no twins."""

from collections.abc import Iterator

from fairtwin.report.views import own_groups
from fairtwin.report.wording import (
    MOST_NAMED,
    RATIO,
    SHARE,
    Data,
    favourable,
    group_name,
    in_score,
    name_of,
    quoted,
    score_unit,
    series,
    size_of,
)


def recorded(data: Data) -> list[str]:
    if not data["model"]["stand_in"]:
        return []
    rows = _finest_groups(data)
    if not (lowest := least_selected(data)):
        return [" ".join(_recorded_scores(data, rows))]
    best = next(row for row in data["groups"] if row["is_benchmark"] and set(row["group"]) == set(data["reference"]))
    shown = [row for row in sorted(rows, key=lambda row: row["selection_rate"]["estimate"]) if row is not best]
    rates = series(
        [f"{SHARE.number(row['selection_rate']['estimate'])} of {name_of(row)}" for row in [*shown[:MOST_NAMED], best]]
    )
    return [
        f"As recorded, {rates} got the favourable decision ({favourable(data)}). "
        f"The impact ratio of {name_of(lowest)} to {name_of(best)} is {RATIO.full(lowest['impact_ratio'])}."
    ]


def least_selected(data: Data) -> Data | None:
    rows = [row for row in _finest_groups(data) if row["impact_ratio"] and not row["is_benchmark"]]
    return min(rows, key=lambda row: row["impact_ratio"]["estimate"], default=None)


def _finest_groups(data: Data) -> list[Data]:
    rows = [row for row in own_groups(data) if not row["unknown"]] or own_groups(data)
    large = [row for row in rows if not row["small"]]
    return large if large[1:] else rows


def _recorded_scores(data: Data, rows: list[Data]) -> Iterator[str]:
    gaps = [gap for gap in data["gaps"] if gap["group"] in [row["group"] for row in rows]]
    gap, model = max(gaps or data["gaps"], key=lambda gap: abs(gap["estimate"])), data["model"]
    yield f"As recorded, {name_of(gap)} has on average {in_score(data, gap['estimate'])} than"
    interval = score_unit(data).interval(size_of(gap))
    yield f"{quoted(group_name(gap['reference']))} (95% interval {interval})."
    if model["has_decisions"] and model["favourable"] is None:
        yield "There is no impact ratio, as nothing says which decision is the good one."
