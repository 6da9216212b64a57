import json
from pathlib import Path

import pytest
from causal.test_structure import GRAPH, paths

import fairtwin
from fairtwin.cli import main


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = paths(rows=4000)
    X.assign(Y=y).to_csv("t.csv", index=False)
    return ["t.csv", "--protected", "A", "--target", "Y"]


def test_a_learned_graph_can_be_passed_to_fit(table, tmp_path):
    assert main(["graph", *table, "--out", "g.txt", "--drawing", "g.png"]) == 0
    assert (tmp_path / "g.png").read_bytes().startswith(b"\x89PNG")
    assert main(["fit", *table, "--graph", "g.txt", "--unfair", "A -> Z", "--out", "m"]) == 0
    assert fairtwin.load("m").assumptions.graph == fairtwin.Assumptions("A", graph=GRAPH).graph


def test_tiers_and_edges_are_kept_to_and_the_text_goes_to_standard_output(table, capsys):
    options = ["--tier", "A,C", "--tier", "L", "--tier", "Z", "--forbidden", "A -> Q", "--required", "Z -> Q"]
    assert main(["graph", *table, *options, "--bootstrap", "0"]) == 0
    edges = fairtwin.Assumptions("A", graph=capsys.readouterr().out).graph
    assert {("L", "Z"), ("Z", "Q")} <= set(edges)
    assert ("A", "Q") not in edges


def test_fit_learns_a_graph_of_its_own_with_cgf(table):
    assert main(["fit", *table, "--method", "cgf", "--unfair", "A -> Z", "--out", "m"]) == 0
    assert ("A", "Z") not in fairtwin.load("m").fair_graph_.edges


def test_divert_reaches_the_saved_model(table):
    assert main(["fit", *table, "--tier", "C", "--tier", "A", "--divert", "--out", "m"]) == 0
    assert "C" in fairtwin.load("m").structure_.moving


@pytest.mark.parametrize(("divert", "options"), [(True, []), (False, ["--divert"])])
def test_an_audit_diverts_a_saved_models_assumptions(table, divert, options):
    X, y = paths(rows=300)
    stated = fairtwin.Assumptions("A", "Y", graph=f"{GRAPH}; C -> A")
    fairtwin.save(fairtwin.FairRegressor(stated, divert=divert).fit(X, y), "m")
    X.assign(Y=y).to_csv("t.csv", index=False)
    assert main(["audit", "m", "t.csv", "--draws", "1", "--json", "a.json", *options]) == 0
    assert ["A", "C"] in json.loads(Path("a.json").read_text())["assumptions"]["graph"]


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--drawing", "g.gif"], 2, "must end in"),
        (["--out", "t.csv"], 1, "would replace the input"),
        (["--unfair", "A -> Zed"], 1, "no column 'Zed'"),
        (["--unfair", "A -> Z", "--tier", "Z", "--tier", "A"], 2, "back to tier 1"),
    ],
)
def test_mistakes(table, tmp_path, capsys, options, status, message):
    assert main(["graph", *table, *options]) == status
    assert message in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["t.csv"]


@pytest.mark.parametrize(("command", "options"), [("audit", ["--scores", "Y"]), ("compare", [])])
def test_a_default_report_never_replaces_someone_elses_file(table, capsys, command, options):
    Path(f"{command}.html").write_text("mine")
    assert main([command, *table, *options]) == 1
    assert "no fairtwin report" in capsys.readouterr().err
    assert Path(f"{command}.html").read_text() == "mine"
