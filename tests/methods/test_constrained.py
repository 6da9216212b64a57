"""The constrained and the blind method, against true twins."""

import re
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.special import softmax
from scipy.stats import rankdata
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import roc_auc_score
from xgboost import XGBClassifier

import fairtwin
from fairtwin import Assumptions, DataError, FairClassifier, FairRegressor, FairtwinError, Notice
from fairtwin.datasets import simulate
from fairtwin.measure.figures import rank_gap

TREES = {"n_estimators": 50, "n_jobs": 1}
ESTIMATORS = {None: None, "lightgbm": LGBMClassifier(verbose=-1, **TREES), "xgboost": XGBClassifier(**TREES)}


@cache
def world(name, rows=5000, seed=1):
    return simulate(name, rows, seed)


@cache
def fitted(name, method="constrained", library=None, **options):
    train = world(name)
    return FairClassifier(train.assumptions, ESTIMATORS[library], method=method, **options).fit(train.X, train.y)


def true_gap(score, name):
    """For two groups, by a route that shares no code with the product's."""
    test = world(name, 3000, 2)
    own = np.sort(score(test.X))
    first, second = (np.interp(score(test.twins(g)), own, rankdata(own)) / len(own) for g in test.groups)
    return np.abs(first - second).mean()


def chance(model):
    return lambda table: model.predict_proba(table)[:, 1]


@given(st.integers(0, 1000), st.integers(2, 40))
@settings(max_examples=25, deadline=None, derandomize=True)
def test_the_rank_gap_is_the_flip_rate_over_all_cut_offs_and_ignores_rescaling(seed, levels):
    own, twins = np.random.default_rng(seed).integers(levels, size=(2, 60, 1)) * 1.0
    flips = [np.mean(side(own, cut) != side(twins, cut)) for cut in own for side in (np.greater, np.greater_equal)]
    assert rank_gap(own, twins, own) == pytest.approx(np.mean(flips))
    assert rank_gap(np.exp(own / 9), np.exp(twins / 9), np.exp(own / 9)) == pytest.approx(np.mean(flips))


@pytest.mark.parametrize(
    ("name", "method", "library", "least_auc"),
    [
        ("discrete", "constrained", None, 0.66),
        ("discrete", "blind", None, 0.6),
        ("skewed", "blind", None, 0.62),
        ("skewed", "blind", "lightgbm", 0.6),
        ("discrete", "blind", "xgboost", 0.6),
    ],
)
def test_true_twins_are_within_the_tolerance_and_scores_are_calibrated(name, method, library, least_auc, tmp_path):
    model, test = fitted(name, method, library), world(name, 3000, 2)
    scores = chance(model)(test.X)
    assert model.rank_gap_ <= 0.03
    assert true_gap(chance(model), name) < 0.042
    assert roc_auc_score(test.y, scores) > least_auc
    assert 0.75 < np.polyfit(scores, test.y, 1)[0] < 1.3
    fairtwin.save(model, tmp_path / "model")
    again = fairtwin.load(tmp_path / "model")
    np.testing.assert_array_equal(chance(again)(test.X[5:6]), scores[5:6])
    pd.testing.assert_frame_equal(again.frontier_, model.frontier_)


def test_on_a_continuous_table_the_default_is_the_mixture():
    X = world("skewed").X
    np.testing.assert_array_equal(fitted("skewed").predict_proba(X), fitted("skewed", "mixture").predict_proba(X))


@pytest.mark.parametrize("method", ["mixture", "unconstrained", "unaware"])
def test_every_method_knows_its_rank_gap(method):
    model = fitted("discrete", method)
    assert model.rank_gap_ == pytest.approx(true_gap(chance(model), "discrete"), rel=0.2)
    assert model.frontier_.empty


def test_the_frontier_foretells_another_tolerance():
    frontier, other = (
        fitted("skewed", "blind").frontier_.set_index("tolerance"),
        fitted("skewed", "blind", tolerance=0.1),
    )
    assert (frontier["rank_gap"] <= frontier.index).all()
    assert frontier["auc"].is_monotonic_increasing
    assert frontier["auc"][0.1] == pytest.approx(other.frontier_.set_index("tolerance")["auc"][0.1], abs=0.015)


def test_strength_is_the_share_of_the_rank_gap_to_remove():
    left = true_gap(chance(fitted("skewed", "blind", strength=0.6)), "skewed")
    assert left / true_gap(chance(fitted("skewed", "unconstrained")), "skewed") == pytest.approx(0.4, abs=0.06)


