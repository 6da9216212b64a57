"""No false all-clear: the gate, and the checks that it rests on."""

import logging
import re

import numpy as np
import pandas as pd
import pytest

import fairtwin
from fairtwin import Assumptions, audit
from fairtwin.auditing.gate import verdict

STATED = Assumptions("sex", unaffected="age", favourable="high")
rng, ROWS = np.random.default_rng(0), 2000
MALE = rng.random(ROWS) < 0.5
X = pd.DataFrame({"sex": np.where(MALE, "m", "f"), "age": rng.normal(size=ROWS), "pay": MALE + rng.normal(size=ROWS)})
TITLED = X.assign(title=np.where(MALE, "Mr", "Ms"))


def check(result, name):
    return next(each for each in result.to_dict()["checks"] if each["name"] == name)


def fair(table):
    return table["age"] + table["pay"] - (table["sex"] == "m")


def test_a_fair_model_passes_and_no_rescaling_moves_the_rank_gap():
    assert audit(fair, X, STATED).objections(0.05) == []
    gap = audit(lambda t: t["pay"], X, STATED).rank_gap
    for rescaled in (lambda t: 0.5 + 1e-9 * t["pay"], lambda t: -np.exp(20 * t["pay"])):
        assert audit(rescaled, X, STATED).rank_gap["estimate"] == pytest.approx(gap["estimate"], rel=1e-3)


@pytest.mark.parametrize("unit", [True, 100.0])
def test_selecting_a_few_men_fails_though_the_rank_gap_is_small(unit):
    result = audit(lambda t: ((t["sex"] == "m") & (t["age"] > 1.6)) * unit, X, STATED)
    assert result.rank_gap["estimate"] < 0.04
    assert "of people apart" in result.objections(0.05)[0]


def test_harm_to_one_small_group_of_many_fails():
    table = X[["age"]].assign(sex=rng.choice(list("abcdefghij"), ROWS, p=[0.03, *[0.97 / 9] * 9]))
    result = audit(lambda t: t["age"] - 0.8 * (t["sex"] == "a"), table, STATED)
    assert result.rank_gap["estimate"] < 0.05
    assert "the rank gap in 'a'" in result.objections(0.05)[0]


def test_tiny_and_unknown_groups_do_not_thin_out_the_gap_between_two():
    def model(t):
        return t["age"] + 0.12 * (1.0 * (t["sex"] == "m") - (t["sex"] == "f"))

    table = X[["sex", "age"]].copy()
    table.loc[:59, "sex"] = ["x", "y", "Unknown"] * 20
    result = audit(model, table, STATED, threshold=0)
    assert list(result.people.filter(like="score_as")) == [f"score_as_{name}" for name in "fmxy"]
    assert result.verdict(0.05) == result.verdict(0.06, "flip_rate") == "fail"
    assert "Too small to judge, and left out of the figures for everyone: “x” and “y”" in str(result)
    assert [row["count"] for row in result.to_dict()["twins"] if row["unknown"]] == [20]

    two = table[60:]
    own, twin = model(two), model(two.assign(sex=two["sex"].map({"m": "f", "f": "m"})))
    ranks = np.searchsorted(np.sort(model(table)), [own, twin]) / ROWS
    for found in (result.to_dict(), max(result.to_dict()["pairs"], key=lambda pair: pair["count"])):
        assert found["rank_gap"]["estimate"] == pytest.approx(np.abs(ranks[0] - ranks[1]).mean(), abs=1e-3)
        assert found["flip_rate"]["estimate"] == pytest.approx(np.mean((own > 0) != (twin > 0)))


def test_a_tiny_group_stops_the_gate_only_if_it_is_clearly_over_the_limit():
    table = X.assign(sex=X["sex"].mask((X.index < 60) & ~MALE, "x"))
    assert audit(fair, table, STATED).verdict(0.05) == "pass"
    result = audit(lambda t: t["age"] - (t["sex"] == "x"), table, STATED)
    assert (result.verdict(0.05), result.rank_gap["estimate"]) == ("fail", 0)
    assert "in 'x'" in result.objections(0.05)[0]


