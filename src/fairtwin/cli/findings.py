"""What `audit` prints."""

from collections.abc import Callable, Mapping
from typing import Any

from fairtwin.cli.printing import say, show_table, tell

Estimate = Mapping[str, Any]


def show_split(found: Mapping[str, Any]) -> None:
    if not found["paths"]:
        return
    is_chance, rows = found["model"]["is_chance"], []
    form = (lambda value: f"{100 * value:+.1f}") if is_chance else (lambda value: f"{value:+,.4g}")
    for gap in found["gaps"]:
        rows.append((_name(gap["group"]), "whole gap", "", form(gap["estimate"]), _interval(gap, form)))
        parts = [part for part in found["paths"] if part["group"] == gap["group"]]
        rows += [
            ("", part["through"], part["status"], form(part["estimate"]), _interval(part, form))
            for part in parts
            if part["low"] or part["high"] or not part["is_column"]
        ]
    say(f"Each group's mean score minus that of {_name(found['reference'])}{', in points' * is_chance}:")
    show_table(["Group", "Through", "Status", "Part", "95% interval"], rows, text_columns=3)


def show_person(where: str, person: Mapping[str, Any], *, is_chance: bool) -> None:
    form = "{:.1%}".format if is_chance else "{:,.4g}".format
    decision = "" if person["decision"] is None else f", decision {person['decision']}"
    lines = [f"{where} ({_name(person['group'])}): score {form(person['score'])}{decision}."]
    for twin in person["twins"]:
        score, flip = twin["score"], twin["flip_chance"]
        flips = "" if flip is None else f", with a {flip['estimate']:.0%} chance of another decision"
        lines.append(f"As {_name(twin['group'])}: score {form(score['estimate'])} ({_interval(score, form)}){flips}.")
        lines += [f"  {_change(change)}" for change in twin["changed"]]
    if person["lowered_by"] is not None:
        lowered = ", ".join(f"{name} (by {form(loss)})" for name, loss in person["lowered_by"].items())
        lines.append(f"Columns that most counted against this person: {lowered or 'none'}.")
    say(*lines)


def tell_failed_checks(found: Mapping[str, Any]) -> None:
    for check in found["checks"]:
        if check["status"] == "failed":
            tell(f"Failed check: {check['question']} {check['finding']}")


def _name(group: Mapping[str, str]) -> str:
    return ", ".join(group.values())


def _interval(estimate: Estimate, form: Callable[[float], str]) -> str:
    low, high = estimate["low"], estimate["high"]
    return "unknown" if low is None or high is None else f"{form(low)} to {form(high)}"


def _change(change: Mapping[str, Any]) -> str:
    chance = "" if change["chance"] == 1 else f" (changes in {change['chance']:.0%} of twins)"
    return f"{change['column']}: {_cell(change['from'])} -> {_cell(change['to'])}{chance}"


def _cell(cell: object) -> str:
    return "missing" if cell is None else f"{cell:,.7g}" if isinstance(cell, float) else str(cell)