@pytest.mark.parametrize("method", ["constrained", "blind"])
def test_wild_cells_and_a_wild_target_change_little(method):
    train = world("discrete")
    X, y = train.X.copy(), train.outcome(train.X) + np.random.default_rng(0).normal(0, 0.2, len(train.X))
    X.loc[:2, "z"] *= 1e5
    model = FairRegressor(train.assumptions, method=method).fit(X, np.append(1e7, y[1:]))
    assert true_gap(model.predict, "discrete") < 0.045
    assert np.abs(model.predict(train.X.assign(z=1e9))).max() < 2


@pytest.mark.parametrize("options", [{}, {"method": "blind"}, {"method": "blind", "estimator": ESTIMATORS["lightgbm"]}])
def test_each_of_several_classes_is_within_the_tolerance(options):
    train = world("discrete", 3000)
    y = np.digitize(train.outcome(train.X) + np.random.default_rng(0).normal(0, 0.1, 3000), [0.35, 0.6])
    model = FairClassifier(train.assumptions, tolerance=0.05, **options).fit(train.X, y)
    assert all(true_gap(lambda X, k=k: model.predict_proba(X)[:, k], "discrete") < 0.065 for k in range(3))
    assert roc_auc_score(y == 2, model.predict_proba(train.X)[:, 2]) > 0.68


def test_an_estimator_that_learns_by_heart_does_not_fool_the_fit():
    train, test = world("discrete", 2500), world("discrete", 3000, 2)
    model = FairClassifier(train.assumptions, RandomForestClassifier(15), draws=2).fit(train.X, train.y)
    assert true_gap(chance(model), "discrete") < 0.05
    assert 0.7 < np.polyfit(chance(model)(test.X), test.y, 1)[0] < 1.3


def against_the_data(rows=2500):
    """More `debt` raises the target and more `income` lowers it, in places, so a constraint has work to do."""
    rng = np.random.default_rng(0)
    sex = rng.choice(["f", "m"], rows)
    X = pd.DataFrame({"income": rng.normal(0.5 * (sex == "m")), "sex": sex, "age": rng.normal(size=rows)})
    X["debt"] = rng.poisson(np.exp(0.3 * X["income"] + 1))
    return X, X["age"] + np.sin(2 * X["income"]) + X["income"] - 0.3 * np.abs(X["debt"] - 2) + rng.normal(size=rows)


@pytest.mark.parametrize("kind", ["default", "blind", "frozen", "trees", "own settings", "classes"])
def test_monotone_holds_for_every_person(kind):
    (X, y), stated = against_the_data(), Assumptions("sex", unaffected="age")
    options = {"monotone": {"income": 1, "debt": -1}, "tolerance": 0.08} | {
        "blind": {"method": "blind"},
        "frozen": {"estimator": FrozenEstimator(LGBMRegressor(verbose=-1, **TREES).fit(X[["income", "debt"]], y))},
        "trees": {"method": "blind", "estimator": LGBMRegressor(verbose=-1, **TREES)},
        "own settings": {
            "method": "blind",
            "monotone": None,
            "estimator": LGBMRegressor(verbose=-1, monotone_constraints=[1, 0, 0, -1], **TREES),
        },
    }.get(kind, {})
    if kind == "classes":
        model = FairClassifier(replace(stated, favourable=2), **options).fit(X, np.digitize(y, [-1, 1]))
    else:
        model = FairRegressor(stated, **options).fit(X, y)
    score = model.predict if kind != "classes" else lambda table: model.predict_proba(table)[:, 2]
    richer, indebted = (
        score(X.assign(income=X["income"] + 0.3)) - score(X),
        score(X.assign(debt=X["debt"] + 1)) - score(X),
    )
    assert richer.min() >= -1e-12 < richer.mean() - 1e-3
    assert indebted.max() <= 1e-12


def test_an_open_order_is_met_under_the_true_one_too():
    train = world("allowed", 8000)
    stated = Assumptions("group", unaffected="z", allowed=train.assumptions.allowed)
    with pytest.warns(Notice, match="under 4 causal orders"):
        model = FairClassifier(stated, tolerance=0.015).fit(train.X, train.y)
    guessed = FairClassifier(stated, method="mixture").fit(train.X, train.y)
    assert true_gap(chance(model), "allowed") < 0.025 < true_gap(chance(guessed), "allowed") <= guessed.rank_gap_ + 0.01
    assert roc_auc_score(train.y, chance(model)(train.X)) > 0.68


