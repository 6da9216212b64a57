"""What would overturn the verdict: the rank gap under other assumptions, set against the same limit."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from fairtwin.auditing.attributes import about
from fairtwin.auditing.format import AttributeFindings, Findings, Sensitivity, Variation
from fairtwin.auditing.gate import FALSE_ALARMS, slices_of, verdict
from fairtwin.auditing.review.alternatives import SHARES, Alternatives, Change, Scenario
from fairtwin.auditing.review.kept import Kept
from fairtwin.auditing.stand_in import StandIn
from fairtwin.auditing.study import Study
from fairtwin.auditing.twins import TwinFigures, reads_group
from fairtwin.causal.engine import Engine
from fairtwin.errors import FairtwinError
from fairtwin.measure.figures import RANK_GAP
from fairtwin.measure.intervals import widening
from fairtwin.running import progress
from fairtwin.tables.groups import SMALL_GROUP

BUDGET = 16_000  # scorings of twins, for each alternative
MOST_DRAWS = 4


class _Gap(NamedTuple):
    everyone: float
    worst: float  # over the gate's slices, each as a multiple of its own room
    detail: str | None = None


def sensitivity(kept: Kept, data: Findings, limit: float) -> Sensitivity:
    outcome = verdict(data, limit)
    if not all(isinstance(study.source.folds[0].released, Engine) for study in kept.studies):
        raise FairtwinError("Sensitivity varies one column at a time, so it needs the default `causal_model`.")
    audits = data["attributes"] or [data]
    each = [_gaps(kept, study, found) for study, found in zip(kept.studies, audits, strict=True)]
    gaps = {what: _worst_of(each, what) for one in each for what in one}
    stated = gaps[Change("stated")]
    is_over = outcome != "pass" and stated.worst > limit
    # Real groups, or a subgroup, can fail a model whose twins here do not. Then no row can clear it.
    is_decisive = not data["withheld"] and (is_over or outcome != "fail")
    bar = limit if is_over else max(limit, stated.worst)  # a pass may be a hair over in this smaller sample
    rows = [_row(what, gap, overturns=is_decisive and (gap.worst > bar) != is_over) for what, gap in gaps.items()]
    rows += _break_even(gaps, bar) if is_decisive else []
    if bound := data["lower_bounds"].get(RANK_GAP.name):
        least = _Gap(bound["estimate"], bound["low"])
        rows.append(_row(Change("any pairing"), least, overturns=False))
    return {"limit": float(limit), "verdict": outcome, "is_over": is_over, "is_decisive": is_decisive, "rows": rows}


def _gaps(kept: Kept, study: Study, found: AttributeFindings) -> dict[Change, _Gap]:
    parts = sorted((part for part in found["drivers"] if part["is_column"]), key=lambda part: -abs(part["estimate"]))
    alternatives = Alternatives(
        replace(study, has_intervals=False),
        about(kept.stated, study.structure.protected),
        kept.causal_model.mechanisms or {},
        [part["through"] for part in parts],
    )
    expected = len(study.table.values) + 2 * len(SHARES)
    has_direct_use = not isinstance(study.subject, StandIn) and reads_group(study)
    gaps = {}
    for each in alternatives:
        gaps[each.what] = _measured(each, kept, has_direct_use=has_direct_use)
        progress("Trying other assumptions", min(len(gaps), expected), expected)
    return gaps


def _measured(each: Scenario, kept: Kept, *, has_direct_use: bool) -> _Gap:
    study = each.study
    affordable = study.affordable(BUDGET, each.pairing.width)
    draws = int(np.clip(affordable // len(study.table), 1, MOST_DRAWS))
    sample = study.source.sample(affordable, least=SMALL_GROUP)
    twins = TwinFigures(study, study.measure(replace(each.pairing, draws=draws), sample, "", probing=0), draws)
    cuts = twins.cuts(kept.observed.results)
    figures = {
        **twins.headline(),
        "twins": twins.by_group(),
        "pairs": twins.pairs(cuts, {}),
        "cut_offs": twins.cut_offs(cuts, twins.everyone),
        "worst_intersection": twins.worst_intersection(cuts),
        "direct_use": twins.direct_use(each.pairing) if has_direct_use else None,
        "reference": study.labels(study.reference),
    }
    return _Gap(figures["rank_gap"]["estimate"], max(_sizes(figures)), each.detail)


def _sizes(figures: Mapping[str, Any]) -> Iterator[float]:
    """As the gate goes: by the estimate of a slice that a pass needs, and by what is clear of any other."""
    unmeasured: dict[str, Any] = {"lower_bounds": {}, "order": {"other": None}, "unseen_gap": None, "subgroups": []}
    unmeasured |= {"hidden_gap": {RANK_GAP.name: 0.0}, "direct_use_of_unknown": None}
    slices = list(slices_of({**figures, **unmeasured}, RANK_GAP.name))
    allowance = widening(len(slices), FALSE_ALARMS)
    for each in slices:
        if found := each.by_twins:
            doubt = allowance * (found["estimate"] - found["low"]) * (each.within == "low")
            yield (found["estimate"] - doubt) / each.room


def _worst_of(audits: list[dict[Change, _Gap]], what: Change) -> _Gap:
    """Over the protected columns. A change that does not apply to one leaves it as stated."""
    gaps = [each.get(what, each[Change("stated")]) for each in audits]
    return max(gaps, key=lambda gap: gap.everyone)._replace(worst=max(gap.worst for gap in gaps))


def _break_even(gaps: Mapping[Change, _Gap], bar: float) -> list[Variation]:
    """The least share of hidden causes that carries the worst slice across the limit, between those measured."""
    path = [(0.0, gaps[Change("stated")]), *((share, gaps[Change("confounded", share=share)]) for share in SHARES)]
    for (start, before), (end, after) in pairwise(path):
        if (before.worst > bar) != (after.worst > bar):
            along = (before.worst - bar) / (before.worst - after.worst)
            gap = _Gap(before.everyone + along * (after.everyone - before.everyone), bar)
            return [_row(Change("break-even", share=start + along * (end - start)), gap, overturns=True)]
    return []


def _row(what: Change, gap: _Gap, *, overturns: bool) -> Variation:
    return {
        "change": what.change,
        "column": what.column,
        "share": what.share,
        "rank_gap": gap.everyone,
        "worst_slice": gap.worst,
        "overturns": overturns,
        "detail": gap.detail,
    }
