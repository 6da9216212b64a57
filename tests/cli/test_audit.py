"""`fairtwin audit`, against the Python call on the same model."""

import hashlib
import json
import pickle
import re
import shlex
import sys
from dataclasses import replace
from pathlib import Path

import joblib
import lightgbm
import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import fairtwin
from fairtwin.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::fairtwin.errors.Notice")
BACKGROUND = ["age", "job", "branch"]
STATED = ["--protected", "sex", "--ignore", "id", "--target", "loan"]
STATED += [f"--unaffected={name}" for name in BACKGROUND]
ASSUMED = fairtwin.Assumptions("sex", "loan", unaffected=BACKGROUND, ignore="id")
FUNCTION = ["rules.py:pay", "people.csv", *STATED]
SMALL = {"n_estimators": 10, "n_jobs": 1, "verbose": -1}


def people(rows=300):
    """Being a man adds exactly 10 to pay."""
    rng = np.random.default_rng(0)
    male, job, branch = rng.random(rows) < 0.5, rng.choice(["?", "clerk", "cook"], rows), rng.choice([7, 3, 50], rows)
    pay = np.round(40 + 10 * male + 4 * rng.normal(size=rows), 2)
    loan = pay + 6 * (job == "?") + 6 * (branch == 7) + rng.normal(size=rows) > 49
    columns = {"sex": np.where(male, "male", "female"), "age": rng.integers(20, 60, rows), "net pay": pay}
    ids = [f"p{row}" for row in range(rows)]
    return pd.DataFrame({"id": ids, **columns, "job": job, "branch": branch, "loan": loan.astype(int)})


def typed(table):
    return table[["branch", "net pay", "job", "age"]].astype(
        {"branch": pd.CategoricalDtype([3, 7, 50]), "job": pd.CategoricalDtype(["cook", "?", "clerk"], ordered=True)}
    )


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    people().to_csv("people.csv", index=False)
    Path("rules.py").write_text("WEIGHT = 2\ndef pay(table):\n    return WEIGHT * table['net pay']\n")

    def run(*arguments, status=0):
        capsys.readouterr()
        found, printed = main(["audit", *map(str, arguments)]), capsys.readouterr()
        assert found == status, printed.err
        return printed

    return run


def findings(run, *arguments):
    run(*arguments, "--json", "found.json")
    return json.loads(Path("found.json").read_text())


@pytest.fixture(scope="module")
def trees():
    model = lightgbm.LGBMClassifier(**SMALL).fit(typed(people()), people()["loan"])
    return model, fairtwin.audit(lambda table: model.predict_proba(typed(table))[:, 1], people(), ASSUMED).twin_gap


@pytest.mark.parametrize("kind", ["text", "skops", "joblib"])
def test_lightgbm_files_give_the_gap_of_the_python_call(run, trees, kind):
    model, gap = trees
    save = {
        "text": model.booster_.save_model,
        "skops": lambda name: skops.io.dump(model, name),
        "joblib": lambda name: joblib.dump(model, name, compress=3),
    }
    save[kind]("model.bin")
    found = findings(run, "model.bin", "people.csv", *STATED, *["--unsafe-pickle"] * (kind == "joblib"))
    assert found["twin_gap"] == pytest.approx(gap)
    assert found["model"]["name"] == "model.bin"
    assert found["groups"][0]["error_rate"]["estimate"] < 0.25


def test_a_pipeline_gives_the_gap_of_the_python_call(run):
    steps = make_column_transformer((OneHotEncoder(), ["sex", "job"]), (StandardScaler(), ["net pay"]))
    model = make_pipeline(steps, LogisticRegression()).fit(people().drop(columns="loan"), people()["loan"])
    skops.io.dump(model, "model")
    found = findings(run, "people.csv", "--model", "model", *STATED)
    assert found["twin_gap"] == pytest.approx(fairtwin.audit(model, people(), ASSUMED).twin_gap)


@pytest.mark.parametrize("objective", ["regression", "multiclass"])
def test_boosters_score_as_they_did_in_training(objective):
    table = typed(people())
    settings = {"objective": objective, "num_class": 3 if objective == "multiclass" else 1, "verbose": -1}
    booster = lightgbm.train(settings | {"num_threads": 1}, lightgbm.Dataset(table, people()["loan"]), 5)
    result = fairtwin.audit(booster, people(), ASSUMED)
    np.testing.assert_array_equal(result.people["score"], booster.predict(table).reshape(300, -1)[:, -1])
    found = result.to_dict()
    assert found["model"]["is_chance"] == found["model"]["has_decisions"] == (objective == "multiclass")


