"""What `audit` prints."""

from collections.abc import Callable, Mapping
from typing import Any

from fairtwin.cli.printing import say, show_table, tell

Estimate = Mapping[str, Any]
MOST_GAPS, MOST_PARTS = 4, 8


def show_split(found: Mapping[str, Any]) -> None:
    from fairtwin.report.routes import leading_split

    if found["withheld"] or found["attributes"]:
        return
    key, form, rows = leading_split(found), _form(found, signed=True), []
    gaps = _largest(found["gaps"], MOST_GAPS)
    is_cut = len(gaps) < len(found["gaps"])
    for gap in gaps:
        rows.append((_name(gap["group"]), "whole gap", "", form(gap["estimate"]), _interval(gap, form)))
        parts = [part for part in found[key] if part["group"] == gap["group"]]
        parts = [part for part in parts if part["low"] or part["high"] or not part["is_column"]]
        shown, is_cut = _largest(parts, MOST_PARTS), is_cut or len(parts) > MOST_PARTS
        rows += [
            ("", _through(found, part), part["status"], form(part["estimate"]), _interval(part, form))
            for part in (sorted(shown, key=lambda part: -abs(part["estimate"])) if key == "drivers" else shown)
        ]
    unit = ", in points" * found["model"]["is_chance"]
    split = ", and what its twins show to come through each column" * (key == "drivers")
    say(f"Each group's mean score minus that of {_name(found['reference'])}{unit}{split}{' (the largest)' * is_cut}:")
    show_table(["Group", "Through", "Status", "Part", "95% interval"], rows, text_columns=3)


def _through(found: Mapping[str, Any], part: Estimate) -> str:
    from fairtwin.report.split import LEFT_OVER

    through: str = part["through"]
    if part["is_column"] or not found["model"]["stand_in"]:
        return through
    return {"direct": LEFT_OVER, "unexplained": "remainder"}.get(through, through)


def _largest(estimates: list[Estimate], most: int) -> list[Estimate]:
    """In their own order. The size of each is that of its interval's nearer end, so that noise does not lead."""
    sizes = [(max(each["low"], -each["high"], 0), abs(each["estimate"])) for each in estimates]
    return [estimates[at] for at in sorted(sorted(range(len(sizes)), key=sizes.__getitem__)[-most:])]


def _form(found: Mapping[str, Any], *, signed: bool) -> Callable[[float], str]:
    from fairtwin.report.wording import MINUS, SHARE, score_unit

    unit = score_unit(found).change if signed else SHARE if found["model"]["is_chance"] else score_unit(found)
    return lambda value: unit.number(value).replace(MINUS, "-")


def show_person(where: str, person: Mapping[str, Any], found: Mapping[str, Any]) -> None:
    form = _form(found, signed=False)
    decision = "" if person["decision"] is None else f", decision {person['decision']}"
    group = f" ({_name(person['group'])})" if person["group"] else ""
    lines = [f"{where}{group}: score {form(person['score'])}{decision}."]
    lines += [f"Their {name} is not known, so they have no twin in it." for name in person["chances"]]
    for twin in person["twins"]:
        score, flip = twin["score"], twin["flip_chance"]
        flips = "" if flip is None else f", with a {flip['estimate']:.0%} chance of another decision"
        lines.append(f"As {_name(twin['group'])}: score {form(score['estimate'])} ({_interval(score, form)}){flips}.")
        lines += [f"  {_change(change)}" for change in twin["changed"]]
    if person["lowered_by"] is not None:
        named = {name: f"{name} {direction or ''}".strip() for name, direction in person["directions"].items()}
        lowered = ", ".join(f"{named[name]} (by {form(loss)})" for name, loss in person["lowered_by"].items())
        lines.append(f"Columns that most counted against this person: {lowered or 'none'}.")
    say(*lines)


def tell_failed_checks(found: Mapping[str, Any]) -> None:
    from fairtwin.report.trust import failed_checks

    for check, where in failed_checks(found):
        tell(f"Failed check{where}: {check['question']} {check['finding']}")


def _name(group: Mapping[str, str]) -> str:
    from fairtwin.report.wording import group_name

    return group_name(group)


def _interval(estimate: Estimate, form: Callable[[float], str]) -> str:
    low, high = estimate["low"], estimate["high"]
    return "unknown" if low is None or high is None else f"{form(low)} to {form(high)}"


def _change(change: Mapping[str, Any]) -> str:
    chance = "" if change["chance"] == 1 else f" (changes in {change['chance']:.0%} of twins)"
    return f"{change['column']}: {_cell(change['from'])} -> {_cell(change['to'])}{chance}"


def _cell(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:,.0f}" if abs(cell) >= 1e6 else f"{cell:,.7g}"
    return "missing" if cell is None else str(cell)
