"""The group moves a column only as far as the evidence goes."""

import numpy as np
import pandas as pd
import pytest

from fairtwin import Assumptions, CausalModel, FairClassifier
from fairtwin.causal import effects
from fairtwin.causal.draws import free_draws
from fairtwin.causal.engine import draw_twins
from fairtwin.causal.fitting import design_of
from fairtwin.tables.rows import Rows
from fairtwin.tables.schema import infer_schema

FORMS = [
    lambda v: np.exp(v),
    lambda v: np.clip(np.round(v), -2, 2),
    lambda v: np.array(list("pqrs"))[np.digitize(v, [-1, 0, 1])],
    lambda v: np.maximum(v, 0),
    lambda v: np.where(v > 1.2, np.nan, v),
]


def table(shifts, rows=1000, seed=0, groups="ab"):
    rng = np.random.default_rng(seed)
    X, latent = pd.DataFrame({"g": rng.choice(list(groups), rows)}), 0
    for place, shift in enumerate(shifts):
        latent = 0.5 * latent + shift * (X.g == "b").to_numpy() + rng.standard_normal(rows)
        X[f"x{place:02}"] = FORMS[place % len(FORMS)](latent)
    return X


def affected(X, protected=("g",)):
    """For each column, the protected columns that are found to affect it."""
    design, names = design_of(infer_schema(X, Assumptions(protected)).encode(X)), list(X.columns)
    parents = {name: names[: names.index(name)] for name in names if name not in protected}
    found = {name: set(protected) - idle for name, idle in effects.irrelevant_parents(design, parents, ()).items()}
    return {name: groups for name, groups in found.items() if groups}


@pytest.mark.parametrize("groups", ["ab", "abcde"])
def test_with_a_coin_a_twin_is_the_row_and_costs_nothing(groups):
    X = table([0] * 5, groups=groups)
    model = CausalModel(Assumptions("g")).fit(X)
    pd.testing.assert_frame_equal(model.twins(X, "b"), X.assign(g="b"))
    assert (model.engine_.moving, model.engine_.uniforms) == ([], 0)


@pytest.mark.parametrize("columns", [1, 4, 15])
def test_a_coin_is_seldom_given_any_effect(columns):
    assert sum(bool(affected(table([0] * columns, 400, seed))) for seed in range(25)) <= 3


def test_one_effect_is_found_among_many_columns_and_no_other():
    assert set(affected(table([0] * 15 + [0.4] + [0] * 9))) == {"x15"}


def test_weak_effects_support_each_other():
    assert len(affected(table([0.1] * 30))) == 30  # each is about 1.5 standard errors


def test_each_protected_column_is_judged_on_its_own():
    X = table([0.6, 0, 0])
    X.insert(0, "coin", np.random.default_rng(1).choice(["heads", "tails"], len(X)))
    assert affected(X, ("coin", "g")) == {"x00": {"g"}}


@pytest.mark.parametrize(
    "equation",
    [
        lambda b, z, e: e * (1 + 0.4 * b),
        lambda b, z, e: e + 0.3 * z * (2 * b - 1),
        lambda b, z, e: np.where(b, (e**2 - 1) / np.sqrt(2), e),
    ],
    ids=["spread", "slope", "shape"],
)
def test_an_effect_that_shifts_no_mean_is_found(equation):
    rng = np.random.default_rng(0)
    b, z, e = rng.integers(0, 2, 2000), *rng.standard_normal((2, 2000))
    others = {f"w{place}": rng.standard_normal(2000) for place in range(6)}
    assert "x" in affected(pd.DataFrame({"g": b, **others, "z": z, "x": equation(b, z, e)}))


def test_a_redraw_brings_back_an_effect_that_was_left_out():
    X = table([0.2], rows=200, seed=3).assign(x00=lambda X: np.log(X.x00))
    model, rng = CausalModel(Assumptions("g")).fit(X), np.random.default_rng(0)
    rows = Rows(model.schema_.encode(X[X.g == "a"]).values)
    twins = [draw_twins(model.engine_.redrawn(rng, 1), rows, [model.groups_.codes(1)], rng)[0] for _ in range(100)]
    shifts = [np.mean(twin["x00"] - rows["x00"]) for twin in twins]
    assert model.engine_.moving == []
    assert np.mean(shifts) == pytest.approx(X.groupby("g").x00.mean().diff().iloc[1], abs=0.06)
    assert np.std(shifts) == pytest.approx(2 / np.sqrt(200), rel=0.3)


def test_more_dimensions_leave_the_first_draws_alone():
    few, more = (free_draws(np.random.default_rng(0), 7, 4, dimensions) for dimensions in (2, 5))
    assert np.array_equal(few, more[..., :2])


def test_the_noise_method_keeps_columns_that_do_not_move():
    X = table([0, 0])
    model = FairClassifier(Assumptions("g"), method="noise").fit(X, X.x01 > 0)
    assert model.score(X, X.x01 > 0) > 0.95


@pytest.mark.parametrize(("slope", "least", "most"), [(0, 0, 2), (1, 36, 40)])
def test_a_small_group_gets_a_slope_of_its_own_only_where_it_has_one(slope, least, most):
    rng = np.random.default_rng(0)
    varies = 0
    for _ in range(40):
        small = np.arange(250) < 50
        held = pd.DataFrame(rng.standard_normal((250, 4)), columns=list("abcd"))
        X = held.assign(
            group=np.where(small, "few", "many"), x=small * (1 + slope * held["a"]) + rng.standard_normal(250)
        )
        model = CausalModel(Assumptions("group", unaffected=list(held))).fit(X)
        varies += (model.twins(X[50:], {"group": "few"})["x"] - X["x"][50:]).std() > 0.2
    assert least <= varies <= most
