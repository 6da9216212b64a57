import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax

from fairtwin.gam.axes import Axis
from fairtwin.gam.design import Design
from fairtwin.gam.evidence import VARIANCES, TermPrior, _Spectra, gain_curves
from fairtwin.gam.likelihoods import Gaussian
from fairtwin.gam.multinomial import fit_multinomial
from fairtwin.gam.outcome import fit_outcome
from fairtwin.gam.predictor import LinearPredictor
from fairtwin.gam.steps import _place
from fairtwin.tables.rows import Rows


def design_of(rows=6000, seed=0):
    rng = np.random.default_rng(seed)
    columns = {"g": rng.integers(0, 2, rows) * 1.0, "c": rng.integers(0, 5, rows) * 1.0}
    columns |= {name: rng.standard_normal(rows) for name in "xyz"}
    design = Design.of(Rows({name: values[:, None] for name, values in columns.items()}), ["g", "c"], ["g"])
    return design, columns, rng


def fitted(design, target):
    fit = LinearPredictor(design)
    for search in (False, True, True):
        fit.step(target - fit.values, np.ones(len(target)), search=search)
    return fit


def extra_terms(fit):
    return {"".join(axis.name for axis in term.axes) for term in fit.terms if term not in fit.kept}


def test_the_gain_of_a_term_is_a_difference_of_normal_log_densities():
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((40, 5)), rng.standard_normal(40)

    def log_density(first, second):
        variances = np.repeat([first, second], [2, 3])
        return stats.multivariate_normal(cov=np.eye(40) + (X * variances) @ X.T).logpdf(y)

    spectra = _Spectra(X.T @ X, X.T @ y, TermPrior(np.array([2, 3]), np.zeros(2), np.zeros(2), np.inf))
    for current in (0.0, 0.7):  # the same whether or not the term is in use
        gains = gain_curves(*spectra.at(np.array([2.0, current])))[2:].sum(axis=0)
        assert gains[20] == pytest.approx(log_density(2, VARIANCES[20]) - log_density(2, 0), abs=1e-6)


def test_a_linear_truth_gets_least_squares_and_nothing_more():
    design, c, rng = design_of()
    target = c["g"] + 2 * c["x"] - c["y"] + c["z"] + c["c"] + rng.standard_normal(design.size)
    fit = fitted(design, target)
    X = np.column_stack([c["g"], c["x"], c["y"], c["z"], np.eye(5)[c["c"].astype(int)]])
    assert extra_terms(fit) == set()
    np.testing.assert_allclose(fit.values, X @ np.linalg.lstsq(X, target)[0], atol=0.01)


@pytest.mark.parametrize(
    ("truth", "term"),
    [
        (lambda c: np.sin(2 * c["x"]), "x"),
        (lambda c: c["g"] * c["y"], "gy"),
        (lambda c: (c["g"] - 0.5) * c["x"] * c["z"], "gxz"),
        (lambda c: 2.0 * (c["x"] > 0.37) * (c["y"] < 0.81), "xy"),
        (lambda c: (c["c"] == 2) * c["z"], "cz"),
    ],
)
def test_the_true_term_is_found_and_its_lookups_match_the_fit(truth, term):
    design, c, rng = design_of()
    fit = fitted(design, truth(c) + rng.standard_normal(design.size))
    assert term in extra_terms(fit)
    assert np.mean(np.abs(fit.values - truth(c))) < 0.06
    np.testing.assert_allclose(fit.fitted()(design.rows).ravel(), fit.values, atol=1e-5)  # a fit is in single precision


def test_a_line_runs_on_a_little_beyond_the_data_and_then_stops():
    design, c, rng = design_of()
    surface = fitted(design, 3 * c["x"] + rng.standard_normal(design.size)).fitted()
    end = c["x"].max()
    beyond = Rows({name: np.array([[end + 0.1], [50], [5000]]) * (name == "x") for name in c})
    near, far, farther = surface(beyond).ravel()
    assert near == pytest.approx(3 * (end + 0.1), rel=0.02)
    assert near < far == farther < 5 * end


def test_softmax_regression_recovers_the_chances():
    design, c, rng = design_of()
    logits = np.column_stack([0 * c["x"], c["g"] * c["x"], c["y"] ** 2 / 2 - 1, c["c"] / 3 - 2])
    classes = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    found = fit_multinomial(design, classes, 4, np.ones(design.size)).outputs(design.rows)[:, 0]
    assert np.abs(softmax(found, axis=1) - softmax(logits, axis=1)).mean() < 0.02


def test_trees_are_added_only_where_smooth_terms_fall_short():
    design, c, rng = design_of()
    noise, weight = 0.1 * rng.standard_normal(design.size), np.ones(design.size)
    assert fit_outcome(design, np.tanh(c["x"]) + noise, Gaussian(), weight, 0).trees is None
    assert (
        fit_outcome(design, ((c["x"] > 0) & (c["y"] > 0) & (c["z"] > 0)) + noise, Gaussian(), weight, 0).trees
        is not None
    )


def test_a_jump_is_placed_among_rows_that_leave_the_knots_around_it_empty():
    values = np.repeat([0.0, 5.0, 9.0], 10)
    step = _place(Axis("x", np.arange(10.0), numeric=True), 4, values, np.sign(values - 7))
    assert step.axis.knots.tolist() == [5, 9]