def test_a_subgroup_is_named_in_words_with_its_true_shift():
    def model(t):
        return t["merit"] - 2 * ((t["sex"] == "f") & (t["region"] == "c") & (t["years"] >= 45))

    draw = np.random.default_rng(1)
    table = pd.DataFrame({"sex": draw.choice(["f", "m"], 4000), "region": draw.choice(list("abcdefgh"), 4000)})
    table = table.assign(years=draw.integers(30, 55, 4000), merit=draw.normal(size=4000))
    result = audit(model, table, Assumptions("sex", unaffected=["region", "years"], favourable="high"))
    (found,) = result.to_dict()["subgroups"]
    harmed = table[model(table) < table["merit"]]
    assert (found["group"], found["count"]) == ({"sex": "f"}, len(harmed))
    assert sorted(found["where"].split(" and ")) == ["region is c", "years is 45 or more"]
    ranks = np.searchsorted(np.sort(model(table)), [model(harmed), harmed["merit"]]) / len(table)
    assert found["shift"]["estimate"] == pytest.approx(np.mean(ranks[1] - ranks[0]), abs=0.04)
    assert (result.verdict(0.05), result.rank_gap["estimate"] < 0.03) == ("fail", True)
    assert found["where"] in str(result)


def test_real_groups_catch_an_effect_that_cancels_and_that_the_twins_miss():
    still = fairtwin.Equation(lambda parents, noise: noise, lambda parents, values: values)
    table = X.assign(pay=X["pay"] - MALE + (MALE - 0.5) * np.sign(X["age"]))
    result = audit(lambda t: t["pay"], table, STATED, causal_model=fairtwin.CausalModel(mechanisms={"pay": still}))
    assert result.rank_gap is None
    assert result.lower_bounds["rank_gap"]["estimate"] == pytest.approx(0.26, abs=0.04)
    assert result.verdict(0.05) == "fail"


def test_twins_that_miss_a_varying_effect_cannot_fail_the_model_that_undoes_it():
    still = fairtwin.Equation(lambda parents, noise: noise, lambda parents, values: values)
    table = X.assign(pay=X["pay"] - MALE + (MALE - 0.5) * np.sign(X["age"]))

    def undone(t):
        return t["pay"] - ((t["sex"] == "m") - 0.5) * np.sign(t["age"])

    result = audit(undone, table, STATED, causal_model=fairtwin.CausalModel(mechanisms={"pay": still}))
    assert result.rank_gap["estimate"] > 0.2 > 0.03 > result.rank_gap["low"]
    assert "the twins are off by" in check(result, "agreement with the table")["finding"]
    assert result.verdict(0.05) == "inconclusive"


def test_an_effect_spread_too_thinly_to_learn_is_no_pass():
    """Each of 250 shops has eight people, and favours one sex."""
    shop = np.arange(ROWS) % 250
    table = X.assign(shop=np.char.add("s", shop.astype(str)), pay=X["pay"] - MALE + (MALE - 0.5) * 0.4 * (-1) ** shop)
    result = audit(lambda t: t["pay"], table, Assumptions("sex", unaffected=["age", "shop"]))
    assert result.rank_gap["high"] > 0.09
    assert result.twin_gap["high"] > 0.35  # of 0.4
    assert result.verdict(0.05) != "pass"


def test_an_effect_of_two_columns_in_a_small_minority_is_no_pass():
    draw = np.random.default_rng(3)
    few, one, other = draw.random((3, ROWS)) < [[0.1], [0.5], [0.5]]
    table = pd.DataFrame({"sex": np.where(few, "f", "m"), "one": one, "other": other, "age": X["age"]})
    table["pay"] = draw.normal(size=ROWS) + 0.36 * few * np.where(one == other, 1, -1)
    assert audit(lambda t: t["pay"], table, Assumptions("sex", unaffected=["age", "one", "other"])).objections(0.05)


