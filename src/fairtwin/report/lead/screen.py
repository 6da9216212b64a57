"""The first screen, fitted to its number of words."""

from fairtwin.report.lead.basis import basis, faults
from fairtwin.report.lead.columns import through
from fairtwin.report.lead.harm import Harm, harm_in, who
from fairtwin.report.lead.lines import Need, count_words, fitted
from fairtwin.report.lead.verdict import Ruling, why
from fairtwin.report.scales import ChartScale
from fairtwin.report.views import views
from fairtwin.report.wording import Data, counted, group_name, quoted, series

MOST_WORDS = 180  # with the chart's. The folds' titles bring what a reader first sees to under 200.
HEADING_WORDS = 10  # that the template adds


def first_screen(data: Data, ruling: Ruling) -> Data:
    harm = harm_in(data, ruling)
    chart = _chart(data, harm)
    by = series(list(map(quoted, data["reference"])))
    people = (
        counted(data["rows"], "row") if data["assumptions"].get("person") else counted(data["rows"], "person", "people")
    )
    lede = f"{people} by {by}, each beside their twin: themselves in another group."
    fixed = [data["model"]["name"], lede, ruling.word, ruling.terms, chart["caption"]]
    fixed += [text for bars in chart["bars"] for bar in bars for text in (bar["label"], bar["number"])]
    parts = {
        "faults": faults(data),
        "why": why(data, ruling),
        "basis": basis(data, ruling),
        "through": through(data, harm),
        "who": who(data, harm, ruling),
    }
    room = MOST_WORDS - HEADING_WORDS - count_words(fixed)
    always = Need.CAVEAT if ruling.verdict == "pass" else Need.MUST  # a pass never goes without its caveats
    return {"lede": lede, "chart": chart} | fitted(parts, room, always)


def _chart(data: Data, harm: Harm) -> Data:
    shown = [plight for each in harm.bars for plight in each]
    caption = harm.caption + " (stand-in)" * bool(harm.by_twins and data["model"]["stand_in"])
    known = sum(not row["unknown"] for view in views(data) for row in view["twins"])
    return {
        "caption": caption + " (not all groups)" * (len(shown) < known) + ". Lines: 95% intervals.",
        "axis": ChartScale.around_zero(end for plight in shown for end in plight.shown.values()),
        "bars": [
            [
                {
                    "label": group_name(plight.row["group"]),
                    "number": harm.shown_in.number(plight.shown["estimate"]),
                    "found": plight.shown,
                    "is_harmed": plight.is_clear and data["model"]["higher_is_better"] is not None,
                }
                for plight in each
            ]
            for each in harm.bars
        ],
    }
