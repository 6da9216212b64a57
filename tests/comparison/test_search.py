"""The search for a less discriminatory alternative, on tables where the answer is known."""

import json

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy.special import expit

import fairtwin
from fairtwin.adapters.growing import unfitted_like
from fairtwin.comparison import picking
from fairtwin.comparison.folds import Contest
from fairtwin.comparison.margin import Margin

pytestmark = pytest.mark.filterwarnings("ignore::fairtwin.Notice")
ODD = "<img src=x>"
STATED = fairtwin.Assumptions("sex", "defaulted", unaffected="debt")


def people(rows=1200, *, effect=1.5, harm=0.0, seed=0):
    """Debt causes default. The column ODD carries the sex, and bears on default as far as `harm` says."""
    rng = np.random.default_rng(seed)
    male, (debt, noise, luck) = rng.random(rows) < 0.5, rng.normal(size=(3, rows))
    X = pd.DataFrame({"sex": np.where(male, "m", "f"), "debt": debt, ODD: effect * (male - 0.5) + noise})
    return X, pd.Series(1 * (debt - harm * X[ODD] + luck > 0.5), name="defaulted")


def credit_score(table):
    """High is good, where the candidates' scores are chances of default."""
    return 650 + 50 * (0.4 * table[ODD] - table["debt"])


def search(X, y, stated=STATED, **options):
    return fairtwin.compare(X, y, stated, **{"in_service": credit_score, "blind": True, "folds": 2} | options)


@pytest.fixture(scope="module")
def found():
    return search(*people(), selection_rate=0.7)


def test_a_needless_proxy_is_found_out(found):
    X, _ = people(20_000, seed=1)
    score, record, serving = credit_score(X), found.to_dict()["search"], found.table.loc["in_service"]
    rates = (score > score.quantile(0.3)).groupby(X.sex).mean()
    twin = score + 30 * np.where(X.sex == "m", -1, 1)
    gap = np.abs(np.subtract(*np.searchsorted(np.sort(score), [score, twin]))).mean() / len(X)
    assert serving.impact_ratio_low < rates.f / rates.m < serving.impact_ratio_high
    assert serving.rank_gap_low < gap < serving.rank_gap_high
    assert (record["outcome"], record["drivers"]) == ("confirmed", [ODD])
    assert found.table.loc[f"scorecard without {ODD}", "rank_gap"] == 0
    assert not found.table.needs_protected.any()

    selected = pd.Series(found.fit().predict(X.drop(columns="sex")) == 0)
    assert selected.mean() == pytest.approx(0.7, abs=0.03)
    assert selected.groupby(X.sex).mean().tolist() == pytest.approx([0.7, 0.7], abs=0.04)
    assert json.loads(found.to_json())["search"] == record
    assert ODD not in found.to_html()
    assert "found and confirmed" in repr(found)


def test_a_pick_that_collapses_when_refitted_is_not_saved(found, monkeypatch, tmp_path):
    monkeypatch.setattr(fairtwin.FairClassifier, "predict_proba", lambda _, X: np.full((len(X), 2), 0.5))
    with pytest.raises(fairtwin.FairtwinError, match="loses most of the skill"):
        found.save(None, tmp_path / "m.fairtwin")
    assert not list(tmp_path.iterdir())


def test_the_search_never_sees_the_rows_that_confirm_it(monkeypatch):
    runs, run = [], Contest.run
    monkeypatch.setattr(Contest, "run", lambda self, splits: (runs.append(splits), run(self, splits)))
    search(*people(), methods="blind@0.01")
    folds, [(fitted, confirming)] = runs
    assert len(confirming) == 300
    assert not np.isin(confirming, np.concatenate([fitted, *(part for fold in folds for part in fold)])).any()


def test_a_constant_is_never_the_pick_however_wide_the_margin():
    X, y = people(harm=3)
    result = search(X.assign(debt=0.0), y, methods="blind@0", margin=1)
    row = result.table.loc["blind@0"]
    assert (row.rank_gap, row.impact_ratio, row.verdict) == (0, pytest.approx(1), "no skill")
    assert (result.pick, result.to_dict()["search"]["outcome"]) == (None, "inconclusive")
    with pytest.raises(fairtwin.FairtwinError, match="No alternative"):
        result.fit()