def test_where_only_a_constant_keeps_the_promise_the_error_names_tolerances_that_work():
    rng = np.random.default_rng(0)
    male = rng.random(1000) < 0.5
    X = pd.DataFrame({"sex": male, "height": rng.normal(2 * male)})
    y = X["height"] + rng.normal(size=1000) > 1
    model = FairClassifier(Assumptions("sex"), method="blind")
    with pytest.raises(FairtwinError, match="Only a constant") as caught:
        model.fit(X, y)
    assert not model.__sklearn_is_fitted__()
    named = re.findall(r"(0\.\d+) \(AUC (0\.\d+)\)", str(caught.value))
    assert named
    found = [roc_auc_score(y, chance(model.set_params(tolerance=float(each)).fit(X, y))(X)) for each, _ in named]
    assert min(found) > 0.6
    assert np.abs(np.subtract(found, [float(auc) for _, auc in named])).mean() < 0.06  # each is from 200 people
    model.set_params(tolerance="auto").fit(X, rng.random(1000) < 0.5)  # a table with no skill has none to lose
    assert model.tolerance_ == 0.03


@pytest.mark.parametrize(("name", "method"), [("discrete", "constrained"), ("skewed", "blind")])
def test_a_blank_that_training_never_had_opens_no_gap(name, method):
    model, X = fitted(name, method), world(name, 12_000, 3).X
    for column in model.structure_.moving:
        scores = chance(model)(X.assign(**{column: np.nan}))
        assert np.ptp(pd.Series(scores > np.median(scores)).groupby(X["group"]).mean()) < 0.08, column


def test_rows_without_weight_are_as_if_absent():
    train = world("discrete", 600)
    weight, model = np.arange(600) % 4 * 1.0, FairClassifier(train.assumptions)
    kept = weight > 0
    dropped = model.fit(train.X[kept], train.y[kept], weight[kept]).predict_proba(train.X)
    np.testing.assert_array_equal(model.fit(train.X, train.y, weight).predict_proba(train.X), dropped)
    with pytest.raises(DataError, match="class 1 has weight zero"):
        model.fit(train.X, train.y, train.y == 0)


@pytest.mark.parametrize("blank", [True, False])
def test_a_column_that_gives_the_target_away_is_named(blank):
    train = world("skewed", 400)
    rate = np.random.default_rng(0).normal(5, 1, 400)
    X = train.X.assign(rate=np.where(train.y == 1, rate, np.nan if blank else 0))
    with pytest.warns(Notice, match="'rate' gives the target away") as caught:
        FairClassifier(train.assumptions, method="mixture").fit(X, train.y)
    assert sum("gives the target away" in str(each.message) for each in caught) == 1


def redlined(rows, seed):
    """People and their true twins, who keep their rank among 80 districts, and so nearly always move."""
    fixed, rng = np.random.default_rng(0), np.random.default_rng(seed)
    lean = np.sort(fixed.normal(size=80))
    wealth, names = lean + fixed.normal(size=80), fixed.permutation(80).astype(str)
    steps = np.cumsum(softmax(np.outer([-0.6, 0.6], lean), axis=1), axis=1)[:, :-1]
    own, rank, (age, luck) = rng.integers(2, size=rows), rng.random(rows), rng.normal(size=(2, rows))
    places = [(rank[:, None] > steps[group]).sum(axis=1) for group in (own, 1 - own)]
    X, twins = (
        pd.DataFrame(
            {"group": group, "age": age, "district": np.char.add("d", names[at]), "pay": wealth[at] / 2 + luck}
        )
        for group, at in zip((own, 1 - own), places, strict=True)
    )
    return X, twins, wealth[places[0]] + X["pay"] + age / 2 + rng.normal(size=rows)


def test_districts_written_as_numbers_are_still_districts():
    (X, _, y), (new, twins, _) = redlined(6000, 1), redlined(3000, 2)
    X, new, twins = (each.assign(district=each["district"].str[1:].astype(int) + 10_000) for each in (X, new, twins))
    with pytest.warns(Notice, match="'district' are taken for codes"):
        model = FairRegressor(Assumptions("group", unaffected="age")).fit(X, y)
    own = model.predict(new)[:, None]
    assert rank_gap(own, model.predict(twins)[:, None], own) < 0.05


