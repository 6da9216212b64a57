"""The plots for a notebook."""

import json
from pathlib import Path
from xml.etree import ElementTree

import networkx as nx
import pytest
from matplotlib import pyplot, rc_context
from matplotlib.colors import same_color
from matplotlib.patches import FancyArrowPatch
from sklearn.exceptions import NotFittedError

import fairtwin
from fairtwin.datasets import simulate
from fairtwin.report.axes import RED, image_of

RELEASED = Path(__file__).parent.parent / "stored" / "json-0.2.0"
MATH = r"$\frac{x}$"
WORLD = simulate("linear", 400)


@pytest.fixture
def ax():
    pyplot.switch_backend("agg")
    yield pyplot.subplots()[1]
    pyplot.close("all")


def drawn_texts(axes):
    with rc_context({"svg.fonttype": "none"}):
        return {each.text for each in ElementTree.fromstring(image_of(axes.figure, "svg")).iterfind(".//{*}text")}


def marked(axes, size):
    return {
        tuple(line.get_xydata()[0])
        for line in axes.lines
        if (len(line.get_xdata()), line.get_markersize()) == (1, size)
    }


def test_a_frontier_marks_each_tolerance_and_rings_the_models_own(ax):
    model = fairtwin.FairRegressor(WORLD.assumptions, method="blind", tolerance=0.05)
    with pytest.raises(NotFittedError):
        fairtwin.plot_frontier(model)
    points = model.fit(WORLD.X, WORLD.y).frontier_.set_index("tolerance")[["rank_gap", "r2"]]
    assert fairtwin.plot_frontier(model, ax=ax) is ax
    assert marked(ax, 6) == set(map(tuple, points.to_numpy()))
    assert marked(ax, 13) == {tuple(points.loc[0.05])}
    assert ax.get_ylabel() == "R squared"
    assert fairtwin.plot_frontier(model).figure is not ax.figure


def test_a_method_with_no_tolerance_has_no_frontier(ax):
    model = fairtwin.FairRegressor(WORLD.assumptions, method="noise").fit(WORLD.X, WORLD.y)
    with pytest.raises(fairtwin.FairtwinError, match="no frontier"):
        fairtwin.plot_frontier(model, ax=ax)


def test_a_comparison_marks_each_candidate_and_its_names_stay_text(ax):
    data = json.loads((RELEASED / "compare.json").read_text())
    for row in data["candidates"]:
        row |= {"goal": None, "monotone": False, "without": []}
    data["candidates"][0]["name"] = MATH
    assert fairtwin.Comparison(data, None, [], None).plot(ax) is ax
    assert marked(ax, 6) == {(row["rank_gap"]["estimate"], row["auc"]["estimate"]) for row in data["candidates"]}
    assert drawn_texts(ax) >= {row["name"] for row in data["candidates"]}


def test_a_graph_marks_its_unfair_edges_and_its_names_stay_text(ax):
    graph = nx.DiGraph([("sex", MATH), ("age", MATH), (MATH, "loan")])
    stated = fairtwin.Assumptions("sex", unaffected="age")
    assert fairtwin.plot_graph(graph, stated, ax=ax) is ax
    edges = [patch.get_edgecolor() for patch in ax.patches if isinstance(patch, FancyArrowPatch)]
    assert [same_color(colour, RED) for colour in edges] == [stated.is_unfair(*edge) for edge in graph.edges]
    assert drawn_texts(ax) >= set(graph)
    assert fairtwin.plot_graph(graph).figure is pyplot.gcf()
    with pytest.raises(fairtwin.DataError, match="no cycle"):
        fairtwin.plot_graph(nx.DiGraph([("a", "b"), ("b", "a")]))
