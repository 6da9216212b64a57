"""The comparison's report. Sizes are in pixels."""

from collections.abc import Sequence

import numpy as np

from fairtwin.report import compare_figures as figures
from fairtwin.report import compare_findings as findings
from fairtwin.report import compare_search as search
from fairtwin.report.graph import causes
from fairtwin.report.labels import anchors
from fairtwin.report.page import render
from fairtwin.report.tradeoff import Tradeoff, of_comparison
from fairtwin.report.wording import Data

# Labels are placed for the narrowest plot that shows each layout. Stretching it only moves them apart.
LEAST_WIDTHS = {"roomy": 590, "narrow": 270}
HEIGHT = 420


def compare_html(data: Data) -> str:
    """One whole HTML document from a comparison's `to_dict()`."""
    nodes, fair = data["graph"]["nodes"], [edge for edge in data["graph"]["edges"] if edge["status"] == "fair"]
    shared = {
        "found": data,
        "skill": figures.skill_column(data),
        "selecting": figures.selecting(data),
        "failures": findings.failures(data),
        "answers": findings.answers(data),
        "chart": _chart(of_comparison(data)),
        "causes": causes(data["graph"]),
        "fair_edges": [(nodes[edge["from"]]["name"], nodes[edge["to"]]["name"]) for edge in fair],
    }
    if not data["search"]:
        return render("compare/page.html", columns=figures.columns(data), whole_share=figures.WHOLE_SHARE, **shared)
    return render(
        "compare/search.html",
        columns=search.columns(data),
        headline=search.headline(data),
        reference_name=search.reference_name(data),
        ordered=search.in_order(data),
        verdict=search.verdict,
        harmed=search.harmed(data),
        margin=search.margin(data),
        tones={
            "the pick": "passed",
            "qualifies": "passed",
            "too costly": "warning",
            "worse elsewhere": "warning",
            "no skill": "failed",
        },
        **shared,
    )


def _chart(found: Tradeoff) -> Data:
    """Marks with x in percent and y in pixels."""
    across, upward = found.across, found.upward

    def down(value: float) -> float:
        return round(HEIGHT / 100 * (100 - upward.place(value)), 1)

    marks = [
        vars(mark)
        | {"x": {end: across.place(value) for end, value in mark.x.items()}}
        | {"y": {end: down(value) for end, value in mark.y.items()}}
        for mark in found.marks
    ]
    return {
        "of": found,
        "height": HEIGHT,
        "across": across,
        "levels": [(value, down(value)) for value in upward.ticks],
        "margin": None if found.margin is None else down(found.margin),
        "marks": marks,
        "joins": [(marks[one], marks[other]) for one, other in found.joins],
        "layouts": {name: _labels(marks, found.joins, width) for name, width in LEAST_WIDTHS.items() if marks},
    }


def _labels(marks: Sequence[Data], joins: list[tuple[int, int]], width: int) -> list[Data]:
    points = np.array([[mark["x"]["estimate"] * width / 100, mark["y"]["estimate"]] for mark in marks])
    places = anchors(points, [mark["label"] for mark in marks], joins, width, HEIGHT)
    return [
        {"mark": mark, "x": round(100 * x / width, 2), "y": y, "on_left": on_left}
        for mark, (x, y, on_left) in zip(marks, places, strict=True)
        if mark["label"]
    ]
