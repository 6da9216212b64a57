"""The report's sentences and markup. Large cases are made by editing a small real audit."""

import json
import re
import subprocess
import sys
import warnings
from dataclasses import replace
from functools import cache
from html.parser import HTMLParser

import pytest

import fairtwin
from fairtwin.auditing.ruling import ruling
from fairtwin.datasets import make_loans
from fairtwin.report import audit
from fairtwin.report.findings import findings
from fairtwin.report.graph import draw_graph
from fairtwin.report.split import split_panels
from fairtwin.report.wording import POINTS, SHARE, Unit, visible

ODD_NAMES = [
    "<script>document.title='run'</script>",
    r"$\frac{x}$",
    '" onload="x\' &amp;',
    "{{ 7 * 7 }}{% raw %}",
    "bell\a\x00\n\u202e\ud800",
    "年収と貯蓄",
    "הכנסה שנתית",
    "_hidden",
    "</svg></style><img src=x>",
    "a_very_long_name_" * 6,
]


@cache
def _audited() -> str:
    world = make_loans(600)
    stated = replace(world.assumptions, allowed=["occupation"])
    return fairtwin.audit(world.outcome, world.X, stated, y=world.y).to_json()


def audit_html(data, people=None, **gate):
    return audit.audit_html(data, ruling(data, **gate), people)


def audit_without_decisions():
    """The small audit as if its score were an amount of money."""

    def edited(entry):
        if "estimate" in entry:
            entry |= {end: 100_000 * entry[end] for end in ("estimate", "low", "high")}
        return {key: None if re.search("_rate$|_ratio$|^would_", key) else value for key, value in entry.items()}

    data = json.loads(_audited(), object_hook=edited) | {"score_spread": 30_000}
    data["model"] |= {"is_chance": False, "has_decisions": False, "threshold": None, "favourable": None}
    data["cut_offs"] = []
    data["outcomes"] = None
    data["adjusted"]["measure"] = "mean score"
    data["densities"]["edges"] = [100_000 * edge for edge in data["densities"]["edges"]]
    data["calibration"]["is_share"] = False
    return data


def small_audit():
    return json.loads(_audited())


def around(value, margin=0.0):
    return {"estimate": value, "low": value - margin, "high": value + margin}


def large_audit(groups=12, columns=40, names=()):
    """The small audit with more groups and a complete graph. `names` name the first groups and columns."""
    data = small_audit()
    protected = names[0] if names else "band"
    labels = [{protected: level} for level in [*names, *(f"level {n}" for n in range(groups))][:groups]]
    features = [*names, *(f"column_{n}" for n in range(columns))][:columns]

    def for_each(row, which, **fields):
        return [row | fields | {"group": label} for label in which]

    data["reference"], data["not_stated"] = labels[0], {protected: 3}
    for holder, key in ((data, "twins"), (data, "groups"), (data["adjusted"], "groups"), (data["densities"], "groups")):
        holder[key] = for_each(holder[key][0], labels)
    data["twins"][-1]["small"] = data["groups"][-1]["small"] = groups > 2
    for key in ("gaps", "path_specific"):
        data[key] = for_each(data[key][0], labels[1:], reference=labels[0])
    parts = [part for part in data["paths"] if not part["is_column"]]
    for n, name in enumerate(features):
        status = ("unfair", "mixed", "allowed")[n % 3]
        parts.append(around(-0.1 * (-0.7) ** n, 0.004) | {"through": name, "is_column": True, "status": status})
    data["paths"] = [row for part in parts for row in for_each(part, labels[1:], reference=labels[0])]
    data["drivers"] = [part for part in data["paths"] if part["through"] not in ("background", "unexplained")]
    data["graph"] = complete_graph(protected, features)
    for name in names:
        data["model"] |= {"name": names[0], "score": name, "favourable": name}
        data["notices"].append(name)
        data["assumptions_toml"] += name
        data["provenance"]["command"] += name
        data["provenance"]["hashes"][name] = "0" * 64
    return data


