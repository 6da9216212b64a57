"""`fairtwin compare`, and taking its pick into service with `predict --reasons` and `export`."""

import json
import shlex
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest

import fairtwin
from fairtwin.cli import main
from fairtwin.datasets import make_loans

STATED = ["--protected", "sex", "--unaffected", "age", "--target", "loan"]
RULE = "def score(table):\n    return table.age / 9 + table.income / 8\n"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    male, (age, pay, luck) = rng.random(800) < 0.5, rng.normal(size=(3, 800))
    X = pd.DataFrame({"sex": np.where(male, "male", "female"), "age": 40 + 9 * age, "income": 40 + 9 * male + 4 * pay})
    loan = np.where(age + 0.02 * (X.income - 45) + 0.6 * luck > 0, "approved", "denied")
    X.assign(loan=loan, w=1 + male).to_csv("people.csv", index=False)
    X.drop(columns="sex").to_csv("new.csv", index=False)
    return tmp_path


def compare(options):
    return main(["compare", "people.csv", *STATED, "--folds", "2", *options.split()])


def test_the_printed_command_fits_the_saved_pick(folder, capsys):
    more = "--seed 4 --threshold 0.4 --weights w --monotone income=-1 --json found.json"
    assert compare(f"--method blind@0.05 --pick blind@0.05 --save pick.fairtwin {more}") == 0
    printed = capsys.readouterr()
    assert "baseline" not in printed.err
    assert main(shlex.split(printed.out.splitlines()[-1])[1:]) == 0
    for name in ("pick", "model"):
        assert main(["predict", f"{name}.fairtwin", "new.csv", "--out", f"{name}.csv"]) == 0
    assert (folder / "pick.csv").read_text() == (folder / "model.csv").read_text()
    found = json.loads((folder / "found.json").read_text())
    assert (found["picks"], found["weighted"]) == (["blind@0.05"], True)


def test_a_pick_at_another_setting_is_measured_too(folder):
    assert compare("--method blind --pick blind:0.75 --save m.fairtwin --json found.json") == 0
    assert "blind:0.75" in [row["name"] for row in json.loads((folder / "found.json").read_text())["candidates"]]
    assert fairtwin.load("m.fairtwin").strength == 0.75


def test_from_a_search_to_sql_and_reasons(folder, capsys):
    (folder / "rule.py").write_text(RULE)
    options = "--in-service rule.py:score --blind --selection-rate 0.4 --only income"
    assert compare(f"{options} --save m.fairtwin --json found.json") == 0
    assert "found and confirmed" in " ".join(capsys.readouterr().out.split())
    found = json.loads((folder / "found.json").read_text())
    assert "rule.py" in found["provenance"]["hashes"]
    assert main([*shlex.split(found["provenance"]["command"])[1:], "--json", "again.json"]) == 0
    assert json.loads((folder / "again.json").read_text())["search"] == found["search"]

    new = pd.read_csv("new.csv").astype({"age": object})
    new.loc[0, "age"] = "old"
    new.to_csv("new.csv", index=False)
    assert main(["predict", "m.fairtwin", "new.csv", "--reasons", "2", "--out", "scored.parquet"]) == 4
    scored, rest = pd.read_parquet("scored.parquet"), new[1:].astype(float)
    reasons = ["factor_1", "factor_2", "direction_1", "direction_2"]
    assert scored.columns.tolist() == ["age", "income", "score", "decision", *reasons, "reason"]
    assert scored.iloc[0, 2:-1].isna().all()
    assert (scored.decision == "approved").mean() == pytest.approx(0.4, abs=0.01)
    assert (scored.factor_1[scored.decision == "denied"] == "age").mean() > 0.95
    expected = fairtwin.load("m.fairtwin").reasons(rest, 2)
    assert scored[1:][expected.columns].fillna("").to_numpy().tolist() == expected.fillna("").to_numpy().tolist()

    assert main(["export", "m.fairtwin", "--out", "m.sql", "--table", "rest"]) == 0
    assert "chance of 'denied'" in capsys.readouterr().err
    in_sql = duckdb.sql((folder / "m.sql").read_text()).df()
    np.testing.assert_allclose(in_sql.score, scored.score[1:].astype(float), atol=1e-9)
    assert in_sql.decision.tolist() == scored.decision[1:].tolist()
    assert main(["export", "m.fairtwin", "--out", "m.fairtwin"]) == 1
    assert main(["export", "m.fairtwin", "--out", "m.csv", "--table", "rest"]) == 2


def test_a_search_that_finds_nothing_leaves_its_record_and_no_model(folder, capsys):
    assert compare("--blind --ignore income --ignore w --save m.fairtwin") == 1
    assert "m.fairtwin was not written" in capsys.readouterr().err
    assert "No candidate was both clearly fairer" in (folder / "compare.html").read_text()
    assert not (folder / "m.fairtwin").exists()


def test_a_baseline_is_called_unfair_and_does_not_export(folder, capsys):
    assert main(["fit", "people.csv", *STATED, "--ignore", "w", "--method", "unaware", "--out", "m.fairtwin"]) == 0
    assert "This model is not fair" in capsys.readouterr().out
    assert main(["predict", "m.fairtwin", "new.csv"]) == 0
    assert main(["export", "m.fairtwin", "--out", "m.sql"]) == 1
    assert "--method blind" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("--pick mixture", 2, "go together"),
        ("--save m", 2, "go together"),
        ("--method noise --pick blind:0.3 --save m", 2, "not in this comparison"),
        ("--method mixtur", 2, "Did you mean"),
        ("--method blind:2", 2, "runs from 0 to 1"),
        ("--blind --threshold 0.3", 2, "--selection-rate"),
        ("--selection-rate 80", 2, "selection-rate"),
        ("--margin 0.1", 2, "for a search"),
        ("--in-service absent.txt", 1, "no such file"),
        ("--pick mixture --save compare.html", 1, "Two outputs"),
        ("--out people.csv", 1, "people.csv"),
        ("--folds 50", 1, "fewer folds"),
    ],
)
def test_bad_options_stop_before_the_work(folder, capsys, options, status, message):
    assert main(["compare", "people.csv", *STATED, *options.split()]) == status
    assert message in capsys.readouterr().err
    assert len(list(folder.iterdir())) == 2


def test_a_lender_searches_and_fits_with_booked_loans_only(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    loans = make_loans(900)
    booked = loans.X["income"] > loans.X["income"].quantile(0.2)
    table = loans.X[["sex", "age", "income", "savings"]].assign(
        approved=loans.y.where(booked), amount=loans.X["income"] / 100
    )
    table.to_csv("book.csv", index=False)
    stated = "book.csv --protected sex --target approved --selection-rate 0.5 --reference sex=male"
    search = "--blind --method scorecard=0.9 --folds 2 --gain amount --loss-given-default 900 --json found.json"
    assert main(f"compare {stated} {search}".split()) == 0
    found = json.loads(Path("found.json").read_text())
    assert found["without_outcome"] == (~booked).sum()
    assert "amount" in found["assumptions"]["ignore"]
    assert all(row["profit"] and row["ratios"][0]["control"] == {"sex": "male"} for row in found["candidates"])
    assert main(f"fit {stated} --method blind --impact-ratio 0.8 --ignore amount --out m.fairtwin".split()) == 0
    assert "The lowest impact ratio is 0.8" in capsys.readouterr().out