def test_reading_the_group_fails_only_where_it_parts_twins():
    result = audit(lambda t: t["age"] + 0.1 * (t["sex"] == "m"), X, STATED)
    assert (result.verdict(0.05), result.rank_gap["high"] < 0.05) == ("fail", True)
    assert "Take 'sex' out of the model" in result.objections(0.05)[0]
    assert audit(fair, X, STATED).to_dict()["direct_use"]["rank_gap"]["high"] < -0.1
    assert audit(lambda t: t["pay"], X, STATED).to_dict()["direct_use"] is None


def test_a_model_that_marks_down_those_who_did_not_tell_their_group_fails():
    table = X[:1500].assign(sex=X["sex"].mask(np.arange(ROWS) % 20 == 0, "Prefer not to say"))
    result = audit(lambda t: t["age"] - 9 * (t["sex"] == "Prefer not to say"), table, STATED, threshold=0)
    assert (result.verdict(0.05), result.rank_gap["estimate"]) == ("fail", 0)
    assert "whose group is unknown" in result.objections(0.05)[0]
    assert "Every person got the same" not in str(result)
    assert "of “Prefer not to say” miss the favourable decision" in re.sub("<[^>]*>", "", result.to_html())


def test_there_is_no_pass_while_the_flips_at_the_models_own_cut_off_look_over_the_limit():
    data = audit(lambda t: t["age"], X[:1000], STATED, threshold=1).to_dict()
    assert verdict(data, 0.05) == "pass"
    data["cut_offs"][0]["as_rank_gap"] = {"estimate": 0.06, "low": 0.04, "high": 0.08}
    assert verdict(data, 0.05) == "inconclusive"


def test_a_rare_class_that_only_one_group_gets_fails_and_is_named():
    table = X[:1200].assign(pay=1 * (~MALE & (np.arange(ROWS) % 16 == 0))[:1200])

    def decide(t):
        return np.where(t["age"] > 0.5, "approve", np.where(t["pay"] == 1, "fraud", "deny"))

    result = audit(decide, table, Assumptions("sex", unaffected="age", favourable="approve"))
    assert (result.verdict(0.05), result.rank_gap["high"] < 0.05) == ("fail", True)
    share = np.mean(decide(table[table.sex == "f"]) == "fraud")
    assert f"“fraud” goes to {share:.1%} of “f” and 0% of “m”" in re.sub("<[^>]*>", "", result.to_html())


def test_a_surcharge_on_one_groups_dearest_prices_fails_though_no_rank_moves():
    result = audit(lambda t: np.exp(t["age"]) * np.where((t["sex"] == "f") & (t["age"] > 1.7), 4, 1), X, STATED)
    assert (result.verdict(0.05), result.rank_gap["high"] < 0.005) == ("fail", True)


def test_a_narrow_cut_off_that_shuts_out_one_group_or_one_intersection_fails():
    draw = np.random.default_rng(1)
    table = X[["age"]].assign(sex=draw.choice(list("abcdefgh"), ROWS))
    assert "between 'b' and" in audit(lambda t: (t["age"] > 1.5) & (t["sex"] != "b"), table, STATED).objections(0.05)[0]
    table = X[["age"]].assign(p=draw.random(ROWS) < 0.2, q=draw.random(ROWS) < 0.2)
    stated = Assumptions(["p", "q"], unaffected="age", favourable="high")
    result = audit(lambda t: (t["age"] > 1.4) & ~(t["p"] & t["q"]), table, stated)
    assert "in 'True, True', the model's cut-off" in result.objections(0.05)[0]


def test_a_figure_that_the_table_contradicts_is_withheld():
    """The model looks each person up, so their twin gets their score."""
    result = audit(lambda t: MALE[t.index], X, STATED)
    assert result.rank_gap is result.flip_rate is result.twin_gap is None
    assert result.lower_bounds["flip_rate"]["low"] > 0.95
    assert check(result, "agreement with the table")["status"] == "failed"
    assert "At least" in str(result)
    assert "at least" in result.to_html()
    assert all(result.objections(0.99, figure) for figure in ("rank_gap", "twin_gap", "flip_rate"))


