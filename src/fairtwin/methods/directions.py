"""Which way a score runs in each column: as its estimator is constrained to, or against the outcome."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from fairtwin.adapters.fitted import columns_taken
from fairtwin.adapters.growing import has_monotone, own_monotone
from fairtwin.adapters.libraries import adapted
from fairtwin.adapters.settings import check_lengths
from fairtwin.adapters.sklearn import fed_to_last, last_step, unwrapped
from fairtwin.causal.training_data import TrainingData
from fairtwin.errors import FairtwinError
from fairtwin.measure.ranks import Ranking
from fairtwin.methods.base import Target
from fairtwin.methods.learners import as_it_is, fit_learner, is_fitted_model
from fairtwin.methods.trial import Trial
from fairtwin.scoring.base import Scorer
from fairtwin.scoring.wrapped import OnNumbers, OnTable
from fairtwin.tables import frames
from fairtwin.tables.favourable import association
from fairtwin.tables.rows import Rows
from fairtwin.tables.schema import Table

SWEPT_ROWS, SWEPT_VALUES = 20, 21
TRIED_ROWS = 500
NOTABLE = 0.01  # in rank, between two people's values of a column


def inherited_monotone(
    estimator: Any, data: TrainingData, target: Target, stated: Mapping[str, int] | None
) -> dict[str, int]:
    """Constraints on the model inside would not survive its average over twins, so the final score takes them on."""
    table, model = data.table, unwrapped(estimator)
    # Of several classes they hold each one's raw score, and so no chance even of the estimator's own.
    if not has_monotone(model) or target.loss.outputs > 1:
        return dict(stated or {})
    ordered = [name for name in table.schema.ordinary if name not in table.schema.categories]
    if own_monotone(model) and is_fitted_model(estimator):
        signs = own_monotone(model, columns_taken(adapted(model), table.schema.names))
    elif own_monotone(model):
        check_lengths(model, list(table.frame.columns))
        signs = own_monotone(model, list(table.frame.columns))
    else:
        learner = fit_learner(estimator, table, data.design, target, data.seed)
        assert isinstance(learner, OnNumbers | OnTable)
        signs = {name: _traced(learner, table, name) for name in ordered}
    # A fitted model may give the chance of the first label, and not of the second.
    way = -1 if is_fitted_model(estimator) and as_it_is(estimator, table, target).classes == (1, 0) else 1
    found = {name: way * signs[name] for name in ordered if signs.get(name)}
    if not found and stated is None:
        raise FairtwinError(
            "The estimator's monotone constraints do not say which way the final score must run in any column, so "
            'they would not bind it. State that in `monotone`, as in {"income": 1}, or pass monotone={} for no column.'
        )
    return found | dict(stated or {})


def _traced(learner: OnNumbers | OnTable, table: Table, name: str) -> int:
    """A pipeline is monotone in a column if all that it moves in the last step's inputs is constrained one way."""
    some = np.linspace(0, len(table) - 1, SWEPT_ROWS).astype(int)
    sweep = np.nanquantile(table.values[name], np.linspace(0, 1, SWEPT_VALUES), method="lower")
    rows = Rows(table.values).take(some).replace({name: np.tile(sweep, (SWEPT_ROWS, 1))})
    fed = fed_to_last(learner.estimator, learner.inputs(table.take(some), rows))
    frame = pd.DataFrame(fed.toarray()) if sparse.issparse(fed) else frames.as_frame(fed)
    names = list(map(str, frame.columns))
    own = own_monotone(last_step(learner.estimator), names)
    cells = frame.round(9).to_numpy(object, na_value=0).reshape(SWEPT_ROWS, SWEPT_VALUES, -1)
    moved = np.flatnonzero((cells != cells[:, :1]).any(axis=(0, 1)))
    if not all(signs := [own.get(names[place], 0) for place in moved]):
        return 0
    pulls = np.diff(cells[..., moved].astype(float), axis=1) * signs
    return int((pulls > 0).any()) - int((pulls < 0).any())


def wrong_way(trial: Trial, scorer: Scorer) -> dict[str, int]:
    """The columns whose points run against their plain relation to the outcome, so that reasons would read absurdly.

    Each has the direction of that relation, as `monotone` takes it.
    """
    problem = trial.problem
    target = problem.target
    if target.loss.outputs > 1:
        return {}
    schema = problem.table.schema
    people = np.random.default_rng(problem.seed).permutation(trial.rows)[:TRIED_ROWS]
    rows = Rows(problem.table.values).take(people)
    own = trial.scores(scorer, people)[:, 0]
    ranking = Ranking.of(own)
    found = {}
    for name in schema.ordinary:
        if name in (*problem.unread, *schema.categories, *problem.monotone) or None in schema[name].levels:
            continue
        values = problem.table.values[name][trial.rows, 0]
        known = ~np.isnan(values) & (target.loss_weight[trial.rows] > 0)
        if plain := int(np.sign(association(values[known], target.values[trial.rows][known]))):
            others = np.roll(rows[name], 1, axis=0)
            changed = trial.scores(scorer, people, rows.replace({name: others}))[:, 0]
            rises = np.nan_to_num(np.sign(others - rows[name]))[:, 0]
            if plain * np.mean(rises * (ranking.ranks(changed) - ranking.ranks(own))) < -NOTABLE:
                found[name] = plain
    return found
