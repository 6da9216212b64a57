"""Every finding about one protected column."""

from collections.abc import Iterable, Sequence
from math import hypot
from typing import Any, NamedTuple, Self, cast

from fairtwin.assumptions import Assumptions
from fairtwin.auditing.checks import realism, reliance
from fairtwin.auditing.checks.agreement import Agreement, faithful_stand_in
from fairtwin.auditing.checks.base import FAILED, harmless, worst_first
from fairtwin.auditing.checks.graph import missing_edges
from fairtwin.auditing.explain.drivers import drivers
from fairtwin.auditing.explain.graph import describe_graph
from fairtwin.auditing.explain.orders import Orders, order_check
from fairtwin.auditing.explain.path_specific import path_specific_effects
from fairtwin.auditing.explain.paths import split_gaps
from fairtwin.auditing.format import AttributeFindings, Check, DrawnFindings, Figures, Headline
from fairtwin.auditing.observed import Observed
from fairtwin.auditing.propensity import Propensity, adjusted_rates, why_not_adjusted
from fairtwin.auditing.stages import begin
from fairtwin.auditing.stand_in import Record
from fairtwin.auditing.study import Study
from fairtwin.auditing.subgroups import subgroups
from fairtwin.auditing.tables.pay import pay_gaps
from fairtwin.auditing.tables.premiums import premiums, without_twins
from fairtwin.auditing.twins import TwinFigures, reads_group
from fairtwin.measure.bounds import Adjusted
from fairtwin.measure.figures import FIGURES, FLIP_RATE, RANK_GAP, TWIN_GAP, headline_figures
from fairtwin.measure.intervals import bounded, spanning
from fairtwin.measure.pooling import pooled
from fairtwin.measure.results import DecisionRule


class _Backgrounds(NamedTuple):
    unaffected: Propensity
    alike: Propensity  # given the allowed columns too

    @classmethod
    def of(cls, study: Study) -> Self:
        unaffected = Propensity.of(study, study.structure.unaffected)
        held = tuple(dict.fromkeys([*study.structure.unaffected, *study.structure.allowed]))
        return cls(unaffected, unaffected if held == unaffected.columns else Propensity.of(study, held))


def findings(
    twins: TwinFigures,
    other_draws: Iterable[TwinFigures],
    stated: Assumptions,
    observed: Observed,
    record: Record | None,
    causal_model: Any,
    more_checks: Sequence[Check] = (),
    hidden_share: float = 0.0,
) -> AttributeFindings:
    """Of one protected column, or of several crossed. `other_draws` are of groups that are not known."""
    study = twins.study
    backgrounds = _Backgrounds.of(study)
    read = reliance.columns_read(study)
    orders = Orders.of(study, stated)

    begin("Splitting the gap")
    first = _drawn(twins, backgrounds, stated, observed, read, precise=not orders.open)
    first["paths"] = orders.spanning(first["paths"], study.own.score)
    coupling = twins.other_coupling()

    begin("Checking the audit")
    other_order = orders.other_extreme(causal_model)
    # Where adjusting could make a fair model look unfair, twins with nothing held can still be put to the test.
    holds = why_not_adjusted(study.structure, stated) is None
    tested = twins if holds else TwinFigures.sampled(study.released(), "Checking twins")
    background = backgrounds.alike if holds else backgrounds.unaffected
    agreement = Agreement.of(tested, background, observed, is_record=record is not None)
    withheld = agreement.contradicted(first)
    # No error in the twins can matter to a model that reads nothing that they might change.
    is_in_doubt = record is not None or twins.measured.estimate(RANK_GAP)["high"] > 0
    # A score made of kept columns alone is the same for people who are alike, whichever groups they are in.
    can_differ = is_in_doubt or not set(read) <= set(backgrounds.alike.columns)
    spread = float(observed.scores.std())
    missed, unseen = agreement.missed() if is_in_doubt else ({}, None)
    checks = [
        agreement.check(
            [name for name in read if name in study.structure.parents], missed, contradicted=bool(withheld)
        ),
        *_twin_checks(backgrounds.unaffected, stated, read, tested, background),
        realism.overlap(backgrounds.alike),
        reliance.tied_background(study, stated, read),
        *reliance.ignored_columns(study, stated),
        *reliance.repeatability(study),
        *more_checks,
    ]
    if record:
        checks.append(faithful_stand_in(record, study))
    if other_order and first["rank_gap"]:
        checks.append(order_check(other_order, first["rank_gap"]["estimate"]))
    others = [
        _drawn(other, _Backgrounds.of(other.study), stated, observed, read, precise=not orders.open)
        for other in other_draws
    ]
    is_read = not record and reads_group(study)
    drawn: DrawnFindings = pooled(first, others)
    found: AttributeFindings = {
        "reference": study.labels(study.reference),
        "score_spread": spread,
        **drawn,
        "coupling": coupling,
        "worst_intersection": twins.worst_intersection(twins.cuts(observed.results)),
        "subgroups": subgroups(twins, _ranks(backgrounds.alike, observed), has_real_gaps=holds and can_differ),
        "direct_use": twins.direct_use() if is_read else None,
        "direct_use_of_unknown": twins.direct_use(of=study.unknown) if is_read and study.unknown else None,
        "densities": twins.densities(),
        "graph": describe_graph(study.structure, study.table.schema, stated),
        "order": {"open": orders.open, "other": other_order},
        "withheld": withheld,
        "twins_miss": missed,
        "hidden_gap": {each.name: can_differ * hidden_share * each.parted(spread) for each in headline_figures()},
        "unseen_gap": unseen,
        "checks": [{**each, "protected": list(study.structure.protected)} for each in worst_first(checks)],
    }
    _widen(found, study.rule, is_in_doubt=is_in_doubt)
    _withhold(found)
    return found