def complete_graph(protected, features):
    roles = ["protected", "unaffected", "allowed", *["affected"] * (len(features) - 2), "score"]
    names = [protected, *features, "score"]
    nodes = [{"name": name, "kind": "count", "role": role} for name, role in zip(names, roles, strict=True)]
    edges = [
        {"from": a, "to": b, "status": "fair" if (a, b) == (0, 2) else "plain" if a in (1, 2) else "unfair"}
        for b in range(2, len(nodes))
        for a in range(b)
    ]
    return {"stated": False, "nodes": nodes, "edges": edges}


def with_failed_check(data):
    data["checks"][0] |= {"status": "failed", "finding": "Twins look nothing like real people."}
    return data


class Page(HTMLParser):
    """A document's tags and attributes, and the text of each section."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.sections, self._section = set(), [], {}, None
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes += attrs
        if tag in ("section", "summary"):
            self._section = dict(attrs).get("id")

    def handle_data(self, data):
        if self._section:
            self.sections[self._section] = self.sections.get(self._section, "") + data


def said(data):
    return " ".join(findings(data))


def test_findings_say_how_many_who_and_through_what():
    data = small_audit()
    text = said(data)
    assert text.startswith(f"{data['flip_rate']['estimate']:.1%} of decisions would have differed")
    assert "“female” would gain most" in text
    assert "“male” would lose most" in text
    assert f"differ by {100 * data['twin_gap']['estimate']:.1f} points" in text
    assert "through “income”" in text
    assert "occupation" not in text


def test_a_failed_check_leads_the_findings():
    data = with_failed_check(small_audit())
    assert "Twins look nothing like real people." in findings(data)[0]
    assert "Twins look nothing like real people." in Page(audit_html(data)).sections["finding"]


def test_a_gap_of_zero_is_no_verdict():
    data = small_audit() | {"rank_gap": around(0), "twin_gap": around(0), "flip_rate": around(0) | {"high": 0.006}}
    text = said(data)
    assert "None of the 600 decisions would have differed" in text
    assert "could still be up to 0.6%" in text
    assert "same score as their twins" in text
    assert "would gain" not in text
    assert not re.search(r"compliant|(model|it) is fair|unbiased", audit_html(data), re.IGNORECASE)


def test_an_interval_that_reaches_zero_is_not_called_a_finding():
    text = said(small_audit() | {"rank_gap": around(0.01, 0.01), "flip_rate": around(0.01, 0.01)})
    assert "there may be none" in text
    assert "only the audit's own error" in text
    assert "would gain" not in text


def test_a_score_without_decisions_is_told_in_its_own_units():
    data = audit_without_decisions()
    assert "no decisions to compare" in said(data)
    assert re.search(r"“female” would on average have [\d,]+ more in score", said(data))
    text = " ".join(Page(audit_html(data)).sections.values())
    for absent in ("percentage points", "Impact ratio", "Decision differs", "Odds ratio", "Cut-off", "None,"):
        assert absent not in text


def test_a_lower_score_can_be_the_better_one():
    data = small_audit()
    assert "A higher score is better, as it goes with the good outcome." in said(data)
    data["model"]["higher_is_better"] = None
    assert "Nothing says which way is good" in said(data)
    data["model"]["higher_is_better"] = False
    assert "A lower score is better" in said(data)
    assert "better for them" in Page(audit_html(data)).sections["split"]


def test_a_small_group_is_not_the_headline():
    data = large_audit()
    data["twins"][-1]["would_gain"] = around(0.9, 0.1)
    assert "level 11" not in said(data)
    assert "Too small for firm figures: level 11." in Page(audit_html(data)).sections["groups"]


def test_what_depends_on_a_stand_in_is_marked():
    data = small_audit() | {"coupling": {"columns": ["job"], "twin_gap": around(0.3), "flip_rate": around(0.456)}}
    assert "Drawn afresh 45.6%" in " ".join(Page(audit_html(data)).sections["checks"].split())
    assert "stand-in" not in " ".join(Page(audit_html(data)).sections.values())
    data["model"]["stand_in"] = {"column": "approved", "measure": "agreement", "fidelity": around(0.91, 0.02)}
    assert "matches 91.0% (95% interval 89.0% to 93.0%)" in findings(data)[1]
    assert "impact ratio" in findings(data)[0]
    marked = {name for name, text in Page(audit_html(data)).sections.items() if "stand-in" in text}
    assert marked == {
        "verdict",
        "finding",
        "drivers",
        "split",
        "densities",
        "twins",
        "path-specific",
        "checks",
        "limits",
    }


def test_the_report_shows_what_it_rests_on():
    data = small_audit()
    data["adjusted"] |= {"applicable": False, "reason": "Only the named edges are unfair.", "groups": []}
    sections = Page(audit_html(data)).sections
    assert "sex → occupation" in sections["graph"]
    assert "not applicable Only the named edges are unfair." in sections["adjusted"]
    assert data["assumptions_toml"].strip() in sections["assumptions"]
    for text in (data["provenance"]["command"], *data["provenance"]["hashes"].values()):
        assert text in sections["repeat"]


def test_people_appear_only_when_given():
    assert "people" not in Page(audit_html(small_audit())).sections
    text = Page(audit_html(small_audit(), [{"person": "<b>17", "score": 0.123456, "flip": float("nan")}]))
    assert text.sections["people"].strip().endswith("<b>170.1235")


def test_names_stay_text():
    data = large_audit(names=ODD_NAMES)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        html = audit_html(data, [dict(zip(ODD_NAMES, ODD_NAMES, strict=True))])
    page = Page(html)
    assert not page.tags & {"script", "img"}
    assert not [name for name, _ in page.attributes if name.startswith("on") or name == "src"]
    for name in ODD_NAMES:
        for section in ("twins", "densities", "assumptions", "notices", "people"):
            assert visible(name) in page.sections[section]
    assert not re.search("[\x00\a\u202e\ud800]", html + said(data))


def test_output_is_repeatable_and_has_unique_ids():
    html = audit_html(large_audit())
    assert html == audit_html(large_audit())
    ids = [value for name, value in Page(html).attributes if name == "id"]
    assert len(ids) == len(set(ids))
    assert "http" not in html.replace("http-equiv", "")


def test_folded_parts_keep_their_status_and_their_sum():
    data = large_audit()
    panel = split_panels(data)[0][0]
    assert len(panel.bars) <= 12
    for status in ("unfair", "mixed", "allowed"):
        parts = [p["estimate"] for p in data["paths"] if p["group"] == panel.gap["group"] and p["status"] == status]
        assert sum(bar.value for bar in panel.bars if bar.status == status) == pytest.approx(sum(parts))


def test_a_small_graph_is_drawn_whole():
    graph = small_audit()["graph"]
    drawing = draw_graph(graph, {})
    assert sorted(arc.status for arc in drawing.arcs) == sorted(edge["status"] for edge in graph["edges"])


def test_a_large_graph_keeps_the_columns_that_matter():
    drawing = draw_graph(large_audit()["graph"], {"column_37": 1.0})
    assert "column_37" in [box.name for box in drawing.boxes]
    assert sorted(member for box in drawing.boxes for member in box.members) == list(range(42))
    assert len(drawing.boxes) <= 13
    assert len(drawing.arcs) <= 40


@pytest.mark.parametrize(
    ("unit", "value", "text"),
    [
        (SHARE, 0.0, "0%"),
        (SHARE, 0.0002, "<0.1%"),
        (POINTS.change, 0.052, "+5.2"),
        (POINTS.change, -0.052, "\N{MINUS SIGN}5.2"),
        (Unit.of_score(is_chance=False, spread=20_000), 1234.56, "1,235"),
        (Unit.of_score(is_chance=False, spread=0.002), 0.000123, "0.00012"),
        (Unit.of_score(is_chance=False, spread=0), 3, "3.00"),
    ],
)
def test_numbers(unit, value, text):
    assert unit.number(value) == text


def test_a_report_does_not_load_matplotlib():
    code = """
import json, sys
from fairtwin.report.audit import audit_html
from fairtwin.report.lead.verdict import Ruling
audit_html(json.load(sys.stdin), Ruling("pass", 1, "rank_gap", False, []))
sys.exit("matplotlib" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], input=_audited(), text=True, check=True)


@pytest.mark.parametrize(("direct", "said"), [(0.2, True), (-0.2, False), (0.05, False)])
def test_parts_that_cancel_are_said_to(direct, said):
    data = small_audit()
    for part in data["paths"]:
        part |= around({"direct": direct, "income": -0.2}.get(part["through"], 0.0), 0.01)
    assert ("largely cancel" in " ".join(findings(data))) == said
