"""Table 7: Appendix C's simulation, where the equations and the noise are known."""

from dataclasses import replace

import numpy as np
import pandas as pd

import fairtwin
from experiments.representation import methods
from experiments.representation.default_engine import engine_models
from experiments.representation.methods import People, Views

ROWS, STRENGTH = 3000, 0.05
OWN_LABEL = "CA, twins keep the person's label"


def people_of(noise: np.ndarray, group: np.ndarray) -> People:
    x = np.sin(noise[:, 0]) + np.cos(noise[:, 1] * group) + group + 0.1
    return People(np.empty((len(x), 0)), x[:, None], group, 0.2 * x**2 + 1.2 * x + 0.2)


def views_of(split: int) -> tuple[Views, Views]:
    """The training and the test rows of one sample."""
    rng = np.random.default_rng(0)
    noise, group = rng.standard_normal((ROWS, 2)), 1.0 * (rng.random(ROWS) < 0.4)

    def views(index: np.ndarray) -> Views:
        observed = people_of(noise[index], group[index])
        return Views(observed, observed, people_of(noise[index], 1 - group[index]), noise[index])

    train, test = np.split(np.random.default_rng(split).permutation(ROWS), [ROWS * 4 // 5])
    return views(train), views(test)


def score_synthetic(split: int) -> dict[str, dict[str, float]]:
    train, test = views_of(split)
    own_label = replace(train, twin=replace(train.twin, target=train.observed.target))
    runs = {method: (method, train) for method in ("UF", "CA", "CE", "CR", "Proposed")} | {OWN_LABEL: ("CA", own_label)}
    figures = {
        name: methods.measure(method, methods.fit(method, views, binary=False, strength=STRENGTH), test, binary=False)
        for name, (method, views) in runs.items()
    }
    for name, model in engine_models(fairtwin.Assumptions("a", "y"), binary=False).items():
        model.fit(_table(train.observed), train.observed.target)
        own, twins = (model.predict(_table(people)) for people in (test.observed, test.twin))
        figures[name] = {"quality": methods.quality(own, test.observed.target, binary=False)}
        figures[name] |= methods.total_effects(own, twins, test.observed.group)
    return {name: found | {"quality": found["quality"] ** 2} for name, found in figures.items()}  # a true MSE


def _table(people: People) -> pd.DataFrame:
    return pd.DataFrame({"a": people.group, "x": people.moving[:, 0]})
