"""Where the data speak against the assumptions."""

from collections.abc import Iterator

import numpy as np
from scipy import stats

from fairtwin.arrays import Floats, Integers
from fairtwin.assumptions import Assumptions
from fairtwin.auditing.checks import FAILED, NOT_APPLICABLE, PASSED, WARNING, Check, check
from fairtwin.auditing.study import Study
from fairtwin.errors import notify

SIGNIFICANCE = 0.001
NOTABLE_SHARE, LARGE_SHARE = 0.005, 0.02  # of the variance of a column's noise
STRONG_TIE = 0.2  # total variation distance; half a standard deviation between two normal groups
_BANDS = 8


def missing_edges(study: Study, stated: Assumptions, noise: dict[str, Floats], index: Integers) -> Check:
    """A graph implies that a column's noise is independent of every column that is not its descendant."""
    question, structure = "Do the data agree with the graph?", study.structure
    pairs = [(other, name) for name in noise if name in structure.parents for other in _unlinked(study, name)]
    if noise and not set(noise) & set(structure.parents):
        return check("graph", question, NOT_APPLICABLE, "This causal model has no noise for each column to test.")
    if not pairs or (stated.graph is None and not stated.forbidden):
        return check("graph", question, NOT_APPLICABLE, "No edge into an affected column is ruled out.")
    bands = {other: _bands(study, other)[index] for other in {other for other, _ in pairs}}
    found = {}
    for other, name in pairs:
        share, chance = _explained(noise[name], bands[other])
        if share > NOTABLE_SHARE and chance < SIGNIFICANCE / len(pairs):
            found[other, name] = share
    if not found:
        return check("graph", question, PASSED, f"None of the {len(pairs)} edges that it rules out shows in the data.")
    worst = sorted(found, key=lambda pair: -found[pair])[:4]
    links = "; ".join(
        f"{other!r} explains {found[other, name]:.1%} of what is left of {name!r}" for other, name in worst
    )
    status = FAILED if found[worst[0]] > LARGE_SHARE else WARNING
    return check("graph", question, status, f"The graph seems to lack edges: {links}. Add them, and audit again.")


def _unlinked(study: Study, name: str) -> Iterator[str]:
    linked = study.structure.downstream(name) | set(study.structure.parents[name])
    return (other for other in study.table.values if other not in linked)


def _bands(study: Study, name: str) -> Integers:
    values = study.table.values[name].ravel()
    if not study.table.schema[name].levels and len(np.unique(values)) > 2 * _BANDS:
        cuts = np.nanquantile(values, np.arange(1, _BANDS) / _BANDS)
        values = np.where(np.isnan(values), -1, np.searchsorted(cuts, values))
    return np.unique(values, return_inverse=True)[1]


def _explained(noise: Floats, bands: Integers) -> tuple[float, float]:
    """The largest share of any noise value's rank variance that the bands explain, and its p-value."""
    share, chance = 0.0, 1.0
    for values in noise.T:
        known = ~np.isnan(values)
        ranks, counts = stats.rankdata(values[known]) - (known.sum() + 1) / 2, np.bincount(bands[known])
        freedom = np.count_nonzero(counts) - 1
        if freedom > 0 and ranks.any():
            statistic = np.sum(np.bincount(bands[known], ranks) ** 2 / np.maximum(counts, 1)) / np.mean(ranks**2)
            if (statistic - freedom) / known.sum() > share:
                share, chance = (statistic - freedom) / known.sum(), stats.chi2.sf(statistic, freedom) * noise.shape[1]
    return float(share), float(chance)


def tied_background(study: Study) -> Check:
    question = "Are the unaffected columns spread alike across groups?"
    columns = [name for name in study.structure.unaffected if name not in study.structure.allowed]
    if not columns:
        return check("background", question, NOT_APPLICABLE, "No column is unaffected.")
    tied = [name for name in columns if _is_tied(_bands(study, name), study.members)]
    if not tied:
        return check("background", question, PASSED, "No unaffected column is strongly tied to the group.")
    finding = " ".join(f"{name!r} is stated to be unaffected, but is strongly tied to the group." for name in tied)
    finding += (
        " The data cannot say whether that is cause or background. If the group shapes it, the audit misses "
        "unfairness through it: state it as affected, and audit again."
    )
    notify(finding)
    return check("background", question, WARNING, finding)


def _is_tied(bands: Integers, members: Integers) -> bool:
    total, groups = np.bincount(bands), np.unique(members)
    for group in groups:
        mine = np.bincount(bands[members == group], minlength=len(total))
        size, rest = mine.sum(), len(bands) - mine.sum()
        apart, pooled = mine / size - (total - mine) / rest, total / len(bands)
        variance = pooled * (1 / size + 1 / rest)
        distance = np.sqrt(np.maximum(apart**2 - variance * (1 - pooled), 0)).sum() / 2  # less what chance adds
        chance = stats.chi2.sf(np.sum(apart**2 / variance), max(len(total) - 1, 1))
        if size >= 10 and distance > STRONG_TIE and chance < SIGNIFICANCE / len(groups):
            return True
    return False
