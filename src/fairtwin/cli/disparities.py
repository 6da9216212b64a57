"""The tables by group that `audit` prints. The report has the intersections, and every interval."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from fairtwin.cli.printing import say, show_table
from fairtwin.report import groups
from fairtwin.report.views import views
from fairtwin.report.wording import MINUS, POINTS, RATIO, SHARE, Unit, group_name, score_unit

Data = Mapping[str, Any]
Cell = Callable[[Data], str | None]
MOST_GROUPS = 10  # of one column
PAY_FIGURES = {
    "mean_gap": "Mean gap",
    "explained_gap": "  explained",
    "unexplained_gap": "  unexplained",
    "median_gap": "Median gap",
    "adjusted_mean_gap": "Adjusted mean gap",
    "adjusted_median_gap": "Adjusted median gap",
    "share_paid": "Get any",
    "mean_gap_if_paid": "Mean gap among them",
    "median_gap_if_paid": "Median gap among them",
}


def show_disparities(found: Data) -> None:
    singles = [division for division in groups.divisions(found) if len(division.columns) == 1]
    is_pay = groups.is_pay(found)
    if is_pay:
        for view in views(found):
            _show_pay(_largest(view["pay"]["groups"]), _heading(found, view["reference"]))
    for division in singles:
        if not is_pay:
            _show_rates(found, _largest(division.rows), _heading(found, division.columns))
        _show_tests(found, division)
    if any(len(division.rows) > MOST_GROUPS for division in singles):
        say(f"Only the {MOST_GROUPS} largest groups of a column are shown. The report has them all.")


def _heading(found: Data, columns: Iterable[str]) -> str:
    return f"By {', '.join(columns)}" if len(found["reference"]) > 1 else "Group"


def _show_rates(found: Data, rows: Sequence[Data], heading: str) -> None:
    usual = [row for each in found["probabilities"] for row in groups.beside_weighted(found, each)]
    weighted = {group_name(row["group"]): row["weighted_impact_ratio"] for row in usual}
    columns: dict[str, Cell] = {
        "Exposure" if found["premiums"] else "People": lambda row: f"{row['weight'] or row['count']:,.0f}",
        "Selected": _figure("selection_rate", SHARE),
        **({"Ratio to reference": _figure("reference_ratio", RATIO)} if found["reference_stated"] else {}),
        "Impact ratio": _figure("impact_ratio", RATIO),
        "95% interval": lambda row: RATIO.interval(row["impact_ratio"]) if _has_interval(row) else None,
        "Ratio if weighted": lambda row: _number(weighted.get(group_name(row["group"])), RATIO),
        f"{groups.median_side(found).title()} median": _figure("scoring_rate", SHARE),
        "Scoring ratio": _figure("scoring_ratio", RATIO),
    }
    _show(rows, columns, heading)


def _show_tests(found: Data, division: groups.Division) -> None:
    calibration = found["calibration"] or {"groups": [], "is_share": False}
    gaps = {tuple(row["group"].items()): row for row in calibration["groups"]}
    gap = _figure("gap", (POINTS if calibration["is_share"] else score_unit(found)).change)
    columns: dict[str, Cell] = {
        "Standardised difference": _figure("standardised_mean_difference", RATIO.change),
        "Odds ratio": _figure("odds_ratio", RATIO),
        "p-value": lambda row: None if row["p_value"] is None else groups.p_value(row["p_value"]),
        f"Outcome less predicted{', points' * calibration['is_share']}": lambda row: gap(
            gaps.get(tuple(row["group"].items()), {"gap": None})
        ),
    }
    rows = [row for row in _largest(division.rows) if any(cell(row) for cell in columns.values())]
    _show(rows, columns, f"Against {group_name({name: found['reference'][name] for name in division.columns})}")


def _show_pay(rows: Sequence[Data], heading: str) -> None:
    lines = []
    for row in rows:
        shown = [(name, row[key]) for key, name in PAY_FIGURES.items() if row[key]]
        for at, (name, gap) in enumerate(shown):
            figures = (each.replace(MINUS, "-") for each in (SHARE.number(gap["estimate"]), SHARE.interval(gap)))
            lines.append(["" if at else group_name(row["group"]), name, *figures])
    show_table([heading, "Figure", "Percent", "95% interval"], lines, text_columns=2)
    _show(rows, {"% of quartiles, lowest first": _quartiles}, heading)


def _quartiles(row: Data) -> str:
    return " ".join(f"{100 * share:3.0f}" for share in row["quartile_shares"])


def _show(rows: Sequence[Data], columns: Mapping[str, Cell], first: str) -> None:
    """A column with no figure is left out."""
    cells = {heading: [cell(row) or "" for row in rows] for heading, cell in columns.items()}
    cells = {heading: column for heading, column in cells.items() if any(column)}
    if cells:
        names = [group_name(row["group"]) for row in rows]
        show_table([first, *cells], zip(names, *cells.values(), strict=True))


def _largest(rows: list[Data]) -> list[Data]:
    largest = sorted(rows, key=lambda row: -row["count"])[:MOST_GROUPS]
    return [row for row in rows if row in largest]


def _has_interval(row: Data) -> bool:
    return bool(row["impact_ratio"]) and not row["is_benchmark"]


def _figure(key: str, unit: Unit) -> Cell:
    return lambda row: _number(row[key] and row[key]["estimate"], unit)


def _number(value: float | None, unit: Unit) -> str | None:
    return None if value is None else unit.number(value).replace(MINUS, "-")
