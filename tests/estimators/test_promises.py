"""What a fitted model says of itself: its tolerance, its gap, its cut-off and its total."""

import sqlite3

import numpy as np
import pandas as pd
import pytest
import xgboost
from hypothesis import given, settings
from hypothesis import strategies as st
from lightgbm import Dataset, LGBMClassifier, LGBMRegressor, train
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import fairtwin
from fairtwin import Assumptions, FairClassifier, FairRegressor, FairtwinError
from fairtwin.causal.training_data import TrainingData
from fairtwin.measure.figures import rank_gap
from fairtwin.methods.directions import inherited_monotone
from fairtwin.scoring.losses import tamed

BY_AGE = Assumptions("group", unaffected="age")


def people(rows, seed, share=0.5, shift=0.5, columns=2):
    """People, their true twins and a number to predict."""
    rng = np.random.default_rng(seed)
    group = rng.random(rows) < share
    age = rng.standard_normal(rows)
    noise = rng.standard_normal((rows, columns))
    X, twins = (
        pd.DataFrame(noise + shift * each[:, None]).add_prefix("x").assign(group=each, age=age)
        for each in (group, ~group)
    )
    return X, twins, X.filter(like="x").sum(axis=1) / columns**0.5 + age / 2 + rng.standard_normal(rows)


def true_gap(model, X, twins):
    own = model.predict(X)[:, None]
    return rank_gap(own, model.predict(twins)[:, None], own)


def test_auto_is_the_usual_tolerance_where_that_costs_little():
    X, _, y = people(1000, 0)
    model = FairRegressor(BY_AGE).fit(X, y)
    assert (model.tolerance_, model.tolerance_basis_) == (0.03, "usual")
    assert model.set_params(tolerance=0.05).fit(X, y).tolerance_basis_ == "stated"


def test_auto_gives_way_where_every_column_is_a_lottery():
    X, _, y = people(2000, 0, shift=0.7, columns=5)
    X = (X.drop(columns="age") > 0.3) * 1
    model, mixture = (
        FairClassifier(Assumptions("group"), method=m).fit(X, y > 0.7) for m in ("constrained", "mixture")
    )
    gini, best = (roc_auc_score(y > 0.7, each.predict_proba(X)[:, 1]) - 0.5 for each in (model, mixture))
    assert model.tolerance_basis_ == "skill"
    assert 0.03 < model.rank_gap_ <= min(mixture.rank_gap_, model.tolerance_ + 0.005)
    assert gini > 0.6 * best
    with pytest.raises(FairtwinError, match="Only a constant"):
        model.set_params(tolerance=0.03).fit(X, y > 0.7)


def test_the_three_sets_of_pairs_share_nobody():
    X, _, y = people(500, 0)
    trial = FairRegressor(BY_AGE, method="blind", tolerance=0.1).fit_table(X, y).trial
    parts = [set(pairs.people) for pairs in (trial.penalised, trial.choosing, trial.checking)]
    assert sum(map(len, parts)) == len(set.union(*parts)) == 500


def test_a_gap_that_twins_miss_is_reported_and_closed():
    """The graph wrongly says that the group moves `x1` only through `x0`."""
    (X, _, y), (new, twins, _) = people(4000, 0), people(4000, 1)
    stated = Assumptions("group", graph="group -> x0 -> x1; age -> x0")
    mixture = FairRegressor(stated, method="mixture").fit(X, y)
    assert mixture.rank_gap_ == pytest.approx(true_gap(mixture, new, twins), abs=0.02)
    assert true_gap(FairRegressor(stated).fit(X, y), new, twins) < 0.025 < 0.06 < mixture.rank_gap_


def test_the_upper_bound_holds_the_true_gap_of_a_small_minority():
    new, twins, _ = people(2000, 99, share=0.9)
    models = [FairRegressor(BY_AGE).fit(*people(400, seed, share=0.9)[::2]) for seed in range(8)]
    assert sum(true_gap(model, new, twins) <= model.rank_gap_high_ < 0.15 for model in models) >= 7


def test_a_blind_score_leaves_out_many_faint_effects():
    (X, _, y), (new, twins, truth) = (people(3000, seed, shift=0.1, columns=15) for seed in (0, 1))
    model = FairRegressor(BY_AGE, method="blind").fit(X, y)
    assert true_gap(model, new, twins) < 0.045
    assert np.corrcoef(model.predict(new), truth)[0, 1] > 0.4


@pytest.mark.parametrize(("method", "favourable"), [("constrained", True), ("blind", True), ("blind", False)])
def test_a_selection_rate_sets_the_cut_off_and_levels_the_groups_there(method, favourable, tmp_path):
    (X, _, y), (new, _, _) = people(5000, 0), people(20_000, 1)
    stated = Assumptions("group", unaffected="age", favourable=favourable)
    fairtwin.save(FairClassifier(stated, method=method, selection_rate=0.1).fit(X, y > 0), tmp_path / "model")
    model = fairtwin.load(tmp_path / "model")
    assert np.mean(model.predict(X) == favourable) == pytest.approx(0.1, abs=0.001)
    rates = pd.Series(model.predict(new) == favourable).groupby(new["group"]).mean()
    assert rates.min() / rates.max() > 0.8


def test_a_regressor_has_a_cut_off_at_its_good_end():
    X, _, y = people(500, 0)
    model = FairRegressor(Assumptions("group", favourable="low"), selection_rate=0.2).fit(X, y)
    assert np.mean(model.predict(X) < model.cut_off_) == pytest.approx(0.2)


