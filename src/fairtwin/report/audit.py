"""The audit's report."""

from collections.abc import Sequence

from fairtwin.report import findings, recorded, routes, trust
from fairtwin.report.graph import causes, draw_graph
from fairtwin.report.groups import groups_laid_out, least
from fairtwin.report.lead.screen import first_screen
from fairtwin.report.lead.verdict import Ruling
from fairtwin.report.page import render
from fairtwin.report.review import review_laid_out
from fairtwin.report.scales import ChartScale
from fairtwin.report.split import split_panels
from fairtwin.report.views import own_groups, views
from fairtwin.report.wording import SHARE, Data, score_unit


def audit_html(data: Data, ruling: Ruling, people: Sequence[Data] | None = None) -> str:
    """One whole HTML document from an audit's `to_dict()`. `people` are flat records to show as a table."""
    unit, each = score_unit(data), views(data)
    level = SHARE if data["model"]["is_chance"] else unit
    return render(
        "audit/page.html",
        audit=data,
        ruling=ruling,
        lead=first_screen(data, ruling),
        model=data["model"],
        difference=unit,
        level=level,
        failures=trust.failures(data),
        stand_in=trust.stand_in(data),
        views=[_laid_out(view) for view in each],
        answers=findings.overview(data) if data["attributes"] else [],
        overview=[_overview_row(view, place) for place, view in enumerate(each, 1)],
        people=people or [],
        people_columns=list(dict.fromkeys(name for record in people or () for name in record)),
        **groups_laid_out(data, level),
        **review_laid_out(data),
    )


def _laid_out(data: Data) -> Data:
    """What the sections on one protected column need."""
    densities, graph = data["densities"], data["graph"]
    return {
        "audit": data,
        "as_recorded": recorded.recorded(data),
        "least_selected": recorded.least_selected(data),
        "failures": trust.failures(data),
        "answers": findings.answers(data),
        "drawing": draw_graph(graph, _largest_parts(data)),
        "causes": causes(graph),
        "fair_edges": [edge for edge in graph["edges"] if edge["status"] == "fair"],
        "splits": {key: split_panels(data, key) for key in ("drivers", "paths")},
        "leading_split": routes.leading_split(data),
        "curves": [(row, _outlines(row)) for row in densities["groups"]],
        "score_axis": ChartScale(densities["edges"][0], densities["edges"][-1]),
    }


def _overview_row(data: Data, place: int) -> Data:
    rows = own_groups(data)
    lowest = {key: (least(rows, key) or {}).get(key) for key in ("impact_ratio", "scoring_ratio")}
    figures = {key: data[key] for key in ("flip_rate", "rank_gap")}
    return {"column": ", ".join(data["reference"]), "place": place, "groups": len(rows)} | lowest | figures


def _largest_parts(data: Data) -> dict[str, float]:
    """Each column's largest part of any gap, leaving out small groups, whose parts are mostly noise."""
    small = [row["group"] for row in data["twins"] if row["small"]]
    parts = [part for part in data[routes.leading_split(data)] if part["is_column"] and part["group"] not in small]
    return {part["through"]: abs(part["estimate"]) for part in sorted(parts, key=lambda part: abs(part["estimate"]))}


def _outlines(row: Data) -> dict[str, str]:
    """The histograms of a group and of its twins, as SVG paths in a box that is 100 high and one wide for each bin."""
    top = 1.06 * max(*row["people"], *row["twins"]) or 1.0
    steps = {key: "".join(f"V{100 - 100 * share / top:.1f}h1" for share in row[key]) for key in ("people", "twins")}
    return {key: f"M0 100{path}V100" for key, path in steps.items()}
