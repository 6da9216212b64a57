"""Fitting the mixture: an ordinary model, averaged over a person's twins, and then aligned."""

from dataclasses import replace

import numpy as np

from fairtwin.causal.engine import TwinSource
from fairtwin.methods.alignment import align
from fairtwin.methods.base import Problem
from fairtwin.methods.learners import fit_learner
from fairtwin.scoring.base import Scorer
from fairtwin.scoring.learners import Learner
from fairtwin.scoring.mixture import Mixture
from fairtwin.tables.groups import Groups

MOST_MIXED = 12


def mixture_of(problem: Problem, learner: Learner, source: TwinSource | None = None) -> Mixture:
    source, centred = source or problem.data.fit_twins(), tuple(problem.table.schema.places)
    return Mixture(source, _some_of(problem.groups), learner, problem.uniforms, deals_draws=True, centred=centred)


def _some_of(groups: Groups) -> Groups:
    """Of many groups, a systematic sample by size, each with the weight of those that it stands for.

    Any fixed set of groups is alike for twins, so this is as fair, and a score's cost does not grow with their number.
    """
    if len(groups.seen) <= MOST_MIXED:
        return groups
    order = np.argsort(-groups.counts, kind="stable")
    picked = order[np.searchsorted(np.cumsum(groups.shares[order]), (np.arange(MOST_MIXED) + 0.5) / MOST_MIXED)]
    return replace(groups, counts=np.bincount(picked, minlength=len(order)))


def fit_mixture(problem: Problem) -> Scorer:
    learner = fit_learner(problem.estimator, problem.table, problem.design, problem.target, problem.seed)
    return align(mixture_of(problem, learner), problem)
