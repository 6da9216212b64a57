"""Decisions and groups as records hold them: codes, several good labels, counts, pass marks and non-answers."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from fairtwin import Assumptions, CausalModel, audit, compare
from fairtwin.errors import AssumptionsError, DataError, FairtwinError
from fairtwin.tables.answers import is_no_answer
from fairtwin.tables.bands import numbers_in_bands


@pytest.fixture
def X():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"sex": rng.choice(["f", "m"], 400)})
    return table.assign(test=rng.standard_normal(400) + (table.sex == "m"))


def code_of(table):
    return pd.cut(table.test, [-9, -0.5, 0.5, 1, 9], labels=[4, 3, 2, 1]).astype(int)


def rates(result, figure="selection_rate"):
    return {row["group"]["sex"]: row[figure] and row[figure]["estimate"] for row in result.to_dict()["groups"]}


def shares(flags, X):
    return pytest.approx(pd.Series(flags).groupby(X.sex).mean().to_dict())


@pytest.mark.parametrize("good", [1, "1", 3, [1, 2], [2, 4]])
def test_a_favourable_code_is_a_label_of_a_record_and_of_a_function(X, good):
    stated = Assumptions("sex", favourable=good)
    truth = shares(code_of(X).isin(np.ravel(good).astype(int)), X)
    assert rates(audit(None, X, stated, scores=code_of(X).astype(float))) == truth
    assert rates(audit(code_of, X, stated)) == truth


def test_with_a_threshold_the_good_side_is_that_of_the_favourable_code(X):
    assert rates(audit(code_of, X, Assumptions("sex", favourable=1), threshold=2.5)) == shares(code_of(X) <= 2, X)


def test_several_good_classes_of_a_classifier(X):
    y = code_of(X).map({1: "funded", 2: "not taken", 3: "refused", 4: "void"}).rename("action")
    model = make_pipeline(make_column_transformer(("passthrough", ["test"])), LogisticRegression()).fit(X, y)
    stated = Assumptions("sex", "action", favourable=["funded", "not taken"])
    chosen = np.isin(model.predict(X), stated.favourable)
    chance = model.predict_proba(X)[:, :2].sum(axis=1)
    result = audit(model, X, stated, y)
    assert rates(result) == shares(chosen, X)
    assert rates(result, "error_rate") == shares(chosen != y.isin(stated.favourable), X)
    assert result.people.score.to_numpy() == pytest.approx(chance)
    assert rates(audit(model, X, stated, threshold=0.8)) == shares(chance > 0.8, X)


def test_a_misspelt_good_label_is_an_error(X):
    past = code_of(X).map({1: "funded", 2: "not taken", 3: "refused", 4: "void"})
    with pytest.raises(AssumptionsError, match="'not takn'"):
        audit(None, X, Assumptions("sex", favourable=["funded", "not takn"]), scores=past)


def test_new_statements_survive_toml():
    stated = Assumptions(["sex", "age"], favourable=[1, "two"], unknown={"age": 8888}, known={"sex": ["Unknown"]})
    assert Assumptions.from_toml(stated.to_toml()) == stated
    assert Assumptions("sex", favourable=["yes"]).favourable == "yes"
    with pytest.raises(AssumptionsError, match="say whose"):
        Assumptions(["sex", "age"], unknown=8888)


def test_counts_give_the_findings_of_the_people_written_out():
    cells = pd.MultiIndex.from_product([["x", "y", "z"], ["f", "m"], ["no", "yes"]], names=["site", "sex", "hired"])
    cells = cells.to_frame(index=False).assign(people=[40, 20, 30, 50, 0, 25, 10, 60, 35, 5, 20, 20])
    written = cells.loc[cells.index.repeat(cells.people)].drop(columns="people")
    stated = Assumptions("sex", unaffected="site")
    found = audit(None, cells, stated, scores="hired", counts="people").to_dict()
    expected = audit(None, written, stated, scores="hired").to_dict()
    assert found | {"provenance": None} == expected | {"provenance": None}
    with pytest.raises(DataError, match="whole number"):
        audit(None, cells, stated, scores="hired", counts=cells.people / 2)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_pass_mark_counts_those_on_it_and_a_threshold_gives_both_rates(X, dtype):
    tenths = (X.test * 2 + 6).round().clip(0, 10)
    marks = (tenths / 10).astype(dtype).rename("mark")
    passed = audit(None, X, Assumptions("sex"), scores=marks, at_least=0.7)
    assert rates(passed) == shares(tenths >= 7, X)
    assert "at or above the cut-off of 0.7" in str(passed)
    above = audit(None, X, Assumptions("sex", favourable="high"), scores=marks, threshold=0.7)
    assert f"{(tenths > 7).mean():.1%} are selected" in str(above)
    assert f"then {(tenths >= 7).mean():.1%} are" in str(above)
    with pytest.raises(FairtwinError, match="at_least"):
        audit(None, X, Assumptions("sex"), scores=marks, at_least=0.7, threshold=0.5)


def test_error_rates_need_outcomes_on_both_sides_of_the_decision(X):
    stated = Assumptions("sex", "repaid", favourable=1)
    y = 1 * (X.test + np.random.default_rng(1).standard_normal(len(X)) > 0)
    overridden = (X.test > 0) | (X.index % 50 == 0)
    for known, has_rates in [(overridden, False), (X.index % 3 == 0, True)]:
        result = audit(lambda t: 1 * (t.test > 0), X, stated, y.where(known))
        for figure in ("error_rate", "false_positive_rate", "false_negative_rate"):
            assert (rates(result, figure)["f"] is not None) == has_rates


NO_ANSWERS = """Race Not Available|Decline To Self Identify|I don't wish to answer|I do not want to answer
Prefer not to say|Information not provided by applicant in mail, Internet, or telephone application
Not applicable|Unknown
Refused|N/A
Choose not to self-identify|Undisclosed|No response|Not recorded|Other/Unknown|9 - Not stated|Patient declined
Unable to determine|Don't know|Did not disclose|(Missing)|No data|Rather not say|Unknown or not reported
NOT_SPECIFIED|Keine Angabe|9 = unbekannt|Non renseigné|Prefiero no decirlo|Não informado|Onbekend|Non specificato"""
ANSWERS = """Not Hispanic or Latino|Non-binary|I am not a protected veteran|No known disability
No disability reported|No
I do not identify as a veteran|Not a citizen of the United States|Never married|No religion|None|Other|Not listed
Asian - not specified|Joint|Unmarried|Unemployed|United States|Out of state|No, I do not have a disability|A|-1
Non binaire|No binario|Keine Religion|Sans religion|Divers|Ohne Migrationshintergrund"""


@pytest.mark.parametrize(("labels", "expected"), [(NO_ANSWERS, True), (ANSWERS, False)], ids=["no answers", "answers"])
def test_ways_of_not_answering(labels, expected):
    assert [label for label in labels.replace("\n", "|").split("|") if is_no_answer(label.lower()) != expected] == []


def test_the_user_overrules_the_rule_either_way(X):
    X = X.assign(sex=np.resize(["f", "m", "X", "Undeclared", "Not known"], len(X)))
    stated = Assumptions("sex", favourable="high", unknown="x", known="undeclared")
    rows = audit(lambda t: t.test, X, stated).to_dict()["groups"]
    assert {row["group"]["sex"] for row in rows if row["unknown"]} == {"X", "Not known"}


@pytest.mark.parametrize(
    ("labels", "sides"),
    [
        (["under 40", "40 or over"], [False, True]),
        (["20-30", "30-40", "40-50"], [False, False, True]),
        (["<=39", ">39"], [False, True]),
        (["39", "40", "90+"], [False, True, True]),
        (["<=40", ">40"], None),
        (["31-40", "41-50"], None),
        (["under 30", "30+"], None),
    ],
)
def test_a_cut_at_forty_must_not_divide_a_band(labels, sides):
    if sides is None:
        with pytest.raises(DataError, match="falls inside the band"):
            numbers_in_bands("age", labels, [40])
    else:
        assert [number >= 40 for number in numbers_in_bands("age", labels, [40]).values()] == sides


@pytest.mark.parametrize("dtype", ["str", "category"])
def test_twins_of_a_column_in_bands_get_its_own_labels(X, dtype):
    labels = ["<25", "25-44", "45-64", ">64"]
    X = X.drop(columns="sex").assign(age=pd.Series(np.resize(labels, len(X)), dtype=dtype))
    twins = CausalModel(Assumptions("age", bands={"age": 45})).fit(X).twins(X, "45 or over")
    assert twins.age[:4].tolist() == ["45-64", ">64", "45-64", ">64"]


def test_whoever_fails_several_knock_outs_is_told_each_and_which_way():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.standard_normal((900, 4)), columns=["pay", "debt", "age", "rent"])
    X = X.assign(sex=rng.choice(["f", "m"], 900), rents=rng.random(900) < 0.7)

    def faults(t):
        return pd.DataFrame(
            {"pay": t.pay < -0.8, "debt": t.debt > 0.8, "age": t.age.abs() > 1.3, "rent": t.rents & (t.rent > 1)}
        )

    result = audit(lambda t: ~faults(t).any(axis=1), X, Assumptions("sex", favourable=True))
    found = result.reasons(5)
    told = pd.DataFrame({name: (found.filter(like="factor") == name).any(axis=1) for name in faults(X)})
    assert (faults(X).sum(axis=1) >= 3).any()
    assert told[["pay", "debt", "age"]].equals(faults(X)[["pay", "debt", "age"]])
    assert told.rent[faults(X).rent].all()
    assert not told.rent[~X.rents].any()
    for rank in "123":
        for name in ("pay", "debt", "age"):
            mine = found[f"factor_{rank}"] == name
            assert (found[f"direction_{rank}"][mine] == np.where(X[name][mine] > 0, "too high", "too low")).all()
    both = X.index[faults(X).pay & faults(X).debt][0]
    assert result.person(both)["directions"].items() >= {"pay": "too low", "debt": "too high"}.items()


@pytest.mark.parametrize("sign", [1, -1])
def test_intervals_hold_the_truth_where_an_address_feeds_the_probabilities_and_the_table(sign):
    rng = np.random.default_rng(0)
    district = rng.standard_normal(3000)
    chance = 1 / (1 + np.exp(-1.5 * district))
    member = rng.random(3000) < chance
    X = pd.DataFrame({"income": sign * 0.3 * district + rng.standard_normal(3000), "a": chance, "b": 1 - chance})
    true_gap = X.income[member].mean() - X.income[~member].mean()
    true_ratio = min(ratio := (X.income[member] > 0).mean() / (X.income[~member] > 0).mean(), 1 / ratio)
    for source, holds in [(None, True), ("names", False)]:
        stated = Assumptions("group", favourable="high", probabilities={"a": "a", "b": "b"}, probabilities_from=source)
        found = audit(lambda t: t.income, X, stated, threshold=0, reference="b").to_dict()
        ratio = next(row["impact_ratio"] for row in found["groups"] if not row["is_benchmark"])
        assert (ratio["low"] <= true_ratio <= ratio["high"] < 1) == holds
        assert (found["gaps"][0]["low"] <= true_gap <= found["gaps"][0]["high"]) == holds
        compared = compare(X, 1 * (X.income > 0), stated, methods=["blind@0.3"], folds=2).to_dict()["candidates"]
        assert next(row for row in compared if row["baseline"])["impact_ratio"] == pytest.approx(ratio, abs=0.06)