def test_one_badly_treated_group_is_not_lost_among_many():
    rng = np.random.default_rng(0)
    group, (z, e, noise) = rng.integers(0, 16, 8000), rng.standard_normal((3, 8000))
    X = pd.DataFrame({"g": group.astype(str), "z": z, "x": e - 0.8 * (group == 0)})
    model = FairRegressor(Assumptions("g", unaffected="z"), method="blind").fit(X, z + X["x"] + noise)
    theirs = X[group == 0]
    own, twins, everyone = (model.predict(t)[:, None] for t in (theirs, theirs.assign(x=theirs["x"] + 0.8), X))
    assert rank_gap(own, twins, everyone) < 0.06


def test_an_open_place_among_many_columns_is_met_under_the_order_that_the_data_show():
    """`m` has two causes that sort apart, so that neither half of the other columns holds both."""
    rng = np.random.default_rng(0)
    g, (a, b, c, d, e, f, noise) = rng.integers(0, 2, 5000), rng.standard_normal((7, 5000))

    def people(group):
        m = a + f + 2 * group + e
        return pd.DataFrame({"g": group, "a": a - g, "f": f + g, "m": m, "b": b + m, "c": c + m, "d": d + m})

    X, twins = people(g), people(1 - g)
    with pytest.warns(Notice, match="causal orders"):
        model = FairRegressor(Assumptions("g", unfair="g -> m")).fit(X, X["m"] + X["b"] - X["a"] + noise)
    own = model.predict(X)[:, None]
    assert rank_gap(own, model.predict(twins)[:, None], own) < 0.04


def test_auto_gives_way_under_an_open_order_and_does_not_fall_back_to_one_orders_mixture():
    rng = np.random.default_rng(0)
    g, (a, e, f, noise) = rng.integers(0, 2, 1500), rng.standard_normal((4, 1500))

    def people(group):
        m = 2 * (a + 2 * g) + 2 * group + e
        return pd.DataFrame({"g": group, "a": a + 2 * g, "m": m, "b": f - 1.5 * m + 2 * g})

    X, twins = people(g), people(1 - g)
    with pytest.warns(Notice, match="causal orders"):
        model = FairRegressor(Assumptions("g", unfair="g -> m")).fit(X, X["m"] + X["a"] / 2 + noise)
    own = model.predict(X)[:, None]
    assert model.tolerance_basis_ == "skill"
    assert rank_gap(own, model.predict(twins)[:, None], own) < model.tolerance_ < 0.1  # the mixture leaves 0.4


def test_a_blank_where_training_had_none_is_named():
    train = world("skewed", 2000)
    model, name = FairClassifier(train.assumptions).fit(train.X, train.y), train.X.columns[-1]
    with pytest.warns(Notice, match=f"blanks in {name!r}"):
        model.predict(train.X.assign(**{name: np.nan}))


def test_a_near_miss_does_not_cost_every_affected_column():
    rng = np.random.default_rng(0)
    male, (e, f, g, h) = rng.random(600) < 0.5, rng.normal(size=(4, 600))
    X = pd.DataFrame({"sex": male, "pay": 2 * male + e, "savings": f, "height": 2 * male + g / 4})
    y = np.digitize(X["pay"] + f + h / 2, [0, 2])
    assert 0 < FairClassifier(Assumptions("sex", unaffected="savings"), method="blind").fit(X, y).rank_gap_ <= 0.03


@pytest.mark.parametrize(
    "booster", [LGBMClassifier(n_estimators=50, n_jobs=1), XGBClassifier(n_estimators=50, n_jobs=1)]
)
def test_trees_too_rough_for_the_tolerance_are_refused_and_never_given_other_settings(booster):
    rng = np.random.default_rng(0)
    group, noise = rng.integers(0, 2, 3000), rng.standard_normal((3000, 8))
    X = pd.DataFrame(noise + np.outer(group, np.resize([0.3, -0.15], 8))).add_prefix("x")
    y = X.sum(axis=1) + 2 * rng.standard_normal(3000) > 0
    model = FairClassifier(Assumptions("g"), booster, method="blind", tolerance=0.02)
    with pytest.raises(FairtwinError, match=r"too rough.*leave `estimator` out"):
        model.fit(X.assign(g=group), y)
    for options in ({"tolerance": 0.1}, {"tolerance": 0.02, "estimator": None}):
        model.set_params(**options).fit(X.assign(g=group), y)
        assert model.rank_gap_ <= model.tolerance_
        assert model.frontier_.set_index("tolerance")["auc"][model.tolerance_] > 0.8


