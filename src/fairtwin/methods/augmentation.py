"""Counterfactual augmentation: add everyone's twins, with their twin outcomes, to the training rows.

The paper's CA trains on decoded rows alone, and its ICA on the observed rows and the twins. They
differ only for a causal model that cannot reproduce a row exactly, such as a VAE. Neither is
fair: the twin's outcome carries the group's effect, and the model learns it.
"""

import numpy as np
from sklearn.frozen import FrozenEstimator

from fairtwin.causal.draws import free_draws
from fairtwin.errors import FairtwinError
from fairtwin.methods.base import Scorer, Target, Task
from fairtwin.methods.learners import fit_learner
from fairtwin.methods.ordinary import Ordinary
from fairtwin.regression.axes import Rows
from fairtwin.regression.design import Design
from fairtwin.running import batches

MOST_ROWS = 400_000


def fit_augmentation(task: Task) -> Scorer:
    return _fit(task, decoded=True)


def fit_improved_augmentation(task: Task) -> Scorer:
    return _fit(task, decoded=False)


def _fit(task: Task, *, decoded: bool) -> Scorer:
    if isinstance(task.estimator, FrozenEstimator):
        raise FairtwinError('Augmentation trains the estimator, so it cannot be frozen. Use method="mixture".')
    name, seen, rng = task.setting.target_name, task.groups.seen, np.random.default_rng(task.seed)
    labelled = task.setting.with_target(task.target.column(name), task.target.values)
    source, index = labelled.source, np.sort(rng.permutation(len(task.table))[: MOST_ROWS // len(seen)])
    make = getattr(source, "reconstruct", source.twin) if decoded else source.twin
    parts = []
    for part in batches(len(index), len(seen) * (source.uniforms + len(task.table.values)), "Making twins"):
        rows = Rows(labelled.table.values).take(index[part])
        noise = source.abduct(rows, free_draws(rng, rows.shape[0], 1, source.uniforms))
        twins = make(rows, noise, task.groups.codes(np.array(seen)))
        parts.append({column: np.broadcast_to(twins[column], (rows.shape[0], len(seen))) for column in rows})
    columns = {column: np.concatenate([part[column] for part in parts]).reshape(-1, 1) for column in parts[0]}
    outcomes, people = columns.pop(name).ravel(), np.repeat(index, len(seen))
    target = Target(outcomes, task.target.classes, None if task.target.weight is None else task.target.weight[people])
    design = Design.of(Rows(columns), task.table.schema.categories, task.table.schema.protected)
    return Ordinary(fit_learner(task.estimator, task.table.take(people), design, target, task.seed))
