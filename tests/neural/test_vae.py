"""The VAE causal models, against closed forms and true twins."""

import subprocess
import sys
from dataclasses import replace
from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit
from sklearn.base import clone

import fairtwin
from fairtwin.causal.draws import free_draws
from fairtwin.datasets import simulate
from fairtwin.neural.vae import networks, training
from fairtwin.neural.vae.coding import Choice, NormalScores, Number, Standardised
from fairtwin.neural.vae.networks import LossWeights
from fairtwin.neural.vae.source import CODE
from fairtwin.tables.rows import Rows

# Each new architecture or number of batches is compiled, so the tests share a few.
WORLD = simulate("linear", 2000)
QUICK = {"epochs": 40, "learning_rate": 0.01}
SHAPE = networks.Architecture((True,), (False, True), (True,), (True,), (2, 2), (5, 5), 5, "leaky_relu")


@cache
def fitted(kind="CVAE", labelled=False, **options):
    return getattr(fairtwin, kind)(WORLD.assumptions, **QUICK | options).fit(WORLD.X, WORLD.y if labelled else None)


def abducted(model, draws=1):
    rows = Rows(model.schema_.encode(WORLD.X).values)
    uniforms = free_draws(np.random.default_rng(0), len(WORLD.X), draws, model.engine_.uniforms)
    return rows, model.engine_.abduct(rows, uniforms)


def small_batch(rng):
    inputs = {
        block: 1.0 * rng.integers(2, size=(8, len(SHAPE.indicators(block)))) for block in [*SHAPE.decoded, "group"]
    }
    inputs["affected"][0, 0] = np.nan
    return training.Batch(inputs, 1 - inputs["group"], rng.normal(size=(8, 4)))


def test_the_closed_form_divergence_matches_monte_carlo():
    mean, spread = np.array([0.5, -1.0, 0.0]), np.array([0.4, 1.0, 1.7])
    draws = np.random.default_rng(0).normal(mean, spread, (200_000, 3))
    sampled = np.sum(stats.norm.logpdf(draws, mean, spread) - stats.norm.logpdf(draws), axis=1).mean()
    assert training.divergence(mean, 2 * np.log(spread)) == pytest.approx(sampled, abs=0.01)


def test_the_reconstruction_loss_and_its_slope_skip_missing_cells():
    outputs, wanted = np.array([[0.5, 2.0], [3.0, -1.0]]), np.array([[1.5, 0.0], [np.nan, 1.0]])
    loss, slope = jax.jit(jax.value_and_grad(lambda o: training.reconstruction_loss(o, wanted, (False, True)).sum()))(
        outputs
    )
    assert loss == pytest.approx(1 - np.log(expit(-2) * expit(-1)), rel=1e-5)
    np.testing.assert_allclose(slope, [[-2, expit(2)], [0, expit(-1) - 1]], rtol=1e-5)


