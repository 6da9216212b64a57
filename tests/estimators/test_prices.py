"""Prices: a log link, exposure, the choice of a loss, the discrimination-free price, and rating tables."""

import sqlite3
from dataclasses import replace

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression, PoissonRegressor, TweedieRegressor
from sklearn.metrics import d2_tweedie_score, roc_auc_score
from sklearn.pipeline import make_pipeline

import fairtwin
from fairtwin import Assumptions, FairRegressor, FairtwinError
from fairtwin.adapters.objectives import objective_of
from fairtwin.datasets import make_policies
from fairtwin.estimators.losses import loss_for
from fairtwin.measure.skill import GINI, Predictions
from fairtwin.methods.constrained.regression import Regression
from fairtwin.scoring.aligned import Aligned
from fairtwin.scoring.losses import TweedieLoss
from fairtwin.tables.weights import as_evidence

pytestmark = pytest.mark.filterwarnings("ignore::fairtwin.Notice")
BOOK = make_policies(12_000)
NEW = make_policies(4000, 1)
ACCEPTED = replace(BOOK.assumptions, allowed=("power", "mileage"))
TREES = {"n_estimators": 20, "n_jobs": 1}


def fitted(estimator=None, stated=BOOK.assumptions, totals=BOOK.claims, **options):
    return FairRegressor(stated, estimator, **options).fit(BOOK.X, totals / BOOK.years, sample_weight=BOOK.years)


@pytest.mark.parametrize(("method", "least"), [("constrained", 0.75), ("mixture", 0.75), ("blind", 0.5)])
def test_prices_are_positive_fair_and_accurate_and_add_up(method, least):
    model = fitted(method=method, loss="poisson")
    prices = model.predict(NEW.X)
    assert prices.min() > 0
    assert model.predict(BOOK.X) @ BOOK.years == pytest.approx(BOOK.claims.sum(), rel=1e-3)
    assert NEW.rank_gap(model.predict) < 0.04
    assert d2_tweedie_score(NEW.oracle(), prices, power=1) > least


@pytest.mark.parametrize(
    "options",
    [
        *({"method": name} for name in ("augmentation", "cgf", "regulariser")),
        {"method": "representation", "estimator": PoissonRegressor()},
    ],
    ids=str,
)
def test_the_papers_methods_give_positive_prices(options):
    model = FairRegressor(NEW.assumptions, loss="tweedie", **options).fit(NEW.X, NEW.cost / NEW.years, NEW.years)
    assert model.predict(NEW.X).min() > 0


def test_a_huge_claim_counts_in_full():
    cost = BOOK.cost.mask(BOOK.cost == BOOK.cost.max(), 40 * BOOK.cost.max())
    model = fitted(totals=cost, loss="tweedie", power=1.7, method="blind")
    assert model.predict(BOOK.X) @ BOOK.years == pytest.approx(cost.sum(), rel=1e-3)
    assert (model.loss_, model.power_) == ("tweedie", 1.7)
    assert {"deviance_explained", "gini"} <= set(model.frontier_)


def test_gamma_recovers_a_severity():
    mean = 30 * NEW.X["power"] ** 0.8 * np.exp(-0.05 * NEW.X["car_age"])
    sizes = np.random.default_rng(0).gamma(1.0, mean)
    model = FairRegressor(ACCEPTED, loss="gamma").fit(NEW.X, sizes)
    assert np.abs(np.log(model.predict(NEW.X) / mean)).mean() < 0.07


def test_exposure_is_evidence_whatever_its_unit():
    rng = np.random.default_rng(0)
    years = rng.choice([0.01, 1], 200_000)
    rates = rng.poisson(0.5 * years) / years
    weight = as_evidence(365 * years)
    regression = Regression(np.ones((len(years), 1)), rates[:, None], weight, TweedieLoss(1.0))
    np.testing.assert_allclose(weight / regression.dispersion(np.full((len(years), 1), np.log(0.5))), years, rtol=0.03)


def test_alignment_keeps_a_price_positive():
    aligned = Aligned(None, np.array([[[2.0, 4.0]]]), np.array([[1.0, 3.0]]), chances=False, logs=True)
    np.testing.assert_allclose(aligned.apply(np.array([[0.5], [2], [4]]), 0)[:, 0], [0.25, 1, 3])


