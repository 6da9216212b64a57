"""The command line, run in-process on tables that the tests make."""

import io
import os
import re
import subprocess
import sys
from datetime import date
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fairtwin
from fairtwin.cli import main
from fairtwin.cli.demo import _usual_report
from fairtwin.cli.printing import show_table
from fairtwin.io.reading import read_table
from fairtwin.jobs.outputs import is_report

STATED = ["--protected", "sex", "--unaffected", "age", "--ignore", "id"]
FIT = ["fit", "people.csv", *STATED, "--target", "loan", "--out", "new.fairtwin"]
TWINS = ["twins", "people.csv", *STATED, "--ignore", "loan"]


def people(rows=400):
    """Being a man adds exactly 10 to income."""
    rng = np.random.default_rng(0)
    male = rng.random(rows) < 0.5
    income = np.round(40 + 10 * male + 4 * rng.normal(size=rows), 2)
    return pd.DataFrame(
        {
            "id": [f"{row:05}" for row in range(rows)],
            "sex": np.where(male, "male", "female"),
            "age": rng.integers(20, 60, rows),
            "income": income,
            "loan": np.where(income + 2 * rng.normal(size=rows) > 45, "approved", "denied"),
        }
    )


def text(source):
    return pd.read_csv(source, dtype=str, keep_default_na=False)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command in a folder that holds people.csv, check its status, and return what it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")
    people().to_csv("people.csv", index=False)

    def run(*arguments, status=0):
        capsys.readouterr()
        found, printed = main([str(each) for each in arguments]), capsys.readouterr()
        assert found == status, printed.err
        return printed

    return run


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    table, path = people(), tmp_path_factory.mktemp("model") / "model.fairtwin"
    stated = fairtwin.Assumptions("sex", "loan", unaffected="age", ignore="id")
    fairtwin.save(fairtwin.FairClassifier(stated).fit(table.drop(columns="loan"), table["loan"]), path)
    return path


def row(printed, start):
    """The words of the printed line that begins with `start`."""
    return next(line for line in printed.splitlines() if line.startswith(start)).removeprefix(start).split()


