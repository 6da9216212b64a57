"""Audits and blind models from probabilities of three groups, against the true groups and their true twins.

python experiments/audit_probabilities.py [rates] [twins] [blind] [address] [gate]
"""

import sys
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit, softmax
from sklearn.metrics import roc_auc_score

import fairtwin
from fairtwin.auditing.inputs import Inputs
from fairtwin.auditing.observed import observe
from fairtwin.auditing.tables.groups import observed_tables
from fairtwin.auditing.tables.probable import membership_of
from fairtwin.datasets import Simulation, make_hiring

SHARES = {"white": 0.6, "black": 0.22, "hispanic": 0.18}
SIGNAL = 1.2
STATED = fairtwin.Assumptions(
    "race",
    unaffected=["age", "sex"],
    favourable="high",
    probabilities={race: f"p_{race}" for race in SHARES},
    probabilities_from="names",
)


def hidden(world: Simulation) -> pd.DataFrame:
    """The table with calibrated probabilities in place of race."""
    is_in = world.X["race"].to_numpy()[:, None] == list(SHARES)
    clue = SIGNAL * is_in + np.random.default_rng(world.random_state).standard_normal(is_in.shape)
    chances = softmax(np.log(list(SHARES.values())) + SIGNAL * clue, axis=1)
    return world.X.drop(columns="race").assign(**{f"p_{race}": p for race, p in zip(SHARES, chances.T, strict=True)})


def true_rank_gap(world: Simulation, score: Callable[[pd.DataFrame], np.ndarray]) -> float:
    own = score(world.X)
    gaps = [
        np.abs(np.subtract(*np.searchsorted(np.sort(own), [own, score(world.twins({"race": race}))])))[
            world.X.race != race
        ]
        for race in SHARES
    ]
    return float(np.concatenate(gaps).mean() / len(own))


def holds(estimate: dict[str, float], value: float) -> bool:
    return estimate["low"] <= value <= estimate["high"]


def rates(rows: int = 30_000, repeats: int = 100) -> None:
    """The audit's tables alone, which need no twins and so are quick to repeat."""
    everyone = make_hiring(3_000_000, repeats)
    true = pd.Series(everyone.outcome(everyone.X) > 0.5).groupby(everyone.X["race"]).mean()
    found = []
    for seed in range(repeats):
        world = make_hiring(rows, seed)
        inputs = Inputs.of(hidden(world), STATED, None, None, None)
        observed = observe(world.outcome, inputs, 0.5, None)[1]
        membership = membership_of(inputs.table, STATED, observed, seed)
        tables = observed_tables(observed, membership.drawn(0), {"race": "white"}, membership, crossed=False)
        for row, usual in zip(tables["groups"], tables["probabilities"][0]["weighted"], strict=True):
            race = row["group"]["race"]
            errors = [abs(rate - true[race]) for rate in (row["selection_rate"]["estimate"], usual["selection_rate"])]
            covered = holds(row["selection_rate"], true[race]), holds(row["impact_ratio"], true[race] / true["white"])
            found.append((race, *errors, errors[0] <= 0.025, *covered))
    table = pd.DataFrame(found, columns=["race", "error", "weighted error", "within 0.025", "rate held", "ratio held"])
    print(f"{repeats} samples of {rows:,} rows. True selection rates: {true.round(3).to_dict()}")
    print(
        "AUC of each probability:",
        [round(roc_auc_score(world.X.race == race, hidden(world)[f"p_{race}"]), 2) for race in SHARES],
    )
    print(table.groupby("race").mean().assign(worst=table.groupby("race")["error"].max()).round(3).to_string())


def twins(rows: int = 6000, repeats: int = 20) -> None:
    """Whole audits of the unfair outcome, and of a score that is fair for every person."""
    everyone = make_hiring(300_000, repeats)
    true, found = true_rank_gap(everyone, everyone.outcome), []
    for seed in range(repeats):
        world = make_hiring(rows, seed)
        gap = fairtwin.audit(world.outcome, hidden(world), STATED, random_state=seed).rank_gap
        fair = fairtwin.audit(lambda table: table["experience"], hidden(world), STATED, random_state=seed)
        found.append((gap["estimate"] / true, holds(gap, true), holds(fair.rank_gap, 0), not fair.objections(0.05)))
    ratios, held, zero_held, passed = np.transpose(found)
    print(
        f"Rank gap on {rows:,} rows: {ratios.mean():.2f} of the true {true:.3f}; held in {held.sum():.0f} of {repeats}"
    )
    print(f"Of a fair score, the interval held 0 in {zero_held.sum():.0f}, and the gate passed {passed.sum():.0f}")


