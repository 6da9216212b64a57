"""A cell means the same to `fairtwin predict` as to the model in Python, and what cannot be trusted stops the run."""

import errno
import gc
import os
import re
import signal
import tempfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fairtwin
from fairtwin.cli import main
from fairtwin.errors import DataError
from fairtwin.io.interpreting import Expected
from fairtwin.io.options import NO_OPTIONS
from fairtwin.io.reading import TableFile
from fairtwin.io.writing import write_table
from fairtwin.jobs import predict
from fairtwin.jobs.as_trained import Cells
from fairtwin.jobs.inputs import open_for_model
from fairtwin.jobs.ranges import check_ranges
from fairtwin.jobs.streaming import Tally
from fairtwin.tables.schema import infer_schema


def people(rows=200):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "sex": rng.choice(["f", "m"], rows),
            "region": rng.choice(["NA", "EU", "null", "007"], rows),
            "job": rng.choice(["care", "desk", "yard", None], rows),
            "income": rng.integers(200, 900, rows) * 101,
            "savings": rng.integers(1, 900, rows) * 101 * (rng.random(rows) < 0.4),
            "born": pd.Timestamp("1950-01-01") + pd.to_timedelta(rng.integers(0, 400, rows) * 37, unit="D"),
        }
    )


X = people()


@pytest.fixture(scope="module")
def model():
    merit = (X["region"] == "NA") + X["job"].isna() + X["income"] / 5e4 + X["born"].dt.year / 20
    stated = fairtwin.Assumptions("sex", unaffected=["region", "job", "born", "savings"])
    return fairtwin.FairRegressor(stated, method="mixture").fit(X, merit)


@pytest.fixture
def run(model, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    fairtwin.save(model, "model")

    def run(table, *options, status):
        table.to_csv("in.csv", index=False)
        assert main(["predict", "model", "in.csv", "--out", "out.csv", *options]) == status
        assert status in (0, 4) or sorted(os.listdir()) == ["in.csv", "model"]  # noqa: PTH208
        return capsys.readouterr().err

    return run


DATES = ["%Y-%m-%d", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%y", "%Y%m%d", "%d%b%Y", "1899-12-30", "1960-01-01"]
AMOUNTS = ["{}", " {:.1f} ", "{:,.2f}", "USD {:,.2f}", "${:.0f}"]
BLANKS = [None, "", "?", " n/a", "NA"]


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(
    dates=st.sampled_from(DATES),
    amounts=st.sampled_from(AMOUNTS),
    blank=st.sampled_from(BLANKS),
    spell=st.sampled_from([str, str.upper, " {} ".format]),
    suffix=st.sampled_from([".csv", ".parquet", ".jsonl", ".xlsx"]),
    start=st.integers(0, 150),
)
def test_a_file_and_a_frame_give_the_clean_scores(model, tmp_path_factory, dates, amounts, blank, spell, suffix, start):
    clean = X[start : start + 40]
    clean = clean.assign(income=clean["income"].where(np.arange(40) != 3))
    table = clean.assign(
        region=clean["region"].map(spell),
        job=[blank if pd.isna(job) else spell(job) for job in clean["job"]],
        income=[blank if np.isnan(income) else amounts.format(income) for income in clean["income"]],
        born=clean["born"].dt.strftime(dates) if "%" in dates else (clean["born"] - pd.Timestamp(dates)).dt.days,
    )
    write_table(table, path := tmp_path_factory.mktemp("agree") / f"table{suffix}")
    scored = pd.concat(predict.score_file(model, open_for_model(path, model.scoring_schema, NO_OPTIONS), Tally()))
    expected = model.predict(clean).tolist()
    assert scored["score"].tolist() == expected
    assert model.predict(table).tolist() == expected
    assert fairtwin.score_batch(model, pa.Table.from_pandas(table))["score"].to_pylist() == expected


@pytest.mark.parametrize(
    ("name", "factor", "cause"),
    [("income", 1e-3, "thousands"), ("income", 100, "cents"), ("savings", 1e-3, "thousands"), ("savings", 1e3, "")],
)
def test_other_units_stop_the_command(run, name, factor, cause):
    table = X.assign(**{name: X[name] * factor})
    assert re.search(f"'{name}' runs from .* and ran from .*{cause}.*--extrapolate {name}", run(table, status=1))
    run(table, "--extrapolate", name, status=0)


def test_a_month_for_a_year_stops_it_but_a_later_year_or_a_few_people_do_not():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"sex": ["f", "m"] * 1000, "pay": rng.lognormal(10, 0.8, 2000), "year": [2021, 2022, 2023, 2024, 2025] * 400}
    )
    schema = infer_schema(table, fairtwin.Assumptions("sex"))
    monthly = table.assign(pay=table["pay"] / 12)
    with pytest.raises(DataError, match=r"middle value of 'pay'.*--extrapolate pay"):
        check_ranges(schema, monthly)
    check_ranges(schema, monthly, ["pay"])
    for usual in (table.assign(year=2026), table.nsmallest(20, "pay"), table.nlargest(200, "pay")):
        check_ranges(schema, usual)