def test_help_and_version_import_no_numeric_library():
    script = """
import sys
from fairtwin.cli import main
commands = "demo", "audit", "fit", "predict", "twins"
for arguments in [[], ["--help"], ["--version"], *([name, "--help"] for name in commands)]:
    assert main(arguments) == 0
assert not {"numpy", "pandas", "scipy", "sklearn", "networkx", "pyarrow", "lightgbm"} & set(sys.modules)
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout.decode()
    assert fairtwin.__version__ in printed
    assert "--protected" in printed


def test_demo_closes_the_gap_and_suggests_commands_that_work(run):
    printed = run("demo", "--data", "loans.csv").out
    ordinary, without, ours = (float(row(printed, name)[0]) for name in ("Ordinary ", "Without sex ", "fairtwin  "))
    assert without > 0.7 * ordinary > 5 * ours
    assert float(re.search(r"([\d.]+)\s+points\s+\(95%", printed)[1]) == pytest.approx(without, rel=0.15)
    assert is_report(Path("fairtwin-demo.html"))
    pd.read_csv("loans.csv")[["sex", "age", "income", "approved"]].head(300).to_csv("loans.csv", index=False)
    for command in printed.split("Try next:\n")[1].splitlines():
        run(*command.split()[1:])
    assert len(text("scored.csv")) == len(text("twins.csv")) == 300


def test_demo_leaves_alone_a_file_or_folder_that_is_not_its_own(run, capsys, monkeypatch):
    Path("fairtwin-demo.html").write_text("<p>My notes on fairtwin")
    assert _usual_report() is None
    assert "not a fairtwin report" in capsys.readouterr().err
    monkeypatch.setattr(os, "access", lambda *_: False)
    assert _usual_report() is None
    assert "read-only" in capsys.readouterr().err


def test_fit_says_what_it_found(run, model):
    printed, table = run(*FIT).out, people()
    assert row(printed, "id ") == ["ignored"]
    assert row(printed, "sex ") == ["category", "protected", "female,", "male", "0"]
    assert row(printed, "age ")[1:] == ["unaffected", "20", "to", "59", "0"]
    assert row(printed, "female ")[0] == str((table["sex"] == "female").sum())
    assert "Edges that count as fair: none." in printed
    assert "cannot say exactly" not in printed
    assert "The favourable one is 'approved'" in printed
    assert "`score` is the probability of 'denied'" in printed
    women, men = ([float(x[:-1]) for x in row(printed, f"Selection rate: {sex}")[1:]] for sex in ("female", "male"))
    assert abs(men[0] - women[0]) < 25 < 55 < men[1] - women[1]
    on_all_rows = fairtwin.load(model).predict_proba(table)
    np.testing.assert_allclose(fairtwin.load("new.fairtwin").predict_proba(table), on_all_rows)


def test_options_reach_the_model(run):
    people().assign(band=["<=5", "6+", "none", "6+"] * 100).to_csv("people.csv", index=False)
    more = ["--kind", "band=none,<=5,6+", "--unfair", "sex -> income", "--favourable", "denied", "--threshold", "0.3"]
    printed = run(*FIT, *more, "--method", "representation", "--seed", "3").out
    saved = fairtwin.load("new.fairtwin")
    assert (saved.threshold, saved.method, saved.seed_, saved.favourable_) == (0.3, "representation", 3, "denied")
    assert "none < <=5 < 6+" in printed
    assert row(printed, "Rank gap")[1] == f"{saved.rank_gap_:.3f}"
    assert "Edges that count as fair: sex -> band." in printed
    assert "guessed from the data (state it with --graph): income, band." in printed


def test_assumptions_file_and_its_graph_are_read_and_never_replaced(run):
    Path("graph.txt").write_text("sex -> income")
    Path("a.toml").write_text('protected = "sex"\ntarget = "loan"\nignore = "id"\ngraph = "graph.txt"')
    fit = ["fit", "people.csv", "--assumptions", "a.toml", "--out"]
    run(*fit, "new.fairtwin")
    assert fairtwin.load("new.fairtwin").assumptions.graph == (("sex", "income"),)
    for name in ("a.toml", "graph.txt"):
        assert "replace the input" in run(*fit, name, status=1).err


def test_odd_names_are_taken_and_shown_as_text(run):
    names = {"sex": "-sex, stated", "age": '["age"]', "income": "[red]pay\x1b[2J", "loan": "a=b"}
    people().rename(columns=names).to_csv("odd.csv", index=False)
    stated = ["--protected", names["sex"], "--unaffected", names["age"], "--ignore", "id", "--target", "a=b"]
    printed = run("fit", "odd.csv", *stated, "--kind", "a=b=category", "--out", "m").out
    assert "[red]pay\\x1b[2J" in printed
    assert "\x1b" not in printed
    run("twins", "odd.csv", *stated, "--group", "-sex, stated=male", "--out", "out.csv")
    assert set(read_table("out.csv").table[names["sex"]]) == {"male"}


def test_tiny_tables_groups_and_classes_fit(run):
    people(12).to_csv("people.csv", index=False)
    assert "too small to hold rows out" in run(*FIT).out
    table = people()
    table.loc[4, "sex"], table.loc[9, "loan"] = "other", "referred"
    table.to_csv("people.csv", index=False)
    printed = run(*FIT)
    assert "Accuracy" in printed.out
    assert printed.err.count("Notice: These groups have few rows") == 1


def test_a_number_is_a_regression(run):
    people().assign(loan=lambda table: 2 * table["age"]).to_csv("people.csv", index=False)
    assert float(row(run(*FIT).out, "RMSE")[1]) < 2
    scored = pd.read_csv(io.StringIO(run("predict", "new.fairtwin", "people.csv").out))
    assert scored.columns[-3:].tolist() == ["loan", "score", "reason"]
    np.testing.assert_allclose(scored["score"], scored["loan"], atol=3)
    assert "--task classification" in run(*FIT, "--threshold", "0.4", status=1).err


def test_few_whole_numbers_are_classes_only_if_one_is_named(run):
    people().assign(loan=lambda table: table["age"] // 15).to_csv("people.csv", index=False)
    assert "may be a quantity" in run(*FIT, "--favourable", "high", status=1).err
    run(*FIT, "--favourable", "2.0")
    scored = pd.read_csv(io.StringIO(run("predict", "new.fairtwin", "people.csv").out))
    assert scored.columns[5:].tolist() == ["score", "score_1", "score_2", "score_3", "decision", "reason"]
    assert scored["score"].equals(scored["score_2"])
    assert (scored["decision"] == scored["loan"]).mean() > 0.9


def test_predict_copies_every_cell(run, model):
    table = people().assign(note=["n/a", "1.50", "a,b", "03/04/25"] * 100)
    table.to_csv("new.csv", index=False)
    assert run("predict", model, "new.csv", "--out", "out.csv").out == ""
    scored = text("out.csv")
    pd.testing.assert_frame_equal(scored.iloc[:, :-3], text("new.csv"))
    np.testing.assert_allclose(scored["score"].astype(float), fairtwin.load(model).predict_proba(table)[:, 1])
    assert scored["decision"].tolist() == fairtwin.load(model).predict(table).tolist()
    assert run("predict", model, "new.csv").out == Path("out.csv").read_text()


def test_predict_keeps_an_existing_score(run, model):
    people().assign(score=7).to_csv("new.csv", index=False)
    assert "--prefix" in run("predict", model, "new.csv", status=1).err
    scored = text(io.StringIO(run("predict", model, "new.csv", "--prefix", "fair_").out))
    assert scored.columns[-4:].tolist() == ["score", "fair_score", "fair_decision", "fair_reason"]
    assert set(scored["score"]) == {"7"}


def test_twins_in_one_group_change_only_what_they_must(run):
    people().to_csv("people.csv", index=False, float_format="%.3f")
    run(*TWINS, "--group", "sex=male", "--out", "out.csv")
    before, after = text("people.csv"), text("out.csv")
    men = before["sex"] == "male"
    pd.testing.assert_frame_equal(after[men], before[men])
    pd.testing.assert_frame_equal(after[["id", "age", "loan"]], before[["id", "age", "loan"]])
    assert (after["income"].astype(float) - before["income"].astype(float))[~men].mean() == pytest.approx(10, abs=1)


def test_twins_and_graphs_are_of_the_weighted_people(run):
    """Among the rows that count, men earn 10 more. Among all of them, men earn the same."""
    counted, other = people().assign(w=np.resize([2, 3], 400)), people().assign(w=0)
    other["income"] -= 20 * (other["sex"] == "male")
    pd.concat([counted, other]).to_csv("people.csv", index=False)
    run(*TWINS, "--group", "sex=male", "--weights", "w", "--out", "out.csv")
    before, after = pd.read_csv("people.csv"), pd.read_csv("out.csv")
    assert (after["income"] - before["income"])[before["sex"] == "female"].mean() == pytest.approx(10, abs=1)
    assert after["w"].equals(before["w"])
    graph = ["graph", "people.csv", *STATED, "--ignore", "loan", "--bootstrap", "0"]
    assert "sex -> income" in run(*graph, "--weights", "w").out
    assert "sex -> income" not in run(*graph, "--ignore", "w").out


def test_twins_in_every_other_group_are_labelled(run):
    made = pd.read_csv(io.StringIO(run("twins", "people.csv", *STATED, "--target", "loan", "--draws", "2").out))
    assert made["twin_of"].tolist() == np.repeat(np.arange(1, 401), 2).tolist()
    assert made["twin_draw"].tolist() == [1, 2] * 400
    assert (made["twin_group"] == made["sex"]).all()
    assert (made["sex"] != people()["sex"].repeat(2).to_numpy()).all()
    approved = (made["loan"] == "approved").groupby(made["sex"]).mean()
    assert approved["male"] > 0.7 > 0.3 > approved["female"]


@pytest.mark.parametrize(("spell", "scale"), [(lambda x: f"{x:.2f}".replace(".", ","), 1), (lambda x: f"{x}%", 0.01)])
def test_twins_spell_numbers_as_the_file_does(run, spell, scale):
    people().assign(income=lambda table: table["income"].map(spell)).to_csv("people.csv", index=False, sep=";")
    run(*TWINS, "--group", "sex=male", "--out", "out.csv")
    assert read_table("out.csv").table["income"].mean() == pytest.approx(50 * scale, rel=0.02)


def test_parquet_keeps_its_types(run):
    table = people()
    days = [date.fromordinal(730_000 + int(100 * income)) for income in table["income"]]
    typed = table.assign(
        sex=table["sex"] == "male",
        age=table["age"].astype("int8"),
        income=[Decimal(f"{income:.2f}") for income in table["income"]],
        joined=days[:200] + days[:200],
        waited=pd.to_timedelta(np.arange(400) % 97, unit="h"),
        job=pd.Categorical(["a", "b", "c", None] * 100),
    )
    pq.write_table(pa.Table.from_pandas(typed), "in.parquet")
    run("fit", "in.parquet", *FIT[2:])
    run("predict", "new.fairtwin", "in.parquet", "--out", "scored.parquet")
    run("twins", "in.parquet", *TWINS[2:], "--group", "sex=true", "--out", "twins.parquet")
    before, scored, made = (pq.read_table(f"{name}.parquet") for name in ("in", "scored", "twins"))
    assert scored.select(before.column_names).to_pylist() == before.to_pylist()
    assert made.schema.types == before.schema.types
    assert np.mean([float(income) for income in made["income"].to_pylist()]) == pytest.approx(50, abs=1)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["fti"], 2, "fti"),
        (FIT[:-2], 2, "--out"),
        (["fit", "people.csv", "--target", "loan", "--out", "m"], 2, "--protected"),
        (["fit", "people.csv", *STATED, "--out", "m"], 2, "--target"),
        ([*FIT, "--assumptions", "a.toml"], 2, "--assumptions replaces --protected, --target"),
        ([*FIT, "--kind", "age"], 2, "COL=KIND"),
        ([*FIT, "--allowed", "age"], 2, "one role"),
        ([*FIT, "--threshold", "nan"], 2, "from 0 to 1"),
        ([*FIT, "--separator", "ab"], 2, "one character"),
        ([*FIT, "--allowed", "income,age"], 1, "repeating the option"),
        ([*FIT, "--allowed", "incme"], 1, "Did you mean 'income'?"),
        ([*FIT, "--graph", "absent.txt"], 1, "absent.txt"),
        ([*FIT[:-1], "people.csv"], 1, "replace the input"),
        ([*FIT[:-1], "no/m"], 1, "does not exist"),
        (["predict", "people.csv", "people.csv", "--out", "out.csv"], 1, "people.csv"),
        ([*TWINS, "--group", "age=3"], 2, "protected column ('sex')"),
        ([*TWINS, "--group", "sex=man", "--out", "out.csv"], 1, "'female', 'male'"),
        ([*TWINS, "--draws", "0"], 2, "--draws"),
    ],
)
def test_bad_input_is_one_line_and_leaves_nothing(run, arguments, status, message):
    printed = run(*arguments, status=status)
    assert message in printed.err
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert [path.name for path in Path().iterdir()] == ["people.csv"]


def test_interrupt_is_quiet(run, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(fairtwin.FairClassifier, "fit_table", interrupt)
    assert run(*FIT, status=130) == ("", "")
    assert not Path("new.fairtwin").exists()


def test_closed_pipe_is_quiet(run, model):
    command = [sys.executable, "-m", "fairtwin", "predict", model, "people.csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert all(line.endswith(b"%\n") for line in process.stderr)  # progress only
    assert process.returncode == 141


def test_uci_style_file(run, model):
    people().to_csv("people.test", index=False, header=False)
    printed = run("predict", model, "people.test", "--names", "id,sex,age,income,loan").out
    assert printed == run("predict", model, "people.csv").out


@pytest.mark.skipif("FAIRTWIN_DATA" not in os.environ, reason="needs FAIRTWIN_DATA")
def test_law_school(run):
    data = Path(os.environ["FAIRTWIN_DATA"], "law", "law_data.csv")
    ignored = [f"--ignore={name}" for name in ("column_1", "region_first", "sander_index", "first_pf")]
    printed = run("fit", data, "--target=ZFYA", "--protected=sex", "--unaffected=race", *ignored, "--out=m").out
    ours, unconstrained = map(float, row(printed, "RMSE")[1:])
    assert ours < unconstrained + 0.005


@pytest.mark.parametrize("width", [30, 60, 80])
def test_a_narrow_terminal_cuts_no_figure_or_heading(width, monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", str(width))
    header = ["Method", "Accuracy", "AUC", "Twin gap, points", "Flip rate", "Gap left", "Needs group", "Front"]
    cells = ["improved_augmentation*", "75.2%", "0.832", "23.0", "33.6%", "101%", "yes", "no"]
    show_table(header, [cells], whole_names=True)
    assert set(capsys.readouterr().out.split()) >= {*" ".join(header).split(), *cells}


def test_predict_starts_without_scikit_learn(run, model):
    """Importing it would take longer than all the rest."""
    script = "import sys, fairtwin.cli as c; c.main(sys.argv[1:]); print({'sklearn', 'scipy.stats'} & {*sys.modules})"
    done = subprocess.run(
        [sys.executable, "-c", script, "predict", model, "people.csv"], capture_output=True, text=True
    )
    assert done.stdout.count("\n") > 400
    assert done.stdout.endswith("set()\n")


def test_fit_says_its_tolerance_first_and_saves_nothing_if_only_a_constant_keeps_it(run):
    assert "These tolerances would work" in run(*FIT, "--method", "blind", status=1).err
    assert not Path("new.fairtwin").exists()
    printed = run(*FIT, "--tolerance", "auto", "--selection-rate", "0.2").out
    assert printed.strip().startswith("Tolerance: 0.03, the usual one.")
    decisions = fairtwin.load("new.fairtwin").predict(people().drop(columns="loan"))
    assert np.mean(decisions == "approved") == pytest.approx(0.2)
