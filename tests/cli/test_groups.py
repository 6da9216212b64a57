"""The options for probabilities, bands, weights and the rows and columns to use."""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import fairtwin
from fairtwin.cli import main

PROBABLE = "--protected g --probability a=p_a --probability b=p_b --target hired"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    is_b, age = rng.random(400) < 0.5, rng.integers(20, 70, 400)
    chance, x = expit(2 * (2 * (is_b - 0.5) + rng.normal(size=400))).round(2), rng.normal(size=400) - is_b
    table = pd.DataFrame({"id": range(400), "age": age, "x": x, "p_a": (1 - chance).round(2), "p_b": chance})
    table = table.assign(w=1 + age % 3, hired=np.where(x + rng.normal(size=400) > 0, "yes", "no"))
    table.assign(hired=table["hired"].mask(table.index < 9), junk=["1", "x,y"] * 200).to_csv("t.csv", index=False)

    def run(line, status=0):
        assert main(shlex.split(line)) == status
        return capsys.readouterr()

    return run


def test_fit_and_audit_with_probabilities_weights_and_some_rows_and_columns(run):
    assert "--drop-missing-target" in run(f"fit t.csv {PROBABLE} --only x,age --method blind --out m", 1).err
    use = "--only x,age --weights w --drop-missing-target"
    assert "--method blind" in run(f"fit t.csv {PROBABLE} {use} --out m", 1).err
    assert "Left out 9 of 400 rows" in run(f"fit t.csv {PROBABLE} {use} --method blind --out m").err
    table, model = pd.read_csv("t.csv").dropna(), fairtwin.load("m")
    same = fairtwin.FairClassifier(model.assumptions, method="blind")
    same.fit(table[["age", "x", "p_a", "p_b"]], table["hired"], table["w"])
    np.testing.assert_allclose(model.predict_proba(table[["age", "x"]]), same.predict_proba(table), atol=1e-6)

    assert "weighted" in " ".join(
        run("audit m t.csv --weights w --draws 1 --selection-rate 0.4 --json a.json").out.split()[:20]
    )
    found = json.loads(Path("a.json").read_text())
    assert found["weights"]["total"] == pd.read_csv("t.csv")["w"].sum()
    assert sum(row["weight"] * row["selection_rate"]["estimate"] for row in found["groups"]) == pytest.approx(
        0.4 * found["weights"]["total"], rel=0.02
    )
    assert "--weights w" in found["provenance"]["command"]


def test_labels_stay_whole_when_rows_with_no_target_are_left_out(run):
    table = pd.read_csv("t.csv")
    table.assign(hired=table["hired"].map({"yes": 1, "no": 0})).to_csv("t.csv", index=False)
    run("fit t.csv --protected age --band age=50 --only x --target hired --drop-missing-target --out m")
    assert fairtwin.load("m").classes_.dtype.kind == "i"


def test_bands_in_twins_fit_predict_and_audit(run):
    banded = "--protected age --band age=50 --only x"
    run(f"twins t.csv {banded} --group 'age=50 or over' --out twins.csv")
    table, twins = pd.read_csv("t.csv"), pd.read_csv("twins.csv")
    assert twins["age"].min() == 50
    assert twins["id"].equals(table["id"])
    assert "under 50, 50 or over" in " ".join(
        run(f"fit t.csv {banded} --target hired --drop-missing-target --out m").out.split()
    )
    run("predict m t.csv --out scored.csv")
    np.testing.assert_allclose(pd.read_csv("scored.csv")["score"], fairtwin.load("m").predict_proba(table)[:, 1])
    assert "50 or over" in run("audit m t.csv --draws 1").out


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("twins t.csv --protected age --band 50", 2, "COL=CUT"),
        ("twins t.csv --protected g --probability p_a", 2, "GROUP=COL"),
        ("twins t.csv --protected g --protected age --probability a=p_a", 2, "g:a=p_a"),
        (f"twins t.csv {PROBABLE}", 1, "only probabilities"),
        (f"fit t.csv {PROBABLE} --out m --only ex", 1, "'ex'"),
        (f"fit t.csv {PROBABLE} --out m --only age --weights x", 1, "blank or negative in lines"),
        (f"fit t.csv {PROBABLE} --out m --only age --weights p_a", 1, "one role"),
        (f"audit t.csv {PROBABLE} --scores x --selection-rate 30", 2, "write 0.3"),
    ],
)
def test_mistakes_are_named(run, line, status, message):
    assert message in " ".join(run(line, status).err.split())
