"""Groups from probabilities and from bands: drawn, twinned, fitted and stored."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression

import fairtwin
from fairtwin import Assumptions, CausalModel, FairClassifier, FairtwinError
from fairtwin.causal.membership import Membership, read_without_groups
from fairtwin.datasets import make_hiring
from fairtwin.tables.banding import banded_columns
from fairtwin.tables.schema import protected_column

SHARES = {"black": 0.22, "hispanic": 0.18, "white": 0.6}
COLUMNS = {race: f"p_{race}" for race in SHARES}
STATED = Assumptions("race", unaffected=["age", "sex"], favourable=1, probabilities=COLUMNS)


def hidden(X):
    is_in = X["race"].to_numpy()[:, None] == list(SHARES)
    clue = 1.5 * is_in + np.random.default_rng(0).standard_normal(is_in.shape)
    chances = softmax(np.log(list(SHARES.values())) + 1.5 * clue, axis=1)
    return X.drop(columns="race").assign(**dict(zip(COLUMNS.values(), chances.T, strict=True)))


def test_drawn_groups_have_the_true_groups_means_where_weighting_has_not():
    X = make_hiring(15_000).X
    table = hidden(X)
    drawn = Membership.of(read_without_groups(table, STATED), STATED, {}, 0).drawn().values["race"].ravel()
    true = X.groupby("race")["test"].mean().to_numpy()
    assert X["test"].groupby(drawn).mean().to_numpy() == pytest.approx(true, abs=0.7)
    assert np.average(X["test"], weights=table["p_black"]) - true[0] > 2


def test_a_blind_model_is_fair_to_the_true_groups_and_scores_without_probabilities(tmp_path):
    world, new = make_hiring(10_000), make_hiring(4000, 1)
    fairtwin.save(FairClassifier(STATED, method="blind").fit(hidden(world.X), world.y), tmp_path / "model")
    model = fairtwin.load(tmp_path / "model")
    assert model.assumptions == STATED

    def ranks(table):
        return pd.Series(model.predict_proba(table.drop(columns="race"))[:, 1]).rank(pct=True)

    everyone = ranks(pd.concat([new.twins({"race": race}) for race in ("white", "black")])).to_numpy().reshape(2, -1)
    assert np.abs(everyone[0] - everyone[1]).mean() < 0.06  # it is 0.16 for the true outcome


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X: X.assign(**{name: 100 * X[name] for name in COLUMNS.values()}), "look like percentages"),
        (lambda X: X.assign(p_white=X["p_white"] / 2), "must sum to one"),
        (lambda X: X.assign(p_white=X["p_white"].mask(X.index == 3)), "partly blank in row 3"),
        (lambda X: X.assign(p_white=X["p_white"] + 1, p_black=X["p_black"] - 1), "negative"),
        (lambda X: X.assign(p_white=0.6, p_black=0.2, p_hispanic=0.2), "say next to nothing"),
        (lambda X: X.assign(p_black=(1 - X["p_white"]) / 2, p_hispanic=(1 - X["p_white"]) / 2), "rise and fall"),
        (lambda X: X.assign(p_black=0, p_hispanic=1 - X["p_white"]), "less than one person"),
        (lambda X: X.assign(**{name: X[name].to_numpy()[::-1] for name in COLUMNS.values()}), "the right rows"),
        (lambda X: X.head(30), "say as little as"),
        (lambda X: X.assign(race="white"), "Use one or the other"),
        (lambda X: X.drop(columns="p_black"), "'p_black', which the table lacks"),
    ],
)
def test_bad_probabilities(change, message):
    X = change(hidden(make_hiring(300).X))
    with pytest.raises(FairtwinError, match=message):
        FairClassifier(STATED, method="blind").fit(X, np.arange(len(X)) % 2)


def test_whatever_needs_a_persons_own_group_refuses_with_a_remedy():
    world = make_hiring(300)
    for model in (FairClassifier(STATED), fairtwin.FairRepresentation(STATED), CausalModel(STATED)):
        with pytest.raises(FairtwinError, match=r"only probabilities.*blind"):
            model.fit(hidden(world.X), None if isinstance(model, CausalModel) else world.y)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"probabilities": {"a": "p"}}, "two at least"),
        ({"probabilities": {"a": "p", "b": "p"}}, "twice"),
        ({"probabilities": {"a": "p", "b": "q"}, "unaffected": "p"}, "one role"),
        ({"probabilities": {"a": "p", "b": "q"}, "graph": "p -> x"}, "in no edge"),
        ({"probabilities": {"h": {"a": "p", "b": "q"}}}, "not protected"),
        ({"bands": {"x": 3}}, "not protected"),
        ({"bands": {"g": []}}, "new band starts"),
        ({"bands": {"g": ["old"]}}, "new band starts"),
        ({"bands": [40]}, "Give a mapping"),
    ],
)
def test_bad_statements(options, message):
    with pytest.raises(FairtwinError, match=message):
        Assumptions("g", **options)


def test_both_survive_toml():
    stated = Assumptions(["race", "age"], probabilities={"race": COLUMNS}, bands={"age": [62, 40.5]})
    assert Assumptions.from_toml(stated.to_toml()) == stated
    assert Assumptions.from_toml('protected = "race"\n[probabilities]\na = "p"\nb = "q"').probability_columns == (
        "p",
        "q",
    )


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 39), min_size=1, max_size=30), st.lists(st.integers(40, 90), min_size=1, max_size=30))
def test_a_twin_gets_a_real_number_of_the_other_band_in_the_same_order(young, old):
    cells = pd.Series(sorted(young) + sorted(old), name="age")
    column, place = banded_columns(cells, protected_column("age", Assumptions("age")), (40,), "place")
    bands = column.encode(cells)[0]
    twins = column.decode_banded(1 - bands, place.encode(cells)[0], cells, np.ones(len(cells), dtype=bool))
    for mine, others in ((twins[: len(young)], old), (twins[len(young) :], young)):
        assert mine.is_monotonic_increasing
        assert set(mine) <= set(others)


def aged(rows=2000):
    rng = np.random.default_rng(0)
    age = rng.integers(20, 70, rows)
    return pd.DataFrame({"age": age, "pay": 0.05 * age + 0.3 * rng.standard_normal(rows), "x": rng.normal(size=rows)})


BANDED = Assumptions("age", unaffected="x", bands={"age": [40, 60]}, favourable=True)


def test_what_age_causes_moves_with_the_twins_own_age():
    X = aged()
    twins = CausalModel(BANDED).fit(pl.from_pandas(X)).twins(pl.from_pandas(X), "60 or over").to_pandas()
    assert twins["age"].between(60, 69).all()
    assert twins[X.age >= 60].equals(X[X.age >= 60])
    assert np.abs(twins["pay"] - X["pay"] - 0.05 * (twins["age"] - X["age"])).mean() < 0.05
    with pytest.raises(FairtwinError, match="No one is in the band '60 or over'"):
        CausalModel(BANDED).fit(X[X.age < 60])


def test_a_fair_model_reads_the_number_and_a_blind_one_does_not(tmp_path):
    X = aged(1000)
    fairtwin.save(FairClassifier(BANDED).fit(X, X.pay + X.x > 2.2), tmp_path / "model")
    model, young = fairtwin.load(tmp_path / "model"), X[X.age < 40]
    older = young.assign(age=young.age + 20, pay=young.pay + 1)
    assert np.abs(model.predict_proba(young) - model.predict_proba(older)).mean() < 0.04
    assert not np.allclose(model.predict_proba(young), model.predict_proba(young.assign(age=30)), atol=0.05)
    assert set(model.effects(X)) == {"pay", "x"}
    blind = FairClassifier(BANDED, method="blind").fit(X, X.pay + X.x > 2.2)
    np.testing.assert_array_equal(blind.predict_proba(X.drop(columns="age")), blind.predict_proba(X))


@pytest.mark.parametrize("case", ["smooth", "graded", "frozen", "price"])
def test_a_fair_score_does_not_jump_at_the_cut_between_two_bands(case):
    """The rank within a band falls from 1 to 0 there, so a score that followed it would fall by the band's width."""
    X = aged(800)
    y, stated = X.pay + X.x + X.age / 20, Assumptions("age", unaffected="x", bands={"age": 45})
    model = fairtwin.FairRegressor(stated)
    if case == "graded":
        X["pay"] = X["pay"].round()
    elif case == "frozen":
        model.set_params(estimator=FrozenEstimator(LinearRegression().fit(X, y)))
    elif case == "price":
        X, y = X.drop(columns="pay"), np.exp(y / 4)
        model.set_params(loss="gamma")
    near = X[X.age.between(43, 46)]
    under, over = (model.fit(X, y).predict(near.assign(age=44)), model.predict(near.assign(age=45)))
    assert abs(under.mean() - over.mean()) < 0.2 * y.std()
    assert np.corrcoef(model.predict(X), X.x)[0, 1] > 0.8


def test_probabilities_are_calibrated_for_the_people_that_weighted_rows_stand_for():
    rng = np.random.default_rng(0)
    is_b = rng.random(200_000) < 0.25
    chance = 1 / (1 + 3 * np.exp(-2 * (2 * is_b - 1 + rng.standard_normal(len(is_b)))))
    approved = rng.random(len(is_b)) < np.where(is_b, 0.2, 0.7)
    weight = np.where(approved, 5.0, 40.0)
    kept = rng.random(len(is_b)) < 1 / weight
    stated = Assumptions("g", probabilities={"b": "b", "w": "w"})
    table = read_without_groups(pd.DataFrame({"x": approved, "b": chance, "w": 1 - chance})[kept], stated)
    people = Membership.of(table, stated, {"decision": 1.0 * approved[kept]}, 0, weight[kept]).chances()["g"][:, 0]
    people *= weight[kept]
    assert people.sum() / weight[kept].sum() == pytest.approx(0.25, abs=0.015)
    assert people @ approved[kept] / people.sum() == pytest.approx(0.2, abs=0.015)
