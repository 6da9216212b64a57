"""Group effects that vary across subgroups, against true twins."""

import numpy as np
import pandas as pd
import pytest

import fairtwin

EFFECTS = {
    "each of 8 branches": (8, lambda t, bias: bias),
    "each of 80 branches": (80, lambda t, bias: bias),
    "one of 80 branches": (80, lambda t, bias: -2.0 * (t.branch == "b3")),
    "branches and a flag": (30, lambda t, bias: bias * sign(t.urban)),
    "two flags": (60, lambda t, bias: 0.6 * sign(t.urban) * sign(t.parent)),
    "three flags": (60, lambda t, bias: 0.6 * sign(t.urban) * sign(t.parent) * sign(t.owner)),
    "a flag and an age": (8, lambda t, bias: 0.6 * sign(t.urban) * sign(t.age > 52)),
    "one branch": (8, lambda t, bias: -1.5 * (t.branch == "b3")),
    "over an age": (8, lambda t, bias: -1.5 * (t.age > 62)),
    "one branch over an age": (8, lambda t, bias: -2.0 * (t.branch == "b3") * (t.age > 45)),
}
KINDS = {
    "number": lambda latent, noise: latent + noise[0],
    "flag": lambda latent, noise: 1.0 * (latent + noise[0] > 0),
    "grade": lambda latent, noise: np.clip(np.round(latent + noise[0]), -2, 2),
    "blanks": lambda latent, noise: np.where(latent + noise[0] > 0, np.nan, noise[1]),
    "category": lambda latent, noise: np.array(list("xyz"))[(noise + np.outer([1, 0, -1], latent)).argmax(axis=0)],
}
HELD = ["branch", "age", "urban", "parent", "owner"]


def sign(flags):
    return 2 * flags - 1


def draw(branches, effect, kind="number", rows=5000, groups="ab", seed=0):
    """People, and their true values in the groups a and b. Only b's are moved."""
    rng = np.random.default_rng(seed)
    at = rng.integers(branches, size=rows)
    X = pd.DataFrame({"group": rng.choice(list(groups), rows), "branch": np.char.add("b", at.astype(str))})
    X["age"] = rng.uniform(20, 70, rows).round(1)
    X[["urban", "parent", "owner"]] = rng.integers(2, size=(rows, 3))
    shift = np.asarray(effect(X, 0.8 * rng.standard_normal(branches)[at]), dtype=float)
    common = (X.age.to_numpy() - 45) / 50 + 0.3 * rng.standard_normal(branches)[at]
    noise = rng.standard_normal((3, rows))
    as_a = KINDS[kind](common, noise)
    as_b = KINDS[kind](common + shift, noise)
    return X.assign(value=np.where(X.group == "b", as_b, as_a)), as_a, as_b


def fit(X, held=HELD):
    return fairtwin.CausalModel(fairtwin.Assumptions("group", unaffected=held)).fit(X)


def moves(model, X, to="b"):
    return (model.twins(X, {"group": to}).value - model.twins(X, {"group": "a"}).value).to_numpy()


@pytest.mark.parametrize("name", EFFECTS)
def test_twins_move_where_the_effect_is_and_as_far(name):
    X, as_a, as_b = draw(*EFFECTS[name])
    found = moves(fit(X), X)
    true = as_b - as_a
    assert np.abs(found).mean() == pytest.approx(np.abs(true).mean(), rel=0.25)
    assert np.abs(found - true).mean() < 0.4 * np.abs(true).mean()


@pytest.mark.parametrize("kind", ["flag", "grade", "blanks", "category"])
@pytest.mark.parametrize("name", ["each of 80 branches", "three flags"])
def test_discrete_twins_move_the_right_way(kind, name):
    def height(values):
        values = np.asarray(values)
        if kind == "category":
            return 1.0 * (values == "x") - (values == "z")
        return 1.0 * np.isnan(values) if kind == "blanks" else values

    X, as_a, as_b = draw(*EFFECTS[name], kind, rows=8000)
    latent_a, latent_b = draw(*EFFECTS[name], rows=8000)[1:]
    model = fit(X)
    found = height(model.twins(X, {"group": "b"}).value) - height(model.twins(X, {"group": "a"}).value)
    direction = np.sign(latent_b - latent_a)
    assert direction @ found == pytest.approx(direction @ (height(as_b) - height(as_a)), rel=0.3)


def test_of_four_groups_only_the_one_that_differs_moves():
    X, as_a, as_b = draw(*EFFECTS["each of 80 branches"], rows=10_000, groups="abcd")
    model = fit(X)
    assert np.corrcoef(moves(model, X), as_b - as_a)[0, 1] > 0.9
    assert np.abs(moves(model, X, to="c")).mean() < 0.1


@pytest.mark.parametrize("seed", range(2))
def test_the_columns_need_not_be_stated_unaffected(seed):
    """The group plainly changes the spread, and the flags alone tell nothing, so they would be left out."""
    X, as_a, as_b = draw(*EFFECTS["three flags"], seed=seed)
    assert np.abs(moves(fit(X, held=[]), X) - (as_b - as_a)).mean() < 0.15


def test_redraws_hold_each_small_branchs_true_effect():
    X, as_a, as_b = draw(400, lambda t, bias: bias, rows=8000)
    model = fit(X)
    engine = model.engine_
    rng = np.random.default_rng(0)
    draws = []
    for _ in range(40):
        model.engine_ = engine.redrawn(rng, 1)
        draws.append(moves(model, X[:1000]))
    errors = (np.mean(draws, axis=0) - (as_b - as_a)[:1000]) / np.std(draws, axis=0)
    assert 0.75 < errors.std() < 1.25


@pytest.mark.parametrize("kind", KINDS)
def test_a_coin_moves_nobody(kind):
    """A lone column's plain shift gets in about one time in ten."""
    tables = [draw(count, lambda t, bias: 0 * bias, kind, rows=3000, seed=count)[0] for count in (8, 30, 60, 200, 600)]
    assert sum(bool(fit(X).engine_.moving) for X in tables) <= 1


@pytest.mark.parametrize("branches", [8, 60, 600])
def test_a_plain_shift_is_the_same_for_everyone(branches):
    X = draw(branches, lambda t, bias: 0 * bias + 0.7)[0]
    assert moves(fit(X), X).std() < 0.1
