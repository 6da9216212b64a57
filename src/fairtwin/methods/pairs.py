"""People paired with one twin each, for the methods that penalise the gap between the two."""

import numpy as np

from fairtwin.arrays import Integers
from fairtwin.causal.draws import free_draws
from fairtwin.methods.base import Task
from fairtwin.regression.axes import Rows
from fairtwin.running import batches


def twins_of(task: Task, index: Integers) -> Rows:
    """A twin of each of these rows, in one of the other groups picked with equal chance."""
    rng, seen, parts = np.random.default_rng(task.seed), np.array(task.groups.seen), []
    for part in batches(len(index), task.source.uniforms + len(task.table.values), "Making twins"):
        rows = Rows(task.table.values).take(index[part])
        own = np.searchsorted(seen, task.groups.of(rows))
        other = seen[(own + rng.integers(1, len(seen), len(own))) % len(seen)]
        noise = task.source.abduct(rows, free_draws(rng, len(own), 1, task.source.uniforms))
        parts.append(task.source.twin(rows, noise, task.groups.codes(other[:, None])))
    return Rows({name: np.concatenate([part[name] for part in parts]) for name in task.table.values})