def test_unnamed_columns_are_taken_in_order(run):
    table = people().assign(sex=lambda table: (table["sex"] == "male").astype(int), job=np.arange(300) % 2)
    booster = lightgbm.LGBMClassifier(**SMALL).fit(table.iloc[:, 1:6].to_numpy(), table["loan"]).booster_
    booster.save_model("model")
    table.assign(extra=np.arange(300) % 3).to_csv("people.csv", index=False)
    assert "takes 5 unnamed columns" in run("model", "people.csv", *STATED, status=1).err
    table.to_csv("people.csv", index=False)
    gap = fairtwin.audit(lambda rows: booster.predict(rows.iloc[:, 1:6].to_numpy()), table, ASSUMED).twin_gap
    assert findings(run, "model", "people.csv", *STATED)["twin_gap"] == pytest.approx(gap)
    table.iloc[:, [0, 1, 3, 2, 4, 5, 6]].to_csv("people.csv", index=False)
    assert "--columns" in run("model", "people.csv", *STATED, status=1).err
    named = [f"--columns={name}" for name in table.columns[1:6]]
    assert findings(run, "model", "people.csv", *STATED, *named)["twin_gap"] == pytest.approx(gap)


@pytest.mark.parametrize("trimmed", [False, True])
def test_a_model_gets_the_spaces_and_booleans_that_it_was_trained_on(run, trimmed):
    table = people().assign(job=lambda table: " " + table["job"], branch=lambda table: table["branch"] == 7)
    table.to_csv("people.csv", index=False)
    table = pd.read_csv("people.csv", skipinitialspace=trimmed)
    steps = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["job", "branch"]))
    skops.io.dump(
        model := make_pipeline(steps, LogisticRegression()).fit(table.drop(columns="loan"), table["loan"]), "m"
    )
    run("m", "people.csv", *STATED, "--people", "out.csv")
    np.testing.assert_allclose(pd.read_csv("out.csv")["score"], model.predict_proba(table)[:, 1])


def test_recorded_rates_lead_and_amounts_are_written_out(run):
    people().assign(salary=lambda table: 1448 * table["net pay"]).to_csv("people.csv", index=False)
    printed = run("people.csv", "--scores", "salary", *STATED, "--reference", "sex=male").out
    assert re.search(r"As recorded, “female” has on average 1\d,\d\d\d less in salary", printed)
    assert "e+0" not in printed
    printed = run("people.csv", "--scores", "loan", *STATED, "--ignore", "salary", "--favourable", "1").out
    assert "Impact ratio" in "".join(printed.splitlines()[:3])


def test_our_model_brings_its_assumptions_and_gives_reasons(run):
    table = people().replace({"job": {"?": "none yet"}})
    model = fairtwin.FairClassifier(replace(ASSUMED, favourable=1)).fit(table.drop(columns="loan"), table["loan"])
    fairtwin.save(model, "model")
    table.drop(columns=["id", "loan"]).assign(score="new").to_parquet("new.parquet")
    poorest = table["net pay"].argmin() + 1
    printed = run("model", "new.parquet", "--person", poorest, "--people", "out.parquet").out
    assert "counted against this person: net pay" in printed
    exported = pd.read_parquet("out.parquet")
    assert exported.columns[:2].tolist() == ["row", "input_score"]
    assert exported["twin_gap"].mean() == pytest.approx(fairtwin.audit(model, table, ASSUMED).twin_gap["estimate"])


def test_a_function_with_people_and_a_command_that_repeats(run):
    more = ["--reference", "sex=male", "--threshold", "90", "--seed", "4", "--json", "found.json"]
    printed = run("rules:pay", *FUNCTION[1:], *more, "--person", "id=p7", "--people", "out.csv").out
    found, exported = json.loads(Path("found.json").read_text()), pd.read_csv("out.csv")
    assert found["twin_gap"]["estimate"] == pytest.approx(20, abs=2)
    assert found["reference"] == {"sex": "male"}
    assert exported.iloc[7, :2].tolist() == [9, "p7"]
    np.testing.assert_allclose(exported["score"], 2 * people()["net pay"])
    assert "Line 9 (" in printed
    assert f"net pay: {people()['net pay'][7]:g} -> " in printed
    for name in ("rules.py", "people.csv"):
        assert found["provenance"]["hashes"][name] == hashlib.sha256(Path(name).read_bytes()).hexdigest()
    assert findings(run, *shlex.split(found["provenance"]["command"])[2:]) == found


