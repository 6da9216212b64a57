"""A finished contest as plain data."""

from typing import Any

import numpy as np

from fairtwin.auditing.explain.graph import describe_graph
from fairtwin.comparison.candidates import IN_SERVICE, Candidate, summary_of
from fairtwin.comparison.figures import CrossValidated, Row, ranked, sensible_picks
from fairtwin.comparison.folds import Contest
from fairtwin.comparison.ratios import Selection
from fairtwin.comparison.setup import Setup
from fairtwin.methods import METHODS

FORMAT = 2


def rows_of(contest: Contest) -> list[Row]:
    """Each candidate that ran, with its figures and their differences from the reference's."""
    setup = contest.setup
    results = {candidate: CrossValidated(folds, setup) for candidate, folds in contest.trials.items()}
    reference = results[contest.reference]
    rows = []
    for candidate, result in results.items():
        row = _describe(candidate, setup) | result.figures() | result.ratios(contest.contrasts or [], reference)
        row |= {"difference": result.less(reference), "selection_rates": _selection_rates(result.selection)}
        if candidate.goal:
            row["tolerance"] = contest.tolerances[candidate]
        if row["ratios"]:
            row["difference"]["reference_ratio"] = row["ratios"][0]["change"]
        rows.append(row)
    return ranked(rows, contest.reference.name, setup.skill)


def findings_of(contest: Contest, folds: int) -> dict[str, Any]:
    setup, rows = contest.setup, rows_of(contest)
    rule, whole, task = setup.rule, setup.whole, "classification" if setup.rule.classes else "regression"
    weight = setup.weight * setup.has_outcome
    guess = np.bincount(setup.truth.astype(int), weight).max() / weight.sum() if rule.classes else None
    return {
        "format": FORMAT,
        "rows": len(setup.truth),
        "without_outcome": int(np.sum(~setup.has_outcome)),
        "folds": folds,
        "task": task,
        "target": whole.stated.target,
        "weighted": setup.sample_weight is not None,
        "probabilities": whole.membership is not None,
        "threshold": rule.threshold,
        "selection_rate": contest.selection_rate,
        "rate_basis": contest.rate_basis if contest.selection_rate else None,
        "selected": str(rule.classes[rule.counted]) if rule.classes else None,
        "measures": [skill.name for skill in setup.skills],
        "constant_guess": float(setup.variance**0.5 if guess is None else guess),
        "reference": contest.reference.name,
        "candidates": rows,
        "picks": sensible_picks(rows, setup.skill),
        "failed": [{"name": each.name, "reason": reason} for each, reason in contest.failures.items()],
        "methods": {each.family: summary_of(each.family) for each in contest.candidates},
        "groups": [
            {"group": whole.groups.labels(group), "count": int(whole.groups.counts[group])}
            for group in whole.groups.seen
        ],
        "graph": describe_graph(whole.structure, whole.table.schema, whole.stated),
        "assumptions": whole.stated.to_dict(),
        "assumptions_toml": whole.stated.to_toml(),
    }


def _selection_rates(selection: Selection | None) -> list[Row]:
    if selection is None:
        return []
    whole, rates = selection.setup.whole, selection.rates()
    return [
        {
            "group": whole.groups.labels(whole.groups.seen[place]),
            "unknown": place not in selection.setup.known,
            "rate": float(rates.rates[place]),
            "weighted": float(rates.weighted[place]) if whole.membership else None,
        }
        for place in selection.rated()
    ]


def _describe(candidate: Candidate, setup: Setup) -> Row:
    found: Row = {"name": candidate.name, "method": candidate.method, "family": candidate.family}
    found |= {"without": list(candidate.without), "goal": candidate.goal, "monotone": candidate.held_monotone}
    found |= {"strength": candidate.strength, "tolerance": None, "baseline": True, "without_estimator": False}
    if candidate == IN_SERVICE:
        assert setup.in_service
        return found | {"needs_protected": setup.in_service.reads_groups(setup.whole)}
    method, is_unused = METHODS[candidate.method], candidate.model(setup.template).estimator is None
    return found | {
        "tolerance": candidate.tolerance
        if method.search and candidate.strength is None and candidate.tolerance != "auto"
        else None,
        "needs_protected": method.reads_groups,
        "baseline": method.baseline,
        "without_estimator": setup.template.estimator is not None and is_unused,
    }
