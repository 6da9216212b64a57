"""How often the audit's 95% intervals hold the known value: on linear worlds, and on 40 mixed columns.

python experiments/audit_coverage.py [REPEATS] [linear | wide | placebo]

`placebo` counts the tables in which a group with no effect leaves every twin exactly as the row.
"""

import sys
from collections.abc import Callable

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import special  # its functions cannot be sent to a worker under their bare names

import fairtwin

ROWS = 2000
SHIFT = 0.2  # of the background column, in group 1
# For each world, the effect of m1 on m2.
WORLDS = {"parallel": 0.0, "chained": 0.6}
COLUMNS, WIDE_ROWS = 40, 1200
FORMS = [lambda v: v, lambda v: np.clip(np.round(1.5 * v), -2, 3), lambda v: 1.0 * (v > 0.5), lambda v: v.clip(0)]
LEVELS = np.array([-1.0, 0.0, 1.0])


def score(table: pd.DataFrame) -> pd.Series:
    return 0.4 * table["g"] + 0.5 * table["z"] + 0.7 * table["m1"] + 0.9 * table["m2"]


def truth(link: float) -> dict[str, float]:
    parts = {"direct": 0.4, "m1": 0.8 * (0.7 + 0.9 * link), "m2": -0.5 * 0.9}
    total = sum(parts.values())
    background = SHIFT * (0.5 + 0.5 * (0.7 + 0.9 * link) + 0.3 * 0.9)
    return parts | {"background": background, "twin gap": abs(total), "path-specific effect": total}


def covered(link: float, seed: int) -> dict[str, bool]:
    rng = np.random.default_rng(seed)
    g, noise = (rng.random(ROWS) < 0.4).astype(int), rng.standard_normal((3, ROWS))
    z = SHIFT * g + noise[0]
    m1 = 0.8 * g + 0.5 * z + noise[1]
    X = pd.DataFrame({"g": g, "z": z, "m1": m1, "m2": -0.5 * g + 0.3 * z + link * m1 + noise[2]})
    stated = fairtwin.Assumptions("g", graph="g, z -> m1, m2" + "; m1 -> m2" * bool(link))
    result = fairtwin.audit(score, X, stated, reference={"g": 0}, random_state=seed).to_dict()
    found = {part["through"]: part for part in result["paths"]}
    found |= {"twin gap": result["twin_gap"], "path-specific effect": result["path_specific"][0]["difference"]}
    return {name: found[name]["low"] <= value <= found[name]["high"] for name, value in truth(link).items()}


class WideWorld:
    """Numbers, grades, flags, heaped amounts and categories in turn, each with two earlier columns as causes."""

    def __init__(self, effects: str) -> None:
        rng = np.random.default_rng(0)
        self.worth = rng.normal(0, 0.3, COLUMNS)
        self.causes = [rng.choice(place, min(place, 2), replace=False) for place in range(COLUMNS)]
        # A weak effect is about one standard error in half of the rows, and all of them point the same way.
        weak, one = 0.08 * np.sign(self.worth), 0.6 * (np.arange(COLUMNS) == 5 * np.abs(self.worth[::5]).argmax())
        self.shifts = {"no effect": 0 * weak, "one effect": one, "many weak effects": weak}[effects]

    def table(self, g: np.ndarray, noise: np.ndarray) -> pd.DataFrame:
        numbers, columns = np.zeros((COLUMNS, len(g))), {"g": g}
        for place, causes in enumerate(self.causes):
            latent = self.shifts[place] * g + 0.4 * np.tanh(numbers[causes]).sum(axis=0)
            if place % 5 == 4:
                level = (latent[:, None] * LEVELS - np.log(-np.log(noise[place]))).argmax(axis=1)
                numbers[place], columns[f"x{place:02}"] = LEVELS[level], np.array(list("abc"))[level]
            else:
                numbers[place] = columns[f"x{place:02}"] = FORMS[place % 5](latent + special.ndtri(noise[place, :, 0]))
        return pd.DataFrame(columns)

    def score(self, table: pd.DataFrame) -> np.ndarray:
        columns = (table[f"x{place:02}"] for place in range(COLUMNS))
        numbers = [c.map(dict(zip("abc", LEVELS, strict=True))) if k % 5 == 4 else c for k, c in enumerate(columns)]
        return special.expit(self.worth @ np.array(numbers, dtype=float))

    def draw(self, rows: int, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
        """People, and their true twins."""
        rng = np.random.default_rng(seed)
        g, noise = rng.integers(2, size=rows), rng.random((COLUMNS, rows, len(LEVELS)))
        return self.table(g, noise), self.table(1 - g, noise)


def wide_covered(effects: str, seed: int) -> dict[str, float]:
    world = WideWorld(effects)
    own, twins = map(world.score, world.draw(20_000, 10**6))
    ranks = np.searchsorted(np.sort(own), [own, twins]) / len(own)
    known = {
        "rank_gap": np.abs(ranks[0] - ranks[1]).mean(),
        "twin_gap": np.abs(own - twins).mean(),
        "flip_rate": np.mean((own > 0.5) != (twins > 0.5)),
    }
    stated = fairtwin.Assumptions("g", favourable=1)
    result = fairtwin.audit(world.score, world.draw(WIDE_ROWS, seed)[0], stated, threshold=0.5, random_state=seed)
    findings, figures = result.to_dict(), {}
    for name, value in known.items():
        found = findings[name]
        figures |= {f"{name} held": found["low"] <= value <= found["high"], f"{name} truth": value}
        figures |= {f"{name} {end}": found[end] for end in ("low", "estimate", "high")}
    return figures


def unmoved(effects: str, seed: int) -> dict[str, bool]:
    X = WideWorld(effects).draw(WIDE_ROWS, seed)[0]
    twins = fairtwin.CausalModel(fairtwin.Assumptions("g")).fit(X).twins(X, {"g": 1})
    return {"every twin is the row": twins.drop(columns="g").equals(X.drop(columns="g"))}


def report(check: Callable, worlds: dict, repeats: int) -> None:
    """One row for each world: the mean of each figure over the repeats."""
    for place, (name, world) in enumerate(worlds.items()):
        means = pd.DataFrame(Parallel(-1)(delayed(check)(world, seed) for seed in range(repeats))).mean()
        if not place:
            print(f"| World | {' | '.join(means.index)} |\n|{' --- |' * (len(means) + 1)}")
        print(f"| {name} | {' | '.join(f'{mean:.1%}' for mean in means)} |", flush=True)


if __name__ == "__main__":
    repeats = int(sys.argv[1]) if sys.argv[1:] else 200
    parts = sys.argv[2:] or ["linear", "wide", "placebo"]
    if "linear" in parts:
        report(covered, WORLDS, repeats)
    if "wide" in parts:
        report(wide_covered, {name: name for name in ("no effect", "one effect", "many weak effects")}, repeats)
    if "placebo" in parts:
        report(unmoved, {"no effect": "no effect"}, repeats)
