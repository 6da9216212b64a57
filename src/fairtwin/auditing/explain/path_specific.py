"""The path-specific effect of the CGF paper.

Put everyone in the reference group. The effect is the change in mean score when another group is
then sent down the unfair paths, while the rest of the person stays as it is in the reference.
"""

from enum import IntEnum
from functools import partial

import numpy as np
from scipy.special import logit

from fairtwin.arrays import Floats
from fairtwin.auditing.format import PathEffect
from fairtwin.auditing.study import FEW_REDRAWS, Study
from fairtwin.measure.crossfit import Fold
from fairtwin.measure.intervals import Estimate, bounded
from fairtwin.measure.replicates import Parts
from fairtwin.measure.results import Subject, differences
from fairtwin.tables.groups import Groups
from fairtwin.tables.rows import Rows
from fairtwin.tables.schema import Table


class _Value(IntEnum):
    BASE = 0  # the score in the reference group
    CHANGE = 1


def path_specific_effects(study: Study) -> list[PathEffect]:
    others = [group for group in study.known if group != study.reference]
    pairs = np.array([pair for g in others for pair in ((g, study.reference), (study.reference, g))])
    cost = 2 * len(pairs)
    sample = study.source.sample(study.affordable(20_000, cost), least=2)
    work = partial(_scores, study.groups, pairs)
    measured = study.parts(
        work, sample, cost, "Path-specific effect", probing=12_000, by_group=False, redraws=FEW_REDRAWS
    )
    return [
        {
            "group": study.labels(group),
            "reference": study.labels(reference),
            "difference": measured.mean((pair, _Value.CHANGE)).estimate(*study.rule.difference_bounds),
            "odds_ratio": _odds_ratio(measured, pair) if study.rule.is_chance else None,
        }
        for pair, (group, reference) in enumerate(pairs.tolist())
    ]


def _scores(
    groups: Groups, pairs: np.ndarray, subject: Subject, fold: Fold, table: Table, rng: np.random.Generator
) -> Floats:
    """Of shape (rows, pairs, values)."""
    rows = Rows(table.values)
    noise = fold.noise(rows, rng)
    before = fold.released.twin(rows, noise, groups.codes(pairs[:, 1]))
    after = fold.held.twin(before, noise, groups.codes(pairs[:, 0]))
    shape = (len(table), len(pairs))
    both = {name: np.hstack([np.broadcast_to(side[name], shape) for side in (before, after)]) for name in rows}
    base, moved = np.hsplit(subject(table, Rows(both)).score, 2)
    return np.stack([base, differences(moved, base)], axis=-1)


def _odds_ratio(measured: Parts, pair: int) -> Estimate | None:
    before = measured.mean((pair, _Value.BASE)).value
    after = before + measured.mean((pair, _Value.CHANGE)).value
    if min(before, after) <= 1e-9 or max(before, after) >= 1 - 1e-9:
        return None
    slopes = np.zeros(measured.values.shape[1:])  # the delta method, on the log odds
    slopes[pair, _Value.CHANGE] = 1 / (after * (1 - after))
    slopes[pair, _Value.BASE] = 1 / (after * (1 - after)) - 1 / (before * (1 - before))
    log_ratio = logit(after) - logit(before)
    margin = min(measured.mean(slopes).margin, 20)
    return bounded(np.exp(log_ratio), np.exp(log_ratio - margin), np.exp(log_ratio + margin))