def test_wrong_twins_fail_also_where_rates_cannot_be_adjusted():
    still = fairtwin.Equation(lambda parents, noise: noise, lambda parents, values: values)
    stated = Assumptions("sex", unaffected="age", unfair=[("sex", "pay")])
    result = audit(lambda t: t["pay"], X, stated, causal_model=fairtwin.CausalModel(mechanisms={"pay": still}))
    assert result.lower_bounds == {}
    assert check(result, "agreement with the table")["columns"] == ["pay"]
    assert check(result, "realistic twins")["columns"][0] == "pay"
    assert result.objections(0.05)


def test_unreal_twins_in_a_column_that_the_model_does_not_read_pass():
    still = fairtwin.Equation(lambda parents, noise: noise, lambda parents, values: values)
    result = audit(lambda t: t["age"], X, STATED, causal_model=fairtwin.CausalModel(mechanisms={"pay": still}))
    assert check(result, "realistic twins")["status"] == "failed"
    assert result.objections(0.05) == []


@pytest.mark.parametrize(
    ("column", "status"),
    [
        (TITLED["title"], "failed"),
        (TITLED["title"] + X.index.astype(str), "failed"),
        (rng.choice(["Mr", "Ms"], ROWS), "warning"),
    ],
)
def test_an_ignored_column_that_is_read_fails_if_it_is_tied_to_the_group(column, status):
    stated = Assumptions("sex", unaffected="age", ignore=["title", "id"])
    result = audit(
        lambda t: t["age"] + 0.1 * t["title"].str.startswith("Mr"), X.assign(title=column, id=X.index), stated
    )
    assert (check(result, "ignored columns")["status"], check(result, "ignored columns")["columns"]) == (
        status,
        ["title"],
    )
    assert bool(result.objections(0.05)) == (status == "failed")


def test_a_proxy_stated_unaffected_fails_until_it_is_allowed():
    table = X.assign(club=MALE ^ (rng.random(ROWS) < 0.15))
    result = audit(lambda t: t["club"], table, Assumptions("sex", unaffected=["age", "club"]))
    assert "'club' is stated to be unaffected" in result.objections(0.05)[0]
    allowed = Assumptions("sex", graph="sex -> club; sex, age -> pay", allowed="club")
    assert audit(lambda t: t["club"], table, allowed).objections(0.05) == []


def test_a_graph_that_omits_the_groups_edge_fails_and_one_that_explains_the_tie_passes():
    assert (
        "'pay' is stated"
        in audit(lambda t: t["pay"], X, Assumptions("sex", graph="age -> sex; age -> pay")).objections(0.05)[0]
    )
    assert audit(lambda t: t["pay"], X, Assumptions("sex", graph="pay, age -> sex")).objections(0.05) == []


def test_an_allowed_column_with_no_place_must_pass_under_both_orders():
    table = X.assign(grade=X["pay"] + 0.5 * rng.normal(size=ROWS))

    def residual(t):  # of pay, given grade and sex: fair only if grade comes first
        return t["pay"] - 0.8 * t["grade"] - 0.2 * (t["sex"] == "m")

    result = audit(residual, table, Assumptions("sex", unaffected="age", allowed="grade"))
    assert result.rank_gap["estimate"] < 0.05 < result.rank_gap["high"]
    assert "if 'grade' comes after" in result.objections(0.05)[0]
    placed = Assumptions("sex", allowed="grade", tiers=["age", "sex", "grade", "pay"])
    assert audit(residual, table, placed).to_dict()["order"] == {"open": [], "other": None}


def test_a_handful_of_rows_vouches_for_nothing():
    result = audit(fair, X.head(40), STATED)
    assert result.verdict(0.05) == "inconclusive"
    assert "more rows" in result.objections(0.05)[0]