def test_a_rare_flag_or_count_may_be_zero_for_everyone():
    table = X[["sex"]].assign(flag=(X.index < 3) * 1, liens=(X.index < 9) * (X.index + 1))
    schema = infer_schema(table, fairtwin.Assumptions("sex"))
    check_ranges(schema, table[9:])
    with pytest.raises(DataError, match="'liens' runs from"):
        check_ranges(schema, table.assign(liens=500))


def test_whole_thousands_stop_it_too(run):
    assert "'savings' runs from" in run(X.assign(savings=X["savings"] // 1000), status=1)


def test_other_units_stop_a_folder_too(model, tmp_path):
    X.assign(income=X["income"] / 1000).to_parquet(tmp_path / "in.parquet")
    with pytest.raises(DataError, match="'income' runs from"):
        fairtwin.score_parquet(model, tmp_path / "in.parquet", tmp_path / "out")


def test_a_few_extremes_are_scored(run):
    assert "far outside" in run(X.assign(income=X["income"].mask(X.index == 5, 10**7)), status=0)


@pytest.mark.parametrize("cells", [{"born": "03/04/70"}, {"born": 90000}, {"income": "1,200"}, {"born": "03/04/2070"}])
def test_every_remedy_is_an_option_of_predict(run, capsys, cells):
    advised = set(re.findall(r"--[a-z-]+", run(X.assign(**cells), status=1)))
    main(["predict", "--help"])
    assert advised <= set(re.findall(r"--[a-z-]+", capsys.readouterr().out))


@pytest.mark.parametrize(
    ("fault", "message"),
    [(OSError(errno.ENOSPC, "No space"), "disk is full"), (pa.ArrowMemoryError("malloc"), "Out of memory")],
)
def test_a_shortage_is_named(run, monkeypatch, fault, message):
    def fail(*_):
        raise fault

    monkeypatch.setattr(predict, "_added_columns", fail)
    printed = run(X, status=1)
    assert (message in printed, "in.csv" in printed) == (True, False)


@pytest.mark.parametrize(("name", "status"), [("SIGTERM", 143), ("SIGHUP", 129)])
def test_a_signal_leaves_nothing(run, monkeypatch, tmp_path_factory, name, status):
    monkeypatch.setattr(tempfile, "tempdir", str(scratch := tmp_path_factory.mktemp("scratch")))
    monkeypatch.setattr(predict, "_added_columns", lambda *_: signal.raise_signal(signal.Signals[name]))
    # A parent, such as nohup, may have left the signal ignored.
    usual = signal.default_int_handler if name == "SIGINT" else signal.SIG_DFL
    inherited = signal.signal(signal.Signals[name], usual)
    try:
        run(X, status=status)
    finally:
        signal.signal(signal.Signals[name], inherited)
    gc.collect()
    assert not list(scratch.iterdir())


def test_another_model_gets_the_cells_that_pandas_reads(tmp_path):
    (path := tmp_path / "a.csv").write_text("sex,job,ok,n,x\nf, a,True,1,\nm, ?,False,2,1.5\nf,NA,True,3,2\n")
    cells = Cells(TableFile(path, Expected()).cells(), pd.DataFrame(), NO_OPTIONS)
    found = pd.DataFrame({name: cells.read(name, "pandas") for name in cells.stored})
    pd.testing.assert_frame_equal(found.reset_index(drop=True), pd.read_csv(path))