def rival_findings(
    twins: TwinFigures, found: AttributeFindings, stated: Assumptions, observed: Observed
) -> dict[str, Any]:
    """The figures under another account of who is in which group, for the intervals of `found` to span."""
    read = reliance.columns_read(twins.study)
    drawn = _drawn(twins, _Backgrounds.of(twins.study), stated, observed, read, precise=False)
    # A search would find other subgroups, so these are taken to shrink as everyone's gap does.
    own = found["rank_gap"]["estimate"] if found["rank_gap"] else 0.0
    share = min(drawn["rank_gap"]["estimate"] / own, 1) if own and drawn["rank_gap"] else 1.0
    shifts = (cast(Figures, row["shift"]) for row in found["subgroups"])
    shrunk = ({end: share * value for end, value in shift.items()} for shift in shifts)
    return {
        **drawn,
        "direct_use": found["direct_use"] and twins.direct_use(),
        "worst_intersection": twins.worst_intersection(twins.cuts(observed.results)),
        "subgroups": [{**row, "shift": shift} for row, shift in zip(found["subgroups"], shrunk, strict=True)],
    }


def _drawn(
    twins: TwinFigures,
    backgrounds: _Backgrounds,
    stated: Assumptions,
    observed: Observed,
    read: Sequence[str],
    *,
    precise: bool,
) -> DrawnFindings:
    study = twins.study
    cuts = twins.cuts(observed.results)
    gaps, paths = split_gaps(backgrounds.unaffected, observed.scores, precise=precise)
    holds = why_not_adjusted(study.structure, stated) is None
    bounds = Agreement.of(twins, backgrounds.alike, observed).bounds() if holds else {}
    return {
        **cast(Headline, twins.headline()),
        "lower_bounds": {name: each.among(study.judged).estimate(0, 1) for name, each in bounds.items()},
        "cut_offs": twins.cut_offs(cuts, twins.everyone),
        "twins": twins.by_group(),
        "pairs": twins.pairs(cuts, bounds),
        "gaps": gaps,
        "drivers": drivers(study, read),
        "paths": paths,
        "path_specific": path_specific_effects(study),
        "adjusted": adjusted_rates(backgrounds.alike, observed.results, stated),
        "pay": pay_gaps(observed, backgrounds.alike, adjustable=holds),
        "premiums": premiums(twins, observed),
    }


def _ranks(alike: Propensity, observed: Observed) -> Adjusted:
    return alike.adjusted(observed.population.ranking.ranks(observed.scores))


def _twin_checks(
    unaffected: Propensity, stated: Assumptions, read: list[str], tested: TwinFigures, background: Propensity
) -> list[Check]:
    """Twins can be given away by a detail that no model reads. That bears on the figures only if scores show it too."""
    study = unaffected.study
    noise, index = realism.recovered_noise(study)
    found = [realism.realism(unaffected), realism.independence(study, noise, index)]
    if any(each["status"] == FAILED for each in found) and not realism.scores_tell(tested, background):
        found = [harmless(each) for each in found]
    return [*found, missing_edges(study, stated, noise, index, read)]


def _widen(found: AttributeFindings, rule: DecisionRule, *, is_in_doubt: bool) -> None:
    """Intervals span the other causal order, the error that real groups show in the twins, and their bound.

    Real groups are compared in ranks, so the twin gap's high end grows in the same proportion as the rank gap's.
    """
    figures = cast(Figures, found)
    growth = 1.0
    for figure in (each for each in headline_figures() if figures[each.name]):
        name = figure.name
        own = figures[name]
        if other := found["order"]["other"]:
            own = spanning(own, other[name])
        miss = found["twins_miss"].get(name, 0.0)
        bound = found["lower_bounds"][name]["high"] if name in found["lower_bounds"] and is_in_doubt else 0.0
        high = growth * own["high"] if figure is TWIN_GAP else max(hypot(own["high"], miss), bound)
        if figure is RANK_GAP and own["high"]:
            growth = high / own["high"]
        figures[name] = bounded(own["estimate"], own["low"] - miss, high, 0, figure.bounds(rule)[1])


def _withhold(found: AttributeFindings) -> None:
    """The figures on scores go with the rank gap, and those on decisions with the flip rate."""
    if not found["withheld"]:
        return
    for figure in FIGURES:
        if (RANK_GAP if figure.needs == "scores" else FLIP_RATE).name in found["withheld"]:
            for holder in (cast(Figures, found), found["coupling"] or {}, *found["twins"]):
                if figure.name in holder:
                    holder[figure.name] = None
    found["worst_intersection"] = None
    found["direct_use"] = found["direct_use_of_unknown"] = None
    found["premiums"] = without_twins(found["premiums"])
    found["cut_offs"] = []
    found["pairs"] = []
