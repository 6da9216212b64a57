"""Through which columns the harm comes, in a few words."""

from collections.abc import Iterator

from fairtwin.report.lead.harm import Harm
from fairtwin.report.lead.lines import Line, Need
from fairtwin.report.routes import cancel, is_left_over, leading_gap, rival, suspect
from fairtwin.report.views import views
from fairtwin.report.wording import MOST_NAMED, Data, name_of, quoted, score_unit, series, times


def through(data: Data, harm: Harm) -> Iterator[Line]:
    harmed = [each.row["group"] for each in harm.harmed]
    if not data["attributes"]:
        yield _alone(data, harmed)
        return
    alike: dict[str, list[str]] = {}  # protected columns that share their main route share a sentence
    for view in views(data):
        alike.setdefault(_in_brief(view, harmed), []).extend(map(quoted, view["reference"]))
    for place, (route, columns) in enumerate(alike.items()):
        yield {Need.MUST if place < MOST_NAMED else Need.SHOULD: f"For {series(columns)}, {route}."}


def _in_brief(view: Data, harmed: list[Data]) -> str:
    if not (parts := _carrying(view, harmed)):
        return "no clear route"
    if cancel(parts):
        return "parts that largely cancel"
    first, other = _named(view, parts[0]), rival(view, parts)
    return f"{first} and perhaps {_named(view, other)}" if other else f"chiefly {first}"


def _alone(data: Data, harmed: list[Data]) -> Line:
    if data["withheld"]:
        return {Need.MUST: "Unknown, since the twins miss part of the gap."}
    if not (parts := _carrying(data, harmed)):
        return {Need.MUST: "No single route stands out."}
    shown, unit = parts[:MOST_NAMED], score_unit(data).change
    more = ["smaller parts"] * bool(parts[MOST_NAMED:])
    names = series([*(_named(data, part) for part in shown), *more])
    sizes = series([*(f"{_named(data, part)} ({unit.amount(part['estimate'])})" for part in shown), *more])
    whose = f", in the mean score of {name_of(parts[0])} against {name_of(parts[0], 'reference')}"
    whose += ", where lower is better" * (data["model"]["higher_is_better"] is False)
    end = ". These largely cancel on average." if cancel(parts) else "."
    if other := rival(data, parts):
        end += f" More may come through {_named(data, other)}."
    return {Need.MUST: f"{names[0].upper()}{names[1:]}{end}", Need.SHOULD: f"{sizes[0].upper()}{sizes[1:]}{whose}{end}"}


def _carrying(view: Data, harmed: list[Data]) -> list[Data]:
    """The clear and unfair parts of the harmed group's gap, largest first, without those that offset its harm."""
    if view["withheld"] or not view["gaps"]:
        return []
    gap = next((gap for gap in view["gaps"] if gap["group"] in harmed), None) or leading_gap(view)
    parts, is_high_good = suspect(view, gap), view["model"]["higher_is_better"]
    if gap["reference"] in harmed:
        parts = [{**part, **times(part, -1), "group": gap["reference"], "reference": gap["group"]} for part in parts]
    if is_high_good is None or cancel(parts) or parts[0]["group"] not in harmed:
        return parts
    return [part for part in parts if (part["estimate"] < 0) == is_high_good] or parts


def _named(view: Data, part: Data) -> str:
    if is_left_over(view, part):
        return "what no column explains"
    return quoted(part["through"]) if part["is_column"] else "the group itself"
