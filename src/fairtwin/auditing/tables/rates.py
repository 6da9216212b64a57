"""Counts, selection and scoring rates, impact ratios, effect sizes and error rates, as observed. No twins are used."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy import stats

from fairtwin.arrays import Flags, Integers
from fairtwin.auditing.observed import Observed
from fairtwin.auditing.tables.partitions import Partition
from fairtwin.measure.intervals import Estimate, Z, bounded, mean_of
from fairtwin.measure.rates import Rates
from fairtwin.tables.groups import SMALL_GROUP
from fairtwin.tables.persons import persons_at

Row = dict[str, Any]
FOUR_FIFTHS = 0.8
_ERRORS = ("error_rate", "false_positive_rate", "false_negative_rate", "mean_absolute_error")


class _Selection(NamedTuple):
    draws: list[Rates]  # empty if nobody can be said to be chosen
    benchmark: int | None

    @classmethod
    def of(cls, chosen: Flags | None, observed: Observed, partition: Partition, *, is_directed: bool) -> Self:
        draws = [] if chosen is None else partition.rates(chosen, observed.weight, observed.person)
        return cls(draws, partition.benchmark(draws) if draws and is_directed else None)

    def rate_and_ratio(self, draw: int, group: int) -> tuple[Estimate | None, Estimate | None]:
        if not self.draws:
            return None, None
        rates = self.draws[draw]
        return rates.rate(group), None if self.benchmark is None else rates.ratio(group, self.benchmark)

    def ratio(self, draw: int, group: int, other: int) -> Estimate | None:
        return None if self.benchmark is None else self.draws[draw].ratio(group, other)


def group_rates(observed: Observed, partition: Partition) -> list[Row]:
    """A row for each group that has anyone in it."""
    weight = observed.weight
    selection = _Selection.of(observed.selected, observed, partition, is_directed=True)
    scoring = _Selection.of(
        observed.beats_median, observed, partition, is_directed=observed.rule.favourable is not None
    )
    is_exact = len(partition.draws) == 1 and not observed.is_weighted and observed.person is None

    def rows_of(draw: int) -> dict[int, Row]:
        members = partition.draws[draw]
        reference = np.flatnonzero(members == partition.reference)
        rows = {}
        for group in np.unique(members).tolist():
            mine = np.flatnonzero(members == group)
            row: Row = {"count": len(mine), "weight": float(weight[mine].sum()) if observed.is_weighted else None}
            row["selected"] = None if observed.selected is None else int(observed.selected[mine].sum())
            row["decision_rates"] = _decision_rates(observed, mine)
            row["mean_score"] = observed.mean(observed.scores, mine).estimate(*observed.rule.score_bounds)
            row["selection_rate"], row["impact_ratio"] = selection.rate_and_ratio(draw, group)
            row["reference_ratio"] = selection.ratio(draw, group, partition.reference)
            row["scoring_rate"], row["scoring_ratio"] = scoring.rate_and_ratio(draw, group)
            row |= dict.fromkeys(["standardised_mean_difference", "odds_ratio", "p_value"])
            if group != partition.reference and len(reference):
                row["standardised_mean_difference"] = _standardised_difference(observed, mine, reference)
                if selection.draws:
                    row |= _odds(selection.draws[draw], [group, partition.reference], exact=is_exact)
            rows[group] = row | _errors(observed, mine)
        return rows

    draws = [rows_of(draw) for draw in range(len(partition.draws))]
    rows = []
    for group in partition.groups.seen:
        row = partition.pooled([draw.get(group) for draw in draws])
        labels = partition.groups.labels(group)
        if row["odds_ratio"] and not is_exact:
            row["p_value"] = _wald(row["odds_ratio"])
        ratio = row["impact_ratio"]
        marks = {"small": row["count"] < SMALL_GROUP, "unknown": partition.groups.is_unknown(group)}
        marks |= {"is_benchmark": group == selection.benchmark, "is_reference": group == partition.reference}
        rows.append({"group": labels} | marks | row | {"below_four_fifths": ratio and is_below_four_fifths(ratio)})
    return rows


def is_below_four_fifths(ratio: Estimate) -> bool:
    return ratio["estimate"] < FOUR_FIFTHS - 1e-12  # exactly four fifths is not below, however it rounds


def _decision_rates(observed: Observed, mine: Integers) -> list[Estimate | None]:
    """Of each class, if there are several."""
    classes = len(observed.rule.classes)
    return [observed.rate(observed.results.decision == place, mine) for place in range(classes if classes > 2 else 0)]


def _standardised_difference(observed: Observed, mine: Integers, reference: Integers) -> Estimate | None:
    if not observed.is_graded or not observed.spread:
        return None
    gap = observed.mean(observed.scores, mine) - observed.mean(observed.scores, reference)
    return (gap * (1 / observed.spread)).estimate()


def _odds(rates: Rates, both: list[int], *, exact: bool) -> Row:
    """From the counts of a sample with no weights that says as much."""
    shares = np.column_stack([rates.rates[both], 1 - rates.rates[both]])
    cells = (shares * rates.evidence[both, None]).round(6)
    p_value = float(stats.fisher_exact(cells.round().astype(int)).pvalue) if exact else None
    cells += 0.5 * (cells == 0).any()  # Haldane's correction, without which the ratio is 0 or infinite
    centre = np.log(cells).ravel() @ [1, -1, -1, 1]
    margin = Z * np.sqrt(np.sum(1 / cells))
    return {"odds_ratio": bounded(np.exp(centre), np.exp(centre - margin), np.exp(centre + margin)), "p_value": p_value}


def _wald(ratio: Estimate) -> float:
    """From the side of the interval that faces 1, since it may be lopsided."""
    error = abs(np.log(ratio["high" if ratio["estimate"] < 1 else "low"] / ratio["estimate"])) / Z
    return float(2 * stats.norm.sf(abs(np.log(ratio["estimate"])) / error))


def _errors(observed: Observed, mine: Integers) -> Row:
    """A positive is a favourable decision, so a false negative is someone wrongly refused."""
    errors: Row = dict.fromkeys(_ERRORS)
    if observed.outcomes is None or not observed.knows_errors:
        return errors
    known, favourable = ~np.isnan(observed.outcomes.values), observed.rule.favourable
    mine = mine[known[mine]]
    if not observed.outcomes.are_classes:
        if len(mine):
            misses = np.abs(observed.scores - observed.outcomes.values)[known]
            person = persons_at(observed.person, known)
            among_known = np.cumsum(known)[mine] - 1
            errors["mean_absolute_error"] = mean_of(misses, among_known, observed.weight[known], person).estimate(0)
        return errors
    decision = observed.results.decision
    truth = observed.outcomes.values
    good = truth == favourable
    selected = decision == favourable
    errors["error_rate"] = observed.rate(
        np.where((decision < 0) | (truth < 0), good != selected, decision != truth), mine
    )
    if favourable is not None:
        errors["false_positive_rate"] = observed.rate(selected, mine[~good[mine]])
        errors["false_negative_rate"] = observed.rate(~selected, mine[good[mine]])
    return errors
