"""The options of `audit` that ask a further question, and the tables that answer them."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Group, Parameter

from fairtwin.cli.gate import GateError
from fairtwin.cli.options import UsageError
from fairtwin.cli.printing import show_table

if TYPE_CHECKING:
    from fairtwin.auditing.result import AuditResult

Data = Mapping[str, Any]
MOST_LEVELS = 12


@Parameter(name="*", group=Group("Further questions", sort_key=4))
@dataclass(frozen=True, kw_only=True)
class ReviewOptions:
    sensitivity: float | None = None
    """Say which other assumptions would overturn the verdict at this limit on the rank gap, as in 0.05."""
    baseline: Path | None = None
    """An earlier audit's `--json` file. Say what has changed since, beyond chance."""
    fail_if_worse: Annotated[bool, Parameter(show_default=False)] = False
    """Exit with status 3 if a figure is clearly worse than in `--baseline`. The outputs are still written."""

    def check(self) -> None:
        if self.sensitivity is not None and not 0 <= self.sensitivity <= 1:
            raise UsageError(f"--sensitivity takes a limit on the rank gap, as in 0.05, and is {self.sensitivity:g}.")
        if self.fail_if_worse and self.baseline is None:
            raise UsageError("--fail-if-worse needs an earlier audit. Add --baseline FILE.")

    def earlier(self) -> Data | None:
        from fairtwin.auditing.review.since import earlier_findings

        return None if self.baseline is None else earlier_findings(self.baseline)

    def ask(self, result: "AuditResult", earlier: Data | None) -> None:
        if earlier is not None:
            result.since(earlier)
        if self.sensitivity is not None:
            result.sensitivity(self.sensitivity)

    def enforce(self, found: Data) -> None:
        from fairtwin.report.review import changes
        from fairtwin.report.wording import series

        if self.fail_if_worse and any(row["worse"] for row in found["since"]["figures"]):
            raise GateError(f"Worse than the baseline: {series(list(changes(found)))}.")


NO_REVIEW = ReviewOptions()


def show_levels(found: Data) -> None:
    from fairtwin.report.wording import RATIO, group_name

    def cells(ratio: Data | None) -> list[str]:
        return [RATIO.number(ratio["estimate"]), RATIO.interval(ratio)] if ratio else ["", ""]

    across = found["across"] or {"groups": []}
    levels = found["by"]
    largest = sorted(range(len(levels)), key=lambda at: -levels[at]["count"])[:MOST_LEVELS]
    tables: dict[tuple[str, ...], list[list[str]]] = {}
    for row in across["groups"]:
        rows = tables.setdefault(tuple(row["group"]), [])
        pair = f"{group_name(row['group'])} to {group_name(row['reference'])}"
        rows += [[pair, "overall", *cells(row["overall_ratio"])]]
        rows += [["", levels[at]["level"], *cells(row["level_ratios"][at])] for at in sorted(largest)]
        rows += [["", "held fixed", *cells(row["pooled_ratio"])]]
    for protected, rows in tables.items():
        first = f"By {', '.join(protected)}" if len(tables) > 1 else "Groups"
        column = across["column"] + " (the largest)" * (len(levels) > MOST_LEVELS)
        show_table([first, column, f"Ratio of {across['measure']}s", "95% interval"], rows, text_columns=2)


def show_review(found: Data) -> None:
    from fairtwin.report.review import movement, variation
    from fairtwin.report.wording import RANKS

    if changed := [movement(found, row) for row in (found["since"] or {}).get("figures", ()) if row["changed"]]:
        rows = [
            [row["name"], row["unit"].number(row["then"]), row["unit"].number(row["now"]), "yes" * row["worse"]]
            for row in changed
        ]
        show_table(["Changed beyond chance", "Then", "Now", "Worse"], rows)
    if found["sensitivity"]:
        rows = [
            [variation(row), RANKS.number(row["rank_gap"]), RANKS.number(row["worst_slice"]), "yes" * row["overturns"]]
            for row in found["sensitivity"]["rows"]
        ]
        show_table(["The rank gap, in percentile points", "Everyone", "Worst slice", "Overturns"], rows)