def test_past_decisions_can_pass_a_gate(run):
    found = findings(run, "people.csv", "--scores", "loan", *STATED, "--gate", "flip-rate", "--fail-above", "0.99")
    assert found["model"]["stand_in"]["fidelity"]["estimate"] > 0.8
    assert found["flip_rate"]["estimate"] > 0.3
    assert "<b>Passes</b> at a limit of 0.99 on the flip rate" in Path("audit.html").read_text(encoding="utf-8")


def test_a_stand_in_that_imitates_nothing_cannot_pass_a_gate(run):
    people().assign(loan=np.random.default_rng(1).integers(0, 2, 300)).to_csv("people.csv", index=False)
    printed = run("people.csv", "--scores", "loan", *STATED, "--fail-above", "0.99", status=3)
    assert "<b>Inconclusive</b> at a limit of 0.99 on the rank gap" in Path("audit.html").read_text(encoding="utf-8")
    assert "does not imitate" in printed.err


def test_a_failed_gate_still_writes_the_report(run):
    assert "Gate failed: the twin gap is" in run(*FUNCTION, "--gate", "twin-gap", "--fail-above", "15", status=3).err
    page = Path("audit.html").read_text(encoding="utf-8")
    assert "rules.py:pay" in page
    assert "<b>Fails</b> at a limit of 15 on the twin gap" in page


class Marks:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


@pytest.mark.parametrize("protocol", [0, 5])
def test_a_pickle_is_not_loaded_unasked(run, protocol):
    Path("model.skops").write_bytes(pickle.dumps(Marks(), protocol))
    assert "runs code" in run("model.skops", *FUNCTION[1:], status=1).err
    assert not Path("ran").exists()


def test_a_cut_off_booster_is_an_error(run, trees):
    Path("model").write_text(trees[0].booster_.model_to_string()[:2000])
    assert "cut short" in run("model", *FUNCTION[1:], status=1).err


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (FUNCTION[1:], 2, "one model and a table"),
        ([*FUNCTION, "--scores", "loan"], 2, "one model and a table"),
        (FUNCTION[:2], 2, "--protected"),
        ([*FUNCTION, "--fail-above", "nan"], 2, "0 or more"),
        ([*FUNCTION, "--fail-above", "15"], 2, "--gate twin-gap"),
        ([*FUNCTION, "--favourable", "granted"], 1, "matches nothing"),
        ([*FUNCTION, "--fail-above=-1"], 2, "0 or more"),
        ([*FUNCTION, "--gate", "flip-rate"], 2, "--fail-above"),
        ([*FUNCTION, "--gate", "flip-rate", "--fail-above", "0.1"], 1, "--threshold"),
        ([*FUNCTION, "--reference", "age=3"], 2, "protected column"),
        ([*FUNCTION, "--person", "p7"], 2, "COL=VALUE"),
        ([*FUNCTION, "--person", "1"], 1, "lines 2 to 301"),
        ([*FUNCTION, "--person", "sex=male"], 1, "needs one"),
        ([*FUNCTION, "--out", "rules.py"], 1, "replace the input"),
        ([*FUNCTION, "--people", "people.csv"], 1, "replace the input"),
        ([*FUNCTION, "--json", "./audit.html"], 1, "Two outputs"),
        (["rules.py:wage", *FUNCTION[1:]], 1, "has no 'wage'"),
        (["absent:pay", *FUNCTION[1:]], 1, "No module named"),
        (["people.csv", *FUNCTION[1:]], 1, "model comes before"),
    ],
)
def test_bad_input_is_short_and_leaves_nothing(run, arguments, status, message):
    printed = run(*arguments, status=status)
    assert message in printed.err.splitlines()[-1]
    assert printed.out == ""
    assert sorted(path.name for path in Path().iterdir()) == ["people.csv", "rules.py"]