def blind(rows: int = 20_000, repeats: int = 5) -> None:
    new = make_hiring(30_000, repeats)
    known = fairtwin.Assumptions("race", unaffected=["age", "sex"], favourable="high")
    for seed in range(repeats):
        world = make_hiring(rows, seed)
        ways = {"true groups": (world.X, known), "probabilities": (hidden(world), STATED)}
        gaps = {}
        for way, (X, stated) in ways.items():
            model = fairtwin.FairClassifier(stated, method="blind", random_state=seed).fit(X, world.y)
            gaps[way] = round(true_rank_gap(new, lambda table: model.predict_proba(table)[:, 1]), 3)  # noqa: B023
        print(f"True rank gap of a blind model with a tolerance of 0.03, fitted with: {gaps}", flush=True)


def by_district(rows: int, seed: int, own: float, districts: float) -> tuple[pd.DataFrame, np.ndarray]:
    """Probabilities come from the district and the name. The group and the district each lower income by so much."""
    rng = np.random.default_rng(seed)
    district = rng.standard_normal(rows)
    member = rng.random(rows) < expit(1.5 * district - 1)
    chance = expit(1.5 * district - 1 + (member - 0.5 + rng.standard_normal(rows)))
    income = rng.standard_normal(rows) - own * member - districts * district
    return pd.DataFrame({"income": income, "a": 1 - chance, "b": chance}), member


def address(rows: int = 5000, repeats: int = 30) -> None:
    """How often the interval of the group's selection rate holds the truth, by default and if names are stated."""
    stated = fairtwin.Assumptions("group", favourable="high", probabilities={"a": "a", "b": "b"})
    for own, districts in [(0.4, 0), (0.4, 0.3), (0, 0.3), (-0.4, -0.3), (0.4, -0.1), (0.4, -0.3)]:
        X, member = by_district(1_000_000, repeats, own, districts)
        true = np.mean(X["income"][member] > 0)
        found = {True: [], False: []}
        for seed in range(repeats):
            inputs = Inputs.of(by_district(rows, seed, own, districts)[0], stated, None, None, None)
            observed = observe(lambda table: table["income"], inputs, 0, None)[1]
            fitted = membership_of(inputs.table, stated, observed, seed)
            for spans, rates in found.items():
                membership = replace(fitted, may_shape_rows=spans)
                tables = observed_tables(observed, membership.drawn(0), {"group": "a"}, membership, crossed=False)
                rates.append(tables["groups"][1]["selection_rate"])
        print(f"Group's effect {own}, district's {districts}: true rate {true:.2f}")
        for spans, rates in found.items():
            held = sum(holds(rate, true) for rate in rates)
            means = pd.DataFrame(rates).mean().round(2).to_dict()
            print(f"  {'by default' if spans else 'from names'}: {means}; held in {held} of {repeats}", flush=True)


def gate(rows: int = 10_000, repeats: int = 10) -> None:
    """Verdicts at 0.05 on income as the score, where the group and its districts pull opposite ways."""
    stated = fairtwin.Assumptions("group", favourable="high", probabilities={"a": "a", "b": "b"})
    for own, districts in [(0.6, -0.23), (1.0, -0.85)]:
        X, member = by_district(1_000_000, repeats, own, districts)
        ranks = X["income"].rank(pct=True)
        verdicts = []
        for seed in range(repeats):
            table, is_in = by_district(rows, seed, own, districts)
            table["savings"] = np.random.default_rng([seed, 1]).standard_normal(rows) - is_in / 2
            verdicts.append(fairtwin.audit(lambda table: table["income"], table, stated).verdict(0.05))
        true = abs(ranks[member].mean() - ranks[~member].mean())
        print(f"Group's effect {own}, district's {districts}: true gap {true:.3f}; {Counter(verdicts)}", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", fairtwin.Notice)
    for part in sys.argv[1:] or ["rates", "twins", "blind", "address", "gate"]:
        {"rates": rates, "twins": twins, "blind": blind, "address": address, "gate": gate}[part]()
