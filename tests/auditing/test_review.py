"""Sensitivity, the list of the harmed, and change since an earlier audit, in worlds whose answers are known."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import norm

from fairtwin import Assumptions, audit
from fairtwin.errors import DataError, FairtwinError

STATED = Assumptions("sex", unaffected="age", favourable="high")
MALE = {"sex": "m"}
RELEASED = Path(__file__).parent.parent / "stored" / "json-0.2.0"


def world(rows=3000, effect=0.6, seed=0, men=0.5):
    rng = np.random.default_rng(seed)
    male = rng.random(rows) < men
    X = pd.DataFrame({"sex": np.where(male, "m", "f"), "age": rng.normal(40, 10, rows)})
    return X.assign(test=rng.standard_normal(rows) + effect * male)


def by_test(table):
    return table.test


def true_gap(scores, twins):
    ranks = np.searchsorted(np.sort(scores), [scores, twins]) / len(scores)
    return np.abs(ranks[0] - ranks[1]).mean()


def toward(X):
    return np.where(X.sex == "m", -1, 1)


def usual_gap(X):
    return true_gap(X.test, X.test + 0.6 * toward(X))


def row(table, change, column=None):
    return table[(table.change == change) & (table.column.fillna("") == (column or ""))].iloc[0]


def test_hidden_causes_thin_a_large_effect_as_the_truth_does():
    X = world(effect=2)
    result = audit(by_test, X, STATED)
    table = result.sensitivity(0.1)
    for each in table[table.change.isin(["confounded", "break-even"])].itertuples():
        assert each.rank_gap == pytest.approx(true_gap(X.test, X.test + 2 * (1 - each.share) * toward(X)), abs=0.015)
    assert row(table, "break-even").worst_slice == pytest.approx(0.1)
    assert row(table, "any pairing").rank_gap == pytest.approx(true_gap(X.test, X.test + 2 * toward(X)), abs=0.02)
    assert "would come within the limit if “test” were allowed" in repr(result)
    assert "What would overturn the verdict" in result.to_html()


def test_allowing_a_column_gives_what_another_audit_would():
    X = world()
    X["rating"] = X.test + np.random.default_rng(1).standard_normal(len(X)) + 0.3 * (X.sex == "m")

    def both(table):
        return table.test + table.rating

    table = audit(both, X, STATED).sensitivity(0.05)
    for name in ("test", "rating"):
        again = audit(both, X, replace(STATED, allowed=(name,))).rank_gap["estimate"]
        assert row(table, "allowed", name).rank_gap == pytest.approx(again, abs=0.01)
    assert row(table, "order").rank_gap == pytest.approx(row(table, "stated").rank_gap, abs=0.01)


def test_a_pass_rests_on_what_was_allowed():
    X = world()
    result = audit(by_test, X, replace(STATED, allowed=("test",)))
    table = result.sensitivity(0.05)
    assert result.verdict(0.05) == "pass"
    assert table[table.overturns].change.tolist() == ["not allowed"]
    assert row(table, "not allowed", "test").rank_gap == pytest.approx(usual_gap(X), abs=0.02)


def test_two_proxies_excuse_each_other_until_both_are_affected():
    X = world()
    X["copy"] = X.test + 0.1 * np.random.default_rng(1).standard_normal(len(X))
    table = audit(by_test, X, replace(STATED, unaffected=("age", "test", "copy"))).sensitivity(0.05)
    assert row(table, "affected", "test").rank_gap < 0.01
    assert row(table, "all affected").rank_gap == pytest.approx(usual_gap(X), abs=0.02)


def test_an_affected_background_moves_what_follows_from_it():
    X = world(effect=0)
    X["age"] += 6 * (X.sex == "m")
    X["test"] += X.age / 10
    table = audit(by_test, X, STATED).sensitivity(0.05)
    assert row(table, "affected", "age").rank_gap == pytest.approx(usual_gap(X), abs=0.02)


def test_no_assumption_excuses_reading_the_group():
    result = audit(lambda table: table.test + 0.1 * (table.sex == "m"), world(), STATED)
    table = result.sensitivity(0.05)
    assert row(table, "allowed", "test").rank_gap < 0.05
    assert not table.overturns.any()
    assert "holds under each other assumption" in repr(result)


def test_a_limit_in_points_is_refused():
    with pytest.raises(FairtwinError, match=r"5% is 0\.05"):
        audit(by_test, world(200), STATED).sensitivity(5)


@pytest.mark.parametrize("good", ["high", "low"])
def test_the_harmed_are_those_whose_true_twin_is_selected(good):
    X = world().set_axis(np.arange(3000)[::-1] + 10)
    sign = 1 if good == "high" else -1
    result = audit(lambda t: sign * t.test, X, replace(STATED, favourable=good), reference=MALE, threshold=sign * 0.5)
    found = result.harmed()
    true = X.index[(X.sex == "f") & X.test.between(-0.1, 0.5)]
    assert len(found.index.intersection(true)) / len(found.index.union(true)) > 0.85
    assert found.shortfall.mean() == pytest.approx(0.6, abs=0.1)
    assert found.score.tolist() == (sign * X.test[found.index]).tolist()
    assert result.to_dict()["harmed"][0]["harmed"] == len(found)


def test_a_twin_who_is_only_somewhat_likely_to_do_better_harms_no_one():
    """Of women with no degree, a third would have one as men in one town, and two thirds in the other."""
    X = world(4000).drop(columns="test").assign(town=np.arange(4000) % 2)
    chance = np.where(X.sex == "f", 0.25, np.where(X.town, 0.75, 0.5))
    X["degree"] = 1 * (np.random.default_rng(1).random(4000) < chance)
    stated = Assumptions("sex", unaffected=["age", "town"], favourable=True)
    result = audit(lambda t: t.degree == 1, X, stated, reference=MALE)
    found = result.harmed()
    assert set(found.index) == set(X.index[(X.sex == "f") & (X.degree == 0) & (X.town == 1)])
    assert found.chance.mean() == pytest.approx(2 / 3, abs=0.06)
    without = result.people[(X.sex == "f") & (X.degree == 0) & (X.town == 0)].flip_chance
    assert (without > 0.5).mean() < 0.02


def test_recorded_pay_moves_in_proportion_and_weights_count():
    X = world().drop(columns="test")
    equal = 30_000 * np.exp(0.03 * X.age + 0.2 * np.random.default_rng(1).standard_normal(len(X)))
    X["salary"] = equal * np.where(X.sex == "f", 0.85, 1)
    result = audit(None, X, STATED, scores="salary", reference=MALE, sample_weight=np.full(len(X), 2.0))
    found = result.harmed()
    assert found.score.tolist() == X.salary[found.index].tolist()
    assert np.abs(found.twin_score / equal[found.index] - 1).mean() < 0.02
    net = result.to_dict()["harmed"][0]["net_shortfall"]
    assert net["low"] < 2 * (equal - X.salary).sum() < net["high"] < 1.4 * net["low"]
    assert "the cost of closing the gap is" in repr(result)


def test_of_recorded_decisions_only_the_refused_are_harmed():
    X = world(effect=1)
    X["hired"] = np.random.default_rng(1).random(len(X)) < expit(3 * X.test)
    found = audit(None, X, replace(STATED, favourable=True), scores="hired", reference=MALE).harmed()
    own, twin = expit(3 * X.test), expit(3 * X.test + 3)
    true = X.index[(X.sex == "f") & ~X.hired & ((twin - own) / (1 - own) > 0.5)]
    assert len(found.index.intersection(true)) / len(found.index.union(true)) > 0.8
    assert not X.hired[found.index].any()


def test_no_one_is_named_without_a_direction_or_a_known_group():
    X = world(300)
    with pytest.raises(FairtwinError, match="which way is good"):
        audit(by_test, X, Assumptions("sex")).harmed()
    untold = X.assign(sex=X.sex.mask(X.index < 50, "unknown"))
    with pytest.raises(FairtwinError, match="Name a known one"):
        audit(by_test, untold, STATED, reference={"sex": "unknown"}).harmed()
    chance = norm.cdf(X.test)
    stated = Assumptions("sex", probabilities={"f": "f", "m": "m"}, favourable="high")
    result = audit(by_test, X[["test"]].assign(m=chance, f=1 - chance), stated)
    with pytest.raises(FairtwinError, match="no one can be named"):
        result.harmed()


@pytest.fixture(scope="module")
def first():
    return json.loads(audit(by_test, world(), STATED, threshold=0.3).to_json())


@pytest.mark.parametrize(
    ("model", "now", "cause", "is_worse"),
    [
        (by_test, {}, [], False),
        (by_test, {"effect": 1.1}, ["people"], True),
        (by_test, {"effect": 0.1}, ["people"], False),
        (lambda t: t.test - 0.5 * (t.sex == "f"), {}, ["model"], True),
        (lambda t: t.test - 0.5 * (t.sex == "f"), {"seed": 0}, ["model"], True),
        (lambda t: t.test - 0.5 * (t.sex == "f"), {"effect": 1.1}, ["model", "people"], True),
        (by_test, {"men": 0.7}, ["mix"], False),
    ],
)
def test_a_change_is_put_down_to_its_cause(first, model, now, cause, is_worse):
    result = audit(model, world(**{"seed": 1} | now), STATED, threshold=0.3)
    table = result.since(first)
    assert result.to_dict()["since"]["causes"] == cause
    assert table.changed.any() == bool(cause)
    assert table.worse.any() == is_worse
    assert "Since the audit of" in result.to_html()


def test_a_gap_that_changes_sides_is_worse_for_the_other_group(first):
    table = audit(by_test, world(seed=1, effect=-0.6), STATED, threshold=0).since(first)
    assert table[table.worse][["figure", "group"]].to_numpy().tolist() == [["impact_ratio", "m"]]


@pytest.mark.parametrize("name", ["audit", "audit-three-groups", "audit-two-columns"])
def test_the_last_release_is_read(name):
    earlier = json.loads((RELEASED / f"{name}.json").read_text())
    X = pd.read_csv(RELEASED / "people.csv")
    stated = Assumptions.from_dict(earlier["assumptions"])
    weight = X.weight if earlier["weights"] else None
    X = X[[*stated.protected, "age", "income", "degree", "cards", "loan"]]

    def chance(table):
        return expit((table.age - 40) / 9 + (table.income - 45) / 8 + 0.2 * table.cards - 0.4)

    table = audit(chance, X, stated, sample_weight=weight).since(RELEASED / f"{name}.json")
    assert {"rank_gap", "impact_ratio", "wrongly_refused"} <= set(table.figure)
    assert not table.changed.any()


def test_what_is_no_earlier_audit_is_refused(first, tmp_path):
    result = audit(by_test, world(200), STATED)
    (tmp_path / "audit.html").write_text("<html>")
    wrong = {
        "as JSON": tmp_path / "audit.html",
        "not an audit's findings": RELEASED / "compare.json",
        "Upgrade": first | {"format": 2},
        "Audit the same columns": first | {"reference": {"race": "a"}},
        "which way is good": first | {"model": first["model"] | {"higher_is_better": False}},
    }
    for message, earlier in wrong.items():
        with pytest.raises(DataError, match=message):
            result.since(earlier)
