"""Files that a release saved must open in every later one, and give the same results.

Run this file to add the stored models that are missing. It never rewrites one.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairtwin
from fairtwin import Assumptions, CausalModel, FairClassifier, FairRegressor, FairRepresentation, datasets
from fairtwin.recommend import FairRecommender

FOLDER = Path(__file__).parent / "stored" / "format-1"
STATED = Assumptions(
    ["group", "site"], "y", unaffected="z", unfair=["group -> count", "group -> size"], favourable="yes"
)
OPEN = Assumptions("group", "y", unaffected=["z", "site"])


def simulated(rows=600):
    rng = np.random.default_rng(0)
    b, (z, *e) = rng.integers(0, 2, rows), rng.standard_normal((6, rows))
    X = pd.DataFrame({"group": np.where(b, "b", "a"), "site": rng.choice(["east", "west"], rows), "z": z.round(3)})
    X["count"], X["kind"] = rng.poisson(2 + b), np.array(["p", "q", "r"])[np.digitize(b + e[0], [0, 1])]
    X["size"] = np.where(e[1] > 1.3, np.nan, np.exp(0.5 * b + 0.3 * z + 0.4 * e[2]).round(4))
    score = 0.3 * X["count"] + X["size"].fillna(1) + z + 4 * ((z > 0) & (X["count"] > 2) & (X["size"] > 1))
    return X, score + 0.05 * e[3], np.where(score + e[4] > 2, "yes", "no")


def classifier(stated=OPEN, **options):
    X, _, labels = simulated()
    return FairClassifier(stated, draws=4, **options).fit(X, labels)


def recommender(**options):
    return FairRecommender(dimensions=4, iterations=2, **options).fit(datasets.make_interactions(600, 30, 40))


MAKERS = {
    "mixture": lambda: classifier(STATED, threshold=0.4),
    "representation": lambda: classifier(method="representation"),
    "blind": lambda: classifier(method="blind"),
    "regulariser": lambda: classifier(method="regulariser"),
    "cgf": lambda: classifier(STATED, method="cgf"),
    "cgf-neural": lambda: classifier(STATED, method="cgf", causal_model=fairtwin.CGF(form="neural")),
    "regressor": lambda: FairRegressor(OPEN, draws=4).fit(*simulated(3000)[:2]),
    "transformer": lambda: FairRepresentation(OPEN, draws=4).fit(simulated()[0]),
    "causal-model": lambda: CausalModel(OPEN).fit(simulated()[0]),
    "cvae": lambda: fairtwin.CVAE(OPEN, hidden=6, epochs=3).fit(simulated()[0]),
    "dcevae": lambda: fairtwin.DCEVAE(OPEN, hidden=6, epochs=3).fit(simulated()[0]),
    "recommender": recommender,
    "recommender-mlp": lambda: recommender(model="mlp"),
}


def results(model):
    X = pd.read_csv(FOLDER / "people.csv")
    if isinstance(model, FairRecommender):
        found = model.recommend(json.loads((FOLDER / "users.json").read_text()), k=3)
    elif isinstance(model, CausalModel):
        found = model.twins(X, "b")
    else:
        found = next(
            getattr(model, name) for name in ("predict_proba", "predict", "transform") if hasattr(model, name)
        )(X)
    return pd.DataFrame(found).rename(columns=str)


@pytest.mark.parametrize("name", MAKERS)
def test_a_stored_model_gives_its_stored_results(name):
    expected, found = pd.read_csv(FOLDER / f"{name}.csv"), results(fairtwin.load(FOLDER / f"{name}.fairtwin"))
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, check_column_type=False, rtol=1e-5, atol=1e-7)


def test_stored_assumptions_open():
    assert Assumptions.read(FOLDER / "assumptions.toml") == STATED == fairtwin.load(FOLDER / "cgf.fairtwin").assumptions


if __name__ == "__main__":
    if not FOLDER.exists():
        FOLDER.mkdir(parents=True)
        simulated()[0].head(12).to_csv(FOLDER / "people.csv", index=False)
        users = datasets.make_interactions(600, 30, 40)["user"].drop_duplicates().head(3).tolist()
        (FOLDER / "users.json").write_text(json.dumps(users))
        STATED.write(FOLDER / "assumptions.toml")
    for kind, make in MAKERS.items():
        if not (FOLDER / f"{kind}.fairtwin").exists():
            results(fitted := make()).to_csv(FOLDER / f"{kind}.csv", index=False)
            fairtwin.save(fitted, FOLDER / f"{kind}.fairtwin")