def test_rates_are_level_at_the_top_as_well():
    """A few very high scores for one group cost little mean rank gap, and buy much accuracy."""
    rng = np.random.default_rng(0)
    group, (z, e) = rng.integers(0, 2, 12_000), rng.standard_normal((2, 12_000))
    X = pd.DataFrame({"g": group, "z": z, "x": 2 * group + e > 1.5})
    scores = FairRegressor(Assumptions("g", unaffected="z")).fit(X, z * 0.3 + 3 * X.x).predict(X)
    selected = pd.DataFrame(scores[:, None] > np.quantile(scores, [0.05, 0.25, 0.5, 0.75, 0.95]))
    assert selected.groupby(group).mean().diff().abs().max(axis=None) < 0.045


@pytest.mark.parametrize("method", ["constrained", "blind"])
def test_a_category_of_many_levels_is_fair_however_people_are_paired(method):
    (X, _, y), (new, twins, truth) = redlined(8000, 1), redlined(3000, 2)
    model = FairRegressor(Assumptions("group", unaffected="age"), method=method).fit(X, y)
    own = model.predict(new)[:, None]
    assert rank_gap(own, model.predict(twins)[:, None], own) < 0.05
    assert np.corrcoef(own[:, 0], truth)[0, 1] > 0.3


def shifted_by_group(shifts, rows, rng, shares=None):
    """People, their true twins in the first group, and a target."""
    group = rng.choice(len(shifts), rows, p=shares)
    age, noise = rng.standard_normal((2, rows))
    X = pd.DataFrame({"group": np.char.add("g", group.astype(str)), "age": age, "pay": shifts[group] + age / 2 + noise})
    return X, X.assign(group="g0", pay=shifts[0] + age / 2 + noise), X["pay"] + rng.standard_normal(rows)


def test_a_score_among_many_groups_takes_few_twins_and_is_still_fair():
    rng = np.random.default_rng(0)
    X, twins, y = shifted_by_group(rng.standard_normal(40), 6000, rng)
    model = FairRegressor(Assumptions("group", unaffected="age"), method="mixture").fit(X, y)
    own = model.predict(X)
    assert len(model.scorer_.scorer.groups.seen) == 12
    assert np.abs(model.predict(twins) - own).mean() < 0.15 < np.abs(twins["pay"] - X["pay"]).mean() / 4
    assert own.mean() == pytest.approx(y.mean(), abs=0.01)


def test_chance_between_mean_ranks_and_mean_scores_does_not_unseat_the_mixture():
    rng = np.random.default_rng(0)
    kept = 0
    for _ in range(12):
        X, _, y = shifted_by_group(np.array([0, -1.0]), 600, rng, [0.93, 0.07])
        default, mixture = (
            FairRegressor(Assumptions("group", unaffected="age"), method=method).fit(X, y).predict(X)
            for method in ("constrained", "mixture")
        )
        kept += np.allclose(default, mixture)
    assert kept >= 10


def test_the_frontier_gives_a_constant_the_skill_of_a_guess():
    rng = np.random.default_rng(0)
    male = rng.random(400) < 0.5
    X = pd.DataFrame({"sex": male, "height": rng.normal(2 * male)})
    model = FairClassifier(Assumptions("sex"), method="blind", tolerance=0.5).fit(X, rng.normal(X["height"]) > 1)
    assert set(model.frontier_.query("rank_gap == 0")["auc"]) == {0.5}


def test_the_frontier_has_no_skill_on_noise_though_the_model_learned_from_every_row():
    train = world("discrete", 1500)
    y = np.random.default_rng(0).integers(2, size=len(train.X))
    forest = RandomForestClassifier(10, n_jobs=1)
    assert FairClassifier(train.assumptions, forest, tolerance=0.2).fit(train.X, y).frontier_["auc"].max() < 0.6


@pytest.mark.parametrize("method", ["constrained", "blind"])
def test_a_score_of_the_held_columns_alone_has_no_gap(method):
    rng = np.random.default_rng(0)
    male = rng.random(600) < 0.5
    X = pd.DataFrame({"sex": male, "age": rng.normal(male), "flag": rng.random(600) < 0.2 + 0.6 * male})
    y = X["age"] ** 2 + X["flag"] + rng.normal(size=600) > 1.5
    model = FairClassifier(Assumptions("sex", unaffected="age"), method=method, tolerance=0).fit(X, y)
    assert model.rank_gap_ == model.frontier_["rank_gap"].min() == 0