def test_nothing_is_found_where_the_group_has_no_effect():
    result = search(*people(4000, effect=0, harm=0.4))
    assert result.to_dict()["search"]["outcome"] == "none"
    assert "No candidate was both clearly fairer" in result.to_html()


def test_too_few_rows_clear_nothing():
    outcomes = {search(*people(90, harm=0.4, seed=seed)).to_dict()["search"]["outcome"] for seed in range(4)}
    assert "inconclusive" in outcomes
    assert "none" not in outcomes


def test_a_model_that_knows_its_rows_by_heart_does_not_end_the_search():
    X, y = people(harm=0.3)
    settings = {"n_estimators": 12, "learning_rate": 0.5, "min_child_samples": 2, "n_jobs": 1, "verbose": -1}
    model = lightgbm.LGBMClassifier(num_leaves=60, **settings).fit(X[["debt", ODD]].to_numpy(), y)
    result = search(X, y, in_service=lambda t: model.predict_proba(t[["debt", ODD]].to_numpy())[:, 1])
    assert (result.pick, result.to_dict()["search"]["doubts"]) == (None, ["unmatched"])
    assert "trained on these people" in repr(result)


def test_a_boosters_settings_and_directions_carry_over():
    """It gives the chance of repaying, and reads its columns in an order of its own."""
    (past, outcomes), (X, y) = people(harm=0.3, seed=1), people(600, harm=0.3)
    past, X = (each.rename(columns={ODD: "pay"}) for each in (past, X))
    settings = {"objective": "binary", "num_leaves": 4, "monotone_constraints": [1, -1], "verbose": -1}
    booster = lightgbm.train(settings, lightgbm.Dataset(past[["pay", "debt"]], 1 - outcomes), 8)
    result = search(X, y, in_service=lightgbm.Booster(model_str=booster.model_to_string()), methods="trees@1")
    assert result.to_dict()["search"]["monotone"] == {"pay": -1, "debt": 1}
    assert result.table.auc.min() > 0.75
    model = result.fit("trees@1")
    assert (model.estimator.num_leaves, model.estimator.n_estimators) == (4, 8)
    assert (np.diff(model.predict_proba(pd.DataFrame({"debt": 0, "pay": np.linspace(-3, 3)}))[:, 1]) <= 0).all()


def test_probabilities_give_the_gap_that_weighting_by_them_misses():
    X, y = people(4000)
    clue = 2 * ((X.sex == "m") - 0.5) + np.random.default_rng(1).normal(size=len(X))
    unknown = X.drop(columns="sex").assign(pm=expit(2 * clue), pf=expit(-2 * clue))
    stated = fairtwin.Assumptions("sex", "defaulted", unaffected="debt", probabilities={"m": "pm", "f": "pf"})
    known, guessed = (
        search(table, y, each, methods="blind@0.02", selection_rate=0.5)
        for table, each in ((X, STATED), (unknown, stated))
    )
    truth, row = known.table.loc["in_service"], guessed.table.loc["in_service"]
    assert row.impact_ratio == pytest.approx(truth.impact_ratio, abs=0.04)
    assert row.rank_gap == pytest.approx(truth.rank_gap, rel=0.15)
    assert row.impact_ratio_high - row.impact_ratio_low > truth.impact_ratio_high - truth.impact_ratio_low
    assert guessed.pick == "blind@0.02"
    assert "Plain weighting" in repr(guessed)
    with pytest.raises(fairtwin.FairtwinError, match="reads the group"):
        fairtwin.compare(unknown, y, stated, methods="mixture")


def test_a_score_in_other_units_is_as_accurate_as_its_order():
    X, _ = people(600)
    profit = (0.4 * X[ODD] - X.debt + np.random.default_rng(1).normal(size=600)).rename("profit")
    stated = fairtwin.Assumptions("sex", unaffected="debt", favourable="high")
    table = search(X, profit, stated, in_service=lambda t: -credit_score(t), methods="blind@1").table
    assert table.loc["in_service", "r2"] == pytest.approx(table.loc["blind@1", "r2"], abs=0.03)