@pytest.mark.parametrize("power", [1.0, 1.4, 2.0])
def test_deviance_explained_is_scikit_learns(power):
    truth, scores, weight = np.random.default_rng(0).gamma(1, 1, (3, 200))
    found = TweedieLoss(power).skills[-2].value(Predictions.of(truth, scores[:, None], weight))
    assert found == pytest.approx(d2_tweedie_score(truth, scores, sample_weight=weight, power=power))


def test_gini_is_an_auc_of_claims_against_exposure_and_has_the_right_error():
    rng = np.random.default_rng(0)
    found = []
    for _ in range(200):
        scores = rng.integers(1, 9, 500) / 10
        years = rng.uniform(0.1, 1, 500)
        claims = rng.poisson(scores * years)
        found.append(GINI.estimate(Predictions.of(claims / years, scores[:, None], years)))
    auc = roc_auc_score(np.repeat([1, 0], 500), np.tile(scores, 2), sample_weight=np.append(claims, years))
    found = pd.DataFrame(found)
    assert found["estimate"].iloc[-1] == pytest.approx(2 * auc - 1)
    assert (found["high"] - found["low"]).mean() / 3.92 == pytest.approx(found["estimate"].std(), rel=0.15)


def test_the_loss_suits_the_target():
    def chosen(y, weight=None):
        return FairRegressor(BOOK.assumptions, method="unconstrained").fit(BOOK.X, y, weight).loss_

    rng = np.random.default_rng(0)
    assert chosen(BOOK.y, BOOK.years) == "poisson"
    assert loss_for(np.arange(2.0, 60) / 500, np.full(58, 500)).objective == "poisson"  # claims by rating cell
    assert chosen(BOOK.cost.round()) == "tweedie"
    assert chosen(rng.gamma(1, BOOK.outcome(BOOK.X))) == "gamma"
    assert chosen(BOOK.X["age"] + rng.standard_normal(len(BOOK.X))) == "squared_error"
    assert chosen(BOOK.y - 1) == "squared_error"


def test_a_long_tail_that_is_a_sum_keeps_squared_error():
    rng = np.random.default_rng(0)
    X = NEW.X[["sex"]].assign(**dict(zip("abc", rng.lognormal(0, 1.3, (3, len(NEW.X))), strict=True)))
    y = X[["a", "b", "c"]].sum(axis=1) + rng.random(len(X))
    assert y.std() > y.mean()
    assert FairRegressor(Assumptions("sex"), method="unconstrained").fit(X, y).loss_ == "squared_error"


@pytest.mark.parametrize(
    ("estimator", "power"),
    [
        (lightgbm.LGBMRegressor(objective="tweedie", tweedie_variance_power=1.2), 1.2),
        (lightgbm.LGBMRegressor(objective="huber"), None),
        (xgboost.XGBRegressor(objective="reg:tweedie"), 1.5),
        (xgboost.XGBRegressor(objective="count:poisson"), 1),
        (
            xgboost.train({"objective": "reg:tweedie", "tweedie_variance_power": 1.3}, xgboost.DMatrix([[0]], [1]), 1),
            1.3,
        ),
        (HistGradientBoostingRegressor(loss="gamma"), 2),
        (HistGradientBoostingRegressor(), 0),
        (make_pipeline(PoissonRegressor()), 1),
        (TweedieRegressor(power=1.8), 1.8),
    ],
)
def test_an_estimators_objective_is_read(estimator, power):
    assert objective_of(estimator).power == power


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": "poison"}, "poisson"),
        ({"loss": "poisson", "power": 1.5}, "is for"),
        ({"loss": "tweedie", "power": 2}, "between 1 and 2"),
        ({"loss": "gamma"}, "is zero in"),
        ({"loss": "poisson", "totals": BOOK.claims - 1}, "below zero"),
        ({"loss": "poisson", "estimator": LinearRegression()}, "its own objective"),
        ({"method": "blind", "estimator": lightgbm.LGBMRegressor(objective="quantile")}, "cannot use their objective"),
        ({"method": "blind", "loss": "tweedie", "estimator": lightgbm.LGBMRegressor(objective="poisson")}, "only one"),
    ],
)
def test_what_cannot_be_priced_is_refused(options, message):
    with pytest.raises(FairtwinError, match=message):
        fitted(**options)