@pytest.mark.parametrize(
    ("options", "classes", "message"),
    [
        ({"selection_rate": 5}, 2, "a share between 0 and 1"),
        ({"selection_rate": 0.1, "threshold": 0.3}, 2, "cannot both be given"),
        ({"selection_rate": 0.1}, 3, "needs two classes"),
        ({"tolerance": "Auto"}, 2, '"auto" or a rank gap'),
    ],
)
def test_settings_that_cannot_hold_are_refused(options, classes, message):
    with pytest.raises(FairtwinError, match=message):
        FairClassifier(BY_AGE, **options).fit(people(90, 0)[0], np.arange(90) % classes)


@pytest.mark.parametrize("method", ["constrained", "mixture", "blind"])
def test_predictions_add_up_to_the_weighted_total_and_none_is_negative(method, tmp_path):
    X, _, y = people(2000, 0)
    cost = np.exp(y) * (y > 1.5)
    weight = 1.0 + (X["age"] > 0)
    model = FairRegressor(BY_AGE, method=method, loss="squared_error").fit(X, cost, weight)
    prices = model.predict(X)
    assert weight @ prices == pytest.approx(weight @ cost, rel=0.002)
    assert prices.min() >= 0
    if method == "blind":
        assert prices.min() == 0
        fairtwin.export(model, tmp_path / "card.sql")
        connection = sqlite3.connect(":memory:")
        X.to_sql("people", connection)
        np.testing.assert_allclose(pd.read_sql((tmp_path / "card.sql").read_text(), connection)["score"], prices)
        connection.close()


def test_a_heavy_tail_is_seldom_taken_for_a_typing_error():
    rng = np.random.default_rng(0)
    tables = rng.pareto(1.2, (300, 2000)) * (rng.random((300, 2000)) < 0.05)
    assert np.mean([(tamed(each) != each).any() for each in tables]) <= 0.01


@given(st.integers(0, 1000), st.sampled_from([-1, 1]), st.integers(1, 3))
@settings(max_examples=25, deadline=None, derandomize=True)
def test_typing_errors_are_pulled_in_and_nothing_else_is(seed, sign, count):
    pay = np.random.default_rng(seed).lognormal(10, 0.4, 500)
    pay[:count] *= 1000 * sign
    np.testing.assert_array_equal(tamed(pay), np.clip(pay, pay[count:].min(), pay[count:].max()))


def test_sampling_weights_give_the_twins_of_the_people_sampled_from():
    X, twins, y = people(30_000, 0, shift=1)
    good = (y > -1.5).to_numpy()
    kept = ~good | (np.arange(len(X)) % 12 == 0)
    model = FairClassifier(BY_AGE, method="mixture").fit(X[kept], good[kept], np.where(good, 12, 1)[kept])
    own, theirs = (model.predict_proba(each[:3000])[:, 1:] for each in (X, twins))
    assert rank_gap(own, theirs, own) < 0.02


def test_weights_that_balance_the_classes_are_refused():
    X, _, y = people(300, 0)
    rare = y > 2
    with pytest.raises(FairtwinError, match="balance the classes"):
        FairClassifier(BY_AGE).fit(X, rare, np.where(rare, 1 / rare.sum(), 1 / (~rare).sum()))


@pytest.mark.parametrize("is_fitted", [False, True])
def test_an_estimators_monotone_constraints_bind_the_final_score(is_fitted):
    X, _, y = people(1500, 0)
    X["x1"] = X["x1"] / 3 + np.where(X["group"], 2, -1) * X["x0"]
    trees = LGBMRegressor(n_estimators=20, monotone_constraints=[1, 0, 0, 0], verbose=-1)
    y = y + 2 * X["x1"]
    model = FairRegressor(BY_AGE, FrozenEstimator(trees.fit(X, y)) if is_fitted else trees).fit(X, y)
    assert (model.predict(X.assign(x0=X["x0"] + 0.3)) >= model.predict(X) - 1e-9).all()


def inherited(estimator, X, y, monotone=None):
    data = TrainingData.of(X, y, BY_AGE, None, 0)
    target = (FairRegressor if y.dtype == float else FairClassifier)(BY_AGE).target_of(data, pd.Series(y), None)
    return inherited_monotone(estimator, data, target, monotone)


def test_constraints_are_traced_to_the_tables_columns_or_refused():
    X, _, y = people(300, 0)
    trees = LGBMRegressor(n_estimators=2, monotone_constraints=[1, 1, 0], verbose=-1)
    steps = make_column_transformer((FunctionTransformer(np.negative), ["x1"]), (StandardScaler(), ["x0", "age"]))
    pipeline = make_pipeline(steps, trees)
    assert inherited(pipeline, X, y) == inherited(FrozenEstimator(pipeline.fit(X, y)), X, y) == {"x0": 1, "x1": -1}
    booster = xgboost.train({"monotone_constraints": {"x0": -1}}, xgboost.DMatrix(X[["x1", "x0"]], y), 2)
    assert inherited(booster, X, y) == {"x0": -1}
    several = LGBMClassifier(monotone_constraints=[1, 0, 0, 0]), X, np.digitize(y, [-1, 1])
    with pytest.raises(FairtwinError, match="State that in `monotone`"):
        inherited(make_pipeline(PCA(3), trees), X, y)
    assert inherited(*several) == {}
    assert inherited(*several, {"x0": -1}) == {"x0": -1}


def test_a_booster_of_the_first_label_keeps_its_direction():
    X, _, y = people(1000, 0)
    rows = Dataset(X[["x0", "x1"]], y > 0)
    booster = train({"objective": "binary", "monotone_constraints": [1, 0], "verbose": -1}, rows, 10)
    model = FairClassifier(BY_AGE, booster).fit(X, np.where(y > 0, "bad", "good"))
    change = model.predict_proba(X.assign(x0=X["x0"] + 1))[:, 0] - model.predict_proba(X)[:, 0]
    assert change.min() > -1e-9
    assert change.mean() > 0.05