@pytest.mark.parametrize(
    ("aim", "gap", "ratio", "other", "auc", "verdict"),
    [
        ("impact_ratio", 0.0, 0.05, 0.0, -0.01, "qualifies"),
        ("impact_ratio", -0.05, 0.05, 0.0, -0.03, "too costly"),
        ("impact_ratio", -0.05, 0.0, 0.0, -0.01, "not clearly fairer"),
        ("impact_ratio", 0.05, 0.05, 0.0, 0.0, "worse elsewhere"),
        ("impact_ratio", 0.0, 0.05, -0.05, 0.0, "worse elsewhere"),
        ("rank_gap", -0.05, 0.0, 0.0, -0.01, "qualifies"),
        ("rank_gap", -0.05, -0.05, 0.0, 0.0, "not clearly fairer"),
        ("rank_gap", -0.005, 0.005, 0.0, 0.0, "not clearly fairer"),
    ],
)
def test_the_rule(aim, gap, ratio, other, auc, verdict):
    def near(value):
        return {"estimate": value, "low": value - 0.01, "high": value + 0.01}

    ratios = [{"before": near(0.7), "ratio": near(0.7 + each), "change": near(each)} for each in (ratio, other)]
    difference = {"rank_gap": near(gap), "reference_ratio": near(ratio), "auc": near(auc)}
    row = {"baseline": False, "useless": False, "difference": difference, "ratios": ratios}
    assert picking.verdict_of(row, Margin(0.02, "auc"), aim) == verdict


def test_the_sweep_uses_the_margin_and_the_gain_holds_at_other_rates():
    result = search(*people(4000, harm=0.7), selection_rate=0.6)
    row, record = result.table.loc[result.pick], result.to_dict()["search"]
    assert -0.02 <= row.auc_change < -0.01
    assert record["less_discriminatory"]
    X, _ = people(20_000, harm=0.7, seed=1)
    score = pd.Series(-result.fit().predict_proba(X)[:, 1])
    pick = next(row for row in record["overall"] if row["name"] == result.pick)
    assert [each["selection_rate"] for each in pick["nearby"]] == [0.5, 0.7]
    for each in pick["nearby"]:
        rates = (score > score.quantile(1 - each["selection_rate"])).groupby(X.sex).mean()
        assert each["ratio"]["estimate"] == pytest.approx(rates.f / rates.m, abs=0.06)
        assert each["change"]["low"] > 0


def test_the_rank_gap_is_aimed_at_on_request():
    result = search(*people(), aim="rank_gap")
    assert result.table.goal.isna().all()
    assert result.table.loc[result.pick, "rank_gap"] == result.table.query("verdict == 'qualifies'").rank_gap.min()
    assert "Rank gap, in percentile points" in result.to_html()


def test_costs_are_those_of_the_approved():
    X, y = people()
    gain = 100 + 10 * X.debt.abs()
    result = search(X, y, selection_rate=0.5, profit=(gain, 200), margin="5%", methods="scorecard=0.9")
    row = next(row for row in result.to_dict()["search"]["overall"] if row["name"] == "in_service")
    approved = credit_score(X) > credit_score(X).median()
    assert row["bad_rate"]["estimate"] == pytest.approx(y[approved].mean(), abs=0.01)  # each fold has its own cut-off
    assert row["profit"]["estimate"] == pytest.approx(gain.where(y == 0, -200)[approved].mean(), abs=3)
    assert "5% of the profit" in result.to_html()


def test_selection_is_of_everyone_where_only_the_booked_have_outcomes():
    X, y = people(2400)
    booked = credit_score(X) > credit_score(X).quantile(0.3)
    result = search(X, y.where(booked), selection_rate=0.7, methods=["scorecard=0.9", "scorecard@1"], margin=0.1)
    assert result.table.loc["in_service", "impact_ratio"] == pytest.approx(
        booked[X.sex == "f"].mean() / booked[X.sex == "m"].mean(), abs=0.03
    )
    assert "There is no outcome for 720 people" in repr(result)
    for name in ("scorecard=0.9", "scorecard@1"):
        assert (result.fit(name).predict(X) == 0).mean() == pytest.approx(0.7, abs=0.01)