def test_drivers_need_no_order_and_paths_span_them():
    table = X.assign(a_bonus=0.8 * X["pay"] + rng.normal(size=ROWS))
    data = audit(lambda t: t["pay"] + t["a_bonus"], table, STATED, reference="f").to_dict()
    drivers, paths = ({part["through"]: part for part in data[key]} for key in ("drivers", "paths"))
    assert [drivers[name]["estimate"] for name in ("direct", "pay", "a_bonus")] == pytest.approx([0, 1, 0.8], abs=0.12)
    assert paths["a_bonus"]["low"] < 0 < 1 < paths["a_bonus"]["high"]
    assert paths["pay"]["low"] < 0.8 < 1.8 < paths["pay"]["high"]


def test_recorded_decisions_flip_as_their_rates_differ_within_their_own_noise():
    hired = 1 * (rng.random(ROWS) < np.where(MALE, 0.95, 0.6))
    data = audit(None, X[["sex"]].assign(hired=hired), Assumptions("sex"), scores="hired", reference="m").to_dict()
    assert data["flip_rate"]["low"] < 0.35 < data["flip_rate"]["high"]
    (gap,) = data["gaps"]
    assert gap["estimate"] == pytest.approx(hired[~MALE].mean() - hired[MALE].mean())
    assert gap["high"] - gap["low"] == pytest.approx(2 * 1.96 * np.sqrt((0.95 * 0.05 + 0.6 * 0.4) / 1000), rel=0.1)


def test_progress_only_moves_forward(caplog):
    with caplog.at_level(logging.INFO, "fairtwin"):
        audit(fair, X.head(300), STATED)
    shares = [done / total for _, done, total in (record.progress for record in caplog.records)]
    assert shares == sorted(shares)
    assert shares[0] < 0.1 < 0.9 < shares[-1]


@pytest.mark.parametrize(("own", "districts", "is_fair"), [(0.6, 0.23, False), (1.2, 1.1, True)])
def test_no_verdict_rests_on_probabilities_whose_address_may_offset_the_group(own, districts, is_fair):
    rng = np.random.default_rng(0)
    district, noise, name, luck = rng.standard_normal((4, 6000))
    member = rng.logistic(size=6000) < 1.5 * district - 1
    chance = 1 / (1 + np.exp(1.5 - 1.5 * district - member - name))
    table = pd.DataFrame({"pay": noise - own * member + districts * district, "a": 1 - chance, "b": chance})
    table["savings"] = luck - member / 2
    ranks = table["pay"].rank(pct=True)
    assert (abs(ranks[member].mean() - ranks[~member].mean()) < 0.05) == is_fair
    result = audit(lambda t: t["pay"], table, Assumptions("g", probabilities={"a": "a", "b": "b"}))
    limit = 0.05 if is_fair else 0.08
    assert result.verdict(limit) == "inconclusive"
    assert "names alone" in result.objections(limit)[0]


def test_a_score_of_kept_columns_has_no_subgroup_and_no_hidden_gap():
    chance = 1 / (1 + np.exp(-2 * X["age"]))
    table = X[["age", "pay"]].assign(m=chance, f=1 - chance)
    stated = Assumptions("sex", unaffected="age", probabilities={"m": "m", "f": "f"})
    found = audit(lambda t: np.sin(9 * t["age"]), table, stated).to_dict()
    assert found["subgroups"] == []
    assert found["hidden_gap"]["rank_gap"] == 0


def test_a_limit_that_nothing_could_fail_is_refused():
    loans = fairtwin.datasets.make_loans(200)
    result = fairtwin.audit(lambda table: table["income"], loans.X, loans.assumptions, draws=1)
    assert repr(result).startswith("Fails at the default limit of 0.05 on the rank gap.")
    for limit in (5, float("nan"), -0.1, "0.05"):
        with pytest.raises(fairtwin.FairtwinError, match="limit"):
            result.verdict(limit)
