"""No reversed finding: which way is good."""

import numpy as np
import pandas as pd
import pytest

from fairtwin import Assumptions, AssumptionsError, audit
from fairtwin.adapters.rules import Clues, rule_of_numbers
from fairtwin.auditing.stand_in import Record
from fairtwin.tables.favourable import favourable_class

rng = np.random.default_rng(0)
RISK = pd.Series(rng.integers(1, 11, 600))
BAD = pd.Series(1 * (rng.random(600) < RISK / 11))
BANDS = pd.cut(RISK, [0, 4, 7, 10], labels=["Low", "Medium", "High"]).astype(str)


@pytest.mark.parametrize(
    ("classes", "stated", "name", "place"),
    [
        ([0, 1], None, "y", None),
        (["a", "b"], None, "hired", None),
        ([0, 1], None, "is_hired", 1),
        ([0, 1], None, "not_hired", None),
        ([0, 1], None, "days_to_approval", None),
        (["no", "yes"], None, "default.payment.next.month", 0),
        (["hired", "not hired"], None, "y", 0),
        (["default", "no default"], None, "y", 1),
        (["High", "Low", "Medium"], None, "risk", 1),
        ([2, 10, 1], "low", "y", 2),
        ([False, True], "1.0", "y", 1),
    ],
)
def test_the_good_class(classes, stated, name, place):
    assert favourable_class(classes, stated, name) == place


@pytest.mark.parametrize(
    ("clues", "higher"),
    [
        (Clues(None, "y", BAD, "decile"), None),
        (Clues(None, None, None, "risk_score"), False),
        (Clues(None, "two_year_recid", BAD, "decile"), False),
        (Clues(0, "y", BAD, "decile"), False),
        (Clues(0, "y", 1 - BAD, "credit"), True),  # the label is the outcome's, and the score runs the other way
        (Clues(1, "grade", 1 + BAD), False),
        (Clues("repaid", "y", BAD.map({0: "repaid", 1: "lost"})), False),
        (Clues("low"), False),
    ],
)
def test_the_good_end_of_a_score(clues, higher):
    assert rule_of_numbers(RISK.to_numpy(float), clues, 5, is_chance=None).higher_is_better is higher


@pytest.mark.parametrize("stated", [0, "Low", "low", None])
def test_scores_and_outcomes_each_have_their_own_labels(stated):
    X = pd.DataFrame({"race": np.where(RISK + rng.normal(0, 4, 600) > 5.5, "b", "w"), "band": BANDS, "recid": BAD})
    data = audit(None, X, Assumptions("race", "recid", favourable=stated), scores="band").to_dict()
    harmed, favoured = data["groups"]
    assert data["model"]["favourable"] == "Low"
    assert harmed["impact_ratio"]["high"] < favoured["impact_ratio"]["estimate"] == 1
    refused = BANDS[(X.race == "b") & (BAD == 0)] != "Low"
    assert harmed["false_negative_rate"]["estimate"] == pytest.approx(refused.mean())


def test_a_label_that_both_have_goes_to_the_one_that_it_fits():
    approved = pd.Series(1 * (RISK < 5), name="approved")
    assert Record.of(approved, Clues(0, "y", BAD, "approved"), None).rule.favourable == 1


@pytest.mark.parametrize("scores", [RISK, BANDS])
def test_a_favourable_that_matches_nothing_is_an_error(scores):
    with pytest.raises(AssumptionsError, match="'aproved', which matches nothing"):
        Record.of(scores, Clues("aproved", "y", BAD, "past"), None)


def test_unknown_ways_and_idle_cut_offs_give_no_figures():
    X = pd.DataFrame({"sex": np.where(BAD, "f", "m"), "x": RISK})
    result = audit(lambda t: t["x"] > 5, X, Assumptions("sex"))
    data = result.to_dict()
    assert data["flip_rate"]["estimate"] > 0.1
    assert data["groups"][0]["impact_ratio"] is data["twins"][0]["would_gain"] is data["model"]["favourable"] is None
    assert "Nothing says which way is good" in str(result)
    rates = audit(lambda t: 0.04 + 0.02 * (t["sex"] == "f"), X, Assumptions("sex"))
    assert rates.flip_rate is None
    assert str(rates).splitlines()[1].startswith("The rank gap is 50.0")