def test_a_column_that_runs_the_wrong_way_is_also_tried_monotone():
    X, y = people(3000, harm=0.7)
    X["savings"] = 0.5 * X[ODD] + (X.sex == "m") + np.random.default_rng(3).normal(size=len(X))
    found = search(X, y, selection_rate=0.6).to_dict()
    assert {"savings": -1} in [row["monotone"] for row in found["candidates"]]
    pick = next(row for row in found["candidates"] if row["name"] == found["search"]["pick"])
    assert (pick["monotone"] or found["search"]["wrong_way"]) == {"savings": -1}


def test_a_boosters_aliases_and_best_round_carry_over():
    X, y = people()
    rows = lightgbm.Dataset(X[["debt"]][:600], y[:600])
    settings = {"objective": "binary", "eta": 0.4, "reg_lambda": 3, "monotone_constraint": [1], "verbose": -1}
    stop = [lightgbm.early_stopping(3, verbose=False)]
    held = [rows.create_valid(X[["debt"]][600:], y[600:])]
    booster = lightgbm.train(settings, rows, 500, held, callbacks=stop, keep_training_booster=True)
    found = unfitted_like(booster).get_params()
    assert (found["learning_rate"], found["reg_lambda"], found["monotone_constraints"]) == (0.4, 3, [1])
    assert found["n_estimators"] == booster.best_iteration


@pytest.mark.parametrize(
    "estimator",
    [
        lightgbm.LGBMClassifier(num_boost_round=3000, early_stopping=3, num_leaves=4, n_jobs=1, verbose=-1),
        xgboost.XGBClassifier(n_estimators=3000, early_stopping_rounds=3, max_depth=2, n_jobs=1),
    ],
)
def test_early_stopping_sets_the_rounds(estimator):
    X, y = people(600)
    result = search(X.rename(columns={ODD: "pay"}), y, in_service=None, estimator=estimator, methods="trees=0.9")
    assert not result.to_dict()["failed"]
    assert 3 < result.fit("trees=0.9").estimator.n_estimators < 200


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"selection_rate": 80}, "write 0.3"),
        ({"margin": "2%"}, "State `profit`"),
        ({"profit": (1, -5)}, "as positive"),
        ({"aim": "ratio"}, "impact_ratio"),
        ({"reference": "x"}, "never saw"),
        ({"threshold": 0.4}, "selection_rate"),
        ({"methods": "trees"}, "no settings"),
        ({"methods": "mixture"}, "reads the group"),
        ({"estimator": fairtwin.FairClassifier(STATED)}, "LightGBM or XGBoost"),
        ({"in_service": lambda table: np.zeros(len(table))}, "do not clearly go with"),
    ],
)
def test_bad_input_says_what_to_do(options, message):
    with pytest.raises(fairtwin.FairtwinError, match=message):
        search(*people(200), **options)


def test_decisions_in_service_are_set_against_decisions_and_unknown_people_set_no_ratio():
    X, y = people(effect=0)
    X.loc[X["debt"].nlargest(50).index, "sex"] = None

    def approves(table):
        return table["debt"] < 0.5

    stated = fairtwin.Assumptions("sex", "defaulted", unaffected=["debt", ODD])
    table = search(X, y, stated, in_service=approves, methods="scorecard@1").table
    assert table.loc["scorecard@1", "auc_change"] == pytest.approx(0, abs=0.02)  # its scores' AUC is 0.09 higher
    rates = approves(X).groupby(X["sex"]).mean()
    assert table.loc["in_service", "impact_ratio"] == pytest.approx(rates.min() / rates.max(), abs=0.05)
    with pytest.raises(fairtwin.FairtwinError, match="gives only decisions"):
        search(X, y, in_service=approves, selection_rate=0.3)


def test_a_proxy_that_is_kept_from_the_candidates_still_counts_against_the_model_in_service(found):
    X, y = people()
    stated = fairtwin.Assumptions("sex", "defaulted", unaffected="debt", ignore=[ODD, "id"])
    X = X.assign(id=X.index.astype(str))
    result = search(X, y, stated, selection_rate=0.7, methods="scorecard@1")
    assert result.table.loc["in_service", "rank_gap"] == pytest.approx(found.table.loc["in_service", "rank_gap"])
    assert result.fit().predict(X[["debt"]]).mean() == pytest.approx(0.3, abs=0.01)
    with pytest.raises(fairtwin.FairtwinError, match="only a blind search"):
        search(X, y, stated, blind=False)
