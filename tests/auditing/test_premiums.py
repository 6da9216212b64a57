"""A tariff's audit in money, against the true twins and another library's discrimination-free price."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from glum import GeneralizedLinearRegressor

import fairtwin
from fairtwin.cli import main
from fairtwin.datasets import make_policies

pytestmark = pytest.mark.filterwarnings("ignore::fairtwin.Notice")
BOOK = make_policies(4000)
TABLE = BOOK.policies.drop(columns="cost")
IS_MALE = (TABLE["sex"] == "male").to_numpy()
FORMULA = "claims ~ age + area + np.log(power) + np.log(mileage)"


def audited(model, table=TABLE, stated=BOOK.assumptions):
    return fairtwin.audit(model, table, stated, exposure="years")


def test_the_money_that_moves_is_that_of_the_true_twins():
    result = audited(lambda table: 2500 * BOOK.outcome(table))
    found = result.to_dict()["premiums"]
    premium = 2500 * BOOK.outcome(BOOK.X) * BOOK.years
    fair = BOOK.oracle() * BOOK.years
    true = premium[IS_MALE].sum() - fair[IS_MALE].sum() * premium.sum() / fair.sum()
    women, men = found["groups"]
    assert men["premium"] == pytest.approx(premium[IS_MALE].sum())
    assert men["claims"] == pytest.approx(BOOK.claims[IS_MALE].sum())
    assert men["loss_ratio"]["estimate"] == pytest.approx(men["claims"] / men["premium"])
    assert men["over_twins"]["low"] < true < men["over_twins"]["high"] < 1.15 * true
    assert found["moved"]["estimate"] == pytest.approx(-women["over_twins"]["estimate"])
    assert found["moved_by_proxy"] is None  # it reads the group
    assert "moves between groups" in repr(result)
    assert "The tariff in money" in result.to_html()


@pytest.mark.parametrize("stands_in", [True, False])
def test_a_proxy_is_measured_against_the_discrimination_free_price(stands_in):
    """Only the group drives claims, and the car's colour gives the group away."""
    rng = np.random.default_rng(0)
    red = IS_MALE ^ (rng.random(len(TABLE)) < 0.2)
    table = TABLE[["sex", "age", "years"]].assign(red=red, claims=rng.poisson(BOOK.years * (0.5 + IS_MALE)))
    stated = fairtwin.Assumptions("sex", "claims", unaffected="age", allowed="red")
    found = audited(lambda X: 1 + 0.6 * stands_in * X["red"] + X["age"] / 1e4, table, stated).to_dict()["premiums"]
    men = found["groups"][1]
    glm = smf.glm("claims ~ sex + age + red", table, family=sm.families.Poisson(), exposure=table["years"]).fit()
    free = glm.predict(table.assign(sex="male")) * table["years"]  # in one group or another, the shares are the same
    expected = men["premium"] - found["total"] * free[IS_MALE].sum() / free.sum()
    margin = men["over_free_price"]["high"] - men["over_free_price"]["estimate"]
    assert abs(men["over_free_price"]["estimate"] - expected) < margin / 2 < 0.006 * found["total"]  # ours is shrunk
    assert (men["over_free_price"]["low"] > 0) == stands_in
    assert found["moved"]["estimate"] == pytest.approx(0, abs=1e-6)


def test_statsmodels_and_glum_are_scored_for_one_unit_of_exposure():
    glm = smf.glm(FORMULA, TABLE, family=sm.families.Poisson(), exposure=TABLE["years"]).fit()
    count = smf.poisson(FORMULA, TABLE, exposure=TABLE["years"]).fit(disp=0)
    glum = GeneralizedLinearRegressor(family="poisson", alpha=0, formula=FORMULA, drop_first=True)
    glum.fit(TABLE, offset=np.log(TABLE["years"]))
    for model in (glm, count, glum):
        men = audited(model).to_dict()["premiums"]["groups"][1]
        assert men["premium"] == pytest.approx(glm.fittedvalues[IS_MALE].sum(), rel=1e-3)


def test_an_offset_or_a_cut_off_is_refused():
    glm = smf.glm(FORMULA, TABLE, family=sm.families.Poisson(), offset=np.log(TABLE["years"])).fit()
    with pytest.raises(fairtwin.FairtwinError, match="offset"):
        audited(glm)
    with pytest.raises(fairtwin.FairtwinError, match="is a price"):
        fairtwin.audit(BOOK.outcome, TABLE, BOOK.assumptions, exposure="years", threshold=0.1)


def test_from_a_file_to_a_tariff_and_its_audit(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table = pd.concat([TABLE, TABLE.head(1).assign(years=0.0, claims=0)])
    table.to_csv("policies.csv", index=False)
    fit = "fit policies.csv --target claims --exposure years --protected sex --unaffected age --out tariff.fairtwin"
    assert main(fit.split()) == 0
    assert "The loss is poisson" in capsys.readouterr().out
    assert main(["audit", "tariff.fairtwin", "policies.csv", "--exposure", "years", "--json", "audit.json"]) == 0
    found = json.loads((tmp_path / "audit.json").read_text())["premiums"]
    assert found["total"] == pytest.approx(TABLE["claims"].sum(), rel=0.01)
    assert sum(row["claims"] for row in found["groups"]) == pytest.approx(TABLE["claims"].sum())
    assert found["moved"]["estimate"] < 0.02 * found["total"]
    table.assign(claims=table["claims"] + 1).to_csv("policies.csv", index=False)
    assert main(fit.split()) != 0
    assert "no exposure" in capsys.readouterr().err