@pytest.mark.parametrize("method", ["constrained", "mixture", "blind"])
def test_where_no_column_moves_a_proxy_is_not_priced(method):
    """Only the group drives claims, and the car's colour gives the group away."""
    rng = np.random.default_rng(0)
    male = rng.random(8000) < 0.5
    X = pd.DataFrame({"sex": np.where(male, "m", "f"), "red": male ^ (rng.random(8000) < 0.2), "age": rng.random(8000)})
    claims = rng.poisson(np.exp(male - X["age"]))
    model = FairRegressor(Assumptions("sex", unaffected="age", allowed="red"), method=method, loss="poisson")
    prices = model.fit(X, claims).predict(X.drop(columns="sex"))
    np.testing.assert_allclose(prices, (1 + np.e) / 2 * np.exp(-X["age"]), rtol=0.08)
    assert model.rank_gap_ < 0.001


def test_a_price_with_a_clear_interaction_keeps_it_and_says_how_to_export(tmp_path):
    rng = np.random.default_rng(0)
    X = NEW.X[["sex"]].assign(a=rng.uniform(-1, 1, len(NEW.X)), b=rng.uniform(-1, 1, len(NEW.X)))
    mean = np.exp(1.5 * X["a"] * X["b"])
    model = FairRegressor(Assumptions("sex", unaffected=["a", "b"]), loss="poisson").fit(X, rng.poisson(mean))
    assert np.abs(np.log(model.predict(X[["a", "b"]]) / mean)).mean() < 0.06
    with pytest.raises(FairtwinError, match="blind"):
        fairtwin.export(model, tmp_path / "tariff.csv")


def test_a_tariff_exports_as_relativities_and_as_sql(tmp_path):
    model = fitted(stated=ACCEPTED, loss="poisson")
    X = NEW.X.drop(columns="sex")
    fairtwin.export(model, tmp_path / "tariff.csv")
    table = pd.read_csv(tmp_path / "tariff.csv")
    prices = table.query("cell == 'base'")["relativity"].item()
    for name, lines in table.query("cell in ('level', 'knot')").groupby("column"):
        if name == "area":
            prices *= X[name].map(lines.set_index("value")["relativity"]).astype(float)
        else:
            prices *= np.exp(np.interp(X[name], lines["value"].astype(float), np.log(lines["relativity"])))
    np.testing.assert_allclose(prices, model.predict(X))
    fairtwin.export(model, tmp_path / "tariff.sql")
    connection = sqlite3.connect(":memory:")
    X.to_sql("people", connection)
    np.testing.assert_allclose(pd.read_sql((tmp_path / "tariff.sql").read_text(), connection)["score"], prices)
    connection.close()


def test_trees_keep_their_objective_and_export(tmp_path):
    X = NEW.X.drop(columns="sex").astype({"area": "category"})
    trees = lightgbm.LGBMRegressor(objective="tweedie", tweedie_variance_power=1.3, verbose=-1, **TREES)
    model = fitted(trees, totals=BOOK.cost, method="blind", tolerance=0.05)
    assert (model.loss_, model.power_) == ("tweedie", 1.3)
    fairtwin.export(model, tmp_path / "trees.txt")
    np.testing.assert_allclose(lightgbm.Booster(model_file=tmp_path / "trees.txt").predict(X), model.predict(X))
    model = fitted(xgboost.XGBRegressor(objective="count:poisson", **TREES), ACCEPTED, method="blind")
    fairtwin.export(model, tmp_path / "trees.json")
    found = xgboost.Booster(model_file=tmp_path / "trees.json").predict(xgboost.DMatrix(X, enable_categorical=True))
    np.testing.assert_allclose(found, model.predict(X), rtol=1e-4)


def test_a_search_measures_deviance_and_gini():
    result = fairtwin.compare(
        BOOK.X, BOOK.y, BOOK.assumptions, sample_weight=BOOK.years, loss="poisson", folds=2,
        methods="scorecard", blind=True, in_service=lambda table: 3000 * BOOK.outcome(table),
    )  # fmt: skip
    assert 0.02 < result.table.loc["in_service", "deviance_explained"] < 0.1
    assert result.table["gini"].idxmax() == "in_service"
    assert "Gini" in result.to_html()
