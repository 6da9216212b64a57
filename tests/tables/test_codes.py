import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

from fairtwin import Assumptions
from fairtwin.tables.schema import infer_schema


def kind(values, chance, rng, **stated):
    table = pd.DataFrame({"x": values, "g": rng.random(len(values)) < chance})
    return infer_schema(table, Assumptions("g", **stated))["x"].kind


@pytest.mark.parametrize("levels", [15, 120, 1000])
def test_numbers_whose_neighbours_lean_differently_are_codes(levels):
    rng = np.random.default_rng(levels)
    zips, lean, place = (
        rng.choice(99_999, levels, replace=False),
        rng.normal(size=levels),
        rng.integers(levels, size=6000),
    )
    values = pd.Series(zips[place]).mask(rng.random(6000) < 0.02)
    assert kind(values, expit(lean[place]), rng) == "category"
    assert kind(values, expit(lean[place]), rng, kinds={"x": "continuous"}) != "category"
    assert kind(values, expit(lean[place]), rng, unaffected="x") == "category"
    assert kind(values, 0.5, rng) != "category"


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(12, 400), st.sampled_from(["line", "step", "arch"]), st.floats(0, 4), st.integers(300, 8000))
def test_a_quantity_is_no_code_however_strongly_it_tells(levels, shape, strength, rows):
    rng = np.random.default_rng(rows)
    values = rng.integers(levels, size=rows)
    at = 2 * values / levels - 1
    lean = {"line": at, "step": np.sign(at), "arch": 1 - 2 * at**2}[shape]
    assert kind(values, expit(strength * lean), rng) != "category"


def test_an_income_on_each_of_a_persons_monthly_rows_is_no_code():
    rng = np.random.default_rng(0)
    people = pd.DataFrame({"g": rng.integers(2, size=500), "x": rng.lognormal(10, 0.5, 500).round()})
    months = people.loc[people.index.repeat(12)].assign(spent=rng.normal(size=6000))
    assert infer_schema(months, Assumptions("g"))["x"].kind != "category"


def test_probabilities_show_codes_too():
    rng = np.random.default_rng(0)
    place = rng.integers(50, size=3000)
    chance = expit(rng.normal(size=50)[place] + rng.normal(size=3000))
    table = pd.DataFrame({"x": place + 100, "p": chance, "q": 1 - chance})
    stated = Assumptions("g", probabilities={"a": "p", "b": "q"})
    assert infer_schema(table, stated, takes_probabilities=True)["x"].kind == "category"