@pytest.mark.parametrize("shape", [SHAPE, replace(SHAPE, latent=(4,), activation="tanh")])
def test_numpy_computes_what_jax_trains(shape):
    rng = np.random.default_rng(0)
    weights, inputs = networks.initial_weights(shape, rng), small_batch(rng).inputs

    def run(inputs, xp):
        mean, log_variance = networks.encode(shape, weights, inputs, xp)
        return [log_variance, *(networks.decode(shape, weights, b, mean, inputs["group"], xp) for b in shape.decoded)]

    for ours, theirs in zip(run(inputs, np), jax.jit(lambda each: run(each, jnp))(inputs), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_the_discriminator_and_the_encoder_learn_from_their_own_losses():
    rng = np.random.default_rng(0)
    weights, batch = networks.initial_weights(SHAPE, rng), small_batch(rng)
    slopes = jax.jit(
        jax.grad(lambda w, weight: training.training_loss(w, batch, SHAPE, LossWeights(0, 0, 0, 0, 0, weight)))
    )
    without, with_it = slopes(weights, 0.0), slopes(weights, 1.0)
    assert not np.any(without["affected encoder"][0][0])
    assert np.any(with_it["affected encoder"][0][0])
    assert np.any(without["discriminator"][0][0])
    np.testing.assert_array_equal(without["discriminator"][0][0], with_it["discriminator"][0][0])


@pytest.mark.parametrize("scale", [NormalScores, Standardised])
@pytest.mark.parametrize("discrete", [False, True])
def test_a_residual_gives_back_its_number(scale, discrete):
    rng = np.random.default_rng(0)
    values = 1.0 * rng.poisson(3, 2000) if discrete else np.maximum(rng.normal(size=2000), 0) ** 3
    coding, cells = Number(scale.of(values, discrete=discrete), gaps=True), values.reshape(-1, 1).copy()
    cells[::7] = np.nan
    outputs = rng.normal(0, 3, (2000, 1, 2))
    residual = coding.residual(outputs, cells, rng.random((2000, 1, 2)))
    np.testing.assert_allclose(coding.values(outputs, residual), cells, atol=1e-7)


def test_a_choice_gives_back_its_level_and_moves_to_the_new_chances():
    rng, coding = np.random.default_rng(0), Choice(np.arange(3.0))
    before, after = np.array([0.6, 0.3, 0.1]), np.array([0.2, 0.3, 0.5])
    cells, (old, new) = rng.choice(3, (40_000, 1), p=before), (np.log(p / (1 - p)) for p in (before, after))
    residual = coding.residual(old, 1.0 * cells, rng.random((40_000, 1, 3)))
    np.testing.assert_array_equal(coding.values(old, residual), cells)
    np.testing.assert_allclose(np.bincount(coding.values(new, residual).astype(int).ravel()) / 40_000, after, atol=0.01)


@pytest.mark.parametrize("kind", ["CVAE", "DCEVAE"])
def test_twins_are_near_the_true_ones(kind):
    twins, truth, moved = fitted(kind).twins(WORLD.X, "b"), WORLD.twins({"group": "b"}), WORLD.X["group"] == "a"
    pd.testing.assert_frame_equal(twins[~moved], WORLD.X[~moved], check_exact=True)
    assert twins["z"].equals(WORLD.X["z"])
    for name in ("x1", "x2"):
        assert (twins[name] - truth[name]).abs().mean() < 0.3 * (WORLD.X[name] - truth[name]).abs().mean()


def test_a_twin_does_not_depend_on_its_batch():
    together = fitted().twins(WORLD.X, "b").iloc[5:8]
    pd.testing.assert_frame_equal(fitted().twins(WORLD.X.iloc[5:8], "b"), together, rtol=1e-10)


def test_training_stops_after_its_patience_and_repeats():
    model = fitted(patience=2, epochs=500)
    losses = model.engine_.losses
    assert len(losses) == losses.argmin() + 3 < 500
    np.testing.assert_array_equal(clone(model).fit(WORLD.X).engine_.losses, losses)


def test_held_columns_and_edges_stay():
    source, (rows, noise), b = fitted().engine_, abducted(fitted()), {"group": np.ones((1, 1))}
    free = source.twin(rows, noise, b)
    for held in ({"allowed": ("x1",)}, {"own_group_edges": (("group", "x1"),)}):
        under = source.under(replace(source.structure, **held))
        twin = under.twin(rows, noise, b)
        np.testing.assert_array_equal(twin["x1"], rows["x1"])
        np.testing.assert_array_equal(twin["x2"], free["x2"])
        assert not under.unfair_noise(noise)
    along = {name: np.array([[False, name == "x2", True]]) for name in ("x1", "x2", "x3")}
    twin = source.twin(rows, noise, b, along)
    np.testing.assert_allclose(twin["x1"], np.hstack([rows["x1"], rows["x1"], free["x1"]]))
    np.testing.assert_allclose(twin["x2"], np.hstack([rows["x2"], free["x2"], free["x2"]]))


def test_a_plain_twin_is_the_reconstruction_in_the_other_group():
    model = fitted(keep_residual=False)
    (rows, noise), groups = abducted(model, draws=2), {"group": np.array([[0.0, 1.0]])}
    twin, decoded = model.engine_.twin(rows, noise, groups), model.engine_.reconstruct(rows, noise, groups)
    assert noise[CODE].shape == (2000, 2, 7)
    np.testing.assert_allclose(twin["x2"], np.where(rows["group"] == groups["group"], rows["x2"], decoded["x2"]))
    for name in ("z", "x2"):
        assert 0.4 < np.corrcoef(decoded[name][:, 0], rows[name][:, 0])[0, 1] < 0.99


def test_the_fairness_term_closes_the_gap_in_the_label():
    def shift(weight):
        twins = fitted(labelled=True, fairness_weight=weight).twins(WORLD.X, "b", y=WORLD.y)
        return (twins[WORLD.y.name] - WORLD.y)[WORLD.X["group"] == "a"].mean()

    assert shift(0.0) == pytest.approx(1.53, abs=0.3)
    assert abs(shift(20.0)) < 0.2


def test_a_labelled_vae_asks_for_the_label():
    with pytest.raises(fairtwin.DataError, match="Pass y"):
        fitted(labelled=True, fairness_weight=0.0).twins(WORLD.X, "b")


def test_any_table_gets_valid_twins():
    rng, rows = np.random.default_rng(0), 1500
    sex, region = rng.choice(["f", "m"], rows), rng.choice(["east", "north", "west"], rows)
    male = sex == "m"
    table = pd.DataFrame({"sex": sex, "region": region, "visits": rng.poisson(1 + 2 * male), "constant": 1})
    table["job"] = np.where(rng.random(rows) < 0.2 + 0.5 * male, "trade", rng.choice(["care", "office", None], rows))
    table["grade"] = pd.Categorical.from_codes(rng.binomial(2, 0.3 + 0.3 * male), ["c", "b", "a"], ordered=True)
    table["pay"] = np.where(rng.random(rows) < 0.4 - 0.3 * male, np.nan, rng.lognormal(male))
    table["member"], table["empty"] = rng.random(rows) < 0.3 + 0.4 * male, np.nan
    model = fairtwin.DCEVAE(fairtwin.Assumptions(["sex", "region"]), **QUICK).fit(table)
    twins = model.twins(table, {"sex": "m"})
    assert twins.dtypes.equals(table.dtypes)
    assert twins["region"].equals(table["region"])
    for name in ("visits", "constant", "job", "grade", "member", "empty"):
        assert set(twins[name].dropna()) <= set(table[name].dropna())
    assert twins["pay"].dropna().between(table["pay"].min(), table["pay"].max()).all()

    def summary(people):
        return np.array([people["visits"].mean(), people["member"].mean(), people["pay"].isna().mean()])

    women, men = summary(table[~male]), summary(table[male])
    assert np.all(np.abs(summary(twins[~male]) - men) < 0.5 * np.abs(women - men))
    assert model.twins(table[~male].assign(job="pilot"), {"sex": "m"})["job"].eq("pilot").all()


@pytest.mark.parametrize("method", ["mixture", "representation", "noise"])
def test_a_fair_method_on_a_vae_closes_most_of_the_true_gap(method):
    assert WORLD.twin_gap(on_a_vae(method).predict) < 0.25 * WORLD.twin_gap(WORLD.outcome)


@cache
def on_a_vae(method):
    model = fairtwin.FairRegressor(WORLD.assumptions, method=method, causal_model=fairtwin.CVAE(**QUICK), draws=4)
    return model.fit(WORLD.X, WORLD.y)


@pytest.mark.parametrize("column", ["z", "x1", "x2"])
def test_a_blank_that_training_never_had_opens_no_gap(column, tmp_path):
    def score(X):
        return on_a_vae("noise").predict(X.assign(**{column: np.nan}))

    assert WORLD.twin_gap(score) < 0.08 * WORLD.twin_gap(WORLD.outcome)
    fairtwin.save(on_a_vae("noise"), tmp_path / "model")
    mixed = pd.concat([WORLD.X[:3].assign(**{column: np.nan}), WORLD.X[3:6]])
    np.testing.assert_allclose(fairtwin.load(tmp_path / "model").predict(mixed)[:3], score(WORLD.X)[:3])
    assert fitted().twins(mixed, "b")[column].isna().equals(mixed[column].isna())


def test_a_drawn_cell_is_never_blank():
    uniforms = np.random.default_rng(0).random((4000, 1, 3))
    chances = np.array([0.1, 0.3, 0.6])
    drawn = Choice(np.array([0, 1, np.nan])).drawn(np.log(chances / (1 - chances)), uniforms)
    assert drawn.mean() == pytest.approx(0.75, abs=0.03)


def test_an_audit_on_a_vae_finds_the_true_gap():
    larger = simulate("linear", 4000)
    found = fairtwin.audit(larger.outcome, larger.X, larger.assumptions, causal_model=fairtwin.CVAE(**QUICK)).to_dict()
    assert found["twin_gap"]["estimate"] == pytest.approx(larger.twin_gap(larger.outcome), rel=0.15)


def test_without_jax_a_saved_model_works_and_fitting_says_what_to_install(tmp_path):
    fairtwin.save(fitted("DCEVAE"), tmp_path / "model.fairtwin")
    script = """
import sys
sys.modules["jax"] = None
import fairtwin
X = fairtwin.datasets.simulate("linear", 2000).X
model = fairtwin.load("model.fairtwin")
model.twins(X, "b").to_pickle("twins.pkl")
model.fit(X)
"""
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert run.stderr.strip().endswith('pip install ".[neural]"')
    pd.testing.assert_frame_equal(pd.read_pickle(tmp_path / "twins.pkl"), fitted("DCEVAE").twins(WORLD.X, "b"))


@pytest.mark.parametrize(
    "option",
    [{"latent": 0}, {"activation": "relu"}, {"scaling": "log"}, {"kl_weight": -1}, {"validation_fraction": 1}],
    ids=lambda option: next(iter(option)),
)
def test_a_bad_setting_is_named(option):
    with pytest.raises(fairtwin.FairtwinError, match=next(iter(option))):
        fairtwin.CVAE(WORLD.assumptions, **option).fit(WORLD.X)


def test_copies_of_a_person_teach_it_nothing_more():
    copies = WORLD.X.assign(id=WORLD.X.index).loc[WORLD.X.index.repeat(2)]
    model = fairtwin.CVAE(replace(WORLD.assumptions, person="id"), **QUICK | {"epochs": 3}).fit(copies)
    np.testing.assert_allclose(model.engine_.losses, fitted().engine_.losses[:3], rtol=1e-4)
